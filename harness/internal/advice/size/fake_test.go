package size

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab/check"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/backend"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/runtimes"
)

// These are the keys of a job and of a server under load.
const (
	job    = "image: a"
	server = "image: a, steps: [{load: {url: 'http://app/', rate: 251, duration: 4s}}]"
)

// A fakeProgram models a program on a host with two CPUs. Each run lasts four seconds.
type fakeProgram struct {
	// name is that of its executable, and flags are on its command line.
	name  string
	flags []string
	// It is killed below needs. It would fill cache more, and takes slowdown times as long without all of that.
	needs, cache int64
	slowdown     float64
	// live is the heap that it needs in addition, if it is a JVM.
	live int64
	// milliCPU is its use of CPU. Under a lower limit it is slower in proportion.
	milliCPU int64
	// Its memory grows by leak in a minute, until it has grown by fills if that is not 0. noise widens the trend of a
	// load of a minute by that much, and that of a shorter one by more.
	leak, fills, noise int64
	// warmCommand is how long each run of a command takes in a long load, if that is not four seconds.
	warmCommand time.Duration
	// edit, if set, changes the record of each run before its checks are evaluated.
	edit func(run fakeRun, r *result.Record)

	runs   []fakeRun
	stored []*result.Record
	// repeated names the runs that a runner would have made again.
	repeated []string
}

type fakeRun struct {
	number           int
	memory, milliCPU int64
	spec             *lab.Case
}

var maxHeap = regexp.MustCompile(`-Xmx(\d+)m`)

func (p *fakeProgram) run(_ context.Context, b lab.Builder, short Shortcuts) (*result.Record, error) {
	l, err := lab.Build("size", lab.Options{}, b)
	if err != nil {
		return nil, err
	}
	c := l.Cases[0]
	container := c.Containers[0]
	run := fakeRun{number: len(p.runs) + 1, memory: container.Limits.Memory.Bytes, spec: c}
	for _, flag := range container.Limits.Flags() {
		var cpus float64
		if _, err := fmt.Sscanf(flag, "--cpus=%g", &cpus); err == nil {
			run.milliCPU = int64(cpus*1000 + 0.5)
		}
	}
	p.runs = append(p.runs, run)

	whole := 4 * time.Second
	for _, step := range c.Steps {
		whole = max(whole, step.Request.Duration)
	}
	if repeats := short.EarlyEnd.Repeats; repeats > 0 {
		whole = time.Duration(1+repeats) * p.commandTime()
	}
	var r *result.Record
	isCut := slices.ContainsFunc(short.EarlyEnd.Lengths, func(length time.Duration) bool {
		if length > whole {
			return false
		}
		r = p.recordAfter(run, length)
		return short.EarlyEnd.MayEnd(r.Observed, length)
	})
	if !isCut {
		r = p.recordAfter(run, whole)
	}
	judge(c, r)
	if r.Busy && !short.IsEnough(r) {
		p.repeated = append(p.repeated, c.Name)
	}
	return r, nil
}

func (p *fakeProgram) commandTime() time.Duration { return cmp.Or(p.warmCommand, 4*time.Second) }

// recordAfter returns the record of a run whose load has had a length.
func (p *fakeProgram) recordAfter(run fakeRun, length time.Duration) *result.Record {
	c, container, minutes := run.spec, run.spec.Containers[0], length.Minutes()
	anonymous, output := p.needs, ""
	if p.live > 0 {
		heap := min(run.memory/4, 3*p.live)
		if m := maxHeap.FindStringSubmatch(container.Env[jvmVariable]); m != nil {
			heap, _ = strconv.ParseInt(m[1], 10, 64)
			heap *= mib
		}
		anonymous += heap
		if heap < p.live {
			output = "Terminating due to java.lang.OutOfMemoryError: Java heap space"
		}
	}
	cache := max(min(p.cache, run.memory-anonymous), 0)
	slow, throttled := 1.0, 0.0
	if cache < p.cache {
		slow = p.slowdown
	}
	if run.milliCPU > 0 && run.milliCPU < p.milliCPU {
		slow, throttled = slow*float64(p.milliCPU)/float64(run.milliCPU), 1000
	}

	r := &result.Record{
		Case: c.Name, Host: result.Host{CPUs: 2}, ElapsedMS: 4000,
		Containers: []result.Container{{
			Name: "app", Samples: p.samples(anonymous, cache, minutes), Output: output,
			Programs: []result.Program{p.recorded(container.Env)},
		}},
		Observed: metric.Values{
			"outcome": metric.Str("completed"), "oom_kills": metric.Num(0),
			"memory_max":       metric.Num(run.memory &^ 4095),
			"working_set_peak": metric.Num(anonymous), "duration_ms": metric.Num(4000 * slow),
			"throttled_ms": metric.Num(throttled), "cpu_ms": metric.Num(4 * p.milliCPU),
		},
	}
	if c.Steps != nil {
		maps.Copy(r.Observed, metric.Values{
			"outcome": metric.Str("running"), "running": metric.Bool(true), "sized.ok": metric.Bool(true),
			"sized.at_ms": metric.Num(4000), "sized.elapsed_ms": metric.Num(4000),
			"sized.p90_ms": metric.Num(10 * slow), "sized.p99_ms": metric.Num(20 * slow),
			"sized.throttled_ms": metric.Num(throttled),
		})
		if rate := c.Steps[len(c.Steps)-1].Request.Rate; rate > 0 {
			r.Observed["sized.requests"] = metric.Num(float64(rate) * length.Seconds())
		} else if container.TrackGrowth {
			each := float64(p.commandTime().Milliseconds())
			for i := range int(length / p.commandTime()) {
				r.Timeline = append(r.Timeline, result.Event{Step: i + 1, AtMS: float64(i) * each, ElapsedMS: each})
			}
		}
	}
	if container.TrackGrowth {
		rate := float64(p.grownAfter(minutes)-p.grownAfter(minutes/2)) / (minutes / 2)
		r.Observed["open_descriptors"], r.Observed["descriptor_growth"] = metric.Num(9), metric.Num(0)
		prefixes := []string{""}
		if slices.Contains([]string{"java", "node", "go"}, p.name) {
			prefixes = append(prefixes, "heap_")
		}
		for _, prefix := range prefixes {
			r.Observed[prefix+"growth"] = metric.Num(rate)
			r.Observed[prefix+"growth_bound"] = metric.Num(rate + (4096+float64(p.noise))/minutes)
		}
	}
	switch {
	case output != "":
		r.Observed["outcome"] = metric.Str("failed")
	case run.memory < anonymous+p.grownAfter(minutes):
		r.Observed["outcome"], r.Observed["oom_kills"] = metric.Str("oom-killed"), metric.Num(1)
	}
	if p.edit != nil {
		p.edit(run, r)
	}
	return r
}

func (p *fakeProgram) grownAfter(minutes float64) int64 {
	return min(int64(minutes*float64(p.leak)), cmp.Or(p.fills, 1<<50))
}

func (p *fakeProgram) samples(anonymous, cache int64, minutes float64) map[string][]metric.Value {
	samples := map[string][]metric.Value{}
	for i := range int64(minutes*600 + 0.5) {
		grown := anonymous + p.grownAfter(float64(i)/600)
		for name, n := range map[string]int64{
			"at_ms": 100 * i, "cpu_ms": p.milliCPU * i / 10, "working_set": grown + cache,
			"memory_usage": grown + cache, "memory_anon": grown, "page_cache": cache, "shmem": 0, "live_heap": grown,
		} {
			samples[name] = append(samples[name], metric.Num(n))
		}
	}
	return samples
}

// judge evaluates the checks of the last step and of the case, as the runner does.
func judge(c *lab.Case, r *result.Record) {
	var checks []result.Check
	if c.Steps != nil {
		own := metric.Values{}
		for _, name := range []string{"ok", "p90_ms", "p99_ms", "elapsed_ms", "errors"} {
			own[name] = r.Observed["sized."+name]
		}
		for _, e := range c.Steps[len(c.Steps)-1].Expect {
			checks = append(checks, e.Evaluate(own))
		}
	}
	for _, e := range c.Expect {
		checks = append(checks, e.Evaluate(r.Observed))
	}
	if r.Err != nil {
		r.Verdict, r.Reason, r.Untrusted = result.Error, r.Err.Error(), checks
		r.Busy = backend.IsBusyHost(r.Err)
		return
	}
	r.Checks = checks
	r.Verdict, r.Reason = check.RunVerdict(checks)
}

func caseOf(t *testing.T, keys string) *lab.Case {
	t.Helper()
	text := "{version: 1, name: a, cases: [{name: a, expect: none, " + keys + "}]}"
	l, err := lab.Parse("test", []byte(text), lab.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return l.Cases[0]
}

func (p *fakeProgram) newSearch(t *testing.T, keys string, goals ...string) *Search {
	t.Helper()
	store := func(r *result.Record, _ time.Duration) error {
		p.stored = append(p.stored, r)
		return nil
	}
	return &Search{
		Case: caseOf(t, keys), Goals: goals, Headroom: 0.15, Proofs: 5, RunCase: p.run, Finished: store,
		Lengthened: func(_, _ time.Duration) {},
	}
}

func (p *fakeProgram) search(t *testing.T, keys string, goals ...string) (Result, error) {
	t.Helper()
	return p.newSearch(t, keys, goals...).Run(t.Context())
}

// mustSearch is search where a proposal is expected.
func (p *fakeProgram) mustSearch(t *testing.T, keys string, goals ...string) Result {
	t.Helper()
	found, err := p.search(t, keys, goals...)
	if err != nil {
		t.Fatal(err)
	}
	return found
}

// runsBeforeProof counts the runs up to the first proposal.
func runsBeforeProof(found Result) int {
	return slices.IndexFunc(found.Curve, func(p result.Point) bool { return p.Phase == result.ProofPhase })
}

// recorded returns the program with only the flags and variables that a real record keeps.
func (p *fakeProgram) recorded(env map[string]string) result.Program {
	program := result.Program{Name: p.name, Go: p.name == "go", Env: map[string]string{}}
	runtime := runtimes.Of(program)
	program.Flags, _ = runtime.SizingFlags(p.flags)
	for name, value := range env {
		if kept := runtime.SizingValue(name, value); kept != "" {
			program.Env[name] = kept
		}
	}
	return program
}
