package observe

import (
	"maps"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent"
	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
)

// NewPolled returns an Observer for a cgroup that is read from outside. The cgroup is gone before a last sample can
// be taken, so once the container has ended, its counters and peaks are unmeasured.
func NewPolled(config Config, version cgroup.Version, timeline *Timeline) *Observer {
	o := &Observer{config: config, timeline: timeline, polled: true}
	o.stats.version = version
	o.reset()
	return o
}

// NewWindow returns an Observer for a polled cgroup that has existed for some time. Its counters begin at its first
// sample.
func NewWindow(config Config, version cgroup.Version, timeline *Timeline) *Observer {
	o := NewPolled(config, version, timeline)
	o.stats.first = sample{}
	return o
}

// Totals returns the counters in the latest sample as the kernel has them.
func (o *Observer) Totals() metric.Values {
	o.mu.Lock()
	defer o.mu.Unlock()
	totals := metric.Values{}
	for _, m := range metric.CgroupMetrics {
		if v, measured := o.stats.last.values[m.Name]; measured && m.Accumulates() {
			totals[m.Name] = metric.Round(v.Float())
		}
	}
	return totals
}

// AddSample adds a sample of a polled cgroup, given the files that have changed since the last one.
func (o *Observer) AddSample(changed cgroup.Files) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.unreadable = false
	maps.Copy(o.stats.incoming, changed)
	err := o.stats.addSample(agent.PhaseAlive, o.timeline.Now())
	o.history.add(o.timeline.Now(), o.values())
	return err
}

// AddValues is AddSample for a cgroup whose files someone else has read, at a time on their own clock.
func (o *Observer) AddValues(values metric.Values, at time.Duration) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.unreadable = false
	o.stats.add(sample{at: at, phase: agent.PhaseAlive, values: values})
	o.history.add(o.timeline.Now(), o.values())
}

// AddLog adds the next part of a polled container's output.
func (o *Observer) AddLog(stdout, stderr string) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.output.write(metric.Stdout, []byte(stdout))
	o.output.write(metric.Stderr, []byte(stderr))
	return o.output.err
}

// MarkNotRunning says that a polled container has ended, or has not started yet.
func (o *Observer) MarkNotRunning() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.markNotRunning()
}

func (o *Observer) markNotRunning() {
	o.unreadable = true
	if o.stats.last.phase != "" {
		o.output.close()
	}
}

func (o *Observer) polledValues() metric.Values {
	values := o.stats.values(false)
	if o.unreadable {
		maps.DeleteFunc(values, func(name string, _ metric.Value) bool {
			m, _ := metric.Describe(name)
			return m.Accumulates() || metric.IsFileMetric(name)
		})
	}
	o.output.fill(values)
	// After a restart, a counter that the workload has not reported yet is 0, so that carryOver keeps its total.
	for _, m := range metric.WorkloadMetrics {
		if m.Type == metric.Counter && values[m.Name].IsZero() && !o.previous[m.Name].IsZero() {
			values[m.Name] = metric.Num(0)
		}
	}
	return values
}
