// Package render formats tables, numbers and text for terminals and Markdown. It knows nothing of records.
package render

import (
	"fmt"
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

// textWidth is where paragraphs wrap, and tables that may.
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
		b.WriteString(strings.Join(wrapLine(paragraph, textWidth), "\n") + "\n")
	}
	return b.String()
}

// wrapLine breaks a line between words, and makes it printable. A word that is too wide gets a line of its own.
func wrapLine(line string, width int) []string {
	var lines []string
	used := 0
	for word := range strings.FieldsSeq(line) {
		word = Printable(word)
		if size := widths.StringWidth(word); lines != nil && used+1+size <= width {
			lines[len(lines)-1] += " " + word
			used += 1 + size
		} else {
			lines, used = append(lines, word), size
		}
	}
	return lines
}

// List joins words as a sentence does: "a", "a and b", or "a, b and c".
func List(words []string) string {
	if len(words) < 2 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:len(words)-1], ", ") + " and " + words[len(words)-1]
}

// Plural gives a number with its noun: "1 case" or "2 cases".
func Plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// Names joins names with commas, and counts those past the twelfth.
func Names(names []string) string {
	const most = 12
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
