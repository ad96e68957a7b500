package size

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

const commandServer = "image: a, steps: [{load: {command: [drive]}}]"

func hasJVMFlag(run fakeRun, flag string) bool {
	return strings.Contains(run.spec.Containers[0].Env[jvmVariable], flag)
}

func compilesEarly(run fakeRun) bool { return hasJVMFlag(run, "-XX:Tier4BackEdgeThreshold=2000") }

func isUnoptimised(run fakeRun) bool { return hasJVMFlag(run, "-XX:TieredStopAtLevel=1") }

// steadyJVM returns a JVM that shows no growth, but whose compiler takes laterCode within an hour.
func steadyJVM(laterCode int64, flags ...string) *fakeProgram {
	p := &fakeProgram{name: "java", flags: flags, needs: 40 * mib, live: 64 * mib, milliCPU: 500}
	p.edit = func(run fakeRun, r *result.Record) {
		setLiveHeap(r, p.live)
		r.Observed["sized.cpu_ms"] = r.Observed["cpu_ms"]
		if run.milliCPU > 0 {
			r.Observed["sized.elapsed_ms"] = metric.Num(4000 * max(p.milliCPU/run.milliCPU, 1))
		}
		if !compilesEarly(run) {
			return
		}
		addToSample(r, 24, laterCode)
		if r.Containers[0].Samples["memory_anon"][24].Float() > float64(run.memory) {
			r.Observed["outcome"], r.Observed["oom_kills"] = metric.Str("oom-killed"), metric.Num(1)
		}
	}
	return p
}

// compilingJVM is steadyJVM with a step in the trend of every long load, unless its optimising compiler is off.
func compilingJVM(laterCode int64, flags ...string) *fakeProgram {
	return steadyJVM(laterCode, flags...).andThen(func(run fakeRun, r *result.Record) {
		if run.spec.Containers[0].TrackGrowth && !isUnoptimised(run) {
			setTotalTrend(r, 3.15*mib, 4.63*mib) // one step of about 3 MiB gave a real JVM this trend
		}
	})
}

// andThen adds an edit after the program's own.
func (p *fakeProgram) andThen(edit func(fakeRun, *result.Record)) *fakeProgram {
	own := p.edit
	p.edit = func(run fakeRun, r *result.Record) {
		own(run, r)
		edit(run, r)
	}
	return p
}

func setTotalTrend(r *result.Record, rate, bound float64) {
	r.Observed[metric.Growth], r.Observed[metric.GrowthBound] = metric.Num(rate), metric.Num(bound)
}

func addToSample(r *result.Record, sample int, bytes int64) {
	for _, name := range []string{"memory_anon", "memory_usage"} {
		values := r.Containers[0].Samples[name]
		values[sample] = metric.Num(values[sample].Float() + float64(bytes))
	}
}

func setLiveHeap(r *result.Record, bytes int64) {
	samples := r.Containers[0].Samples["live_heap"]
	for i := range samples {
		samples[i] = metric.Num(bytes)
	}
}

func TestEveryJVMGetsRoomForAnHourOfCompiling(t *testing.T) {
	for _, keys := range []string{server, commandServer} {
		for _, jvm := range []func(int64, ...string) *fakeProgram{steadyJVM, compilingJVM} {
			// Outside its heap it has 40 MiB and its later code. The headroom is 15%, and the search allows 55 MiB.
			for laterCode, want := range map[int64][2]int64{0: {55, 57}, 15 * mib: {63, 64}, 40 * mib: {92, 97}} {
				got := jvm(laterCode).mustSearch(t, keys).Proposal
				wantBetween(t, keys+": the MiB outside the heap", (got.MemoryLimit-got.Heap)/mib, want[0], want[1])
			}
		}
	}
}

func TestAJVMWithItsOwnHeapFlagGetsRoomForAnHourOfCompiling(t *testing.T) {
	for _, jvm := range []func(int64, ...string) *fakeProgram{steadyJVM, compilingJVM} {
		p := jvm(60*mib, "-Xmx128m")
		p.needs, p.live = 168*mib, 0
		got := p.mustSearch(t, server+", env: {JAVA_TOOL_OPTIONS: -Down=1}").Proposal
		wantBetween(t, "the limit in MiB", got.MemoryLimit/mib, 262, 280)
		for _, run := range p.runs {
			if !hasJVMFlag(run, "-Down=1") {
				t.Errorf("%s has lost the program's own options", run.spec.Name)
			}
		}
	}
}

func TestARunThatCompilesEarlyHasNoCPULimit(t *testing.T) {
	p := steadyJVM(0)
	found := p.mustSearch(t, server, "p90_ms < 12")
	i := slices.IndexFunc(p.runs, compilesEarly)
	if found.Proposal.CPULimit == 0 || i < 0 || p.runs[i].milliCPU != 0 {
		t.Errorf("got %+v, and run %d compiles early", found.Proposal, i)
	}
}

// Without its optimising compiler, a JVM does less work for a load command, and so leaks less in a minute.
func TestATrendUnderALoadCommandAllowsForTheSlowerCode(t *testing.T) {
	for _, test := range []struct {
		keys        string
		goals       []string
		slowdown    int
		milliCPU    int64
		wantRefusal bool
	}{
		{server, nil, 1, 900, false},
		{commandServer, nil, 1, 900, false},
		{commandServer, nil, 5, 900, true},
		{commandServer, []string{"elapsed_ms < 5000"}, 1, 900, true}, // the command may run for a fixed time
		{commandServer, []string{"elapsed_ms < 5000"}, 1, 100, false},
	} {
		p := compilingJVM(0)
		p.andThen(func(run fakeRun, r *result.Record) {
			if !isUnoptimised(run) {
				return
			}
			setTotalTrend(r, 0.55*mib, 0.6*mib)
			if test.slowdown > 1 {
				r.Timeline = r.Timeline[:len(r.Timeline)/test.slowdown]
				r.Timeline[len(r.Timeline)-1].AtMS = 356_000
			}
		})
		p.live, p.milliCPU = 128*mib, test.milliCPU
		found, _ := p.search(t, test.keys, test.goals...)
		if strings.Contains(found.NoProposal, "outside the heap was still growing") != test.wantRefusal ||
			found.Proposal == nil != test.wantRefusal {
			t.Errorf("%+v: got %+v and %q", test, found.Proposal, found.NoProposal)
		}
	}
}

func TestVerifyGivesNoYesToALimitThatLaterCodeWouldFill(t *testing.T) {
	for _, jvm := range []func(int64, ...string) *fakeProgram{steadyJVM, compilingJVM} {
		// The limit leaves 30 MiB, and the pages of its files are taken as 10.
		for laterCode, want := range map[int64]string{5 * mib: "", 25 * mib: "5 MiB short", 40 * mib: "OOM-killed"} {
			p := jvm(laterCode)
			p.cache, p.slowdown = 30*mib, 1
			s := p.newSearch(t, server+", env: {JAVA_TOOL_OPTIONS: -Xmx160m}")
			s.Present, s.Verify = &result.Resources{MemoryLimit: 230 * mib}, true
			found, err := s.Run(t.Context())
			isRefusal := errors.As(err, new(refusal)) && strings.Contains(err.Error(), want)
			if found.Verified != (want == "") || isRefusal == found.Verified {
				t.Errorf("with %d MiB of later code: got %v, %v", laterCode/mib, found.Verified, err)
			}
		}
	}
}

func TestOnlyTheGrowthCaseOfAGuardTurnsTheOptimisingCompilerOff(t *testing.T) {
	s := compilingJVM(0).newSearch(t, server+", env: {JAVA_TOOL_OPTIONS: ' -Down=1'}")
	found, err := s.Run(t.Context())
	if err != nil || !strings.Contains(found.Unknown, "optimising compiler") {
		t.Fatal(found.Unknown, err)
	}
	for i, wantOff := range []bool{false, true} {
		guard, _, err := GuardText(found.Guard[i:i+1], nil, s.Case, "")
		isOff := strings.Contains(guard, "TieredStopAtLevel=1")
		if err != nil || isOff != wantOff || !strings.Contains(guard, "' -Down=1 -Xms") {
			t.Errorf("the guard has\n%s%v", guard, err)
		}
	}
}

func TestNoProposalFollowsABadRunThatCompilesEarly(t *testing.T) {
	for want, changed := range map[string]metric.Values{
		"4 proposals in a row":  {"outcome": metric.Str("oom-killed"), "oom_kills": metric.Num(1)},
		"ended before its load": {"sized.requests": metric.Num(2510), "sized.p90_ms": metric.Num(900)},
	} {
		p := steadyJVM(0).andThen(func(run fakeRun, r *result.Record) {
			if compilesEarly(run) {
				maps.Copy(r.Observed, changed)
			}
		})
		if found, _ := p.search(t, server); found.Proposal != nil || !strings.Contains(found.NoProposal, want) {
			t.Errorf("got %+v and %q, want %q", found.Proposal, found.NoProposal, want)
		}
	}
}

func TestALeakInTheOptimisingCompilerGetsNoProposal(t *testing.T) {
	p := compilingJVM(0).andThen(func(run fakeRun, r *result.Record) {
		if compilesEarly(run) {
			r.ElapsedMS = 360_000
			for i := range r.Containers[0].Samples[metric.AtMS] {
				addToSample(r, i, int64(i)*5*mib/600)
			}
		}
	})
	if found, _ := p.search(t, server); !strings.Contains(found.NoProposal, "while its optimising compiler is on") {
		t.Errorf("got %+v and %q", found.Proposal, found.NoProposal)
	}
}

// Tomcat once freed 410 KiB of its 8 MiB in the middle of the trend.
func TestALiveHeapThatFallsOnceGetsAProposal(t *testing.T) {
	for fallsForSeconds, wantProposal := range map[int]bool{180: true, 360: false} {
		p := steadyJVM(0).andThen(func(_ fakeRun, r *result.Record) {
			if len(r.Containers[0].Samples[metric.AtMS]) <= 10*fallsForSeconds {
				r.Observed[metric.HeapGrowth] = metric.Num(-389709)
				r.Observed[metric.HeapGrowthBound] = metric.Num(392778)
			}
		})
		p.live = 8 * mib
		if found, _ := p.search(t, server); found.Proposal != nil != wantProposal {
			t.Errorf("with a fall for %d s: got %+v and %q", fallsForSeconds, found.Proposal, found.NoProposal)
		}
	}
}

func TestAJVMThatIsSlowWhileItCompilesEarlyHasToPassTheUsualLongLoad(t *testing.T) {
	p := steadyJVM(0).andThen(func(run fakeRun, r *result.Record) {
		if len(r.Containers[0].Samples[metric.AtMS]) > 500 && run.memory < 160*mib {
			r.Observed["sized.p90_ms"] = metric.Num(900)
		}
	})
	wantBetween(t, "the limit in MiB", p.mustSearch(t, server).Proposal.MemoryLimit/mib, 160, 192)
}

func TestTheGuardOfASlowedJVMAllowsLessGrowth(t *testing.T) {
	p := compilingJVM(0)
	p.milliCPU = 900
	found := p.mustSearch(t, commandServer, "elapsed_ms < 5000")
	guard, _, err := GuardText(found.Guard[1:], nil, caseOf(t, commandServer), "")
	if err != nil || !strings.Contains(guard, "- growth < 256*KiB") { // a quarter of 1 MiB
		t.Errorf("the guard has\n%s%v", guard, err)
	}
}

// Tomcat has about 8 MiB live, and ten times that outside its heap.
func TestSlowGrowthOutsideASmallHeapGetsRoom(t *testing.T) {
	for kib, wantProposal := range map[float64]bool{331: true, 1536: false} {
		p := compilingJVM(0).andThen(func(run fakeRun, r *result.Record) {
			if isUnoptimised(run) {
				setTotalTrend(r, kib*1024, (kib+145)*1024)
			}
		})
		p.needs, p.live = 60*mib, 8*mib
		found, _ := p.search(t, server)
		if got := found.Proposal; got != nil != wantProposal || got != nil && got.MemoryLimit-got.Heap < 89*mib {
			t.Errorf("at %.0f KiB a minute: got %+v and %q", kib, got, found.NoProposal)
		}
	}
}

func TestAJVMWithItsOwnHeapFlagGetsRoomForALatePeakAtOnce(t *testing.T) {
	p := steadyJVM(0, "-Xmx128m").andThen(func(run fakeRun, r *result.Record) {
		if len(r.Containers[0].Samples[metric.AtMS]) < 500 {
			return
		}
		if addToSample(r, 490, 50*mib); run.memory < 90*mib {
			r.Observed["oom_kills"] = metric.Num(1)
		}
	})
	p.live = 0
	wantBetween(t, "the limit in MiB", p.mustSearch(t, server).Proposal.MemoryLimit/mib, 103, 110)
}
