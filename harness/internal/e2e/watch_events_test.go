//go:build integration

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// watchWhile watches a container, and does something to it once the window has begun.
func (e plainEngine) watchWhile(act func(*exec.Cmd), args ...string) testenv.Run {
	cmd := testenv.Command(e, append([]string{"watch", "--engine", e.name}, args...)...)
	wait := testenv.Start(e, cmd)
	until(e.T, "watch has begun", func() bool {
		logs, _ := filepath.Glob(filepath.Join(cmd.Dir, "results", "runs", "*", result.FileName))
		return logs != nil
	})
	time.Sleep(500 * time.Millisecond) // for its first sample
	act(cmd)
	return wait()
}

func TestWatchNamesWhatHappensInTheWindow(t *testing.T) {
	eachEngine(t, func(t *testing.T, name string) {
		e := plainEngine{T: t, name: name}
		e.cgrouplab("images", "load", "cpuspin").Want(t, 0)
		e.start("spin", "--cpus=0.1 cgrouplab/cpuspin -threads=1 -for=5m")

		updated := e.watchWhile(func(*exec.Cmd) { e.cli("update", "--cpus=2", "spin") }, "spin", "--for=4s").
			Want(t, 0, "cpu_quota_us went from 10000 to 200000")
		if got := rules(updated.Records[0]); !slices.Equal(got, []string{"updated"}) {
			t.Errorf("got %v", got)
		}
		e.watchWhile(func(*exec.Cmd) {
			e.cli("pause", "spin")
			time.Sleep(time.Second)
			e.cli("unpause", "spin")
		}, "spin", "--for=4s", "--check=nr_throttled == 0").Want(t, 3, "[paused]", "could not rise")

		stopped := e.watchWhile(func(cmd *exec.Cmd) { _ = cmd.Process.Signal(os.Interrupt) }, "spin", "--for=1h").
			Want(t, 130, "It is running")
		if len(stopped.Records) != 1 || stopped.Records[0].Observed["cpu_ms"].Float() == 0 {
			t.Errorf("got %+v", stopped.Records)
		}
	})
}

func TestWatchOnACrashLoop(t *testing.T) {
	e := plainEngine{T: t, name: "docker"}
	e.cgrouplab("images", "load", "memhog").Want(t, 0)
	e.start("loop", "--restart=always -m 32m --memory-swap=32m cgrouplab/memhog -max=1MiB -hold=2s -spike=64MiB")
	until(t, "it has been restarted twice", func() bool {
		return e.cli("inspect", "--format={{.RestartCount}} {{.State.Status}}", "loop") == "2 running"
	})
	// Docker sometimes loses an OOM event, and the text then has the exit code to go by.
	run := e.cgrouplab("watch", "loop", "--for=300ms", "--check=since_start.oom_kills == 0").Want(t, 3, "[restarts]")
	if !slices.Contains(rules(run.Records[0]), "oom-killed") {
		run.Want(t, 3, "may have been OOM kills")
	}
}

func TestWatchTellsAKillFromAnEarlierOOMKill(t *testing.T) {
	eachEngine(t, func(t *testing.T, name string) {
		e := plainEngine{T: t, name: name}
		e.cgrouplab("images", "load", "memhog").Want(t, 0)
		e.start("hit", "-m 32m --memory-swap=32m cgrouplab/memhog -child -every=1ms -hold=5m")
		until(t, "the child has been killed", func() bool { return strings.Contains(e.cli("logs", "hit"), "lives on") })
		e.cli("kill", "hit")
		e.cli("wait", "hit")
		run := e.cgrouplab("watch", "hit", "--for=100ms", `--check=outcome == "killed"`)
		// podman 4 reports no OOM kills, so it cannot rule one out.
		if strings.HasPrefix(e.cli("--version"), "podman version 4.") {
			run.Want(t, 3, "cannot say whether an OOM kill")
		} else {
			run.Want(t, 0, "killed through the engine")
		}
	})
}
