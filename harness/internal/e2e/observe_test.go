//go:build integration

package e2e

import (
	"io"
	"log"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
)

// shellImage makes an image of this machine's sh and a few programs, as a user
// might have: no agent, a CMD, and a user who is not root.
func shellImage(t *testing.T) string {
	t.Helper()
	return testenv.ImageOf(t, "example/shell:1", []string{"sh", "-c", "echo from CMD"},
		testenv.Programs(t, "sh", "cat", "yes", "head")...)
}

func TestAnyImage(t *testing.T) {
	cgrouplab(t, "run", both, "--fail-on-skip", testenv.Lab(t, `defaults:
  image: `+shellImage(t)+`
  limits: {memory: 32m, memory-swap: 32m}
cases:
  - name: lives-a-millisecond
    expect: [outcome == "completed", stdout == "from CMD\n", memory_max == 32*MiB, memory_peak > 0, oom_score_adj == 0]
  - name: fills-a-tmpfs
    limits: {tmpfs: "/fill:mode=1777"}
    args: [sh, -c, "exec head -c 100000000 /dev/zero >/fill/file"]
    expect: [outcome == "oom-killed", oom_kills >= 1, memory_peak > 30*MiB]
  - name: kills-itself
    args: [sh, -c, "kill -9 $$"]
    expect: [outcome == "killed", exit_code == 137, signal == 9, oom_kills == 0]
  - name: is-first-to-be-killed
    args: [cat, /proc/self/oom_score_adj]
    expect: [stdout == "1000\n"]
  - name: reports
    args: [sh, -c, "echo 'cgrouplab: allocated=7 answer=42'; echo oops >&2; exit 3"]
    expect: [allocated == 7, reported.answer == 42, stderr == "oops\n", outcome == "failed", exit_code == 3]
  - name: forges-frames
    args: [sh, -c, "echo 'x 1 - MA=='; echo 'x 1 - MA==' >/proc/1/fd/1; exit 4"]
    expect: [exit_code == 4, stdout == "x 1 - MA==\n", stderr contains "Permission denied"]
  - name: reads-any-file
    limits: {pids-limit: 77}
    expect: ['file("pids.max") == 77', 'file("cpu.stat", "nr_periods") == 0']
`)).Want(t, 0, "14 pass")
}

// Two busy threads that share the parent's half a CPU are each stopped for about 1.5 s of 2 s. Neither container uses
// up its own quota, so its cpu.stat lacks that time. cgroup v1 refuses a quota above the parent's, so they are equal.
func TestThrottledTimeIncludesTheParentsQuota(t *testing.T) {
	cgrouplab(t, "run", both, "--fail-on-skip", testenv.Lab(t, `cases:
  - name: held-back-by-the-parent
    needs: {kernel: ">=6.6"}
    workload: cpuspin
    args: [-threads=1, -for=1m]
    parents: {team: {cpus: 0.5}}
    limits: {cpus: 0.5, cgroup-parent: team}
    containers: {a: {}, b: {}}
    steps:
      - wait: a.iterations > 0 && b.iterations > 0
      - {hold: a.running && b.running, for: 2s, name: shared}
    expect: [shared.a.throttled_ms > 800, shared.b.throttled_ms > 800]
`)).Want(t, 0, "2 pass")
}

func TestWithoutTheAgent(t *testing.T) {
	const defaults = "defaults: {workload: memhog, init: false, limits: {memory: 64m, memory-swap: 64m}}\ncases:\n"
	cgrouplab(t, "run", both, testenv.Lab(t, defaults+`
  - {name: lives, args: [-max=10m], limits: {memory: null, memory-swap: null}, expect: [outcome == "completed", allocated == 10*MiB]}
  - {name: overstays, args: [-max=1m, -hold=1m], timeout: 1s, expect: [outcome == "timed-out"]}
`)).Want(t, 0, "4 pass")
	cgrouplab(t, "run", both, testenv.Lab(t, defaults+`
  - {name: unseen, args: [-max=1m], expect: [oom_kills == 0]}
  - {name: ambiguous, args: [-max=1m, -exit=137], expect: [outcome != "oom-killed"]}
`)).Want(t, 3, "4 error", "oom_kills was not measured", "outcome was not measured")
	// Where the engine cannot tell of the child's end, nothing is said of it.
	for _, r := range cgrouplab(t, "run", both,
		testenv.Lab(t, defaults+"  - {name: child, args: [-child, -every=1ms], expect: none}")).Want(t, 0).Records {
		if r.Observed["outcome"].String() == "completed" && r.Host.Engine == "podman" {
			t.Errorf("podman %s: %v", r.Host.EngineVersion, r.Observed)
		}
	}
}

func TestRefusalsAreOutcomesAndFaultsAreErrors(t *testing.T) {
	cgrouplab(t, "run", both, testenv.Lab(t, `defaults: {workload: catcg, expect: [outcome == "refused"]}
cases:
  - {name: less-swap-than-memory, limits: {memory: 64m, memory-swap: 32m}}
  - {name: no-such-cpu, limits: {cpuset-cpus: "4000"}}
`)).Want(t, 0, "4 pass")
	cgrouplab(t, "run", both, testenv.Lab(t, `defaults: {limits: {memory: 64m}, expect: [outcome != "oom-killed"]}
matrix: {init: [true, false]}
cases:
  - {name: no-such-program, image: "`+shellImage(t)+`", args: [/missing]}
`)).Want(t, 3, "4 error", "/missing")
}

func TestAWarningIsRecordedAndShown(t *testing.T) {
	// Docker warns on v1 that no memory limit goes with this, and on v2 that it drops it.
	run := cgrouplab(t, "try", "--engine=docker", "--oom-kill-disable", "catcg").Want(t, 0, "warning: ")
	warnings := run.Records[0].Containers[0].Warnings
	if len(warnings) == 0 || !strings.Contains(run.Stdout, warnings[0]) {
		t.Errorf("the record's warnings are %q", warnings)
	}
}

func TestImagesAreReproducibleAndRunByHand(t *testing.T) {
	first := cgrouplab(t, "images", "build", "catcg").Want(t, 0, "sha256:")
	again := testenv.Command(t, "images", "save", "catcg", "-o", "catcg.tar")
	again.Env = append(again.Env, "CGROUPLAB_CACHE="+t.TempDir(), "GOFLAGS=-tags=other", "GOAMD64=v2")
	testenv.Finish(t, again).Want(t, 0, first.Stdout)
	if saved, _ := filepath.Glob(filepath.Join(again.Dir, "catcg.tar")); saved == nil {
		t.Error("images save wrote no file")
	}

	eachEngine(t, func(t *testing.T, name string) {
		cgrouplab(t, "images", "load", "catcg", "--engine", name).Want(t, 0)
		recorded := cgrouplab(t, "try", "--engine", name, "--memory=48m", "catcg").Want(t, 0).Records[0].Containers[0]
		// Not every engine's package brings the init program along.
		byHand := exec.Command("sh", "-c", strings.Replace(recorded.Command, " --init", "", 1))
		byHand.Env = testenv.Command(t).Env
		out, err := byHand.Output()
		if err != nil || string(out) != recorded.Output || !strings.Contains(recorded.Output, "50331648") {
			t.Errorf("%s gave %q, %v; the record has %q", recorded.Command, out, err, recorded.Output)
		}
	})
}

func TestAnImageIsPulledIfTheEngineLacksIt(t *testing.T) {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	repository := strings.TrimPrefix(server.URL, "http://") + "/example/"
	layer := testenv.Must(exec.Command("tar",
		append([]string{"-chf", "-", "--hard-dereference"}, testenv.Programs(t, "echo")...)...).Output())(t)
	img := testenv.FromTar(t, runtime.GOARCH, "", []string{"echo", "pulled"}, layer)
	if err := remote.Write(testenv.Must(name.NewTag(repository+"echo:1"))(t), img); err != nil {
		t.Fatal(err)
	}
	cgrouplab(t, "try", "--engine=docker", repository+"echo:1").Want(t, 0, "pulling", "pulled\n")
	cgrouplab(t, "try", "--engine=docker", repository+"missing:1").Want(t, 3, "could not pull it")
}

func TestDoctor(t *testing.T) {
	cgrouplab(t, "doctor", "--format=json").Want(t, 0, `{"name":"docker","ok":true`, `{"name":"podman","ok":true`)
}
