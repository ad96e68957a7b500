//go:build linux

package main

import (
	"bytes"
	"hash/maphash"
	"strconv"
	"syscall"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent"
	"github.com/cgrouplab/cgrouplab/internal/owncgroup"
)

// A sampler reads the cgroup's files and sends those that changed.
type sampler struct {
	out    *frameWriter
	files  []openFile
	status int // the workload's /proc/PID/status
	seed   maphash.Seed
	buf    [chunk]byte
	// stackedDisks is sent once, with the first sample.
	stackedDisks string
}

type openFile struct {
	name string
	fd   int
	sent uint64 // hash of the content last sent, or 0
}

// newSampler opens those of the named files that this kernel has.
func newSampler(out *frameWriter, group owncgroup.Group, names []string) *sampler {
	s := &sampler{out: out, status: -1, seed: maphash.MakeSeed(), stackedDisks: owncgroup.StackedDisks()}
	for _, name := range names {
		path := group.File(name)
		if name == agent.HostCPU {
			path = "/proc/stat"
		}
		if fd := open(path); fd >= 0 {
			s.files = append(s.files, openFile{name: name, fd: fd})
		}
	}
	return s
}

func open(path string) int {
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return -1
	}
	return fd
}

// follow sets the process whose phase each sample reports.
func (s *sampler) follow(pid int) { s.status = open("/proc/" + strconv.Itoa(pid) + "/status") }

func (s *sampler) read(phase string, echo []byte) {
	if s.stackedDisks != "" {
		s.out.send(agent.File, owncgroup.StackedDisksFile, []byte(s.stackedDisks))
		s.stackedDisks = ""
	}
	for i := range s.files {
		f := &s.files[i]
		n, err := syscall.Pread(f.fd, s.buf[:], 0)
		if err != nil || n == len(s.buf) && f.name != agent.HostCPU {
			if f.sent != 0 {
				s.out.send(agent.FileRemoved, f.name, nil)
			}
			f.sent = 0
			continue
		}
		content := s.buf[:n]
		if f.name == agent.HostCPU {
			content, _, _ = bytes.Cut(content, []byte("\n"))
		}
		if sum := maphash.Bytes(s.seed, content); sum != f.sent {
			s.out.send(agent.File, f.name, content)
			f.sent = sum
		}
	}
	if phase == agent.PhaseAlive && s.dying() {
		phase = agent.PhaseDying
	}
	s.out.send(agent.Sample, phase, echo)
}

// dying reports whether the workload has released its memory or has SIGKILL pending. Such a process may take long to
// exit, but must not count as having survived.
func (s *sampler) dying() bool {
	n, err := syscall.Pread(s.status, s.buf[:], 0)
	if err != nil || !bytes.Contains(s.buf[:n], []byte("VmRSS:")) {
		return true
	}
	// The mask is 16 hex digits, and SIGKILL is the low bit of the third last.
	_, mask, _ := bytes.Cut(s.buf[:n], []byte("ShdPnd:\t"))
	return len(mask) > 13 && bytes.IndexByte([]byte("13579bdf"), mask[13]) >= 0
}
