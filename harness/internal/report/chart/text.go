package chart

import (
	"fmt"
	"sort"
	"strings"

	xfont "golang.org/x/image/font"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// A textStyle is the size, weight and color of a text.
type textStyle struct {
	size  vg.Length
	bold  bool
	color Color
}

var (
	titleStyle    = textStyle{14, true, Foreground}
	subtitleStyle = textStyle{11, false, Gray}
	warningStyle  = textStyle{11, true, Red}
	nameStyle     = textStyle{11, true, Foreground}
	valueStyle    = textStyle{11, false, Foreground}
	detailStyle   = textStyle{10, false, Gray}
	noteStyle     = textStyle{9, false, Gray}
)

// maxTextLength is more characters than any part of a chart has room for.
const maxTextLength = 1500

// xmlReplacer replaces the two printable characters that XML forbids.
var xmlReplacer = strings.NewReplacer("\ufffe", "\ufffd", "\uffff", "\ufffd")

func (s textStyle) in(color Color) textStyle {
	s.color = color
	return s
}

func (s textStyle) aligned(x text.XAlignment, y text.YAlignment) text.Style {
	face := font.Font{Typeface: "Liberation", Variant: "Sans", Size: s.size}
	if s.bold {
		face.Weight = xfont.WeightBold
	}
	return text.Style{Color: s.color, Font: face, XAlign: x, YAlign: y, Handler: plot.DefaultTextHandler}
}

func (s textStyle) lineHeight() vg.Length { return s.size * 1.3 }

func (s textStyle) width(line string) vg.Length { return s.aligned(0, 0).Width(printable(line)) }

// write draws one line, with its middle at the height of the point.
func (s textStyle) write(c draw.Canvas, at vg.Point, align text.XAlignment, line string) {
	style := s.aligned(align, text.YBottom)
	at.X += vg.Length(align) * s.width(line)
	at.Y -= s.size * 0.35
	if line != "" {
		c.SetColor(s.color)
		c.FillString(style.Handler.Cache().Lookup(style.Font, s.size), at, printable(line))
	}
}

// shorten cuts a line to a width, and marks the cut with an ellipsis.
func (s textStyle) shorten(line string, room vg.Length) string {
	runes := []rune(line)
	if len(runes) <= maxTextLength && s.width(line) <= room {
		return line
	}
	fits := sort.Search(min(len(runes), maxTextLength), func(n int) bool {
		return s.width(string(runes[:n+1])+"…") > room
	})
	return string(runes[:fits]) + "…"
}

// wrap breaks a text into at most so many lines of a width. It breaks at spaces, and at the hyphens of a word that is
// too long for a line.
func (s textStyle) wrap(whole string, room vg.Length, maxLines int) []string {
	var lines []string
	for _, word := range strings.Fields(fmt.Sprintf("%.*s", maxTextLength, whole)) {
		pieces, space := []string{word}, " "
		if s.width(word) > room {
			pieces = strings.SplitAfter(word, "-")
		}
		for _, piece := range pieces {
			last := len(lines) - 1
			if last >= 0 && (len(lines) == maxLines || s.width(lines[last]+space+piece) <= room) {
				lines[last] += space + piece
			} else {
				lines = append(lines, piece)
			}
			space = ""
		}
	}
	for i, line := range lines {
		lines[i] = s.shorten(line, room)
	}
	return lines
}

// writeLines draws lines that are centered on the height of the point.
func (s textStyle) writeLines(c draw.Canvas, at vg.Point, align text.XAlignment, lines []string) {
	at.Y += s.lineHeight() * vg.Length(len(lines)-1) / 2
	for _, line := range lines {
		s.write(c, at, align, line)
		at.Y -= s.lineHeight()
	}
}

// A textBlock is a Part that holds lines of text.
type textBlock struct {
	style textStyle
	lines []string
}

func paragraph(style textStyle, text string, maxLines int) textBlock {
	return textBlock{style, style.wrap(text, innerWidth, maxLines)}
}

func (b textBlock) height() vg.Length { return vg.Length(len(b.lines)) * b.style.lineHeight() }

func (b textBlock) draw(c draw.Canvas) {
	b.style.writeLines(c, vg.Point{X: c.Min.X, Y: c.Center().Y}, text.XLeft, b.lines)
}

// A gap is an empty Part.
type gap vg.Length

func (g gap) height() vg.Length { return vg.Length(g) }
func (gap) draw(draw.Canvas)    {}

// A Heading names a group of bars, a panel or a row.
type Heading struct {
	Name, Detail string
	// Warning says that the run behind it did not simply pass.
	Warning string
	// Highlight makes the name stand out, for a panel that has no bar or cell to do that.
	Highlight bool
}

const headingGap vg.Length = 8

// layOut returns the heading's texts with their styles, in one line if they fit and otherwise in two.
func (h Heading) layOut() (lines [][]textBlock) {
	room, style := innerWidth, nameStyle
	if h.Highlight {
		style = style.in(Blue)
	}
	for _, part := range []struct {
		style textStyle
		text  string
	}{{style, h.Name}, {warningStyle, h.Warning}, {detailStyle, h.Detail}} {
		if part.text == "" {
			continue
		}
		if lines == nil || part.style.width(part.text) > room {
			lines, room = append(lines, nil), innerWidth
		}
		shown := part.style.shorten(part.text, room)
		lines[len(lines)-1] = append(lines[len(lines)-1], textBlock{part.style, []string{shown}})
		room -= part.style.width(shown) + headingGap
	}
	return lines
}

func (h Heading) height() vg.Length { return vg.Length(len(h.layOut())) * nameStyle.lineHeight() }

func (h Heading) draw(c draw.Canvas) {
	for _, line := range h.layOut() {
		strip := takeTop(&c, nameStyle.lineHeight())
		for _, block := range line {
			// The background hides any grid line behind the text.
			behind := strip.Rectangle
			behind.Max.X = behind.Min.X + block.style.width(block.lines[0])
			fill(c, background, behind)
			block.draw(strip)
			strip.Min.X = behind.Max.X + headingGap
		}
	}
}
