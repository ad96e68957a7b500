//go:build linux

package main

import (
	"bytes"
	"errors"
	"flag"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent"
)

// The descriptors that the loop waits on.
const (
	fdRequests = iota
	fdSignals
	fdStdout
	fdStderr
	fdExec
	fdCount
)

// A supervisor runs one workload from its start to its end.
type supervisor struct {
	out     *frameWriter
	sampler *sampler
	score   oomScoreAdj
	// scanner is nil until the workload starts, and without -processes or -track-growth.
	scanner *processScanner

	fds      [fdCount]pollFD
	buf      [chunk]byte
	requests []byte // the part of a request that has come so far

	workload int // process ids, 0 while there is none
	exec     int
	killAt   time.Duration
	cause    string // of the SIGKILL that is due at killAt
	killed   bool
}

func (s *supervisor) supervise() (int, error) {
	signals, err := signalPipe()
	if err != nil {
		return 0, err
	}
	s.fds = [fdCount]pollFD{watch(0), watch(signals), watch(-1), watch(-1), watch(-1)}
	s.killAt, s.cause = *timeout, agent.CauseTimeout
	s.sampler.read(agent.PhaseBefore, nil)
	if !*gate {
		if err := s.begin(); err != nil {
			return 0, err
		}
	}
	for next := s.out.now() + *every; ; {
		s.out.flush()
		wake := next
		if !s.killed {
			wake = min(next, s.killAt)
		}
		if s.scanning() {
			wake = min(wake, s.scanner.due)
		}
		poll(s.fds[:], wake-s.out.now())

		s.relay()
		s.forwardSignals()
		if status, ended := s.reap(); ended {
			return s.finish(status), nil
		}
		if err := s.serveRequests(); err != nil {
			return 0, err
		}
		now := s.out.now()
		if now >= s.killAt && !s.killed {
			if s.workload == 0 {
				return 0, errors.New("the workload was never started")
			}
			s.killed = true
			s.signal(syscall.SIGKILL)
		}
		if s.scanning() && now >= s.scanner.due {
			s.scanner.scan()
		}
		if now >= next {
			s.read(nil)
			next = now + *every
		}
	}
}

// scanning is false once the agent has killed the workload, so that the last scan shows what ran until then.
func (s *supervisor) scanning() bool { return s.scanner != nil && !s.killed }

func (s *supervisor) begin() error {
	env := os.Environ()
	if *godebug != "" {
		env = append(slices.DeleteFunc(env, func(v string) bool {
			return strings.HasPrefix(v, "GODEBUG=")
		}), "GODEBUG="+*godebug)
	}
	if *trackGrowth {
		env = prepareToTrackGrowth(env)
	}
	outR, outW, outErr := pipe()
	errR, errW, errErr := pipe()
	if err := errors.Join(outErr, errErr); err != nil {
		return err
	}
	defer closeAll(outW, errW)
	s.fds[fdStdout], s.fds[fdStderr] = watch(outR), watch(errR)
	pid, err := s.score.spawn(flag.Args(), env, outW, errW)
	s.workload, s.killAt = pid, s.out.now()+*timeout
	s.sampler.follow(pid)
	if *processes || *trackGrowth {
		s.scanner = newProcessScanner(s.out)
	}
	return err
}

func (s *supervisor) read(echo []byte) {
	if s.workload == 0 {
		s.sampler.read(agent.PhaseBefore, echo)
	} else {
		s.sampler.read(agent.PhaseAlive, echo)
	}
}

// take reads what a descriptor has, and closes it at its end.
func (s *supervisor) take(which int) []byte {
	fd := int(s.fds[which].fd)
	if fd < 0 {
		return nil
	}
	n, err := syscall.Read(fd, s.buf[:])
	if n <= 0 && !errors.Is(err, syscall.EAGAIN) && !errors.Is(err, syscall.EINTR) {
		closeAll(fd)
		s.fds[which] = watch(-1)
	}
	return s.buf[:max(n, 0)]
}

func (s *supervisor) ready(which int) []byte {
	if s.fds[which].revents == 0 {
		return nil
	}
	return s.take(which)
}

func (s *supervisor) relay() {
	for which := fdStdout; which <= fdExec; which++ {
		s.pass(which, s.ready(which))
	}
}

// drain forwards what a process wrote before it ended. A pipe holds at most 1 MiB, and that limit stops an orphan that
// keeps writing from delaying the exit.
func (s *supervisor) drain(which int) {
	for n := 0; n < 1<<20; n += chunk {
		if !s.pass(which, s.take(which)) {
			return
		}
	}
}

func (s *supervisor) pass(which int, data []byte) bool {
	switch {
	case len(data) == 0:
		return false
	case *journal != "":
		_, _ = syscall.Write(syscall.Stdout+which-fdStdout, data) // as for the workload, nobody need listen
	case which == fdStdout:
		s.out.send(agent.Output, "stdout", data)
	case which == fdStderr:
		s.out.send(agent.Output, "stderr", data)
	default:
		s.out.send(agent.ExecOutput, "", data)
	}
	return true
}

func (s *supervisor) forwardSignals() {
	for _, number := range s.ready(fdSignals) {
		if sig := syscall.Signal(number); sig != syscall.SIGCHLD && sig != syscall.SIGPIPE {
			s.signal(sig)
		}
	}
}

func (s *supervisor) signal(sig syscall.Signal) {
	if s.workload != 0 {
		_ = syscall.Kill(s.workload, sig) // it is not reaped yet, so it exists
	}
}

// reap collects every child that has ended, and says if the workload is one.
func (s *supervisor) reap() (workload agent.Status, ended bool) {
	for {
		var status syscall.WaitStatus
		pid, _ := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		switch {
		case pid <= 0:
			return workload, ended
		case pid == s.workload:
			workload, ended = agent.Status(status), true
		case pid == s.exec:
			s.drain(fdExec)
			closeAll(int(s.fds[fdExec].fd))
			s.exec, s.fds[fdExec] = 0, watch(-1)
			s.out.send(agent.ExecExit, "", agent.Status(status).Data())
		}
	}
}

func (s *supervisor) finish(status agent.Status) int {
	s.drain(fdStdout)
	s.drain(fdStderr)
	s.sampler.read(agent.PhaseAfter, nil)
	if !s.killed || status.Signal() != agent.SIGKILL {
		s.cause = agent.CauseNone
	}
	s.out.send(agent.Exit, s.cause, status.Data())
	return status.ExitCode()
}

func (s *supervisor) serveRequests() error {
	s.requests = append(s.requests, s.ready(fdRequests)...)
	for {
		line, rest, whole := bytes.Cut(s.requests, []byte("\n"))
		if !whole {
			return nil
		}
		request, err := agent.Parse(line)
		if err != nil {
			return err
		}
		s.requests = s.requests[:copy(s.requests, rest)]
		switch request.Kind {
		case agent.Start:
			s.read(nil)
			err = s.begin()
		case agent.Read:
			s.read(request.Data)
		case agent.Stop:
			s.stop()
		case agent.Exec:
			s.startExec(request.Args())
		}
		if err != nil {
			return err
		}
	}
}

func (s *supervisor) stop() {
	s.signal(syscall.Signal(*stopSignal))
	if at := s.out.now() + *stopTimeout; at < s.killAt {
		s.killAt, s.cause = at, agent.CauseForced
	}
}

// startExec starts a second process. If it cannot start, it gets the exit code that a shell would give.
func (s *supervisor) startExec(args []string) {
	const notFound = agent.Status(127 << 8)
	r, w, err := pipe()
	if err == nil {
		s.exec, err = s.score.spawn(args, os.Environ(), w, w)
		closeAll(w)
		s.fds[fdExec] = watch(r)
	}
	if err != nil {
		s.out.send(agent.ExecOutput, "", []byte(err.Error()+"\n"))
		s.out.send(agent.ExecExit, "", notFound.Data())
	}
}
