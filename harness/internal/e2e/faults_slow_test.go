//go:build integration && slow

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
)

// daemonOf waits for the process of a run whose command line holds a text.
func daemonOf(t *testing.T, cmd *exec.Cmd, text string) (id string, pid int) {
	until(t, "the run has an ID", func() bool { id = runID(cmd); return id != "" })
	until(t, "it has started "+text, func() bool {
		for _, file := range mentioning(id, "/proc/[0-9]*/cmdline") {
			if line, _ := os.ReadFile(file); strings.Contains(string(line), text) {
				pid, _ = strconv.Atoi(filepath.Base(filepath.Dir(file)))
			}
		}
		return pid != 0
	})
	return id, pid
}

func TestADaemonDiesOrHangs(t *testing.T) {
	for flag, daemon := range map[string]string{
		"--engine=docker": "--data-root=", "--engine=podman": "\x00service\x00", "--host=vm:v2": "-incoming",
	} {
		for _, s := range []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP} {
			for _, records := range []int{1, 3} {
				t.Run(fmt.Sprint(flag, " ", s, " ", records), func(t *testing.T) {
					cmd := testenv.CommandWithoutEngines(t, "run", "--jobs=1", flag, testenv.Lab(t, journey))
					wait := testenv.Start(t, cmd)
					id, pid := daemonOf(t, cmd, daemon)
					until(t, "it has got that far", func() bool { return len(testenv.Records(t, cmd)) >= records })
					time.Sleep(time.Duration(records) * 150 * time.Millisecond) // any moment gives the same result
					struck := time.Now()
					_ = syscall.Kill(pid, s)
					if run := wait().Want(t, 3, " pass, ", " error"); len(run.Records) != 4 {
						t.Errorf("there are %d records", len(run.Records))
					}
					t.Logf("ended %v after the fault", time.Since(struck).Round(time.Millisecond))
					cgrouplab(t, "clean").Want(t, 0)
					wantNoTrace(t, id)
				})
			}
		}
	}
}

func TestAVMThatDiesOrHangsAsItStartsIsMadeAgain(t *testing.T) {
	cmd := testenv.CommandWithoutEngines(t, "try", "--host=vm:v2", "catcg")
	wait := testenv.Start(t, cmd)
	id, qemu := daemonOf(t, cmd, "-incoming")
	_ = syscall.Kill(qemu, syscall.SIGKILL)
	_, qemu = daemonOf(t, cmd, "swap.qcow2,format=qcow2,if=virtio,cache=unsafe\x00") // a cold boot
	_ = syscall.Kill(qemu, syscall.SIGSTOP)
	wait().Want(t, 0, "does not restore", "so it boots again", "1 observed")
	wantNoTrace(t, id)
}
