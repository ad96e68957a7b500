package render

import (
	"bufio"
	"fmt"
	"slices"
	"strings"
)

const columnGap = "  "

// WriteText writes the table in aligned columns.
func (t Table) WriteText(w *bufio.Writer, style Style) {
	if t.Title != "" {
		fmt.Fprintln(w, style.Paint(Bold, Printable(t.Title)+":"))
	}
	sizes := t.sizes(Printable)
	if t.Wrap {
		t.shrink(sizes)
	}
	head := t.headerCells()
	for i := range head {
		head[i].Color = Bold
	}
	t.writeTextRow(w, style, head, sizes, true)
	for _, cells := range t.Rows {
		t.writeTextRow(w, style, cells, sizes, false)
	}
	if t.Caption != "" {
		fmt.Fprint(w, "\n", Wrap(t.Caption))
	}
}

// writeTextRow writes one row, on several lines if a cell is wider than its column. Headings end on the same line,
// and cells begin on the same line.
func (t Table) writeTextRow(w *bufio.Writer, style Style, cells []Cell, sizes []int, isHead bool) {
	wrapped, height := make([][]string, len(cells)), 1
	for j, c := range cells {
		wrapped[j] = []string{Printable(c.Text)}
		if widths.StringWidth(wrapped[j][0]) > sizes[j] {
			wrapped[j] = wrapLine(wrapped[j][0], sizes[j])
		}
		height = max(height, len(wrapped[j]))
	}
	for i := range height {
		var line strings.Builder
		for j, c := range cells {
			at, text := i, ""
			if isHead {
				at -= height - len(wrapped[j])
			}
			if at >= 0 && at < len(wrapped[j]) {
				text = wrapped[j][at]
			}
			paint := func(text string) string { return style.Paint(c.Color, text) }
			line.WriteString(pad(text, sizes[j], t.Head[j].Right, paint) + columnGap)
		}
		fmt.Fprintln(w, strings.TrimRight(line.String(), " "))
	}
}

// shrink narrows the columns until the table fits in textWidth. It wraps headings first, then cells of text, and
// cells of numbers last. It never breaks a word.
func (t Table) shrink(sizes []int) {
	excess := len(columnGap)*(len(sizes)-1) - textWidth
	for _, size := range sizes {
		excess += size
	}
	if excess <= 0 {
		return
	}
	widestCell, widestWord := make([]int, len(sizes)), make([]int, len(sizes))
	for i, cells := range append([][]Cell{t.headerCells()}, t.Rows...) {
		for j, c := range cells {
			text := Printable(c.Text)
			for word := range strings.FieldsSeq(text) {
				widestWord[j] = max(widestWord[j], widths.StringWidth(word))
			}
			widestCell[j] = max(widestCell[j], widestWord[j])
			if i > 0 {
				widestCell[j] = max(widestCell[j], widths.StringWidth(text))
			}
		}
	}
	wholeNumbers := slices.Clone(widestWord)
	for j, h := range t.Head {
		if h.Right {
			wholeNumbers[j] = widestCell[j]
		}
	}
	for _, least := range [][]int{widestCell, wholeNumbers, widestWord} {
		for ; excess > 0; excess-- {
			loosest := 0
			for j := range sizes {
				if sizes[j]-least[j] > sizes[loosest]-least[loosest] {
					loosest = j
				}
			}
			if sizes[loosest] <= least[loosest] {
				break
			}
			sizes[loosest]--
		}
	}
}
