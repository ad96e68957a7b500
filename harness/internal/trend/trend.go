// Package trend says how fast memory grows, and how fast it could be growing for all that a run shows.
package trend

import (
	"math"
	"slices"
	"time"
)

// A Point is the memory at one time.
type Point struct {
	At    time.Duration
	Bytes float64
}

// A Growth is in bytes a minute. The true rate is below Bound with a confidence of 97.5%. Memory that falls, as when a
// backlog of requests is worked off, can hide a leak, so Bound is also at least the rate of a fall.
type Growth struct{ Rate, Bound float64 }

// Least returns the lower end of the uncertainty.
func (g Growth) Least() float64 { return min(2*g.Rate-g.Bound, g.Rate) }

const (
	minBlocks, maxBlocks = 4, 8
	// PageSize is the least growth that a cgroup shows.
	PageSize = 4096
)

// studentT holds the 97.5th percentile of Student's t distribution, by its degrees of freedom.
var studentT = map[int]float64{2: 4.303, 3: 3.182, 4: 2.776, 5: 2.571, 6: 2.447}

// Fit returns the growth from a time on, or false if there are too few points. It cuts the points into blocks, and fits
// a line through the lowest of each. Memory that is taken and given back thus does not count, and the errors of the
// blocks are nearly independent, which those of neighbouring samples are not.
func Fit(points []Point, from time.Duration) (Growth, bool) {
	points = slices.DeleteFunc(slices.Clone(points), func(p Point) bool { return p.At < from })
	blocks := min(len(points), maxBlocks)
	if blocks < minBlocks {
		return Growth{}, false
	}
	var minutes, lows []float64
	for i := range blocks {
		block := points[i*len(points)/blocks : (i+1)*len(points)/blocks]
		low := block[0].Bytes
		for _, p := range block {
			low = min(low, p.Bytes)
		}
		minutes, lows = append(minutes, block[0].At.Minutes()), append(lows, low)
	}
	span := minutes[blocks-1] - minutes[0]
	if span <= 0 {
		return Growth{}, false
	}
	rate, standardError := slope(minutes, lows)
	return Growth{rate, max(rate+studentT[blocks-2]*standardError, -rate) + PageSize/span}, true
}

// slope fits a line by least squares.
func slope(x, y []float64) (rate, standardError float64) {
	n := float64(len(x))
	var meanX, meanY, sumXX, sumXY, residuals float64
	for i := range x {
		meanX, meanY = meanX+x[i]/n, meanY+y[i]/n
	}
	for i := range x {
		sumXX, sumXY = sumXX+(x[i]-meanX)*(x[i]-meanX), sumXY+(x[i]-meanX)*(y[i]-meanY)
	}
	rate = sumXY / sumXX
	for i := range x {
		residual := y[i] - meanY - rate*(x[i]-meanX)
		residuals += residual * residual
	}
	return rate, math.Sqrt(residuals / (n - 2) / sumXX)
}
