package container

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent"
	"github.com/cgrouplab/cgrouplab/harness/internal/agent/cgroupwrite"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/limits"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/backend"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/observe"
)

// errNotRunning is an error and not a rejection, since otherwise "not ok" would pass on a container that had died.
var errNotRunning = errors.New("the container is no longer running")

func (s *sandbox) BeforeStep(*lab.Step) {}

func (s *sandbox) RunStep(ctx context.Context, step *lab.Step) (observe.StepResult, error) {
	c := s.container(step.Target)
	switch step.Verb {
	case lab.Start:
		return backend.ActionResult(c.startStep(ctx))
	case lab.Stop:
		return backend.ActionResult(c.stop(ctx))
	case lab.Update:
		return backend.ActionResult(s.update(ctx, step.Changes))
	case lab.Exec:
		return c.exec(ctx, step.Args)
	case lab.Healthy:
		return c.withReadyTime(c.waitUntilHealthy(ctx, step))
	case lab.Ready:
		return c.withReadyTime(c.sendRequests(ctx, step))
	case lab.Get, lab.Load:
		if step.Command != nil {
			return c.runLoadCommand(ctx, step)
		}
		return c.sendRequests(ctx, step)
	}
	return observe.StepResult{}, fmt.Errorf("an engine cannot run a %s step", step.Verb)
}

// withReadyTime adds the time since the container's start to the result of a step that found it ready.
func (c *container) withReadyTime(r observe.StepResult, err error) (observe.StepResult, error) {
	if r.Values[metric.OK].True() {
		r.Values[metric.ReadyMS] = metric.Millis(c.sandbox.timeline.Now() - c.startedAt)
	}
	return r, err
}

// startStep starts the container, and returns a RejectedError if it was refused. The step's checks give the verdict.
func (c *container) startStep(ctx context.Context) error {
	if err := c.start(ctx); err != nil {
		return err
	}
	if refusal := c.observer.Ending().Refusal; refusal != "" {
		c.observer.MarkIntended()
		return backend.RejectedError(refusal)
	}
	return nil
}

// stop sends the image's stop signal, and SIGKILL after the stop timeout. If there is an agent, the agent sends both
// signals to the workload, so that it can take a final sample afterwards.
func (c *container) stop(ctx context.Context) error {
	if !c.running() {
		return nil // docker stop accepts that too
	}
	if c.observer.Status().Running {
		c.observer.MarkIntended()
	}
	timeout := c.stopTimeout()
	if c.spec.HasAgent() {
		timeout += c.backend.gracePeriod()
		c.send(agent.Frame{Kind: agent.Stop})
	} else {
		_ = c.handle.Signal(ctx, strconv.Itoa(c.program.stopSignal)) // it may just have ended
	}
	killTimer := time.AfterFunc(timeout, func() {
		c.observer.MarkForced()
		_ = c.handle.Signal(ctx, "KILL")
	})
	defer killTimer.Stop()
	return c.wait(ctx)
}

func (c *container) exec(ctx context.Context, args []string) (observe.StepResult, error) {
	if !c.running() {
		return observe.StepResult{}, errNotRunning
	}
	execDone := c.observer.StartExec()
	c.send(agent.Frame{Kind: agent.Exec, Data: agent.JoinArgs(args)})
	select {
	case <-execDone:
	case <-c.done:
	case <-ctx.Done():
		return observe.StepResult{}, ctx.Err()
	}
	return c.observer.FinishExec(), nil
}

// update applies the changes in order, and stops at the first that fails.
func (s *sandbox) update(ctx context.Context, changes []lab.Change) error {
	for _, change := range changes {
		var err error
		if p := s.parent(change.Target); p != nil {
			err = p.setLimits(change.Limits)
		} else {
			err = s.container(change.Target).update(ctx, change.Limits)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *container) update(ctx context.Context, l limits.Limits) error {
	if !c.running() {
		return errNotRunning
	}
	c.observer.MarkLimitsUpdated()
	if l.NeedsEngine() {
		err := c.handle.Update(ctx, l)
		if err != nil && c.backend.engine.IsRejected(ctx, err) {
			return backend.RejectedError(engine.Message(err))
		}
		if err != nil {
			return err
		}
	}
	return c.writeCgroupFiles(ctx, l)
}

func (c *container) writeCgroupFiles(ctx context.Context, l limits.Limits) error {
	files := c.backend.onDisk(l).CgroupConf
	if len(files) == 0 {
		return nil
	}
	state, err := c.handle.Inspect(ctx)
	if err != nil {
		return err
	}
	_, err = c.sandbox.helper.do(cgroupwrite.Request{Container: c.handle.ID, Pid: state.Pid, Write: files})
	return err
}
