package size

import (
	"fmt"
	"maps"
	"math"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab/check"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// spikeLate makes a program hold some bytes 18 s after its start, in the series that are named.
func spikeLate(bytes int64, series ...string) func(fakeRun, *result.Record) {
	return func(run fakeRun, r *result.Record) {
		samples := r.Containers[0].Samples
		if len(samples["at_ms"]) <= 180 {
			return
		}
		for _, name := range append(series, "memory_anon", "memory_usage") {
			samples[name][180] = metric.Num(bytes)
		}
		if run.memory < bytes {
			r.Observed["outcome"], r.Observed["oom_kills"] = metric.Str("oom-killed"), metric.Num(1)
		}
	}
}

func (p *fakeProgram) verify(t *testing.T, limit int64, unread ...string) (Result, error) {
	t.Helper()
	s := p.newSearch(t, server)
	s.Present, s.Verify, s.UnreadVariables = &result.Resources{MemoryLimit: limit}, true, unread
	return s.Run(t.Context())
}

func TestASpikeThatOnlyTheLongLoadShowsCounts(t *testing.T) {
	for _, name := range []string{"python", "node", "go"} {
		for _, series := range [][]string{{"live_heap"}, nil} {
			p := &fakeProgram{name: name, needs: 20 * mib, edit: spikeLate(200*mib, series...)}
			found, err := p.search(t, server)
			if found.Proposal == nil && series != nil || err == nil && found.Proposal.MemoryLimit < 230*mib {
				t.Errorf("%s, with a spike in %v: got %+v, %v", name, series, found.Proposal, err)
			}
			if _, err := p.verify(t, 128*mib); !strings.Contains(fmt.Sprint(err), "OOM-killed") {
				t.Errorf("%s, with a spike in %v: 128 MiB gave %v", name, series, err)
			}
		}
	}
}

func TestAnHourOfGrowthFitsAboveThePeak(t *testing.T) {
	p := &fakeProgram{needs: 100 * mib, leak: mib, edit: spikeLate(140 * mib)}
	wantBetween(t, "the limit in MiB", p.mustSearch(t, server).Proposal.MemoryLimit/mib, 200, 210)
}

func TestALongLoadThatDidNotRunShowsNothing(t *testing.T) {
	p := &fakeProgram{needs: 100 * mib, edit: func(_ fakeRun, r *result.Record) {
		if strings.HasPrefix(r.Case, "long load") {
			maps.DeleteFunc(r.Observed, func(name string, _ metric.Value) bool {
				return name == "sized.elapsed_ms" || name == "sized.requests"
			})
		}
	}}
	if found, _ := p.search(t, server); !strings.Contains(found.NoProposal, "ended before its load") {
		t.Errorf("got %+v", found)
	}
}

func TestKernelMemoryMayGrowOnlyIfItLevelsOffUnderTheLimit(t *testing.T) {
	for _, isFreed := range []bool{true, false} {
		p := &fakeProgram{needs: 50 * mib, edit: func(run fakeRun, r *result.Record) {
			if r.Observed["kernel_growth"] = metric.Num(3 * mib); isFreed && run.memory < defaultCeiling {
				r.Observed["kernel_growth"] = metric.Num(0)
			}
		}}
		_, searchErr := p.search(t, server)
		_, verifyErr := p.verify(t, 100*mib)
		for _, err := range []error{searchErr, verifyErr} {
			if isFreed && err != nil || !isFreed && !strings.Contains(fmt.Sprint(err), "kernel memory was still") {
				t.Errorf("freed is %v: got %v", isFreed, err)
			}
		}
	}
}

// Under its limit, the names of a real program's removed files grew by 701 KiB a minute in a load of three minutes, and
// by about 400 KiB in one of six. In a short load, the lower end of a leak's trend can be zero.
func TestOnlyALoadOfSixMinutesDecidesOnKernelMemory(t *testing.T) {
	for _, test := range []struct {
		earlyKiB, lateKiB float64
		wantProposal      bool
	}{{701, 400, true}, {0, 701, false}} {
		p := &fakeProgram{needs: 15 * mib, edit: func(run fakeRun, r *result.Record) {
			times, kiB := r.Containers[0].Samples[metric.AtMS], test.earlyKiB
			if run.memory == defaultCeiling {
				kiB = 1100
			} else if times[len(times)-1].Float() > 300_000 {
				kiB = test.lateKiB
			}
			r.Observed["kernel_growth"] = metric.Num(1024 * kiB)
		}}
		if found, err := p.search(t, server); (found.Proposal != nil) != test.wantProposal {
			t.Errorf("%+v: got %+v and %v", test, found.Proposal, err)
		}
	}
}

// Under the limit, the kernel memory of each of these programs is level.
func TestOpenSocketsThatKernelMemoryHidesGetNoProposal(t *testing.T) {
	for name, test := range map[string]struct {
		kernelKiB, perMinute, most float64
		want                       string
	}{
		"beside removed files":       {1100, 18, math.Inf(1), "grow by 18 a minute"},
		"below the kernel's batches": {0, 50, math.Inf(1), "grow by 50 a minute"},
		"up to its limit on files":   {0, 900, 1024, "open sockets and files"},
		"hidden from the agent":      {1100, 0, 0, "could not be counted"},
		"in a pool that is full":     {1100, 900, 50, ""},
	} {
		p := &fakeProgram{needs: 15 * mib, edit: func(run fakeRun, r *result.Record) {
			times := r.Containers[0].Samples[metric.AtMS]
			minutes := times[len(times)-1].Float() / 60_000
			count, growth := min(test.perMinute*minutes, test.most), test.perMinute
			if count == test.most {
				growth = 0
			}
			r.Observed["open_descriptors"], r.Observed["descriptor_growth"] = metric.Num(count), metric.Num(growth)
			if test.most == 0 {
				delete(r.Observed, "open_descriptors")
				delete(r.Observed, "descriptor_growth")
			}
			if r.Observed["kernel_growth"] = metric.Num(0); run.memory == defaultCeiling {
				r.Observed["kernel_growth"] = metric.Num(1024 * test.kernelKiB)
			}
		}}
		found, err := p.search(t, server)
		if !strings.Contains(found.NoProposal, test.want) || (found.Proposal != nil) != (test.want == "") {
			t.Errorf("%s: got %+v and %v", name, found.Proposal, err)
		}
	}
}

// A real leak of 58 sockets a minute, beside removed files, left kernel memory growing by 517 KiB a minute.
func TestARefusalNamesCountedSocketsBeforeKernelMemory(t *testing.T) {
	for _, test := range []struct {
		sockets metric.Value
		want    string
	}{
		{metric.Num(58), "grow by 58 a minute"},
		{metric.Num(0), "kernel memory was still growing"},
		{metric.Value{}, "kernel memory was still growing"},
	} {
		p := &fakeProgram{needs: 15 * mib, edit: func(_ fakeRun, r *result.Record) {
			r.Observed["kernel_growth"], r.Observed["descriptor_growth"] = metric.Num(517*1024), test.sockets
		}}
		if found, _ := p.search(t, server); !strings.Contains(found.NoProposal, test.want) {
			t.Errorf("%v: got %+v: %s", test.sockets, found.Proposal, found.NoProposal)
		}
	}
}

func TestKernelMemoryThatStopsTheProgramHasNotLevelledOff(t *testing.T) {
	p := &fakeProgram{needs: 50 * mib, edit: func(run fakeRun, r *result.Record) {
		r.Observed["kernel_growth"] = metric.Num(3 * mib)
		if strings.HasPrefix(r.Case, "long load") && run.memory < defaultCeiling {
			r.Observed["kernel_growth"], r.Observed["sized.ok"] = metric.Num(0), metric.Bool(false)
		}
	}}
	if found, _ := p.search(t, server); !strings.Contains(found.NoProposal, "its kernel memory grows") {
		t.Errorf("got %+v", found)
	}
}

func TestVerifyAllowsForTheWholeHeap(t *testing.T) {
	setEnv := func(name, value string) func(fakeRun, *result.Record) {
		return func(_ fakeRun, r *result.Record) { r.Containers[0].Programs[0].Env = map[string]string{name: value} }
	}
	fixedHeap := []string{"-Xms64m", "-Xmx64m"}
	for _, test := range []struct {
		program      fakeProgram
		limit        int64
		unread, want string
	}{
		{fakeProgram{name: "java", needs: 90, flags: []string{"-Xms80m", "-Xmx81920k"}, edit: withLiveHeap(20)}, 256,
			"", "<nil>"},
		{fakeProgram{name: "java", needs: 90, flags: fixedHeap, leak: mib}, 1024, "", "still growing"},
		{fakeProgram{name: "java", needs: 90, flags: fixedHeap, leak: mib / 3, edit: withLiveHeap(40)}, 1024, "",
			"to spare"},
		{fakeProgram{name: "java", needs: 90, flags: fixedHeap}, 256, jvmVariable, "may come from a Secret"},
		{fakeProgram{name: "java", needs: 90, edit: setEnv("_JAVA_OPTIONS", "-Xms64m -Xmx2g")}, 256, "", "-Xms64m"},
		{fakeProgram{name: "java", needs: 90, flags: []string{"-XX:InitialHeapSize=8m"}}, 256, "", "InitialHeapSize"},
		{fakeProgram{name: "java", needs: 90, edit: setEnv(jvmVariable, "-Xmx2g")}, 256, "", "not filled its heap"},
		{fakeProgram{name: "node", needs: 90, flags: []string{"--max-old-space-size=4096"}}, 256, "", "its garbage"},
		{fakeProgram{name: "node", needs: 30, flags: []string{"--max-old-space-size=4096"}}, 256, "", "<nil>"},
	} {
		test.program.needs *= mib
		found, err := test.program.verify(t, test.limit*mib, test.unread)
		if !strings.Contains(fmt.Sprint(err), test.want) || found.Verified != (err == nil) {
			t.Errorf("%v: got %v, want %s", test.program.flags, err, test.want)
		}
	}
}

func withLiveHeap(mebibytes int64) func(fakeRun, *result.Record) {
	return func(_ fakeRun, r *result.Record) {
		series := r.Containers[0].Samples["live_heap"]
		for i := range series {
			series[i] = metric.Num(mebibytes * mib)
		}
	}
}

// The program holds 17 MiB, and its limit is about 21 MiB.
func TestTheGuardFailsWhatTheProposalHasNoRoomFor(t *testing.T) {
	for _, test := range []struct {
		program string
		changed map[string]int64
		want    result.Verdict
	}{
		{"", nil, result.Pass},
		{"", map[string]int64{"growth": mib / 4, "growth_bound": mib * 3 / 4}, result.Pass},
		{"", map[string]int64{"growth": mib / 2, "growth_bound": mib * 5 / 8}, result.Fail},
		{"", map[string]int64{"memory_anon": 30 * mib}, result.Fail},
		{"", map[string]int64{"kernel_growth": 10 * mib}, result.Fail},
		{"", map[string]int64{"descriptor_growth": 600}, result.Fail},
		{"go", nil, result.Pass},
		{"go", map[string]int64{"growth": -20 * mib, "growth_bound": 20 * mib}, result.Fail},
	} {
		p := &fakeProgram{name: test.program, needs: 17 * mib}
		p.edit = func(_ fakeRun, r *result.Record) { r.Observed["kernel_growth"] = metric.Num(0) }
		if got, reason := guardVerdict(t, p.mustSearch(t, server).Guard[1], test.changed); got != test.want {
			t.Errorf("%v: got %s: %s", test.changed, got, reason)
		}
	}
}

// Until its first long load ends, the program may fill a pool of connections. A leak of 5 MiB a minute is one of 1,280
// sockets. One of 58 sockets uses up the small program's headroom of about 5 MiB in under half an hour.
func TestTheGuardFailsOnALeakOfSocketsBesideAPool(t *testing.T) {
	for _, program := range []struct{ needs, poolGrowth, harmless, leak int64 }{
		{17 * mib, 0, 20, 58}, {17 * mib, 600, 256, 1280}, {17 * mib, 1500, 256, 1280}, {1400 * mib, 0, 256, 1280},
	} {
		p := &fakeProgram{needs: program.needs, edit: func(run fakeRun, r *result.Record) {
			if r.Observed["kernel_growth"] = metric.Num(0); run.memory == defaultCeiling {
				r.Observed["kernel_growth"] = metric.Num(4096 * program.poolGrowth)
				r.Observed["descriptor_growth"] = metric.Num(program.poolGrowth)
			}
		}}
		search := p.newSearch(t, server)
		search.Headroom = 0.3
		found, err := search.Run(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		for _, more := range []struct {
			kernel, descriptors int64
			want                result.Verdict
		}{
			{0, 0, result.Pass}, {mib, program.harmless, result.Pass},
			{0, program.leak, result.Fail}, {5 * mib, 0, result.Fail},
		} {
			got, reason := guardVerdict(t, found.Guard[1], map[string]int64{
				"kernel_growth":     4096*program.poolGrowth + more.kernel,
				"descriptor_growth": program.poolGrowth + more.descriptors,
			})
			if got != more.want {
				t.Errorf("%+v with %+v: got %s: %s", program, more, got, reason)
			}
		}
	}
}

func TestALargeHeadroomDoesNotExcuseALeakOfKernelMemory(t *testing.T) {
	for name, leak := range map[string]metric.Values{
		"memory":  {"kernel_growth": metric.Num(5 * mib)},
		"sockets": {"kernel_growth": metric.Num(0), "descriptor_growth": metric.Num(1280)},
	} {
		p := &fakeProgram{needs: 1400 * mib, edit: func(_ fakeRun, r *result.Record) { maps.Copy(r.Observed, leak) }}
		search := p.newSearch(t, server)
		search.Headroom = 0.3 // over 400 MiB, which would last for more than an hour
		if found, _ := search.Run(t.Context()); !strings.Contains(found.NoProposal, "kernel memory") {
			t.Errorf("%s: got %+v: %s", name, found.Proposal, found.NoProposal)
		}
		if _, err := p.verify(t, 3900*mib); !strings.Contains(fmt.Sprint(err), "kernel memory") {
			t.Errorf("%s: --verify gave %v", name, err)
		}
	}
}

// guardVerdict judges a guard's case by the values of a steady program of 17 MiB, with some of them changed.
func guardVerdict(t *testing.T, growthCase lab.Builder, changed map[string]int64) (result.Verdict, string) {
	t.Helper()
	guard, err := lab.Build("guard", lab.Options{}, growthCase)
	if err != nil {
		t.Fatal(err)
	}
	numbers := map[string]int64{
		"growth": 0, "growth_bound": 4096, "kernel_growth": 0, "memory_anon": 17 * mib, "shmem": 0, "oom_kills": 0,
		"heap_growth": 0, "heap_growth_bound": 4096, "live_heap": 0, "memory_max": defaultCeiling,
		"descriptor_growth": 0,
	}
	maps.Copy(numbers, changed)
	values := metric.Values{"outcome": metric.Str("running")}
	for name, n := range numbers {
		values[name] = metric.Num(n)
	}
	var checks []result.Check
	for _, e := range guard.Cases[0].Expect {
		checks = append(checks, e.Evaluate(values))
	}
	return check.RunVerdict(checks)
}

// The record of a long run keeps about one sample a second.
func TestTheStartIsNotTakenForACacheThatFills(t *testing.T) {
	p := &fakeProgram{needs: 100 * mib, edit: func(_ fakeRun, r *result.Record) {
		if samples := r.Containers[0].Samples; strings.HasPrefix(r.Case, "long load") {
			for i := range samples["at_ms"] {
				samples["at_ms"][i] = metric.Num(1000 * i)
			}
			samples["memory_anon"][0] = metric.Num(mib)
		}
	}}
	wantBetween(t, "the limit in MiB", p.mustSearch(t, server).Proposal.MemoryLimit/mib, 115, 124)
}

func TestASpikeBetweenTheSamplesOfALongRunCounts(t *testing.T) {
	p := &fakeProgram{needs: 100 * mib, edit: func(run fakeRun, r *result.Record) {
		if strings.HasPrefix(r.Case, "long load") {
			if r.Observed["memory_peak"] = metric.Num(150 * mib); run.memory < 150*mib {
				r.Observed["oom_kills"] = metric.Num(1)
			}
		}
	}}
	wantBetween(t, "the limit in MiB", p.mustSearch(t, server).Proposal.MemoryLimit/mib, 150, 180)
}
