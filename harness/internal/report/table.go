package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// maxAcross is the most columns that a pivot may spread one value over.
const maxAcross = 4

// A table is ready to be written in any format.
type table struct {
	Caption string
	Head    []heading
	Rows    [][]cell
}

type heading struct {
	Text  string
	Right bool // the column holds numbers
}

type cell struct {
	Text string
	// Verdict is set on the cell that speaks for a row's verdict.
	Verdict result.Verdict
	// Issue is the report of a known bug.
	Issue string
}

func headings(texts ...string) []heading {
	head := make([]heading, len(texts))
	for i, text := range texts {
		head[i].Text = text
	}
	return head
}

func cellsOf(texts []string) []cell {
	cells := make([]cell, len(texts))
	for i, text := range texts {
		cells[i].Text = text
	}
	return cells
}

func (t table) headCells() []cell {
	cells := make([]cell, len(t.Head))
	for i, h := range t.Head {
		cells[i].Text = h.Text
	}
	return cells
}

// Odd reports whether the cell should stand out.
func (c cell) Odd() bool {
	return c.Verdict == result.Fail || c.Verdict == result.Error || c.Verdict == result.KnownBug
}

// A field is one column before the layout: a text for each row. A key tells rows
// apart; any other field is a measure.
type field struct {
	heading
	texts []string
	key   bool
}

func (f field) varies() bool {
	return slices.ContainsFunc(f.texts, func(text string) bool { return text != f.texts[0] })
}

// layOut arranges rows that have the same axes. What never varies goes to the
// caption, and a lone measure over several keys is pivoted.
func layOut(rows []*row, legends map[string]bool) table {
	var keys, measures []field
	var constant []string
	fields := fieldsOf(rows, legends)
	// If no measure varies, that is the finding, and it belongs in the table.
	flatAll := !slices.ContainsFunc(fields, func(f field) bool { return !f.key && f.varies() })
	for i, f := range fields {
		switch {
		case f.varies() && f.key || i == 0:
			keys = append(keys, f)
		case f.varies() || flatAll && !f.key && f.texts[0] != missing:
			measures = append(measures, f)
		case f.texts[0] != missing:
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

func flat(rows []*row, fields []field) table {
	var t table
	for _, f := range fields {
		t.Head = append(t.Head, f.heading)
	}
	t.Head = append(t.Head, heading{Text: "Verdict"})
	for i, w := range rows {
		var cells []cell
		for _, f := range fields {
			cells = append(cells, cell{Text: f.texts[i]})
		}
		t.Rows = append(t.Rows, append(cells, cell{Text: w.verdictText(), Verdict: w.counted(), Issue: w.issue()}))
	}
	return t
}

// pivot spreads the only measure over the values of the last keys.
func pivot(rows []*row, keys, measures []field) (table, bool) {
	split := len(keys)
	for split > 1 && len(distinct(keys[split-1:], len(rows))) <= maxAcross {
		split--
	}
	if len(measures) != 1 || split == len(keys) {
		return table{}, false
	}
	down, across, measure := keys[:split], keys[split:], measures[0]
	var t table
	var names []string
	for _, f := range down {
		t.Head = append(t.Head, f.heading)
	}
	for _, f := range across {
		names = append(names, f.Text)
	}
	t.Caption = fmt.Sprintf("%s by %s.", measure.Text, strings.ToLower(strings.Join(names, " and ")))
	columns := distinct(across, len(rows))
	for _, labels := range columns {
		t.Head = append(t.Head, heading{Text: strings.ReplaceAll(labels, separator, ", "), Right: measure.Right})
	}

	lines := map[string]int{}
	for i, w := range rows {
		at, seen := lines[joined(down, i)]
		if !seen {
			at, lines[joined(down, i)] = len(t.Rows), len(t.Rows)
			cells := slices.Repeat([]cell{{Text: missing}}, len(t.Head))
			for j, f := range down {
				cells[j].Text = f.texts[i]
			}
			t.Rows = append(t.Rows, cells)
		}
		c := cell{Text: measure.texts[i], Verdict: w.counted(), Issue: w.issue()}
		if c.Odd() || w.summaries > 0 {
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
	if i := slices.IndexFunc(w.notes, func(n note) bool { return n.kind == string(result.KnownBug) }); i >= 0 && w.counted() == result.KnownBug {
		return w.notes[i].text
	}
	return ""
}
