package watch

import (
	"fmt"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/finding"
	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/model"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
)

func oomKills(w window) []finding.Finding {
	kills := w.Values[metric.SinceStart+metric.OOMKills].Float()
	if kills == 0 {
		return nil
	}
	return one(finding.ChildOOMKilled.New("the kernel has OOM-killed a child process, and the container kept running").
		WithEvidence("its count of OOM kills is %v since the start, and %v in the window", kills,
			w.Values[metric.OOMKills]).
		WithFix("%s", w.raiseMemory(w.Bound(metric.MemoryMax))))
}

// raiseMemory returns the fix that doubles a memory limit.
func (w window) raiseMemory(limit metric.Bound) string {
	const measure = ", or measure what it needs with cgrouplab size"
	switch {
	case !limit.IsSet():
		return "measure what it needs with cgrouplab size"
	case w.inPod && limit.OfParent:
		return fmt.Sprintf("raise the pod's memory limit to %dMi", 2*int64(limit.Float())>>20)
	case w.inPod:
		return fmt.Sprintf("try limits.memory: %dMi", 2*int64(limit.Float())>>20) + measure
	case limit.OfParent:
		return fmt.Sprintf("raise the parent's memory limit to %dm", 2*int64(limit.Float())>>20)
	}
	return fmt.Sprintf("try --memory=%dm", 2*int64(limit.Float())>>20) + measure
}

// reclaimable returns the memory that the kernel can take back without swap. Locked pages are on neither list of files.
func reclaimable(v metric.Values, parts cgroup.MemoryParts) float64 {
	cache := parts.Cache
	if active, inactive := v["active_file"], v[metric.InactiveFile]; !active.IsZero() && !inactive.IsZero() {
		cache = min(cache, active.Float()+inactive.Float())
	}
	return cache + min(v[metric.SlabReclaimable].Float(), parts.Kernel)
}

// memoryFindings returns the first that applies of the rules about a container's own memory.
func memoryFindings(w window) []finding.Finding {
	for _, rule := range []func(window) []finding.Finding{stoppedAtLimit, aboveHigh, thrashing, nearMemoryLimit,
		pressure} {
		if found := rule(w); found != nil {
			return found
		}
	}
	return nil
}

func stoppedAtLimit(w window) []finding.Finding {
	if w.Values[metric.UnderOOM].Float() == 0 {
		return nil
	}
	return one(finding.StoppedAtMemoryLimit.
		New("it is out of memory, and under --oom-kill-disable the kernel stops it there in place of killing it").
		WithEvidence("its memory.oom_control says under_oom 1").WithFix("%s", w.raiseMemory(w.Bound(metric.MemoryMax))))
}

// stalledPart is the part of the time from which a wait for memory counts, and refaultPart the part of the memory limit
// that has to be read back in a second.
const (
	stalledPart = 0.1
	refaultPart = 0.05
)

// stalled returns the part of the window in which some task waited for memory.
func (w window) stalled() float64 { return min(w.PerSecond("memory_stall_ms").Float()/1000, 1) }

func aboveHigh(w window) []finding.Finding {
	high, usage := metric.Bound{Value: w.Values["memory_high"]}, w.Values[metric.MemoryUsage].Float()
	// The kernel lets a cgroup run a little over before it reclaims.
	isAbove := usage > 1.01*high.Float()+1<<20
	if !high.IsSet() || !isAbove && (w.Values["high_events"].Float() == 0 || w.stalled() < stalledPart) {
		return nil
	}
	return one(finding.AboveMemoryHigh.New("memory.high holds it back, by making each allocation wait").
		WithEvidence("it uses %s under a memory.high of %s, and waited for memory %.0f%% of the time",
			render.Size(usage), render.Size(high.Float()), 100*w.stalled()).
		WithFix("raise memory.high to %dM, or remove it", 2*int64(max(usage, high.Float()))>>20))
}

func thrashing(w window) []finding.Finding {
	limit, rate := w.Bound(metric.MemoryMax), w.PerSecond("refaults").Float()*model.PageSize
	// Reclaim frees a batch at a time, so a cgroup that is at its limit can be read well below it.
	if !limit.IsSet() || max(w.Values[metric.MemoryUsage].Float(), w.highestUsage) < near*limit.Float() ||
		rate < refaultPart*limit.Float() && (rate == 0 || w.stalled() < stalledPart) {
		return nil
	}
	f := finding.Thrashing.New("it is thrashing: at its memory limit, it keeps reading back the files that the kernel "+
		"drops").WithEvidence("it read back %s a second under a limit of %s", render.Size(rate),
		render.Size(limit.Float()))
	if !w.Values["memory_stall_ms"].IsZero() {
		f.Evidence += fmt.Sprintf(", and waited for memory %.0f%% of the time", 100*w.stalled())
	}
	return one(f.WithFix("%s", w.raiseMemory(limit)))
}

func pressure(w window) []finding.Finding {
	if w.stalled() < stalledPart {
		return nil
	}
	return one(finding.MemoryPressure.New("it waited for memory %.0f%% of the time", 100*w.stalled()))
}

func nearMemoryLimit(w window) []finding.Finding {
	limit, usage := w.Bound(metric.MemoryMax), w.Values[metric.MemoryUsage].Float()
	parts, known := cgroup.PartsOf(w.Values)
	if !limit.IsSet() || usage < near*limit.Float() {
		return nil
	}
	if !known {
		return one(finding.NotChecked.New("it is near its memory limit, and it is not known how much of that is cache").
			WithEvidence("it uses %s of %s", render.Size(usage), render.Size(limit.Float())))
	}
	var f finding.Finding
	free := reclaimable(w.Values, parts)
	switch needed := usage - free; {
	case needed < near*limit.Float() && w.stalled() >= stalledPart:
		return nil // it would reassure wrongly
	case needed < near*limit.Float():
		f = finding.MemoryReclaimable.
			New("it is near its memory limit, but that is cache, which the kernel drops before it kills")
	case w.Values[metric.SlabReclaimable].IsZero() && needed-parts.Kernel < near*limit.Float():
		return one(finding.MemoryKernel.New("it is near its memory limit because of kernel memory, which is often "+
			"reclaimable, but it is not known how much is").WithEvidence("it uses %s of %s, and %s of that is "+
			"kernel memory", render.Size(usage), render.Size(limit.Float()), render.Size(parts.Kernel)))
	default:
		f = finding.MemoryNearLimit.
			New("it is near its memory limit with memory that cannot be reclaimed, so it risks an OOM kill").
			WithFix("%s", w.raiseMemory(limit))
	}
	return one(f.WithEvidence("it uses %s of %s, and the kernel can reclaim %s of that without swap",
		render.Size(usage), render.Size(limit.Float()), render.Size(free)))
}

// soon is the time within which growth has to reach the limit to be worth a finding.
const soon = 10 * time.Minute

// growing looks for anonymous memory that rose in both halves of the window.
func growing(w window) []finding.Finding {
	limit, times, anonymous := w.Bound(metric.MemoryMax), w.series[metric.AtMS], w.series[metric.MemoryAnon]
	if !limit.IsSet() || len(anonymous) < 3 {
		return nil
	}
	last := len(anonymous) - 1
	start, middle, end := anonymous[0].Float(), anonymous[last/2].Float(), anonymous[last].Float()
	rise, length := end-start, time.Duration(times[last].Float()-times[0].Float())*time.Millisecond
	if rise < max(0.02*limit.Float(), 2<<20) || min(middle-start, end-middle) < rise/4 {
		return nil
	}
	left := time.Duration(max(limit.Float()-end, 0) / rise * float64(length))
	if left > soon {
		return nil
	}
	return one(finding.MemoryGrowing.New("its memory is growing, and at that rate it reaches its limit in about %v",
		max(left.Round(time.Second), time.Second)).
		WithEvidence("its anonymous memory rose from %s to %s in %v, under a limit of %s", render.Size(start),
			render.Size(end), length.Round(time.Second), render.Size(limit.Float())).
		WithFix("watch it for longer, to see whether it levels off"))
}

// parentNearLimit leaves out a parent that the container fills by itself, since nearMemoryLimit says that.
func parentNearLimit(w window) []finding.Finding {
	for _, parent := range w.parents {
		limit := metric.Bound{Value: parent[metric.MemoryMax], OfParent: true}
		usage, own := parent[metric.MemoryUsage].Float(), w.Values[metric.MemoryUsage].Float()
		parts, known := cgroup.PartsOf(parent)
		if needed := usage - reclaimable(parent, parts); limit.IsSet() && known && needed >= near*limit.Float() &&
			own < near*limit.Float() {
			return one(finding.ParentNearLimit.New("a parent cgroup is near its memory limit with memory that "+
				"cannot be "+
				"reclaimed, so any container in it risks an OOM kill").
				WithEvidence("the parent needs %s of %s, and this container uses %s", render.Size(needed),
					render.Size(limit.Float()), render.Size(own)).WithFix("%s", w.raiseMemory(limit)))
		}
	}
	return nil
}

// shmUsed names the bytes in use in /dev/shm.
const shmUsed = "shm_used"

func fullShm(w window) []finding.Finding {
	used, capacity := w.Values[shmUsed], w.Values[metric.ShmSize].Float()
	switch {
	case capacity == 0:
	case used.IsZero() && w.Values[metric.Shmem].Float() >= near*capacity:
		return one(finding.NotChecked.New("it has enough shared memory to fill its /dev/shm, which cannot be read " +
			"from here").
			WithFix("run df /dev/shm in it"))
	case used.Float() >= near*capacity:
		return one(finding.ShmFull.New("its /dev/shm is full, or nearly").
			WithEvidence("it holds %s of %s", render.Size(used.Float()), render.Size(capacity)).
			WithFix("try --shm-size=%dm", max(2*int64(capacity)>>20, 1)))
	}
	return nil
}
