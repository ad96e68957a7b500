package size

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// compilingJVM returns a JVM that compiles during the trend of every long load, unless its optimising compiler is off.
// That takes 20 MiB within the first long load, and laterCode more within an hour.
func compilingJVM(laterCode int64, flags ...string) *fakeProgram {
	p := &fakeProgram{name: "java", flags: flags, needs: 40 * mib, live: 64 * mib}
	p.edit = func(run fakeRun, r *result.Record) {
		setLiveHeap(r, p.live)
		options := run.spec.Containers[0].Env[jvmVariable]
		if !strings.HasPrefix(r.Case, "long load") || strings.Contains(options, "-XX:TieredStopAtLevel=1") {
			return
		}
		// One step of about 3 MiB gave a real JVM this trend.
		r.Observed[metric.Growth], r.Observed[metric.GrowthBound] = metric.Num(3.15*mib), metric.Num(4.63*mib)
		sample, taken := 480, int64(20*mib) // after 48 s
		if strings.Contains(options, "-XX:Tier4BackEdgeThreshold=2000") {
			sample, taken = 24, taken+laterCode // during the usual load
		}
		addToSample(r, sample, taken)
	}
	return p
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

func TestAJVMThatGoesOnCompilingGetsRoomForAnHourOfThat(t *testing.T) {
	steady := &fakeProgram{name: "java", needs: 40 * mib, live: 64 * mib, edit: func(_ fakeRun, r *result.Record) {
		setLiveHeap(r, 64*mib)
	}}
	never := steady.mustSearch(t, server).Proposal
	for laterCode, wantMiB := range map[int64]int64{0: 23, 40 * mib: 69} {
		got := compilingJVM(laterCode).mustSearch(t, server).Proposal
		wantBetween(t, "the room in MiB", (got.MemoryLimit-never.MemoryLimit)/mib, wantMiB, wantMiB+1)
		wantBetween(t, "the heap", got.Heap, never.Heap, never.Heap)
	}
}

func TestASpikeWithoutTheOptimisingCompilerComesOnTopOfIt(t *testing.T) {
	p := compilingJVM(0)
	without, compile := p.mustSearch(t, server).Proposal.MemoryLimit, p.edit
	p.edit = func(run fakeRun, r *result.Record) {
		compile(run, r)
		if len(r.Containers[0].Samples[metric.AtMS]) > 2500 {
			addToSample(r, 2500, 20*mib) // after 250 s
		}
	}
	wantBetween(t, "the room in MiB", (p.mustSearch(t, server).Proposal.MemoryLimit-without)/mib, 23, 24)
}

func TestTheCompilerStaysOnWhereRunsWouldNotCompare(t *testing.T) {
	for keys, p := range map[string]*fakeProgram{
		server: compilingJVM(0, "-Xmx128m"), "image: a, steps: [{exec: {app: [drive]}}]": compilingJVM(0),
	} {
		p.milliCPU = 500
		found, _ := p.search(t, keys)
		if found.Proposal != nil || !strings.Contains(found.NoProposal, "to rule out the JVM's compiler") {
			t.Errorf("%s: got %+v and %q", keys, found.Proposal, found.NoProposal)
		}
	}
}

func TestVerifyGivesNoYesToALimitThatLaterCodeWouldFill(t *testing.T) {
	// The limit leaves about 10 MiB once the compiler has taken its first 20.
	for laterCode, wantYes := range map[int64]bool{5 * mib: true, 40 * mib: false} {
		s := compilingJVM(laterCode).newSearch(t, server+", env: {JAVA_TOOL_OPTIONS: -Xmx160m}")
		s.Present, s.Verify = &result.Resources{MemoryLimit: 230 * mib}, true
		found, err := s.Run(t.Context())
		if found.Verified != wantYes || !wantYes && !strings.Contains(fmt.Sprint(err), "may take 40 MiB more") {
			t.Errorf("with %d MiB of later code: got %v, %v", laterCode/mib, found.Verified, err)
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
		"raise the ceiling":     {"outcome": metric.Str("oom-killed"), "oom_kills": metric.Num(1)},
		"ended before its load": {"sized.requests": metric.Num(2510)},
	} {
		p := compilingJVM(0)
		compile := p.edit
		p.edit = func(run fakeRun, r *result.Record) {
			compile(run, r)
			if strings.Contains(run.spec.Containers[0].Env[jvmVariable], "Tier4") {
				maps.Copy(r.Observed, changed)
			}
		}
		if found, _ := p.search(t, server); found.Proposal != nil || !strings.Contains(found.NoProposal, want) {
			t.Errorf("got %+v and %q, want %q", found.Proposal, found.NoProposal, want)
		}
	}
}

func TestALeakInTheOptimisingCompilerGetsNoProposal(t *testing.T) {
	p := compilingJVM(0)
	compile := p.edit
	p.edit = func(run fakeRun, r *result.Record) {
		compile(run, r)
		if strings.Contains(run.spec.Containers[0].Env[jvmVariable], "Tier4") {
			for i := range r.Containers[0].Samples[metric.AtMS] {
				addToSample(r, i, int64(i)*5*mib/600)
			}
		}
	}
	if found, _ := p.search(t, server); !strings.Contains(found.NoProposal, "while its optimising compiler is on") {
		t.Errorf("got %+v and %q", found.Proposal, found.NoProposal)
	}
}
