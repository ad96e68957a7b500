package render

import (
	"slices"
	"strings"
)

// WrapIndented wraps each line of a text to the style's width, and indents it.
func (s Style) WrapIndented(text string) string {
	var b strings.Builder
	for paragraph := range strings.Lines(text) {
		for _, line := range wrapLine(paragraph, s.textWidth()) {
			b.WriteString("  " + line + "\n")
		}
	}
	return b.String()
}

// WrapHanging wraps a sentence to the style's width, and indents each line but the first.
func (s Style) WrapHanging(text string) string {
	return strings.Join(wrapLine(text, s.textWidth()), "\n  ") + "\n"
}

// textWidth leaves room for an indent.
func (s Style) textWidth() int {
	if s.Width == 0 {
		return textWidth
	}
	return min(s.Width-2, textWidth)
}

// Fit cuts the middle out of the longest cells of a table, until it fits the style's width. It leaves a table as it is
// if there is no width, and never shortens a cell that is as short as a number.
func (s Style) Fit(rows [][]string) [][]string {
	if s.Width == 0 {
		return rows
	}
	const gap, shortest = 2, 20
	sizes, total := make([]int, len(rows[0])), gap*(len(rows[0])-1)
	for i := range sizes {
		for _, row := range rows {
			sizes[i] = max(sizes[i], widths.StringWidth(Printable(row[i])))
		}
		total += sizes[i]
	}
	for ; total > s.Width && slices.Max(sizes) > shortest; total-- {
		sizes[slices.Index(sizes, slices.Max(sizes))]--
	}
	fitted := make([][]string, len(rows))
	for r, row := range rows {
		for i, cell := range row {
			cell = Printable(cell)
			if size := widths.StringWidth(cell); size > sizes[i] {
				head := widths.Truncate(cell, sizes[i]/3, "") + "…"
				cell = widths.TruncateLeft(cell, size-sizes[i]+widths.StringWidth(head), head)
			}
			fitted[r] = append(fitted[r], cell)
		}
	}
	return fitted
}
