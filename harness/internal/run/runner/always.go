package runner

import (
	"maps"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/lab/check"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/backend"
)

// An alwaysState is what a step remembers of one hold or always from one evaluation to the next.
type alwaysState struct {
	// doubt is the first result that held at a reading, but may not have held since the reading before. It does not end
	// the step, because a later reading may show a plain failure.
	doubt *result.Check
	// postponed holds, for each moment at which some of the condition's values lagged, those that did not.
	postponed []metric.Values
}

// laggingReads returns the names in a condition whose values have lagged behind others since a time, and whether the
// condition's values are therefore of different ages.
func (r *caseRun) laggingReads(e check.Expectation, since time.Duration) (lagging []string, mixed bool) {
	sandbox, canLag := r.sandbox.(backend.LagReporter)
	if !canLag {
		return nil, false
	}
	type source struct{ fromAPI, lags bool }
	sources := map[source]bool{}
	for _, read := range e.Check.Reads {
		if read.Fixed {
			continue
		}
		name := read.Ref.String()
		lags := sandbox.Lagging(name, since)
		sources[source{read.FromAPI, lags}] = true
		if lags {
			lagging = append(lagging, name)
		}
	}
	return lagging, lagging != nil && len(sources) > 1
}

// evaluateAlways evaluates the step's ith hold or always on a snapshot. If that has values of different ages, the
// current ones are kept, and judged when the others have caught up. The caller must hold w.mu.
func (w *conditionWaiter) evaluateAlways(i int, values metric.Values, snapshotAt time.Duration) result.Check {
	always, state := w.step.Always[i], &w.always[i]
	lagging, mixed := w.run.laggingReads(always, snapshotAt)
	if !mixed {
		return w.evaluateWithPostponed(i, values)
	}
	current := maps.Clone(values)
	for _, name := range lagging {
		delete(current, name)
	}
	state.postponed = append(state.postponed, current)
	return result.Check{Check: always.Check.Text, Line: always.Line, Condition: true, Verdict: result.Pass}
}

// evaluateWithPostponed evaluates the ith hold or always on values of one age, and first for each postponed moment.
func (w *conditionWaiter) evaluateWithPostponed(i int, values metric.Values) result.Check {
	always, state := w.step.Always[i], &w.always[i]
	values = w.run.withFixed(values, "")
	moments := append(state.postponed, nil)
	state.postponed = nil
	var checked result.Check
	for _, earlier := range moments {
		then := values
		if earlier != nil {
			then = maps.Clone(values)
			maps.Copy(then, earlier)
		}
		checked = always.Evaluate(then)
		if checked.Verdict != result.Pass {
			return checked
		}
	}
	if since := always.EvaluateSincePreviousReading(values); state.doubt == nil && since.Verdict != result.Pass {
		state.doubt = &since
	}
	return checked
}

// evaluateAlwaysAtEnd returns the result of the ith hold or always over the whole step, given values that do not lag.
func (w *conditionWaiter) evaluateAlwaysAtEnd(i int, values metric.Values) result.Check {
	w.mu.Lock()
	defer w.mu.Unlock()
	checked := w.evaluateWithPostponed(i, values)
	if doubt := w.always[i].doubt; doubt != nil && checked.Verdict == result.Pass {
		return *doubt
	}
	return checked
}
