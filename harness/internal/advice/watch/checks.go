package watch

import (
	"fmt"
	"slices"

	"github.com/cgrouplab/cgrouplab/harness/internal/lab/check"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
)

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

// ParseChecks compiles what has to hold for each container at the end of the window.
func ParseChecks(texts []string) (check.List, error) {
	checks, err := check.ParseList(texts, readable)
	if err != nil {
		return nil, fmt.Errorf("--check %w", err)
	}
	return checks, nil
}
