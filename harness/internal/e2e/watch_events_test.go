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
)

// watchWhile watches a container, and does something to it once the window has begun.
func (e plainEngine) watchWhile(act func(*exec.Cmd), args ...string) testenv.Run {
	cmd := testenv.Command(e, append([]string{"watch", "--engine", e.name}, args...)...)
	progress := testenv.Must(os.Create(filepath.Join(e.TempDir(), "stderr")))(e)
	defer progress.Close()
	cmd.Stderr = progress
	wait := testenv.Start(e, cmd)
	until(e.T, "watch has begun", func() bool { return mentioning("watching ", progress.Name()) != nil })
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
	e.cgrouplab("watch", "loop", "--for=300ms", "--check=since_start.oom_kills == 0").
		Want(t, 3, "[restarts]", "[oom-killed]")

	// It is followed over the kills in the window, and its chart marks them.
	cmd := testenv.Command(t, "watch", "loop", "--for=7s", "--engine=docker")
	run := testenv.Finish(t, cmd).Want(t, 0, "at its own memory limit of 32 MiB", "32 MiB, too tight")
	c := run.Records[0].Containers[0]
	if times := c.Samples["at_ms"]; len(c.Ends) == 0 || times[len(times)-1].Float() < c.Ends[0].AtMS+1000 {
		t.Errorf("it has the ends %v, and samples at %v", c.Ends, times)
	}
	cgrouplab(t, "report", cmd.Dir, "--format=html").Want(t, 0, "OOM kill</text>")
}

func TestWatchTellsAKillFromAnEarlierOOMKill(t *testing.T) {
	eachEngine(t, func(t *testing.T, name string) {
		e := plainEngine{T: t, name: name}
		e.cgrouplab("images", "load", "memhog").Want(t, 0)
		e.start("hit", "-m 32m --memory-swap=32m cgrouplab/memhog -child -every=1ms -hold=5m")
		until(t, "the child has been killed", func() bool { return strings.Contains(e.cli("logs", "hit"), "lives on") })
		e.cli("kill", "hit")
		e.cli("wait", "hit")
		e.cgrouplab("watch", "hit", "--for=100ms", `--check=outcome == "killed"`).Want(t, 0, "Someone killed hit")
	})
}
