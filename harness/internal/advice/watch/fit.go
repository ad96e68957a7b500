package watch

import (
	"bufio"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/finding"
	"github.com/cgrouplab/cgrouplab/harness/internal/advice/lookup"
	"github.com/cgrouplab/cgrouplab/harness/internal/advice/why"
	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
)

// usage is the most that a container was seen to use in the window, over all its starts.
type usage struct {
	// latest holds the latest values, for their limits.
	latest metric.Values
	// needed is the memory that the kernel cannot reclaim, and kernelPeak the kernel's own peak since a start.
	workingSet, needed, kernelPeak float64
	// cpus is the highest use over a second or more, and cpusFrom is where that second began.
	cpus               metric.Value
	cpusFrom           reading
	periods, throttled float64
}

// add takes in a reading, and the one before it of the same start, which is empty for the first.
func (u *usage) add(before, now reading) {
	v := withMemoryParts(now.values)
	u.latest, u.workingSet = v, max(u.workingSet, v[metric.WorkingSet].Float())
	u.kernelPeak = max(u.kernelPeak, v[metric.MemoryPeak].Float())
	if parts, known := cgroup.PartsOf(v); known {
		u.needed = max(u.needed, v[metric.MemoryUsage].Float()-parts.Kernel-min(reclaimable(v, parts), parts.Cache))
	}
	if before.values == nil {
		u.cpusFrom = now
		return
	}
	rise := func(name string, from reading) float64 { return v[name].Float() - from.values[name].Float() }
	u.periods += rise(metric.NrPeriods, before)
	u.throttled += rise(metric.NrThrottled, before)
	if length := now.at.Sub(u.cpusFrom.at); length >= time.Second && !v[metric.CPUMS].IsZero() {
		u.cpus = metric.Num(max(u.cpus.Float(), rise(metric.CPUMS, u.cpusFrom)/metric.Millis(length).Float()))
		u.cpusFrom = now
	}
}

// A judgement says how well a limit fits. It is empty if the window shows nothing against the limit.
type judgement string

const (
	tooTight judgement = "too tight"
	tooWide  judgement = "far too wide"
	// wide is the part of a limit that the peak has to stay within, for the limit to be far too wide.
	wide = 0.25
)

// A fit sets a container's use beside its limits.
type fit struct {
	usage
	memoryLimit, cpuLimit metric.Value
	memory, cpu           judgement
	sizeCommand           string
}

func (t *Target) fit(findings []finding.Finding) fit {
	u := t.usage
	f := fit{usage: u, memoryLimit: u.latest[metric.MemoryMax], cpuLimit: u.latest.CPULimit(""),
		sizeCommand: t.sizeCommand}
	if u.latest == nil && !t.removed {
		f.memoryLimit = t.engineLimit().Value
	}
	has := func(rules ...finding.Name) bool {
		return slices.ContainsFunc(findings, func(f finding.Finding) bool { return slices.Contains(rules, f.Rule) })
	}
	isOwnKill := func(end why.Verdict) bool {
		return end.Cause == why.MemoryLimit || end.IsOOMKill() && slices.Contains(end.Possible, why.MemoryLimit)
	}
	// A restart resets the peak, and the end before it may have been the very spike that the limit is for.
	isWhole := t.wasReadThroughout() && t.Restarts == 0 && t.changes == nil && t.frozen == 0
	if limit := (metric.Bound{Value: f.memoryLimit}); limit.IsSet() {
		switch {
		case u.needed >= near*limit.Float() || slices.ContainsFunc(t.ends, isOwnKill) ||
			has(finding.StoppedAtMemoryLimit) || has(finding.ChildOOMKilled, finding.Thrashing) &&
			max(u.kernelPeak, t.highestUsage) >= near*limit.Float():
			f.memory = tooTight
		case isWhole && u.kernelPeak > 0 && u.kernelPeak <= wide*limit.Float() && !has(finding.MemoryGrowing):
			f.memory = tooWide
		}
	}
	if limit := (metric.Bound{Value: f.cpuLimit}); limit.IsSet() && t.changes == nil {
		switch {
		case isOften(u.throttled, u.periods) || has(finding.Throttled, finding.ThrottledAtLowUse):
			f.cpu = tooTight
		case isWhole && !u.cpus.IsZero() && u.cpus.Float() <= wide*limit.Float() &&
			u.latest[metric.NrThrottled] == metric.Num(0) && !has(finding.ParentQuota):
			f.cpu = tooWide
		}
	}
	return f
}

func (f fit) row(name string) []string {
	limit := func(text string, j judgement) string { return strings.TrimSuffix(text+", "+string(j), ", ") }
	workingSet, peak, cpus, throttled := render.Missing, render.Missing, render.Missing, render.Missing
	if f.workingSet > 0 {
		workingSet = render.Size(f.workingSet)
	}
	if f.kernelPeak > 0 {
		peak = render.Size(f.kernelPeak)
	}
	if !f.cpus.IsZero() {
		cpus = fmt.Sprintf("%.2f", f.cpus.Float())
	}
	if f.periods > 0 {
		throttled = fmt.Sprintf("%v of %v", f.throttled, f.periods)
	}
	return []string{
		render.Printable(name), workingSet, peak, limit(render.Human(f.memoryLimit, metric.Bytes, false), f.memory),
		cpus, throttled, limit(render.Human(f.cpuLimit, "", false), f.cpu),
	}
}

// maxSizeCommands is the most commands that the summary prints.
const maxSizeCommands = 10

// writeFits ends the text with each container's peaks beside its limits.
func writeFits(w *bufio.Writer, records []Watched, style render.Style) {
	rows := [][]string{
		{"Container", "Peak working set", "Peak since start", "Memory limit", "Peak CPUs", "Throttled", "CPU limit"},
	}
	var doubted, others []string
	for _, r := range records {
		rows = append(rows, r.fit.row(r.Case))
		list := &others
		if r.fit.memory != "" || r.fit.cpu != "" {
			list = &doubted
		}
		if !slices.Contains(*list, r.fit.sizeCommand) {
			*list = append(*list, r.fit.sizeCommand)
		}
	}
	_ = render.WriteGrid(w, style, rows) // a failure shows in Flush
	if doubted == nil {
		doubted = others
	}
	fmt.Fprint(w, "\n", render.Wrap("A window is no proof, since it shows only the load of that time. To find limits "+
		"and prove them, run size. "+lookup.SizeHint))
	fmt.Fprint(w, render.Indent("  ", strings.Join(doubted[:min(len(doubted), maxSizeCommands)], "\n")))
}
