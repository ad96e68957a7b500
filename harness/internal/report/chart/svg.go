package chart

import (
	"bytes"
	"fmt"
	"html"
	"image/color"
	"slices"

	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

// svgStart begins every SVG file of this package.
const svgStart = `<svg xmlns="http://www.w3.org/2000/svg" class="cgrouplab" `

// IsSVG reports whether this package wrote a file, so that it may be replaced.
func IsSVG(file []byte) bool { return bytes.HasPrefix(file, []byte(svgStart)) }

// SVG returns the chart as a file. It follows the reader's light or dark theme, and has its own background, so it is
// legible on a page of either kind. Its letters are outlines, so it needs no font.
func (c Chart) SVG() []byte { return c.svg(&outlines{}) }

// BrowserSVG is a much smaller SVG for an HTML page. It leaves the letters to the browser, which fits any font to the
// widths that they were measured at. Other programs, such as librsvg, do not.
func (c Chart) BrowserSVG() []byte { return c.svg(nil) }

func (c Chart) svg(letters *outlines) []byte {
	parts := c.stack()
	height := heightOf(parts)
	canvas := &recordingCanvas{Canvas: vgsvg.New(width, height)}
	drawAll(draw.New(canvas), parts)
	var drawn bytes.Buffer
	_, _ = canvas.WriteTo(&drawn) // a Buffer takes every write

	// The library's opening tag has no room for a description or a style sheet.
	pieces := bytes.Split(drawn.Bytes()[bytes.Index(drawn.Bytes(), []byte("<g ")):], []byte("<text "))
	body := slices.Clone(pieces[0])
	for i, piece := range pieces[1:] {
		t, visibility := canvas.texts[i], ""
		// The text stays over its outlines, unseen, so that it can be searched and selected.
		if shapes := letters.of(t); shapes != "" {
			body, visibility = append(body, shapes...), `opacity="0" `
		}
		body = fmt.Appendf(body, `<text %stextLength="%.4g" lengthAdjust="spacingAndGlyphs" %s`, visibility,
			t.face.Width(t.text), piece)
	}
	const pixelsPerPoint = 96.0 / 72
	head := svgStart + fmt.Sprintf(`width="%.0f" height="%.0f" viewBox="0 0 %.5g %.5g" role="img">`,
		width*pixelsPerPoint, height*pixelsPerPoint, width, height)
	head += "\n<title>" + html.EscapeString(printable(c.Description())) + "</title>\n"
	return append([]byte(head+styleSheet()+letters.definitions()), body...)
}

// A recordingCanvas remembers each text that is drawn on it.
type recordingCanvas struct {
	*vgsvg.Canvas
	color color.Color
	texts []drawnText
}

type drawnText struct {
	text  string
	face  font.Face
	at    vg.Point
	color color.Color
}

func (c *recordingCanvas) SetColor(to color.Color) {
	c.color = to
	c.Canvas.SetColor(to)
}

func (c *recordingCanvas) FillString(face font.Face, at vg.Point, text string) {
	c.texts = append(c.texts, drawnText{text, face, at, c.color})
	c.Canvas.FillString(face, at, text)
}
