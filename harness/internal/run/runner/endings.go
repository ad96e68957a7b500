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

// An endingID identifies the nth ending of a container.
type endingID struct {
	container string
	n         int
}

// statusOf returns the status of the container that checks call by that name, or the zero Status.
func statusOf(statuses []observe.Status, name string) observe.Status {
	for _, s := range statuses {
		if slices.Contains(s.Names, name) {
			return s
		}
	}
	return observe.Status{}
}

func lastEnding(s observe.Status) result.Ending { return s.Endings[len(s.Endings)-1] }

func describeEnding(s observe.Status, e result.Ending) string {
	if e.Outcome == metric.OutcomeRefused {
		return fmt.Sprintf("%s was %s", s.Names[0], e)
	}
	return fmt.Sprintf("%s ended (%s)", s.Names[0], e)
}

func describeOOMKill(s observe.Status) string {
	return "a process in " + s.Names[0] + " was OOM-killed"
}

// setErrorIfContainerEnded turns the result of a hold or an always into an error if a container that it reads has
// ended, since the condition was then not tested for the whole step. Containers for which isAboutEnd is true are
// exempt, and a result that is already a failure is kept.
func setErrorIfContainerEnded(
	checked *result.Check, step *lab.Step, always check.Expectation, statuses []observe.Status, start time.Duration,
) {
	if checked.Verdict == result.Fail {
		return
	}
	for _, read := range always.Check.Reads {
		status := statusOf(statuses, read.Container)
		if read.Fixed || read.FromAPI || len(status.Endings) == 0 || isAboutEnd(step, status.Names) {
			continue
		}
		last := lastEnding(status)
		ended, offset := describeEnding(status, last), (last.At - start).Round(10*time.Millisecond)
		switch {
		case last.At >= start:
			checked.Reason = fmt.Sprintf("%s %v into the step, so the rest of it tested nothing", ended, offset)
		case !status.Running:
			checked.Reason = fmt.Sprintf("%s %v before the step, which therefore tested nothing", ended, -offset)
		default:
			continue // it was started again before the step
		}
		checked.Verdict = result.Error
		return
	}
}

// isAboutEnd reports whether a step starts or stops the container with these names, or has a condition that tests
// whether or how it ended.
func isAboutEnd(step *lab.Step, names []string) bool {
	if (step.Verb == lab.Start || step.Verb == lab.Stop) && slices.Contains(names, step.Target) {
		return true
	}
	return slices.ContainsFunc(step.Conditions(), func(e check.Expectation) bool { return e.Check.IsAboutEnd(names) })
}

// whyUnreachable says why a wait can no longer come true, or returns "". A wait cannot come true if one of its &&
// operands is not true and reads only values that can no longer change.
func whyUnreachable(until check.Expectation, values metric.Values, statuses []observe.Status) string {
	for _, part := range until.Conjuncts {
		v, seen, _ := part.Eval(values)
		if v.True() {
			continue
		}
		if reason := whyFinal(part, seen, statuses); reason != "" {
			return "it can no longer come true, because " + reason
		}
	}
	return ""
}

// whyFinal says why none of the values that an expression has seen can change, or returns "" if one might.
func whyFinal(expr *check.Expr, seen metric.Values, statuses []observe.Status) string {
	reason := ""
	for _, read := range expr.Reads {
		if _, wasRead := seen[read.Ref.String()]; !wasRead || read.Fixed {
			continue
		}
		status := statusOf(statuses, read.Container)
		switch {
		case !status.Final || read.FromAPI:
			return ""
		case len(status.Endings) == 0:
			reason = status.Names[0] + " has not been started"
		default:
			reason = describeEnding(status, lastEnding(status))
		}
	}
	return reason
}

// markAccounted marks the abnormal endings that an expression takes into account.
func (r *caseRun) markAccounted(expr *check.Expr, values metric.Values) {
	for _, status := range r.sandbox.Statuses() {
		if expr.AccountsForOOMKills(status.Names, values) {
			r.killsAccounted[status.Names[0]] = true
		}
		for n, ending := range status.Endings {
			if ending.Abnormal() && expr.AccountsFor(status.Names, ending, values) {
				r.accounted[endingID{status.Names[0], n}] = true
			}
		}
	}
}

// checkRefusalsAtStart returns an error if a container's limits were refused and no check expects that. There is no
// point in running the steps without the container.
func (r *caseRun) checkRefusalsAtStart() error {
	for _, status := range r.sandbox.Statuses() {
		for _, ending := range status.Endings {
			if ending.Outcome == metric.OutcomeRefused && !r.spec.NoChecks && !r.spec.ExpectsRefusal(status.Names[0]) {
				return unexpectedRefusal(status, ending)
			}
		}
	}
	return nil
}

// checkProgramsRan returns an error if a container ended as a shell does when it cannot run a command, and no check
// names that exit code. Whatever the other checks say, they are then not about the program.
func (r *caseRun) checkProgramsRan() error {
	for _, status := range r.sandbox.Statuses() {
		for _, ending := range status.Endings {
			named := slices.ContainsFunc(r.spec.Expectations(), func(e check.Expectation) bool {
				return r.applies(e) && e.Check.NamesExitCode(status.Names, ending.ExitCode)
			})
			if result.IsNotRunCode(ending.ExitCode) && !named {
				return fmt.Errorf("%s exited with %s, as a shell does for a command that is not found or cannot be "+
					"run; correct the command or, if you expect that, add the check %s",
					status.Names[0], ending.ExitCode, r.checkNaming(status, ending))
			}
		}
	}
	return nil
}

// checkNaming returns a check that accounts for an ending.
func (r *caseRun) checkNaming(status observe.Status, ending result.Ending) string {
	name := func(observation string) string { return r.spec.ValueName(status.Names[0], observation) }
	switch {
	case r.spec.Cluster != nil && ending.HidesOOMKill():
		return name(metric.OOMKills) + " > 0"
	case r.spec.Cluster != nil:
		return fmt.Sprintf("%s == %s", name(metric.LastExitCode), ending.ExitCode)
	case ending.Outcome == "" || ending.Outcome == metric.OutcomeFailed || result.IsNotRunCode(ending.ExitCode):
		return fmt.Sprintf("%s == %s", name(metric.ExitCode), ending.ExitCode)
	}
	return fmt.Sprintf("%s == %q", name(metric.Outcome), ending.Outcome)
}

// reportUnexpectedEndings makes the run an error if a container ended abnormally, or lost a process to the OOM killer,
// and no check or step accounts for that. A case with "expect: none" has no verdict to doubt, and gets a caution.
func (r *caseRun) reportUnexpectedEndings(values metric.Values) error {
	for _, status := range r.sandbox.Statuses() {
		for n, ending := range status.Endings {
			if !ending.Unexpected() || r.accounted[endingID{status.Names[0], n}] {
				continue
			}
			if ending.Outcome == metric.OutcomeRefused && !r.spec.NoChecks {
				return unexpectedRefusal(status, ending)
			}
			r.reportUnexpected(describeEnding(status, ending), r.checkNaming(status, ending))
		}
		// An ending that a kill caused has been dealt with above.
		endedByKill := slices.ContainsFunc(status.Endings, func(e result.Ending) bool {
			return !e.Intended && (e.Outcome == metric.OutcomeOOMKilled || e.Outcome == metric.OutcomeChildOOMKilled)
		})
		if !endedByKill && r.hadOOMKill(status, values) && !r.killsAccounted[status.Names[0]] {
			r.reportUnexpected(describeOOMKill(status), r.spec.ValueName(status.Names[0], metric.OOMKills)+" > 0")
		}
	}
	return nil
}

func (r *caseRun) hadOOMKill(status observe.Status, values metric.Values) bool {
	return status.HadOOMKill || values[r.spec.ValueName(status.Names[0], metric.OOMKills)].Float() > 0
}

func (r *caseRun) reportUnexpected(event, checkToAdd string) {
	if r.spec.NoChecks {
		r.cautions = append(r.cautions, event)
		return
	}
	r.addImpliedError(r.spec.Line(), event,
		"no check or step accounts for that; if you expect it, add the check "+checkToAdd)
}

func unexpectedRefusal(s observe.Status, e result.Ending) error {
	return fmt.Errorf("%s was refused, and no check expects that: %s", s.Names[0], e.Refusal)
}
