package size

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/backend"
	"github.com/cgrouplab/cgrouplab/harness/internal/trend"
)

func TestALeakNeverGetsAProposal(t *testing.T) {
	for _, name := range []string{"python", "node", "java", "go"} {
		// The headroom of the larger would last for more than an hour.
		for _, needs := range []int64{15 * mib, 1800 * mib} {
			found, err := (&fakeProgram{name: name, needs: needs, leak: 5 * mib}).search(t, server)
			if found.Proposal != nil || errors.As(err, new(FailureError)) ||
				!strings.Contains(err.Error(), "still growing") {
				t.Errorf("%s: got %+v, %v", name, found.Proposal, err)
			}
		}
	}
}

func TestAProposalLastsForAnHour(t *testing.T) {
	random, proposals := rand.New(rand.NewPCG(1, 2)), 0
	for range 30 {
		p := &fakeProgram{
			needs: (10 + random.Int64N(200)) * mib, leak: random.Int64N(mib), noise: random.Int64N(mib / 2),
		}
		if found, _ := p.search(t, server); found.Proposal != nil {
			proposals++
			wantBetween(t, "the limit", found.Proposal.MemoryLimit, p.needs+59*p.leak, 3*p.needs+16*mib)
		}
	}
	wantBetween(t, "the number of proposals", int64(proposals), 10, 29)
}

func TestACacheThatFillsGetsRoomForAllOfIt(t *testing.T) {
	found := (&fakeProgram{needs: 20 * mib, leak: 200 * mib, fills: 80 * mib}).mustSearch(t, server)
	wantBetween(t, "the limit in MiB", found.Proposal.MemoryLimit/mib, 114, 125)
	if found.Growth.Seconds != 60 || found.Measured.Growth != 0 {
		t.Errorf("got %+v", found.Growth)
	}
}

func TestAJVMWhoseLiveHeapIsUnknownGetsNoProposal(t *testing.T) {
	p := &fakeProgram{name: "java", needs: 40 * mib, live: 64 * mib}
	p.edit = func(_ fakeRun, r *result.Record) { delete(r.Observed, metric.HeapGrowthBound) }
	if found, _ := p.search(t, server); !strings.Contains(found.NoProposal, "live heap could not be read") {
		t.Errorf("got %+v", found)
	}
}

func TestVerifyTestsTheGivenLimitsAndNoOthers(t *testing.T) {
	for _, test := range []struct {
		program   fakeProgram
		present   result.Resources
		want      string
		isFailure bool
	}{
		{fakeProgram{needs: 50 * mib}, result.Resources{MemoryLimit: 100e6}, "<nil>", false},
		{fakeProgram{needs: 100 * mib}, result.Resources{MemoryLimit: 64 * mib}, "OOM-killed", true},
		{fakeProgram{needs: 50 * mib, milliCPU: 900}, result.Resources{MemoryLimit: 1e8, CPULimit: 200}, "throttled",
			true},
		{fakeProgram{needs: 50 * mib, leak: mib}, result.Resources{MemoryLimit: 64 * mib}, "still growing", true},
		{fakeProgram{needs: 20 * mib, leak: 200 * mib, fills: 80 * mib}, result.Resources{MemoryLimit: 64 * mib},
			"OOM-killed", true},
		{fakeProgram{needs: 50 * mib, noise: 2 * mib}, result.Resources{MemoryLimit: 64 * mib}, "varies too much",
			false},
	} {
		s := test.program.newSearch(t, server)
		s.Present, s.Verify = &test.present, true
		found, err := s.Run(t.Context())
		if !strings.Contains(fmt.Sprint(err), test.want) || errors.As(err, new(FailureError)) != test.isFailure ||
			found.Verified != (err == nil) {
			t.Errorf("got %v, want %s", err, test.want)
		}
		for _, run := range test.program.runs {
			if run.memory != test.present.MemoryLimit && run.memory != defaultCeiling {
				t.Errorf("it tried %d", run.memory)
			}
		}
	}
}

func TestADependencyMayEndBeforeTheLoadButNotDuringIt(t *testing.T) {
	for endMS, want := range map[int]string{500: "", 2000: "db beside it exited during the load"} {
		p := &fakeProgram{needs: 50 * mib}
		p.edit = func(_ fakeRun, r *result.Record) {
			r.Timeline, r.Observed["db.outcome"] = []result.Event{{Step: 1, AtMS: 1000}}, metric.Str("completed")
			r.Containers = append(r.Containers,
				result.Container{Name: "db", Samples: map[string][]metric.Value{"at_ms": {metric.Num(endMS)}}})
		}
		found, _ := p.search(t, server)
		if !strings.Contains(found.NoProposal, want) || (found.Proposal == nil) != (want != "") {
			t.Errorf("after an end at %d ms, got %q", endMS, found.NoProposal)
		}
	}
}

func TestALeakOutsideTheHeapGetsNoProposal(t *testing.T) {
	p := &fakeProgram{name: "node", needs: 50 * mib, leak: 3 * mib}
	p.edit = func(_ fakeRun, r *result.Record) {
		r.Observed[metric.HeapGrowth], r.Observed[metric.HeapGrowthBound] = metric.Num(0), metric.Num(4096)
	}
	if found, _ := p.search(t, server); !strings.Contains(found.NoProposal, "outside the heap was still growing") {
		t.Errorf("got %+v and %q", found.Proposal, found.NoProposal)
	}
}

func TestVerifyGivesNoYesForWhatItDidNotTest(t *testing.T) {
	for want, present := range map[string]result.Resources{
		"cannot bind": {MemoryLimit: 256 * mib, CPULimit: 4000}, "sets -Xms64m": {MemoryLimit: 256 * mib},
	} {
		s := (&fakeProgram{name: "java", flags: []string{"-Xms64m", "-Xmx2g"}, needs: 90 * mib}).newSearch(t, server)
		s.Present, s.Verify = &present, true
		if found, err := s.Run(t.Context()); found.Verified || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestAGuaranteedPodKeepsItsClassAndItsCPULimit(t *testing.T) {
	p := &fakeProgram{needs: 50 * mib, cache: 9 * mib, slowdown: 1, milliCPU: 100}
	s := p.newSearch(t, server)
	s.Present = &result.Resources{MilliCPU: 500, CPULimit: 500, MemoryRequest: 32 * mib, MemoryLimit: 32 * mib}
	found, err := s.Run(t.Context())
	if got := found.Proposal; err != nil || got.MilliCPU != 500 || got.MemoryRequest != got.MemoryLimit ||
		p.runs[len(p.runs)-1].milliCPU != 500 {
		t.Errorf("got %+v, %v", got, err)
	}
}

// The fake's p90 is 10 ms, and its p99 20 ms.
func TestTheGuardAllowsForRequestsThatWaitBehindASlowOne(t *testing.T) {
	s := (&fakeProgram{needs: 20 * mib}).newSearch(t, server)
	found, err := s.Run(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	guard, _, err := GuardText(found.Guard, found.GuardColumns, s.Case, "")
	if err != nil || found.Goal.Checks[0] != "p90_ms < 20" || !strings.Contains(guard, "p90_ms < 35") {
		t.Errorf("the goal is %q, and the guard\n%s%v", found.Goal.Checks, guard, err)
	}
}

// Requests that overlap by chance make one run's peak higher than another's.
func TestTheHeadroomIsAboveTheHighestPeakOfAnyRun(t *testing.T) {
	for _, name := range []string{"python", "node"} {
		for _, phase := range []string{"baseline", "long load", "proposal"} {
			p, peaked := &fakeProgram{name: name, needs: 100 * mib}, false
			p.edit = func(_ fakeRun, r *result.Record) {
				if strings.HasPrefix(r.Case, phase) && !peaked {
					samples := r.Containers[0].Samples
					samples["memory_anon"][20], samples["memory_usage"][20] = metric.Num(114*mib), metric.Num(114*mib)
					peaked = true
				}
			}
			found := p.mustSearch(t, server)
			wantBetween(t, name+"'s limit after a peak in the "+phase, found.Proposal.MemoryLimit/mib, 131, 140)
		}
	}
}

func TestAFailedRequestEndsAProofEvenOnABusyHost(t *testing.T) {
	p, proofs := &fakeProgram{needs: 100 * mib}, 0
	p.edit = func(_ fakeRun, r *result.Record) {
		if strings.HasPrefix(r.Case, "proposal") {
			if proofs++; proofs == 3 {
				r.Observed["sized.ok"], r.Err = metric.Bool(false), backend.ContentionError{}
			}
		}
	}
	if found := p.mustSearch(t, server); proofs != 3+found.Proof.N {
		t.Errorf("%d runs gave a proof of %d in a row", proofs, found.Proof.N)
	}
}

func TestGosFirstFigureForItsHeapIsNotTakenForACacheThatFills(t *testing.T) {
	p := &fakeProgram{name: "go", needs: 100 * mib}
	p.edit = func(_ fakeRun, r *result.Record) {
		for i := range min(60, len(r.Containers[0].Samples["live_heap"])) {
			r.Containers[0].Samples["live_heap"][i] = metric.Num(4 * mib)
		}
	}
	wantBetween(t, "the limit in MiB", p.mustSearch(t, server).Proposal.MemoryLimit/mib, 115, 130)
}

func TestSlowGrowthOutsideTheHeapHasToShowTwice(t *testing.T) {
	for runs, wantProposal := range map[int]bool{3: true, 4: false} {
		p, seen := &fakeProgram{name: "node", needs: 30 * mib}, 0
		p.edit = func(_ fakeRun, r *result.Record) {
			if strings.HasPrefix(r.Case, "long load") && seen < runs {
				seen++
				r.Observed[metric.Growth], r.Observed[metric.GrowthBound] = metric.Num(mib/2), metric.Num(mib/2)
			}
		}
		if found, err := p.search(t, server); (found.Proposal != nil) != wantProposal {
			t.Errorf("after growth in %d runs: got %+v, %v", runs, found.Proposal, err)
		}
	}
}

// The trend of a load of six minutes has one step of this leak, which alone shows no growth for certain.
func TestALeakInStepsOutsideTheHeapGetsNoProposal(t *testing.T) {
	for _, test := range []struct{ stepMiB, needsMiB int64 }{{6, 40}, {6, 900}, {3, 20}} {
		for everyS := 100; everyS <= 160; everyS += 10 {
			p := &fakeProgram{name: "node", needs: test.needsMiB * mib}
			p.edit = func(_ fakeRun, r *result.Record) {
				if !strings.HasPrefix(r.Case, "long load") {
					return
				}
				var points []trend.Point
				for _, ms := range r.Containers[0].Samples[metric.AtMS] {
					steps := int64(ms.Float()) / 1000 / int64(everyS)
					points = append(points,
						trend.Point{At: milliseconds(ms.Float()), Bytes: float64(steps * test.stepMiB * mib)})
				}
				g, _ := trend.Fit(points, points[len(points)/2].At)
				if points[len(points)-1].At < longestGrowthLoad { // so that each gets the load of six minutes
					g = trend.Growth{Rate: 3 * mib, Bound: 5 * mib}
				}
				r.Observed[metric.Growth], r.Observed[metric.GrowthBound] = metric.Num(g.Rate), metric.Num(g.Bound)
			}
			if found, _ := p.search(t, server); found.Proposal != nil || found.Growth.Seconds != 360 {
				t.Errorf("%+v every %d s: got %+v after %+v", test, everyS, found.Proposal, found.Growth)
			}
		}
	}
}

// One step of about 3 MiB gave a steady JVM a trend of 3.15 MiB a minute, with a bound of 4.63.
func TestOneStepOutsideTheHeapIsNoLeak(t *testing.T) {
	for _, name := range []string{"java", "node", "go"} {
		for _, scale := range []float64{1, 6} {
			for lastsForMS, wantProposal := range map[float64]bool{180_000: true, math.Inf(1): false} {
				p := &fakeProgram{name: name, needs: 40 * mib, live: 64 * mib}
				p.edit = func(_ fakeRun, r *result.Record) {
					times := r.Containers[0].Samples[metric.AtMS]
					if strings.HasPrefix(r.Case, "long load") && times[len(times)-1].Float() <= lastsForMS {
						r.Observed[metric.Growth] = metric.Num(scale * 3.15 * mib)
						r.Observed[metric.GrowthBound] = metric.Num(scale * 4.63 * mib)
					}
				}
				found, err := p.search(t, server)
				if (found.Proposal != nil) != wantProposal || found.Growth.Seconds != 360 {
					t.Errorf("%s, %v times the step, for %v ms: got %+v after %+v, %v",
						name, scale, lastsForMS, found.Proposal, found.Growth, err)
				}
			}
		}
	}
}

func TestAJVMGetsRoomForItsOptimisingCompiler(t *testing.T) {
	propose := func(compiler int64) *Proposal {
		p := &fakeProgram{name: "java", needs: 40 * mib, live: 64 * mib}
		p.edit = func(_ fakeRun, r *result.Record) {
			// At 251 requests a second, this is after 12,000 of them.
			for _, name := range []string{"memory_anon", "memory_usage"} {
				if values := r.Containers[0].Samples[name]; len(values) > 480 {
					values[480] = metric.Num(values[480].Float() + float64(compiler))
				}
			}
		}
		return p.mustSearch(t, server).Proposal
	}
	without, with := propose(0), propose(20*mib)
	wantBetween(t, "the room in MiB", (with.MemoryLimit-without.MemoryLimit)/mib, 23, 24)
	wantBetween(t, "the heap", with.Heap, without.Heap, without.Heap)
}

func TestALongLoadThatFailsOnABusyHostIsNoFailureOfTheProgram(t *testing.T) {
	p := &fakeProgram{needs: 100 * mib, edit: func(_ fakeRun, r *result.Record) {
		if strings.HasPrefix(r.Case, "long load") {
			r.Observed["sized.ok"], r.Err = metric.Bool(false), backend.ContentionError{}
		}
	}}
	if found, err := p.search(t, server); found.Proposal != nil || errors.As(err, new(FailureError)) {
		t.Errorf("got %+v, %v", found.Proposal, err)
	}
}

func TestOneLoadGoesOnUntilItRulesOutGrowth(t *testing.T) {
	for _, name := range []string{"python", "node", "go"} {
		for noise, seconds := range map[int64]float64{0: 20, mib / 5: 60, mib: 180} {
			p := &fakeProgram{name: name, needs: 100 * mib, noise: noise}
			found, long := p.mustSearch(t, server), 0
			for _, run := range p.runs {
				if run.spec.Containers[0].TrackGrowth {
					long++
				}
			}
			guard, _, _ := GuardText(found.Guard, nil, caseOf(t, server), "")
			if length := milliseconds(1000 * seconds); long != 1 || found.Growth.Seconds != seconds ||
				!strings.Contains(guard, "duration: "+length.String()) {
				t.Errorf("%s with noise of %d: %d long runs gave %+v\n%s", name, noise, long, found.Growth, guard)
			}
		}
	}
}

// The command takes 4 s in the baseline, and less once the program is warm.
func TestALoadOfCommandsHasTheLengthThatItRanFor(t *testing.T) {
	const command = "image: a, steps: [{exec: {app: [a]}}]"
	p := &fakeProgram{needs: 100 * mib, milliCPU: 500, warmCommand: time.Second}
	found := p.mustSearch(t, command, "ok", "elapsed_ms < 9000")
	guard, _, _ := GuardText(found.Guard[1:], nil, caseOf(t, command), "")
	if found.Growth.Seconds != 20 || strings.Count(guard, "exec:") != 20 || strings.Count(guard, "- ok\n") != 20 {
		t.Errorf("got %+v and\n%s", found.Growth, guard)
	}
	for _, p := range []*fakeProgram{
		{needs: 100 * mib, milliCPU: 500, warmCommand: 50 * time.Millisecond},
		{needs: 100 * mib, milliCPU: 500, warmCommand: 200 * time.Millisecond, noise: mib},
	} {
		if found, _ := p.search(t, command, "ok"); !strings.Contains(found.NoProposal, "too short to rule out growth") {
			t.Errorf("got %+v and %q", found.Growth, found.NoProposal)
		}
	}
}

func TestARepeatedCommandThatFailsItsOwnCheckRulesOutNoGrowth(t *testing.T) {
	p := &fakeProgram{needs: 100 * mib, milliCPU: 500, edit: func(_ fakeRun, r *result.Record) {
		if strings.HasPrefix(r.Case, "long load") {
			r.Timeline, r.Observed["sized.elapsed_ms"] = r.Timeline[:2], metric.Num(9000)
		}
	}}
	found, _ := p.search(t, "image: a, steps: [{exec: {app: [a]}, expect: [elapsed_ms < 8000]}]", "ok")
	if !strings.Contains(found.NoProposal, "ended before its load") {
		t.Errorf("got %+v and %q", found.Proposal, found.NoProposal)
	}
}

func TestGoIsMadeToCollectNoMoreOftenThanTheTrendNeeds(t *testing.T) {
	for _, test := range []struct {
		heap, cycles int64
		want         string
	}{{4 * mib, 20, "25"}, {4 * mib, 96, "80"}, {6 * mib, 40, "100"}, {10 * mib, 2, "50"}, {10 * mib, 0, "1"}} {
		p := &fakeProgram{name: "go", needs: 30 * mib, edit: func(_ fakeRun, r *result.Record) {
			samples := r.Containers[0].Samples
			samples["heap"] = slices.Repeat([]metric.Value{metric.Num(test.heap)}, len(samples["at_ms"]))
			r.Observed["sized.gc_cycles"] = metric.Num(test.cycles)
		}}
		guard, _, err := GuardText(p.mustSearch(t, server).Guard, nil, caseOf(t, server), "")
		if err != nil || !strings.Contains(guard, "GOGC: "+test.want+"\n") {
			t.Errorf("%+v: got %v\n%s", test, err, guard)
		}
	}
}
