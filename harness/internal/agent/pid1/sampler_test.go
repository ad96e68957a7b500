//go:build linux

package main

import (
	"bytes"
	"os"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent"
	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/internal/owncgroup"
)

func TestAReadingAllocatesNothing(t *testing.T) {
	group, err := owncgroup.Find()
	if err != nil {
		t.Fatal(err)
	}
	out := newFrameWriter()
	s := newSampler(out, group, append(cgroup.FileNames(cgroup.Version(group.Version())), agent.HostCPU))
	s.follow(os.Getpid())
	s.read(agent.PhaseAlive, nil)
	if !bytes.Contains(out.buf, []byte(" cpu.stat ")) || !bytes.Contains(out.buf, []byte(" alive ")) {
		t.Fatalf("the reading is %s", out.buf)
	}
	if n := testing.AllocsPerRun(100, func() { out.buf = out.buf[:0]; s.read(agent.PhaseAlive, nil) }); n != 0 {
		t.Errorf("a reading allocates %v times", n)
	}
}
