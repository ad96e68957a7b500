package watch

import (
	"errors"
	"fmt"
	"slices"

	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab/check"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
)

// Checks are what has to hold for each container at the end of the window.
type Checks []check.Expectation

// readable lists what a check can read of a watched container, under the names that it has there.
var readable = func() []metric.Metric {
	all := slices.Clone(metric.CgroupMetrics)
	add := func(prefix string, m metric.Metric) {
		m.Name = prefix + m.Name
		all = append(all, m)
	}
	for _, m := range metric.HostMetrics {
		add("host.", m)
	}
	for _, m := range metric.CgroupMetrics {
		// A peak that comes from samples is known only for the window.
		if m.Accumulates() && m.Name != metric.WorkingSetPeak && m.Name != metric.UnwrittenPeak {
			add(metric.SinceStart, m)
		}
	}
	for prefix, names := range map[string][]string{
		metric.OfParent: {metric.MemoryMax, metric.CPUQuotaUS, metric.CPUPeriodUS, metric.PidsMax},
		"": {
			metric.Outcome, metric.Running, metric.ExitCode, metric.Restarts, metric.EngineOOMKilled,
			metric.EngineMemoryMax, metric.DurationMS, metric.ShmSize, metric.Nofile, metric.NofileHard,
		},
	} {
		for _, name := range names {
			m, _ := metric.Describe(name)
			add(prefix, m)
		}
	}
	return all
}()

// ParseChecks compiles the values of --check. Each counts as a line, from 1.
func ParseChecks(texts []string) (Checks, error) {
	var checks Checks
	for i, text := range texts {
		condition, err := check.Condition(text, lab.ScopeOf(readable))
		if err == nil && len(condition.Reads) == 0 {
			err = errors.New("it reads no observation, so it tests nothing")
		}
		if err != nil {
			return nil, fmt.Errorf("--check %q: %w", text, err)
		}
		checks = append(checks, check.Expectation{Line: i + 1, Check: condition})
	}
	return checks, nil
}

// files returns the arguments of each call of file().
func (c Checks) files() [][]string {
	var files [][]string
	for _, e := range c {
		for _, read := range e.Check.Reads {
			if args := read.Ref.Last().Args; args != nil {
				files = append(files, args)
			}
		}
	}
	return files
}
