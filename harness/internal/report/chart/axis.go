package chart

import (
	"math"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
)

// An Axis is a range of values in one unit. It always includes zero, so that lengths can be compared.
type Axis struct {
	Label    string
	Unit     metric.Unit
	min, max float64
	// hasFractions says that some value is not a whole number.
	hasFractions bool
}

// maxMagnitude bounds an axis, so that its length cannot overflow.
const maxMagnitude = 1e30

// Include widens the axis to hold the values. It ignores infinite ones.
func (a *Axis) Include(values ...float64) {
	for _, v := range values {
		if math.Abs(v) <= maxMagnitude {
			a.min, a.max = min(a.min, v), max(a.max, v)
			a.hasFractions = a.hasFractions || v != math.Trunc(v)
		}
	}
}

func (a *Axis) bounds() (from, to float64) {
	if a.max-a.min < 1/maxMagnitude {
		return 0, 1
	}
	return a.min, a.max
}

// step returns a round distance between ticks that gives at most five intervals.
func (a *Axis) step() float64 {
	from, to := a.bounds()
	rough := (to - from) / 5
	if !a.hasFractions {
		rough = max(rough, 1)
	}
	if a.Unit == metric.Bytes {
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

func (a *Axis) ticks() plot.ConstantTicks {
	var ticks plot.ConstantTicks
	from, to := a.bounds()
	step := a.step()
	for i := math.Ceil(from / step); i*step <= to; i++ {
		value := i*step + 0 // adding 0 turns -0 into 0
		ticks = append(ticks, plot.Tick{Value: value, Label: render.Human(metric.Num(value), a.Unit, false)})
	}
	return ticks
}

func (a *Axis) configure(axis *plot.Axis, labels text.Style) {
	axis.Min, axis.Max = a.bounds()
	axis.Padding, axis.Width = 0, 0
	axis.Tick.Marker, axis.Tick.Label = a.ticks(), labels
	axis.Tick.Length, axis.Tick.Color = 4, gridColor
	axis.Label.Text, axis.Label.Padding = printable(detailStyle.shorten(a.Label, innerWidth/2)), 3
	axis.Label.TextStyle = detailStyle.aligned(text.XCenter, text.YBottom)
}

// axisHeight returns the room that the axis needs below a plot.
func (a *Axis) axisHeight() vg.Length {
	if a.Label == "" {
		return 17
	}
	return 31
}

// newPlot returns a plot with grid lines. It has no vertical axis if y is nil.
func newPlot(x, y *Axis) *plot.Plot {
	p := plot.New()
	p.BackgroundColor = nil
	grid := &plotter.Grid{}
	x.configure(&p.X, detailStyle.aligned(text.XCenter, text.YTop))
	if y == nil {
		p.HideY()
		p.Y.Padding = 0
		grid.Vertical = lineStyle(gridColor, 0.75)
	} else {
		y.configure(&p.Y, detailStyle.aligned(text.XRight, text.YCenter))
		grid.Horizontal = lineStyle(gridColor, 0.75)
	}
	p.Add(grid)
	return p
}

// A plotArea is the part of a plot that lies within its axes. Its x and y turn values into positions.
type plotArea struct {
	draw.Canvas
	x, y func(float64) vg.Length
}

// drawPlot draws a plot whose data area has the given margins, so that plots above one another line up.
func drawPlot(p *plot.Plot, c draw.Canvas, left, right vg.Length) plotArea {
	want := draw.Crop(c, left, -right, 0, 0)
	data := p.DataCanvas(c)
	c = draw.Crop(c, want.Min.X-data.Min.X, want.Max.X-data.Max.X, 0, 0)
	p.Draw(c)
	area := plotArea{Canvas: p.DataCanvas(c)}
	x, y := p.Transforms(&area.Canvas)
	area.x = func(v float64) vg.Length { return x(min(max(v, p.X.Min), p.X.Max)) }
	area.y = func(v float64) vg.Length { return y(min(max(v, p.Y.Min), p.Y.Max)) }
	return area
}

func lineStyle(color Color, width vg.Length, dashes ...vg.Length) draw.LineStyle {
	return draw.LineStyle{Color: color, Width: width, Dashes: dashes}
}

func fill(c draw.Canvas, color Color, r vg.Rectangle) {
	c.SetColor(color)
	c.Fill(r.Path())
}

func rectangle(left, bottom, right, top vg.Length) vg.Rectangle {
	return vg.Rectangle{Min: vg.Point{X: left, Y: bottom}, Max: vg.Point{X: right, Y: top}}
}
