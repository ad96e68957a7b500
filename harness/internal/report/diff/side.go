package diff

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/report"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// A Side is one of the two sets of records that Compare takes.
type Side struct {
	set report.RecordSet
	// ignored holds the names of the noisy observations that are not compared.
	ignored []string
}

// LeaveOut takes in a record that is not to be compared. It still tells how far its command got.
func (s *Side) LeaveOut(r *result.Record) { s.set.LeaveOut(r) }

// Write takes in a record: its table's columns, every exact observation, and its use of resources. A column that is
// added here has no heading, which tells it from the table's own.
func (s *Side) Write(r *result.Record) error {
	widened := *r
	widened.Columns = slices.DeleteFunc(slices.Clone(r.Columns), func(c result.Column) bool { return isSetup(c.Expr) })
	for _, name := range slices.Sorted(maps.Keys(r.Observed)) {
		o, known := metric.Describe(name)
		exact := known && o.Type == metric.Exact
		switch {
		case isSetup(name) || slices.ContainsFunc(r.Columns, func(c result.Column) bool { return c.Expr == name }):
		case exact || o.Cost == metric.GatedCost:
			widened.Columns = append(widened.Columns, result.Column{
				Expr: name, Unit: o.Unit, Value: r.Observed[name], Exact: exact,
			})
		case r.Observed[name].Kind() != metric.Text:
			s.ignored = report.Insert(s.ignored, name, strings.Compare)
		}
	}
	if r.Observed[metric.ExitCode] == metric.Num(result.ExitKilled) {
		for i, c := range widened.Columns {
			widened.Columns[i].Exact = c.Exact && !racesWithAKill(c.Expr)
		}
	}
	widened.Columns = append(widened.Columns, unnamedLatencies(r.Timeline)...)
	s.set.Add(&widened)
	return nil
}

// racesWithAKill reports whether a value depends on when the engine learns that its container was killed. If an update
// causes the kill, Docker reports success or failure by chance, and keeps the new limit or the old one accordingly.
func racesWithAKill(expr string) bool {
	m, _ := metric.Describe(expr)
	return m.Name == metric.OK || m.Name == metric.EngineMemoryMax
}

// isMemory reports whether a value is an amount of memory of which less is better.
func isMemory(expr string) bool {
	m, _ := metric.Describe(expr)
	return m.Unit == metric.Bytes && m.Cost == metric.GatedCost && !m.TimingSensitive
}

// ofStep stands between the name of a latency and the number of its step.
const ofStep = " of step "

// unnamedLatencies returns the latency of each load step that has no name, and so is not among the observations.
func unnamedLatencies(timeline []result.Event) []result.Column {
	var columns []result.Column
	for _, event := range timeline {
		medians, slowest := event.Samples[metric.P50MS], event.Samples[metric.MaxMS]
		if event.Name != "" || len(medians) == 0 || len(slowest) == 0 {
			continue
		}
		add := func(name string, ms float64) {
			expr := fmt.Sprint(name, ofStep, event.Step)
			columns = append(columns, result.Column{Expr: expr, Unit: metric.Milliseconds, Value: metric.Num(ms)})
		}
		add(metric.P50MS, report.SpreadOf(medians).Median)
		add(metric.MaxMS, report.SpreadOf(slowest).High)
	}
	return columns
}

// isSetup reports whether a value is part of the question and not of the answer.
func isSetup(expr string) bool {
	fact, ofHost := strings.CutPrefix(expr, "host.")
	_, isFact := metric.Find(fact, metric.HostMetrics)
	return ofHost && isFact || expr == "params.go" || expr == metric.GoVersion || strings.HasSuffix(expr, ".go_version")
}

// inTable reports whether a value is a column of the lab's own table.
func (w labRow) inTable(c result.Column) bool {
	return slices.ContainsFunc(w.Columns, func(s *report.Series) bool { return s.Expr == c.Expr && s.Heading != "" })
}

// seriesOf returns a column's values that were measured.
func (w labRow) seriesOf(c result.Column) *report.Series {
	measured := &report.Series{Column: c}
	for _, s := range w.Columns {
		if s.Expr == c.Expr {
			measured.Values = slices.DeleteFunc(slices.Clone(s.Values), metric.Value.IsZero)
		}
	}
	return measured
}
