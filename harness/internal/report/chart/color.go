package chart

import (
	"fmt"
	"image/color"
	"strings"
)

// A Color has one shade for light pages and one for dark pages.
type Color struct{ light, dark uint32 }

// The colors of data. They follow the palette of Okabe and Ito, which readers with any common kind of color
// blindness can tell apart. No chart relies on color alone: every line and bar has a label.
var (
	Blue   = Color{0x0072B2, 0x56B4E9}
	Orange = Color{0xB86E00, 0xE69F00}
	Red    = Color{0xC44A00, 0xFF8A5C}
	Gray   = Color{0x59636E, 0x9BA7B4}
	green  = Color{0x008561, 0x35C79F}
	purple = Color{0xA8558A, 0xE39CC4}
)

// Foreground is the color of text, and of a total that is drawn over its parts.
var Foreground = Color{0x1C2127, 0xE3E8EE}

// The colors of the rest.
var (
	background = Color{0xFFFFFF, 0x14181D}
	gridColor  = Color{0xE3E7EB, 0x2A323B}
	paleGray   = Color{0xF1F3F5, 0x1F262D}
	paleBlue   = Color{0xCFE6F5, 0x173B54}
)

// SeriesColor returns the color of the ith of several series.
func SeriesColor(i int) Color {
	colors := []Color{Blue, Orange, green, purple}
	return colors[i%len(colors)]
}

// RGBA returns the light shade, which is the one that is drawn. The style sheet of an SVG file swaps it.
func (c Color) RGBA() (r, g, b, a uint32) {
	return color.RGBA{R: uint8(c.light >> 16), G: uint8(c.light >> 8), B: uint8(c.light), A: 0xFF}.RGBA()
}

// styleSheet names fonts with the same widths as the one that the text was measured in, and gives the dark colors.
func styleSheet() string {
	var css strings.Builder
	css.WriteString("<style>\n" +
		".cgrouplab text { font-family: 'Liberation Sans', Arial, Helvetica, sans-serif !important }\n" +
		"@media (prefers-color-scheme: dark) {\n")
	for _, c := range []Color{
		Blue, Orange, Red, Gray, green, purple, background, Foreground, gridColor, paleGray, paleBlue,
	} {
		for _, property := range []string{"fill", "stroke"} {
			fmt.Fprintf(&css, ".cgrouplab [style*='%s:#%06X'] { %[1]s: #%06[3]X !important }\n", property, c.light,
				c.dark)
		}
	}
	return css.String() + "}\n</style>\n"
}
