package report

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"

	"github.com/mattn/go-runewidth"

	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// textWidth is where paragraphs wrap.
const textWidth = 100

// widths measures text the same way in every locale.
var widths = &runewidth.Condition{StrictEmojiNeutral: true}

// The SGR codes of ECMA-48.
const (
	bold = "1"
	dim  = "2"
)

var verdictCodes = map[result.Verdict]string{
	result.Pass: "32", result.Fail: "1;31", result.Error: "1;35", result.KnownBug: "1;33", result.Skip: "33", noteWarning: "33", noteCaution: "1;33",
}

func (s Style) paint(code, text string) string {
	if !s.Colour || code == "" {
		return text
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}

// Verdict returns text in a verdict's colour.
func (s Style) Verdict(v result.Verdict, text string) string { return s.paint(verdictCodes[v], text) }

// Printable spells out the control characters in a line, so that no name and
// no output can move a terminal's cursor or forge a row.
func Printable(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) && r != '\t' || unicode.Is(unicode.Bidi_Control, r) {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// Indent returns text with a prefix before each of its lines, made printable.
func Indent(prefix, text string) string {
	var b strings.Builder
	for line := range strings.Lines(text) {
		b.WriteString(strings.TrimRight(prefix+Printable(strings.TrimRight(line, "\r\n")), " ") + "\n")
	}
	return b.String()
}

func (s section) writeText(w *bufio.Writer, style Style) {
	if s.Heading != "" {
		fmt.Fprint(w, style.paint(bold, Printable(s.Heading)), "\n\n")
	}
	fmt.Fprint(w, wrap(s.About))
	for _, link := range s.Links {
		fmt.Fprintln(w, "See", Printable(cmp.Or(linkTo(link), link)))
	}
	for i, t := range s.Tables {
		if i > 0 || s.About != "" || s.Links != nil {
			fmt.Fprintln(w)
		}
		t.writeText(w, style)
	}
	s.writeFooter(w, style)
}

func (s section) writeFooter(w *bufio.Writer, style Style) {
	fmt.Fprint(w, wrap(strings.Join(s.Legends, " ")))
	for _, n := range s.Notes {
		if n.Kind == string(result.KnownBug) {
			n.Text = cmp.Or(linkTo(n.Text), n.Text)
		}
		fmt.Fprintf(w, "\n%s %s\n%s", style.Verdict(result.Verdict(n.Kind), n.Kind+":"), Printable(n.Where), Indent("  ", n.Text))
	}
	fmt.Fprintln(w)
	for _, host := range s.Hosts {
		fmt.Fprintln(w, style.paint(dim, Printable(host)))
	}
	for _, command := range s.Commands {
		fmt.Fprintln(w, style.paint(dim, "Repeat with: "+Printable(command)))
	}
}

func (t table) writeText(w *bufio.Writer, style Style) {
	sizes := t.sizes(Printable)
	for i, cells := range append([][]cell{t.headCells()}, t.Rows...) {
		var line strings.Builder
		for j, c := range cells {
			code := verdictCodes[c.Verdict]
			if i == 0 {
				code = bold
			}
			line.WriteString(pad(Printable(c.Text), sizes[j], t.Head[j].Right, func(text string) string { return style.paint(code, text) }) + "  ")
		}
		fmt.Fprintln(w, strings.TrimRight(line.String(), " "))
	}
	if t.Caption != "" {
		fmt.Fprint(w, "\n", wrap(t.Caption))
	}
}

// sizes returns the width of each column, once its texts are escaped.
func (t table) sizes(escape func(string) string) []int {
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

// wrap breaks each paragraph of a text into lines.
func wrap(text string) string {
	var b strings.Builder
	for paragraph := range strings.Lines(text) {
		used := 0
		for word := range strings.FieldsSeq(paragraph) {
			word = Printable(word)
			if used > 0 && used+1+widths.StringWidth(word) > textWidth {
				b.WriteByte('\n')
				used = 0
			}
			if used > 0 {
				word = " " + word
			}
			b.WriteString(word)
			used += widths.StringWidth(word)
		}
		b.WriteByte('\n')
	}
	return b.String()
}

// WriteGrid writes rows of text in aligned columns, the first row as headings.
func WriteGrid(out io.Writer, style Style, rows [][]string) error {
	t := table{Head: headings(rows[0]...)}
	for _, texts := range rows[1:] {
		t.Rows = append(t.Rows, cellsOf(texts))
	}
	w := bufio.NewWriter(out)
	t.writeText(w, style)
	return w.Flush()
}
