package runner

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/cgrouplab/cgrouplab/harness/internal/check"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/observe"
)

func atLine(line int, text string) string { return fmt.Sprintf("line %d: %s", line, text) }

func (r *caseRun) caution(line int, text string) { r.cautions = append(r.cautions, atLine(line, text)) }

// cautionIfEndedEarly adds a caution if a container ended before a hold or an always did, in a way that none of the
// step's conditions names. That is not an error here, because the condition tests whether or how the container ended.
func (r *caseRun) cautionIfEndedEarly(step *lab.Step, always check.Expectation) {
	for _, status := range r.sandbox.Statuses() {
		if status.Running || len(status.Endings) == 0 || !always.Check.IsAboutEnd(status.Names) {
			continue
		}
		last := lastEnding(status)
		anticipated := slices.ContainsFunc(step.Conditions(), func(e check.Expectation) bool {
			return e.Check.Anticipates(status.Names, last)
		})
		if !anticipated && !last.Intended {
			text := fmt.Sprintf("%s held, but %s before the step did", always.Check.Text, describeEnding(status, last))
			r.caution(always.Line, text)
		}
	}
}

// cautionIfNotFound adds a caution if a step that is allowed to fail got exit code 127 or HTTP status 404. A mistyped
// command or URL gives those, and would pass a check such as "not ok".
func (r *caseRun) cautionIfNotFound(step *lab.Step, stepResult observe.StepResult) {
	for _, e := range step.Expect {
		readsStatus := slices.ContainsFunc(e.Check.Reads, func(read *check.Read) bool {
			return read.Name == metric.HTTPStatus
		})
		if e.Implied || readsStatus {
			return
		}
	}
	if stepResult.NotFound {
		r.caution(step.Line, "the command ended with 127, as one does that is not found")
	}
	if stepResult.Values[metric.HTTPStatus] == metric.Num(http.StatusNotFound) {
		r.caution(step.Line, "the reply was 404, and no check reads status")
	}
}

// cautionIfReadTooEarly adds a caution if checks read a running container's counters or peaks, though no step has
// given it time to do anything.
func (r *caseRun) cautionIfReadTooEarly() {
	takesTime := func(step *lab.Step) bool { return step.Verb != lab.Start && step.Verb != lab.Update }
	if len(r.spec.Steps) == 0 || slices.ContainsFunc(r.spec.Steps, takesTime) {
		return
	}
	statuses := r.sandbox.Statuses()
	for _, e := range r.spec.Expectations() {
		for _, read := range e.Check.Reads {
			if read.Accumulates() && statusOf(statuses, read.Container).Running {
				const format = "%s was read just after %s had started; add a wait or a hold"
				r.caution(e.Line, fmt.Sprintf(format, read.Ref, read.Container))
				return
			}
		}
	}
}
