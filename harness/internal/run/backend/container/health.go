package container

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/await"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/observe"
)

// A container is healthy once its check has passed healthPasses times in a row, healthInterval apart. One pass would
// not do, since a database may answer briefly while it initialises, and then restart.
const (
	healthPasses   = 3
	healthInterval = 400 * time.Millisecond
)

// healthCommand returns the command that a healthy step runs, or nil if neither the lab nor the image has one.
func healthCommand(step *lab.Step, img engine.Image) []string {
	switch {
	case step.Args != nil:
		return step.Args
	case img.Healthcheck == nil || len(img.Healthcheck.Test) < 2:
		return nil
	case img.Healthcheck.Test[0] == "CMD-SHELL":
		return []string{"/bin/sh", "-c", img.Healthcheck.Test[1]}
	}
	return img.Healthcheck.Test[1:]
}

// requireHealthchecks returns an error if a healthy step has no command to run.
func (b *Backend) requireHealthchecks(ctx context.Context, c *lab.Case) error {
	for _, spec := range c.Containers {
		for _, step := range c.Steps {
			if step.Verb != lab.Healthy || step.Target != spec.Name() {
				continue
			}
			p, err := b.program(ctx, spec)
			if err != nil {
				return err
			}
			if healthCommand(step, p.image) == nil {
				return fmt.Errorf("the step at line %d waits until %s is healthy, and its image %s has no "+
					"HEALTHCHECK; give it a command under healthcheck", step.Line, step.Target, spec.Image)
			}
		}
	}
	return nil
}

// hasHealthyStep reports whether a step waits until the container is healthy.
func (c *container) hasHealthyStep() bool {
	return slices.ContainsFunc(c.sandbox.spec.Steps, func(step *lab.Step) bool {
		return step.Verb == lab.Healthy && step.Target == c.spec.Name()
	})
}

// waitUntilHealthy carries out a healthy step. It runs the check as an exec step would, so none runs after the step.
func (c *container) waitUntilHealthy(stepCtx context.Context, step *lab.Step) (observe.StepResult, error) {
	if c.done == nil {
		return observe.StepResult{}, errNotRunning
	}
	// Give up before the step does, so as to say why.
	deadline, _ := stepCtx.Deadline()
	left := time.Until(deadline)
	timeout := left - min(left/10, time.Second)
	ctx, cancel := context.WithTimeout(stepCtx, timeout)
	defer cancel()

	last := "no check ended"
	for passes := 0; c.running() && ctx.Err() == nil; await.Closed(c.done, healthInterval) {
		r, err := c.exec(ctx, healthCommand(step, c.program.image))
		if err != nil || !c.running() {
			break
		}
		if result.IsNotRunCode(r.Values[metric.Status]) {
			return observe.StepResult{}, fmt.Errorf("the health check of %s was not found: %s", step.Target, r.Excerpt)
		}
		if r.Values[metric.OK].True() {
			passes++
			last = fmt.Sprintf("its check had passed only %d of %d times", passes, healthPasses)
		} else {
			passes = 0
			last = fmt.Sprintf("its last check failed, and printed %q", r.Excerpt)
		}
		if passes == healthPasses {
			return r, nil
		}
		if time.Until(deadline) < 2*healthInterval {
			break
		}
	}
	if !c.running() {
		return observe.NewStepResult(false, step.Target+" ended before it was healthy: "+c.exitSummary()), nil
	}
	text := fmt.Sprintf("%s was not healthy within %v: %s", step.Target, left.Round(time.Second), last)
	return observe.NewStepResult(false, text), stepCtx.Err()
}
