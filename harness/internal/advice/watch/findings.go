package watch

import (
	"fmt"
	"math"
	"slices"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/finding"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
)

const (
	// near is the part of a limit from which use counts as near it, and farBelow the part up to which it is far below.
	near     = 0.9
	farBelow = 0.5
	// A container counts as throttled from this part of its periods, and from this many.
	throttledPart    = 0.05
	throttledPeriods = 2
)

// A window is what was read of a container's cgroup.
type window struct {
	metric.Values
	// parents holds the values of each cgroup above it at the end, with nr_periods and nr_throttled for the window.
	parents []metric.Values
	// highestUsage is the most memory in any sample.
	highestUsage float64
	// changes describes each limit that was changed in the window.
	changes []string
	// series holds the samples over time.
	series series
	// inPod says that a fix is for a manifest, and not for docker run.
	inPod bool
}

func one(f finding.Finding) []finding.Finding { return []finding.Finding{f} }

// findings returns what the window shows.
func (w window) findings() []finding.Finding {
	found := slices.Concat(oomKills(w), memoryFindings(w), growing(w), parentNearLimit(w), fullShm(w))
	if w.changes != nil {
		found = append(found, finding.Updated.New("its limits were changed during the window, so its throttling and "+
			"its disk use are not judged").WithEvidence("%s", render.List(w.changes)).WithFix("watch it again"))
	} else {
		found = slices.Concat(found, throttling(w), busyThreads(w), nearDiskLimit(w))
	}
	return append(found, nearPidsLimit(w)...)
}

func number(n float64) string { return render.FormatNumber(n, false) }

func isOften(throttled, periods float64) bool {
	return throttled >= throttledPeriods && throttled >= throttledPart*periods
}

// throttledPeriods returns the periods in which its own quota ran out, or the same quota on a parent. A runtime or a
// kubelet often sets both, and then only the one that runs out first counts a period.
func (w window) throttledPeriods() float64 {
	periods := w.Values[metric.NrThrottled].Float()
	for _, parent := range w.parents {
		if parent.CPULimit("") == w.CPULimit("") {
			periods += parent[metric.NrThrottled].Float()
		}
	}
	return min(periods, w.Values[metric.NrPeriods].Float())
}

func (w window) isThrottled() bool {
	return metric.Bound{Value: w.CPULimit("")}.IsSet() &&
		isOften(w.throttledPeriods(), w.Values[metric.NrPeriods].Float())
}

// threads estimates how many threads want to run. The kernel adds up throttled time over all CPUs, so in a throttled
// period each busy thread is either running or counted there.
func (w window) threads() float64 {
	throttledFor := w.throttledPeriods() * w.Values[metric.CPUPeriodUS].Float() / 1000
	return max(math.Round(w.CPULimit("").Float()+w.Values[metric.ThrottledMS].Float()/throttledFor), 1)
}

func throttling(w window) []finding.Finding {
	own, used := w.CPULimit("").Float(), w.CPUsUsed().Float()
	var found []finding.Finding
	for _, parent := range w.parents {
		limit := metric.Bound{Value: parent.CPULimit("")}
		throttled, periods := parent[metric.NrThrottled].Float(), parent[metric.NrPeriods].Float()
		// With the same quota on both, the parent's counts as its own, unless its siblings are what uses that up.
		isOwn := limit.Float() == own && w.isThrottled()
		if limit.IsSet() && !isOwn && used > 0 && isOften(throttled, periods) && found == nil {
			found = one(finding.ParentQuota.New("a parent cgroup's CPU quota holds it back, which its own counters do "+
				"not show").WithEvidence("the parent was throttled in %v of %v periods, and this container used %s "+
				"CPUs of the parent's %s", throttled, periods, number(used), number(limit.Float())).
				WithFix("raise the parent's CPU limit to %v", math.Floor(limit.Float())+2))
		}
	}
	if !w.isThrottled() {
		return found
	}
	f := finding.Throttled.New("it is throttled by its CPU limit")
	if used <= farBelow*own {
		f = finding.ThrottledAtLowUse.New("it is throttled although its average use is far below its CPU limit, " +
			"because its work comes in bursts that use up the quota of a period")
	}
	by := ""
	if w.throttledPeriods() > w.Values[metric.NrThrottled].Float() {
		by = ", by its own quota or by its parent's equal one"
	}
	return append(found, f.WithEvidence("it was throttled in %v of %v periods%s, and used %s CPUs of its %s on average",
		w.throttledPeriods(), w.Values[metric.NrPeriods], by, number(used), number(own)).WithFix("%s", w.raiseCPUs()))
}

// raiseCPUs returns a fix that gives each busy thread a CPU, and leaves some over for the runtime's own threads.
func (w window) raiseCPUs() string {
	cpus := max(w.threads(), math.Floor(w.CPULimit("").Float())) + 0.5
	if w.Values["host.cpus"].Float() < cpus {
		return "remove the CPU limit"
	}
	if w.inPod {
		return fmt.Sprintf("try limits.cpu: %vm, or remove the CPU limit", 1000*cpus)
	}
	return fmt.Sprintf("try --cpus=%v, or remove the CPU limit", cpus)
}

// ranAtMost reports whether pressure shows that no more than so many threads used the quota. Throttled time also counts
// a thread that only wakes for a moment, such as a runtime's timer. The time that passed before each stall tells them
// apart, but only for work that begins with its period, and so is throttled in nearly all.
func (w window) ranAtMost(threads float64) bool {
	periods, stall := w.Values[metric.NrPeriods].Float(), w.Values["cpu_stall_ms"].Float()
	// Cgroup v1 has no pressure, and that of an old kernel can leave throttling out.
	showsThrottling := stall > w.Values[metric.ThrottledMS].Float()/(w.threads()+1)
	if !showsThrottling || w.throttledPeriods() < near*periods {
		return false
	}
	// The other periods may have been idle, so they do not count as time in which threads ran.
	unstalledMS := w.throttledPeriods()*w.Values[metric.CPUPeriodUS].Float()/1000 - stall
	return w.Values[metric.CPUMS].Float() < (threads+0.25)*unstalledMS
}

func busyThreads(w window) []finding.Finding {
	limit := w.CPULimit("").Float()
	if !w.isThrottled() || w.threads() <= math.Ceil(limit) || w.ranAtMost(math.Ceil(limit)) {
		return nil
	}
	return one(finding.MoreThreadsThanQuota.
		New("it has more busy threads than its quota allows, so they use it up early in a period and then all wait").
		WithEvidence("in a throttled period, about %v threads wanted to run under a limit of %s CPUs", w.threads(),
			number(limit)).WithFix("set the number of its workers to %v", math.Ceil(limit)))
}

func nearDiskLimit(w window) []finding.Finding {
	for _, rate := range metric.DiskRates {
		if used, limit := w.DiskUse(rate); limit.IsSet() && used.Float() >= near*limit.Float() {
			return one(finding.DiskLimit.New("a limit on its disk holds it back").
				WithEvidence("its %s rose at %.0f%% of %s", rate.Counter, 100*used.Float()/limit.Float(), rate.Limit).
				WithFix("remove the limit on that rate, or raise it"))
		}
	}
	return nil
}

func nearPidsLimit(w window) []finding.Finding {
	limit, denied := w.Bound(metric.PidsMax), w.Values[metric.SinceStart+metric.PidsDenied].Float()
	if !limit.IsSet() || w.Values[metric.Pids].Float() < near*limit.Float() && denied == 0 {
		return nil
	}
	f := finding.PidsNearLimit.New("it is near its limit on processes and threads")
	if denied > 0 {
		f.Text = "it has hit its limit on processes and threads, which zombies count towards too"
	}
	if w.inPod {
		return one(f.WithEvidence("it has %v of %v", w.Values[metric.Pids], limit.Value).
			WithFix("raise podPidsLimit of its kubelet to %v", 2*limit.Float()))
	}
	return one(f.WithEvidence("it has %v of %v, and its count of denied forks is %v since the start",
		w.Values[metric.Pids], limit.Value, denied).WithFix("try --pids-limit=%v", 2*limit.Float()))
}
