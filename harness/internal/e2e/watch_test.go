//go:build integration

package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/internal/owncgroup"
)

// A plainEngine runs an engine's own command line, and cgrouplab on that engine.
type plainEngine struct {
	*testing.T
	name string
	// variables are added to the environment of both.
	variables []string
}

func (e plainEngine) cli(args ...string) string {
	e.Helper()
	cmd := exec.Command(e.name, args...)
	cmd.Env = append(testenv.Command(e).Env, e.variables...)
	out, err := cmd.Output()
	if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		e.Fatalf("%s: %v\n%s", cmd, err, failed.Stderr)
	}
	return strings.TrimSpace(string(out))
}

func (e plainEngine) cgrouplab(args ...string) testenv.Run {
	e.Helper()
	cmd := testenv.Command(e, append(args, "--engine", e.name)...)
	cmd.Env = append(cmd.Env, e.variables...)
	return testenv.Finish(e, cmd)
}

// start runs a shipped workload as a user would, with the flags and arguments in a line.
func (e plainEngine) start(name, line string) {
	e.Helper()
	e.cli(append([]string{"run", "--detach", "--network=none", "--name", name}, strings.Fields(line)...)...)
	e.Cleanup(func() { e.cli("rm", "--force", name) })
}

func rules(r *result.Record) (found []string) {
	for _, f := range r.Findings {
		found = append(found, f.Rule)
	}
	return found
}

// wantWatchToDiagnose starts a container that is throttled, and one whose child has been OOM-killed.
func wantWatchToDiagnose(t *testing.T, name string, variables ...string) plainEngine {
	e := plainEngine{t, name, variables}
	e.cgrouplab("images", "load", "cpuspin", "memhog").Want(t, 0)
	e.start("hit", "--memory=64m --memory-swap=64m --shm-size=8m cgrouplab/memhog -child -every=1ms -hold=5m")
	e.start("throttled", "--cpus=0.2 cgrouplab/cpuspin -threads=2 -for=5m")
	until(t, "the child has been killed", func() bool { return strings.Contains(e.cli("logs", "hit"), "lives on") })

	run := e.cgrouplab("watch", "hit", "throttled", "--for=2s").
		Want(t, 0, "cgrouplab rules NAME", "OOM-killed a child")
	hit, throttled := run.Records[0], run.Records[1]
	if got := hit.Observed; !slices.Equal(rules(hit), []string{"child-oom-killed"}) ||
		got["oom_kills"].String() != "0" || got["since_start.oom_kills"].Float() != 1 ||
		got["memory_max"].Float() != 64<<20 || got["memory_peak"].Float() < 60<<20 || got["shm_size"].Float() != 8<<20 {
		t.Errorf("%v with %v", rules(hit), got)
	}
	if got := throttled.Observed; !slices.Contains(rules(throttled), "throttled") ||
		got["cpu_quota_us"].Float() != 20000 || got["nr_periods"].Float() < 15 {
		t.Errorf("%v with %v", rules(throttled), got)
	}
	return e
}

func TestWatch(t *testing.T) {
	eachEngine(t, func(t *testing.T, name string) {
		e := wantWatchToDiagnose(t, name)
		watch := func(args ...string) testenv.Run {
			return e.cgrouplab(append([]string{"watch", "--for=500ms"}, args...)...)
		}
		watch().Want(t, 0, "hit", "throttled")
		watch("hit", "--check=oom_kills == 0", "--format=markdown").Want(t, 0, "1 pass", "OOM-killed a child")
		watch("hit", "--check=since_start.oom_kills == 0").Want(t, 1, "saw since_start.oom_kills = 1")
		watch("no-such-container").Want(t, 2, `there is no container "no-such-container"`)

		file := cgroupFileOf(t, e.cli("inspect", "--format={{.State.Pid}}", "throttled"))
		count := func() float64 {
			word, _ := cgroup.Key(file("cpu.stat"), "nr_throttled")
			return testenv.Must(strconv.ParseFloat(word, 64))(t)
		}
		before, got, after := count(), watch("throttled").Want(t, 0).Records[0].Observed, count()
		total := got["since_start.nr_throttled"].Float()
		if total > after || total-got["nr_throttled"].Float() < before {
			t.Errorf("the file went from %v to %v, and watch saw %v", before, after, got)
		}

		e.cli("pause", "hit")
		watch().Want(t, 0, "hit: advice: it is paused")
		e.cli("unpause", "hit")

		// The window goes on after the container has ended, and so sees it come back.
		cmd := testenv.Command(t, "watch", "throttled", "--for=8s", "--check=running", "--engine", name)
		wait := testenv.Start(t, cmd)
		until(t, "watch has begun", func() bool {
			logs, _ := filepath.Glob(filepath.Join(cmd.Dir, "results", "runs", "*", result.FileName))
			return logs != nil
		})
		e.cli("restart", "throttled")
		wait().Want(t, 0, "[restarted]", "1 pass")

		e.cli("kill", "hit")
		e.cli("wait", "hit")
		watch("hit").Want(t, 0, "exit code 137", "were lost with its cgroup")
		watch("hit", "--check=since_start.oom_kills == 0").Want(t, 3, "was not measured")
	})
}

// cgroupFileOf returns a function that reads a file of a process's cgroup.
func cgroupFileOf(t *testing.T, pid string) func(name string) string {
	read := func(path string) string { return string(testenv.Must(os.ReadFile(path))(t)) }
	group := testenv.Must(owncgroup.Parse(read(filepath.Join("/proc", pid, "cgroup")), read("/proc/self/mountinfo")))(t)
	return func(name string) string { return read(group.File(name)) }
}

func TestWatchChangesNothing(t *testing.T) {
	eachEngine(t, func(t *testing.T, name string) {
		e := plainEngine{T: t, name: name}
		e.cgrouplab("images", "load", "memhog").Want(t, 0)
		e.start("watched", "--memory=64m --pids-limit=50 cgrouplab/memhog -max=1MiB -hold=5m")
		until(t, "it has started", func() bool { return e.cli("logs", "watched") != "" })
		file := cgroupFileOf(t, e.cli("inspect", "--format={{.State.Pid}}", "watched"))
		state := func() string {
			return fmt.Sprint(e.cli("inspect", "watched"), e.cli("diff", "watched"), file("pids.max"),
				e.cli("logs", "watched"))
		}
		before := state()

		// A proxy sees every request that watch makes.
		cmd := testenv.Command(t, "watch", "watched", "--for=1s", "--engine", name)
		requests := recordRequests(t, cmd, name)
		run := testenv.Finish(t, cmd).Want(t, 0, "It is running")
		for _, request := range requests() {
			if !strings.HasPrefix(request, "GET ") && !strings.HasPrefix(request, "HEAD ") {
				t.Errorf("watch sent %s", request)
			}
		}
		cgrouplab(t, "clean").Want(t, 0)
		if after := state(); after != before {
			t.Errorf("before:\n%s\nafter:\n%s", before, after)
		}
		wantNoTrace(t, run.Records[0].RunID)
	})
}

// recordRequests puts a proxy between a command and an engine, and returns a function that lists the requests so far.
func recordRequests(t *testing.T, cmd *exec.Cmd, name string) func() []string {
	var mu sync.Mutex
	var requests []string
	proxy := proxyTo(t, name)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		requests = append(requests, r.Method+" "+r.URL.Path)
		mu.Unlock()
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	address := "=tcp://" + server.Listener.Addr().String()
	cmd.Env = append(cmd.Env, "DOCKER_HOST"+address, "CONTAINER_HOST"+address)
	return func() []string {
		mu.Lock()
		defer mu.Unlock()
		if len(requests) == 0 {
			t.Error("the proxy saw no request")
		}
		return slices.Clone(requests)
	}
}
