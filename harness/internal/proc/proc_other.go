//go:build !linux

package proc

import (
	"os/exec"
	"strconv"
	"syscall"
)

func endWithParent(*syscall.SysProcAttr) {}

// KillOnCancel makes a Command end by SIGKILL, for a program that ignores SIGTERM.
func KillOnCancel(cmd *exec.Cmd) {
	cmd.Cancel = func() error { return cmd.Process.Kill() }
}

// killWithParent starts a shell that kills a process when the shell's input closes, which happens however the harness
// exits.
func killWithParent(pid int) (release func()) {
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

// InUserNamespace does nothing, since only Linux has namespaces.
func InUserNamespace(*exec.Cmd) {}
