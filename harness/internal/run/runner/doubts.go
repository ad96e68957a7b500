package runner

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab/check"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/observe"
)

// This file turns a check that held into an error, if the experiment that it is about may not have taken place.

// setErrorIfHeld turns a check that held into an error. A failure is kept.
func setErrorIfHeld(checked *result.Check, format string, args ...any) {
	if checked.Held() {
		checked.Verdict, checked.Reason = result.Error, fmt.Sprintf(format, args...)
	}
}

// addImpliedError adds a check that no lab writes, and that has ended in error.
func (r *caseRun) addImpliedError(line int, what, reason string) {
	r.checks = append(r.checks,
		result.Check{Check: what, Line: line, Verdict: result.Error, Reason: reason, Implied: true})
}

// setErrorIfOutlasted is for a hold or an always whose condition tests how a container ended. It is an error if that
// container ended before the step did, in a way that none of the step's conditions names.
func (r *caseRun) setErrorIfOutlasted(checked *result.Check, step *lab.Step, always check.Expectation) {
	for _, status := range r.sandbox.Statuses() {
		if status.Running || len(status.Endings) == 0 || !always.Check.IsAboutEnd(status.Names) {
			continue
		}
		last := lastEnding(status)
		anticipated := slices.ContainsFunc(step.Conditions(), func(e check.Expectation) bool {
			return e.Check.Anticipates(status.Names, last)
		})
		if !anticipated && !last.Intended {
			setErrorIfHeld(checked, "%s before the step did; if it may end like that, give the step always: %s || %s",
				describeEnding(status, last), r.spec.ValueName(status.Names[0], metric.Running),
				r.checkNaming(status, last))
		}
	}
}

// addErrorIfNotFound is for a step whose checks have held. It is an error if the step's command could not be run, or if
// its replies were 404, unless a check names that status. A mistyped command or URL would pass a check such as "not
// ok".
func (r *caseRun) addErrorIfNotFound(step *lab.Step, stepResult observe.StepResult) {
	status := stepResult.Values[metric.Status]
	var what string
	switch {
	case result.IsNotRunCode(status):
		what = fmt.Sprintf("the command ended with %s, as one does that is not found or cannot be run", status)
	case status == metric.Num(http.StatusNotFound):
		what = "the reply was 404, as it is for a mistyped URL"
	default:
		return
	}
	names := func(checks []check.Expectation, name string) bool {
		return slices.ContainsFunc(checks, func(e check.Expectation) bool {
			return r.applies(e) && slices.ContainsFunc(e.Check.Reads, func(read *check.Read) bool {
				return read.Ref.String() == name && slices.Contains(read.Compared, status.String())
			})
		})
	}
	if !names(step.Expect, metric.Status) && !names(r.spec.Expectations(), step.Name+"."+metric.Status) {
		r.addImpliedError(step.Line, step.Text,
			fmt.Sprintf("%s; if you expect that, add status == %s to the step's expect", what, status))
	}
}

// applies reports whether a check may apply to this run. It does unless the matrix or the host rules its when out.
func (r *caseRun) applies(e check.Expectation) bool {
	if e.When == nil {
		return true
	}
	holds, _, err := e.When.Eval(r.withFixed(metric.Values{}, ""))
	return err != nil || holds.IsZero() || holds.True()
}
