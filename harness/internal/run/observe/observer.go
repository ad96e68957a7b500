// Package observe turns what is read from one container into its metrics.
//
// An Observer has two kinds of input. In a container that has the agent, it gets the agent's frames, and the engine's
// state of the container. For a parent cgroup or a pod on an ephemeral cluster, the backend polls the cgroup's files
// and passes them in. Either way it keeps counters and peaks across restarts, and leaves out what was not measured.
package observe

import (
	"cmp"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent"
	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/runtimes"
)

// A Config says what to observe of a container.
type Config struct {
	Name string
	// HasAgent says that the container's output consists of the agent's frames.
	HasAgent bool
	// Files are the raw cgroup files that checks read, each as the arguments of file().
	Files [][]string
	// Capture holds the patterns that take numbers from the output, by name.
	Capture map[string]*regexp.Regexp
	// GoTrace says that standard error holds the Go runtime's trace.
	GoTrace bool
	// TrackGrowth says to fit a trend to its memory. GoGC is its GOGC, or "".
	TrackGrowth bool
	GoGC        string
}

// An Observer holds all that is known of one container. It is safe for concurrent use.
type Observer struct {
	config   Config
	timeline *Timeline
	// polled says that the backend reads the cgroup's files from outside the container, and passes them to AddSample.
	polled bool

	mu sync.Mutex
	startState
	history history
	// trends holds the growth that was fitted after so many calls of the history.
	trends      metric.Values
	trendsAfter int
	// previous holds the values at the end of the container's previous start, and endings how each start ended.
	previous metric.Values
	endings  []result.Ending
	err      error
}

// startState is the part of an Observer that a restart resets.
type startState struct {
	// info holds the metrics that are fixed once the container has started, such as its cgroup namespace.
	info   metric.Values
	stats  cgroupStats
	output *output
	status status
	// agentStart is when the agent's clock started, and startedAt when the container did, on the timeline.
	agentStart  time.Duration
	startedAt   time.Duration
	agentStderr headTailBuffer
	warnings    []string

	// sampleToken identifies the latest request for a sample, and sampled is closed when that sample arrives.
	sampleToken int64
	sampled     chan struct{}
	// unreadable says that the cgroup cannot be read at present: the agent does not answer, or a polled container is
	// not running.
	unreadable  bool
	exec        *execSession
	programs    runtimes.Recorder
	descriptors descriptorCounts
}

// New returns an Observer for a container that an engine runs.
func New(config Config, timeline *Timeline) *Observer {
	o := &Observer{config: config, timeline: timeline}
	o.reset()
	return o
}

func (o *Observer) reset() {
	o.startState = startState{
		info:   metric.Values{},
		stats:  cgroupStats{version: o.stats.version, files: o.config.Files, incoming: cgroup.Files{}},
		output: newOutput(o.config, o.timeline.Now),
	}
	if o.polled {
		o.stats.first.phase = agent.PhaseBefore // a new cgroup's counters begin at 0
	}
}

// Restart says that the container is being started again. Its counters and peaks will include the earlier starts. So
// will the samples and output in its record, but the stdout and stderr metrics start empty.
func (o *Observer) Restart() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.polled {
		o.markNotRunning()
	}
	o.previous, o.endings = o.values(), o.allEndings()
	o.err = cmp.Or(o.err, o.output.err)
	transcript := o.output.transcript
	o.reset()
	o.output.transcript = transcript
	o.unreadable = o.polled
}

// update calls change with the lock held, and then wakes any step that is waiting for a condition.
func (o *Observer) update(change func()) {
	o.mu.Lock()
	change()
	o.mu.Unlock()
	o.timeline.NotifyChange()
}

// Values returns the container's current metrics. Counters are totals.
func (o *Observer) Values() metric.Values {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.values()
}

func (o *Observer) values() metric.Values {
	var values metric.Values
	if o.polled {
		values = o.polledValues()
	} else {
		values = o.stats.values(o.status.engine.Ended || o.unreadable)
		maps.Copy(values, o.info)
		o.output.fill(values)
		o.status.fill(values, o.ending())
		if o.config.TrackGrowth {
			o.addGrowth(values)
		}
	}
	if o.status.started {
		values[metric.Warnings] = metric.Str(strings.Join(o.warnings, "\n"))
	}
	if o.previous != nil {
		carryOver(values, o.previous)
	}
	return values
}

// carryOver makes the counters and peaks in values cover the container's earlier starts, whose last values are in
// previous. A metric that is missing from previous has no known total, so it is removed.
func carryOver(values, previous metric.Values) {
	for name, v := range values {
		m, _ := metric.Describe(name)
		switch {
		case !m.Accumulates():
		case previous[name].IsZero():
			delete(values, name)
		case m.Type == metric.Counter:
			values[name] = metric.Round(v.Float() + previous[name].Float())
		default:
			values[name] = metric.Num(max(v.Float(), previous[name].Float()))
		}
	}
}

// Stale reports whether a metric that can change was last measured before a time. The agent samples at intervals, so
// its metrics are not stale until the tolerance has passed since that time.
func (o *Observer) Stale(name string, since, tolerance time.Duration) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if stale, reported := o.output.stale(name, since); reported {
		return stale
	}
	m, isCgroupMetric := metric.Find(name, metric.CgroupMetrics)
	switch {
	case !isCgroupMetric && !metric.IsFileMetric(name):
		return false
	case o.polled:
		return (!isCgroupMetric || m.Type != metric.Exact) && o.stats.last.at < since
	case o.stats.last.phase == agent.PhaseAfter:
		// The counters of a container that has ended are final, but it has no gauges.
		return m.Type == metric.Gauge && o.agentStart+o.stats.lastAlive.at < since
	}
	return o.agentStart+o.stats.last.at < since && o.timeline.Now()-since > tolerance
}

// Err returns the reason why the container's metrics cannot be trusted, if there is one.
func (o *Observer) Err() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	return errors.Join(o.err, o.output.err)
}

// Record returns what a record keeps of the container's output and cgroup.
func (o *Observer) Record() result.Container {
	o.mu.Lock()
	defer o.mu.Unlock()
	return result.Container{
		Name:     o.config.Name,
		Warnings: slices.Clone(o.warnings),
		Output:   o.output.transcript.String(),
		Samples:  o.history.series(),
		Threads:  slices.Clone(o.output.threads),
		Programs: o.programs.Programs(),
		Files:    o.stats.rawFiles(o.status.engine.Ended),
	}
}
