package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/limits"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/chart"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// WhiskerNote explains the bars of NewBar.
const WhiskerNote = "Each value is that of the middle run, and a whisker reaches from the lowest to the highest."

// NewBar returns the bar of some values. A value that is no number gets only its text.
func NewBar(s *Series, color chart.Color) chart.Bar {
	bar := chart.Bar{Color: color}
	bar.Text, _ = s.cellText()
	switch sp := s.Spread(); {
	case bar.Text == render.Missing:
		bar.Text = "not measured"
	case slices.ContainsFunc(s.Values, isFinite):
		bar.Value, bar.Low, bar.High = sp.Median, sp.Low, sp.High
		if s.IsNumeric() && !s.Exact {
			bar.Text = s.middleText()
		}
	case slices.Contains(s.Values, metric.Unlimited):
		bar.Value = math.Inf(1)
	}
	return bar
}

// valuesByUnit returns the chart's values that were measured, in sets that can share an axis.
func (h *headline) valuesByUnit() (units []metric.Unit, headings map[metric.Unit][]string) {
	headings = map[metric.Unit][]string{}
	for _, heading := range h.spec.Values {
		i := slices.IndexFunc(h.rows, func(r chartRow) bool { return r.series(heading).Has(metric.Number) })
		if i < 0 {
			continue
		}
		unit := h.rows[i].series(heading).Unit
		if headings[unit] == nil {
			units = append(units, unit)
		}
		headings[unit] = append(headings[unit], heading)
	}
	return units, headings
}

func (h *headline) drawBars() {
	// A case from another table of the lab has nothing to show here, unless it went wrong.
	h.rows = slices.DeleteFunc(h.rows, func(r chartRow) bool {
		hasValues := func(heading string) bool { return r.series(heading).Values != nil }
		return r.isPlain() && !slices.ContainsFunc(h.spec.Values, hasValues)
	})
	h.limitRows(maxChartRows)
	h.noteFolds()
	units, headings := h.valuesByUnit()
	for _, unit := range units {
		bars := chart.Bars{Axis: chart.Axis{Unit: unit}}
		if len(headings[unit]) == 1 {
			bars.Axis.Label = headings[unit][0]
		}
		for i, r := range h.rows {
			group := chart.Group{Heading: h.heading(r, "")}
			group.Name, group.Detail = cmp.Or(group.Name, r.members[0].label), h.labels(r.cell)
			// Several bars need their colors to be told apart, so there the name stands out.
			group.Highlight = r.isHighlighted() && len(headings[unit]) > 1
			for j, heading := range headings[unit] {
				bar := NewBar(r.series(heading), chart.SeriesColor(j))
				if h.hasHighlights() && !r.isHighlighted() && len(headings[unit]) == 1 {
					bar.Color = chart.Gray
				}
				// A bar with no length, or with no end, has too little color to be known by it.
				hasColor := bar.Value != 0 && !math.IsInf(bar.Value, 0)
				if (i == 0 || !hasColor) && len(headings[unit]) > 1 {
					bar.Series = heading
				}
				if bar.Low != bar.High {
					h.note(WhiskerNote)
				}
				// The text stands at the whisker's end, where it would be taken for the highest value.
				if bar.High > 1.25*bar.Value {
					bar.Text = r.cell(heading)
				}
				group.Bars = append(group.Bars, bar)
			}
			if limit := r.series(h.spec.Limit); limit.IsNumeric() && limit.Unit == unit {
				group.Limit = &chart.Mark{At: limit.Spread().Median, Text: h.spec.Limit + ": " + r.cell(h.spec.Limit)}
			}
			bars.Groups = append(bars.Groups, group)
		}
		h.chart.Parts = append(h.chart.Parts, bars)
	}
}

// drawLines draws a line along the axis for each value, and for each combination of the other keys.
func (h *headline) drawLines() {
	h.limitRows(maxLinePoints)
	h.noteFolds()
	units, headings := h.valuesByUnit()
	for _, unit := range units {
		panel := chart.Lines{
			Heading: chart.Heading{Detail: render.List(headings[unit])},
			X:       &chart.Axis{Label: axisHeading(h.spec.Axis)}, Y: &chart.Axis{Unit: unit},
		}
		var labels []string
		points, highlighted := map[string][]chart.Point{}, map[string]bool{}
		for _, heading := range headings[unit] {
			for _, r := range h.rows {
				m, s := r.members[0], r.series(heading)
				axis := slices.Index(m.Axes, h.spec.Axis)
				if axis < 0 {
					continue
				}
				x, xUnit, isNumber := metric.ParseQuantity(h.spec.Axis, m.Values[axis], limits.IsSizeAxis(h.spec.Axis))
				if !isNumber {
					continue
				}
				label := h.heading(r, h.spec.Axis).Name
				if label == "" || len(headings[unit]) > 1 {
					label = strings.TrimSuffix(heading+", "+label, ", ")
				}
				if points[label] == nil {
					labels = append(labels, label)
				}
				highlighted[label] = highlighted[label] || r.isHighlighted()
				p := h.linePoint(r, x, s)
				if !r.isPlain() {
					text := strings.TrimSpace(h.heading(r, h.spec.Axis).Name + " " + r.verdictText())
					panel.Events = append(panel.Events, chart.Event{X: x, Y: p.Y, Text: text})
				}
				points[label], panel.X.Unit = append(points[label], p), cmp.Or(xUnit, panel.X.Unit)
			}
		}
		for i, label := range labels[:min(len(labels), maxChartPanels)] {
			slices.SortStableFunc(points[label], func(a, b chart.Point) int { return cmp.Compare(a.X, b.X) })
			line := chart.Line{Label: label, Color: chart.SeriesColor(i), Points: points[label], Dots: true}
			if h.hasHighlights() && !highlighted[label] {
				line.Color = chart.Gray
			}
			panel.Add(line)
		}
		if len(labels) > maxChartPanels {
			h.note(fmt.Sprintf("The chart shows %d of %d lines; choose others with --case.", maxChartPanels,
				len(labels)))
		}
		if panel.Lines != nil {
			h.chart.Parts = append(h.chart.Parts, panel)
		}
	}
}

// linePoint returns a row's point on a line. A value that is no number leaves a gap, which a note explains.
func (h *headline) linePoint(r chartRow, x float64, s *Series) chart.Point {
	sp := s.Spread()
	p := chart.Point{X: x, Y: sp.Median, Low: sp.Low, High: sp.High}
	if !slices.ContainsFunc(s.Values, isFinite) {
		p.Y = math.Inf(1)
		h.note(fmt.Sprintf("Not drawn: %s (%s).", h.heading(r, "").Name, NewBar(s, chart.Gray).Text))
	}
	if p.Low != p.High {
		h.note(WhiskerNote)
	}
	return p
}

func (h *headline) drawGrid() {
	h.limitRows(maxChartRows)
	h.noteFolds()
	var grid chart.Grid
	var firstValues []string
	for _, t := range h.tables {
		for _, c := range t.columns {
			first := slices.IndexFunc(h.rows, func(r chartRow) bool { return r.cell(c.Heading) != render.Missing })
			if first >= 0 && !slices.Contains(grid.Columns, c.Heading) {
				grid.Columns = append(grid.Columns, c.Heading)
				firstValues = append(firstValues, h.rows[first].cell(c.Heading))
			}
		}
	}
	if len(grid.Columns) > maxGridColumns {
		h.note(fmt.Sprintf("The chart shows %d of %d columns.", maxGridColumns, len(grid.Columns)))
		grid.Columns = grid.Columns[:maxGridColumns]
	}
	for _, r := range h.rows {
		row := chart.GridRow{Heading: h.heading(r, "")}
		// A grid has little room for a name, so the host and the matrix values go on a line of their own.
		if details, found := strings.CutPrefix(row.Name, r.members[0].label+", "); found {
			row.Name, row.Detail = r.members[0].label, details
		}
		for j, column := range grid.Columns {
			text := r.cell(column)
			differs := text != firstValues[j] && text != render.Missing && text != "" && !h.hasHighlights()
			cell := chart.Cell{Text: text, Highlight: differs || r.isHighlighted()}
			if k := r.column(column); k >= 0 {
				if _, legend := r.text(k); legend == legendRange {
					cell.Text = r.merged(k).middleText()
					cell.Detail = strings.TrimSpace(strings.TrimPrefix(text, cell.Text))
					h.note(legend)
				}
			}
			row.Cells = append(row.Cells, cell)
			if text == render.Missing {
				h.note("A dash marks a value that the case does not have, or did not measure.")
			}
			if differs {
				h.note("Shaded values differ from the first value in their column.")
			}
		}
		grid.Rows = append(grid.Rows, row)
	}
	if grid.Rows != nil {
		h.chart.Parts = []chart.Part{grid}
	}
}

// drawRuns draws a panel for one run of each row. The panels share their axes.
func (h *headline) drawRuns() {
	h.limitRows(maxChartPanels)
	x, y := timeAxis(), &chart.Axis{}
	var hosts []string
	for _, r := range h.rows {
		w := r.shownMember()
		if w.example == nil {
			continue
		}
		for _, c := range w.example.containers {
			heading := h.heading(r, "")
			heading.Name, heading.Detail = cmp.Or(heading.Name, w.label), h.labels(w.example.cell)
			heading.Highlight = r.isHighlighted()
			if len(w.example.containers) > 1 {
				heading.Name += ", " + c.name
			}
			if h.spec.OwnScales {
				y = &chart.Axis{}
			}
			if part := h.runPanel(w.example, c, heading, x, y); part != nil && len(h.chart.Parts) < maxChartPanels {
				h.chart.Parts = append(h.chart.Parts, part)
				hosts = Insert(hosts, describeRunHost(w.Host), strings.Compare)
			}
		}
	}
	h.note("Each panel shows one run, from " + render.List(hosts) + ".")
}

func (h *headline) runPanel(e *example, c containerSample, heading chart.Heading, x, y *chart.Axis) chart.Part {
	if h.spec.Type == result.ThreadChart {
		lanes := threadLanes(c.threads, x)
		if lanes.Lanes == nil {
			return nil
		}
		lanes.Heading = heading
		h.chart.Subtitle = "When each thread was running, in the first part of its run"
		return lanes
	}
	var panel chart.Lines
	if len(h.spec.Values) == 0 {
		panel = e.memoryPanel(c, x, y)
	} else {
		panel = e.panel(c, h.spec.Values, x, y)
	}
	if panel.Lines == nil {
		return nil
	}
	panel.Heading, panel.Short = heading, len(h.rows) > 1
	for _, step := range e.stepNotes() {
		if len(h.rows) > 1 {
			step = heading.Name + ": " + step
		}
		h.chart.Notes = append(h.chart.Notes, step)
	}
	return panel
}

func describeRunHost(h *result.Host) string {
	if h.Cgroup == "" { // a kubelet's metrics do not say
		return "the kubelet of " + h.Node
	}
	text := fmt.Sprintf("%s on cgroup %s", engineName(h.Engine), h.Cgroup)
	if h.Emulated {
		text += " (emulated)"
	}
	return text
}

// shownMember returns the member whose run a panel shows: the first that ran natively, or else the first.
func (r *tableRow) shownMember() *Row {
	i := slices.IndexFunc(r.members, func(m member) bool { return !m.Host.Emulated && m.example != nil })
	return r.members[max(i, 0)].Row
}

// cell returns the value that a column had in the example's own run.
func (e *example) cell(heading string) string {
	for _, c := range e.columns {
		if c.Heading == heading {
			return render.Human(c.Value, c.Unit, c.Exact)
		}
	}
	return render.Missing
}
