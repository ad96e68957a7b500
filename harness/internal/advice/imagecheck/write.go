package imagecheck

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/finding"
	"github.com/cgrouplab/cgrouplab/harness/internal/advice/tuning"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
)

// Write writes the rows as a table with their findings, or in GitHub's format only the findings.
func Write(out io.Writer, format render.Format, style render.Style, rows []Row) error {
	page := finding.Page{Rows: [][]string{{"Program", "Limit", "It chose", "Verdict"}}}
	var output []string
	for _, r := range rows {
		page.Rows = append(page.Rows,
			[]string{cmp.Or(r.command(), render.Missing), r.limitText(), r.choiceText(), string(r.Verdict)})
		page.Findings = append(page.Findings, r.Findings...)
		if note := fmt.Sprintf("The memory budget is %s.", r.Budget); r.Verdict == Kept && r.Budget.Parts != nil &&
			!slices.Contains(page.Notes, note) {
			page.Notes = append(page.Notes, note)
		}
		if _, lines, found := strings.Cut(r.Reason, "\n"); found {
			output = slices.Concat(output, []string{r.label() + " printed:"}, strings.Split(lines, "\n"))
		}
	}
	page.Notes = append(page.Notes, output...)
	return page.Write(out, format, style)
}

func (r Row) command() string {
	return strings.TrimSpace(r.Program + " " + render.Truncate(r.Script, 40))
}

// label says what a row is about.
func (r Row) label() string {
	if r.Subject == Start {
		return "The image"
	}
	return r.command() + " under " + r.limitText()
}

func (r Row) limitText() string {
	switch r.Subject {
	case CPU:
		return countText(float64(r.MilliCPUs)/1000, "CPU", "CPUs")
	case Memory:
		return render.Size(r.Memory)
	}
	return render.Missing
}

func (r Row) choiceText() string {
	switch {
	case r.Unlimited.Processes > 0:
		return fmt.Sprintf("%s, %s (%d and %d without the limit)",
			countText(float64(r.Limited.Processes), "process", "processes"),
			countText(float64(r.Limited.Threads), "thread", "threads"), r.Unlimited.Processes, r.Unlimited.Threads)
	case r.Limited.Workers > 0:
		return countText(float64(r.Limited.Workers), "worker", "workers")
	case r.CPUs > 0:
		return countText(float64(r.CPUs), "CPU", "CPUs")
	case r.HeapLimit > 0 && r.Collector != "":
		return fmt.Sprintf("a heap of %s, collector %s", render.Size(r.HeapLimit), r.Collector)
	case r.HeapLimit > 0 && !hasOwnCPUCount(r.Runtime) && r.Runtime != tuning.DotNet:
		return "a cache of " + render.Size(r.HeapLimit)
	case r.HeapLimit > 0:
		return "a heap of " + render.Size(r.HeapLimit)
	case r.Subject == Memory && r.Verdict == Missed:
		return "no limit"
	}
	return render.Missing
}

func countText(n float64, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprint(n, " ", many)
}
