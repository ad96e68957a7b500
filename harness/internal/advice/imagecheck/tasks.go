package imagecheck

import (
	"context"
	"fmt"
	"slices"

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

// compareTasks returns the findings of the programs that have no runtime to ask. It makes only the runs that can
// change a verdict.
func (c *Check) compareTasks(
	ctx context.Context, names []string, limited *result.Record, limits Limits,
) (findings []Finding, err error) {
	runs := taskRuns{limited: limited}
	undecided := func() bool {
		return slices.ContainsFunc(runs.judge(names, limits), func(f Finding) bool { return f.Verdict == Unknown })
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

func (r taskRuns) judge(names []string, limits Limits) []Finding {
	var findings []Finding
	for _, name := range names {
		f := Finding{Program: name, Limits: limits}
		if limits.MilliCPUs > 0 {
			findings = append(findings, judgeTasks(f, comparison{
				limited: tasksOf(r.limited, name), unlimited: tasksOf(r.unlimited, name),
				pinned: tasksOf(r.pinned, name), repeated: tasksOf(r.repeated, name),
			}))
		}
		if limits.Memory > 0 {
			f.Subject = Memory
			findings = append(findings, f.with(NotApplicable, "it has no runtime whose heap limit can be read"))
		}
	}
	return findings
}

func judgeTasks(f Finding, c comparison) Finding {
	f.Subject, f.Limited, f.Unlimited = CPU, c.limited, c.unlimited
	allowed := f.wholeCPUs()
	// One process may be a master that only supervises the others.
	fits := c.limited.Processes <= allowed+1 && c.limited.Threads-c.limited.Processes < allowed
	switch {
	case allowed >= f.HostCPUs:
		return f.with(Unknown, limitTooHigh(f.Limits))
	case c.limited == Tasks{} || c.unlimited == Tasks{}:
		return f.with(Unknown, "it ended before its processes and threads were counted; lower --duration")
	case c.limited.Workers > allowed && c.limited.Workers >= c.unlimited.Workers:
		return f.missed(fmt.Sprintf("it starts %d workers under the limit, and %d without it",
			c.limited.Workers, c.unlimited.Workers), tasksFix(f.Program, allowed))
	case fits:
		return f.with(Kept, "")
	case c.limited != c.repeated:
		return f.with(Unknown, "its processes and threads differ between two runs under the limit; raise --duration")
	case c.pinned != Tasks{} && c.pinned.Threads < c.limited.Threads:
		return f.missed(fmt.Sprintf("it starts %d threads under the limit, but only %d in a cpuset of that size",
			c.limited.Threads, c.pinned.Threads), tasksFix(f.Program, allowed))
	case c.limited.Threads < c.unlimited.Threads:
		return f.with(Kept, "")
	}
	return f.with(Unknown, "the limit does not lower its processes or threads. Their number may be fixed, or may "+
		"follow the host's CPUs; see its configuration, or compare with a host of another size")
}

func tasksFix(program string, cpus int) string {
	if program == "nginx" {
		return fmt.Sprintf("set worker_processes to %d in nginx.conf; auto counts the host's CPUs", cpus)
	}
	return fmt.Sprintf("set the number of its workers or threads to %d", cpus)
}
