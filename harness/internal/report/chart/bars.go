package chart

import (
	"math"

	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

const (
	barHeight vg.Length = 15
	barGap    vg.Length = 2
	groupGap  vg.Length = 7
	labelGap  vg.Length = 5
)

// Bars is a Part with groups of horizontal bars on one axis.
type Bars struct {
	Axis   Axis
	Groups []Group
}

// A Group is the bars of one case.
type Group struct {
	Heading
	Bars []Bar
	// Limit is marked across the bars, unless it is nil.
	Limit *Mark
}

// A Bar shows a value, which may be infinite. A whisker runs from Low to High if they differ.
type Bar struct {
	Value, Low, High float64
	// Text is the value as it is written. Series says what it is, where a group has several bars.
	Text, Series string
	Color        Color
}

// A Mark is a labeled position on an axis.
type Mark struct {
	At   float64
	Text string
}

func (b Bars) height() vg.Length {
	height := b.Axis.axisHeight()
	for i := range b.Groups {
		height += b.groupHeight(i)
	}
	return height
}

func (b Bars) groupHeight(i int) vg.Length {
	g := b.Groups[i]
	height := g.height() + vg.Length(len(g.Bars))*(barHeight+barGap) + groupGap
	if b.labelsLimit(i) {
		height += noteStyle.lineHeight()
	}
	return height
}

// labelsLimit reports whether a group's limit needs a label, because the group above has another.
func (b Bars) labelsLimit(i int) bool {
	limit := b.Groups[i].Limit
	return limit != nil && (i == 0 || b.Groups[i-1].Limit == nil || *b.Groups[i-1].Limit != *limit)
}

func (b Bars) draw(c draw.Canvas) {
	var labelWidth vg.Length
	for _, g := range b.Groups {
		for _, bar := range g.Bars {
			b.Axis.Include(bar.Value, bar.Low, bar.High)
			labelWidth = max(labelWidth, valueStyle.width(bar.Text)+detailStyle.width(bar.Series)+3*labelGap)
		}
		if g.Limit != nil {
			b.Axis.Include(g.Limit.At)
		}
	}
	area := drawPlot(newPlot(&b.Axis, nil), c, 0, min(max(labelWidth, 30), innerWidth/2))
	for i, g := range b.Groups {
		strip := takeTop(&c, b.groupHeight(i))
		g.draw(takeTop(&strip, g.height()))
		top := strip.Max.Y
		for _, bar := range g.Bars {
			takeTop(&strip, barGap)
			bar.draw(takeTop(&strip, barHeight), area.x, g.Limit)
		}
		if g.Limit == nil {
			continue
		}
		x := area.x(g.Limit.At)
		c.StrokeLine2(lineStyle(Foreground, 2), x, top, x, strip.Max.Y-3)
		if b.labelsLimit(i) {
			label := noteStyle.shorten(g.Limit.Text, innerWidth/2)
			half := noteStyle.width(label) / 2
			at := vg.Point{X: min(max(x, c.Min.X+half), c.Max.X-half), Y: strip.Max.Y - 3 - noteStyle.lineHeight()/2}
			noteStyle.in(Foreground).write(c, at, text.XCenter, label)
		}
	}
}

func (bar Bar) draw(c draw.Canvas, x func(float64) vg.Length, limit *Mark) {
	start, end, middle := x(0), x(bar.Value), c.Center().Y
	if math.IsInf(bar.Value, 0) {
		// An empty bar that ends in an arrow has no length to compare.
		c.StrokeLines(lineStyle(bar.Color, 1.5), []vg.Point{
			{X: start, Y: c.Min.Y}, {X: end, Y: c.Min.Y}, {X: end + barHeight/2, Y: middle},
			{X: end, Y: c.Max.Y}, {X: start, Y: c.Max.Y}, {X: start, Y: c.Min.Y},
		})
		end += barHeight / 2
	} else {
		fill(c, bar.Color, rectangle(start, c.Min.Y, end, c.Max.Y))
	}
	end = max(start, end)
	if bar.Low != bar.High {
		low, high, whisker := x(bar.Low), x(bar.High), lineStyle(Foreground, 1)
		c.StrokeLine2(whisker, low, middle, high, middle)
		c.StrokeLine2(whisker, low, middle-3, low, middle+3)
		c.StrokeLine2(whisker, high, middle-3, high, middle+3)
		end = max(end, high)
	}

	at, style := vg.Point{X: end + labelGap, Y: middle}, valueStyle
	textWidth := valueStyle.width(bar.Text)
	if limit != nil && x(limit.At) >= end && x(limit.At) < at.X+textWidth+labelGap {
		// The limit's mark is in the way.
		at.X = x(limit.At) + labelGap
		if bar.Series == "" && textWidth+2*labelGap < x(bar.Low)-start {
			at.X, style = x(bar.Low)-labelGap-textWidth, valueStyle.in(background)
		}
	}
	style.write(c, at, text.XLeft, style.shorten(bar.Text, c.Max.X-at.X))
	at.X += textWidth + labelGap
	if bar.Series != "" && at.X < c.Max.X {
		detailStyle.in(bar.Color).write(c, at, text.XLeft, detailStyle.shorten(bar.Series, c.Max.X-at.X))
	}
}
