package report

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// A drawing is a chart laid out for chart.svg.
type drawing struct {
	Width, Height            int
	Left, Right, Top, Bottom int
	Title, Subtitle          string
	XTicks, YTicks, Marks    []label
	Lines                    []stroke
	End                      *label
	Lanes                    []label
	Bars                     []bar
}

// A bar is a length of time for which a subject was in one state.
type bar struct {
	label
	Width        int
	Class, State string
}

type label struct {
	X, Y int
	Text string
}

type stroke struct {
	Class, Path string
	Key         label
}

// draw lays the chart out. Both axes begin at zero, time at the first sample.
func (c chart) draw() drawing {
	d := drawing{Width: 480, Height: 300, Left: 76, Right: 456, Top: 64, Bottom: 244, Title: c.title}
	d.Subtitle = render.Truncate(c.subtitle, 66)
	from, to, highest := math.Inf(1), 0.0, 0.0
	for _, l := range c.lines {
		for _, p := range l.points {
			from, to = min(from, p.ms), max(to, p.ms)
			if p.drawn() {
				highest = max(highest, p.y.Float())
			}
		}
	}
	span, yStep := max(to-from, 1), step(highest, c.unit)
	ceiling := yStep * math.Ceil(max(highest, 1)*1.05/yStep)
	x := func(ms float64) int { return d.Left + int(math.Round((ms-from)/span*float64(d.Right-d.Left))) }
	y := func(v float64) int { return d.Bottom - int(math.Round(max(v, 0)/ceiling*float64(d.Bottom-d.Top))) }

	for v := 0.0; v <= ceiling && len(d.YTicks) < 12; v += yStep {
		d.YTicks = append(d.YTicks, label{d.Left - 8, y(v), render.Human(metric.Num(v), c.unit, false)})
	}
	for ms := 0.0; ms <= span && len(d.XTicks) < 12; ms += step(span, metric.Milliseconds) {
		d.XTicks = append(d.XTicks,
			label{x(from + ms), d.Bottom + 18, render.Human(metric.Num(ms), metric.Milliseconds, false)})
	}
	for _, step := range c.steps {
		// Steps that begin together share a mark.
		at := x(min(max(step.AtMS, from), to))
		if last := len(d.Marks) - 1; last >= 0 && at-d.Marks[last].X < 16 {
			d.Marks[last].Text += fmt.Sprint(",", step.Step)
		} else {
			d.Marks = append(d.Marks, label{at, d.Top - 5, fmt.Sprint(step.Step)})
		}
	}
	keyX := d.Left
	for _, l := range c.lines {
		var path strings.Builder
		pen := 'M'
		for _, p := range l.points {
			if !p.drawn() {
				pen = 'M'
				continue
			}
			fmt.Fprintf(&path, "%c%d %d", pen, x(p.ms), y(p.y.Float()))
			pen = 'L'
		}
		d.Lines = append(d.Lines, stroke{l.class, path.String(), label{keyX, d.Height - 16, l.label}})
		keyX += 44 + 7*len(l.label)
	}
	d.addLanes(c.transitions, func(ms float64) int { return x(min(max(ms, from), to)) })
	if c.end != nil {
		d.End = &label{x(c.end.ms), y(c.end.y.Float()), c.end.text}
	}
	return d
}

// addLanes makes the drawing taller by a lane for each subject.
func (d *drawing) addLanes(transitions []result.Event, x func(ms float64) int) {
	const laneHeight, charWidth, maxLanes = 34, 6, 60
	for i, e := range transitions {
		lane := slices.IndexFunc(d.Lanes, func(l label) bool { return l.Text == render.Printable(e.Subject) })
		if e.State == "" || lane < 0 && len(d.Lanes) == maxLanes {
			continue
		}
		if lane < 0 {
			lane, d.Lanes = len(d.Lanes), append(d.Lanes, label{d.Left, d.Height + 6, render.Printable(e.Subject)})
			d.Height += laneHeight
		}
		b := bar{label: label{X: x(e.AtMS), Y: d.Lanes[lane].Y + 4}, Class: "bad", State: render.Printable(e.State)}
		b.Width = d.Right - b.X
		next := slices.IndexFunc(transitions[i+1:], func(other result.Event) bool { return other.Subject == e.Subject })
		if next >= 0 {
			b.Width = x(transitions[i+1+next].AtMS) - b.X
		}
		b.Width = max(b.Width, 2)
		if b.Width > charWidth*len(b.State) {
			b.Text = b.State
		}
		switch word, _, _ := strings.Cut(e.State, ","); word {
		case "Ready", "Succeeded":
			b.Class = "good"
		case "Pending", "Starting", "Terminating":
			b.Class = "waiting"
		}
		d.Bars = append(d.Bars, b)
	}
}

// step returns a round distance between ticks that gives about four of them.
func step(span float64, unit metric.Unit) float64 {
	rough := max(span, 1) / 5
	if unit == metric.Bytes {
		return math.Exp2(math.Ceil(math.Log2(rough)))
	}
	decade := math.Pow(10, math.Floor(math.Log10(rough)))
	for _, factor := range []float64{1, 2, 5} {
		if factor*decade >= rough {
			return factor * decade
		}
	}
	return 10 * decade
}
