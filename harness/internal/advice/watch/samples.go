package watch

import (
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent/cgroupread"
	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/observe"
)

// samples holds what has been read of the cgroup of one start of a container.
type samples struct {
	// observer is nil before the first sample.
	observer *observe.Observer
	// first is the first sample of its files, and last the latest that has details.
	first, last cgroupread.Sample
	// firstParents and lastParents hold the values of each cgroup above it.
	firstParents, lastParents []metric.Values
	// latest is the latest sample, and changes describes each limit that has changed.
	latest  reading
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

// addFiles adds a sample of the files of the container's cgroup.
func (t *Target) addFiles(s *session, sample cgroupread.Sample) error {
	version := t.host.Cgroup
	var parents []metric.Values
	for _, files := range sample.Parents {
		values, _ := cgroup.Parse(version, files) // a value that cannot be read stays unmeasured
		parents = append(parents, values)
	}
	if t.count == 0 {
		t.first = sample
	}
	if sample.Limits != nil {
		t.last = sample
	}
	state := sample.Files[freezerFiles[version]]
	if frozen, _ := cgroup.Key(state, "frozen"); frozen == "1" || strings.HasPrefix(state, "FR") {
		t.frozen++
	}
	values, _ := cgroup.Parse(version, sample.Files) // the observer reports what cannot be parsed
	t.addReading(s, reading{time.Now(), values}, parents)
	return t.observer.AddSample(sample.Files)
}

// addMetrics adds what a kubelet has read of the container and of its pod, unless that has been added before.
func (t *Target) addMetrics(s *session, own, pod reading) {
	if !own.at.After(t.latest.at) {
		return
	}
	var parents []metric.Values
	if pod.values != nil {
		parents = append(parents, withMemoryParts(pod.values))
	}
	t.addReading(s, own, parents)
	t.observer.AddValues(own.values, own.at.Sub(time.Unix(0, 0)))
}

func (t *Target) addReading(s *session, now reading, parents []metric.Values) {
	if t.count++; t.count == 1 {
		t.observer = observe.NewWindow(observe.Config{Name: t.Name, Files: s.files}, t.host.Cgroup, s.timeline)
		t.firstParents = parents
	}
	if parents != nil {
		t.lastParents = parents
	}
	for _, name := range watchedLimits {
		before, after := t.latest.values[name], now.values[name]
		if !before.IsZero() && !after.IsZero() && before != after && len(t.changes) < len(watchedLimits) {
			t.changes = append(t.changes, fmt.Sprintf("%s went from %v to %v", name, before, after))
		}
	}
	t.usage.add(t.latest, now)
	t.latest, t.highestUsage = now, max(t.highestUsage, now.values[metric.MemoryUsage].Float())
}

// values returns the observations of the cgroup, with its parents' limits and those of its first process.
func (s *samples) values(version cgroup.Version) metric.Values {
	values := s.observer.Values()
	for name, total := range s.observer.Totals() {
		values[metric.SinceStart+name] = total
	}
	for name, text := range s.last.Limits {
		values[name], _ = metric.ParseNumber(text)
	}
	maps.Copy(values, tightestLimits(s.lastParents))
	maps.Copy(values, s.busiestDisks(version))
	return values
}

// parents returns the latest values of each cgroup above the container's, with its CPU periods for the window alone.
func (s *samples) parents() []metric.Values {
	var parents []metric.Values
	for i, last := range s.lastParents {
		values := maps.Clone(last)
		for _, name := range []string{metric.NrPeriods, metric.NrThrottled} {
			if delete(values, name); i < len(s.firstParents) {
				values[name] = metric.Num(last[name].Float() - s.firstParents[i][name].Float())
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
func (s *samples) busiestDisks(version cgroup.Version) metric.Values {
	busiest, highest := metric.Values{}, map[string]float64{}
	for _, disk := range cgroup.Disks(version, s.last.Files) {
		before, _ := cgroup.Parse(version, cgroup.OfDisk(version, s.first.Files, disk))
		after, _ := cgroup.Parse(version, cgroup.OfDisk(version, s.last.Files, disk))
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
