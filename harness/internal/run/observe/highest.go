package observe

import (
	"math"

	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
)

// minSpike is the smallest rise of the kernel's peak above the readings that counts as a spike. The kernel charges
// memory in batches of 256 KiB for each CPU, so the two can differ by that much without one.
const minSpike = 512 << 10

// spikeBetween returns how far memory use rose above both of two consecutive samples, as the kernel's peak shows it.
// Page cache that grows is in the second sample too, so it is no spike. Without a peak, a spike can be of any size.
func spikeBetween(previous, next sample) float64 {
	peak := next.values[metric.MemoryPeak]
	if peak.IsZero() {
		return math.Inf(1)
	}
	spike := peak.Float() - max(previous.values[metric.MemoryUsage].Float(), next.values[metric.MemoryUsage].Float())
	if previous.values == nil || peak == previous.values[metric.MemoryPeak] || spike < minSpike {
		return 0
	}
	return spike
}

// updateHighest works out how high each part of the memory may have been between the last sample and the next.
func (c *cgroupStats) updateHighest(next sample) {
	c.highestGauges = metric.Values{}
	spike := spikeBetween(c.last, next)
	if spike == 0 {
		return
	}
	highest := func(name string) float64 { return max(c.last.values[name].Float(), next.values[name].Float()) }
	for _, m := range metric.CgroupMetrics {
		if m.Type == metric.Gauge && m.Unit == metric.Bytes && m.Name != metric.SwapUsage {
			c.highestGauges[metric.Highest(m.Name)] = metric.Num(highest(m.Name) + spike)
		}
	}
	c.highestWorkingSet = max(c.highestWorkingSet, highest(metric.WorkingSet)+spike)
	c.highestUnwritten = max(c.highestUnwritten, highest(metric.Dirty)+highest(metric.Writeback)+spike)
}

// addHighest adds how high the sampled values and the counters of throttling may really have been.
func (c *cgroupStats) addHighest(values metric.Values) {
	for name, v := range c.highestGauges {
		values[name] = v
	}
	periods, ms := cgroup.ThrottledFromAbove(c.version, c.last.files)
	periodsBefore, msBefore := cgroup.ThrottledFromAbove(c.version, c.first.files)
	for name, highest := range map[string]float64{
		metric.WorkingSetPeak: c.highestWorkingSet,
		metric.UnwrittenPeak:  c.highestUnwritten,
		metric.NrThrottled:    values[metric.NrThrottled].Float() + periods - periodsBefore,
		metric.ThrottledMS:    values[metric.ThrottledMS].Float() + ms - msBefore,
	} {
		if measured := values[name]; !measured.IsZero() {
			values[metric.Highest(name)] = metric.Num(max(highest, measured.Float()))
		}
	}
}
