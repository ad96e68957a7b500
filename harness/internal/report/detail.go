package report

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// A Detail writes all that a few runs showed: a summary, the command and the output of each
// case, and then every observation under the name that a check would use.
type Detail struct {
	set   RecordSet
	style render.Style
	out   *bufio.Writer
}

// NewDetail returns a Detail that writes to out.
func NewDetail(out io.Writer, style render.Style) *Detail {
	style.Full = true
	return &Detail{style: style, out: bufio.NewWriter(out)}
}

// Write takes in a record.
func (d *Detail) Write(r *result.Record) error {
	all := *r
	all.Columns = nil
	known := slices.Concat(metric.ContainerMetrics, metric.CgroupMetrics, metric.WorkloadMetrics)
	for _, name := range slices.Sorted(maps.Keys(r.Observed)) {
		if strings.HasPrefix(name, "reported.") {
			known = append(known, metric.Metric{Name: name, Type: metric.Noisy})
		}
	}
	for _, o := range known {
		v := r.Observed[o.Name]
		if !v.IsZero() &&
			!slices.Contains([]string{metric.Running, metric.Warnings, metric.CgroupLine, metric.MountRoot}, o.Name) {
			all.Columns = append(all.Columns, result.Column{
				Heading: o.Name, Expr: o.Name, Unit: o.Unit, Value: v, Exact: o.Type == metric.Exact,
			})
		}
	}
	d.set.Add(&all)
	if r.Repeat == 1 {
		if sentences := Overview(r); sentences != nil {
			fmt.Fprintln(d.out, render.Indent("", render.Wrap(strings.Join(sentences, "\n"))))
		}
		for _, c := range r.Containers {
			fmt.Fprintf(d.out, "%s\n%s\n", d.style.Paint(render.Bold, "$ "+render.Printable(c.Command)),
				render.Indent("", c.Output))
		}
	}
	return nil
}

// Close writes the observations, with a column for each case and host.
func (d *Detail) Close() error {
	for _, l := range d.set.SortedLabs() {
		s, rows := l.section(d.style), l.SortedRows()
		t := render.Table{Head: []render.Heading{{Text: "Observation"}}}
		for _, w := range rows {
			t.Head = append(t.Head, render.Heading{Text: w.Title()})
		}
		for _, c := range ColumnsOf(rows) {
			cells := []render.Cell{{Text: c.Heading}}
			for _, w := range rows {
				text := render.Missing
				if i := slices.IndexFunc(w.Columns, func(s *Series) bool { return sameColumn(s.Column, c) }); i >= 0 {
					text, _ = w.Columns[i].cellText()
				}
				cells = append(cells, render.Cell{Text: text})
			}
			t.Rows = append(t.Rows, cells)
		}
		if t.Rows != nil {
			t.WriteText(d.out, d.style)
		}
		s.writeFooter(d.out, d.style)
	}
	return d.out.Flush()
}
