package size

import (
	"errors"
	"math"
	"slices"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// cpuWindowMS is the time over which CPU use is averaged, as a rate of a metric is.
const cpuWindowMS = 1000

// Usage is what a program used when no limit constrained it.
type Usage struct {
	WorkingSetP99  float64 `json:"working_set_p99"`
	WorkingSetPeak float64 `json:"working_set_peak"`
	MilliCPUP99    float64 `json:"cpu_p99_m"`
	// Growth is in bytes a second, or 0 if the working set had levelled off.
	Growth float64 `json:"growth_per_s"`
}

// usageOf takes the percentiles from one step, or the whole run if step is "", and
// the peak from the whole run, since a limit has to let the program start too.
func usageOf(r *result.Record, step string) (Usage, error) {
	from, to := 0.0, math.Inf(1)
	if step != "" {
		to = r.Observed[step+".at_ms"].Float()
		from = to - r.Observed[step+".elapsed_ms"].Float()
	}
	var times, memory, cpu []float64
	samples := r.Containers[0].Samples
	for i, working := range samples[metric.WorkingSet] {
		at := samples[metric.AtMS][i].Float()
		if at >= from && at <= to && !working.IsZero() && samples[metric.CPUMS] != nil {
			times = append(times, at)
			memory = append(memory, working.Float())
			cpu = append(cpu, samples[metric.CPUMS][i].Float())
		}
	}
	if len(times) < 3 {
		return Usage{}, errors.New("it ended too soon to be measured; give it more work")
	}
	// The kernel's peak catches a spike between two samples, but has the page
	// cache in it.
	cache := r.Observed[metric.InactiveFile].Float()
	for i, used := range samples[metric.MemoryUsage] {
		cache = max(cache, used.Float()-samples[metric.WorkingSet][i].Float())
	}
	spike := r.Observed[metric.MemoryPeak].Float() - cache
	return Usage{
		WorkingSetP99: p99(memory), WorkingSetPeak: max(r.Observed[metric.WorkingSetPeak].Float(), spike),
		MilliCPUP99: 1000 * p99(rates(times, cpu)), Growth: growth(times, memory),
	}, nil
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
	return slices.Sorted(slices.Values(values))[(99*len(values)+99)/100-1]
}

// growth returns the rise in a second, if the last third of the series peaks above
// the rest: clearly, or a little after the second has too. A heap that is
// collected now and then does not.
func growth(times, memory []float64) float64 {
	const noise = mib / 2
	n := len(memory)
	first, second, last := slices.Max(memory[:n/3]), slices.Max(memory[n/3:2*n/3]), slices.Max(memory[2*n/3:])
	steady := second-first > noise && last-second > noise
	sudden := slices.Min(memory[n-n/10-1:]) > 1.1*max(first, second)+noise
	if !steady && !sudden {
		return 0
	}
	return (last - first) / ((times[n-1] - times[n/3-1]) / 1000)
}
