package run

import (
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/check"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// An endingID identifies the nth ending of a container.
type endingID struct {
	container string
	n         int
}

// statusOf returns the status of the container that checks call by that name, or the zero Status.
func statusOf(statuses []Status, name string) Status {
	for _, s := range statuses {
		if slices.Contains(s.Names, name) {
			return s
		}
	}
	return Status{}
}

func describeEnding(name string, e result.Ending) string {
	if e.Outcome == metric.OutcomeRefused {
		return fmt.Sprintf("%s was %s", name, e)
	}
	return fmt.Sprintf("%s ended (%s)", name, e)
}

// interruption says why a condition that has to hold throughout a step was not tested for all of it: a container
// that it reads has ended. It returns "" if none has, or if the step itself is about that container's end.
func interruption(step *lab.Step, condition check.Expectation, statuses []Status, begun time.Duration) string {
	for _, read := range condition.Check.Reads {
		status := statusOf(statuses, read.Container)
		if read.Fixed || read.FromAPI || len(status.Endings) == 0 || isAboutEnd(step, status.Names) {
			continue
		}
		switch last := status.Endings[len(status.Endings)-1]; {
		case last.At >= begun:
			into := (last.At - begun).Round(10 * time.Millisecond)
			return fmt.Sprintf("%s %v into the step, so the rest of it tested nothing", describeEnding(status.Names[0], last), into)
		case !status.Running:
			before := (begun - last.At).Round(10 * time.Millisecond)
			return fmt.Sprintf("%s %v before the step, which therefore tested nothing", describeEnding(status.Names[0], last), before)
		}
	}
	return ""
}

func isAboutEnd(step *lab.Step, names []string) bool {
	if (step.Verb == lab.Start || step.Verb == lab.Stop) && slices.Contains(names, step.Target) {
		return true
	}
	return slices.ContainsFunc(step.Conditions(), func(e check.Expectation) bool { return e.Check.IsAboutEnd(names) })
}

// hopeless says why a wait can no longer come true, or returns "". That is so when a part of it is not true, and
// all that this part has read is final.
func hopeless(until check.Expectation, values metric.Values, statuses []Status) string {
	for _, part := range until.Conjuncts {
		v, seen, _ := part.Eval(values)
		reason, final := "", !v.True()
		for _, read := range part.Reads {
			if _, wasRead := seen[read.Ref.String()]; !wasRead || read.Fixed {
				continue
			}
			status := statusOf(statuses, read.Container)
			switch {
			case !status.Final || read.FromAPI:
				final = false
			case len(status.Endings) == 0:
				reason = status.Names[0] + " has not been started"
			default:
				reason = describeEnding(status.Names[0], status.Endings[len(status.Endings)-1])
			}
		}
		if final && reason != "" {
			return "it can no longer come true, because " + reason
		}
	}
	return ""
}

// add keeps a check's result, and notes what its expressions account for and what they calculated with.
func (s *story) add(e check.Expectation, c result.Check, values metric.Values) {
	s.checks = append(s.checks, c)
	values, statuses := s.complete(values, e.Against), s.stage.Statuses()
	for _, x := range e.Evaluated(values) {
		if x.UsesUnlimited(values) {
			s.cautions = append(s.cautions, fmt.Sprintf(
				"line %d: %s uses a limit that is unlimited, so its result does not depend on the run", e.Line, x.Text))
		}
		for _, status := range statuses {
			for n, ending := range status.Endings {
				if ending.Abnormal() && x.AccountsFor(status.Names, ending, values) {
					s.accounted[endingID{status.Names[0], n}] = true
				}
			}
		}
	}
}

// reviewEndings adds a caution for each abnormal ending that no check or step accounts for. For a refusal it
// returns an error instead, unless the case only records.
func (s *story) reviewEndings(c *lab.Case, finished bool) error {
	for _, status := range s.stage.Statuses() {
		name := status.Names[0]
		for n, ending := range status.Endings {
			switch {
			case !ending.Abnormal() || ending.Intended || s.accounted[endingID{name, n}]:
			case ending.Outcome == metric.OutcomeRefused && !c.Unjudged && finished:
				return unexpectedRefusal(name, ending.Refusal)
			case finished: // otherwise the checks that would account for it may not have been reached
				s.cautions = append(s.cautions, describeEnding(name, ending)+", and no check or step accounts for that")
			}
		}
	}
	return nil
}

func unexpectedRefusal(container, message string) error {
	return fmt.Errorf("%s was refused, and no check expects that: %s", container, message)
}

// reviewCondition adds a caution if a hold or an always outlasted a container whose ending none of the step's
// conditions names. Such a step is no error, since it asks about the end, but it may not have expected this one.
func (s *story) reviewCondition(step *lab.Step, condition check.Expectation) {
	for _, status := range s.stage.Statuses() {
		if status.Running || len(status.Endings) == 0 || !condition.Check.IsAboutEnd(status.Names) {
			continue
		}
		last := status.Endings[len(status.Endings)-1]
		anticipated := slices.ContainsFunc(step.Conditions(), func(e check.Expectation) bool {
			return e.Check.Anticipates(status.Names, last)
		})
		if !anticipated && !last.Intended {
			s.cautions = append(s.cautions, fmt.Sprintf("line %d: %s held, but %s before the step did",
				condition.Line, condition.Check.Text, describeEnding(status.Names[0], last)))
		}
	}
}

// reviewAction adds a caution if an action failed because of what looks like a typing mistake.
func (s *story) reviewAction(step *lab.Step, own Deed) {
	readsStatus := slices.ContainsFunc(step.Expect, func(e check.Expectation) bool {
		return e.Implied || slices.ContainsFunc(e.Check.Reads, func(r *check.Read) bool { return r.Name == "status" })
	})
	switch {
	case readsStatus:
	case own.notFound:
		s.cautions = append(s.cautions, fmt.Sprintf("line %d: the command ended with 127, as one does that is not found", step.Line))
	case own.Values["status"] == metric.Num(http.StatusNotFound):
		s.cautions = append(s.cautions, fmt.Sprintf("line %d: the reply was 404, and no check reads status", step.Line))
	}
}

// reviewHaste adds a caution if a case's checks read a running container's counters or peaks, though no step has
// waited for it to do anything.
func (s *story) reviewHaste(c *lab.Case) {
	waits := func(step *lab.Step) bool { return step.Verb != lab.Start && step.Verb != lab.Update }
	if len(c.Steps) == 0 || slices.ContainsFunc(c.Steps, waits) {
		return
	}
	statuses := s.stage.Statuses()
	for _, e := range c.Expectations() {
		for _, read := range e.Check.Reads {
			accumulates := read.Type == metric.Counter || read.Type == metric.Peak
			if accumulates && statusOf(statuses, read.Container).Running {
				s.cautions = append(s.cautions, fmt.Sprintf(
					"line %d: %s was read just after %s had started; add a wait or a hold", e.Line, read.Ref, read.Container))
				return
			}
		}
	}
}
