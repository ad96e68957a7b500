// Package render formats tables, numbers and text for terminals and Markdown. It knows nothing of records.
package render

import (
	"strconv"
	"strings"
	"unicode"

	"github.com/mattn/go-runewidth"
)

// A Color is a style of text in a terminal, as its SGR code in ECMA-48. The zero Color is plain.
type Color string

// The colors.
const (
	Bold        Color = "1"
	Dim         Color = "2"
	Green       Color = "32"
	Yellow      Color = "33"
	BoldRed     Color = "1;31"
	BoldYellow  Color = "1;33"
	BoldMagenta Color = "1;35"
)

// Paint returns text in a color, if the style uses colors.
func (s Style) Paint(color Color, text string) string {
	if !s.Color || color == "" {
		return text
	}
	return "\x1b[" + string(color) + "m" + text + "\x1b[0m"
}

// Truncate returns a line of printable text that is at most so many columns wide.
func Truncate(text string, columns int) string {
	return widths.Truncate(Printable(text), columns, "…")
}

// textWidth is where paragraphs wrap.
const textWidth = 100

// widths measures text the same way in every locale.
var widths = &runewidth.Condition{StrictEmojiNeutral: true}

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

// Wrap breaks each paragraph of a text into lines.
func Wrap(text string) string {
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
