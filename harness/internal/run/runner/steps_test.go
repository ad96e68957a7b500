package runner

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/backend"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/observe"
)

// growThenEnd has app take 10 bytes more each second, up to 50, and then end.
func growThenEnd(outcome string, code int) script {
	return func(s *fakeSandbox) {
		for i := range 6 {
			s.set("app.memory_usage", 10*i)
			s.set("app.cpu_ms", 100*i)
			time.Sleep(time.Second)
		}
		s.end("app", outcome, code)
	}
}

// A verdictTest is the keys of a case, and a pattern for its verdict, reason and cautions.
type verdictTest struct{ keys, want string }

func runVerdictTests(t *testing.T, h func() *fakeHost, tests []verdictTest) {
	t.Helper()
	for _, test := range tests {
		got := describe(h().runCases(t, "name: a, "+test.keys)[0])
		if !regexp.MustCompile(test.want).MatchString(got) {
			t.Errorf("%s\ngot  %s\nwant %s", test.keys, got, test.want)
		}
	}
}

const cleanPass = `^pass: \[\]$`

func TestWaitsAndHolds(t *testing.T) {
	runVerdictTests(t, func() *fakeHost { return &fakeHost{script: growThenEnd("completed", 0)} }, []verdictTest{
		{"steps: [{wait: memory_usage == 30, expect: [elapsed_ms > 2990 && elapsed_ms < 3010]}]", cleanPass},
		{"steps: [{wait: memory_usage > 30, timeout: 2s}]",
			`^fail: .*still false at the step's timeout of 2s; saw memory_usage = 20`},
		{"timeout: 2500ms, steps: [{wait: memory_usage > 30}]", `^fail: .*still false at the case's timeout of 2.5s`},
		{"steps: [{wait: heap > 0, timeout: 1s}]", `^error: .*heap was not measured by the step's timeout`},
		{"steps: [{wait: memory_usage > 99}]", `^fail: .*can no longer come true, because app ended \(completed`},
		{"steps: [{wait: memory_usage == 40, always: memory_usage < 20}]",
			`^fail: .*memory_usage < 20; saw memory_usage = 20`},
		{"steps: [{wait: not running, always: oom_kills == 0}]", cleanPass},
		{"steps: [{hold: memory_usage < 30, for: 2500ms}]", cleanPass},
		{"steps: [{hold: memory_usage != 10, for: 2500ms}]", `^fail: .*saw memory_usage = 10`},
		{"steps: [{hold: oom_kills == 0, for: 9s}]", `^error: .*app ended \(completed, exit code 0\) 6s into the step`},
		{"steps: [{wait: not running}, {hold: not running, for: 1s}, {hold: oom_kills == 0, for: 1s}]",
			`^error: .* 1s before the step`},
		{`steps: [{hold: 'outcome != "failed"', for: 9s}]`, `^error: .*before the step did; .*always: running \|\| outcome == "completed"`},
		{`steps: [{hold: 'outcome != "failed"', for: 9s, always: 'running || outcome == "completed"'}]`, cleanPass},
		{"steps: [{hold: running || exit_code == 0, for: 9s}]", cleanPass},
	})
}

func TestAStepsCountersAreForThatStepAlone(t *testing.T) {
	runVerdictTests(t, func() *fakeHost { return &fakeHost{script: growThenEnd("completed", 0)} }, []verdictTest{
		{"steps: [{wait: cpu_ms == 200}, {wait: cpu_ms == 500, name: late, expect: [cpu_ms == 300]}], " +
			"expect: [late.cpu_ms == 300, cpu_ms == 500, late.memory_usage == 50]", cleanPass},
	})
	lateCounter := func(s *fakeSandbox) {
		time.Sleep(time.Second)
		s.set("app.cpu_ms", 70)
	}
	runVerdictTests(t, func() *fakeHost { return &fakeHost{script: lateCounter} }, []verdictTest{
		{"steps: [{hold: running, for: 2s, expect: [cpu_ms < 100]}]", `^error: .*cpu_ms was not measured`},
	})
}

func TestAWaitForTheStartCountsAllOfIt(t *testing.T) {
	const ready = `{ready: "tcp://app:80", expect: [cpu_ms == %d]}`
	startsAtOnce := func(s *fakeSandbox) { s.set("app.cpu_ms", 70) }
	runVerdictTests(t, func() *fakeHost { return &fakeHost{script: startsAtOnce} }, []verdictTest{
		{fmt.Sprintf("steps: ["+ready+"]", 70), cleanPass},
		{fmt.Sprintf("steps: [{hold: running, for: 1s}, "+ready+"]", 0), cleanPass},
		{fmt.Sprintf("steps: ["+ready+", "+ready+"]", 70, 0), cleanPass},
	})
}

func TestAWaitForTheStartCountsOnlyItsTargetFromTheStart(t *testing.T) {
	h := &fakeHost{script: func(s *fakeSandbox) {
		s.set("app.cpu_ms", 70)
		s.set("db.cpu_ms", 50)
	}}
	r := h.runCases(t, `name: a, containers: {app: {image: api}, db: {image: db}}, `+
		`steps: [{ready: "tcp://app:80", expect: [app.cpu_ms == 70, db.cpu_ms == 0]}]`)[0]
	if r.Verdict != result.Pass {
		t.Errorf("got %s", describe(r))
	}
}

func TestAWaitForTheStartSeesThrottlingByAParentBeforeIt(t *testing.T) {
	h := &fakeHost{script: func(s *fakeSandbox) {
		s.set("app.nr_throttled", 0)
		s.set(metric.Highest("app.nr_throttled"), 9)
	}}
	r := h.runCases(t, `name: a, steps: [{ready: "tcp://app:80", expect: [app.nr_throttled == 0]}]`)[0]
	if r.Verdict != result.Error || !strings.Contains(describe(r), "a cgroup above") {
		t.Errorf("got %s", describe(r))
	}
}

func TestAnEarlierKillDoesNotExcuseAFailedWait(t *testing.T) {
	h := &fakeHost{
		script: func(s *fakeSandbox) { s.set("app.oom_kills", 1) },
		action: func(*fakeSandbox, *lab.Step) (observe.StepResult, error) {
			return observe.NewStepResult(false, ""), nil
		},
	}
	r := h.runCases(t, `name: a, steps: [{ready: "tcp://app:80"}], expect: [oom_kills == 1, running]`)[0]
	if r.Verdict != result.Fail {
		t.Errorf("got %s", describe(r))
	}
}

func TestAHoldSeesASpikeThatIsOverAtOnce(t *testing.T) {
	spike := func(s *fakeSandbox) {
		s.set("app.heap", 1)
		time.Sleep(time.Second)
		s.set("app.heap", 99)
		s.set("app.heap", 1)
	}
	runVerdictTests(t, func() *fakeHost { return &fakeHost{script: spike} }, []verdictTest{
		{"steps: [{hold: heap < 50, for: 5s}]", `^fail: .*saw heap = 99`},
	})
}

func TestAHoldOnAStaleValueIsAnError(t *testing.T) {
	silent := func(s *fakeSandbox) {
		s.set("app.heap", 1)
		s.change(func() { s.stale = []string{"heap"} })
	}
	runVerdictTests(t, func() *fakeHost { return &fakeHost{script: silent} }, []verdictTest{
		{"steps: [{hold: heap < 50, for: 5s}]", `^error: .*heap was not measured afresh`},
		{"steps: [{hold: running || heap < 50, for: 5s}]", cleanPass},
	})
}

func TestACheckDoesNotPassOnALaggingValue(t *testing.T) {
	// The count of processes changes at 1s. The heap changes with it, but is not measured again until 3s.
	lateHeap := func(s *fakeSandbox) {
		s.set("app.heap", 1)
		s.set("app.pids", 0)
		time.Sleep(time.Second)
		s.change(func() { s.lagging, s.values["app.pids"] = []string{"heap"}, metric.Num(1) })
		time.Sleep(2 * time.Second)
		s.change(func() { s.lagging, s.values["app.heap"] = nil, metric.Num(2) })
	}
	runVerdictTests(t, func() *fakeHost { return &fakeHost{script: lateHeap} }, []verdictTest{
		{"steps: [{wait: pids == 1 && heap == 1, timeout: 5s}]", `^fail: .*still false`},
		{"steps: [{wait: pids == 1 && heap == 1, timeout: 2s}]", `^error: .*heap lagged behind`},
		{"steps: [{hold: pids == 0 || heap == 2, for: 5s}]", cleanPass},
		{"steps: [{hold: pids == 0 || heap == 2, for: 2s}]", cleanPass},
		{"steps: [{hold: pids == 0 || heap == 1, for: 2s}]", `^fail: .*saw heap = 2, pids = 1`},
		{"steps: [{wait: pids == 1 && heap > 0, expect: [elapsed_ms > 2900]}]", cleanPass},
		{"steps: [{wait: pids == 1 || heap > 5, expect: [elapsed_ms < 1100]}]", cleanPass},
		{"steps: [{wait: pids == 1, expect: [heap == 1]}]", `^fail: .*saw heap = 2`},
		{"steps: [{wait: pids == 1 && heap == 1, always: pids == 0}]", `^fail: .*saw pids = 1`},
	})
	flickersWhileLagging := func(s *fakeSandbox) {
		s.set("app.heap", 1)
		s.set("app.pids", 0)
		time.Sleep(time.Second)
		s.change(func() { s.lagging = []string{"heap"} })
		s.set("app.pids", 1)
		s.set("app.pids", 0)
		s.change(func() { s.lagging = nil })
	}
	runVerdictTests(t, func() *fakeHost { return &fakeHost{script: flickersWhileLagging} }, []verdictTest{
		{"steps: [{hold: heap == 1 && pids == 0, for: 2s}]", `^fail: .*saw heap = 1, pids = 1`},
	})
	endsWhileLagging := func(s *fakeSandbox) {
		s.set("app.heap", 1)
		time.Sleep(time.Second)
		s.change(func() { s.lagging = []string{"heap"} })
		s.end("app", "completed", 0)
	}
	runVerdictTests(t, func() *fakeHost { return &fakeHost{script: endsWhileLagging} }, []verdictTest{
		{"expect: [heap == 1]", `^error: heap lagged behind`},
		{"steps: [{wait: not running && heap == 1, timeout: 5s}]", `^error: .*lagged .* by the step's timeout`},
	})
}

func TestActions(t *testing.T) {
	action := func(_ *fakeSandbox, step *lab.Step) (observe.StepResult, error) {
		switch step.Verb {
		case lab.Stop:
			return observe.StepResult{}, errors.New("the engine is gone")
		case lab.Update:
			return backend.ActionResult(backend.RejectedError("too small"))
		case lab.Get:
			r := observe.NewStepResult(false, "")
			r.Values["status"] = metric.Num(404)
			return r, nil
		}
		time.Sleep(3 * time.Second)
		r := observe.NewStepResult(false, "")
		r.Values["status"] = metric.Num(127)
		return r, nil
	}
	runVerdictTests(t, func() *fakeHost {
		return &fakeHost{script: growThenEnd("completed", 0), action: action}
	}, []verdictTest{
		{"steps: [{update: {app: {cpus: 1}}}], expect: [running]", `^fail: line \d: ok; saw ok = false`},
		{`steps: [{update: {app: {cpus: 1}}, expect: [not ok, output contains "small"]}]`, cleanPass},
		{"steps: [{update: {app: {cpus: 1}}, expect: [not ok]}], expect: [oom_kills == 0]", `^error: .*add a step`},
		{"steps: [{stop: app}], expect: [running]", `^error: the step at line \d: the engine is gone`},
		{"steps: [{exec: {app: [x]}, timeout: 1s}], expect: [running]", `^error: .*timeout of 1s ran out`},
		{"steps: [{exec: {app: [x]}, always: memory_usage < 20}]", `^fail: .*saw memory_usage = 20`},
		{"steps: [{exec: {app: [x]}, expect: [not ok]}]", `^error: .*add status == 127`},
		{"steps: [{exec: {app: [x]}, expect: [status == 127]}]", cleanPass},
		{"steps: [{exec: {app: [x]}, name: x, expect: [not ok]}], expect: [x.status == 127]", cleanPass},
		{"steps: [{get: 'http://app/', expect: [status != 200]}]", `^error: .*add status == 404`},
		{"steps: [{get: 'http://app/', expect: [not ok]}]", `^error: .*the reply was 404`},
		{"steps: [{get: 'http://app/', expect: [status == 404]}]", cleanPass},
	})
}

func TestAFailedStepEndsTheRun(t *testing.T) {
	h := &fakeHost{script: growThenEnd("completed", 0)}
	r := h.runCases(t,
		"name: a, steps: [{wait: running, expect: [not running]}, {wait: running}], expect: [running]")[0]
	if r.Verdict != result.Fail || len(r.Timeline) != 1 || r.Timeline[0].Verdict != result.Fail || len(r.Checks) != 2 {
		t.Errorf("got %s, with the timeline %+v and the checks %+v", describe(r), r.Timeline, r.Checks)
	}
}

func TestEndings(t *testing.T) {
	runVerdictTests(t, func() *fakeHost { return &fakeHost{script: growThenEnd("failed", 3)} }, []verdictTest{
		{"expect: [oom_kills == 0]", `^error: .*app ended \(failed, exit code 3\); .*add the check exit_code == 3`},
		{"expect: [exit_code == 3]", cleanPass},
		{"expect: none", `^observed: .*app ended \(failed`},
		{"expect: [{check: running, when: 'host.cgroup == \"v1\"'}]", `^skip: none of its checks applies`},
		{"expect: [exit_code == 3, {check: running, when: 'host.cgroup == \"v1\" && host.arch == \"x86_64\"'}]",
			`^error: .*can never be true`},
	})
	runVerdictTests(t, func() *fakeHost { return &fakeHost{script: growThenEnd("failed", 127)} }, []verdictTest{
		{`expect: [outcome != "completed"]`, `^error: app exited with 127, .*add the check exit_code == 127`},
		{`expect: [outcome == "completed"]`, `^error: app exited with 127`},
		{"expect: [exit_code > 0]", `^error: app exited with 127`},
		{"expect: none", `^error: app exited with 127`},
		{"expect: ['exit_code in [126, 127]']", cleanPass},
	})
	childKilled := func(s *fakeSandbox) { s.set("app.oom_kills", 1) }
	runVerdictTests(t, func() *fakeHost { return &fakeHost{script: childKilled} }, []verdictTest{
		{"steps: [{hold: running, for: 1s}]", `^error: .*was OOM-killed; .*add the check oom_kills > 0`},
		{"steps: [{hold: running, for: 1s}], expect: [oom_kills < 3]", cleanPass},
	})
	unlimited := func(s *fakeSandbox) {
		s.set("app.memory_peak", 5)
		s.change(func() { s.values["app.memory_max"] = metric.Unlimited })
	}
	runVerdictTests(t, func() *fakeHost { return &fakeHost{script: unlimited} }, []verdictTest{
		{"limits: {memory: 1g}, expect: [memory_peak < memory_max / 2]", `^error: .*memory_max is unlimited`},
	})
	refuseB := func(s *fakeSandbox) { s.end("b", "refused", 0) }
	const two = "containers: {a: {}, b: {}}, "
	runVerdictTests(t, func() *fakeHost { return &fakeHost{script: refuseB} }, []verdictTest{
		{two + "expect: [a.running]", `^error: b was refused, and no check expects that: too small`},
		{two + `expect: ['a.outcome != "refused"']`, `^error: b was refused`},
		{two + `expect: [a.running, {check: b.running, when: 'b.outcome != "refused"'}]`, `^error: b was refused`},
		{two + `expect: ['b.outcome == "refused"']`, cleanPass},
	})
}

func TestAStepEndsAsSoonAsItIsDecided(t *testing.T) {
	for keys, want := range map[string]struct {
		steps int
		ms    float64
	}{
		"steps: [{hold: oom_kills == 0, for: 50s}]":                                 {1, 6000},
		"steps: [{wait: memory_usage > 30, timeout: 2s}, {hold: running, for: 1s}]": {1, 2000},
		"steps: [{hold: memory_usage < 10, for: 3s}, {hold: running, for: 1s}]":     {1, 1000},
	} {
		h := &fakeHost{script: growThenEnd("completed", 0)}
		record := h.runCases(t, "name: a, "+keys)[0]
		steps := slices.DeleteFunc(record.Timeline, func(e result.Event) bool { return e.Step == 0 })
		if len(steps) != want.steps || math.Abs(record.ElapsedMS-want.ms) > 100 {
			t.Errorf("%s: %d steps in %v ms, want %d in %v", keys, len(steps), record.ElapsedMS, want.steps, want.ms)
		}
	}
}

func TestABoundDoesNotPassIfTheValueMayHaveBeenHigher(t *testing.T) {
	spike := func(s *fakeSandbox) {
		s.set("app.memory_usage", 10)
		s.set("app.working_set_peak", 10)
		time.Sleep(time.Second)
		s.set(metric.Highest("app.memory_usage"), 44)
		s.set(metric.Highest("app.memory_usage"), 0)
		s.set(metric.Highest("app.working_set_peak"), 44)
		time.Sleep(time.Second)
		s.set("app.memory_usage", 20)
	}
	runVerdictTests(t, func() *fakeHost { return &fakeHost{script: spike} }, []verdictTest{
		{"steps: [{hold: memory_usage < 35, for: 3s}]", `^error: .*between two readings`},
		{"steps: [{hold: memory_usage < 15, for: 3s}]", `^fail: .*saw memory_usage = 20`},
		{"steps: [{hold: memory_usage < 45, for: 3s}]", cleanPass},
		{"steps: [{hold: memory_usage > 5, for: 3s}]", cleanPass},
		{"steps: [{wait: memory_usage == 20}, {hold: memory_usage < 35, for: 3s}]", cleanPass},
		{"expect: [working_set_peak < 35]", `^error: .*between two readings`},
		{"steps: [{hold: running, for: 3s, name: x}], expect: [x.working_set_peak < 35]", `^error: .*between two`},
	})
}

func TestAKillThatIsExpectedAccountsForTheLoadThatItBroke(t *testing.T) {
	const load = "steps: [{load: {command: [x]}}], "
	killedInLoad := func(mainProcess bool) func() *fakeHost {
		host := fakeHost{script: func(*fakeSandbox) {}}
		host.action = func(s *fakeSandbox, _ *lab.Step) (observe.StepResult, error) {
			s.set("app.oom_kills", 1)
			if mainProcess {
				s.end("app", "oom-killed", 137)
			}
			return observe.NewStepResult(false, ""), nil
		}
		return func() *fakeHost { return &fakeHost{script: host.script, action: host.action} }
	}
	runVerdictTests(t, killedInLoad(true), []verdictTest{
		{load + `expect: [outcome == "oom-killed"]`, cleanPass},
		{load + "expect: [oom_kills > 0]", cleanPass},
		{load + "expect: [oom_kills == 0]", `^fail: .*ok; app ended \(oom-killed, exit code 137\) during the step`},
		{load + "expect: [not running]", `^fail: .*add the check outcome == "oom-killed"`},
	})
	runVerdictTests(t, killedInLoad(false), []verdictTest{
		{load + "expect: [oom_kills > 0]", cleanPass},
		{load + "expect: [running]", `^fail: .*a process in app was OOM-killed during the step`},
	})
}

func TestHardEvidenceFailsOnABusyHost(t *testing.T) {
	killed := func(s *fakeSandbox) {
		s.set("app.cpu_ms", 500)
		s.set("app.memory_peak", 50)
		s.set("app.oom_kills", 1)
		s.set("app.growth", 200)
		s.set("app.growth_bound", 300)
		s.end("app", "oom-killed", 137)
	}
	busy := []error{backend.ContentionError{Others: 1}}
	runVerdictTests(t, func() *fakeHost { return &fakeHost{script: killed, validateErrs: busy} }, []verdictTest{
		{"expect: [cpu_ms < 100, oom_kills == 0]", `^fail: line \d: oom_kills == 0; .*timings cannot be trusted`},
		{`expect: [cpu_ms < 900, outcome == "completed"]`, `^fail: `},
		{"expect: [oom_kills == 1, cpu_ms < 900, memory_peak < 40]", `^fail: `},
		{"expect: [oom_kills == 1, cpu_ms < 900, memory_peak > 60]", `^error: .*the host was too busy`},
		{"expect: [oom_kills == 1, cpu_ms < 100]", `^error: app ended \(oom-killed.*the host was too busy`},
		{"expect: [cpu_ms < 900, growth_bound < 50]", `^fail: `},
		{"expect: [cpu_ms < 900, growth_bound < 150]", `^error: .*the host was too busy`},
		{"expect: [cpu_ms < 900, growth > 250]", `^error: .*the host was too busy`},
		{"expect: [oom_kills == 1, cpu_ms < 900]", `^error: the host was too busy`},
	})
}
