//go:build integration

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// journey makes every kind of thing that a run has to remove. Only a fault ends it.
const journey = `defaults: {workload: catcg, timeout: 10m, expect: [outcome != "failed"]}
cases:
  - name: first
  - name: sequence
    workload: health
    parents: {p: {cpus: 1}}
    limits: {cgroup-parent: p}
    steps: [{get: "http://app:8080/livez"}, {update: {app: {cpus: 1}}}]
  - name: third
  - {name: endless, workload: memhog, args: [-max=1m, -hold=9m]}
`

// moments lists some of the journey's, each with the cases that have passed by then.
var moments = []struct {
	moment
	passed int
}{
	{moment{"/_ping", 1}, 0},
	{moment{"/containers/create", 1}, 0},
	{moment{"/start", 3}, 1}, // with a cgroup helper and its parent in place
	{moment{"/update", 1}, 1},
	{moment{"DELETE", 2}, 1},
}

// A victim is a run that is about to meet a fault.
type victim struct {
	t      *testing.T
	cmd    *exec.Cmd
	relay  *relay
	stdout *os.File // the reading end
}

type fault struct {
	name string
	make func(v victim)
	code int
	text string
	// tidy says that the run can remove its things itself.
	tidy bool
}

func signal(s syscall.Signal) func(victim) {
	return func(v victim) { _ = v.cmd.Process.Signal(s) }
}

func TestFaultsAtSeveralMoments(t *testing.T) {
	for _, f := range []fault{
		{"SIGINT", signal(syscall.SIGINT), 130, "cleaning up", true},
		{"SIGTERM", signal(syscall.SIGTERM), 143, "cleaning up", true},
		{"SIGKILL", signal(syscall.SIGKILL), -1, "", false},
		{"the engine dies", func(v victim) { v.relay.die() }, 3, "", false},
		{"the engine hangs", func(v victim) { v.relay.hang(v.t) }, 3, "answer", false},
		{"the pipe closes", func(v victim) { _ = v.stdout.Close() }, 3, "broken pipe", true},
		{"the disk fills", func(v victim) {
			_ = os.WriteFile(filepath.Join(v.cmd.Dir, "filler"), make([]byte, 2<<20), 0o666)
		}, 3, "no space left", true},
	} {
		t.Run(f.name, func(t *testing.T) {
			eachEngine(t, func(t *testing.T, name string) {
				ids := make([]string, len(moments))
				var runs sync.WaitGroup
				for i, m := range moments {
					runs.Go(func() {
						t.Run(fmt.Sprint(m.moment), func(t *testing.T) {
							ids[i] = suffer(t, name, f, m.moment, m.passed)
						})
					})
				}
				runs.Wait()
				if !f.tidy {
					cgrouplab(t, "clean").Want(t, 0)
				}
				for _, id := range slices.DeleteFunc(ids, func(id string) bool { return id == "" }) {
					wantNoTrace(t, id)
				}
			})
		})
	}
}

// suffer makes a fault at a moment of the journey, and returns the ID of that run.
func suffer(t *testing.T, name string, f fault, at moment, passed int) (id string) {
	cmd := testenv.Command(t, "run", "--jobs=1", "--format=json", "--engine", name, testenv.Lab(t, journey))
	r, w, err := os.Pipe()
	testenv.Must(0, err)(t)
	defer r.Close()
	defer w.Close()
	cmd.Dir, cmd.Stdout = smallDisk(t, "1m"), w

	started, struck := make(chan struct{}), make(chan time.Time, 1)
	newRelay(t, cmd, name, at, func(relay *relay) bool {
		<-started
		id = runID(cmd)
		struck <- time.Now()
		f.make(victim{t, cmd, relay, r})
		return true
	})
	wait := testenv.Start(t, cmd)
	close(started)
	run := wait().Want(t, f.code, f.text)
	if len(struck) == 0 || id == "" {
		t.Fatalf("the moment never came\n%s", run.Stderr)
	}
	t.Logf("ended %v after the fault", time.Since(<-struck).Round(time.Millisecond))
	for i, record := range run.Records {
		// Only a case that was being removed may still pass after an engine has gone.
		lost := !f.tidy && i >= passed && (record.Case != "sequence" || at.request != "DELETE") ||
			record.Case == "endless"
		if i < passed && record.Verdict != result.Pass || record.Verdict == result.Fail ||
			lost && record.Verdict != result.Error {
			t.Errorf("%s ended in %s: %s", record.Case, record.Verdict, record.Reason)
		}
	}
	if len(run.Records) < passed {
		t.Errorf("%d records were kept, of %d", len(run.Records), passed)
	}
	return id
}

// runID returns the ID of a command's run, from the lock that it holds, or "".
func runID(cmd *exec.Cmd) string {
	open, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", cmd.Process.Pid))
	for _, fd := range open {
		file, _ := os.Readlink(fd)
		if m := regexp.MustCompile(`/runs/([^/]+)/lock$`).FindStringSubmatch(file); m != nil {
			return m[1]
		}
	}
	return ""
}

// A call that never reached the kernel must not pass for its refusal.
func TestALostRequestIsNoRefusal(t *testing.T) {
	eachEngine(t, func(t *testing.T, name string) {
		for request, keys := range map[string]string{
			"/containers/create": `expect: [outcome == "refused"]`,
			"/start":             `expect: [outcome == "refused"]`,
			"/update":            `steps: [{update: {app: {cpus: 1}}, expect: [not ok]}]`,
		} {
			cmd := testenv.Command(t, "run", "--engine", name,
				testenv.Lab(t, "cases: [{name: a, workload: health, limits: {memory: 64m}, "+keys+"}]"))
			newRelay(t, cmd, name, moment{request, 1}, func(*relay) bool { return false })
			testenv.Finish(t, cmd).Want(t, 3, "1 error")
		}
	})
}

func TestFloodsAtSeveralMoments(t *testing.T) {
	run := cgrouplab(t, "run", both,
		testenv.Lab(t, `defaults: {image: `+shellImage(t)+`, timeout: 1s, expect: [outcome == "timed-out"]}
cases:
  - {name: from-the-start, args: ["yes"]}
  - {name: one-endless-line, args: [sh, -c, "cat /dev/zero >&2"]}
  - {name: of-reports, args: ["yes", "cgrouplab: allocated=1"]}
  - {name: without-the-agent, args: ["yes"], init: false}
`), testenv.File(t, "later.yaml", `version: 1
name: later
defaults: {image: `+shellImage(t)+`}
cases:
  - {name: at-the-end, args: [sh, -c, "head -c 20000000 /dev/zero; exit 3"], expect: [exit_code == 3]}
  - name: through-steps
    args: ["yes"]
    steps: [{hold: running, for: 300ms}, {exec: {app: [head, -c, "20000000", /dev/zero]}}, {stop: app}]
    expect: [outcome == "killed", signal == 15]
`)).Want(t, 0, "12 pass")
	for _, r := range run.Records {
		if line, _ := r.Line(); len(line) > 1<<20 {
			t.Errorf("the record of %s has %d bytes", r.Case, len(line))
		}
	}
	wantNoTrace(t, run.Records[0].RunID)
}

func TestAFullCache(t *testing.T) {
	cmd := testenv.Command(t, "run", "oom")
	cmd.Env = append(cmd.Env, "CGROUPLAB_CACHE="+smallDisk(t, "256k"))
	wantNoTrace(t, testenv.Finish(t, cmd).Want(t, 3, "4 error", "no space left on device").Records[0].RunID)
}
