package imagecheck

import (
	"context"
	"fmt"
	"slices"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/finding"
	"github.com/cgrouplab/cgrouplab/harness/internal/advice/tuning"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// Tasks are what a program had running at the end of a run.
type Tasks struct {
	Processes int `json:"processes"`
	Threads   int `json:"threads"`
	// Workers is the most processes that had the same parent and the same arguments.
	Workers int `json:"workers"`
}

// tasksOf returns no tasks for a run that was not made, or that ended early.
func tasksOf(r *result.Record, name string) Tasks {
	var t Tasks
	if r == nil || !keptRunning(r) {
		return t
	}
	for _, p := range r.Containers[0].Programs {
		if p.Name == name && p.Running {
			t = Tasks{t.Processes + p.Processes, t.Threads + p.Threads, max(t.Workers, p.Workers)}
		}
	}
	return t
}

// A comparison holds one program's tasks in each kind of run.
type comparison struct {
	limited, unlimited Tasks
	// pinned is from a run whose cpuset has as many CPUs as the limit, and repeated from a second run under the limit.
	pinned, repeated Tasks
}

// taskRuns holds the record of each run of a comparison, or nil for one that was not made.
type taskRuns struct{ limited, unlimited, pinned, repeated *result.Record }

// compareTasks returns the rows of the programs that have no runtime to ask. It makes only the runs that can
// change a verdict.
func (c *Check) compareTasks(
	ctx context.Context, names []string, limited *result.Record, limits Limits,
) (rows []Row, err error) {
	runs := taskRuns{limited: limited}
	undecided := func() bool {
		return slices.ContainsFunc(runs.judge(names, limits), func(f Row) bool { return f.Verdict == Unknown })
	}
	if !undecided() || !keptRunning(limited) || limits.wholeCPUs() >= limits.HostCPUs {
		return runs.judge(names, limits), nil
	}
	if runs.unlimited, err = c.RunCase(ctx, c.newCase("unlimited", "", c.Memory)); err != nil {
		return nil, err
	}
	if !undecided() {
		return runs.judge(names, limits), nil
	}
	if runs.repeated, err = c.RunCase(ctx, c.newCase("limited again", c.CPUs, c.Memory)); err != nil {
		return nil, err
	}
	pinned := c.newCase("pinned", "", c.Memory)
	pinned.SetLimit("cpuset-cpus", fmt.Sprint("0-", limits.wholeCPUs()-1))
	runs.pinned, _ = c.RunCase(ctx, pinned) // not every host can set a cpuset, and judgeTasks does without
	return runs.judge(names, limits), ctx.Err()
}

func (r taskRuns) judge(names []string, limits Limits) []Row {
	var rows []Row
	for _, name := range names {
		f := Row{Program: name, Limits: limits}
		if limits.MilliCPUs > 0 {
			rows = append(rows, judgeTasks(f, comparison{
				limited: tasksOf(r.limited, name), unlimited: tasksOf(r.unlimited, name),
				pinned: tasksOf(r.pinned, name), repeated: tasksOf(r.repeated, name),
			}))
		}
		if limits.Memory > 0 && tuning.RuntimeOf(name) == "" {
			f.Subject = Memory
			rows = append(rows, f.notChecked(NotApplicable, "it has no runtime whose heap limit can be read"))
		}
	}
	return rows
}

func judgeTasks(f Row, c comparison) Row {
	f.Subject, f.Limited, f.Unlimited = CPU, c.limited, c.unlimited
	allowed := f.wholeCPUs()
	// One process may be a master that only supervises the others.
	fits := c.limited.Processes <= allowed+1 && c.limited.Threads-c.limited.Processes < allowed
	switch {
	case allowed >= f.HostCPUs:
		return f.notChecked(Unknown, limitTooHigh(f.Limits))
	case c.limited == Tasks{} || c.unlimited == Tasks{}:
		return f.notChecked(Unknown, "it ended before its processes and threads were counted; lower --duration")
	case c.limited.Workers > allowed && c.limited.Workers >= c.unlimited.Workers:
		return f.missed("it starts %d workers under the limit, and %d without it", c.limited.Workers,
			c.unlimited.Workers)
	case fits:
		return f.kept()
	case c.limited != c.repeated:
		return f.notChecked(Unknown,
			"its processes and threads differ between two runs under the limit; raise --duration")
	case c.pinned != Tasks{} && c.pinned.Threads < c.limited.Threads:
		return f.missed("it starts %d threads under the limit, but only %d in a cpuset of that size",
			c.limited.Threads, c.pinned.Threads)
	case c.limited.Threads < c.unlimited.Threads:
		return f.kept()
	}
	return f.notChecked(Unknown,
		"the limit does not lower its processes or threads. Their number may be fixed, or may "+
			"follow the host's CPUs; see its configuration, or compare with a host of another size")
}

func (r Row) missed(format string, args ...any) Row {
	f := finding.TooManyWorkers.New(format, args...).
		WithFix("set the number of its workers or threads to %d", r.wholeCPUs())
	if r.Program == "nginx" {
		f = f.WithFix("set worker_processes to %d in nginx.conf; auto counts the host's CPUs", r.wholeCPUs())
	}
	return r.with(f)
}
