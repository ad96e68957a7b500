package report

import (
	"math"
	"slices"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/chart"
)

// A timeSeries is one sampled metric over the time of a run. A value that was unknown or unlimited is a gap.
type timeSeries []chart.Point

func timeSeriesOf(samples map[string][]metric.Value, name string) timeSeries {
	var points timeSeries
	times := samples[metric.AtMS]
	for i, v := range samples[name][:min(len(times), len(samples[name]))] {
		p := chart.Point{X: times[i].Float(), Y: math.Inf(1)}
		if isFinite(v) {
			p.Y = v.Float()
		}
		points = append(points, p)
	}
	return points
}

func (s timeSeries) drawn() bool { return slices.ContainsFunc(s, chart.Point.Drawn) }

// at returns the last value up to a time. Before the first sample, that one counts.
func (s timeSeries) at(ms float64) (y float64) {
	for i, p := range s {
		if (i == 0 || p.X <= ms) && p.Drawn() {
			y = p.Y
		}
	}
	return y
}

// since returns the series with its times counted from a moment.
func (s timeSeries) since(ms float64) timeSeries {
	shifted := slices.Clone(s)
	for i := range shifted {
		shifted[i].X = max(shifted[i].X-ms, 0)
	}
	return shifted
}

// within reports whether two series are never further apart than a distance.
func (s timeSeries) within(distance float64, other timeSeries) bool {
	return slices.EqualFunc(s, other, func(a, b chart.Point) bool { return math.Abs(a.Y-b.Y) < distance })
}

// startMS returns the time of a container's first sample, from which its charts count.
func (c containerSample) startMS() float64 {
	if times := c.samples[metric.AtMS]; len(times) > 0 {
		return times[0].Float()
	}
	return 0
}
