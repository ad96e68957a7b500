package report

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/render"
)

// maxListed is how many names a sentence about what was not compared lists.
const maxListed = 12

// WriteImage saves the comparison's chart, and writes the Markdown that shows it.
func (d *Diff) WriteImage(out io.Writer, save SaveChart) error {
	image, err := markdownImage(save, "diff", d.chart())
	if err == nil {
		_, err = io.WriteString(out, image)
	}
	return err
}

// Write writes the comparison as Text, Markdown, JSON or one of the ChartFormats.
func (d *Diff) Write(out io.Writer, format render.Format, style render.Style) error {
	if slices.Contains(ChartFormats, format) {
		return writeChart(out, format, d.chart())
	}
	w := bufio.NewWriter(out)
	if format == render.JSON {
		for _, x := range d.Differences {
			_ = json.NewEncoder(w).Encode(x) // Flush reports any error
		}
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

func (d *Diff) tables() []render.Table {
	var tables []render.Table
	add := func(head []render.Heading, cells func(Difference) []string, kinds ...string) {
		t := render.Table{Head: head}
		for _, x := range d.Differences {
			if slices.Contains(kinds, x.Kind) {
				t.Rows = append(t.Rows, render.CellsOf(cells(x)))
			}
		}
		if t.Rows != nil {
			tables = append(tables, t)
		}
	}
	change := func(x Difference) []string { return []string{x.Label, x.What, x.textA, x.textB, x.change} }
	add(render.Headings("Case", "What", "A", "B", "Change"), change, kindVerdict, kindValue)
	add(render.Headings("Case", "Not in the lab's table", "A", "B", "Change"), change, kindResource, kindUnmeasured)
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

func (d *Diff) conclusions() []string {
	first := fmt.Sprintf("Cases on both sides: %d.", d.Paired)
	switch {
	case d.NewFailures > 0:
		first += fmt.Sprintf(" Cases that fail or end in error, and are in B only: %d.", d.NewFailures)
	case d.Changed() || d.Paired == 0:
	case d.ResourcesChanged():
		first += " The use of a resource has changed outside the lab's table; --strict makes that exit 1."
	case d.NewCautions():
		first += " B has a new caution; --strict makes that exit 1."
	case d.Untested > 0:
		first += " No verdict or exact value has changed, but some noisy values could not be compared."
	case d.moved != nil:
		first += " No verdict or value has changed significantly."
	case d.has(kindUnmeasured):
		first += " No verdict has changed, nor any value that both sides measured."
	default:
		first += " No verdict or value has changed."
	}
	if d.stillFailing > 0 {
		first += fmt.Sprintf(" Cases that fail or end in error on both sides: %d.", d.stillFailing)
	}
	if d.Noise > 0 {
		first += fmt.Sprintf(" Values that moved within their noise: %d.", d.Noise)
	}
	lines := []string{first}
	if d.moved != nil {
		lines = append(lines, "The share of passes has moved, within what chance can do: "+listNames(d.moved)+".")
	}
	for _, x := range d.Differences {
		if x.Kind == kindLab {
			lines = append(lines,
				"The lab "+x.Lab+" was edited between A and B, so its cases and checks may not be the same.")
		}
	}
	if d.Untested > 0 {
		lines = append(lines, fmt.Sprintf("Noisy values with too few repeats to compare: %d (%s); run both sides "+
			"with --repeat 6 or more.",
			d.Untested, listNames(d.untested)))
	}
	if d.ignored != nil && d.Paired > 0 {
		lines = append(lines,
			"Not compared: "+listNames(d.ignored)+". To compare one of these, add it to the lab's table.")
	}
	return lines
}

func listNames(names []string) string {
	if len(names) > maxListed {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxListed], ", "), len(names)-maxListed)
	}
	return strings.Join(names, ", ")
}
