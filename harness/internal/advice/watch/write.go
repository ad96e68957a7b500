package watch

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"maps"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/finding"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/report"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// maxOverviews is the most watched containers that each get an overview. More get only a row of the table.
const maxOverviews = 5

// Write writes what was watched in any format of a report, or as annotations for GitHub Actions.
func Write(out io.Writer, format render.Format, style render.Style, records []Watched) error {
	w := bufio.NewWriter(out)
	var findings []finding.Finding
	for _, r := range records {
		findings = append(findings, r.findings...)
	}
	switch format {
	case render.Text:
		writeOverviews(w, records, style)
		finding.Write(w, format, style, findings)
		fmt.Fprint(w, cmp.Or(finding.Pointer(findings), "There are no findings."), "\n\n")
		writeFits(w, records, style)
	case render.GitHub:
		finding.Write(w, format, style, findings)
		for _, r := range records {
			if r.Verdict == result.Fail || r.Verdict == result.Error {
				finding.Annotate(w, "error", finding.Place{Subject: r.Case}, string(r.Verdict),
					render.Printable(r.Reason))
			}
		}
	default:
		table := report.NewWriter(out, format, style)
		for _, r := range records {
			if err := table.Write(r.Record); err != nil {
				return err
			}
		}
		return table.Close()
	}
	return w.Flush()
}

// writeOverviews writes a table, or some sentences on each container, or both.
func writeOverviews(w *bufio.Writer, records []Watched, style render.Style) {
	paragraph := func(lines ...string) { fmt.Fprint(w, render.Indent("  ", render.Wrap(strings.Join(lines, "\n")))) }
	heading := func(text string) { fmt.Fprintln(w, style.Paint(render.Bold, render.Printable(text))) }
	if len(records) > 1 {
		var rows []gridRow
		for _, r := range records {
			rows = append(rows, r.row)
		}
		_ = render.WriteGrid(w, style, grid(rows)) // a failure shows in Flush
		fmt.Fprintln(w)
	}
	for _, r := range records {
		if len(records) <= maxOverviews || style.Full {
			heading(fmt.Sprintf("%s (%s, %s)", r.Case, r.Containers[0].Request.Image,
				cmp.Or(r.Host.Node, r.Host.Engine, "not running on a node")))
			paragraph(report.Overview(r.Record)...)
			if totals := describeTotals(r.Observed); totals != "" {
				paragraph(totals)
			}
			fmt.Fprintln(w)
		}
	}
}

func describeTotals(v metric.Values) string {
	kills := v[metric.SinceStart+metric.OOMKills]
	if kills.IsZero() {
		return ""
	}
	if restarts := v[metric.Restarts]; restarts.Float() > 0 {
		return fmt.Sprintf("Restarts: %v. OOM kills since the latest: %v.", restarts, kills)
	}
	return fmt.Sprintf("OOM kills since the start: %v. Restarts: 0.", kills)
}

// A gridRow holds a container's present values.
type gridRow struct {
	name   string
	values metric.Values
}

func (t *Target) gridRow() gridRow {
	values := t.values()
	if t.restarted && t.count > 0 && t.isReadable() {
		maps.Copy(values, t.samples.values(t.host.Cgroup))
	}
	return gridRow{t.Name, values}
}

// grid returns a table of use against limits, with a row for each container.
func grid(containers []gridRow) [][]string {
	of := func(use string, limit metric.Bound, unit metric.Unit) string {
		switch {
		case limit.IsSet() && limit.OfParent:
			return use + " of a parent's " + render.Human(limit.Value, unit, false)
		case limit.IsSet():
			return use + " of " + render.Human(limit.Value, unit, false)
		}
		return use
	}
	rows := [][]string{{"Container", "Memory", "Working set", "CPUs", "Throttled periods", "Pids", "OOM kills"}}
	for _, c := range containers {
		v := c.values
		human := func(name string, unit metric.Unit) string { return render.Human(v[name], unit, false) }
		cpus, throttled := render.Missing, render.Missing
		if used := v.CPUsUsed(); !used.IsZero() {
			cpus = fmt.Sprintf("%.2f", used.Float())
		}
		if v[metric.NrPeriods].Float() > 0 {
			throttled = fmt.Sprintf("%v of %v", v[metric.NrThrottled], v[metric.NrPeriods])
		}
		name := render.Printable(c.name)
		if outcome := v[metric.Outcome]; !outcome.IsZero() && outcome != metric.Str(metric.OutcomeRunning) {
			name += " (" + outcome.String() + ")"
		}
		rows = append(rows, []string{
			name,
			of(human(metric.MemoryUsage, metric.Bytes), v.Bound(metric.MemoryMax), metric.Bytes),
			human(metric.WorkingSet, metric.Bytes), of(cpus, v.CPUBound(), ""), throttled,
			of(human(metric.Pids, ""), v.Bound(metric.PidsMax), ""), human(metric.SinceStart+metric.OOMKills, ""),
		})
	}
	return rows
}
