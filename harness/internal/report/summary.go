package report

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"golang.org/x/perf/benchmath"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
)

const (
	// Alpha is the chance of a false alarm that a test may have.
	Alpha = 0.05
	// MinRepeatsForTest is the fewest values on each side with which a test can reach that.
	MinRepeatsForTest = 4
	// maxDistinct is how many different texts one cell lists.
	maxDistinct = 4
)

// The legends explain cells that stand for several runs.
const (
	legendRange = "A figure with brackets is the middle run, with the lowest and the highest."
)

// cellText returns what a table shows for the values, and the legend that it needs.
func (s *Series) cellText() (text, legend string) {
	if s.text == "" {
		s.text, s.legend = s.Summarise()
		if s.Has(metric.Boolean) && len(s.DistinctValues()) == 1 {
			s.text = render.Human(s.Values[0], "", true)
		} else if s.Has(metric.Boolean) {
			s.text = "yes in " + s.text
		}
		s.text = cmp.Or(s.text, "none")
	}
	return s.text, s.legend
}

// DistinctValues returns the different values, in order.
func (s *Series) DistinctValues() []metric.Value {
	byText := func(a, b metric.Value) int { return strings.Compare(a.String(), b.String()) }
	return slices.Compact(slices.SortedFunc(slices.Values(s.Values), byText))
}

// Has reports whether any value is of a kind.
func (s *Series) Has(kind metric.Kind) bool {
	return slices.ContainsFunc(s.Values, func(v metric.Value) bool { return v.Kind() == kind })
}

func isFinite(v metric.Value) bool { return v.Kind() == metric.Number && v != metric.Unlimited }

// IsNumeric reports whether every run measured a finite number.
func (s *Series) IsNumeric() bool {
	return len(s.Values) > 0 && !slices.ContainsFunc(s.Values, func(v metric.Value) bool { return !isFinite(v) })
}

// A Spread is the middle and the extremes of some numbers. Each is one of those numbers, so of an even count the Median
// is the lower of the two in the middle. Tables, charts and diff all take a cell's figure from here.
type Spread struct{ Median, Low, High float64 }

// Spread describes the finite numbers among the values. It is zero if there are none.
func (s *Series) Spread() Spread { return SpreadOf(s.Values) }

// SpreadOf is Spread for values that are in no column.
func SpreadOf(values []metric.Value) Spread {
	var numbers []float64
	for _, v := range values {
		if isFinite(v) {
			numbers = append(numbers, v.Float())
		}
	}
	if numbers == nil {
		return Spread{}
	}
	slices.Sort(numbers)
	return Spread{numbers[(len(numbers)-1)/2], numbers[0], numbers[len(numbers)-1]}
}

// Summarise returns a column's values over the repeats as one cell, and the
// legend that the cell needs.
func (s *Series) Summarise() (text, legend string) {
	values := slices.DeleteFunc(slices.Clone(s.Values), metric.Value.IsZero)
	if len(values) == 0 {
		return render.Missing, ""
	}
	counts := map[metric.Value]int{}
	numeric := true
	for _, v := range values {
		counts[v]++
		numeric = numeric && v.Kind() == metric.Number && v != metric.Unlimited
	}
	switch {
	case values[0].Kind() == metric.Boolean && len(s.Values) > 1:
		text = fmt.Sprintf("%d of %d", counts[metric.Bool(true)], len(values))
	case len(counts) == 1:
		text = render.Human(values[0], s.Unit, s.Exact) + s.ofTotal()
	case numeric && !s.Exact:
		text, legend = s.median()
	default:
		text = s.listing(counts)
	}
	if len(values) < len(s.Values) {
		text += fmt.Sprintf(", measured in %d of %d", len(values), len(s.Values))
	}
	return text, legend
}

func (s *Series) ofTotal() string {
	if len(s.totals) == 0 {
		return ""
	}
	return " of " + render.Human(metric.Num(SpreadOf(s.totals).Median), s.Unit, s.Exact)
}

// middleText returns the figure that stands for a noisy number.
func (s *Series) middleText() string {
	return render.Human(metric.Num(s.Spread().Median), s.Unit, false) + s.ofTotal()
}

// median leaves out a range whose ends are rounded to the same figure.
func (s *Series) median() (text, legend string) {
	sp := s.Spread()
	per, _ := render.Scale(sp.Median, s.Unit, false)
	low, high := render.FormatNumber(sp.Low/per, false), render.FormatNumber(sp.High/per, false)
	if low == high {
		return s.middleText(), ""
	}
	return fmt.Sprintf("%s (%s to %s)", s.middleText(), low, high), legendRange
}

// Sample returns numbers in the form that benchmath takes.
func Sample(values []metric.Value) *benchmath.Sample {
	numbers := make([]float64, len(values))
	for i, v := range values {
		numbers[i] = v.Float()
	}
	return benchmath.NewSample(numbers, &benchmath.DefaultThresholds)
}

// listing shows values that should not differ, the commonest first.
func (s *Series) listing(counts map[metric.Value]int) string {
	kinds := slices.SortedFunc(maps.Keys(counts), func(a, b metric.Value) int {
		return cmp.Or(counts[b]-counts[a], strings.Compare(a.String(), b.String()))
	})
	var parts []string
	for _, v := range kinds[:min(len(kinds), maxDistinct)] {
		parts = append(parts, fmt.Sprintf("%s (%d)", render.Human(v, s.Unit, s.Exact), counts[v]))
	}
	if len(kinds) > maxDistinct {
		parts = append(parts, fmt.Sprintf("%d others", len(kinds)-maxDistinct))
	}
	return strings.Join(parts, ", ")
}

// narrowRange is the widest range, as a fraction of its median, that a folded cell shows as one number.
const narrowRange = 0.05

// foldedText returns the numbers of several hosts as one cell, as in "1.6 s (1.5 to 1.7)".
func (s *Series) foldedText() (text, legend string) {
	sp := s.Spread()
	if sp.High-sp.Low <= narrowRange*math.Abs(sp.Median) {
		return s.middleText(), ""
	}
	return s.median()
}
