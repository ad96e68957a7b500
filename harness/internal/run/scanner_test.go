package run

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
)

// scan passes text to an output in pieces of the given sizes, and returns what it found.
func scan(text string, pieceSize func() int) (metric.Values, error) {
	capture := map[string]lab.Pattern{"n": {Regexp: regexp.MustCompile(`done=(\d+)`)}}
	o, values := newOutput(&lab.Container{Capture: capture}, NewClock().Now), metric.Values{}
	for text != "" {
		n := min(len(text), pieceSize())
		o.write("stdout", []byte(text[:n]))
		text = text[n:]
	}
	o.close()
	o.fill(values)
	return values, o.err
}

func TestValuesInOutput(t *testing.T) {
	for _, test := range []struct {
		text, name string
		want       metric.Value
	}{
		{"done=1\rdone=50\rdone=100\n", "reported.n", metric.Num(100)},
		{"done=1\rdone=50\r", "reported.n", metric.Num(50)},
		{"done=7\r\n", "reported.n", metric.Num(7)},
		{"done=7 of done=9\n", "reported.n", metric.Num(7)},
		{"working...cgrouplab: allocated=5\n", "allocated", metric.Num(5)},
		{"50%\rcgrouplab: allocated=5\r\n", "allocated", metric.Num(5)},
		{"cgrouplab: allocated=5\rcgrouplab: allocated=50\r", "allocated", metric.Num(50)},
		{"cgrouplab: allocated=5\r\nbye\n", "stdout", metric.Str("bye\n")},
		{"working...cgrouplab: allocated=5\n", "stdout", metric.Str("working...")},
		{"run it under cgrouplab: it helps\n", "stdout", metric.Str("run it under cgrouplab: it helps\n")},
	} {
		values, err := scan(test.text, func() int { return 1 << 20 })
		if values[test.name] != test.want || err != nil {
			t.Errorf("%q: got %v, %v", test.text, values, err)
		}
	}
}

func TestNoValueIsCutWhereverALongLineIs(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		// The cuts fall at multiples of 4 KiB.
		padding := strings.Repeat("x", (14+random.IntN(20))<<12-random.IntN(40))
		text := padding + " done=123456789 " + padding[:random.IntN(len(padding))]
		values, err := scan(text+"cgrouplab: allocated=987654321\n", func() int { return 1 + random.IntN(50_000) })
		whole := values["reported.n"] == metric.Num(123456789) && values["allocated"] == metric.Num(987654321)
		if !whole || values["stdout"] != metric.Str(text) || err != nil {
			t.Fatalf("after %d bytes: got %v and %v, %v", len(padding), values["reported.n"], values["allocated"], err)
		}
	}
}

func TestAUsageErrorIsAnError(t *testing.T) {
	_, err := scan("cgrouplab: usage error: no such flag\n", func() int { return 3 })
	if err == nil || !strings.Contains(err.Error(), "ran no experiment: no such flag") {
		t.Errorf("got %v", err)
	}
}

func TestAReportFromAnExecIsKeptApartFromTheWorkloads(t *testing.T) {
	w := newWatch(&lab.Container{}, NewClock())
	w.print("stdout", []byte("cgrouplab: allocated=1\n"))
	w.expectExec().write([]byte("hello\ncgrouplab: allocated=2 queue=3"))
	output, values := w.finishExec().Values["output"], w.values()
	for name, want := range map[string]int{"allocated": 1, "reported.allocated": 2, "reported.queue": 3} {
		if values[name] != metric.Num(want) || output != metric.Str("hello\n") {
			t.Errorf("%s is %s, and the output %s", name, values[name].Literal(), output.Literal())
		}
	}
}
