// Package chart draws charts as SVG and PNG. It knows nothing of records: a Chart is a title, some notes, and parts
// such as Bars and Lines that stand one above the other. The same Chart always gives the same bytes.
package chart

import (
	"io"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"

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
		parts = append(parts, paragraph(noteStyle, note, 12))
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

// printable returns text that is one line, and valid in XML.
func printable(text string) string {
	return xmlReplacer.Replace(render.Printable(text))
}
