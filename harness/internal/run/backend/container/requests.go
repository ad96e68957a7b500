package container

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent/load"
	"github.com/cgrouplab/cgrouplab/harness/internal/await"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/image"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/proc"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/backend"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/loadgen"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/observe"
)

// startLoadgen starts a load generator in the network namespace of a container that has just started. It is started
// now so that its own start is not part of any step. An error is kept for the first step that needs it.
func (c *container) startLoadgen(ctx context.Context) {
	var spec engine.Spec
	spec.Labels = c.backend.pool.Session.Labels(time.Now().Add(c.sandbox.lifetime()))
	c.reachableIn().join(&spec)
	spec.Hosts = nil // it resolves no names
	c.loadgen, c.loadgenErr = c.loadgenSidecar.startLoadgen(ctx, c.backend, "load generator", spec)
}

// startLoadgen starts the load generator's program, and waits until it is ready.
func (s *sidecar) startLoadgen(
	ctx context.Context, b *Backend, name string, spec engine.Spec,
) (*loadgen.Client, error) {
	stdout, err := s.start(ctx, b, image.Loadgen, name, spec)
	if err != nil {
		return nil, err
	}
	timeout := time.AfterFunc(b.engine.Timeout, s.stream.Close)
	defer timeout.Stop()
	return loadgen.NewClient(s.stream, stdout, b.Host().Emulated)
}

// sendRequests carries out a get step, or a load step that has a URL.
func (c *container) sendRequests(ctx context.Context, step *lab.Step) (observe.StepResult, error) {
	target, err := c.loadTarget(step)
	if err != nil {
		return observe.StepResult{}, err
	}
	stepResult, err := c.loadgen.Send(ctx, step.Request, target, c.sandbox.timeline)
	stolen := backend.CheckStolenTime(stepResult.HostCPU)
	// A load that kept its rate shows a leak as well as on a quiet host, and can take minutes to repeat.
	if stolen != nil && err == nil && stepResult.Values[metric.OK].True() && c.sandbox.spec.ChecksGrowthButNotSpeed() {
		return stepResult.WithoutLatencies(), nil
	}
	if errors.Is(err, load.ErrFellBehind) {
		c.sandbox.noteBusyHost(fmt.Errorf("the step at line %d: %w", step.Line, err))
		err = nil
	}
	c.sandbox.noteBusyHost(stolen)
	return stepResult, err
}

func (s *sandbox) CutLoad(step *lab.Step, length time.Duration) {
	if client := s.container(step.Target).loadgen; client != nil {
		client.Cut(length)
	}
}

// noteBusyHost keeps the first reason, if any, why a load's latencies cannot be trusted. The steps go on, because what
// they show of memory is still of use, and the run then ends in error. A reason that a retry may cure comes first.
func (s *sandbox) noteBusyHost(err error) {
	if s.busyDuringLoad == nil || errors.As(err, new(backend.ContentionError)) {
		s.busyDuringLoad = err
	}
}

// loadTarget returns the container as the target of a step, or an error unless it and its load generator are running.
func (c *container) loadTarget(step *lab.Step) (loadgen.Target, error) {
	if c.done == nil {
		return loadgen.Target{}, errNotRunning
	}
	// The load generator cannot join the network of a container that is exiting. Wait briefly to see whether that was
	// the cause, and if so report the exit instead.
	if c.loadgenErr != nil && !await.Closed(c.done, time.Second) {
		return loadgen.Target{}, c.loadgenErr
	}
	if !c.running() {
		return loadgen.Target{}, fmt.Errorf("%s ended before the %s: %s", step.Target, step.Verb, c.exitSummary())
	}
	return loadgen.Target{Name: step.Target, Done: c.done, ExitSummary: c.exitSummary}, nil
}

// exitSummary says how the container ended, with the last lines of its output.
func (c *container) exitSummary() string {
	summary := c.observer.Ending().String()
	if output := c.observer.Record().Output; output != "" {
		summary += "; its output ends:\n" + proc.Tail(output)
	}
	return summary
}
