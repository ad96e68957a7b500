package chart

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// The margins beside the data of Lines and Lanes.
const (
	leftMargin  vg.Length = 58
	rightMargin vg.Length = 84
)

// Lines is a Part that shows values along an axis. Several that share their axes can be compared.
type Lines struct {
	Heading
	X, Y  *Axis
	Lines []Line
	// Bands are stacked areas behind the lines, from the lowest up.
	Bands []Band
	// Marks are moments, such as the start of a step. Events are points on a line, such as an OOM kill.
	Marks  []Mark
	Events []Event
	// Short makes it one of several small panels.
	Short bool
}

// A Line has its label at its end.
type Line struct {
	Label  string
	Color  Color
	Points []Point
	// Dashed is for a limit. Dots marks each point, for values that were measured one by one.
	Dashed, Dots bool
}

// A Point is a value on a line, with a whisker from Low to High if they differ. An infinite Y is a gap in the line.
type Point struct{ X, Y, Low, High float64 }

// Drawn reports whether the point is not a gap.
func (p Point) Drawn() bool { return !math.IsInf(p.Y, 0) }

// An Event is a labeled point. If it has no value, its Y is infinite, and it is drawn as a line across the plot.
type Event struct {
	X, Y float64
	Text string
}

// Add appends a line and widens the axes for it. It ignores a line that has nothing to draw.
func (l *Lines) Add(line Line) {
	if !slices.ContainsFunc(line.Points, Point.Drawn) {
		return
	}
	for _, p := range line.Points {
		l.X.Include(p.X)
		l.Y.Include(p.Y, p.Low, p.High)
	}
	l.Lines = append(l.Lines, line)
}

func (l Lines) height() vg.Length {
	height := l.Heading.height() + l.X.axisHeight() + noteStyle.lineHeight()
	if l.Short {
		return height + 84
	}
	return height + 170
}

func (l Lines) draw(c draw.Canvas) {
	l.Heading.draw(takeTop(&c, l.Heading.height()))
	above := takeTop(&c, noteStyle.lineHeight())
	right := rightMargin
	for _, line := range l.Lines {
		right = min(max(right, detailStyle.width(line.Label)+2*labelGap), innerWidth/3)
	}
	for _, band := range l.Bands {
		right = min(max(right, detailStyle.width(band.Label)+2*labelGap), innerWidth/3)
	}
	area := drawPlot(newPlot(l.X, l.Y), c, leftMargin, right)
	bandLabels := l.drawBands(area)
	l.drawMarks(area, above.Center().Y)
	for _, line := range l.Lines {
		line.draw(area)
	}
	labels, endX := l.endLabels(area)
	labels = append(labels, bandLabels...)
	for _, event := range l.Events {
		at := vg.Point{X: area.x(event.X), Y: area.Max.Y - warningStyle.size}
		if math.IsInf(event.Y, 0) {
			area.StrokeLine2(lineStyle(Red, 1, 3, 2), at.X, area.Min.Y, at.X, at.Y)
		} else {
			at.Y = area.y(event.Y)
			c.DrawGlyphNoClip(draw.GlyphStyle{Color: Red, Radius: 4, Shape: draw.CircleGlyph{}}, at)
		}
		if endX-at.X < labelGap {
			labels = append(labels, endLabel{event.Text, warningStyle, at.Y})
		} else {
			warningStyle.write(c, vg.Point{X: at.X, Y: at.Y + warningStyle.size}, text.XCenter, event.Text)
		}
	}
	drawEndLabels(labels, area, endX+labelGap+2, c.Max.X)
}

// drawMarks draws a dotted line for each mark. Marks that are too close for two labels share one.
func (l Lines) drawMarks(area plotArea, labelY vg.Length) {
	var labels []Mark
	for _, mark := range l.Marks {
		x := area.x(mark.At)
		area.StrokeLine2(lineStyle(Gray, 0.75, 1.5, 2.5), x, area.Min.Y, x, area.Max.Y)
		last := len(labels) - 1
		if last >= 0 && x-area.x(labels[last].At) < noteStyle.width(labels[last].Text)+labelGap {
			labels[last].Text += ", " + mark.Text
		} else {
			labels = append(labels, mark)
		}
	}
	for _, label := range labels {
		noteStyle.write(area.Canvas, vg.Point{X: area.x(label.At) - 2, Y: labelY}, text.XLeft, label.Text)
	}
}

func (line Line) draw(area plotArea) {
	style := lineStyle(line.Color, 1.75)
	if line.Dashed {
		style = lineStyle(line.Color, 1.25, 5, 3)
	}
	var run []vg.Point
	for _, p := range line.Points {
		if !p.Drawn() {
			area.StrokeLines(style, run)
			run = nil
			continue
		}
		at := vg.Point{X: area.x(p.X), Y: area.y(p.Y)}
		run = append(run, at)
		if p.Low != p.High {
			area.StrokeLine2(lineStyle(line.Color, 1), at.X, area.y(p.Low), at.X, area.y(p.High))
		}
		if line.Dots {
			area.DrawGlyphNoClip(draw.GlyphStyle{Color: line.Color, Radius: 2.5, Shape: draw.CircleGlyph{}}, at)
		}
	}
	area.StrokeLines(style, run)
}

// An endLabel stands beside the end of the lines.
type endLabel struct {
	text  string
	style textStyle
	y     vg.Length
}

// endLabels returns the label of each line, and where the longest line ends.
func (l Lines) endLabels(area plotArea) (labels []endLabel, endX vg.Length) {
	for _, line := range l.Lines {
		var last Point
		for _, p := range line.Points {
			if p.Drawn() {
				last = p
			}
		}
		endX = max(endX, area.x(last.X))
		labels = append(labels, endLabel{line.Label, detailStyle.in(line.Color), area.y(last.Y)})
	}
	return labels, endX
}

// drawEndLabels writes the labels between two edges, and moves them apart where they would cover one another.
func drawEndLabels(labels []endLabel, area plotArea, left, right vg.Length) {
	slices.SortStableFunc(labels, func(a, b endLabel) int { return cmp.Compare(a.y, b.y) })
	spacing := detailStyle.size + 1
	for i := 1; i < len(labels); i++ {
		labels[i].y = max(labels[i].y, labels[i-1].y+spacing)
	}
	// Those that were pushed above the plot come down again.
	ceiling := area.Max.Y
	for _, label := range slices.Backward(labels) {
		y := min(label.y, ceiling)
		label.style.write(area.Canvas, vg.Point{X: left, Y: y}, text.XLeft, label.style.shorten(label.text, right-left))
		ceiling = y - spacing
	}
}
