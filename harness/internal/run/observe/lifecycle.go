package observe

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/proc"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// EngineState is what an engine or a kubelet says of a container.
type EngineState struct {
	Ended     bool
	ExitCode  int
	OOMKilled bool
	Pid       int
	// Memory is the container's memory limit, or 0 if it has none.
	Memory int64
}

// A Status says whether a container is running, and how each of its starts has ended.
type Status struct {
	// Names are the ways in which checks refer to the container. The first is for messages.
	Names   []string
	Running bool
	// Final says that none of the container's metrics will change, unless a step starts it.
	Final   bool
	Endings []result.Ending
	// HadOOMKill is set by a cluster, whose snapshots have a container's OOM kills only if the case reads them.
	HadOOMKill bool
}

// Started says that the engine has started the container. goVersion is "" unless the harness built the
// program from a package.
func (o *Observer) Started(warnings []string, goVersion string) {
	o.timeline.Event(o.config.Name + " started")
	o.update(func() {
		o.status.started, o.startedAt = true, o.timeline.Now()
		o.warnings = warnings
		if goVersion != "" {
			o.info[metric.GoVersion] = metric.Str(goVersion)
		}
	})
}

// Refused says that the engine or the kernel has rejected one of the container's limits.
func (o *Observer) Refused(message string) {
	o.timeline.Event(o.config.Name + " was refused")
	o.update(func() { o.status.refusal, o.status.endedAt = message, o.timeline.Now() })
}

// Inspected records the engine's state of a container that is running.
func (o *Observer) Inspected(state EngineState) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.status.engine.Ended {
		o.status.engine, o.status.inspected = state, true
	}
}

// Ended records the engine's state of a container whose output has ended, or the error in getting that state.
func (o *Observer) Ended(state EngineState, err error) {
	o.update(func() {
		o.output.close()
		o.status.engine, o.status.inspected = state, err == nil
		o.status.endedAt = cmp.Or(o.status.endedAt, o.timeline.Now())
		o.err = cmp.Or(o.err, err, o.checkExitCode(state.ExitCode))
	})
	o.timeline.Event(o.config.Name + " ended: " + o.Ending().String())
}

// checkExitCode returns an error if the engine's exit code differs from the one that the agent reported. The exit code
// of SIGKILL is always accepted, since that signal can end the agent at any moment.
func (o *Observer) checkExitCode(code int) error {
	exit := o.status.exit
	switch {
	case code == result.ExitKilled:
	case exit != nil && exit.status.ExitCode() != code:
		return fmt.Errorf("the agent saw exit code %d, and the engine %d", exit.status.ExitCode(), code)
	case exit == nil && o.config.HasAgent:
		return fmt.Errorf("the agent ended early, with code %d:\n%s", code, proc.Tail(o.agentStderr.String()))
	}
	return nil
}

// MarkIntended says that the container's end is no error: a stop step caused it, or a start step was refused.
func (o *Observer) MarkIntended() { o.update(func() { o.status.intended = true }) }

// MarkTimedOut says that the harness is about to kill the container, at its deadline.
func (o *Observer) MarkTimedOut() { o.update(func() { o.status.timedOut = true }) }

// MarkForced says that the harness is about to kill the container, because a stop has taken too long.
func (o *Observer) MarkForced() { o.update(func() { o.status.forced = true }) }

// MarkOOMUnknown says that neither an agent nor the engine could report an OOM kill in this container.
func (o *Observer) MarkOOMUnknown() { o.update(func() { o.status.oomUnknown = true }) }

// Ending returns how the container's latest start ended, or the zero Ending if it has not.
func (o *Observer) Ending() result.Ending {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.ending()
}

func (o *Observer) ending() result.Ending { return o.status.ending(&o.stats, o.config.HasAgent) }

func (o *Observer) allEndings() []result.Ending {
	endings := slices.Clone(o.endings)
	if o.status.ended() {
		endings = append(endings, o.ending())
	}
	return endings
}

// Status returns the container's current status.
func (o *Observer) Status() Status {
	o.mu.Lock()
	defer o.mu.Unlock()
	return Status{
		Names:   []string{o.config.Name},
		Running: o.status.running(),
		Final:   !o.status.started || o.status.engine.Ended,
		Endings: o.allEndings(),
	}
}
