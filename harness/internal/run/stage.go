package run

import (
	"context"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/host"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// Clusters is where cases run that no engine does.
type Clusters interface {
	// Nodes returns the nodes of the user's own cluster that a --host picks.
	Nodes(ctx context.Context, spec host.Spec) ([]string, error)
	Site(ctx context.Context, job Job) (Site, error)
}

// A Site is a place where cases run: an engine, or a cluster.
type Site interface {
	// Host returns what is known of the site before any case has run.
	Host() result.Host
	// Parallel is how many cases it can run at once.
	Parallel() int
	// Ready builds what a case needs, or says with Unfit why it cannot run here.
	Ready(ctx context.Context, c *lab.Case) error
	// Stage returns a stage for one run, whose clock has just started.
	Stage(ctx context.Context, c *lab.Case) (Stage, error)
}

// A Stage is the things of one run of a case, which its steps act on.
type Stage interface {
	Clock() *Clock
	Host() result.Host
	// Alive ends when the site has broken down.
	Alive() context.Context
	// Open starts all that no step starts.
	Open(ctx context.Context) error
	// Await waits until all has ended, for a case without steps.
	Await(ctx context.Context) error
	// Cue is told of each step before it begins.
	Cue(step *lab.Step)
	// Act carries out a step that is no wait or hold. If it is refused, or its
	// command fails, that is no error: ok is false.
	Act(ctx context.Context, step *lab.Step) (Deed, error)
	// Refresh has everything measured anew.
	Refresh(ctx context.Context) error
	// Look returns the latest observations, with counters as totals.
	Look() (metric.Values, error)
	// Statuses returns how each container stands.
	Statuses() []Status
	// Stale reports whether a value that may have moved has not been measured
	// since a time.
	Stale(name string, since time.Duration) bool
	// Doubt is given the run's checks and its error or nil, and returns the best reason not to
	// trust the run, if there is one.
	Doubt(ctx context.Context, checks []result.Check, err error) error
	// Record puts the evidence in a record, with those of the values worth keeping.
	// The map is its own to change.
	Record(record *result.Record, values metric.Values)
	Close(ctx context.Context)
}

// Unfit is an error that says why a host cannot run a case, which is then skipped.
type Unfit string

func (u Unfit) Error() string { return string(u) }

// A Status says whether a container is running, and how its starts have ended.
type Status struct {
	// Names are the ways in which checks refer to the container. The first is for messages.
	Names   []string
	Running bool
	// Final says that none of the container's values will change, unless a step starts it.
	Final   bool
	Endings []result.Ending
}
