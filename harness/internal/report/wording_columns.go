package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// This file applies the part of a Wording that chooses the columns and the chart.

func (w *rewording) chooseColumns(r *result.Record) []result.Column {
	columns := slices.Clone(r.Columns)
	for _, c := range columns {
		w.columns[c.Heading], w.columns[c.Expr] = true, true
	}
	if w.Columns != nil {
		columns = w.namedColumns(r)
	}
	headings := map[string]string{}
	for i, c := range columns {
		w.columns[c.Heading] = true
		columns[i] = w.inFixedUnit(withoutTimeout(c, r))
		label := w.label(c.Heading, c.Expr)
		if cmp.Or(headings[label], c.Heading) != c.Heading {
			w.err = fmt.Errorf("the columns %q and %q would both be called %q; give each its own --label",
				headings[label], c.Heading, label)
		}
		columns[i].Heading, headings[label] = label, c.Heading
	}
	return columns
}

// namedColumns returns the columns that the writer has named, after those that say which row is which.
func (w *rewording) namedColumns(r *result.Record) (columns []result.Column) {
	for _, c := range r.Columns {
		switch {
		case slices.Contains(w.Columns, c.Heading) || slices.Contains(w.Columns, c.Expr):
		case namesItsRow(c, r):
			c.Table = ""
			columns = append(columns, c)
		default:
			w.lacksColumns[r.Lab] = true
		}
	}
	for name := range r.Observed {
		w.columns[name] = true
	}
	for _, name := range w.Columns {
		found := slices.DeleteFunc(slices.Clone(r.Columns), func(c result.Column) bool {
			return c.Heading != name && c.Expr != name
		})
		if value := r.Observed[name]; len(found) == 0 && !value.IsZero() {
			m, isKnown := metric.Describe(name)
			isExact := isKnown && m.Type == metric.Exact
			found = []result.Column{{Heading: name, Expr: name, Unit: m.Unit, Value: value, Exact: isExact}}
			if isKnown && m.Name == name {
				found[0].Heading = m.Heading
			}
		}
		for _, c := range found {
			c.Table, c.Pin = "", true
			columns = append(columns, c)
		}
	}
	return columns
}

// namesItsRow reports whether a column shows a fact of the record's host, or one of its matrix values.
func namesItsRow(c result.Column, r *result.Record) bool {
	isOfAxis := func(axis string) bool { return axisColumns[axis] == c.Expr }
	return isHostFact(c) || slices.ContainsFunc(axesOf(r), isOfAxis)
}

// withoutTimeout replaces the running time of a container that timed out, which is only the lab's own timeout.
func withoutTimeout(c result.Column, r *result.Record) result.Column {
	container, isDuration := strings.CutSuffix(c.Expr, metric.DurationMS)
	if isDuration && r.Observed[container+metric.Outcome] == metric.Str(metric.OutcomeTimedOut) {
		c.Value = metric.Str("did not finish")
	}
	return c
}

func (w *rewording) inFixedUnit(c result.Column) result.Column {
	for _, unit := range w.Units {
		per := fixedUnits[unit][c.Unit]
		if per == 0 {
			continue
		}
		for _, v := range []*metric.Value{&c.Value, &c.Of} {
			if isFinite(*v) {
				*v = metric.Num(v.Float() / per)
			}
		}
		c.Unit = render.Fixed(unit)
		break
	}
	return c
}

// chooseChart returns the lab's chart under the writer's labels or, if the writer has chosen what to show, a chart of
// that. Nil leaves the choice to the table.
func (w *rewording) chooseChart(r *result.Record) *result.Chart {
	own := r.Source.Chart
	if w.Columns != nil || w.Chart != "" && (own == nil || own.Type != w.Chart) {
		if w.Chart == "" {
			return nil
		}
		return w.newChart(r)
	}
	if own == nil {
		return nil
	}
	heading := func(name string) string {
		if i := slices.IndexFunc(r.Columns, func(c result.Column) bool { return c.Heading == name }); i >= 0 {
			return w.label(name, r.Columns[i].Expr)
		}
		return w.label(name)
	}
	each := func(names []string, change func(string) string) (changed []string) {
		for _, name := range names {
			changed = append(changed, change(name))
		}
		return changed
	}
	c := *own
	c.Labels = each(c.Labels, heading)
	if c.Type != result.TimeChart {
		c.Values, c.Limit = each(c.Values, heading), heading(c.Limit)
	}
	return &c
}

func (w *rewording) newChart(r *result.Record) *result.Chart {
	c := &result.Chart{Type: w.Chart}
	if axes := axesOf(r); len(axes) > 0 {
		c.Axis = axes[0]
	}
	for _, column := range w.chooseColumns(r) {
		m, _ := metric.Describe(column.Expr)
		switch {
		case c.Type == result.TimeChart && m.Sampled && w.Columns != nil:
			c.Values = append(c.Values, m.Name)
		case namesItsRow(column, r):
		case (c.Type == result.BarChart || c.Type == result.LineChart) && IsQuantity(column):
			c.Values = append(c.Values, column.Heading)
		}
	}
	return c
}

// addRatios gives each row a column that divides its first noisy quantity by that of a case on the same host, with the
// same matrix values if it has any. It returns the number of rows that got one.
func (l *Lab) addRatios(base string) int {
	rows, heading := l.SortedRows(), ""
	if i := slices.IndexFunc(rows, func(w *Row) bool { return w.Name == base }); i >= 0 {
		heading = " relative to " + rows[i].label
	}
	if len(l.hosts) > 1 {
		heading += " on the same host"
	}
	isMeasure := func(s *Series) bool { return !s.Exact && s.IsNumeric() && IsQuantity(s.Column) }
	ratios := map[*Row]*Series{}
	for _, w := range rows {
		b := slices.IndexFunc(rows, func(other *Row) bool {
			return other.Name == base && other.HostKey == w.HostKey && (other.Params == w.Params || other.Params == "")
		})
		if b < 0 || !slices.ContainsFunc(rows[b].Columns, isMeasure) {
			continue
		}
		divisor := rows[b].Columns[slices.IndexFunc(rows[b].Columns, isMeasure)]
		i := slices.IndexFunc(w.Columns, func(s *Series) bool { return sameColumn(s.Column, divisor.Column) })
		if i < 0 || !w.Columns[i].IsNumeric() || divisor.Spread().Median == 0 {
			continue
		}
		ratio := &Series{Column: divisor.Column}
		ratio.Heading, ratio.Expr = divisor.Heading+heading, divisor.Expr+" / base"
		ratio.Unit, ratio.Pin = metric.Ratio, true
		for _, v := range w.Columns[i].Values {
			ratio.Values = append(ratio.Values, metric.Num(v.Float()/divisor.Spread().Median))
		}
		ratios[w] = ratio
	}
	for w, ratio := range ratios {
		w.Columns = append(w.Columns, ratio)
	}
	return len(ratios)
}
