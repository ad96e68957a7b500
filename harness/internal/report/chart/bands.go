package chart

import (
	"slices"

	"gonum.org/v1/plot/vg"
)

// A Band is one part of a whole over time. Its points hold its own size, and all bands of a chart have the same X
// values.
type Band struct {
	Label  string
	Color  Color
	Points []Point
}

// drawBands stacks the bands, and returns a label for each, level with the middle of its thickest place.
func (l Lines) drawBands(area plotArea) []endLabel {
	var labels []endLabel
	var below []float64
	for _, band := range l.Bands {
		if below == nil {
			below = make([]float64, len(band.Points))
		}
		var top, bottom []vg.Point
		var thickest, middle float64
		for i, p := range band.Points {
			bottom = append(bottom, vg.Point{X: area.x(p.X), Y: area.y(below[i])})
			if p.Y >= thickest {
				thickest, middle = p.Y, below[i]+p.Y/2
			}
			below[i] += p.Y
			top = append(top, vg.Point{X: area.x(p.X), Y: area.y(below[i])})
		}
		slices.Reverse(bottom)
		area.FillPolygon(band.Color, slices.Concat(top, bottom))
		if band.Label != "" {
			labels = append(labels, endLabel{band.Label, detailStyle.in(band.Color), area.y(middle)})
		}
	}
	return labels
}
