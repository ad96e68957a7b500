package size

import "math"

// A bisection looks for the lowest limit at which runs pass. A run near that limit passes or fails by chance, so the
// answer has to lie above every limit that has failed. The proof repeats it, with headroom.
type bisection struct {
	// Limits are multiples of unit, from floor up to below ceiling. The ceiling is taken to pass.
	floor, ceiling, unit int64
	// ratio is how near a pass has to be to a failure for the search to end.
	ratio float64
	// guess is tried first.
	guess float64

	runs   int
	passed []int64
	failed int64
}

func (b *bisection) record(limit int64, passed bool) {
	b.runs++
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

// next returns the limit to try, or false if the search is over. It moves away from the guess in steps that grow, until
// it has both a pass and a failure, and then halves the distance between them.
func (b *bisection) next() (int64, bool) {
	lowest, unit := b.lowest(), float64(b.unit)
	if float64(lowest) <= b.ratio*float64(b.failed) {
		return 0, false
	}
	// After a good guess, a step or two of the ratio end the search.
	step := min(math.Pow(b.ratio, math.Pow(3, float64(max(b.runs-2, 0)))), 2)
	var limit float64
	switch failed := float64(b.failed); {
	case b.runs == 0:
		limit = math.Round(b.guess/unit) * unit
	case b.failed == 0:
		limit = math.Ceil(float64(lowest)/step/unit) * unit
	default:
		limit = min(math.Round(math.Sqrt(failed*float64(lowest))/unit), math.Floor(failed*step/unit)) * unit
	}
	least, most := max(b.failed+b.unit, b.floor), lowest-b.unit
	return min(max(int64(limit), least), most), least <= most
}

// runsLeft estimates how many more runs the search takes.
func (b *bisection) runsLeft() int {
	if _, more := b.next(); !more {
		return 0
	}
	width := b.ratio * b.ratio // assumed until there is a pass and a failure
	if b.failed > 0 && b.passed != nil {
		width = float64(b.lowest()) / float64(b.failed)
	}
	halvings := math.Ceil(math.Log2(max(math.Log(width)/math.Log(b.ratio), 1)))
	return int(halvings)
}
