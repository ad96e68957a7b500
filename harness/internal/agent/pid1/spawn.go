//go:build linux

package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
)

// An oomScoreAdj is the agent's own oom_score_adj, which its children inherit.
type oomScoreAdj struct {
	file  *os.File
	given []byte // by the engine
}

func openOOMScoreAdj() (oomScoreAdj, error) {
	const path = "/proc/self/oom_score_adj"
	given, err := os.ReadFile(path)
	if err != nil {
		return oomScoreAdj{}, err
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	return oomScoreAdj{file, bytes.TrimSpace(given)}, err
}

// spawn starts a process that the OOM killer will pick before the agent. The
// score is raised around the fork, so the child never runs without it.
func (s oomScoreAdj) spawn(args, env []string, stdout, stderr int) (int, error) {
	if len(args) == 0 {
		return 0, errors.New("no program to run")
	}
	path, err := exec.LookPath(args[0])
	if err != nil {
		return 0, err
	}
	// Standard input is /dev/null, as under docker run. The agent's own carries requests.
	stdin, err := syscall.Open(os.DevNull, syscall.O_RDWR|syscall.O_CLOEXEC, 0)
	if err != nil {
		return 0, &os.PathError{Op: "open", Path: os.DevNull, Err: err}
	}
	defer closeAll(stdin)

	if _, err := s.file.WriteString("1000"); err != nil {
		return 0, err
	}
	pid, err := syscall.ForkExec(path, args, &syscall.ProcAttr{
		Env:   env,
		Files: []uintptr{uintptr(stdin), uintptr(stdout), uintptr(stderr)},
	})
	if err != nil {
		err = fmt.Errorf("starting %s: %w", path, err)
	}
	_, restoreErr := s.file.Write(s.given)
	return pid, errors.Join(err, restoreErr)
}

// pipe returns a pipe whose reading end does not block.
func pipe() (r, w int, err error) {
	var fds [2]int
	if err := syscall.Pipe2(fds[:], syscall.O_CLOEXEC); err != nil {
		return -1, -1, os.NewSyscallError("pipe", err)
	}
	return fds[0], fds[1], syscall.SetNonblock(fds[0], true)
}

func closeAll(fds ...int) {
	for _, fd := range fds {
		_ = syscall.Close(fd) // a pipe has nothing to flush
	}
}
