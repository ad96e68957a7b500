package diff

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/report"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
)

// WriteImage saves the comparison's chart, and writes the Markdown that shows it.
func (d *Diff) WriteImage(out io.Writer, save report.SaveChart) error {
	image, err := report.MarkdownImage(save, "diff", d.chart())
	if err == nil {
		_, err = io.WriteString(out, image)
	}
	return err
}

// Write writes the comparison as Text, Markdown, JSON or one of the ChartFormats.
func (d *Diff) Write(out io.Writer, format render.Format, style render.Style) error {
	if slices.Contains(report.ChartFormats, format) {
		return report.WriteChart(out, format, d.chart())
	}
	w := bufio.NewWriter(out)
	if format == render.JSON {
		for _, x := range d.differences {
			_ = json.NewEncoder(w).Encode(x) // Flush reports any error
		}
		_ = json.NewEncoder(w).Encode(diffSummary{"summary", d.Answer(), d.repeatToUse(), d.totals})
		return w.Flush()
	}
	for _, t := range d.tables() {
		if format == render.Markdown {
			t.WriteMarkdown(w)
		} else {
			t.WriteText(w, style)
			fmt.Fprintln(w)
		}
	}
	for i, text := range d.conclusions() {
		switch {
		case format != render.Markdown:
			fmt.Fprint(w, render.Wrap(text))
		case i == 0:
			fmt.Fprintln(w, render.Paragraph(text))
		default:
			fmt.Fprint(w, "\n", render.Paragraph(text), "\n")
		}
	}
	return w.Flush()
}

// A diffSummary is the last line of a comparison in JSON.
type diffSummary struct {
	Kind   string `json:"kind"`
	Answer Answer `json:"answer"`
	Repeat int    `json:"repeat,omitempty"`
	diffTotals
}

// repeatToUse returns the --repeat that would decide every undecided value, or 0.
func (d *Diff) repeatToUse() (repeat int) {
	for _, x := range d.differences {
		repeat = max(repeat, x.Repeat)
	}
	return repeat
}

func (d *Diff) tables() []render.Table {
	var tables []render.Table
	add := func(head []render.Heading, cells func(Difference) []string, kinds ...string) {
		t := render.Table{Head: head}
		for _, x := range d.differences {
			if slices.Contains(kinds, x.Kind) {
				t.Rows = append(t.Rows, render.CellsOf(cells(x)))
			}
		}
		if t.Rows != nil {
			tables = append(tables, t)
		}
	}
	change := func(x Difference) []string { return []string{x.Label, x.What, x.textA, x.textB, x.Change} }
	add(render.Headings("Case", "What", "A", "B", "Change"), change, kindVerdict, kindValue, kindResource)
	add(render.Headings("Case", "Undecided", "A", "B", "Change"), change, kindUndecided)
	add(render.Headings("Case", "Lower in B", "A", "B", "Change"), change, kindImproved)
	add(render.Headings("Case", "Within its noise", "A", "B", "Change"), change, kindNoise)
	add(render.Headings("Case", "Not compared", "A", "B", "Change"), change, kindUnmeasured)
	add(render.Headings("Case", "New caution in B"), func(x Difference) []string {
		return []string{x.Label, x.textB}
	}, kindCaution)
	add(render.Headings("Case on one side only", "A", "B"),
		func(x Difference) []string { return []string{x.Label, x.textA, x.textB} }, kindRemoved, kindAdded)
	add(render.Headings("Lab", "Image of", "A", "B"),
		func(x Difference) []string { return []string{x.Lab, x.What, x.textA, x.textB} }, kindImage)
	add(render.Headings("Host", "A", "B"), func(x Difference) []string {
		return []string{x.What, x.textA, x.textB}
	}, kindHost)
	return tables
}

// verdictSentence says what the comparison comes to.
func (d *Diff) verdictSentence() string {
	switch t := d.totals; {
	case t.NewFailures > 0:
		return fmt.Sprintf("Cases that fail or end in error, and are in B only: %d.", t.NewFailures)
	case d.Answer() == Changed:
		return fmt.Sprintf("Changes that count: %d.", d.count(kindVerdict, kindValue, kindResource))
	case t.Compared == 0:
		return "No case ran on both sides, so nothing was compared."
	case d.Answer() == Undecided:
		return "It could not be decided whether anything has changed."
	case d.NewCautions():
		return "B has a new caution; --strict makes that exit 1."
	}
	return fmt.Sprintf("No verdict or exact value has changed, and no noisy value is worse by %g%% or more beyond "+
		"its noise.", metric.Round(100*d.totals.Threshold).Float())
}

func (d *Diff) conclusions() []string {
	t := d.totals
	first := fmt.Sprintf("Cases on both sides: %d. %s", t.Paired, d.verdictSentence())
	if t.StillFailing > 0 {
		first += fmt.Sprintf(" Cases that fail on both sides: %d.", t.StillFailing)
	}
	if t.StillInError > 0 {
		first += fmt.Sprintf(" Cases that end in error on both sides, and were not compared in full: %d.",
			t.StillInError)
	}
	lines := append([]string{first}, t.Incomplete...)
	if repeat := d.repeatToUse(); repeat > 0 {
		lines = append(lines, fmt.Sprintf(
			"Some values moved, with too few repeats to rule out chance; run both sides with --repeat %d.", repeat))
	}
	if t.PassesMoved != nil {
		lines = append(lines,
			"The share of passes has moved, within what chance can do: "+render.Names(t.PassesMoved)+".")
	}
	for _, x := range d.differences {
		if x.Kind == kindLab {
			lines = append(lines,
				"The lab "+x.Lab+" was edited between A and B, so its cases and checks may not be the same.")
		}
	}
	if t.NotCompared != nil && t.Compared > 0 {
		lines = append(lines,
			"Not compared: "+render.Names(t.NotCompared)+". To compare one of these, add it to the lab's table.")
	}
	return lines
}
