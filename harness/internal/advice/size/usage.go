package size

import (
	"errors"
	"iter"
	"math"
	"slices"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent/load"
	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// cpuWindowMS is the time over which CPU use is averaged, as a rate of a metric is.
const cpuWindowMS = 1000

// Usage is what a program used when no limit constrained it.
type Usage struct {
	WorkingSetP99  float64 `json:"working_set_p99"`
	WorkingSetPeak float64 `json:"working_set_peak"`
	// Anonymous is the peak of anonymous and shared memory, and Cache that of the rest of the page cache.
	Anonymous   float64 `json:"anonymous_peak"`
	Cache       float64 `json:"cache_peak"`
	MilliCPUP99 float64 `json:"cpu_p99_m"`
	// Growth is the trend of the longest load in bytes a second, or 0 if that is within its uncertainty.
	Growth float64 `json:"growth_per_s"`

	usedP99 float64
	// lastMilliCPU is its CPU use in the last window.
	lastMilliCPU float64
}

// likelyCode estimates how much of its page cache is code that it keeps running.
func (u Usage) likelyCode() float64 { return min(u.Cache/3, 16*mib) }

// usageOf takes the percentiles from the measured step, or the whole run of a job. It takes the peaks from the whole
// run, since a limit has to let the program start too.
func (p *program) usageOf(r *result.Record) (Usage, error) {
	from, to := 0.0, math.Inf(1)
	if p.step != nil {
		to = r.Observed[p.qualified(metric.AtMS)].Float()
		from = to - r.Observed[p.qualified(metric.ElapsedMS)].Float()
	}
	c := p.recordOf(r)
	var times, working, used, cpu []float64
	for sample := range samplesOf(c) {
		at := sample[metric.AtMS].Float()
		if at >= from && at <= to && !sample[metric.WorkingSet].IsZero() && !sample[metric.CPUMS].IsZero() {
			times = append(times, at)
			working = append(working, sample[metric.WorkingSet].Float())
			used = append(used, usedMemory(sample))
			cpu = append(cpu, sample[metric.CPUMS].Float())
		}
	}
	if len(times) < 3 {
		return Usage{}, errors.New("it ended too soon to be measured; give it more work")
	}
	cpus := rates(times, cpu)
	u := Usage{
		WorkingSetP99: p99(working), WorkingSetPeak: p.value(r, metric.WorkingSetPeak).Float(),
		MilliCPUP99: 1000 * p99(cpus), lastMilliCPU: 1000 * cpus[len(cpus)-1], usedP99: p99(used),
	}
	u.Anonymous, u.Cache = memoryPeaks(c)
	return u, nil
}

// A Start is how a server started when no limit constrained it.
type Start struct {
	ReadyMS float64 `json:"ready_ms"`
	// Peak is its highest memory until it was ready, and LoadPeak the highest after that. Neither counts page cache.
	Peak     float64 `json:"peak"`
	LoadPeak float64 `json:"load_peak"`
}

// startOf returns nil unless a step has found the program ready.
func (p *program) startOf(r *result.Record) *Start {
	value := func(name string) metric.Value { return r.Observed[p.readyName+"."+name] }
	if p.ready == nil || value(metric.ReadyMS).IsZero() {
		return nil
	}
	c, ready := p.recordOf(r), value(metric.AtMS).Float()
	start := &Start{
		ReadyMS: value(metric.ReadyMS).Float(),
		Peak:    peakBetween(c, uncachedMemory, 0, ready), LoadPeak: peakBetween(c, uncachedMemory, ready, math.Inf(1)),
	}
	// The kernel's own peak includes a spike between two samples.
	early, late := value(p.prefix+metric.MemoryPeak).Float(), p.value(r, metric.MemoryPeak).Float()
	start.Peak = max(start.Peak, early-value(p.prefix+metric.PageCache).Float())
	if late > early {
		start.LoadPeak = max(start.LoadPeak, late-peak(c, cacheMemory))
	}
	return start
}

// uncachedPeak returns the highest memory of a run apart from the page cache. It goes by the kernel's own peak too,
// which includes a spike between two samples.
func (p *program) uncachedPeak(r *result.Record) float64 {
	c := p.recordOf(r)
	cache := max(peak(c, cacheMemory), p.value(r, metric.PageCache).Float())
	return max(peak(c, uncachedMemory), p.value(r, metric.MemoryPeak).Float()-cache)
}

// samplesOf yields a container's values at each time that they were sampled.
func samplesOf(c result.Container) iter.Seq[metric.Values] {
	return func(yield func(metric.Values) bool) {
		for i := range c.Samples[metric.AtMS] {
			sample := metric.Values{}
			for name, series := range c.Samples {
				sample[name] = series[i]
			}
			if !yield(sample) {
				return
			}
		}
	}
}

func peak(c result.Container, of func(metric.Values) float64) float64 {
	return peakBetween(c, of, 0, math.Inf(1))
}

func peakBetween(c result.Container, of func(metric.Values) float64, fromMS, toMS float64) (highest float64) {
	for sample := range samplesOf(c) {
		if at := sample[metric.AtMS].Float(); at >= fromMS && at <= toMS {
			highest = max(highest, of(sample))
		}
	}
	return highest
}

func usedMemory(sample metric.Values) float64 { return sample[metric.MemoryUsage].Float() }

// anonymousMemory includes shared memory, since the kernel can reclaim neither without swap.
func anonymousMemory(sample metric.Values) float64 {
	parts, _ := cgroup.PartsOf(sample)
	return parts.Anonymous + parts.Shared
}

func liveHeapMemory(sample metric.Values) float64 { return sample[metric.LiveHeap].Float() }

func cacheMemory(sample metric.Values) float64 {
	parts, _ := cgroup.PartsOf(sample)
	return parts.Cache
}

func uncachedMemory(sample metric.Values) float64 { return usedMemory(sample) - cacheMemory(sample) }

func memoryPeaks(c result.Container) (anonymous, cache float64) {
	return peak(c, anonymousMemory), peak(c, cacheMemory)
}

// rates returns the rise of a counter over each window, or else over the whole.
func rates(times, totals []float64) (all []float64) {
	for i, j := 0, 1; j < len(times); j++ {
		for times[j]-times[i+1] >= cpuWindowMS {
			i++
		}
		if span := times[j] - times[i]; span >= cpuWindowMS || all == nil && j == len(times)-1 {
			all = append(all, (totals[j]-totals[i])/max(span, 1))
		}
	}
	return all
}

func p99(values []float64) float64 {
	return slices.Sorted(slices.Values(values))[load.Rank(99, len(values))]
}
