package watch

import (
	"fmt"
	"math"

	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

const (
	// near is the part of a limit from which use counts as near it, and farBelow the part up to which it is far below.
	near     = 0.9
	farBelow = 0.5
	// A container counts as throttled from this part of its periods, and from this many.
	throttledPart    = 0.05
	throttledPeriods = 2
)

// findings returns what a container's values show.
func findings(v metric.Values) []result.Finding {
	var found []result.Finding
	for _, rule := range []func(metric.Values) *result.Finding{
		oomKills, restarts, nearMemoryLimit, fullShm, throttling, busyThreads, nearPidsLimit, nearDiskLimit,
	} {
		if finding := rule(v); finding != nil {
			found = append(found, *finding)
		}
	}
	return found
}

func number(n float64) string { return render.FormatNumber(n, false) }

func oomKills(v metric.Values) *result.Finding {
	kills := v[metric.SinceStart+metric.OOMKills].Float()
	if kills == 0 {
		return nil
	}
	return &result.Finding{
		Rule: "child-oom-killed", Lab: "oom",
		Text: "The kernel has OOM-killed a child process, and the container kept running.",
		Evidence: fmt.Sprintf("Its count of OOM kills is %v since the start, and %v in the window.",
			kills, v[metric.OOMKills]),
	}
}

func restarts(v metric.Values) *result.Finding {
	if v[metric.Restarts].Float() == 0 {
		return nil
	}
	return &result.Finding{
		Rule: "restarts", Lab: "exit-137",
		Text:     "The engine has restarted it, and the kernel's counters cover only its latest start.",
		Evidence: fmt.Sprintf("Its restart count is %v.", v[metric.Restarts]),
	}
}

func nearMemoryLimit(v metric.Values) *result.Finding {
	if v[metric.UnderOOM].Float() > 0 {
		return &result.Finding{
			Rule: "stopped-at-memory-limit", Lab: "oom", Evidence: "Its memory.oom_control says under_oom 1.",
			Text: "It is out of memory. With --oom-kill-disable, the kernel stops it there in place of killing it.",
		}
	}
	limit, usage := v.Bound(metric.MemoryMax), v[metric.MemoryUsage].Float()
	parts, known := cgroup.PartsOf(v)
	if !limit.IsSet() || !known || usage < near*limit.Float() {
		return nil
	}
	slab := min(v[metric.SlabReclaimable].Float(), parts.Kernel)
	reclaimable := parts.Cache + slab
	finding := &result.Finding{
		Evidence: fmt.Sprintf("It uses %s of %s, and the kernel can reclaim %s of that without swap.",
			render.Size(usage), render.Size(limit.Float()), render.Size(reclaimable)),
	}
	switch needed := usage - reclaimable; {
	case needed < near*limit.Float():
		finding.Rule, finding.Lab = "memory-reclaimable", "page-cache"
		finding.Text = "It is near its memory limit, but that is cache, which the kernel drops before it kills."
		if slab > parts.Cache {
			finding.Lab = "kernel-memory"
		}
	case v[metric.SlabReclaimable].IsZero() && needed-parts.Kernel < near*limit.Float():
		finding.Rule, finding.Lab = "memory-kernel", "kernel-memory"
		finding.Text = "It is near its memory limit because of kernel memory. That is often reclaimable, but " +
			"cgroup v1 does not say how much is."
		finding.Evidence = fmt.Sprintf("It uses %s of %s, and %s of that is kernel memory.",
			render.Size(usage), render.Size(limit.Float()), render.Size(parts.Kernel))
	default:
		finding.Rule, finding.Lab = "memory-near-limit", "oom"
		finding.Text = "It is near its memory limit with memory that cannot be reclaimed, so it risks an OOM kill."
		if parts.Shared > parts.Anonymous {
			finding.Lab = "shm"
		}
	}
	return finding
}

// fullShm leaves out a container with more shared memory than /dev/shm can hold, since that has to be elsewhere.
func fullShm(v metric.Values) *result.Finding {
	shared, capacity := v[metric.Shmem].Float(), v[metric.ShmSize].Float()
	if capacity == 0 || shared < near*capacity || shared > capacity/near {
		return nil
	}
	return &result.Finding{
		Rule: "shm-full", Lab: "shm", Text: "Its /dev/shm may be full.",
		Evidence: fmt.Sprintf("It has %s of shared memory and tmpfs files, and /dev/shm holds %s.",
			render.Size(shared), render.Size(capacity)),
	}
}

func nearDiskLimit(v metric.Values) *result.Finding {
	for _, rate := range metric.DiskRates {
		if limit, used := v.Bound(rate.Limit), v.PerSecond(rate.Counter); limit.IsSet() &&
			used.Float() >= near*limit.Float() {
			return &result.Finding{
				Rule: "disk-limit", Lab: "disk-limit", Text: "A limit on its disk holds it back.",
				Evidence: fmt.Sprintf("Its %s rose at %.0f%% of %s.", rate.Counter, 100*used.Float()/limit.Float(),
					rate.Limit),
			}
		}
	}
	return nil
}

func isThrottled(v metric.Values) bool {
	throttled := v[metric.NrThrottled].Float()
	return throttled >= throttledPeriods && throttled >= throttledPart*v[metric.NrPeriods].Float()
}

func throttling(v metric.Values) *result.Finding {
	limit, used := v.CPUBound(), v.CPUsUsed().Float()
	// A parent's quota stops the container too, but only the parent's counters show that.
	if limit.OfParent && used >= near*limit.Float() {
		return &result.Finding{
			Rule: "parent-quota", Lab: "parent-quota",
			Text:     "It uses all of a parent cgroup's CPU quota. Its own counters do not show that throttling.",
			Evidence: fmt.Sprintf("It used %s CPUs of the parent's %s.", number(used), number(limit.Float())),
		}
	}
	own := v.CPULimit("")
	if !isThrottled(v) || own.IsZero() || own == metric.Unlimited {
		return nil
	}
	finding := &result.Finding{
		Rule: "throttled", Lab: "throttle", Text: "It is throttled by its CPU limit.",
		Evidence: fmt.Sprintf("It was throttled in %v of %v periods, and used %s CPUs of its %s on average.",
			v[metric.NrThrottled], v[metric.NrPeriods], number(used), number(own.Float())),
	}
	if used <= farBelow*own.Float() {
		finding.Rule, finding.Lab = "throttled-at-low-use", "latency"
		finding.Text = "It is throttled although its average use is far below its CPU limit. Its work comes in " +
			"bursts that use up the quota of a period."
	}
	return finding
}

// busyThreads estimates how many threads want to run. The kernel adds up throttled time over all CPUs, so in a
// throttled period each busy thread is either running or counted there.
func busyThreads(v metric.Values) *result.Finding {
	limit := v.CPULimit("")
	if !isThrottled(v) || limit.IsZero() || limit == metric.Unlimited {
		return nil
	}
	throttledFor := v[metric.NrThrottled].Float() * v[metric.CPUPeriodUS].Float() / 1000
	threads := math.Round(limit.Float() + v[metric.ThrottledMS].Float()/throttledFor)
	if threads <= math.Ceil(limit.Float()) {
		return nil
	}
	return &result.Finding{
		Rule: "more-threads-than-quota", Lab: "throttle",
		Text: "It has more busy threads than its quota allows, so they use it up early in a period and then all wait.",
		Evidence: fmt.Sprintf("In a throttled period, about %v threads wanted to run under a limit of %s CPUs.",
			threads, number(limit.Float())),
	}
}

func nearPidsLimit(v metric.Values) *result.Finding {
	limit, denied := v.Bound(metric.PidsMax), v[metric.SinceStart+metric.PidsDenied].Float()
	if !limit.IsSet() || v[metric.Pids].Float() < near*limit.Float() && denied == 0 {
		return nil
	}
	finding := &result.Finding{
		Rule: "pids-near-limit", Lab: "pids", Text: "It is near its limit on processes and threads.",
		Evidence: fmt.Sprintf("It has %v of %v, and its count of denied forks is %v since the start.",
			v[metric.Pids], limit.Value, denied),
	}
	if denied > 0 {
		finding.Text = "It has hit its limit on processes and threads. Zombies count towards that limit too."
	}
	return finding
}
