package report

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/chart"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// A curveRow is the runs of a search that had the same limits.
type curveRow struct {
	// Point has the settings, and the highest memory figures of the runs.
	result.Point
	values   []metric.Value
	met      int
	failures map[result.Failure]int
	runs     int
	doubtful bool
}

// curveRows returns a row for each pair of limits: those without a CPU limit first, and the highest limit first.
func curveRows(points []result.Point) []*curveRow {
	type key struct{ memory, milliCPU, heap int64 }
	byLimits := map[key]*curveRow{}
	for _, p := range points {
		k := key{p.MemoryLimit, p.MilliCPU, p.Heap}
		if byLimits[k] == nil {
			byLimits[k] = &curveRow{Point: p, failures: map[result.Failure]int{}}
		}
		byLimits[k].add(p)
	}
	return slices.SortedFunc(maps.Values(byLimits), func(a, b *curveRow) int {
		return cmp.Or(
			cmp.Compare(min(a.MilliCPU, 1), min(b.MilliCPU, 1)), cmp.Compare(b.MilliCPU, a.MilliCPU),
			cmp.Compare(b.MemoryLimit, a.MemoryLimit), cmp.Compare(b.Heap, a.Heap))
	})
}

func (w *curveRow) add(p result.Point) {
	w.runs++
	if p.Met {
		w.met++
	} else {
		w.failures[p.Failure]++
		w.doubtful = w.doubtful || p.Busy && !p.Failure.Died()
	}
	if p.Value.Kind() == metric.Number {
		w.values = append(w.values, p.Value)
	}
	w.Proposed = w.Proposed || p.Proposed
	w.Anonymous, w.Cache = max(w.Anonymous, p.Anonymous), max(w.Cache, p.Cache)
}

func (w *curveRow) median() metric.Value {
	if w.values == nil {
		return metric.Value{}
	}
	return metric.Num(SpreadOf(w.values).Median)
}

// rangeText returns the lowest and the highest value. One figure could hide the run that missed the goal.
func (w *curveRow) rangeText(unit metric.Unit) string {
	if w.values == nil {
		return render.Missing
	}
	sp := SpreadOf(w.values)
	low, high := render.Human(metric.Num(sp.Low), unit, false), render.Human(metric.Num(sp.High), unit, false)
	if low == high {
		return low
	}
	return low + " to " + high
}

func (w *curveRow) failureText() string {
	var texts []string
	for _, failure := range slices.Sorted(maps.Keys(w.failures)) {
		texts = append(texts, string(failure))
	}
	if w.doubtful {
		texts = append(texts, "host busy")
	}
	return strings.Join(texts, ", ")
}

// measureOf returns the measure of a search and its bound. A baseline may have had another bound, or none.
func measureOf(points []result.Point) (name string, unit metric.Unit, bound metric.Value) {
	for _, p := range points {
		name = max(name, p.Measure)
		if !p.Bound.IsZero() && (bound.IsZero() || p.Phase != result.BaselinePhase) {
			bound = p.Bound
		}
	}
	return name, unitOfMeasure(name), bound
}

// unitOfMeasure takes a captured figure to be in milliseconds if its name says so.
func unitOfMeasure(name string) metric.Unit {
	if strings.HasSuffix(name, "_ms") {
		return metric.Milliseconds
	}
	m, _ := metric.Describe(name)
	return m.Unit
}

// CacheCost says what a smaller page cache costs, if the lowest runs that met their goal without a CPU limit had
// clearly less of it than the baseline. Otherwise it returns "".
func CacheCost(points []result.Point) string {
	var full result.Point
	var reduced *curveRow
	for _, p := range points {
		if p.Phase == result.BaselinePhase && p.Heap == 0 {
			full = p
		}
	}
	for _, w := range curveRows(points) {
		if w.MilliCPU == 0 && w.met == w.runs && (reduced == nil || !reduced.Proposed) {
			reduced = w
		}
	}
	if reduced == nil || full.Cache-reduced.Cache < reduced.MemoryLimit/10 || full.Value.IsZero() {
		return ""
	}
	unit := unitOfMeasure(full.Measure)
	return fmt.Sprintf("with %s in place of %s, %s goes from %s to %s",
		render.Size(reduced.Cache), render.Size(full.Cache),
		full.Measure, render.Human(full.Value, unit, false), render.Human(reduced.median(), unit, false))
}

// CurveTable returns the runs of a search for limits, with a row for each pair of limits.
func CurveTable(points []result.Point) render.Table {
	measure, unit, _ := measureOf(points)
	columns := []struct {
		heading string
		shown   bool
		text    func(*curveRow) string
	}{
		{"Memory", true, func(w *curveRow) string { return render.Size(w.MemoryLimit) }},
		{"Heap", slices.ContainsFunc(points, hasHeap), func(w *curveRow) string {
			if w.Heap == 0 {
				return "default"
			}
			return render.Size(w.Heap)
		}},
		{"CPU", slices.ContainsFunc(points, hasCPULimit), func(w *curveRow) string {
			if w.MilliCPU == 0 {
				return "no limit"
			}
			return fmt.Sprint(w.MilliCPU, "m")
		}},
		{measure, measure != "", func(w *curveRow) string { return w.rangeText(unit) }},
		{"Anonymous", true, func(w *curveRow) string { return render.Size(w.Anonymous) }},
		{"Cache", true, func(w *curveRow) string { return render.Size(w.Cache) }},
		{"Goal met", true, func(w *curveRow) string { return fmt.Sprintf("%d of %d", w.met, w.runs) }},
	}
	rows := curveRows(points)
	t := render.Table{Rows: make([][]render.Cell, len(rows))}
	for _, column := range columns {
		if !column.shown {
			continue
		}
		t.Head = append(t.Head, render.Heading{Text: column.heading, Right: true})
		for i, w := range rows {
			t.Rows[i] = append(t.Rows[i], render.Cell{Text: column.text(w)})
		}
	}
	t.Head = append(t.Head, render.Heading{Text: "Note"})
	for i, w := range rows {
		note := render.Cell{Text: w.failureText(), Color: ColorOf(result.Fail)}
		if w.Proposed {
			note = render.Cell{Text: strings.TrimSuffix("proposal, "+note.Text, ", "), Color: ColorOf(result.Pass)}
		}
		t.Rows[i] = append(t.Rows[i], note)
	}
	return t
}

func hasHeap(p result.Point) bool { return p.Heap > 0 }

func hasCPULimit(p result.Point) bool { return p.MilliCPU > 0 }

// curveChart draws the measure of a search against the memory limit and, if one was searched for, the CPU limit.
func curveChart(points []result.Point) chart.Chart {
	measure, _, _ := measureOf(points)
	m, _ := metric.Describe(measure)
	c := chart.Chart{Title: cmp.Or(m.Heading, measure, "The outcome") + " under each limit"}
	var memory, cpu []*curveRow
	var proposal *curveRow
	for _, w := range curveRows(points) {
		if w.Proposed {
			proposal = w
		}
		switch {
		case w.MilliCPU > 0:
			cpu = append(cpu, w)
		case w.Phase != result.BaselinePhase:
			memory = append(memory, w)
		}
	}
	if proposal == nil {
		c.Warning = "No proposal was proven."
		proposal = &curveRow{}
	}
	x := &chart.Axis{Label: "Memory limit", Unit: metric.Bytes}
	c.Parts = append(c.Parts, curvePanel(points, memory, proposal, x, func(w *curveRow) int64 { return w.MemoryLimit }))
	if len(cpu) > 1 {
		x := &chart.Axis{Label: "CPU limit in millicores"}
		c.Parts = append(c.Parts, curvePanel(points, cpu, proposal, x, func(w *curveRow) int64 { return w.MilliCPU }))
	}
	c.Notes = []string{"Each dot is the middle run under one limit, and a whisker shows their range. A large " +
		"dot marks a limit that failed; it is a line if the run ended before it was measured."}
	return c
}

func curvePanel(
	points []result.Point, rows []*curveRow, proposal *curveRow, x *chart.Axis, limitOf func(*curveRow) int64,
) chart.Lines {
	measure, unit, bound := measureOf(points)
	panel := chart.Lines{X: x, Y: &chart.Axis{Unit: unit}}
	rows = slices.SortedStableFunc(slices.Values(rows), func(a, b *curveRow) int {
		return cmp.Compare(limitOf(a), limitOf(b))
	})
	line := chart.Line{Label: measure, Color: chart.Blue, Dots: true}
	highest := map[string]int{} // the event of each kind of failure that has the highest limit
	for _, w := range rows {
		at := chart.Point{X: float64(limitOf(w)), Y: math.Inf(1)}
		if w.values != nil {
			sp := SpreadOf(w.values)
			at.Y, at.Low, at.High = sp.Median, sp.Low, sp.High
			line.Points = append(line.Points, at)
		}
		x.Include(1.05 * at.X)
		if w.met < w.runs {
			highest[w.failureText()] = len(panel.Events)
			panel.Events = append(panel.Events, chart.Event{X: at.X, Y: at.Y})
		}
	}
	// Failures lie close together, so each kind has one label, and only one of those at the top has any.
	atTop := false
	higherFirst := func(a, b string) int { return highest[b] - highest[a] }
	for _, text := range slices.SortedFunc(maps.Keys(highest), higherFirst) {
		if event := &panel.Events[highest[text]]; !math.IsInf(event.Y, 0) || !atTop {
			event.Text, atTop = text, atTop || math.IsInf(event.Y, 0)
		}
	}
	if limit := float64(limitOf(proposal)); limit > 0 {
		x.Include(1.05 * limit)
		panel.Marks = []chart.Mark{{At: limit, Text: "proposal"}}
	}
	panel.Add(line)
	if !bound.IsZero() && rows != nil {
		to := float64(max(limitOf(rows[len(rows)-1]), limitOf(proposal)))
		panel.Add(chart.Line{
			Label: "goal", Color: chart.Orange, Dashed: true,
			Points: []chart.Point{{Y: bound.Float()}, {X: to, Y: bound.Float()}},
		})
	}
	return panel
}
