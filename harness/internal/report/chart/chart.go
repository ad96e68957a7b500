// Package chart draws charts as SVG and PNG. It knows nothing of records: a Chart is a title, some notes, and parts
// such as Bars and Lines that stand one above the other. The same Chart always gives the same bytes.
package chart

import (
	"bytes"
	"fmt"
	"html"
	"io"
	"slices"

	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"
	"gonum.org/v1/plot/vg/vgsvg"

	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
)

// Lengths are in points.
const (
	width      vg.Length = 520
	margin     vg.Length = 14
	innerWidth           = width - 2*margin
	partGap    vg.Length = 10
	// pngDPI gives two pixels for each pixel of a web page, so that text is sharp on a dense screen.
	pngDPI = 192
)

// A Chart is one picture.
type Chart struct {
	Title, Subtitle string
	// Warning stands out below the title. It is for what a reader must not miss, such as a failed run.
	Warning string
	Parts   []Part
	Notes   []string
}

// A Part is a section of a chart that takes its full width.
type Part interface {
	height() vg.Length
	draw(draw.Canvas)
}

// Description returns the chart's titles as one line, for readers who cannot see it.
func (c Chart) Description() string {
	if c.Subtitle == "" {
		return c.Title
	}
	return c.Title + ". " + c.Subtitle
}

// stack returns everything that the chart shows, from the top down.
func (c Chart) stack() []Part {
	parts := []Part{
		paragraph(titleStyle, c.Title, 3), paragraph(subtitleStyle, c.Subtitle, 2), paragraph(warningStyle, c.Warning,
			2),
	}
	for _, part := range c.Parts {
		parts = append(parts, gap(partGap), part)
	}
	parts = append(parts, gap(partGap))
	for _, note := range c.Notes {
		parts = append(parts, paragraph(noteStyle, note, 3))
	}
	return parts
}

func heightOf(parts []Part) vg.Length {
	height := 2 * margin
	for _, part := range parts {
		height += part.height()
	}
	return height
}

func drawAll(canvas draw.Canvas, parts []Part) {
	fill(canvas, background, canvas.Rectangle)
	canvas = draw.Crop(canvas, margin, -margin, margin, -margin)
	for _, part := range parts {
		part.draw(takeTop(&canvas, part.height()))
	}
}

// takeTop cuts a strip off the top of a canvas, and returns the strip.
func takeTop(c *draw.Canvas, height vg.Length) draw.Canvas {
	strip := *c
	strip.Min.Y = c.Max.Y - height
	c.Max.Y -= height
	return strip
}

// WritePNG writes the chart in its light colors.
func (c Chart) WritePNG(w io.Writer) error {
	parts := c.stack()
	canvas := vgimg.NewWith(vgimg.UseWH(width, heightOf(parts)), vgimg.UseDPI(pngDPI))
	drawAll(draw.New(canvas), parts)
	_, err := vgimg.PngCanvas{Canvas: canvas}.WriteTo(w)
	return err
}

// svgStart begins every SVG file of this package.
const svgStart = `<svg xmlns="http://www.w3.org/2000/svg" class="cgrouplab" `

// SVG returns the chart as a file that can also stand inside an HTML page. It follows the reader's light or dark
// theme, and has its own background, so it is legible on a page of either kind.
func (c Chart) SVG() []byte {
	parts := c.stack()
	height := heightOf(parts)
	canvas := &measuringCanvas{Canvas: vgsvg.New(width, height)}
	drawAll(draw.New(canvas), parts)
	var drawn bytes.Buffer
	_, _ = canvas.WriteTo(&drawn) // a Buffer takes every write

	// The library's opening tag has no room for a description or a style sheet.
	body := canvas.fixTextWidths(drawn.Bytes()[bytes.Index(drawn.Bytes(), []byte("<g ")):])
	const pixelsPerPoint = 96.0 / 72
	head := svgStart + fmt.Sprintf(`width="%.0f" height="%.0f" viewBox="0 0 %.5g %.5g" role="img">`,
		width*pixelsPerPoint, height*pixelsPerPoint, width, height)
	head += "\n<title>" + html.EscapeString(printable(c.Description())) + "</title>\n"
	return append([]byte(head+styleSheet()), body...)
}

// A measuringCanvas remembers the width of each text that is drawn on it.
type measuringCanvas struct {
	*vgsvg.Canvas
	widths []vg.Length
}

func (c *measuringCanvas) FillString(face font.Face, at vg.Point, text string) {
	c.widths = append(c.widths, face.Width(text))
	c.Canvas.FillString(face, at, text)
}

// fixTextWidths gives each text element its measured width. A reader who lacks the font would otherwise get a wider
// one, and texts would overlap.
func (c *measuringCanvas) fixTextWidths(svg []byte) []byte {
	pieces := bytes.Split(svg, []byte("<text "))
	fixed := slices.Clone(pieces[0])
	for i, piece := range pieces[1:] {
		fixed = fmt.Appendf(fixed, `<text textLength="%.4g" lengthAdjust="spacingAndGlyphs" %s`, c.widths[i], piece)
	}
	return fixed
}

// IsSVG reports whether this package wrote a file, so that it may be replaced.
func IsSVG(file []byte) bool { return bytes.HasPrefix(file, []byte(svgStart)) }

// printable returns text that is one line, and valid in XML.
func printable(text string) string {
	return xmlReplacer.Replace(render.Printable(text))
}
