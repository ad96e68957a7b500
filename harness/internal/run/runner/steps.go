package runner

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab/check"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/backend"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/observe"
)

// A stepRunner runs a case's steps in order, and evaluates their checks.
type stepRunner struct {
	*caseRun
	sandbox backend.StepRunner
	// loadStart is when the step of earlyEnd began.
	loadStart time.Duration
	// isPastStart says that a step has run that neither starts a container nor waits for one to be ready.
	isPastStart bool
	// awaited is the set of containers that a step has waited for.
	awaited map[string]bool
}

// A timeoutError is the cause of a step's context ending: the timeout of its scope, "step" or "case".
type timeoutError struct {
	scope   string
	timeout time.Duration
}

func (e timeoutError) Error() string {
	return fmt.Sprintf("the %s's timeout of %v", e.scope, e.timeout)
}

func (timeoutError) Unwrap() error { return backend.ErrTimeout }

// runSteps runs the steps until one fails, and reports whether all of them ran.
func (r *stepRunner) runSteps(ctx context.Context) (finished bool, err error) {
	for i := 0; i < len(r.spec.Steps); {
		step, start, firstCheck := r.spec.Steps[i], r.timeline.Now(), len(r.checks)
		r.log.Debug("start step", "step", i+1, "verb", step.Verb, "line", step.Line)
		stepResult, err := r.runStep(ctx, step)
		checks := r.checks[firstCheck:]

		event := stepEvent(i+1, step, stepResult, start, r.timeline.Now())
		event.Verdict, _ = check.Worst(checks)
		if err != nil {
			event.Verdict = result.Error
		}
		r.timeline.Add(event)
		if err != nil {
			return false, fmt.Errorf("the step at line %d: %w", step.Line, err)
		}
		if slices.ContainsFunc(checks, stopsSteps) {
			return false, nil
		}
		i = r.nextStep(i, start)
	}
	return true, nil
}

// stopsSteps reports whether a check's result stops the steps. A check with at_least may fail in some repeats.
func stopsSteps(c result.Check) bool {
	return c.Verdict == result.Error || c.Verdict == result.Fail && c.AtLeast == 0
}

func stepEvent(number int, step *lab.Step, stepResult observe.StepResult, start, end time.Duration) result.Event {
	event := result.Event{
		AtMS: metric.Millis(start).Float(), ElapsedMS: metric.Millis(end - start).Float(),
		Text: step.Text, Step: number, Name: step.Name, Line: step.Line,
		Output: stepResult.Excerpt, Samples: stepResult.Samples, Endpoints: stepResult.Endpoints,
	}
	if step.For > 0 {
		event.Text += fmt.Sprint(" for ", step.For)
	}
	if stepResult.Samples != nil {
		event.Target = step.Target
	}
	return event
}

// runStep takes a sample, performs the step, takes another, and evaluates the step's checks. They see gauges from the
// second sample, and each counter's increase as valuesOfStep gives it.
func (r *stepRunner) runStep(ctx context.Context, step *lab.Step) (observe.StepResult, error) {
	before, err := r.sample(ctx, step)
	if err != nil {
		return observe.StepResult{}, err
	}
	r.sandbox.BeforeStep(step)
	if step.Verb == lab.Load {
		r.timeline.MarkLoad()
	}
	start := r.timeline.Now()
	waiter := newConditionWaiter(r, step, start)
	stepResult, conditionFailed, err := r.perform(ctx, step, waiter)
	if err != nil || conditionFailed {
		return observe.StepResult{}, err
	}
	end := r.timeline.Now()
	// Look for stale metrics before the next sample refreshes them.
	stale := r.staleReads(step, start)
	after, err := r.sample(context.WithoutCancel(ctx), step)
	if err != nil {
		return observe.StepResult{}, err
	}
	firstCheck := len(r.checks)
	for i := range step.Always {
		r.checkAlwaysAtEnd(waiter, i, after, stale)
	}

	ofStepAlone := countersSince(before, after)
	values := r.valuesOfStep(step, ofStepAlone, after)
	maps.Copy(values, stepResult.Values)
	values[metric.ElapsedMS], values[metric.AtMS] = metric.Millis(end-start), metric.Millis(end)
	if step.Name != "" {
		backend.AddQualified(r.fixed, step.Name, values)
		backend.AddQualified(r.stepValues, step.Name, values)
		r.stepValues[step.Name+".output"] = metric.Str(stepResult.Excerpt)
	}
	for _, e := range step.Expect {
		if e.Implied {
			r.addActionCheck(step, e, r.findDisruption(step, start, ofStepAlone), values, after)
		} else {
			r.addCheck(e, r.evaluate(e, values), values)
		}
	}
	if !slices.ContainsFunc(r.checks[firstCheck:], stopsSteps) {
		r.addErrorIfNotFound(step, stepResult)
	}
	return stepResult, nil
}

func (r *stepRunner) sample(ctx context.Context, step *lab.Step) (metric.Values, error) {
	if err := r.sandbox.Sample(ctx); err != nil {
		return nil, err
	}
	return r.snapshot(ctx, step)
}

// perform carries out a step while a conditionWaiter watches its conditions. It reports whether one of them failed.
func (r *stepRunner) perform(
	ctx context.Context, step *lab.Step, waiter *conditionWaiter,
) (stepResult observe.StepResult, conditionFailed bool, err error) {
	if step.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, step.Timeout, timeoutError{"step", step.Timeout})
		defer cancel()
	}
	stepResult = observe.NewStepResult(true, "")
	stopListening := r.timeline.OnSample(waiter.evaluate)
	defer stopListening()
	waiter.evaluate()
	if !waiter.isDone() {
		actionDone, cancelAction := r.startAction(ctx, step, &stepResult)
		err = waiter.wait(ctx, actionDone)
		cancelAction()
	}
	conditionFailed, err = waiter.finish(ctx, err)
	return stepResult, conditionFailed, err
}

// startAction starts a step's action, and returns a channel that receives the action's error when it ends. For a hold
// the action is a timer. A wait has none, so its channel never receives. Read stepResult only after calling cancel.
func (r *stepRunner) startAction(
	ctx context.Context, step *lab.Step, stepResult *observe.StepResult,
) (done <-chan error, cancel func()) {
	errs := make(chan error, 1)
	switch step.Verb {
	case lab.Wait:
		return errs, func() {}
	case lab.Hold:
		timer := time.AfterFunc(step.For, func() { errs <- nil })
		return errs, func() { timer.Stop() }
	}
	ctx, cancelContext := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() {
		var err error
		*stepResult, err = r.act(ctx, step)
		errs <- err
	})
	return errs, func() {
		cancelContext()
		running.Wait()
	}
}

// checkAlwaysAtEnd records the result of a step's ith hold or always, which has not failed during the step.
func (r *stepRunner) checkAlwaysAtEnd(waiter *conditionWaiter, i int, values metric.Values, stale []string) {
	step, start, always := waiter.step, waiter.start, waiter.step.Always[i]
	checked := waiter.evaluateAlwaysAtEnd(i, values)
	for _, name := range stale {
		if checked.Verdict == result.Pass && !checked.Seen[name].IsZero() {
			checked.Verdict, checked.Reason = result.Error, name+" was not measured afresh during the hold"
		}
	}
	// A wait has already succeeded at this point, so it does not matter if a container has just ended.
	if step.Verb != lab.Wait {
		setErrorIfContainerEnded(&checked, step, always, r.sandbox.Statuses(), start)
		r.setErrorIfOutlasted(&checked, step, always)
	}
	r.addCheck(always, checked, values)
}

// staleReads returns the metrics in a hold's conditions that have not been measured since it started.
func (r *stepRunner) staleReads(step *lab.Step, start time.Duration) []string {
	if step.Verb != lab.Hold {
		return nil
	}
	var names []string
	for _, always := range step.Always {
		for _, read := range always.Check.Reads {
			name := read.Ref.String()
			if r.sandbox.Stale(name, start) {
				names = append(names, name)
			}
		}
	}
	return names
}

// valuesOfStep returns the values that a step's checks see. At the beginning of a case, the first wait for a container
// counts from that container's start, because chance decides how much of the start comes before the first sample.
func (r *stepRunner) valuesOfStep(step *lab.Step, ofStepAlone, after metric.Values) metric.Values {
	waitsForStart := step.Verb == lab.Ready || step.Verb == lab.Healthy
	r.isPastStart = r.isPastStart || !waitsForStart && step.Verb != lab.Start
	values := maps.Clone(ofStepAlone)
	if !waitsForStart || r.isPastStart || r.awaited[step.Target] {
		return values
	}
	r.awaited[step.Target] = true
	for name, total := range after {
		m, _ := metric.Describe(name)
		short, qualified := r.spec.ValueName(step.Target, m.Name), step.Target+"."+m.Name
		if slices.Contains([]string{short, qualified, metric.Highest(short), metric.Highest(qualified)}, name) {
			values[name] = total
		}
	}
	return values
}

// countersSince returns the values after a step, with counters for that step alone. If a container was running before
// the step and one of its counters was not measured then, its increase is unknown and it is left out.
func countersSince(before, after metric.Values) metric.Values {
	values := maps.Clone(after)
	for name, v := range after {
		m, _ := metric.Describe(name)
		if m.Type != metric.Counter {
			continue
		}
		ownerPrefix := strings.TrimSuffix(name, m.Name)
		if before[name].IsZero() && before[ownerPrefix+metric.Running].True() {
			delete(values, name)
		} else {
			values[name] = metric.Round(v.Float() - before[name].Float())
		}
	}
	return values
}
