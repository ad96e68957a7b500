package agent

import (
	"bytes"
	"testing"
	"time"
)

func FuzzFrame(f *testing.F) {
	f.Add([]byte("x 1 - MA==\nforged"), uint32(7))
	f.Add([]byte{}, uint32(0))
	f.Fuzz(func(t *testing.T, data []byte, at uint32) {
		_, _ = Parse(data) // must not panic
		sent := Frame{Output, time.Duration(at) * time.Microsecond, "stdout", data}
		line := sent.Append(nil)
		got, err := Parse(line[:len(line)-1])
		if err != nil || bytes.Count(line, []byte("\n")) != 1 || got.Kind != Output || got.At != sent.At ||
			got.Name != "stdout" || !bytes.Equal(got.Data, data) {
			t.Errorf("%q came back as %+v, %v", line, got, err)
		}
	})
}

func TestStatus(t *testing.T) {
	killed, pretending := Status(9), Status(137<<8)
	if killed.ExitCode() != 137 || killed.Signal() != 9 || pretending.ExitCode() != 137 || pretending.Signal() != 0 {
		t.Errorf("killed: %d, %d; exit 137: %d, %d", killed.ExitCode(), killed.Signal(), pretending.ExitCode(),
			pretending.Signal())
	}
}
