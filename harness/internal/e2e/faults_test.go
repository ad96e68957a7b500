//go:build integration

package e2e

import (
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// lingering is a lab whose first case ends at once and whose second does not.
const lingering = `defaults: {workload: memhog, expect: [outcome == "completed"]}
cases:
  - {name: quick, args: [-max=1m, -hold=500ms]}
  - {name: slow, args: [-max=1m, -hold=50s]}
`

func TestCleanAfterSIGKILLSparesLiveRuns(t *testing.T) {
	eachEngine(t, func(t *testing.T, name string) {
		args := []string{"run", "--engine", name, testenv.Lab(t, lingering)}
		victim := testenv.Command(t, args...)
		private := testenv.CommandWithoutEngines(t, args...)
		bystander := testenv.Command(t, args...)
		waits := []func() testenv.Run{testenv.Start(t, victim), testenv.Start(t, private), testenv.Start(t, bystander)}
		ids := []string{firstRecord(t, victim), firstRecord(t, private), firstRecord(t, bystander)}
		_, _ = victim.Process.Kill(), private.Process.Kill()
		waits[0]()
		waits[1]()
		if containers(t, name, ids[0]) == 0 {
			t.Fatal("the killed run left nothing to clean")
		}

		cgrouplab(t, "clean").Want(t, 0)
		wantNoTrace(t, ids[0])
		wantNoTrace(t, ids[1])
		if containers(t, name, ids[2]) == 0 {
			t.Error("clean removed the container of a live run")
		}
		_ = bystander.Process.Signal(os.Interrupt)
		waits[2]().Want(t, 130, "1 pass")
	})
}

func TestTwoRunsAtOnce(t *testing.T) {
	timed := testenv.Start(t, testenv.Command(t, "run", "throttle"))
	other := testenv.Start(t, testenv.Command(t, "run", "throttle", "oom"))
	first, second := timed().Want(t, 0, "3 pass"), other().Want(t, 0, "7 pass")
	end := func(r *result.Record) time.Time {
		return r.StartedAt.Add(time.Duration(r.ElapsedMS) * time.Millisecond)
	}
	for _, a := range first.Records {
		for _, b := range second.Records {
			if a.StartedAt.Before(end(b)) && b.StartedAt.Before(end(a)) {
				t.Errorf("%s, which has to run alone, overlapped %s/%s of the other run", a.Case, b.Lab, b.Case)
			}
		}
	}
}

func TestAnEngineThatWasNamedIsNeverReplaced(t *testing.T) {
	cmd := testenv.CommandWithoutEngines(t, "run", "oom")
	cmd.Env = append(cmd.Env, "DOCKER_HOST=unix://"+t.TempDir()+"/none.sock")
	testenv.Finish(t, cmd).Want(t, 3, "none.sock", "DOCKER_HOST")

	inVM := testenv.CommandWithoutEngines(t, "run", "swap")
	inVM.Env = cmd.Env
	testenv.Finish(t, inVM).Want(t, 3, "none.sock")

	cmd = testenv.CommandWithoutEngines(t, "run", "oom", "--engine=docker")
	cmd.Env = append(cmd.Env, "DOCKER_HOST="+testenv.Engine(t, "podman").Address)
	testenv.Finish(t, cmd).Want(t, 3, "use --engine podman")
}

func TestADockerContextIsHonoured(t *testing.T) {
	config := "DOCKER_CONFIG=" + t.TempDir()
	create := exec.Command("docker", "context", "create", "lab",
		"--docker", "host="+testenv.Engine(t, "docker").Address)
	create.Env = append(os.Environ(), config)
	testenv.Must(create.CombinedOutput())(t)
	cmd := testenv.CommandWithoutEngines(t, "try", "catcg")
	cmd.Env = append(cmd.Env, config, "DOCKER_CONTEXT=lab")
	if run := testenv.Finish(t, cmd).Want(t, 0); strings.Contains(run.Stderr, "ephemeral daemon") {
		t.Errorf("the context was passed over:\n%s", run.Stderr)
	}
}
