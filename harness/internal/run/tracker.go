package run

import (
	"maps"
	"strings"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// A Tracker turns what is read of a container from outside into observations. It
// never gets a last reading, so once the container has ended, its cgroup's counters
// and peaks are unmeasured. It is for one goroutine at a time.
type Tracker struct {
	asked   *lab.Container
	clock   *Clock
	gauge   gauge
	output  *output
	samples samples
	// carried holds the values of the container's earlier starts.
	carried metric.Values
	unseen  bool
}

// NewTracker returns a Tracker for a container on a cgroup version.
func NewTracker(asked *lab.Container, version string, clock *Clock) *Tracker {
	t := &Tracker{asked: asked, clock: clock}
	t.reset(version)
	return t
}

func (t *Tracker) reset(version string) {
	t.gauge, t.output = newGauge(t.asked.FileReads()), newOutput(t.asked, t.clock.Now)
	t.gauge.version, t.gauge.first.phase = version, agent.PhaseBefore // its counters began at 0
}

// FilesToRead returns the cgroup files that a Tracker needs.
func FilesToRead(asked *lab.Container, version string) []string {
	return filesToRead(version, asked.FileReads(), asked.Limits)
}

// Restart says that the container has been started again.
func (t *Tracker) Restart() {
	t.Unseen()
	transcript, err := t.output.transcript, t.output.err
	t.carried = t.Values()
	t.reset(t.gauge.version)
	t.output.transcript, t.output.err = transcript, err
}

// Unseen says that the container is not running: not yet, or no longer.
func (t *Tracker) Unseen() {
	t.unseen = true
	if t.gauge.last.phase != "" {
		t.output.close()
	}
}

// Read takes in the files that have changed since the last reading.
func (t *Tracker) Read(changed map[string]string) error {
	t.unseen = false
	maps.Copy(t.gauge.incoming, changed)
	err := t.gauge.read(agent.PhaseAlive, t.clock.Now())
	t.samples.add(t.clock.Now(), t.Values())
	return err
}

// Print takes in output on "stdout" or "stderr".
func (t *Tracker) Print(stream, text string) error {
	t.output.write(stream, []byte(text))
	return t.output.err
}

// Values returns the container's observations.
func (t *Tracker) Values() metric.Values {
	values := t.gauge.values(false)
	maps.DeleteFunc(values, func(name string, _ metric.Value) bool {
		o, _ := metric.Describe(name)
		return t.unseen && (o.Type == metric.Counter || o.Type == metric.Peak || strings.HasPrefix(name, "file("))
	})
	t.output.fill(values)
	// A workload's counters stand until its new start reports them.
	for name, before := range t.carried {
		if o, _ := metric.Find(name, metric.WorkloadMetrics); o.Type == metric.Counter && values[name].IsZero() && !before.IsZero() {
			values[name] = metric.Num(0)
		}
	}
	carryOver(values, t.carried)
	return values
}

// Stale reports whether a value was last measured before a time.
func (t *Tracker) Stale(name string, since time.Duration) bool {
	if stale, reported := t.output.stale(name, since); reported {
		return stale
	}
	o, ofCgroup := metric.Find(name, metric.CgroupMetrics)
	return (ofCgroup && o.Type != metric.Exact || strings.HasPrefix(name, "file(")) && t.gauge.last.at < since
}

// Evidence returns what a record keeps of the container.
func (t *Tracker) Evidence(name string) result.Container {
	return result.Container{Name: name, Output: t.output.transcript.String(), Samples: t.samples.series(), Files: t.gauge.evidence(false)}
}
