package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/await"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab/check"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

const (
	// minEvaluationInterval limits the CPU time spent on conditions when a workload prints without pause.
	minEvaluationInterval = 2 * time.Millisecond
	// enginePollInterval is how often to inspect the container when a condition reads an engine_* metric.
	enginePollInterval = 250 * time.Millisecond
)

// A conditionWaiter evaluates a step's wait, hold and always expressions whenever a metric changes, until one of them
// ends the step.
type conditionWaiter struct {
	run   *stepRunner
	step  *lab.Step
	start time.Duration
	// done is closed once a condition has ended the step.
	done chan struct{}

	mu sync.Mutex
	// condition is the one that ended the step or, until then, the step's wait. checked is its latest result, and
	// values is what it was evaluated on.
	condition check.Expectation
	checked   result.Check
	values    metric.Values
	err       error
	// always has an entry for each of the step's Always.
	always []alwaysState
}

func newConditionWaiter(run *stepRunner, step *lab.Step, start time.Duration) *conditionWaiter {
	return &conditionWaiter{
		run: run, step: step, start: start, done: make(chan struct{}), always: make([]alwaysState, len(step.Always)),
	}
}

func (w *conditionWaiter) isDone() bool { return await.Closed(w.done, 0) }

// evaluate evaluates the conditions on the latest values. It may be called from any goroutine.
func (w *conditionWaiter) evaluate() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.isDone() {
		return
	}
	stepOver := w.evaluateLocked()
	if stepOver {
		close(w.done)
	}
}

// evaluateLocked evaluates the conditions and stores the result. It reports whether the step is over: an always does
// not hold, or the wait is true or can no longer become so. The caller must hold w.mu.
func (w *conditionWaiter) evaluateLocked() bool {
	// The statuses come first, so that the values are at least as recent as any ending.
	statuses := w.run.sandbox.Statuses()
	snapshotAt := w.run.timeline.Now()
	w.values, w.err = w.run.sandbox.Snapshot()
	if w.err != nil {
		return true
	}
	until := w.step.Until
	if until != nil {
		w.condition, w.checked = *until, w.run.evaluate(*until, w.values)
	}
	lagging := until != nil && w.setErrorIfLagging(snapshotAt)
	cameTrue := until != nil && w.checked.Verdict == result.Pass
	for i, always := range w.step.Always {
		checked := w.evaluateAlways(i, w.values, snapshotAt)
		if !cameTrue {
			setErrorIfContainerEnded(&checked, w.step, always, statuses, w.start)
		}
		if checked.Verdict != result.Pass {
			w.condition, w.checked = always, checked
			return true
		}
	}
	if until == nil || cameTrue || lagging {
		return cameTrue
	}
	reason := whyUnreachable(*until, w.run.withFixed(w.values, ""), statuses)
	if reason == "" {
		return false
	}
	if w.checked.Reason != "" {
		w.checked.Reason += "; "
	}
	w.checked.Reason += reason
	return true
}

// setErrorIfLagging keeps a wait from passing on a value from before an end or a restart that is already known, such as
// the output of the previous start. It reports whether it has done so. The caller must hold w.mu.
func (w *conditionWaiter) setErrorIfLagging(snapshotAt time.Duration) bool {
	if w.checked.Verdict != result.Pass {
		return false
	}
	lagging, _ := w.run.laggingReads(*w.step.Until, snapshotAt)
	for _, name := range lagging {
		if !w.checked.Seen[name].IsZero() {
			w.checked.Verdict, w.checked.Reason = result.Error, name+" "+laggedBehind
			return true
		}
	}
	return false
}

// wait returns when a condition has ended the step, its action is over, or ctx has ended.
func (w *conditionWaiter) wait(ctx context.Context, actionDone <-chan error) error {
	var pollEngine <-chan time.Time
	if w.needsEnginePolling() {
		pollEngine = time.Tick(enginePollInterval)
	}
	for {
		select {
		case <-w.run.timeline.Changed():
			w.evaluate()
			time.Sleep(minEvaluationInterval)
		case <-pollEngine:
			if err := w.run.sandbox.Sample(ctx); err != nil {
				return err
			}
			w.evaluate()
		case <-w.done:
			return nil
		case err := <-actionDone:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// needsEnginePolling reports whether a condition reads an engine_* metric, which only Sample updates. A sandbox cannot
// take a sample while it runs an action, so only a wait or a hold polls.
func (w *conditionWaiter) needsEnginePolling() bool {
	if w.step.Verb != lab.Wait && w.step.Verb != lab.Hold {
		return false
	}
	fromEngine := func(read *check.Read) bool { return strings.HasPrefix(read.Name, "engine_") }
	return slices.ContainsFunc(w.step.Conditions(), func(e check.Expectation) bool {
		return slices.ContainsFunc(e.Check.Reads, fromEngine)
	})
}

// finish records the condition that ended the step, if one did, and reports whether it failed. A timeout is a failed
// check for a wait, and an error for any other step. waitErr is the error that the wait method returned.
func (w *conditionWaiter) finish(ctx context.Context, waitErr error) (failed bool, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err != nil {
		return false, w.err
	}
	if !w.isDone() {
		timeout, timedOut := errors.AsType[timeoutError](context.Cause(ctx))
		switch {
		case waitErr == nil || !timedOut:
			return false, waitErr
		case w.step.Until == nil:
			return false, fmt.Errorf("%w ran out; raise it", timeout)
		case w.checked.Verdict == result.Fail:
			w.checked.Reason = "still false at " + timeout.Error()
		default:
			w.checked.Reason += " by " + timeout.Error()
		}
	}
	w.run.addCheck(w.condition, w.checked, w.values)
	return w.checked.Verdict != result.Pass, nil
}
