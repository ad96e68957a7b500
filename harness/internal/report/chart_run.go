package report

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/chart"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

const (
	// minSamples is the fewest that make a line worth drawing.
	minSamples = 4
	maxLanes   = 60
	// maxStepNotes is how many steps a chart explains below itself.
	maxStepNotes = 30
)

// charts returns what is worth seeing of a run: each resource that had a limit, a heap that was reported, and the
// times at which threads ran.
func (e *example) charts(title string) []chart.Chart {
	var charts []chart.Chart
	memory, states := e.nodeChart()
	isCluster := memory.Lines != nil
	if isCluster {
		charts = append(charts, chart.Chart{
			Title: "Available memory, pods, conditions and taints", Subtitle: title,
			Parts: []chart.Part{memory, states}, Notes: e.stepNotes(),
		})
	}
	for _, c := range e.containers {
		if len(c.samples[metric.AtMS]) < minSamples || c.node {
			continue
		}
		subtitle, before := title, len(charts)
		if len(e.containers) > 1 {
			subtitle = c.name + " in " + title
		}
		add := func(title string, part chart.Part) {
			charts = append(charts,
				chart.Chart{Title: title, Subtitle: subtitle, Parts: []chart.Part{part}, Notes: e.stepNotes()})
		}
		panel := func(names ...string) chart.Lines { return e.panel(c, names, timeAxis(), &chart.Axis{}) }

		if timeSeriesOf(c.samples, metric.MemoryMax).drawn() {
			add("Memory against its limit", e.memoryPanel(c, timeAxis(), &chart.Axis{}))
		}
		throttled := timeSeriesOf(c.samples, metric.ThrottledMS)
		if throttled.at(math.Inf(1)) > 0 {
			add("CPU time and throttled time", panel(metric.CPUMS, metric.ThrottledMS))
		} else if len(charts) == before && len(e.containers) > 1 && !isCluster {
			add("CPU time", panel(metric.CPUMS))
		}
		if latency := e.latencyPanel(c, throttled); latency.Lines != nil {
			add("Latency against throttling", latency)
		}
		if timeSeriesOf(c.samples, metric.Heap).drawn() {
			add("Heap against GOMEMLIMIT", panel(metric.Heap, metric.GOMEMLIMIT, metric.MemoryMax))
		}
		if c.threads != nil {
			add("When each thread ran", threadLanes(c.threads, timeAxis()))
		}
	}
	return charts
}

func timeAxis() *chart.Axis { return &chart.Axis{Unit: metric.Milliseconds} }

// memoryPanel draws the memory in use and its limit, over the parts that add up to it if the record has them.
func (e *example) memoryPanel(c containerSample, x, y *chart.Axis) chart.Lines {
	panel := e.panel(c, c.memoryMetrics(), x, y)
	panel.Bands = c.memoryBands()
	for i, line := range panel.Lines {
		if panel.Bands != nil && !line.Dashed {
			panel.Lines[i].Color = chart.Foreground // the colors are the bands'
		}
	}
	return panel
}

// memoryBands returns nil for a record from before the parts were sampled.
func (c containerSample) memoryBands() []chart.Band {
	var bands []chart.Band
	for i, part := range listParts(cgroup.MemoryParts{}) {
		bands = append(bands, chart.Band{Label: part.label, Color: chart.SeriesColor(i)})
	}
	bands[len(bands)-1].Color = chart.Gray
	var highest float64
	for i, at := range c.samples[metric.AtMS] {
		sample := sampleAt(c.samples, i)
		parts, known := cgroup.PartsOf(sample)
		// Between two starts, the bands drop to nothing.
		if !known && (c.ends == nil || !sample[metric.MemoryUsage].IsZero()) {
			continue
		}
		highest = max(highest, sample[metric.MemoryUsage].Float())
		if isFinite(sample[metric.MemoryMax]) {
			highest = max(highest, sample[metric.MemoryMax].Float())
		}
		for j, part := range listParts(parts) {
			bands[j].Points = append(bands[j].Points, chart.Point{X: at.Float() - c.startMS(), Y: part.bytes})
		}
	}
	if highest == 0 {
		return nil
	}
	// A band that is too thin to see gets no label.
	for i, band := range bands {
		if !slices.ContainsFunc(band.Points, func(p chart.Point) bool { return p.Y > highest/20 }) {
			bands[i].Label = ""
		}
	}
	return bands
}

// memoryMetrics leaves out the working set if its line would hide that of the memory in use.
func (c containerSample) memoryMetrics() []string {
	if timeSeriesOf(c.samples, metric.WorkingSet).within(1<<20, timeSeriesOf(c.samples, metric.MemoryUsage)) {
		return []string{metric.MemoryUsage, metric.MemoryMax}
	}
	return []string{metric.MemoryUsage, metric.WorkingSet, metric.MemoryMax}
}

// panel draws sampled metrics of a container, with the run's steps and any OOM kill marked. A metric in another unit
// than the first is left out.
func (e *example) panel(c containerSample, names []string, x, y *chart.Axis) chart.Lines {
	panel := chart.Lines{X: x, Y: y, Marks: e.stepMarks(c.startMS())}
	for i, name := range names {
		m, _ := metric.Describe(name)
		if i == 0 {
			y.Unit = m.Unit
		}
		points := timeSeriesOf(c.samples, name).since(c.startMS())
		if m.Unit != y.Unit || !points.drawn() {
			continue
		}
		line := chart.Line{Label: m.Heading, Color: chart.SeriesColor(i), Dashed: m.Type == metric.Exact}
		if name == metric.MemoryMax {
			line.Color = chart.Gray
		}
		if c.outcome == metric.Str(metric.OutcomeOOMKilled) && !line.Dashed && panel.Events == nil && c.ends == nil {
			end := chart.Point{X: points[len(points)-1].X, Y: points.at(math.Inf(1))}
			// The kill comes between two samples, at the peak that the kernel kept.
			if name == metric.MemoryUsage && isFinite(c.peak) {
				end.Y = c.peak.Float()
				points = append(points, end)
			}
			panel.Events = []chart.Event{{X: end.X, Y: end.Y, Text: "OOM kill"}}
		}
		line.Points = points
		panel.Add(line)
	}
	if c.ends != nil {
		c.markEnds(&panel)
	}
	return panel
}

// markEnds marks each end of a watched container. Of several alike in a row, only the first has a label.
func (c containerSample) markEnds(panel *chart.Lines) {
	previous := ""
	for _, end := range c.ends {
		at, text := max(end.AtMS-c.startMS(), 0), end.Cause
		switch {
		case end.IsOOMKill:
			text = "OOM kill"
		case text == "unknown":
			text = "ended"
		}
		if text != previous {
			panel.Marks = append(panel.Marks, chart.Mark{At: at, Text: text})
		}
		panel.Events, previous = append(panel.Events, chart.Event{X: at, Y: math.Inf(1)}), text
		panel.X.Include(at)
	}
}

func (e *example) stepMarks(startMS float64) []chart.Mark {
	var marks []chart.Mark
	for _, event := range e.timeline {
		if event.Step > 0 {
			marks = append(marks, chart.Mark{At: event.AtMS - startMS, Text: fmt.Sprint(event.Step)})
		}
	}
	return marks
}

// stepNotes says what the numbered marks stand for.
func (e *example) stepNotes() []string {
	var notes []string
	for _, event := range e.timeline {
		if event.Step > 0 && len(notes) < maxStepNotes {
			notes = append(notes, fmt.Sprintf("%d. %s", event.Step, event.Text))
		}
	}
	return notes
}

// latencyPanel draws the loads that a container got, with the time for which it was throttled in each of their slices.
func (e *example) latencyPanel(c containerSample, totalThrottled timeSeries) chart.Lines {
	var slowest, median, throttled timeSeries
	for _, step := range e.timeline {
		points := timeSeriesOf(step.Samples, metric.MaxMS)
		if step.Target != c.name && !strings.HasPrefix(c.name, step.Target+"/") || len(points) < 2 {
			continue
		}
		length := points[1].X - points[0].X
		for _, p := range points {
			if totalThrottled.drawn() {
				throttled = append(throttled,
					chart.Point{X: p.X, Y: totalThrottled.at(p.X) - totalThrottled.at(p.X-length)})
			}
		}
		untilNextLoad := chart.Point{X: points[len(points)-1].X, Y: math.Inf(1)}
		slowest = append(append(slowest, points...), untilNextLoad)
		median = append(append(median, timeSeriesOf(step.Samples, metric.P50MS)...), untilNextLoad)
		throttled = append(throttled, untilNextLoad)
	}
	panel := chart.Lines{X: timeAxis(), Y: timeAxis(), Marks: e.stepMarks(c.startMS())}
	panel.Add(chart.Line{Label: "Slowest", Color: chart.Gray, Points: slowest.since(c.startMS())})
	panel.Add(chart.Line{Label: "Median", Color: chart.Blue, Points: median.since(c.startMS())})
	panel.Add(chart.Line{Label: "Throttled time", Color: chart.Orange, Points: throttled.since(c.startMS())})
	return panel
}

// threadLanes draws when each thread ran, and when it was stopped between two such times.
func threadLanes(spans []result.ThreadSpan, x *chart.Axis) chart.Lanes {
	byThread := map[int][]chart.Span{}
	for _, span := range spans {
		lane, stoppedSince := byThread[span.Thread], 0.0
		if lane != nil {
			stoppedSince = lane[len(lane)-1].To
		}
		// A thread reads the clock every fraction of a millisecond, so its first reading is never quite at zero.
		if span.FromMS-stoppedSince > 1 {
			lane = append(lane, chart.Span{From: stoppedSince, To: span.FromMS, Text: "stopped", Color: chart.Orange})
		}
		// A span without length only marks the end of a stop.
		if span.ToMS > span.FromMS || lane == nil {
			lane = append(lane, chart.Span{From: span.FromMS, To: span.ToMS, Text: "running", Color: chart.Blue})
		}
		byThread[span.Thread] = lane
		x.Include(math.Ceil(span.ToMS/10) * 10)
	}
	lanes := chart.Lanes{X: x}
	for _, thread := range slices.Sorted(maps.Keys(byThread))[:min(len(byThread), maxLanes)] {
		lanes.Lanes = append(lanes.Lanes, chart.Lane{Label: fmt.Sprint("thread ", thread), Spans: byThread[thread]})
	}
	return lanes
}
