package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// maxAcross is the most columns that a pivot may spread one value over.
const maxAcross = 4

// A field is one column before the layout: a text for each row. A key tells rows
// apart; any other field is a measure.
type field struct {
	render.Heading
	texts []string
	key   bool
}

func (f field) varies() bool {
	return slices.ContainsFunc(f.texts, func(text string) bool { return text != f.texts[0] })
}

// layOut arranges rows that have the same axes. What never varies goes to the
// caption, and a lone measure over several keys is pivoted.
func layOut(rows []*row, legends map[string]bool) render.Table {
	var keys, measures []field
	var constant []string
	fields := fieldsOf(rows, legends)
	// If no measure varies, that is the finding, and it belongs in the table.
	flatAll := !slices.ContainsFunc(fields, func(f field) bool { return !f.key && f.varies() })
	for i, f := range fields {
		switch {
		case f.varies() && f.key || i == 0:
			keys = append(keys, f)
		case f.varies() || flatAll && !f.key && f.texts[0] != render.Missing:
			measures = append(measures, f)
		case f.texts[0] != render.Missing:
			constant = append(constant, f.Text+" is "+f.texts[0]+" throughout.")
		}
	}
	t, pivoted := pivot(rows, keys, measures)
	if !pivoted {
		t = flat(rows, slices.Concat(keys, measures))
	}
	t.Caption = strings.TrimSpace(t.Caption + " " + strings.Join(constant, " "))
	return t
}

func flat(rows []*row, fields []field) render.Table {
	var t render.Table
	for _, f := range fields {
		t.Head = append(t.Head, f.Heading)
	}
	t.Head = append(t.Head, render.Heading{Text: "Verdict"})
	for i, w := range rows {
		var cells []render.Cell
		for _, f := range fields {
			cells = append(cells, render.Cell{Text: f.texts[i]})
		}
		t.Rows = append(t.Rows, append(cells, w.verdictCell(w.verdictText())))
	}
	return t
}

// pivot spreads the only measure over the values of the last keys.
func pivot(rows []*row, keys, measures []field) (render.Table, bool) {
	split := len(keys)
	for split > 1 && len(distinct(keys[split-1:], len(rows))) <= maxAcross {
		split--
	}
	if len(measures) != 1 || split == len(keys) {
		return render.Table{}, false
	}
	down, across, measure := keys[:split], keys[split:], measures[0]
	var t render.Table
	var names []string
	for _, f := range down {
		t.Head = append(t.Head, f.Heading)
	}
	for _, f := range across {
		names = append(names, f.Text)
	}
	t.Caption = fmt.Sprintf("%s by %s.", measure.Text, strings.ToLower(strings.Join(names, " and ")))
	columns := distinct(across, len(rows))
	for _, labels := range columns {
		t.Head = append(t.Head, render.Heading{Text: strings.ReplaceAll(labels, separator, ", "), Right: measure.Right})
	}

	lines := map[string]int{}
	for i, w := range rows {
		at, seen := lines[joined(down, i)]
		if !seen {
			at, lines[joined(down, i)] = len(t.Rows), len(t.Rows)
			cells := slices.Repeat([]render.Cell{{Text: render.Missing}}, len(t.Head))
			for j, f := range down {
				cells[j].Text = f.texts[i]
			}
			t.Rows = append(t.Rows, cells)
		}
		c := w.verdictCell(measure.texts[i])
		if c.Highlight || w.summaries > 0 {
			c.Text += " (" + w.verdictText() + ")"
		}
		t.Rows[at][len(down)+slices.Index(columns, joined(across, i))] = c
	}
	return t, true
}

const separator = "\x00"

// joined returns the texts of the fields in one row.
func joined(fields []field, row int) string {
	texts := make([]string, len(fields))
	for i, f := range fields {
		texts[i] = f.texts[row]
	}
	return strings.Join(texts, separator)
}

// distinct returns the different combinations of the fields, as they first appear.
func distinct(fields []field, rows int) []string {
	var combinations []string
	seen := map[string]bool{}
	for i := range rows {
		if text := joined(fields, i); !seen[text] {
			seen[text], combinations = true, append(combinations, text)
		}
	}
	return combinations
}

// issue returns the known bug that a row shows, if it shows one.
func (w *row) issue() string {
	i := slices.IndexFunc(w.notes, func(n note) bool { return n.kind == string(result.KnownBug) })
	if i >= 0 && w.overallVerdict() == result.KnownBug {
		return w.notes[i].text
	}
	return ""
}

// verdictCell returns a cell that is styled by the row's verdict.
func (w *row) verdictCell(text string) render.Cell {
	v := w.overallVerdict()
	return render.Cell{
		Text: text, Link: linkTo(w.issue()), Color: ColorOf(v), Class: string(v),
		Highlight: v == result.Fail || v == result.Error || v == result.KnownBug,
	}
}
