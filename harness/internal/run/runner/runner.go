// Package runner runs cases and gives each run a verdict. It knows hosts only through the interfaces of package
// backend.
//
//  1. Select and Shard choose the cases.
//  2. Runner.Plan turns each case into a Job for every host and engine.
//  3. Runner.Run prepares the jobs of one host, and then runs their repeats.
//  4. runCase makes a sandbox for one repeat, runs its steps with a stepRunner, and evaluates its checks.
//  5. The record is passed to Emit. It still has any secrets, so Emit has to mask it before it is stored or shown.
package runner

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"

	"github.com/cgrouplab/cgrouplab/harness/internal/host"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/backend"
)

// Hosts finds and opens the places where cases run.
type Hosts interface {
	// Schedule chooses where a case runs for one --host and one --engine, which may be empty. If the case cannot run
	// there, skipReason says why. An error means that the target's engine cannot be used.
	Schedule(
		ctx context.Context, c *lab.Case, spec host.Spec, engine string,
	) (target host.Target, skipReason string, err error)
	// Nodes returns the nodes of the user's own cluster that a --host selects.
	Nodes(ctx context.Context, spec host.Spec) ([]string, error)
	// Open returns a target's backend, which may be used until ctx ends. Release then frees the target's VM.
	Open(ctx context.Context, target host.Target) (backend.Backend, error)
	Release(target host.Target)
	// LockCPU waits until a case may use the machine's CPUs: with other cases, or exclusively.
	LockCPU(ctx context.Context, exclusive bool) (unlock func(), err error)
	// RemoveRetained removes the containers that --keep has left running.
	RemoveRetained(ctx context.Context)
}

// A Runner runs jobs.
type Runner struct {
	Hosts Hosts
	Log   *slog.Logger
	// RunID is stored in every record.
	RunID string
	// Parallel is how many cases may run at once, or 0 to leave that to the backend.
	Parallel int
	// Source, if set, returns the initial Source of a lab's records. The runner adds the lab's title, hash and so on.
	Source func(*lab.Lab) result.Source
	// Started, if set, is called as each run starts.
	Started func(Job)
	// IsEnough, if set, reports whether a run that a hypervisor has disturbed will do, so that it is not made again.
	IsEnough func(*result.Record) bool
	// EarlyEnd applies to every case, so it is for a caller that runs one at a time.
	EarlyEnd backend.EarlyEnd
	// Emit is called with each record, one at a time. If it returns an error, no more cases are started.
	Emit func(*result.Record) error

	// mu serializes calls of Emit, and guards each job's summary and the fields below.
	mu sync.Mutex
	// progress counts the runs that have been emitted, and emitErr is the error that ended that.
	progress result.Progress
	emitErr  error
}

// Run runs the jobs, one host after another. A case that fails or cannot run is reported in its record. Run returns
// an error only if it had to stop early, for example because ctx was cancelled.
func (r *Runner) Run(ctx context.Context, jobs []Job) error {
	r.progress, r.emitErr = result.Progress{Of: CountRuns(jobs)}, nil
	var runnable []Job
	for _, job := range jobs {
		cause := job.notRunError()
		if cause == nil {
			runnable = append(runnable, job)
			continue
		}
		record := r.notRunRecord(job, cause)
		if err := r.emit(record); err != nil {
			return err
		}
	}
	for _, group := range groupByHost(runnable) {
		err := r.runOnHost(ctx, group)
		r.Hosts.Release(group[0].Target)
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

// groupByHost groups jobs by host, in the order in which the hosts first appear. Cluster cases and container cases are
// never in one group, because they use different VMs even if the VMs have the same spec.
func groupByHost(jobs []Job) [][]Job {
	var groups [][]Job
	for _, job := range jobs {
		i := slices.IndexFunc(groups, func(group []Job) bool {
			other := group[0]
			return other.Target.Host() == job.Target.Host() && (other.Case.Cluster == nil) == (job.Case.Cluster == nil)
		})
		if i < 0 {
			groups = append(groups, []Job{job})
		} else {
			groups[i] = append(groups[i], job)
		}
	}
	return groups
}

// runOnHost first runs the cases that can share the host, and then one at a time those that must run alone.
func (r *Runner) runOnHost(ctx context.Context, jobs []Job) error {
	ctx, closeBackends := context.WithCancel(ctx)
	defer closeBackends()
	prepared, err := r.prepare(ctx, jobs)
	if err != nil || len(prepared) == 0 {
		return err
	}
	var shared, alone []*jobState
	for _, state := range prepared {
		if state.Case.Needs.Alone {
			alone = append(alone, state)
		} else {
			shared = append(shared, state)
		}
	}
	// A baseline has a lower Depth than the cases that are compared with it, so this makes it run before them.
	slices.SortStableFunc(alone, func(a, b *jobState) int { return a.Case.Depth - b.Case.Depth })
	parallel := cmp.Or(r.Parallel, prepared[0].backend.Parallelism())
	if err := r.runRepeats(ctx, shared, parallel); err != nil {
		return err
	}
	return r.runRepeats(ctx, alone, 1)
}

// prepare opens the backends and loads the images, before any case is timed. It returns the jobs that can run,
// and emits a record for each that cannot.
func (r *Runner) prepare(ctx context.Context, jobs []Job) ([]*jobState, error) {
	type key struct {
		*lab.Case
		host.Target
	}
	backends := map[host.Target]backend.Backend{}
	byCase := map[key]*jobState{}
	var prepared []*jobState
	for _, job := range jobs {
		state := &jobState{Job: job, remaining: job.Case.Repeat}
		byCase[key{job.Case, job.Target}] = state
		err := r.openAndPrepare(ctx, state, backends)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if err == nil {
			prepared = append(prepared, state)
			continue
		}
		r.progress.Of -= job.Case.Repeat - 1 // one record stands for all its repeats
		state.latest = r.notRunRecord(job, err)
		if state.backend != nil {
			state.latest.Host = state.backend.Host()
		}
		if err := r.emit(state.latest); err != nil {
			return nil, err
		}
	}
	for _, state := range prepared {
		for _, baseline := range state.Case.Baselines {
			state.baselines = append(state.baselines, byCase[key{baseline, state.Target}])
		}
	}
	return prepared, nil
}

func (r *Runner) openAndPrepare(ctx context.Context, state *jobState, open map[host.Target]backend.Backend) error {
	if open[state.Target] == nil {
		b, err := r.Hosts.Open(ctx, state.Target)
		if err != nil {
			return err
		}
		open[state.Target] = b
	}
	state.backend = open[state.Target]
	return state.backend.Prepare(ctx, state.Case)
}
