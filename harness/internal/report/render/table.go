package render

import (
	"bufio"
	"fmt"
	"io"
	"strings"
)

// A Cell is one cell of a table.
type Cell struct {
	Text string
	// Link is the address that the text links to, if there is one.
	Link string
	// Color is for a terminal, Class for HTML, and Highlight for Markdown.
	Color     Color
	Class     string
	Highlight bool
}

// A Table is ready to be written in any format.
type Table struct {
	// Title stands above the table, and Caption below it.
	Title, Caption string
	Head           []Heading
	Rows           [][]Cell
	// Wrap lets headings and cells take several lines of text, where the table would otherwise be too wide.
	Wrap bool
}

// A Heading is the top of a column.
type Heading struct {
	Text  string
	Right bool // the column holds numbers
}

// Headings returns left-aligned headings.
func Headings(texts ...string) []Heading {
	head := make([]Heading, len(texts))
	for i, text := range texts {
		head[i].Text = text
	}
	return head
}

// CellsOf returns a row of plain cells.
func CellsOf(texts []string) []Cell {
	cells := make([]Cell, len(texts))
	for i, text := range texts {
		cells[i].Text = text
	}
	return cells
}

func (t Table) headerCells() []Cell {
	cells := make([]Cell, len(t.Head))
	for i, h := range t.Head {
		cells[i].Text = h.Text
	}
	return cells
}

// sizes returns the width of each column, once its texts are escaped.
func (t Table) sizes(escape func(string) string) []int {
	sizes := make([]int, len(t.Head))
	for j, h := range t.Head {
		sizes[j] = widths.StringWidth(escape(h.Text))
		for _, cells := range t.Rows {
			sizes[j] = max(sizes[j], widths.StringWidth(escape(cells[j].Text)))
		}
	}
	return sizes
}

func pad(text string, size int, right bool, decorate func(string) string) string {
	space := strings.Repeat(" ", max(0, size-widths.StringWidth(text)))
	if right {
		return space + decorate(text)
	}
	return decorate(text) + space
}

// WriteGrid writes rows of text in aligned columns, the first row as headings.
func WriteGrid(out io.Writer, style Style, rows [][]string) error {
	w := bufio.NewWriter(out)
	Grid(rows).WriteText(w, style)
	return w.Flush()
}

// Grid returns a table of texts, of which the first row is the head.
func Grid(rows [][]string) Table {
	t := Table{Head: Headings(rows[0]...)}
	for _, texts := range rows[1:] {
		t.Rows = append(t.Rows, CellsOf(texts))
	}
	return t
}

// widestLinedUp is the widest column whose cells are padded in Markdown. A wider one holds sentences.
const widestLinedUp = 100

// WriteMarkdown writes the table as GitHub's Markdown.
func (t Table) WriteMarkdown(w *bufio.Writer) {
	if t.Title != "" {
		fmt.Fprint(w, "**", EscapeMarkdown(strings.TrimSpace(t.Title)), "**\n\n")
	}
	marked := Table{Head: t.Head}
	for _, cells := range append([][]Cell{t.headerCells()}, t.Rows...) {
		texts := make([]Cell, len(cells))
		for i, c := range cells {
			texts[i].Text = MarkdownLink(c.Text, c.Link)
			if c.Highlight {
				texts[i].Text = "**" + texts[i].Text + "**"
			}
		}
		marked.Rows = append(marked.Rows, texts)
	}
	// A link is too long to line the others up with.
	sizes := t.sizes(EscapeMarkdown)
	for i, cells := range marked.Rows {
		rule := "|"
		for j, c := range cells {
			size := max(sizes[j], 3)
			if size > widestLinedUp {
				size = 3
			}
			fmt.Fprint(w, "| ", pad(c.Text, size, t.Head[j].Right, func(text string) string { return text }), " ")
			alignment := "-"
			if t.Head[j].Right {
				alignment = ":"
			}
			rule += " " + strings.Repeat("-", size-1) + alignment + " |"
		}
		fmt.Fprintln(w, "|")
		if i == 0 {
			fmt.Fprintln(w, rule)
		}
	}
	fmt.Fprintln(w)
	if t.Caption != "" {
		fmt.Fprint(w, Paragraph(t.Caption), "\n\n")
	}
}

// MarkdownGrid returns a section with a table, of which the first row is the head.
func MarkdownGrid(heading string, rows [][]string) string {
	var b strings.Builder
	w := bufio.NewWriter(&b)
	fmt.Fprintf(w, "## %s\n\n", EscapeMarkdown(heading))
	Grid(rows).WriteMarkdown(w)
	_ = w.Flush() // a Builder cannot fail
	return strings.TrimSuffix(b.String(), "\n")
}
