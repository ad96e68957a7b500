package proc

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"
)

func TestKillSessionEndsOnlyThatSessionsProcesses(t *testing.T) {
	session := fmt.Sprint("test-", os.Getpid())
	for variable, want := range map[string]syscall.Signal{
		sessionVariable + session:              syscall.SIGTERM,
		sessionVariable + session + "0":        syscall.SIGKILL,
		"OTHER_" + sessionVariable + session:   syscall.SIGKILL,
		"COMMAND=" + sessionVariable + session: syscall.SIGKILL,
	} {
		cmd := exec.Command("sleep", "60")
		cmd.Env = []string{variable}
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		// Start can return a moment before the kernel shows the new environment.
		for environ := []byte(nil); len(environ) == 0; time.Sleep(time.Millisecond) {
			environ, _ = os.ReadFile(fmt.Sprintf("/proc/%d/environ", cmd.Process.Pid))
		}
		KillSession(session, time.Minute)
		_, _ = cmd.Process.Kill(), cmd.Wait() // a process that KillSession spared ends by SIGKILL
		if status, _ := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signal() != want {
			t.Errorf("the process with %s ended by %v, want %v", variable, status.Signal(), want)
		}
	}
}

func TestSignalIfRefusesWhatIsNotOneOtherProcess(t *testing.T) {
	for _, pid := range []int{-1, 0, 1, os.Getpid()} {
		if SignalIf(pid, 0, func() bool { return true }) {
			t.Errorf("%d was signalled", pid)
		}
	}
	if SignalIf(os.Getppid(), 0, func() bool { return false }) {
		t.Error("a process that is not ours was signalled")
	}
}
