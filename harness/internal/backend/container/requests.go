package container

import (
	"context"
	"fmt"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/await"
	"github.com/cgrouplab/cgrouplab/harness/internal/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/image"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/loadgen"
	"github.com/cgrouplab/cgrouplab/harness/internal/observe"
	"github.com/cgrouplab/cgrouplab/harness/internal/proc"
	"github.com/cgrouplab/cgrouplab/harness/internal/session"
)

// startLoadgen starts a load generator in the network namespace of a container that has just started. It is started
// now so that its own start is not part of any step. An error is kept for the first step that needs it.
func (c *container) startLoadgen(ctx context.Context) {
	labels := c.backend.pool.Session.Labels(time.Now().Add(c.sandbox.lifetime()))
	labels[session.LoadgenLabel] = c.handle.ID
	spec := engine.Spec{NetworkOf: c.handle.ID, Labels: labels}
	stdout, err := c.loadgenSidecar.start(ctx, c.backend, image.Loadgen, "load generator", spec)
	if err != nil {
		c.loadgenErr = err
		return
	}
	stream := c.loadgenSidecar.stream
	timeout := time.AfterFunc(c.backend.engine.Timeout, stream.Close)
	defer timeout.Stop()
	c.loadgen, c.loadgenErr = loadgen.NewClient(stream, stdout, c.backend.Host().Emulated)
}

// sendRequests carries out a get or a load step.
func (c *container) sendRequests(ctx context.Context, step *lab.Step) (observe.StepResult, error) {
	if c.done == nil {
		return observe.StepResult{}, errNotRunning
	}
	// The load generator cannot join the network of a container that is exiting. Wait briefly to see whether that was
	// the cause, and if so report the exit instead.
	if c.loadgenErr != nil && !await.Closed(c.done, time.Second) {
		return observe.StepResult{}, c.loadgenErr
	}
	if !c.running() {
		return observe.StepResult{}, fmt.Errorf("%s ended before the %s: %s", step.Target, step.Verb, c.exitSummary())
	}
	target := loadgen.Target{Name: step.Target, Done: c.done, ExitSummary: c.exitSummary}
	return c.loadgen.Send(ctx, step.Request, target, c.sandbox.timeline)
}

// exitSummary says how the container ended, with the last lines of its output.
func (c *container) exitSummary() string {
	summary := c.observer.Ending().String()
	if output := c.observer.Record().Output; output != "" {
		summary += "; its output ends:\n" + proc.Tail(output)
	}
	return summary
}
