package report

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// minSamples is the fewest that make a line worth drawing.
const minSamples = 4

// A chart is lines over the time of one run.
type chart struct {
	title, subtitle string
	unit            metric.Unit
	lines           []line
	// end is where the run met its end, if that is the point of the chart.
	end   *mark
	steps []result.Event
	// transitions are drawn beneath, in a lane for each subject.
	transitions []result.Event
}

type line struct {
	label, class string
	points       []point
}

// A point has no place on the chart if its y is absent or unlimited.
type point struct {
	ms float64
	y  metric.Value
}

func (p point) drawn() bool { return p.y.Kind() == metric.Number && p.y != metric.Unlimited }

type mark struct {
	point
	text string
}

// charts returns what is worth seeing of an example: each resource that had a
// limit, or a heap that was reported.
func (e *example) charts(title string) []chart {
	var charts []chart
	steps := slices.DeleteFunc(slices.Clone(e.timeline), func(e result.Event) bool { return e.Step == 0 })
	nodes := chart{
		title:    "Memory available, pods, conditions and taints",
		subtitle: title,
		unit:     metric.Bytes,
		steps:    steps,
	}
	for _, c := range e.containers {
		if c.node {
			nodes.lines = append(nodes.lines,
				c.line(metric.MemoryAvailable, c.name, []string{"first", "second"}[len(nodes.lines)%2]))
		}
	}
	if slices.ContainsFunc(nodes.lines, line.drawn) {
		nodes.transitions = slices.DeleteFunc(slices.Clone(e.timeline),
			func(e result.Event) bool { return e.Subject == "" })
		charts = append(charts, nodes)
	}
	for _, c := range e.containers {
		if len(c.samples[metric.AtMS]) < minSamples || c.node {
			continue
		}
		subtitle, before := title, len(charts)
		if len(e.containers) > 1 {
			subtitle = c.name + " in " + title
		}
		add := func(title string, unit metric.Unit, lines ...line) *chart {
			lines = slices.DeleteFunc(lines, func(l line) bool { return !l.drawn() })
			charts = append(charts, chart{title: title, subtitle: subtitle, unit: unit, lines: lines, steps: steps})
			return &charts[len(charts)-1]
		}
		if limit := c.line(metric.MemoryMax, "limit", "limit"); limit.drawn() {
			used := c.line(metric.MemoryUsage, "memory", "first")
			working := c.line(metric.WorkingSet, "working set", "second")
			if working.hiddenBy(used) {
				working = line{}
			}
			var end *mark
			// The kill comes between two samples, at the peak that the kernel kept.
			if c.outcome == metric.Str(metric.OutcomeOOMKilled) && !c.peak.IsZero() && used.drawn() {
				end = &mark{point{used.points[len(used.points)-1].ms, c.peak}, "OOM kill"}
				used.points = append(used.points, end.point)
			}
			add("Memory against its limit", metric.Bytes, working, used, limit).end = end
		}
		throttled := c.line(metric.ThrottledMS, "throttled", "second")
		if slices.ContainsFunc(throttled.points, func(p point) bool { return p.y.Float() > 0 }) {
			add("Throttled time along the run", metric.Milliseconds,
				c.line(metric.CPUMS, "CPU time", "first"), throttled)
		} else if len(charts) == before && len(e.containers) > 1 && nodes.lines == nil {
			add("CPU time along the run", metric.Milliseconds, c.line(metric.CPUMS, "CPU time", "first"))
		}
		if latency := e.latency(c); latency != nil {
			add("Latency against throttling", metric.Milliseconds, latency...)
		}
		if heap := c.line(metric.Heap, "heap", "first"); heap.drawn() {
			add("Heap against GOMEMLIMIT", metric.Bytes, heap, c.line(metric.GOMEMLIMIT, "GOMEMLIMIT", "second"),
				c.line(metric.MemoryMax, "memory limit", "limit"))
		}
	}
	return charts
}

// latency returns the lines of the loads that a container got, with the time for
// which it was throttled in each of their slices.
func (e *example) latency(c containerSample) []line {
	lines := []line{
		{label: "slowest", class: "limit"}, {label: "median", class: "first"}, {label: "throttled", class: "second"},
	}
	total := c.line(metric.ThrottledMS, "", "")
	for _, step := range e.timeline {
		load := containerSample{samples: step.Samples}
		slowest := load.line(metric.MaxMS, "", "").points
		if step.Target != c.name && !strings.HasPrefix(c.name, step.Target+"/") || len(slowest) < 2 {
			continue
		}
		lines[0].points = append(lines[0].points, slowest...)
		lines[1].points = append(lines[1].points, load.line(metric.P50MS, "", "").points...)
		for i := 0; i < len(slowest) && total.drawn(); i++ {
			at, length := slowest[i].ms, slowest[1].ms-slowest[0].ms
			lines[2].points = append(lines[2].points, point{at, metric.Num(total.at(at) - total.at(at-length))})
		}
		for i := range lines { // a gap until the next load
			lines[i].points = append(lines[i].points, point{ms: slowest[len(slowest)-1].ms})
		}
	}
	if !lines[0].drawn() {
		return nil
	}
	return lines
}

func (l line) start() float64 {
	if len(l.points) == 0 {
		return 0
	}
	return l.points[0].ms
}

// at returns the line's last value up to a time.
func (l line) at(ms float64) (y float64) {
	for _, p := range l.points {
		if p.ms <= ms && p.drawn() {
			y = p.y.Float()
		}
	}
	return y
}

func (c containerSample) line(series, label, class string) line {
	l := line{label: label, class: class}
	times := c.samples[metric.AtMS]
	for i, v := range c.samples[series][:min(len(times), len(c.samples[series]))] {
		l.points = append(l.points, point{times[i].Float(), v})
	}
	return l
}

func (l line) drawn() bool { return slices.ContainsFunc(l.points, point.drawn) }

// hiddenBy reports whether two lines are too close to tell apart.
func (l line) hiddenBy(other line) bool {
	return slices.EqualFunc(l.points, other.points, func(a, b point) bool {
		return math.Abs(a.y.Float()-b.y.Float()) < 1<<20
	})
}

// legend says what the numbered marks stand for.
func (c chart) legend() (lines []string) {
	for _, step := range c.steps {
		lines = append(lines, fmt.Sprintf("%d. %s", step.Step, step.Text))
	}
	return lines
}
