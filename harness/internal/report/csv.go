package report

import (
	"cmp"
	"encoding/csv"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// leadingColumns are the first columns of every CSV file. The rest follow in order of name.
var leadingColumns = []string{
	"lab", "case", "repeat", "verdict", "reason", "summary", "provisional", "k", "n", "run_id", "started_at",
}

// A csvTable is records as CSV: a row for each, with raw values. Its columns are
// known only at the end, so rows wait in a compact form.
type csvTable struct {
	columns map[string]int // in the order first seen
	rows    []csvRow
}

type csvRow struct {
	lab           string
	order, repeat int
	host, runID   string
	cells         string // joined by separator, which Printable leaves in none of them
}

func (s *csvTable) add(r *result.Record) {
	if s.columns == nil {
		s.columns = map[string]int{}
	}
	values := metric.Values{
		"lab":         metric.Str(r.Lab),
		"case":        metric.Str(r.Case),
		"verdict":     metric.Str(r.Verdict),
		"reason":      metric.Str(r.Reason),
		"summary":     metric.Bool(r.Summary),
		"provisional": metric.Bool(r.Provisional),
		"run_id":      metric.Str(r.RunID),
		"started_at":  metric.Str(r.StartedAt.UTC().Format(time.RFC3339Nano)),
	}
	if r.Score != nil {
		values["k"], values["n"] = metric.Num(r.K), metric.Num(r.N)
	} else {
		values["repeat"] = metric.Num(r.Repeat)
	}
	if r.Retries > 0 {
		values["retries"] = metric.Num(r.Retries)
	}
	if r.Cautions != nil {
		values[cautionsColumn] = metric.Str(strings.Join(r.Cautions, "; "))
	}
	for axis, text := range r.Params {
		values["params."+axis] = metric.Str(text)
	}
	for name, v := range r.Observed {
		if !slices.Contains(leadingColumns, name) {
			values[name] = v
		}
	}
	for _, c := range r.Columns {
		if _, plain := values[c.Expr]; !plain && !strings.HasPrefix(c.Expr, "host.") && !c.Value.IsZero() {
			values[csvName(c)] = c.Value
		}
	}
	maps.Copy(values, r.Host.Values())

	for name := range values {
		if _, known := s.columns[name]; !known {
			s.columns[name] = len(s.columns)
		}
	}
	cells := make([]string, len(s.columns))
	for name, v := range values {
		cells[s.columns[name]] = csvCell(v)
	}
	s.rows = append(s.rows, csvRow{
		r.Lab, r.Source.Order, r.Repeat, r.Host.Spec + " " + r.Host.Engine + " " + r.RunID + r.Case + paramsText(r),
		r.RunID, strings.Join(cells, separator),
	})
}

// csvCell keeps a spreadsheet from taking a text for a formula.
func csvCell(v metric.Value) string {
	text := render.Printable(v.String())
	_, number := metric.ParseNumber(text)
	if v.Kind() == metric.Text && !number && strings.IndexAny(strings.TrimLeft(text, " "), "=+-@\t") == 0 {
		return "'" + text
	}
	return text
}

func (s *csvTable) write(out io.Writer, progress *result.ProgressTracker) error {
	names := slices.Clone(leadingColumns)
	for _, name := range slices.Sorted(maps.Keys(s.columns)) {
		if !slices.Contains(leadingColumns, name) && name != cautionsColumn {
			names = append(names, name)
		}
	}
	if _, present := s.columns[cautionsColumn]; present {
		names = append(names, cautionsColumn)
	}
	incomplete := func(r csvRow) string { return describeEarlyStops(progress, []string{r.runID}) }
	if slices.ContainsFunc(s.rows, func(r csvRow) bool { return incomplete(r) != "" }) {
		names = append(names, incompleteColumn)
	}
	slices.SortStableFunc(s.rows, func(a, b csvRow) int {
		return cmp.Or(strings.Compare(a.lab, b.lab), a.order-b.order, strings.Compare(a.host, b.host),
			a.repeat-b.repeat)
	})
	w := csv.NewWriter(out)
	line := make([]string, len(names))
	for i, name := range names {
		line[i] = csvCell(metric.Str(name))
	}
	_ = w.Write(line) // Error reports it
	for _, r := range s.rows {
		cells := strings.Split(r.cells, separator)
		for i, name := range names {
			line[i] = ""
			if at, known := s.columns[name]; known && at < len(cells) {
				line[i] = cells[at]
			} else if name == incompleteColumn {
				line[i] = incomplete(r)
			}
		}
		_ = w.Write(line)
	}
	w.Flush()
	return w.Error()
}

// These columns come last, and only if some record has something to say in them, so that they move no other column.
const (
	cautionsColumn   = "cautions"
	incompleteColumn = "incomplete"
)

// csvName names a column of the lab's table that is not a plain observation.
func csvName(c result.Column) string {
	if c.Row != "" {
		return "table." + c.Row + "." + c.Heading
	}
	return "table." + c.Heading
}
