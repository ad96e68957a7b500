//go:build !linux

package proc

import (
	"os/exec"
	"strconv"
	"syscall"
)

func endWithParent(*syscall.SysProcAttr) {}

// Abrupt makes a Command end by SIGKILL, for a program that ignores SIGTERM.
func Abrupt(cmd *exec.Cmd) {
	cmd.Cancel = func() error { return cmd.Process.Kill() }
}

// guard starts a shell that ends a process when its input closes, which it does
// however the harness ends.
func guard(pid int) (release func()) {
	cmd := exec.Command("/bin/sh", "-c", `read -r _ || kill "$0"`, strconv.Itoa(pid))
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	input, err := cmd.StdinPipe()
	if err != nil || cmd.Start() != nil {
		return func() {}
	}
	return func() {
		_, _ = input.Write([]byte("\n"))
		_ = cmd.Wait()
	}
}
