// Package backend defines the interface between the runner and the places where cases run. It also holds what their
// implementations share. Those are in the directories below it: container, cluster and pod.
package backend

import (
	"context"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/observe"
)

// A Backend is a place where cases run, such as an engine or a cluster.
type Backend interface {
	// Host returns what is known of the host before any case has run.
	Host() result.Host
	// Parallelism returns how many cases it can run at once.
	Parallelism() int
	// Prepare builds and loads what a case needs, so that this does not count towards the case's time. It returns a
	// SkipError if the case cannot run here.
	Prepare(ctx context.Context, c *lab.Case) error
	// NewSandbox returns a sandbox for one run of a case. Its timeline has just started.
	NewSandbox(ctx context.Context, c *lab.Case) (Sandbox, error)
}

// A Sandbox holds the containers of one run of a case.
type Sandbox interface {
	Timeline() *observe.Timeline
	// Host returns the host's facts. Some are known only once something has run.
	Host() result.Host
	// Start starts everything that no step starts.
	Start(ctx context.Context) error
	// Wait waits until everything has ended and been measured. It is for a case without steps.
	Wait(ctx context.Context) error
	// Snapshot returns the latest metrics, named as checks name them, with counters as totals. It also returns an
	// error if they cannot be trusted.
	Snapshot() (metric.Values, error)
	// Statuses returns the status of each container.
	Statuses() []observe.Status
	// FillRecord adds what only the sandbox knows to a record whose Observed is set, such as each container's output.
	FillRecord(record *result.Record)
	// Close removes what the sandbox has created.
	Close(ctx context.Context)
}

// A StepRunner is a Sandbox that can run cases with steps.
type StepRunner interface {
	Sandbox
	// Sample measures everything again, so that the next Snapshot is from after the call.
	Sample(ctx context.Context) error
	// BeforeStep is called before each step, of any verb.
	BeforeStep(step *lab.Step)
	// RunStep carries out a step that is not a wait or a hold. If the step is rejected or its command fails, that is a
	// result in which ok is false, and not an error.
	RunStep(ctx context.Context, step *lab.Step) (observe.StepResult, error)
	// Stale reports whether a metric that can change has not been measured since a time on the timeline.
	Stale(name string, since time.Duration) bool
}

// An EarlyEnd ends a case's long load once it has shown enough. The zero EarlyEnd never does.
//
// A load of requests is cut while it runs. It is not made in parts, because closing its connections in between would
// free what a server leaks on each of them.
type EarlyEnd struct {
	// Step is the index of the load's step. A command has no length to set, so Repeats more steps run it again.
	Step, Repeats int
	// Lengths are those at which the load may end, in rising order.
	Lengths []time.Duration
	// MayEnd is given the case's latest values at each of the Lengths, until it returns true.
	MayEnd func(values metric.Values, length time.Duration) bool
}

// A LoadCutter is a StepRunner that can end a load of requests early.
type LoadCutter interface {
	// CutLoad is called during RunStep. That returns its result once the load has one of its request's Stages.
	CutLoad(step *lab.Step, length time.Duration)
}

// A LagReporter is a StepRunner whose metrics come from two sources, of which one can lag behind the other.
type LagReporter interface {
	StepRunner
	// Lagging reports whether, at any time since a time on the timeline, a metric was older than others: it was from
	// before an end or a restart that they already showed, or from output that has not been read to its end.
	Lagging(name string, since time.Duration) bool
}

// A Validator is a Sandbox that watches the health of its host.
type Validator interface {
	// Context is cancelled if the engine or the cluster breaks down.
	Context() context.Context
	// Validate returns an error if the run's measurements are unreliable, for example because the host was busy. If
	// the run has already failed with runErr, it returns that or an error that explains it better.
	Validate(ctx context.Context, checks []result.Check, runErr error) error
}
