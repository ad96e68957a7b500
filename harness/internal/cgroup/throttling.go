package cgroup

import (
	"math"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
)

// ParentCPUStat is the name in Files of the cpu.stat of the cgroup's parent, which only some readers can see.
const ParentCPUStat = "../cpu.stat"

// defaultPeriodMS is the kernel's default CPU period.
const defaultPeriodMS = 100

// ThrottledFromAbove estimates the periods and the milliseconds in which the quota of a cgroup above this one throttled
// it, and which Parse therefore leaves out of nr_throttled and throttled_ms. Both are totals.
func ThrottledFromAbove(version Version, files Files) (periods, ms float64) {
	throttledMS, _ := metric.Find(metric.ThrottledMS, metric.CgroupMetrics)
	source := version.source(throttledMS)
	number := func(file, key string) float64 {
		word, _ := Key(files[file], key)
		n, _ := Number(file, word) // a file that is absent gives no evidence
		return n
	}
	if _, hasLocal := Key(files[localCPUStat], source.Key); !hasLocal {
		periods, ms = number(ParentCPUStat, "nr_throttled"), number(ParentCPUStat, source.Key)/source.Divisor
		// A period in which both were throttled has been counted already.
		total, own := number("cpu.stat", "nr_periods"), number("cpu.stat", "nr_throttled")
		if own > 0 && periods > total-own {
			return total - own, ms * (total - own) / periods
		}
		return periods, ms
	}
	own := number("cpu.stat", source.Key) / source.Divisor
	ms = number(localCPUStat, source.Key)/source.Divisor - own
	// The two files are not read at one instant, so they can differ by a little of the cgroup's own throttling.
	if ms <= own/20 {
		return 0, 0
	}
	periods = math.Ceil(ms / defaultPeriodMS)
	if !hasLocalThrottledTime(files, source.Key) {
		return periods, ms
	}
	unthrottled := number("cpu.stat", "nr_periods") - number("cpu.stat", "nr_throttled")
	return min(periods, unthrottled), 0
}
