package observe

import (
	"maps"
	"strings"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent"
	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
)

// cgroupStats follows one cgroup through the samples of its files.
type cgroupStats struct {
	version cgroup.Version
	// files are the raw files that checks read.
	files [][]string
	// incoming holds the latest text of each file, for the next sample.
	incoming cgroup.Files

	// first is the baseline of the counters, and lastAlive is the last sample in which the workload was running.
	first, last, lastAlive sample
	// firstRead differs from first if the counters begin with the cgroup, before it could be read.
	firstRead sample
	// The kernel keeps no peak of these, so each is the highest of the samples.
	peakWorkingSet, peakUnwritten float64
	// highestWorkingSet and highestUnwritten are those peaks with any spike between two samples. highestGauges is the
	// same for each gauge, between the last two samples.
	highestWorkingSet, highestUnwritten float64
	highestGauges                       metric.Values
	// killsSurvived is the number of OOM kills that the workload is known to have outlived. The kernel's count rises
	// just before it sends the signal, so it takes a further sample to know.
	killsSurvived float64
	// limitsUpdated says that a step has changed the limits, so they cannot be assumed constant.
	limitsUpdated bool
}

// A sample is one read of a cgroup's files. Its phase is "" if it has not been taken.
type sample struct {
	at     time.Duration
	phase  string
	files  cgroup.Files
	values metric.Values
}

func (s sample) oomKills() float64 { return s.values[metric.OOMKills].Float() }

// addSample takes the incoming files as one sample.
func (c *cgroupStats) addSample(phase string, at time.Duration) error {
	values, err := cgroup.Parse(c.version, c.incoming)
	c.add(sample{at: at, phase: phase, files: maps.Clone(c.incoming), values: values})
	return err
}

func (c *cgroupStats) add(s sample) {
	phase, values := s.phase, s.values
	if phase == agent.PhaseBefore || c.first.phase == "" {
		c.first = s
	}
	if phase == agent.PhaseBefore || c.firstRead.phase == "" {
		c.firstRead = s
	}
	if phase == agent.PhaseAlive {
		c.lastAlive = s
		c.killsSurvived = c.last.oomKills()
		c.peakWorkingSet = max(c.peakWorkingSet, values[metric.WorkingSet].Float())
		c.peakUnwritten = max(c.peakUnwritten, values[metric.Dirty].Float()+values[metric.Writeback].Float())
	}
	c.updateHighest(s)
	c.last = s
}

// lastKillWasFatal reports whether there has been an OOM kill that the workload was not seen to outlive.
func (c *cgroupStats) lastKillWasFatal() bool {
	return c.last.oomKills() > max(c.killsSurvived, c.first.oomKills())
}

// missedLastSample reports whether sampling has stopped without the final sample, which follows the workload's exit.
func (c *cgroupStats) missedLastSample(stopped bool) bool {
	return stopped && c.last.phase != agent.PhaseAfter
}

// values returns the cgroup's metrics. If stopped is set, no more samples are expected. If the final sample is then
// missing, every metric that could have changed since the latest sample is left out.
func (c *cgroupStats) values(stopped bool) metric.Values {
	values := metric.Values{}
	if c.last.phase == "" {
		return values
	}
	outdated := c.missedLastSample(stopped)
	for _, m := range metric.CgroupMetrics {
		source := c.last
		if m.Type == metric.Gauge && c.last.phase != agent.PhaseBefore {
			source = c.lastAlive
		}
		v, measured := source.values[m.Name]
		constant := m.Type == metric.Exact && !c.limitsUpdated
		if !measured || outdated && !constant {
			continue
		}
		if m.Type == metric.Counter {
			v = metric.Round(v.Float() - c.first.values[m.Name].Float())
		}
		values[m.Name] = v
	}
	if outdated {
		return values
	}
	values[metric.DurationMS] = metric.Millis(c.last.at - c.first.at)
	if !c.lastAlive.values[metric.WorkingSet].IsZero() {
		values[metric.WorkingSetPeak] = metric.Num(c.peakWorkingSet)
	}
	if alive := c.lastAlive.values; !alive[metric.Dirty].IsZero() && !alive[metric.Writeback].IsZero() {
		values[metric.UnwrittenPeak] = metric.Num(c.peakUnwritten)
	}
	c.addHighest(values)
	for _, args := range c.files {
		if v := fileValue(c.last.files, args); !v.IsZero() {
			values[metric.FileMetric(args)] = v
		}
	}
	return values
}

// fileValue returns the text of a file, or the number under one of its keys.
func fileValue(files cgroup.Files, args []string) metric.Value {
	text, ok := files[args[0]]
	if !ok {
		return metric.Value{}
	}
	if len(args) == 1 {
		return metric.Str(strings.TrimSpace(text))
	}
	word, _ := cgroup.Key(text, args[1])
	n, err := cgroup.Number(args[0], word)
	if err != nil {
		return metric.Value{}
	}
	return metric.Num(n)
}

// rawFiles returns the files of the last sample for a record, without the long memory.stat.
func (c *cgroupStats) rawFiles(stopped bool) map[string]string {
	files := map[string]string{}
	if c.missedLastSample(stopped) {
		return files
	}
	for name, text := range c.last.files {
		if name != agent.HostCPU && name != "memory.stat" && name != cgroup.ParentCPUStat {
			files[name] = strings.TrimSpace(text)
		}
	}
	return files
}

// A HostCPUWindow holds the host's line of /proc/stat at a container's first and last samples.
type HostCPUWindow struct {
	// Start is on the timeline.
	Start, Length time.Duration
	Before, After string
}

// HostCPU returns the host's CPU times over the container's latest start, and whether any sample was taken.
func (o *Observer) HostCPU() (HostCPUWindow, bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	first, last := o.stats.firstRead, o.stats.last
	return HostCPUWindow{
		Start: o.agentStart + first.at, Length: last.at - first.at,
		Before: first.files[agent.HostCPU], After: last.files[agent.HostCPU],
	}, first.files[agent.HostCPU] != ""
}

// CPUMillisSince returns the CPU time that the container's latest start has used since a time on the timeline.
func (o *Observer) CPUMillisSince(since time.Duration) float64 {
	o.mu.Lock()
	defer o.mu.Unlock()
	total := o.stats.last.values[metric.CPUMS].Float() - o.stats.first.values[metric.CPUMS].Float()
	untilFirstRead := o.stats.firstRead.values[metric.CPUMS].Float() - o.stats.first.values[metric.CPUMS].Float()
	return total - max(o.history.valueAt(metric.CPUMS, since), untilFirstRead)
}
