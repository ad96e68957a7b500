package chart

import (
	"slices"

	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// Lanes is a Part that shows the state of several things over time, each in a row of its own.
type Lanes struct {
	Heading
	X     *Axis
	Lanes []Lane
	// BelowLines gives it the margins of Lines, so that the two share a time axis.
	BelowLines bool
}

// A Lane is the states of one thread, pod or condition.
type Lane struct {
	Label string
	Spans []Span
}

// A Span is a length of time in one state. Its text is left out if it does not fit.
type Span struct {
	From, To float64
	Text     string
	Color    Color
}

// labelsAbove reports whether a label is too long to stand beside its lane.
func (l Lanes) labelsAbove() bool {
	return slices.ContainsFunc(l.Lanes,
		func(lane Lane) bool { return detailStyle.width(lane.Label) > leftMargin-labelGap })
}

func (l Lanes) laneHeight() vg.Length {
	if l.labelsAbove() {
		return detailStyle.lineHeight() + barHeight + 2*barGap
	}
	return barHeight + 2*barGap
}

func (l Lanes) height() vg.Length {
	return l.Heading.height() + vg.Length(len(l.Lanes))*l.laneHeight() + l.X.axisHeight() + barGap
}

func (l Lanes) draw(c draw.Canvas) {
	l.Heading.draw(takeTop(&c, l.Heading.height()+barGap))
	right := margin
	if l.BelowLines {
		right = rightMargin
	}
	area := drawPlot(newPlot(l.X, nil), c, leftMargin, right)
	above, laneHeight := l.labelsAbove(), l.laneHeight()
	for _, lane := range l.Lanes {
		strip := takeTop(&c, laneHeight)
		bottom := strip.Min.Y + barGap
		middle := bottom + barHeight/2
		if above {
			at := vg.Point{X: area.Min.X, Y: strip.Max.Y - detailStyle.lineHeight()/2 - barGap}
			detailStyle.write(c, at, text.XLeft, detailStyle.shorten(lane.Label, c.Max.X-at.X))
		} else {
			detailStyle.write(c, vg.Point{X: area.Min.X - labelGap, Y: middle}, text.XRight, lane.Label)
		}
		for i, span := range lane.Spans {
			from := area.x(span.From)
			to := max(area.x(span.To), from+1)
			fill(c, span.Color, rectangle(from, bottom, to, bottom+barHeight))
			if noteStyle.width(span.Text)+labelGap < to-from {
				noteStyle.in(background).write(c, vg.Point{X: (from + to) / 2, Y: middle}, text.XCenter, span.Text)
			} else if l.BelowLines && i == len(lane.Spans)-1 {
				at := vg.Point{X: to + labelGap, Y: middle}
				noteStyle.in(span.Color).write(c, at, text.XLeft, noteStyle.shorten(span.Text, c.Max.X-at.X))
			}
		}
	}
}
