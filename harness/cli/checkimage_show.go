package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/imagecheck"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
)

func (a *app) showImageCheck(format render.Format, findings []imagecheck.Finding) error {
	err := show(a, format, findings, []string{"Program", "Limit", "It chose", "Verdict"},
		func(f imagecheck.Finding) []string {
			return []string{cmp.Or(f.Program, render.Missing), limitText(f), choiceText(f), string(f.Verdict)}
		})
	if err != nil || format == render.JSON {
		return err
	}
	var text strings.Builder
	for _, f := range findings {
		// What does not apply needs explaining only if it leaves nothing that was checked.
		if f.Reason == "" || f.Verdict == imagecheck.NotApplicable && len(findings) > 1 {
			continue
		}
		reason, output, hasOutput := strings.Cut(f.Reason, "\n")
		if !hasOutput {
			reason += "."
		}
		label := "Start"
		if f.Subject != imagecheck.Start {
			label = f.Program + " under " + limitText(f)
		}
		fmt.Fprintf(&text, "\n%s", render.Wrap(render.Printable(label+": "+reason)))
		for line := range strings.Lines(output) {
			fmt.Fprintf(&text, "  %s\n", render.Printable(strings.TrimSpace(line)))
		}
		if f.Fix != "" {
			text.WriteString(render.Wrap(render.Printable("Fix: " + f.Fix + ".")))
		}
	}
	_, err = fmt.Fprint(a.stdout, text.String())
	return inconclusive(err)
}

func limitText(f imagecheck.Finding) string {
	switch f.Subject {
	case imagecheck.CPU:
		return countText(float64(f.MilliCPUs)/1000, "CPU", "CPUs")
	case imagecheck.Memory:
		return render.Human(metric.Num(f.Memory), metric.Bytes, false)
	}
	return render.Missing
}

func choiceText(f imagecheck.Finding) string {
	switch {
	case f.CPUs > 0:
		return countText(float64(f.CPUs), "CPU", "CPUs")
	case f.HeapLimit > 0:
		return "a heap of " + render.Human(metric.Num(f.HeapLimit), metric.Bytes, false)
	case f.Subject == imagecheck.Memory && f.Verdict == imagecheck.Missed:
		return "no heap limit"
	case f.Unlimited.Processes > 0:
		return fmt.Sprintf("%s, %s (%d and %d without the limit)",
			countText(float64(f.Limited.Processes), "process", "processes"),
			countText(float64(f.Limited.Threads), "thread", "threads"), f.Unlimited.Processes, f.Unlimited.Threads)
	}
	return render.Missing
}

func countText(n float64, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprint(n, " ", many)
}
