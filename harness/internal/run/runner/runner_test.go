package runner

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/host"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/backend"
)

// killIn has the runs with these numbers end in an OOM kill.
func killIn(runs ...int) script {
	return func(s *fakeSandbox) {
		s.set("app.iterations", 100*s.run)
		if slices.Contains(runs, s.run) {
			s.end("app", "oom-killed", 137)
		} else {
			s.end("app", "completed", 0)
		}
	}
}

func TestAtLeastEndsWithASummary(t *testing.T) {
	for want, killed := range map[result.Verdict][]int{result.Pass: {2}, result.Fail: {1, 3}} {
		h := &fakeHost{script: killIn(killed...)}
		records := h.runCases(t, "name: a, repeat: 3, expect: [{check: exit_code == 0, at_least: 2}]")
		last := records[len(records)-1]
		if len(records) != 4 || !records[0].Provisional || !last.Summary || last.Verdict != want ||
			last.K != 3-len(killed) {
			t.Errorf("with kills in %v, got %d records and the summary %s", killed, len(records), describe(last))
		}
	}
}

func TestACaseAndItsBaselineAlternate(t *testing.T) {
	h := &fakeHost{script: killIn()}
	records := h.runCases(t,
		"name: b, repeat: 2, expect: [{check: iterations == base.iterations + 100, against: a}]",
		"name: a, repeat: 2, expect: none",
		"name: shares, expect: [exit_code == 0]")
	if got := fmt.Sprint(h.started, h.exclusive); got != "[shares a b a b] [false true true true true]" {
		t.Errorf("the runs were %s", got)
	}
	for _, r := range records {
		if r.Case == "b" && (r.Verdict != result.Pass || r.Columns[1].Value.IsZero()) {
			t.Errorf("got %s, with the columns %v", describe(r), r.Columns)
		}
	}
}

func TestACaseFollowsABaselineThatDidNotRun(t *testing.T) {
	for want, err := range map[string]error{
		"skip: its baseline a ended in skip: no swap":    backend.SkipError("no swap"),
		"error: its baseline a ended in error: no image": errors.New("no image"),
	} {
		h := &fakeHost{script: killIn(), prepareErrs: map[string]error{"a": err}}
		records := h.runCases(t, "name: a, expect: none", "name: b, expect: [{check: base.running, against: a}]")
		if got := describe(records[1]); !strings.HasPrefix(got, want) || h.started != nil {
			t.Errorf("got %s after the runs %v, want %s", got, h.started, want)
		}
	}
}

func TestOnlyARunThatTheHypervisorDisturbedIsMadeAgain(t *testing.T) {
	stolen, taken := backend.ContentionError{Transient: true}, backend.ContentionError{}
	for _, test := range []struct {
		errs []error
		want result.Verdict
	}{
		{[]error{nil}, result.Pass},
		{[]error{taken}, result.Error},
		{[]error{stolen, taken}, result.Error},
		{[]error{stolen, stolen, nil}, result.Pass},
		{[]error{stolen, stolen, stolen, stolen}, result.Error},
	} {
		h := &fakeHost{script: killIn(), validateErrs: test.errs}
		r := h.runCases(t, "name: a, expect: [exit_code == 0]")[0]
		if r.Verdict != test.want || len(h.started) != len(test.errs) || r.Retries != len(test.errs)-1 {
			t.Errorf("%v: got %s after %d runs, with %d retries", test.errs, describe(r), len(h.started), r.Retries)
		}
		if r.Cautions != nil {
			t.Errorf("%v: --strict would fail the run for %q", test.errs, r.Cautions)
		}
		if r.Verdict == result.Error && len(r.Checks) > 0 {
			t.Error("a run that cannot be trusted has kept its checks")
		}
	}
}

func TestARetryDoesNotHideAKill(t *testing.T) {
	killedAtFirst := func(s *fakeSandbox) {
		s.set("app.cpu_ms", 500)
		if s.run == 1 {
			s.set("app.oom_kills", 1)
		}
	}
	const hold = "steps: [{hold: running, for: 1s}], "
	for text, wantRuns := range map[string]int{
		hold + "expect: none":                                  1,
		hold + "expect: [cpu_ms < 900]":                        1,
		hold + "expect: ['cpu_ms < 900 && oom_kills < 1']":     1,
		hold + "expect: [cpu_ms < 900, 'oom_kills in [0, 1]']": 2,

		hold + "expect: [{check: cpu_ms < 900, when: oom_kills == 0}]":                          1,
		"steps: [{hold: running, for: 1s, expect: [elapsed_ms < 9]}], expect: [oom_kills == 2]": 1,
	} {
		h := &fakeHost{script: killedAtFirst, validateErrs: []error{backend.ContentionError{Transient: true}}}
		r := h.runCases(t, "name: a, "+text)[0]
		namesTheKill := r.Verdict == result.Error && strings.Contains(r.Reason, "OOM-killed")
		if len(h.started) != wantRuns || namesTheKill != (wantRuns == 1) {
			t.Errorf("%s: got %s after %d runs", text, describe(r), len(h.started))
		}
	}
}

func TestAKillFailsThoughABusyHostStoppedTheSteps(t *testing.T) {
	const steps = "steps: [{hold: running, for: 1s, expect: [elapsed_ms < 9]}]"
	for check, want := range map[string]result.Verdict{
		"oom_kills == 0": result.Fail,
		"oom_kills < 1":  result.Fail,
		// The steps that did not run might have made these hold.
		"oom_kills == 2":                         result.Error,
		"'oom_kills in [0, 2]'":                  result.Error,
		"{check: oom_kills == 0, when: running}": result.Error,
	} {
		h := &fakeHost{
			script:       func(s *fakeSandbox) { s.set("app.oom_kills", 1) },
			validateErrs: []error{backend.ContentionError{Transient: true}},
		}
		r := h.runCases(t, "name: a, "+steps+", expect: ["+check+"]")[0]
		if r.Verdict != want || r.Busy != (want == result.Error) {
			t.Errorf("%s gives %s", check, describe(r))
		}
	}
}

func TestARecordHasNoOutputAmongItsValues(t *testing.T) {
	h := &fakeHost{script: killIn()}
	r := h.runCases(t, `name: a, expect: ['stdout == "hello"']`)[0]
	if r.Verdict != result.Pass || !r.Observed["stdout"].IsZero() {
		t.Errorf("got %+v", r)
	}
}

func TestPlan(t *testing.T) {
	r := &Runner{Hosts: &fakeHost{}, Log: slog.New(slog.DiscardHandler)}
	cases := parseCases(t,
		"name: anywhere, repeat: 3, expect: none",
		"name: only-podman, needs: {engine: podman}, expect: none",
		"name: too-big, needs: {min_cpus: 8}, expect: none")
	local := host.Spec{Text: host.Local}
	jobs, err := r.Plan(t.Context(), cases, []host.Spec{local, local}, []string{"docker", "podman"})
	var got []string
	for _, job := range jobs {
		got = append(got, fmt.Sprint(job.Case.Name, " ", job.Target.Engine, " ", job.SkipReason != ""))
	}
	want := []string{
		"anywhere docker false", "anywhere podman false", "only-podman podman false", "too-big docker true",
		"too-big podman true",
	}
	if !slices.Equal(got, want) || CountRuns(jobs) != 9 || err != nil {
		t.Errorf("got %q, %d runs, %v", got, CountRuns(jobs), err)
	}
	jobs, _ = r.Plan(t.Context(), cases[:1], []host.Spec{{Kube: host.Kube{Context: "prod"}}}, nil)
	if len(jobs) != 2 || jobs[1].Target.Node != "b" {
		t.Errorf("on a cluster of two nodes, got %+v", jobs)
	}
}

func TestASkippedCaseHasOneRecord(t *testing.T) {
	records := (&fakeHost{}).runCases(t, "name: a, repeat: 5, needs: {min_cpus: 8}, expect: none")
	if len(records) != 1 || describe(records[0]) != "skip: it does not fit[]" {
		t.Errorf("got %d records, the first %s", len(records), describe(records[0]))
	}
}

func TestABrokenEngineAffectsOnlyItsOwnJobs(t *testing.T) {
	r := &Runner{Hosts: &fakeHost{brokenEngine: "docker"}, Log: slog.New(slog.DiscardHandler)}
	cases, local := parseCases(t, "name: a, repeat: 3, expect: none"), []host.Spec{{Text: host.Local}}
	jobs, err := r.Plan(t.Context(), cases, local, []string{"docker", "podman"})
	if err != nil || len(jobs) != 2 || jobs[0].notRunError() == nil || CountRuns(jobs) != 4 {
		t.Fatalf("got %+v, %v", jobs, err)
	}
	var got string
	r.Emit = func(record *result.Record) error { got += describe(record); return nil }
	if err := r.Run(t.Context(), jobs[:1]); err != nil || got != "error: it does not answer[]" {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := r.Plan(t.Context(), cases, local, []string{"docker"}); err == nil {
		t.Error("a plan in which nothing can run has no error")
	}
}

func TestACaseSharesTheBusyHostOfItsBaseline(t *testing.T) {
	for _, err := range []error{backend.ContentionError{}, errors.New("the engine died")} {
		h := &fakeHost{script: killIn(), validateErrs: []error{err}}
		records := h.runCases(t, "name: a, expect: none", "name: b, expect: [{check: base.running, against: a}]")
		if want := backend.IsBusyHost(err); records[0].Busy != want || records[1].Busy != want {
			t.Errorf("%v: busy is %v and %v", err, records[0].Busy, records[1].Busy)
		}
	}
}
