package observe

import (
	"bytes"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/trend"
)

// GoPacerSetting makes a Go program print its heap goal to the byte, where gctrace gives whole MiB.
const GoPacerSetting = "gcpacertrace=1"

// SmallestGoHeapGoal is defaultHeapMinimum in runtime/mgcpacer.go. GOGC lowers it in proportion.
const SmallestGoHeapGoal = 4 << 20

var (
	// The goal is the heap at the end of a cycle, less its distance from the goal; see endCycle in runtime/mgcpacer.go.
	goPacerLine = regexp.MustCompile(`^pacer: .* -> (\d+) B \(∆goal (-?\d+),`)
	// The agent has Node print this line for each of its threads.
	nodeLine = regexp.MustCompile(`^cgrouplab live heap (\S+) (\d+)\s*$`)
	// A JVM's class histogram has a row for each class, and then the number and the size of all live objects.
	histogramRow   = regexp.MustCompile(`^ *\d+: +\d+ +\d+  \S`)
	histogramTotal = regexp.MustCompile(`^Total +\d+ +(\d+)\s*$`)
)

// A liveHeap follows the memory that a program holds after each collection of its garbage.
type liveHeap struct {
	// goalFactor is how many times the live heap Go's goal is.
	goalFactor float64
	// smallest is the least that Go's goal can show, and 0 for another runtime. A smaller heap is reported as that.
	smallest float64
	points   []trend.Point
	// threads holds the latest report of each of Node's threads and processes.
	threads map[string]trend.Point
}

func newLiveHeap(goGC string) *liveHeap {
	percent, err := strconv.Atoi(goGC)
	if err != nil || percent < 0 {
		percent = 100
	}
	return &liveHeap{goalFactor: 1 + float64(percent)/100, threads: map[string]trend.Point{}}
}

// addHeapLine reports whether a line is one that only tells of the live heap.
func (o *output) addHeapLine(line []byte) bool {
	if o.liveHeap == nil {
		return false
	}
	// A histogram has thousands of rows, and a JVM is paused until all are read, so a row must not count as a report.
	if !o.liveHeap.addLine(line, o.now()) {
		return bytes.HasPrefix(line, []byte("pacer: ")) || histogramRow.Match(line)
	}
	points := o.liveHeap.points
	o.set(metric.LiveHeap, metric.Round(points[len(points)-1].Bytes))
	return true
}

// addLine reports whether a line of output gives the size of the heap.
func (h *liveHeap) addLine(line []byte, now time.Duration) bool {
	number := func(digits []byte) float64 {
		n, _ := strconv.ParseFloat(string(digits), 64) // the patterns match only numbers
		return n
	}
	var size float64
	if m := goPacerLine.FindSubmatch(line); m != nil {
		size = (number(m[1]) - number(m[2])) / h.goalFactor
		h.smallest = SmallestGoHeapGoal * (h.goalFactor - 1) / h.goalFactor
	} else if m := histogramTotal.FindSubmatch(line); m != nil {
		size = number(m[1])
	} else if m := nodeLine.FindSubmatch(line); m != nil {
		const hasEnded = 5 * time.Second // each reports every second
		h.threads[string(m[1])] = trend.Point{At: now, Bytes: number(m[2])}
		maps.DeleteFunc(h.threads, func(_ string, p trend.Point) bool { return now-p.At > hasEnded })
		for _, p := range h.threads {
			size += p.Bytes
		}
	} else {
		return false
	}
	// A Go program can collect thousands of times a second. Only the lowest of a moment counts for the trend.
	if last := len(h.points) - 1; last >= 0 && now-h.points[last].At < 250*time.Millisecond && len(h.threads) == 0 {
		h.points[last].Bytes = min(h.points[last].Bytes, size)
	} else {
		h.points = append(h.points, trend.Point{At: now, Bytes: size})
	}
	return true
}

// growth returns the trend of the second half of a run. A heap that was still too small to show then may have grown
// from nothing to that size since the load began.
func (h *liveHeap) growth(start, firstLoad, end time.Duration) (trend.Growth, bool) {
	half := (start + end) / 2
	g, ok := trend.Fit(h.points, half)
	if slices.ContainsFunc(h.points, func(p trend.Point) bool { return p.At >= half && p.Bytes < 1.01*h.smallest }) {
		if firstLoad < end { // otherwise no sample has been taken under load yet
			start = max(start, firstLoad)
		}
		g.Bound += h.smallest / (end - start).Minutes()
	}
	return g, ok
}

// addGrowth adds the trends. It fits them once for each sample, as values are also asked for after each line of output.
func (o *Observer) addGrowth(values metric.Values) {
	if o.trends == nil || o.trendsAfter != o.history.calls {
		o.trends, o.trendsAfter = o.fitTrends(), o.history.calls
	}
	maps.Copy(values, o.trends)
}

// fitTrends returns the trends of the second half of the container's latest start.
func (o *Observer) fitTrends() metric.Values {
	values := metric.Values{}
	var anonymous, kernel []trend.Point
	for _, p := range o.history.points {
		sample := metric.Values{}
		for i, name := range sampledNames {
			sample[name] = p.values[i]
		}
		if parts, known := cgroup.PartsOf(sample); known {
			anonymous = append(anonymous, trend.Point{At: p.at, Bytes: parts.Anonymous + parts.Shared})
			kernel = append(kernel, trend.Point{At: p.at, Bytes: parts.Kernel + parts.Other})
		}
	}
	start, end := o.agentStart+o.stats.first.at, o.agentStart+o.stats.lastAlive.at
	half := (start + end) / 2
	if g, ok := trend.Fit(anonymous, half); ok {
		values[metric.Growth], values[metric.GrowthBound] = metric.Round(g.Rate), metric.Round(g.Bound)
	}
	// The kernel charges in batches, so only the lower end of this trend tells of the program.
	if g, ok := trend.Fit(kernel, half); ok {
		values[metric.KernelGrowth] = metric.Round(max(g.Least(), 0))
	}
	o.descriptors.fill(values, half-o.agentStart, end-o.agentStart)
	if g, ok := o.output.liveHeap.growth(start, o.timeline.firstLoadAt(), end); ok {
		values[metric.HeapGrowth], values[metric.HeapGrowthBound] = metric.Round(g.Rate), metric.Round(g.Bound)
	}
	return values
}
