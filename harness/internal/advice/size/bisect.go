package size

import "math"

// A bisection looks for the lowest limit at which runs pass. A run near that limit passes or fails by chance, so the
// answer has to lie above every limit that has failed. The proof repeats it, with headroom.
type bisection struct {
	// Limits are multiples of unit, from floor up to below ceiling. The ceiling is taken to pass.
	floor, ceiling, unit int64
	// ratio is how near a pass has to be to a failure for the search to end.
	ratio float64
	// guesses are tried first.
	guesses []float64

	passed []int64
	failed int64
}

func (b *bisection) record(limit int64, passed bool) {
	if !passed {
		b.failed = max(b.failed, limit)
		return
	}
	b.passed = append(b.passed, limit)
}

// lowest returns the lowest limit that has passed and is above every failure, or else the ceiling.
func (b *bisection) lowest() int64 {
	lowest := b.ceiling
	for _, limit := range b.passed {
		if limit > b.failed {
			lowest = min(lowest, limit)
		}
	}
	return lowest
}

// next returns the limit to try, or false if the search is over.
func (b *bisection) next() (int64, bool) {
	lowest := b.lowest()
	isOpen := func(limit int64) bool { return limit > b.failed && limit < lowest }
	if float64(lowest) <= b.ratio*float64(b.failed) {
		return 0, false
	}
	for _, guess := range b.guesses {
		if limit := b.round(guess); isOpen(limit) {
			return limit, true
		}
	}
	limit := b.round(float64(lowest) / 2)
	if b.failed > 0 {
		// After a failure far below the lowest pass, doubling gets near sooner than the mean does.
		limit = b.round(min(math.Sqrt(float64(b.failed)*float64(lowest)), 2*float64(b.failed)))
	}
	return limit, isOpen(limit)
}

// runsLeft estimates how many more runs the search takes.
func (b *bisection) runsLeft() int {
	if _, more := b.next(); !more {
		return 0
	}
	width := 2.0 // assumed until there is a failure
	if b.failed > 0 {
		width = float64(b.lowest()) / float64(b.failed)
	}
	halvings := math.Ceil(math.Log2(max(math.Log(width)/math.Log(b.ratio), 1)))
	return int(halvings)
}

func (b *bisection) round(limit float64) int64 {
	return max(int64(math.Round(limit/float64(b.unit)))*b.unit, b.floor)
}
