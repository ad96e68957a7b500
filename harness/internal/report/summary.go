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
	"github.com/cgrouplab/cgrouplab/harness/internal/render"
)

const (
	confidence = 0.95
	// minRepeatsForInterval is the fewest values whose median has such an interval.
	minRepeatsForInterval = 6
	// maxDistinct is how many different texts one cell lists.
	maxDistinct = 4
)

// The two things that the figures in brackets after a median can be.
const (
	legendInterval = "A figure with brackets is the median of the repeats, and its 95% confidence interval."
	legendRange    = "With fewer than 6 repeats, a figure with brackets is their median, and the least and greatest."
)

// summarise returns a column's values over the repeats as one cell, and the
// legend that the cell needs.
func (s *series) summarise() (text, legend string) {
	values := slices.DeleteFunc(slices.Clone(s.values), metric.Value.IsZero)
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
	case values[0].Kind() == metric.Boolean && len(s.values) > 1:
		text = fmt.Sprintf("%d of %d", counts[metric.Bool(true)], len(values))
	case len(counts) == 1:
		text = render.Human(values[0], s.Unit, s.Exact) + s.ofTotal()
	case numeric && !s.Exact:
		text, legend = s.median(values)
	default:
		text = s.listing(counts)
	}
	if len(values) < len(s.values) {
		text += fmt.Sprintf(", measured in %d of %d", len(values), len(s.values))
	}
	return text, legend
}

func (s *series) ofTotal() string {
	if len(s.totals) == 0 {
		return ""
	}
	return " of " + render.Human(metric.Num(summary(s.totals).Center), s.Unit, s.Exact)
}

func (s *series) median(values []metric.Value) (text, legend string) {
	sum := summary(values)
	legend = legendInterval
	if len(values) < minRepeatsForInterval {
		legend = legendRange
	}
	per, _ := render.Scale(sum.Center, s.Unit, false)
	bound := func(n float64) string { return render.FormatNumber(n/per, false) }
	text = render.Human(metric.Num(sum.Center), s.Unit, false) + s.ofTotal()
	return fmt.Sprintf("%s (%s to %s)", text, bound(sum.Lo), bound(sum.Hi)), legend
}

// summary returns the median with its confidence interval or, where there are
// too few values for one, their range.
func summary(values []metric.Value) benchmath.Summary {
	s := sample(values)
	sum := benchmath.AssumeNothing.Summary(s, confidence)
	if math.IsInf(sum.Lo, 0) || math.IsInf(sum.Hi, 0) {
		sum.Lo, sum.Hi = s.Values[0], s.Values[len(s.Values)-1]
	}
	return sum
}

func sample(values []metric.Value) *benchmath.Sample {
	numbers := make([]float64, len(values))
	for i, v := range values {
		numbers[i] = v.Float()
	}
	return benchmath.NewSample(numbers, &benchmath.DefaultThresholds)
}

// listing shows values that should not differ, the commonest first.
func (s *series) listing(counts map[metric.Value]int) string {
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

// verdictText says how a row's runs went. One that failed is always counted.
func (w *row) verdictText() string {
	verdict := w.overallVerdict()
	switch {
	case w.total() == 1:
		return string(verdict)
	case w.summaries > 0:
		return fmt.Sprintf("%s, held in %d of %d", verdict, w.score.K, w.score.N)
	}
	return fmt.Sprintf("%s, %d of %d", verdict, w.runs[verdict], w.total())
}
