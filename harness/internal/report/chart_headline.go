package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/limits"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/chart"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// The most that one chart shows. A note says how many rows were left out.
const (
	maxChartRows   = 30
	maxChartPanels = 8
	maxGridColumns = 6
	maxLinePoints  = 400
)

// chartsOfRuns are the types of chart that follow single runs over time.
var chartsOfRuns = []result.ChartType{result.TimeChart, result.ThreadChart, result.TimelineChart}

// A headline builds the chart that stands for a lab.
type headline struct {
	spec result.Chart
	// tables hold only the columns that the chart shows, so their rows fold wherever those agree.
	tables []*table
	rows   []chartRow
	chart  chart.Chart
	// axisColumns holds the expressions that show the observed value of one of the lab's axes.
	axisColumns map[string]bool
	// sentences make the first note below the chart.
	sentences []string
}

// A chartRow is a row of one of a headline's tables.
type chartRow struct {
	*tableRow
	table *table
}

// headlineChart returns the chart that the lab chose. If it chose none, or the records do not hold what that needs,
// the chart is chosen from the table.
func (l *Lab) headlineChart() chart.Chart {
	rows := l.SortedRows()
	if l.points != nil {
		c := curveChart(l.points)
		c.Notes = append(c.Notes, summariseHosts(rows))
		return c
	}
	var h *headline
	if l.Source.Chart != nil {
		h = newHeadline(rows, *l.Source.Chart)
	}
	if h == nil || h.chart.Parts == nil {
		h = newHeadline(rows, defaultChart(rows))
		if l.Source.Chart != nil {
			h.note(fmt.Sprintf("The records have no values for a chart of type %s, so this one replaces it.",
				l.Source.Chart.Type))
		}
	}
	h.chart.Title = cmp.Or(l.Source.Title, l.Name)
	// The title is a claim, so the chart has to say so if any run did not support it.
	if slices.ContainsFunc(rows, contradicts) || l.StoppedEarly != "" {
		h.chart.Warning = l.describeRuns(rows)
	} else if l.footer == FullFooter {
		h.note(describeVerdicts(rows))
	}
	if l.footer != NoFooter {
		h.note(summariseHosts(slices.DeleteFunc(rows, func(w *Row) bool { return w.OverallVerdict() == result.Skip })))
	}
	first := strings.TrimSpace(textAt(l.captions, 0) + " " + strings.Join(h.sentences, " "))
	h.chart.Notes = append([]string{first}, h.chart.Notes...)
	return h.chart
}

// contradicts reports whether a row is a reason to doubt its lab's claim.
func contradicts(w *Row) bool {
	return w.IsFailure() || !w.isUnanimous() || w.hasCaution()
}

func newHeadline(rows []*Row, spec result.Chart) *headline {
	h := &headline{spec: spec, axisColumns: map[string]bool{}}
	rows = slices.DeleteFunc(slices.Clone(rows), func(w *Row) bool {
		return len(spec.Cases) > 0 && !slices.Contains(spec.Cases, w.Name)
	})
	for _, w := range rows {
		for _, axis := range w.Axes {
			h.axisColumns[axisColumns[axis]] = true
		}
	}
	h.tables = tablesOf(rows, h.shows)
	for _, t := range h.tables {
		t.isKeyColumn = h.isKeyColumn
		for i, k := range t.keys {
			// Runs that end with the same values may still have got there differently.
			showsRuns := slices.Contains(chartsOfRuns, spec.Type)
			if showsRuns && k.folding == foldIdentical || spec.Type == result.LineChart && k.axis == spec.Axis {
				t.keys[i].folding = foldNever
			}
		}
		t.leaveOutEmulated()
		t.foldKeys()
		t.foldRows()
		for _, r := range t.rows {
			h.rows = append(h.rows, chartRow{r, t})
		}
	}
	if h.isOfOneCase() {
		if w := h.rows[0].members[0]; w.label == w.Name {
			h.chart.Subtitle = "Case: " + w.Name
		} else {
			h.chart.Subtitle = w.label
		}
	}
	switch spec.Type {
	case result.BarChart:
		h.drawBars()
	case result.LineChart:
		h.drawLines()
	case result.GridChart:
		h.drawGrid()
	case result.TimeChart, result.ThreadChart:
		h.drawRuns()
	case result.TimelineChart:
		h.drawTimelines()
	}
	return h
}

// shows chooses the columns that the chart names, and those that may stand for a key.
func (h *headline) shows(c result.Column) (title string, show bool) {
	showsAll := h.spec.Type == result.GridChart && len(h.spec.Values) == 0
	return "", h.isKeyColumn(c) || showsAll || c.Heading == h.spec.Limit ||
		slices.Contains(h.spec.Values, c.Heading) || slices.Contains(h.spec.Labels, c.Heading)
}

func (h *headline) isKeyColumn(c result.Column) bool { return isHostFact(c) || h.axisColumns[c.Expr] }

func (h *headline) hasHighlights() bool { return slices.ContainsFunc(h.rows, chartRow.isHighlighted) }

// note adds sentences below the chart, each once.
func (h *headline) note(sentences ...string) {
	for _, sentence := range sentences {
		if sentence != "" && !slices.Contains(h.sentences, sentence) {
			h.sentences = append(h.sentences, sentence)
		}
	}
}

// noteFolds says what the rows cover. It leaves that out where the tables do not all say the same.
func (h *headline) noteFolds() {
	for _, t := range h.tables {
		if !slices.Equal(t.foldCaption(), h.tables[0].foldCaption()) {
			if slices.ContainsFunc(h.tables, (*table).hasTimings) {
				h.note("The table says which timings were measured under emulation.")
			}
			return
		}
	}
	if h.tables != nil {
		h.note(h.tables[0].foldCaption()...)
	}
}

// limitRows keeps at most so many rows, and those that contradict the claim before any other.
func (h *headline) limitRows(most int) {
	spare, all := most, len(h.rows)
	for _, r := range h.rows {
		if contradicts(r.members[0].Row) {
			spare--
		}
	}
	h.rows = slices.DeleteFunc(h.rows, func(r chartRow) bool {
		if contradicts(r.members[0].Row) {
			return false
		}
		spare--
		return spare < 0
	})
	h.rows = h.rows[:min(len(h.rows), most)]
	if all > most {
		h.note(fmt.Sprintf("The chart shows %d of %d rows; choose others with --case.", most, all))
	}
}

// column returns the place of a column in the row's table, or -1.
func (r chartRow) column(heading string) int {
	return slices.IndexFunc(r.table.columns, func(c result.Column) bool { return c.Heading == heading })
}

// series returns the values of a column. It has none if the row lacks the column.
func (r chartRow) series(heading string) *Series {
	if j := r.column(heading); j >= 0 {
		return r.merged(j)
	}
	return &Series{}
}

func (r chartRow) cell(heading string) string {
	if j := r.column(heading); j >= 0 {
		text, _ := r.text(j)
		return text
	}
	return render.Missing
}

// isOfOneCase reports whether several rows all show one case, which the subtitle then names.
func (h *headline) isOfOneCase() bool {
	return len(h.tables) == 1 && len(h.tables[0].rows) > 1 && len(h.tables[0].valuesOf(0)) == 1
}

// heading names a row by its case, and by those keys in which it differs from other rows, other than one axis.
func (h *headline) heading(r chartRow, exceptAxis string) chart.Heading {
	var names []string
	for i, k := range r.table.keys {
		switch {
		case i == 0 && h.isOfOneCase():
		case i == 0 || k.isSubject:
			names = append(names, r.labels[i][0])
		case len(r.labels[i]) < len(r.table.valuesOf(i)) && (k.axis == "" || k.axis != exceptAxis):
			names = append(names, k.describe(r.labels[i])+r.table.otherDifferences(i)[r.tableRow])
		}
	}
	heading := chart.Heading{Name: strings.Join(names, ", ")}
	if !r.isPlain() {
		heading.Warning = strings.TrimSpace(r.verdictText() + " " + r.members[0].issue())
	}
	return heading
}

// labels returns the values that the lab wants written beside a row.
func (h *headline) labels(cell func(heading string) string) string {
	var labels []string
	for _, heading := range h.spec.Labels {
		if text := cell(heading); text != render.Missing {
			labels = append(labels, heading+": "+text)
		}
	}
	return strings.Join(labels, " · ")
}

// defaultChart chooses a chart for a lab that has none: the first quantity that varies, along a numeric axis if there
// is one. A lab that has no such column gets a grid.
func defaultChart(rows []*Row) result.Chart {
	for _, wantNoisy := range []bool{true, false} {
		for _, t := range tablesOf(rows, asTheLabSays) {
			for j, c := range t.columns {
				if c.Exact == wantNoisy || !IsQuantity(c) || !t.hasNumbersToCompare(j) {
					continue
				}
				spec := result.Chart{Type: result.BarChart, Values: []string{c.Heading}}
				if axis := t.numericAxis(); axis != "" {
					spec.Type, spec.Axis = result.LineChart, axis
				}
				return spec
			}
		}
	}
	return result.Chart{Type: result.GridChart}
}

// minLinePoints is the fewest values of an axis that make a line more useful than bars.
const minLinePoints = 3

// numericAxis returns the first axis of the matrix that has enough numbers to draw a line along, or "".
func (t *table) numericAxis() string {
	for i, k := range t.keys {
		values := t.valuesOf(i)
		isText := func(text string) bool {
			_, _, isNumber := metric.ParseQuantity(k.axis, text, limits.IsSizeAxis(k.axis))
			return !isNumber
		}
		if k.axis != "" && len(values) >= minLinePoints && !slices.ContainsFunc(values, isText) {
			return k.axis
		}
	}
	return ""
}

// IsQuantity is false for a column whose numbers are codes, which bars would misrepresent.
func IsQuantity(c result.Column) bool {
	m, _ := metric.Describe(c.Expr)
	return !slices.Contains([]string{metric.ExitCode, metric.Signal, metric.Status, metric.LastExitCode}, m.Name)
}

// hasNumbersToCompare reports whether a column has numbers, and differs between rows if there are several.
func (t *table) hasNumbersToCompare(column int) bool {
	return (varies(t.columnField(column, map[string]bool{}).texts) || len(t.rows) == 1) &&
		slices.ContainsFunc(t.members(), func(m member) bool { return m.cells[column].IsNumeric() })
}
