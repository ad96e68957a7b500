package proc

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"
)

func endWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGTERM }

// Abrupt makes a Command end by SIGKILL, for a program that ignores SIGTERM.
func Abrupt(cmd *exec.Cmd) {
	cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
	cmd.Cancel = func() error { return cmd.Process.Kill() }
}

// guard has nothing to do where the kernel sends the signal.
func guard(int) (release func()) { return func() {} }

// Sweep ends the processes that a session started, however distantly, and
// returns how many there were. They get SIGTERM, and SIGKILL after grace.
func Sweep(session string, grace time.Duration) int {
	found := signalAll(session, syscall.SIGTERM)
	for start := time.Now(); found > 0 && time.Since(start) < grace+5*time.Second; time.Sleep(20 * time.Millisecond) {
		var signal syscall.Signal // 0 only asks whether a process is there
		if time.Since(start) >= grace {
			signal = syscall.SIGKILL
		}
		if signalAll(session, signal) == 0 {
			break
		}
	}
	return found
}

func signalAll(session string, signal syscall.Signal) (found int) {
	files, _ := filepath.Glob("/proc/[0-9]*/environ") // fails only for a bad pattern
	for _, file := range files {
		environ, _ := os.ReadFile(file) // unreadable if it is gone, or not ours
		if bytes.Contains(environ, []byte(marker+session+"\x00")) {
			if pid, err := strconv.Atoi(filepath.Base(filepath.Dir(file))); err == nil && syscall.Kill(pid, signal) == nil {
				found++
			}
		}
	}
	return found
}
