package container

import (
	"context"
	"fmt"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/await"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/backend"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/observe"
)

// targetEndDelay is how long after a command has failed it may become known that its target had ended.
const targetEndDelay = 200 * time.Millisecond

// A loadCommand is the container of a load step's command. It runs under the agent as the case's containers do, which
// gives it a deadline and tells its CPU time, but none of its metrics or events reach the record.
type loadCommand struct {
	*container
	// startedAt is when it was started, on the case's timeline.
	startedAt time.Duration
}

// runLoadCommand carries out a load step that has a command, with the container as its target.
func (c *container) runLoadCommand(ctx context.Context, step *lab.Step) (observe.StepResult, error) {
	target, err := c.loadTarget(step)
	if err == nil {
		err = c.loadgen.WaitForPort(ctx, target, step.Command.Port, c.otherPorts)
	}
	if err != nil {
		return observe.StepResult{}, err
	}
	command, err := c.startLoadCommand(ctx, step.Command.Container)
	if err == nil {
		select {
		case <-command.done:
		case <-c.done:
		case <-ctx.Done():
			command.kill(ctx)
			return observe.StepResult{}, ctx.Err()
		}
	}
	if err != nil || command.observer.Ending().Outcome != metric.OutcomeCompleted {
		await.Closed(c.done, targetEndDelay)
	}
	// A command may exit with 0 although its target has just ended. A sample finds that out.
	if err := c.sample(ctx); err != nil {
		return observe.StepResult{}, err
	}
	if !c.running() {
		command.kill(ctx)
		return observe.NewStepResult(false, step.Target+" ended during the load: "+c.exitSummary()), nil
	}
	if err != nil {
		return observe.StepResult{}, fmt.Errorf("the load's command: %w", err)
	}
	if window, sampled := command.observer.HostCPU(); sampled {
		c.sandbox.noteBusyHost(backend.CheckStolenTime(window))
	}
	return command.result(step.Command.Captures)
}

// startLoadCommand starts a command in the container's network. The sandbox removes it with everything else, so that
// the engine's work is not part of the step.
func (c *container) startLoadCommand(ctx context.Context, spec *lab.Container) (command loadCommand, err error) {
	command = loadCommand{
		container: &container{
			sandbox: c.sandbox, backend: c.backend, spec: spec, network: c.reachableIn(),
			observer: observe.New(backend.ObserverConfig(spec), observe.NewTimeline()),
		},
		startedAt: c.sandbox.timeline.Now(),
	}
	c.sandbox.loadCommands = append(c.sandbox.loadCommands, command)
	if command.program, err = c.backend.program(ctx, spec); err != nil {
		return command, err
	}
	if err := command.start(ctx); err != nil {
		return command, err
	}
	if refusal := command.observer.Ending().Refusal; refusal != "" {
		return command, backend.RejectedError(refusal)
	}
	return command, nil
}

// kill ends the command if it is running. If that fails, its removal ends it.
func (l loadCommand) kill(ctx context.Context) {
	if l.running() {
		_ = l.handle.Signal(context.WithoutCancel(ctx), "KILL")
	}
}

// result returns the result of a command that has ended. One that could not run, or that ran out of its own memory or
// time, is an error, because it says nothing of the target.
func (l loadCommand) result(captures []string) (observe.StepResult, error) {
	if err := l.observer.Err(); err != nil {
		return observe.StepResult{}, fmt.Errorf("the load's command: %w", err)
	}
	values, ending := l.observer.Values(), l.observer.Ending()
	switch {
	case values[metric.OOMKills].Float() > 0 || ending.Outcome == metric.OutcomeOOMKilled:
		return observe.StepResult{}, fmt.Errorf("the load's command ran out of its own memory limit of %s; "+
			"give it less to do at once", l.spec.Limits.Memory.Text)
	case ending.Outcome == metric.OutcomeTimedOut:
		return observe.StepResult{}, fmt.Errorf("the load's command %s; raise the case's timeout", l.exitSummary())
	}
	stdout, stderr := values[metric.Stdout], values[metric.Stderr]
	r := observe.NewStepResult(ending.Outcome == metric.OutcomeCompleted, stdout.String()+stderr.String())
	if stdout.IsZero() || stderr.IsZero() {
		delete(r.Values, metric.StepOutput) // it was too long to keep
	}
	r.Excerpt = l.observer.Record().Output
	r.Values[metric.Status] = ending.ExitCode
	for _, name := range captures {
		if value := values["reported."+name]; !value.IsZero() {
			r.Values[name] = value
		}
	}
	return r, nil
}
