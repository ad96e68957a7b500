package gocheck

import (
	"fmt"
	"io"
	"slices"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/finding"
	"github.com/cgrouplab/cgrouplab/harness/internal/advice/tuning"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
)

// Write writes the cells as a table with their findings, or in GitHub's format only the findings.
func Write(out io.Writer, format render.Format, style render.Style, cells []Cell, l tuning.Limits) error {
	defaults := map[string]string{"v1 host": " (the default, and every pod)", "v2 private": " (the default)"}
	rows := [][]string{{"cgroup", "Namespace", "GOMAXPROCS", "Limit"}}
	notes := []string{fmt.Sprintf("Built with Go %s; for --cpus=%v and --node-cpus=%d.", cells[0].GoVersion, l.CPUs,
		l.NodeCPUs)}
	for _, c := range cells {
		version, verdict := string(c.Cgroup), "kept"
		if c.Misses {
			verdict = "missed"
		} else if why := finding.Sentence(c.Why); why != "" && !slices.Contains(notes, why) {
			notes = append(notes, why)
		}
		rows = append(rows, []string{version, c.Namespace + defaults[version+" "+c.Namespace], fmt.Sprint(c.GoMaxProcs),
			verdict})
	}
	return finding.Page{Rows: rows, Notes: notes, Findings: Findings(cells)}.Write(out, format, style)
}
