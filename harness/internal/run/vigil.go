package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/check"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

const (
	// lookEvery keeps a flood of output from taking a whole CPU.
	lookEvery = 2 * time.Millisecond
	// askEvery is how often the engine is asked, by a step that reads its word.
	askEvery = 250 * time.Millisecond
)

// A vigil tries a step's conditions on every change, until one of them decides it.
type vigil struct {
	story   *story
	step    *lab.Step
	begun   time.Duration
	settled chan struct{} // closed once it is decided

	mu sync.Mutex
	// check is what decided it: a wait come true, or an always that did not hold.
	// Until then it is the wait as last tried.
	check result.Check
	// condition is the expression of check, and values is what it was evaluated on.
	condition check.Expectation
	values    metric.Values
	err       error
}

func (v *vigil) over() bool { return isClosed(v.settled) }

func (v *vigil) try() {
	v.mu.Lock()
	defer v.mu.Unlock()
	if !v.over() && v.decides() {
		close(v.settled)
	}
}

// keep waits until the step is decided, its action is done or its time is up.
func (v *vigil) keep(ctx context.Context, done <-chan error) error {
	var ask <-chan time.Time
	if v.readsEngine() {
		ask = time.Tick(askEvery)
	}
	for {
		select {
		case <-v.story.clock.changes:
			v.try()
			time.Sleep(lookEvery)
		case <-ask:
			if err := v.story.stage.Refresh(ctx); err != nil {
				return err
			}
			v.try()
		case <-v.settled:
			return nil
		case err := <-done:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// readsEngine reports whether a condition reads what no change announces. An
// action has the stage to itself, so it is asked only around one.
func (v *vigil) readsEngine() bool {

	return (v.step.Verb == lab.Wait || v.step.Verb == lab.Hold) && slices.ContainsFunc(v.step.Conditions(), func(e check.Expectation) bool {
		return slices.ContainsFunc(e.Check.Reads, func(r *check.Read) bool { return strings.HasPrefix(r.Name, "engine_") })
	})
}

// conclude gives the story the check that decided the step, and reports whether
// that ends the run. Err is what keep returned.
func (v *vigil) conclude(ctx context.Context, err error) (broken bool, _ error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	timeout, timedOut := errors.AsType[errTimeout](context.Cause(ctx))
	switch {
	case v.err != nil:
		return false, v.err
	case v.over():
	case err == nil || !timedOut:
		return false, err
	case v.step.Until == nil:
		return false, fmt.Errorf("%w ran out; raise it", timeout)
	case v.check.Verdict == result.Fail:
		v.check.Reason = "still false at " + timeout.Error()
	default:
		v.check.Reason += " by " + timeout.Error()
	}
	v.story.add(v.condition, v.check, v.values)
	return v.check.Verdict != result.Pass, nil
}

// decides evaluates the step's conditions, and reports whether one of them ends the step.
func (v *vigil) decides() bool {
	// The statuses come first, so that the values are at least as recent as any ending.
	statuses := v.story.stage.Statuses()
	v.values, v.err = v.story.stage.Look()
	if v.err != nil {
		return true
	}
	var until result.Check
	if v.step.Until != nil {
		until = v.story.judge(*v.step.Until, v.values)
	}
	for _, e := range v.step.Always {
		c := v.story.judge(e, v.values)
		if reason := interruption(v.step, e, statuses, v.begun); reason != "" && c.Verdict != result.Fail && until.Verdict != result.Pass {
			c.Verdict, c.Reason = result.Error, reason
		}
		if c.Verdict != result.Pass {
			v.condition, v.check = e, c
			return true
		}
	}
	if v.step.Until == nil {
		return false
	}
	v.condition, v.check = *v.step.Until, until
	if v.check.Verdict == result.Pass {
		return true
	}
	reason := hopeless(v.condition, v.story.complete(v.values, ""), statuses)
	if reason != "" {
		v.check.Reason = strings.TrimPrefix(v.check.Reason+"; "+reason, "; ")
	}
	return reason != ""
}
