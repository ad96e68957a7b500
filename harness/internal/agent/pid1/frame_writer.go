//go:build linux

package main

import (
	"os"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent"
)

// chunk is the most data that one frame carries. It keeps a frame within the 16 KiB at which container logs split a
// line.
const chunk = 8 << 10

// A frameWriter buffers frames, so that a sample costs one write.
type frameWriter struct {
	to    *os.File
	start time.Time
	buf   []byte
}

func newFrameWriter() *frameWriter {
	return &frameWriter{to: os.Stdout, start: time.Now(), buf: make([]byte, 0, 3*chunk)}
}

func (s *frameWriter) now() time.Duration { return time.Since(s.start) }

func (s *frameWriter) send(kind agent.Kind, name string, data []byte) {
	if len(s.buf) > chunk {
		s.flush()
	}
	s.buf = agent.Frame{Kind: kind, At: s.now(), Name: name, Data: data}.Append(s.buf)
}

func (s *frameWriter) flush() {
	if len(s.buf) > 0 {
		// Even if nobody is reading, the agent must supervise the workload until it ends.
		_, _ = s.to.Write(s.buf)
		s.buf = s.buf[:0]
	}
}
