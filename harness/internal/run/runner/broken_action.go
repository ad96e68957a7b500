package runner

import (
	"fmt"
	"slices"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab/check"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/observe"
)

// A disruption is the end of a step's target, or an OOM kill in it, that happened during the step.
type disruption struct {
	status observe.Status
	// ending is nil if the container outlived an OOM kill.
	ending *result.Ending
}

// findDisruption returns what happened to the target of a step that began at start, or nil. values has the counters
// for the step alone.
func (r *stepRunner) findDisruption(step *lab.Step, start time.Duration, values metric.Values) *disruption {
	if !slices.Contains([]string{lab.Load, lab.Get, lab.Ready, lab.Exec}, step.Verb) {
		return nil
	}
	d := &disruption{status: statusOf(r.sandbox.Statuses(), step.Target)}
	if len(d.status.Endings) > 0 && lastEnding(d.status).At >= start && lastEnding(d.status).Abnormal() {
		d.ending = new(lastEnding(d.status))
		return d
	}
	if d.status.Names == nil || values[r.spec.ValueName(step.Target, metric.OOMKills)].Float() == 0 {
		return nil
	}
	return d
}

// addActionCheck records the implied check that a step's action succeeded. If a kill broke the action, and a check of
// this step or a later one expects that kill, the action did not have to succeed. totals has counters as totals.
func (r *stepRunner) addActionCheck(step *lab.Step, e check.Expectation, d *disruption, values, totals metric.Values) {
	checked := r.evaluate(e, values)
	if checked.Verdict != result.Fail || d == nil {
		r.addCheck(e, checked, values)
		return
	}
	event, checkToAdd := "a process in "+step.Target+" was OOM-killed",
		r.spec.ValueName(step.Target, metric.OOMKills)+" > 0"
	if d.ending != nil {
		event, checkToAdd = describeEnding(d.status, *d.ending), r.checkNaming(d.status, *d.ending)
	}
	later := slices.Clone(r.spec.Expect)
	for _, next := range r.spec.Steps[slices.Index(r.spec.Steps, step)+1:] {
		later = slices.Concat(later, next.Conditions(), next.Expect)
	}
	if r.anyExpects(step.Expect, d, values) || r.anyExpects(later, d, totals) {
		checked.Verdict, checked.Reason = result.Skip, event+" during the step, as a check expects"
	} else {
		checked.Reason = fmt.Sprintf("%s during the step; if you expect that, add the check %s", event, checkToAdd)
		if d.ending == nil || d.ending.Outcome != metric.OutcomeTimedOut {
			r.hardFailures = append(r.hardFailures, len(r.checks))
		}
	}
	r.addCheck(e, checked, values)
}

// anyExpects reports whether one of the checks holds on these values, and accounts for the disruption.
func (r *stepRunner) anyExpects(checks []check.Expectation, d *disruption, values metric.Values) bool {
	return slices.ContainsFunc(checks, func(e check.Expectation) bool {
		all := r.withFixed(values, e.Baseline)
		return e.Evaluate(all).Held() && slices.ContainsFunc(e.DecidingExprs(all), func(expr *check.Expr) bool {
			if d.ending != nil {
				return expr.AccountsFor(d.status.Names, *d.ending, all)
			}
			return expr.AccountsForOOMKills(d.status.Names, all)
		})
	})
}
