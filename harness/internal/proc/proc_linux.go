package proc

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

func endWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGTERM }

// KillOnCancel makes a Command end by SIGKILL, for a program that ignores SIGTERM.
func KillOnCancel(cmd *exec.Cmd) {
	cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
	cmd.Cancel = func() error { return cmd.Process.Kill() }
}

// InUserNamespace gives a Command that root runs a user namespace in which every ID keeps its meaning.
func InUserNamespace(cmd *exec.Cmd) {
	same := []syscall.SysProcIDMap{{Size: 1 << 16}}
	attr := cmd.SysProcAttr
	attr.Cloneflags, attr.UidMappings, attr.GidMappings = syscall.CLONE_NEWUSER, same, same
	attr.GidMappingsEnableSetgroups = true
}

// killWithParent has nothing to do where the kernel sends the signal.
func killWithParent(int) (release func()) { return func() {} }

// KillSession ends the processes that a session started, and their descendants. They get SIGTERM, and SIGKILL
// after the grace period.
func KillSession(session string, grace time.Duration) {
	remaining := signalSession(session, syscall.SIGTERM)
	for start := time.Now(); remaining > 0 && time.Since(start) < grace+5*time.Second; {
		time.Sleep(20 * time.Millisecond)
		var signal syscall.Signal // 0 only tests whether a process exists
		if time.Since(start) >= grace {
			signal = syscall.SIGKILL
		}
		remaining = signalSession(session, signal)
	}
}

// signalSession signals the session's processes, and returns how many there were.
func signalSession(session string, signal syscall.Signal) int {
	found := 0
	dirs, _ := filepath.Glob("/proc/[0-9]*") // Glob fails only for a bad pattern
	for _, dir := range dirs {
		pid, _ := strconv.Atoi(filepath.Base(dir))
		ours := func() bool { return inSession(dir, session) }
		if ours() && SignalIf(pid, signal, ours) {
			found++
		}
	}
	return found
}

// inSession reports whether the process with that directory in /proc is the current user's, and has exactly the
// session's variable.
func inSession(dir, session string) bool {
	environ, _ := os.ReadFile(dir + "/environ") // unreadable if the process has ended or is another user's
	if session == "" || !slices.Contains(strings.Split(string(environ), "\x00"), sessionVariable+session) {
		return false
	}
	status, _ := os.ReadFile(dir + "/status")
	return strings.Contains(string(status), fmt.Sprintf("\nUid:\t%d\t", os.Getuid()))
}

// SignalIf signals a process if stillOurs is true, and reports whether it did. It takes a handle on the process
// before it asks, so the signal cannot reach another process that has reused the ID.
func SignalIf(pid int, signal syscall.Signal, stillOurs func() bool) bool {
	// cgroup.procs shows 0 for a process in another PID namespace, and kill(2) takes 0 for our own process group.
	if pid <= 1 || pid == os.Getpid() {
		return false
	}
	process, err := os.FindProcess(pid)
	if err != nil {
		return false
	}
	defer process.Release()
	return stillOurs() && process.Signal(signal) == nil
}
