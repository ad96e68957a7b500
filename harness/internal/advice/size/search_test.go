package size

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent/load"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/backend"
)

func wantBetween(t *testing.T, what string, got, low, high int64) {
	t.Helper()
	if got < low || got > high {
		t.Errorf("%s is %d, want from %d to %d", what, got, low, high)
	}
}

func TestTheSearchFindsWhatAProgramNeeds(t *testing.T) {
	p := &fakeProgram{name: "go", needs: 100 * mib, milliCPU: 500}
	found := p.mustSearch(t, job+", limits: {cpus: 0.1}, env: {GOMEMLIMIT: 1MiB}")
	got := found.Proposal
	wantBetween(t, "the limit in MiB", got.MemoryLimit/mib, 115, 124)
	want := fmt.Sprintf("--memory=%dm --memory-swap=%[1]dm --cpu-shares=588 -e GOMEMLIMIT=%dMiB",
		got.MemoryLimit/mib, got.MemoryLimit/mib*9/10)
	if flags := strings.Join(got.Flags(), " "); flags != want || !strings.Contains(got.PodKeys(), "cpu: 575m") {
		t.Errorf("got %s and\n%s", flags, got.PodKeys())
	}
	wantBetween(t, "the fatal limit in MiB", found.Margin.Fatal/mib, 93, 99)
	if *found.Proof != (result.Score{K: 5, N: 5}) || found.Runs != len(p.runs) || len(found.Curve) != len(p.runs) {
		t.Errorf("got %+v after %d runs", found, len(p.runs))
	}
	for i, r := range p.stored {
		if *r.Point != found.Curve[i] {
			t.Errorf("record %d has %+v, and the curve %+v", i, r.Point, found.Curve[i])
		}
	}
	if first := p.runs[0]; first.milliCPU != 0 || len(first.spec.Containers[0].Env) > 0 {
		t.Errorf("the first run kept the case's own limits: %+v", first)
	}
}

func TestTheProposalIsNearTheTruthForAnySize(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 25 {
		p := &fakeProgram{
			needs: (8 + random.Int64N(900)) * mib, cache: random.Int64N(900) * mib, slowdown: 1.1,
			milliCPU: 200 + random.Int64N(1000),
		}
		// The goal allows a slowdown of 1.5, of which the lost cache may take 1.1.
		found := p.mustSearch(t, server, "p99_ms < 30")
		wantBetween(t, "the memory limit", found.Proposal.MemoryLimit, p.needs*115/100, p.needs*3/2)
		wantBetween(t, "the CPU limit", found.Goal.MilliCPU, p.milliCPU*115/150, p.milliCPU*11/10)
		wantBetween(t, "the number of runs", int64(runsBeforeProof(found)), 1, 20)
	}
}

func TestPageCacheCountsOnlyIfItsLossIsClearlySlower(t *testing.T) {
	for slowdown, want := range map[float64][2]int64{1.2: {12, 14}, 3: {472, 505}} {
		p := &fakeProgram{needs: 10 * mib, cache: 400 * mib, slowdown: slowdown}
		found := p.mustSearch(t, job)
		wantBetween(t, "the limit in MiB", found.Proposal.MemoryLimit/mib, want[0], want[1])
		if u := found.Measured; u.Anonymous != 10*mib || u.Cache != 400*mib {
			t.Errorf("got %+v", u)
		}
		if m := found.Margin; slowdown == 3 && (m.Failed < 380*mib || m.Fatal >= 10*mib) {
			t.Errorf("got %+v", m)
		}
	}
}

func TestAJVMGetsAHeapThatHoldsWhatIsLive(t *testing.T) {
	p := &fakeProgram{name: "java", needs: 40 * mib, live: 64 * mib}
	p.edit = func(_ fakeRun, r *result.Record) {
		r.Containers[0].ImageEnv = []string{"JAVA_TOOL_OPTIONS=-javaagent:a.jar"}
	}
	found := p.mustSearch(t, server)
	got := found.Proposal
	wantBetween(t, "the heap in MiB", got.Heap/mib, 72, 85)
	wantBetween(t, "the rest in MiB", (got.MemoryLimit-got.Heap)/mib, 54, 57)
	if !strings.HasPrefix(got.Env[jvmVariable], "-javaagent:a.jar -Xms") || got.GoMemLimit != 0 {
		t.Errorf("got %+v", got)
	}
	if !strings.Contains(found.Margin.Death, "heap ran out") || !strings.Contains(found.Margin.Death, "Terminating") {
		t.Errorf("got %+v", found.Margin)
	}
	if proven := p.runs[runsBeforeProof(found)].spec.Containers[0].Env[jvmVariable]; proven != got.Env[jvmVariable] {
		t.Errorf("the proof had %q", proven)
	}
}

func TestAJVMThatNeedsMoreOutsideItsHeapThanAtFirst(t *testing.T) {
	p := &fakeProgram{name: "java", needs: 40 * mib, live: 64 * mib}
	p.edit = func(run fakeRun, _ *result.Record) {
		if run.number == 3 {
			p.needs = 55 * mib
		}
	}
	wantBetween(t, "the limit in MiB", p.mustSearch(t, server).Proposal.MemoryLimit/mib, 137, 178)
}

func TestNoTimeLeftIsGivenAfterALongLoad(t *testing.T) {
	search := (&fakeProgram{needs: 50 * mib}).newSearch(t, server)
	longest := map[result.Phase]time.Duration{}
	search.Finished = func(r *result.Record, left time.Duration) error {
		longest[r.Point.Phase] = max(longest[r.Point.Phase], left)
		return nil
	}
	if _, err := search.Run(t.Context()); err != nil {
		t.Fatal(err)
	}
	if left, ran := longest[result.GrowthPhase]; !ran || left != 0 || longest[result.BaselinePhase] == 0 {
		t.Errorf("got %v", longest)
	}
}

func TestAHeapFlagInTheCommandIsLeftAlone(t *testing.T) {
	p := &fakeProgram{name: "node", flags: []string{"--max-old-space-size=512"}, needs: 40 * mib}
	found := p.mustSearch(t, server)
	if found.Proposal.Env != nil || !strings.Contains(found.Unknown, "--max-old-space-size=512") {
		t.Errorf("got %+v and %q", found.Proposal, found.Unknown)
	}
}

func TestAHeapSettingThatDoesNotArriveIsNotClaimed(t *testing.T) {
	for want, env := range map[string]map[string]string{
		"drops NODE_OPTIONS":            nil,
		"sets --max-old-space-size=999": {"NODE_OPTIONS": "--max-old-space-size=999"},
	} {
		p := &fakeProgram{name: "node", needs: 40 * mib}
		p.edit = func(_ fakeRun, r *result.Record) { r.Containers[0].Programs[0].Env = env }
		if found := p.mustSearch(t, server); found.Proposal.Heap != 0 || !strings.Contains(found.Unknown, want) {
			t.Errorf("got %+v and %q", found.Proposal, found.Unknown)
		}
	}
}

func TestAProposalThatFailsItsProofIsRaised(t *testing.T) {
	p := &fakeProgram{needs: 100 * mib}
	proofs, failedAt := 0, int64(0)
	p.edit = func(run fakeRun, r *result.Record) {
		if strings.HasPrefix(r.Case, "proposal") {
			proofs++
		}
		if proofs == 5 {
			r.Observed["oom_kills"], failedAt = metric.Num(1), run.memory
		}
	}
	found := p.mustSearch(t, job)
	if proofs != 10 || found.Margin.Fatal != failedAt || found.Proposal.MemoryLimit < failedAt*12/10 {
		t.Errorf("after %d proofs and a kill at %d, got %+v and %+v", proofs, failedAt, found.Proposal, found.Margin)
	}
}

func TestAProofThatFailsByThrottlingRaisesTheCPULimit(t *testing.T) {
	p := &fakeProgram{needs: 100 * mib, milliCPU: 400}
	p.edit = func(_ fakeRun, r *result.Record) {
		if strings.HasPrefix(r.Case, "proposal") {
			p.milliCPU = 600
		}
	}
	found := p.mustSearch(t, server, "p99_ms < 25")
	wantBetween(t, "the CPU limit", found.Proposal.CPULimit, 481, 580)
	wantBetween(t, "the memory limit in MiB", found.Proposal.MemoryLimit/mib, 115, 124)
}

func TestAMissUnderNoConstraintIsNotBlamedOnALimit(t *testing.T) {
	slowIn := func(runs ...int) *fakeProgram {
		p := &fakeProgram{name: "go", needs: 20 * mib}
		p.edit = func(run fakeRun, r *result.Record) {
			if run.number == 1 {
				r.Containers[0].Samples = p.samples(200*mib, 0, 4.0/60) // so the search starts far above its need
			}
			if slices.Contains(runs, run.number) {
				r.Observed["sized.p90_ms"] = metric.Num(500)
			}
		}
		return p
	}
	found := slowIn(2).mustSearch(t, server)
	wantBetween(t, "the limit in MiB", found.Proposal.MemoryLimit/mib, 23, 26)
	if !strings.Contains(found.Unknown, "why 1 of") {
		t.Errorf("got %q", found.Unknown)
	}
	found, _ = slowIn(2, 3, 4).search(t, server)
	if found.Proposal != nil || !strings.Contains(found.NoProposal, "3 runs missed the goal although") {
		t.Errorf("got %+v and %q", found.Proposal, found.NoProposal)
	}
}

func TestAGoalThatNoCPULimitMeets(t *testing.T) {
	p := &fakeProgram{needs: 100 * mib, milliCPU: 2000}
	found, err := p.search(t, job, "duration_ms < 4100")
	if !errors.As(err, new(FailureError)) || !strings.Contains(err.Error(), "under 1900m") ||
		found.Proposal == nil || found.Proposal.CPULimit != 0 {
		t.Errorf("got %+v, %v", found.Proposal, err)
	}
}

func TestNothingIsSaidOfACPULimitThatCannotBind(t *testing.T) {
	found := (&fakeProgram{needs: 100 * mib, milliCPU: 1917}).mustSearch(t, job)
	if found.CPULimit != nil || !strings.Contains(found.Unknown, "2205m, which cannot bind") {
		t.Errorf("got %+v and %q", found.CPULimit, found.Unknown)
	}
}

func TestADeathUnderTheCPULimitIsMentioned(t *testing.T) {
	p := &fakeProgram{needs: 100 * mib, milliCPU: 500}
	p.edit = func(run fakeRun, r *result.Record) {
		if run.milliCPU > 0 {
			r.Containers[0].Output = "java.lang.OutOfMemoryError: Java heap space"
		}
	}
	if c := p.mustSearch(t, server).CPULimit; !c.Hurts || !strings.Contains(c.Failure, "heap ran out") {
		t.Errorf("got %+v", c)
	}
}

func TestOnlyMemoryMakesNoRunUnderACPULimit(t *testing.T) {
	p := &fakeProgram{needs: 100 * mib, milliCPU: 500}
	s := p.newSearch(t, server, "p99_ms < 25")
	s.OnlyMemory = true
	found, err := s.Run(t.Context())
	limited := slices.ContainsFunc(p.runs, func(run fakeRun) bool { return run.milliCPU > 0 })
	if err != nil || !found.Goal.Met || limited {
		t.Errorf("got %+v, %v", found, err)
	}
}

func TestABusyHostStillGivesMemory(t *testing.T) {
	for _, test := range []struct {
		goals   []string
		cause   error
		met     bool
		wantErr string
	}{
		{nil, backend.ContentionError{}, true, "<nil>"},
		{nil, load.ErrFellBehind, true, "<nil>"},
		{[]string{"p99_ms < 25"}, backend.ContentionError{}, true, "could not be tested"},
		{[]string{"p99_ms < 5"}, backend.ContentionError{}, false, "could not be tested"},
	} {
		p := &fakeProgram{needs: 100 * mib, edit: func(_ fakeRun, r *result.Record) { r.Err = test.cause }}
		found, err := p.search(t, server, test.goals...)
		if found.Proposal == nil || found.CPULimit != nil || found.Goal.Met != test.met || found.Goal.MilliCPU != 0 ||
			!strings.Contains(fmt.Sprint(err), test.wantErr) || errors.As(err, new(FailureError)) {
			t.Fatalf("%v: got %+v, %v", test.goals, found, err)
		}
		wantBetween(t, "the limit in MiB", found.Proposal.MemoryLimit/mib, 115, 124)
	}
}

func TestALoadThatFellShortOrWentElsewhereProvesNothing(t *testing.T) {
	late := &fakeProgram{needs: 100 * mib, edit: func(_ fakeRun, r *result.Record) {
		r.Err, r.Observed["sized.late_ms"] = backend.ContentionError{}, metric.Num(1000)
	}}
	if found, _ := late.search(t, server); !strings.Contains(found.NoProposal, "did not get the rate") {
		t.Errorf("got %+v", found)
	}
	const command = "image: a, steps: [{load: {command: [bench]}}]"
	for milliCPU, isRefused := range map[int64]bool{5: true, 200: false} {
		p := &fakeProgram{needs: 100 * mib, milliCPU: milliCPU}
		found, _ := p.search(t, command, "ok")
		if strings.Contains(found.NoProposal, "the load may not reach it") != isRefused {
			t.Errorf("%dm: got %+v", milliCPU, found)
		}
	}
}

func TestTheSearchStartsFromWhatWasUsed(t *testing.T) {
	for name, test := range map[string]struct {
		program fakeProgram
		keys    string
		goals   []string
		want    int
	}{
		"a job":           {fakeProgram{needs: 100 * mib}, job, nil, 3},
		"a server":        {fakeProgram{needs: 100 * mib}, server, nil, 4},
		"and a CPU limit": {fakeProgram{needs: 100 * mib, milliCPU: 500}, server, []string{"p99_ms < 21"}, 7},
	} {
		if got := runsBeforeProof(test.program.mustSearch(t, test.keys, test.goals...)); got > test.want {
			t.Errorf("%s took %d runs before its proof", name, got)
		}
	}
}

func TestAnyWayOfMissingTheGoalIsAFailedPoint(t *testing.T) {
	for want, edit := range map[result.Failure]func(*result.Record){
		result.Exited:     func(r *result.Record) { r.Observed["outcome"] = metric.Str("completed") },
		result.LoadFailed: func(r *result.Record) { r.Observed["sized.ok"] = metric.Bool(false) },
		result.TimedOut:   func(r *result.Record) { r.Err = load.ErrPortClosed },
		result.GoalMissed: func(r *result.Record) { delete(r.Observed, "sized.p90_ms") },
	} {
		p := &fakeProgram{needs: 50 * mib, cache: 200 * mib, slowdown: 1}
		p.edit = func(run fakeRun, r *result.Record) {
			if run.memory < 100*mib {
				edit(r)
			}
		}
		found := p.mustSearch(t, server)
		wantBetween(t, "the limit in MiB", found.Proposal.MemoryLimit/mib, 115, 124)
		if !slices.ContainsFunc(found.Curve, func(p result.Point) bool { return p.Failure == want }) {
			t.Errorf("no point is %s: %+v", want, found.Curve)
		}
	}
}

func TestTheSearchProposesNothingThatItHasNotProven(t *testing.T) {
	setOutcome := func(outcome string) func(fakeRun, *result.Record) {
		return func(_ fakeRun, r *result.Record) { r.Observed["outcome"] = metric.Str(outcome) }
	}
	idleAfterItsStart := func(run fakeRun, r *result.Record) {
		setOutcome("timed-out")(run, r)
		cpu := r.Containers[0].Samples["cpu_ms"]
		for i := 3; i < len(cpu); i++ {
			cpu[i] = cpu[2]
		}
	}
	failWith := func(err error) func(fakeRun, *result.Record) {
		return func(_ fakeRun, r *result.Record) { r.Err = err }
	}
	loseP99 := func(_ fakeRun, r *result.Record) { delete(r.Observed, "sized.p99_ms") }
	killOther := func(_ fakeRun, r *result.Record) {
		r.Containers = append(r.Containers, result.Container{Name: "db"})
		r.Observed["db.outcome"] = metric.Str("oom-killed")
	}
	failProofs := func(_ fakeRun, r *result.Record) {
		if strings.HasPrefix(r.Case, "proposal") {
			r.Observed["oom_kills"] = metric.Num(1)
		}
	}
	for _, test := range []struct {
		program    *fakeProgram
		keys, want string
		goals      []string
		isFailure  bool
	}{
		{&fakeProgram{needs: 100 * mib}, job + ", limits: {memory: 64m}", "OOM-killed even under 64 MiB", nil, true},
		{&fakeProgram{edit: setOutcome("failed")}, job, "its first run: it ended", nil, true},
		{&fakeProgram{edit: setOutcome("timed-out")}, job, "an idle server", nil, false},
		{&fakeProgram{milliCPU: 1579, edit: setOutcome("timed-out")}, job, "at work", nil, false},
		{&fakeProgram{milliCPU: 1000, edit: idleAfterItsStart}, job, "an idle server", nil, false},
		{&fakeProgram{needs: mib, milliCPU: 1500}, server, "near the capacity of this host's 2 CPUs", nil, false},
		{&fakeProgram{needs: mib}, job + ", steps: [{exec: {app: [ls]}}]", "an idle server", nil, false},
		{&fakeProgram{needs: mib, edit: loseP99}, server, "cannot be evaluated", []string{"p99_ms < 25"}, false},
		{&fakeProgram{needs: mib, edit: killOther}, server, "db beside it failed (oom-killed)", nil, true},
		{&fakeProgram{needs: mib, leak: 5 * mib}, server, "still growing", nil, false},
		{&fakeProgram{needs: 100 * mib, edit: failProofs}, job, "4 proposals in a row failed", nil, true},
		{&fakeProgram{needs: mib}, server, "no limit meets the goal", []string{"p99_ms < 5"}, true},
		{&fakeProgram{edit: failWith(errors.New("the engine has gone"))}, job, "the engine has gone", nil, false},
		{&fakeProgram{edit: failWith(load.ErrPortClosed)}, server, "did not open", nil, false},
	} {
		found, err := test.program.search(t, test.keys, test.goals...)
		if !strings.Contains(found.NoProposal, test.want) || found.Proposal != nil || found.Goal.Met ||
			err == nil || errors.As(err, new(FailureError)) != test.isFailure {
			t.Errorf("got %v, want %s", err, test.want)
		}
	}
}

func TestARunStopsAsSoonAsItHasFailed(t *testing.T) {
	p := &fakeProgram{needs: 100 * mib}
	p.mustSearch(t, job, "duration_ms < 5000")
	if got := p.runs[2].spec.Timeout; got != 7*time.Second {
		t.Errorf("a job that has 5 s may run for %v", got)
	}
	p = &fakeProgram{needs: 100 * mib}
	p.mustSearch(t, server)
	if step := p.runs[2].spec.Steps[0]; !step.Request.StopOnError || step.Always[0].Check.Text != "oom_kills == 0" {
		t.Errorf("got %+v", step)
	}
}

func TestTheGuardChecksTheGoalWithAllSettings(t *testing.T) {
	found := (&fakeProgram{name: "node", needs: 100 * mib, milliCPU: 400}).mustSearch(t, server, "p99_ms < 25")
	text, err := lab.TextWithTable("guard", found.GuardColumns, found.Guard...)
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		"- p99_ms < 25", "- oom_kills == 0", "cpus: " + dockerCPUs(found.Goal.MilliCPU), "--max-old-space-size=",
		"repeat: 5", "- memory_peak", "- cpu_ms", "- sized.p99_ms", "track-growth: true",
		"- heap_growth_bound < 1024*KiB",
	} {
		if !strings.Contains(string(text), want) {
			t.Errorf("the guard lacks %q:\n%s", want, text)
		}
	}
}

func TestOnlyTheChosenContainerIsSized(t *testing.T) {
	p, err := newProgram(caseOf(t, "image: a, limits: {cpus: 1, memory: 1g}, containers: {db: {}, api: {}}"), "api")
	if err != nil {
		t.Fatal(err)
	}
	b := p.build(settings{memory: 64 * mib}, goal{}, "running", true)
	b.SetName("a")
	l, err := lab.Build("size", lab.Options{}, b)
	if err != nil {
		t.Fatal(err)
	}
	got := fmt.Sprint(l.Cases[0].Containers[0].Limits.Flags(), l.Cases[0].Containers[1].Limits.Flags())
	if want := "[--memory=1g --cpus=1] [--memory=64m --memory-swap=64m]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestValidate(t *testing.T) {
	for _, test := range []struct{ keys, container, goal, want string }{
		{job, "", "duration_ms < 9", "<nil>"},
		{job, "", "p99_ms < 9", "--goal: "},
		{server, "", "p99_ms", "not true or false"},
		{strings.Replace(server, "rate: 251", "rate: 249", 1), "", "p99_ms < 9", "needs 1000 requests"},
		{job + ", containers: {a: {}, b: {}}", "", "", "choose one of a, b with --container"},
		{job + ", containers: {api: {}, db: {}}", "apu", "", "api"},
		{job + ", init: false", "", "", "remove init: false"},
		{job + ", steps: [{stop: app}]", "", "", "would undo"},
	} {
		s := Search{Case: caseOf(t, test.keys), Container: test.container, Goals: []string{test.goal}}
		if got := fmt.Sprint(s.Validate()); !strings.Contains(got, test.want) {
			t.Errorf("%+v: got %s", test, got)
		}
	}
}

func TestARunWhoseHeapRanOutOnABusyHostIsNotRepeated(t *testing.T) {
	var exhausted string
	p := &fakeProgram{needs: 100 * mib, edit: func(_ fakeRun, r *result.Record) {
		if exhausted == "" && strings.HasPrefix(r.Case, "proposal") {
			exhausted, r.Err = r.Case, backend.ContentionError{}
			r.Containers[0].Output = "FATAL ERROR: Allocation failed - JavaScript heap out of memory"
		}
	}}
	p.mustSearch(t, server)
	if exhausted == "" || len(p.repeated) > 0 {
		t.Errorf("the heap ran out in %q, and it would repeat %v", exhausted, p.repeated)
	}
}

func TestARunThatMetItsGoalOnABusyHostIsNotRepeated(t *testing.T) {
	p := &fakeProgram{needs: 100 * mib, edit: func(_ fakeRun, r *result.Record) { r.Err = backend.ContentionError{} }}
	p.mustSearch(t, server)
	if got := strings.Join(p.repeated, ", "); !strings.HasPrefix(got, "baseline") ||
		strings.Contains(got, "long load") || strings.Contains(got, "proposal") {
		t.Errorf("it would repeat %s", got)
	}
}
