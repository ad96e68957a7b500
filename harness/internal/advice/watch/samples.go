package watch

import (
	"fmt"
	"maps"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent/cgroupread"
	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/observe"
)

// samples holds what has been read of one container's cgroup.
type samples struct {
	version  cgroup.Version
	observer *observe.Observer
	// first is the first sample, and last the latest that has details.
	first, last cgroupread.Sample
	// limits holds the limits in the latest sample, and changes describes each that has changed.
	limits  metric.Values
	changes []string
	// count is the number of samples, and frozen the number in which it was paused.
	count, frozen int
	highestUsage  float64
}

// freezerFiles say whether a cgroup is paused, on each version.
var freezerFiles = map[cgroup.Version]string{cgroup.V1: "freezer.state", cgroup.V2: "cgroup.events"}

// watchedLimits are those with which the window's counters are compared.
var watchedLimits = strings.Fields(`memory_max memory_high cpu_quota_us cpu_period_us cpuset_cpus pids_max
	io_read_bps_max io_write_bps_max io_read_iops_max io_write_iops_max`)

func (s *samples) add(sample cgroupread.Sample) error {
	if s.count++; s.count == 1 {
		s.first = sample
	}
	if sample.Limits != nil {
		s.last = sample
	}
	state := sample.Files[freezerFiles[s.version]]
	if frozen, _ := cgroup.Key(state, "frozen"); frozen == "1" || strings.HasPrefix(state, "FR") {
		s.frozen++
	}
	values, _ := cgroup.Parse(s.version, sample.Files) // the observer reports what cannot be parsed
	for _, name := range watchedLimits {
		if before, now := s.limits[name], values[name]; !before.IsZero() && !now.IsZero() && before != now &&
			len(s.changes) < len(watchedLimits) {
			s.changes = append(s.changes, fmt.Sprintf("%s went from %v to %v", name, before, now))
		}
	}
	s.limits, s.highestUsage = values, max(s.highestUsage, values[metric.MemoryUsage].Float())
	return s.observer.AddSample(sample.Files)
}

// values returns the observations of the cgroup, with its parents' limits and those of its first process.
func (s *samples) values() metric.Values {
	values := s.observer.Values()
	for name, total := range s.observer.Totals() {
		values[metric.SinceStart+name] = total
	}
	for name, text := range s.last.Limits {
		values[name], _ = metric.ParseNumber(text)
	}
	maps.Copy(values, tightestLimits(s.parents()))
	maps.Copy(values, s.busiestDisks())
	return values
}

// parents returns the latest values of each cgroup above the container's, with its CPU periods for the window alone.
func (s *samples) parents() []metric.Values {
	var parents []metric.Values
	for i, files := range s.last.Parents {
		values, _ := cgroup.Parse(s.version, files) // a value that cannot be read stays unmeasured
		if i < len(s.first.Parents) {
			before, _ := cgroup.Parse(s.version, s.first.Parents[i])
			for _, name := range []string{metric.NrPeriods, metric.NrThrottled} {
				values[name] = metric.Num(values[name].Float() - before[name].Float())
			}
		}
		parents = append(parents, values)
	}
	return parents
}

// tightestLimits returns the lowest of each limit among some parent cgroups.
func tightestLimits(parents []metric.Values) metric.Values {
	tightest := metric.Values{}
	lower := func(a, b metric.Value) bool { return !a.IsZero() && (b.IsZero() || a.Float() < b.Float()) }
	for _, values := range parents {
		for _, name := range []string{metric.MemoryMax, metric.PidsMax} {
			if lower(values[name], tightest[metric.OfParent+name]) {
				tightest[metric.OfParent+name] = values[name]
			}
		}
		if lower(values.CPULimit(""), tightest.CPULimit(metric.OfParent)) {
			tightest[metric.OfParent+metric.CPUQuotaUS] = values[metric.CPUQuotaUS]
			tightest[metric.OfParent+metric.CPUPeriodUS] = values[metric.CPUPeriodUS]
		}
	}
	return tightest
}

// busiestDisks compares each disk's counters with that disk's own limits.
func (s *samples) busiestDisks() metric.Values {
	busiest, highest := metric.Values{}, map[string]float64{}
	for _, disk := range cgroup.Disks(s.version, s.last.Files) {
		before, _ := cgroup.Parse(s.version, cgroup.OfDisk(s.version, s.first.Files, disk))
		after, _ := cgroup.Parse(s.version, cgroup.OfDisk(s.version, s.last.Files, disk))
		for _, rate := range metric.DiskRates {
			limit, used := after.Bound(rate.Limit), after[rate.Counter].Float()-before[rate.Counter].Float()
			if limit.IsSet() && used/limit.Float() >= highest[rate.Limit] {
				highest[rate.Limit] = used / limit.Float()
				busiest[metric.OfBusiestDisk+rate.Limit] = limit.Value
				busiest[metric.OfBusiestDisk+rate.Counter] = metric.Num(used)
			}
		}
	}
	return busiest
}
