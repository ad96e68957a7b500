package finding

import (
	"bufio"
	"fmt"
	"io"

	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
)

// WriteList writes a table of all the rules. In Markdown it is the manual's page, with each rule's help.
func WriteList(out io.Writer, format render.Format, style render.Style) error {
	w := bufio.NewWriter(out)
	if format != render.Markdown {
		rows := [][]string{{"Rule", "Severity", "When it applies"}}
		for _, rule := range Rules {
			rows = append(rows, []string{string(rule.Name), string(rule.Severity), rule.Summary})
		}
		_ = render.WriteGrid(w, style, rows) // a failure shows in Flush
		fmt.Fprintln(w, "\nTo read about one: cgrouplab rules NAME")
		return w.Flush()
	}
	fmt.Fprint(w, "# The rules\n\nThis page is the output of `cgrouplab rules --format markdown`. ",
		"[Findings](findings.md) explains the severities.\n\n| Rule | Severity | When it applies |\n|---|---|---|\n")
	for _, rule := range Rules {
		fmt.Fprintf(w, "| [`%s`](#%[1]s) | %s | %s |\n", rule.Name, rule.Severity, render.EscapeMarkdown(rule.Summary))
	}
	for _, rule := range Rules {
		fmt.Fprintln(w)
		rule.write(w, format)
	}
	return w.Flush()
}

// WritePage writes the rule's help.
func (r Rule) WritePage(out io.Writer, format render.Format) error {
	w := bufio.NewWriter(out)
	r.write(w, format)
	return w.Flush()
}

func (r Rule) write(w *bufio.Writer, format render.Format) {
	foundBy := fmt.Sprintf("Severity: %s. Found by %s.", r.Severity, render.List(r.Commands))
	seeIt := "cgrouplab run " + r.Lab
	if format == render.Markdown {
		fmt.Fprintf(w, "## %s\n\n%s. %s\n\n%s See it: `%s`\n", r.Name, render.Paragraph(r.Summary),
			render.EscapeMarkdown(r.Help), foundBy, seeIt)
		return
	}
	fmt.Fprintf(w, "%s\n%s\n%s\n\nSee it: %s\n", render.Wrap(fmt.Sprintf("%s: %s.", r.Name, r.Summary)),
		render.Wrap(r.Help), foundBy, seeIt)
}
