// Package imagecheck finds out whether an image's programs see their limits, by running them.
//
//  1. The image runs under the limits, and its record says which programs it started.
//  2. For a JVM, Node or Python, the same executable runs again with the same sizing settings, and prints what it
//     chooses. A Go program has shown that already, in its trace and its variables.
//  3. For any other program, the image runs again without the CPU limit, and the processes and threads are compared.
package imagecheck

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/finding"
	"github.com/cgrouplab/cgrouplab/harness/internal/advice/tuning"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/proc"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/runtimes"
)

// A Check describes the runs for one image.
type Check struct {
	// Case holds the image with its arguments and variables, and no limits.
	Case lab.Builder
	// CPUs and Memory are the limits to check, as docker run takes them. One of them may be "".
	CPUs, Memory string
	// Duration is how long the image has to start its programs.
	Duration time.Duration
	// RunCase returns the record of a case that ran, or else an error.
	RunCase func(context.Context, lab.Builder) (*result.Record, error)
}

// LimitedCase returns the first case that Run runs.
func (c *Check) LimitedCase() lab.Builder { return c.newCase("limited", c.CPUs, c.Memory) }

func (c *Check) newCase(name, cpus, memory string) lab.Builder {
	b := c.Case
	b.SetName(name)
	b.SetNoChecks()
	b.SetAlone() // which has the agent report the programs
	b.SetGoTrace()
	b.SetTimeout(c.Duration)
	if cpus != "" {
		b.SetLimit("cpus", cpus)
	}
	if memory != "" {
		b.SetLimit("memory", memory)
		b.SetLimit("memory-swap", memory)
	}
	return b
}

// Run returns a row for each limit and each program.
func (c *Check) Run(ctx context.Context) ([]Row, error) {
	limited, err := c.RunCase(ctx, c.LimitedCase())
	if err != nil {
		return nil, err
	}
	limits, err := c.limitsOf(limited)
	if err != nil {
		return nil, err
	}
	var known []sized
	var others []string
	programs := programsToCheck(limited)
	for _, p := range programs {
		if !hasOwnCPUCount(runtimes.Of(p)) && !slices.Contains(others, p.Name) {
			others = append(others, p.Name)
		}
		if runtimes.Of(p) == "" {
			continue
		}
		p = withGivenFlags(p, limited.Containers[0].Request)
		chosen, err := c.choiceOf(ctx, p, limited)
		if err != nil {
			return nil, err
		}
		known = append(known, sizeOf(p, chosen, limits))
	}
	counted, err := c.compareTasks(ctx, others, limited, limits)
	if err != nil {
		return nil, err
	}
	rows := append(judgeRuntimes(known, keptRunning(limited), limits), counted...)
	reason := startFailure(limited, programs)
	if reason == "" {
		reason, err = c.whyAScriptMayGoOn(ctx, limited)
	}
	if reason != "" {
		rows = append(rows, Row{Subject: Start, Limits: limits}.with(refusals(limited, limits)...).notChecked(Unknown,
			reason))
	}
	return rows, err
}

// withGivenFlags returns a server that has overwritten its arguments with those that it was given, if they are known.
func withGivenFlags(p result.Program, given result.Request) result.Program {
	words := slices.Concat(given.Entrypoint, given.Args)
	if p.Retitled && len(words) > 0 && tuning.RuntimeOf(words[0]) == runtimes.Of(p) {
		p.Flags, p.Script = runtimes.Of(p).SizingFlags(words[1:])
		p.Retitled = false
	}
	return p
}

// refusals returns the settings, of those that were given, with which the image's runtime does not start.
func refusals(r *result.Record, limits Limits) []finding.Finding {
	if r.Observed[metric.Outcome].String() != metric.OutcomeFailed {
		return nil
	}
	given := r.Containers[0].Request
	container := tuning.Container{
		Image: given.Image, Command: tuning.Words(slices.Concat(given.Entrypoint, given.Args)...),
		Env: tuning.Known(given.Env),
	}
	return slices.DeleteFunc(container.Judge(limits.forTuning()).Findings, func(f finding.Finding) bool {
		return f.Rule != finding.RuntimeRefuses && f.Rule != finding.GoMemLimitUnreadable
	})
}

// limitsOf returns the limits that the kernel held, or an error if one that was asked for is not among them.
func (c *Check) limitsOf(r *result.Record) (Limits, error) {
	if refusal := r.Observed[metric.Refusal]; !refusal.IsZero() {
		return Limits{}, fmt.Errorf("%s refused the limits: %s", r.Host.Engine, refusal)
	}
	held := func(name string) float64 {
		if r.Observed[name] == metric.Unlimited {
			return 0
		}
		return r.Observed[name].Float()
	}
	limits := Limits{HostCPUs: r.Host.CPUs}
	if c.CPUs != "" && held(metric.CPUPeriodUS) > 0 {
		limits.MilliCPUs = int(math.Round(1000 * held(metric.CPUQuotaUS) / held(metric.CPUPeriodUS)))
	}
	if c.Memory != "" {
		limits.Memory = int64(held(metric.MemoryMax))
	}
	if c.CPUs != "" && limits.MilliCPUs == 0 || c.Memory != "" && limits.Memory == 0 {
		return Limits{}, fmt.Errorf("%s did not apply the limits; run cgrouplab doctor", r.Host.Engine)
	}
	return limits, nil
}

// keptRunning reports whether the image's program was still running when its time was up.
func keptRunning(r *result.Record) bool {
	return r.Observed[metric.Outcome].String() == metric.OutcomeTimedOut
}

// programsToCheck returns the programs that were running at the end or, if the image ended by itself, all of them
// that have a runtime and its main program.
func programsToCheck(r *result.Record) []result.Program {
	var programs []result.Program
	for i, p := range runtimes.ByWeight(r.Containers[0]) {
		if keptRunning(r) && p.Running || !keptRunning(r) && (i == 0 || runtimes.Of(p) != "") {
			programs = append(programs, p)
		}
	}
	return programs
}

// startFailure says why a run may not have reached the image's real program, or returns "".
func startFailure(r *result.Record, programs []result.Program) string {
	outcome := r.Observed[metric.Outcome].String()
	switch {
	case outcome != metric.OutcomeCompleted && !keptRunning(r):
		return fmt.Sprintf("the image ended as %s, with code %s; give it the variables, arguments and memory that "+
			"it needs%s", outcome, r.Observed[metric.ExitCode], lastOutput(r))
	case len(programs) == 0 && keptRunning(r):
		return "only a shell or a launcher was running; if the program starts later, raise --duration"
	case len(programs) == 0:
		return "the image ended before a program was seen; give the command that you deploy after --"
	}
	return ""
}

// lastOutput returns the end of a run's output as the end of a sentence, or "" if there is none.
func lastOutput(r *result.Record) string {
	output := strings.TrimSpace(r.Containers[0].Output)
	if output == "" {
		return ""
	}
	return printed + "\n" + proc.Tail(output)
}

const printed = ". It printed:"
