package size

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent/load"
	"github.com/cgrouplab/cgrouplab/harness/internal/check"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// A fakeProgram models a job that needs so much memory and one CPU.
type fakeProgram struct {
	needs int64
	// growth is how many bytes its memory grows by in each sample.
	growth int64
	// edit, if set, changes the record of each run, which it is given with its number.
	edit func(run int, r *result.Record)
	runs int
}

func (p *fakeProgram) run(_ context.Context, b lab.Builder) (*result.Record, error) {
	l, err := lab.Build("size", lab.Options{}, b)
	if err != nil {
		return nil, err
	}
	c := l.Cases[0]
	limit := c.Containers[0].Limits
	duration, throttled := 4000.0, 0.0
	if limit.CPUQuota > 0 {
		duration, throttled = 8000, 4000
	}
	samples := map[string][]metric.Value{}
	for i := range int64(40) {
		for name, n := range map[string]int64{
			"at_ms": 100 * i, "cpu_ms": 100 * i, "working_set": p.needs + i*p.growth,
		} {
			samples[name] = append(samples[name], metric.Num(n))
		}
	}
	r := &result.Record{Containers: []result.Container{{Samples: samples}}, Observed: metric.Values{
		"outcome": metric.Str("completed"), "oom_kills": metric.Num(0), "gomaxprocs": metric.Num(2),
		"working_set_peak": metric.Num(p.needs), "memory_max": metric.Num(limit.Memory.Bytes),
		"duration_ms": metric.Num(duration), "throttled_ms": metric.Num(throttled),
		"sized.at_ms": metric.Num(4000), "sized.elapsed_ms": metric.Num(4000), "sized.max_ms": metric.Num(9),
	}}
	if limit.Memory.Bytes < p.needs {
		r.Observed["outcome"], r.Observed["oom_kills"] = metric.Str("oom-killed"), metric.Num(1)
	}
	r.Verdict = result.Observed
	if !c.NoChecks {
		for _, e := range c.Expect {
			r.Checks = append(r.Checks, e.Evaluate(r.Observed))
		}
		r.Verdict, r.Reason = check.RunVerdict(r.Checks)
	}
	p.runs++
	if p.edit != nil {
		p.edit(p.runs, r)
	}
	return r, nil
}

func caseOf(t *testing.T, keys string) *lab.Case {
	t.Helper()
	l, err := lab.Parse("test",
		[]byte("{version: 1, name: a, cases: [{name: a, workload: memhog, expect: none, "+keys+"}]}"), lab.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return l.Cases[0]
}

func (p *fakeProgram) search(t *testing.T, keys string) (Result, error) {
	t.Helper()
	return (&Search{Case: caseOf(t, keys), Headroom: 0.15, RunCase: p.run}).Run(t.Context())
}

func TestTheSearchFindsWhatAProgramNeeds(t *testing.T) {
	p := &fakeProgram{needs: 100 * mib}
	found, err := p.search(t, "limits: {cpus: 0.1}")
	if err != nil {
		t.Fatal(err)
	}
	const flags = "--memory=115m --memory-swap=115m --cpu-shares=1177 -e GOMEMLIMIT=103MiB"
	got := strings.Join(found.Proposal.Flags(), " ")
	if got != flags || !strings.Contains(found.Proposal.Resources(), "cpu: 1150m") {
		t.Errorf("got %s and\n%s", got, found.Proposal.Resources())
	}
	m := found.Margin
	if m.Fatal >= p.needs || m.Fatal < 80*mib || m.Survived < p.needs || found.Runs != p.runs || p.runs > 10 {
		t.Errorf("got %+v in %d runs", m, p.runs)
	}
	if c := found.CPULimit; !c.Hurts || c.WithMS != 8000 || c.WithoutMS != 4000 {
		t.Errorf("got %+v", c)
	}
}

func TestAProposalThatIsKilledIsRaised(t *testing.T) {
	p := &fakeProgram{needs: 100 * mib}
	p.edit = func(int, *result.Record) { p.needs = 125 * mib } // the first run was a lucky one
	found, err := p.search(t, "")
	if err != nil || found.Proposal.MemoryLimit < 125*mib || found.Measured.WorkingSetPeak != 125*mib {
		t.Errorf("got %+v, %v", found, err)
	}
}

func TestTheSearchProposesNothingThatItHasNotSeenSurvive(t *testing.T) {
	const loaded = "steps: [{load: {url: 'http://app/', rate: 1, duration: 4s}}]"
	setOutcome := func(outcome string) func(int, *result.Record) {
		return func(_ int, r *result.Record) { r.Observed["outcome"] = metric.Str(outcome) }
	}
	failWith := func(err error) func(int, *result.Record) {
		return func(_ int, r *result.Record) {
			r.Verdict, r.Reason, r.Err, r.Observed["running"] = result.Error, err.Error(), err, metric.Bool(true)
		}
	}
	greedy := &fakeProgram{needs: 100 * mib}
	greedy.edit = func(int, *result.Record) { greedy.needs *= 2 }
	for _, test := range []struct {
		program    *fakeProgram
		keys, want string
		runs       int
	}{
		{&fakeProgram{needs: 100 * mib}, "limits: {memory: 64m}", "OOM-killed even under 64 MiB", 1},
		{&fakeProgram{needs: mib, edit: setOutcome("failed")}, "", "did not get through its first run: failed", 1},
		{&fakeProgram{needs: mib, edit: setOutcome("timed-out")}, "", "an idle server", 1},
		{&fakeProgram{needs: mib, growth: mib}, loaded, "still growing", 2},
		{greedy, "", "raise --headroom", 4},
		{&fakeProgram{edit: failWith(errors.New("the host was busy"))}, "", "the host was busy", 2},
		{&fakeProgram{edit: failWith(load.ErrPortClosed)}, loaded, "did not open", 1},
	} {
		found, err := test.program.search(t, test.keys)
		got := fmt.Sprint(found.Warning, err)
		if !strings.Contains(got, test.want) || found.Proposal != nil || test.program.runs != test.runs {
			t.Errorf("got %s after %d runs, want %s after %d", got, test.program.runs, test.want, test.runs)
		}
	}
}

func TestValidate(t *testing.T) {
	for keys, want := range map[string]string{
		"args: [-max=1m]":      "<nil>",
		"containers: {a: {}}":  "one program",
		"init: false":          "remove init: false",
		"steps: [{stop: app}]": "would undo",
	} {
		if got := fmt.Sprint(Validate(caseOf(t, keys))); !strings.Contains(got, want) {
			t.Errorf("%s: got %s", keys, got)
		}
	}
}
