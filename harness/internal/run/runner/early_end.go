package runner

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/await"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/backend"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/observe"
)

// askToEnd reports whether the long load may end at a length, and notes that in the timeline.
func (r *stepRunner) askToEnd(length time.Duration) bool {
	values, err := r.sandbox.Snapshot()
	if err != nil || !r.earlyEnd.MayEnd(values, length) { // the step itself reports such an error
		return false
	}
	r.timeline.Add(result.Event{
		AtMS: metric.Millis(r.timeline.Now()).Float(), Text: fmt.Sprintf("the load has shown enough after %v", length),
	})
	return true
}

// act carries out a step's action, and cuts it if it is a long load of requests that has shown enough.
func (r *stepRunner) act(ctx context.Context, step *lab.Step) (observe.StepResult, error) {
	cutter, canCut := r.sandbox.(backend.LoadCutter)
	if !canCut || r.earlyEnd.Lengths == nil || step != r.spec.Steps[r.earlyEnd.Step] || step.Request.Rate == 0 {
		return r.sandbox.RunStep(ctx, step)
	}
	start, done := time.Now(), make(chan struct{})
	var asking sync.WaitGroup
	defer asking.Wait()
	defer close(done)
	asking.Go(func() {
		for _, length := range r.earlyEnd.Lengths {
			if await.Closed(done, time.Until(start.Add(length))) {
				return
			}
			if r.askToEnd(length) {
				cutter.CutLoad(step, length)
				return
			}
		}
	})
	staged := *step
	staged.Request.Stages = r.earlyEnd.Lengths
	return r.sandbox.RunStep(ctx, &staged)
}

// nextStep returns the index of the step to run after one that began at a time and has just ended. It leaves out the
// remaining repeats of a long load that has shown enough.
func (r *stepRunner) nextStep(i int, began time.Duration) int {
	first, last := r.earlyEnd.Step, r.earlyEnd.Step+r.earlyEnd.Repeats
	if i == first {
		r.loadStart = began
	}
	if i < first || i >= last {
		return i + 1
	}
	for len(r.earlyEnd.Lengths) > 0 && r.loadStart+r.earlyEnd.Lengths[0] <= r.timeline.Now() {
		if r.askToEnd(r.earlyEnd.Lengths[0]) {
			return last + 1
		}
		r.earlyEnd.Lengths = r.earlyEnd.Lengths[1:]
	}
	return i + 1
}
