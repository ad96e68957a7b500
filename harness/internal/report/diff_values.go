package report

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/perf/benchmath"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

const (
	// minRepeatsForTest is the fewest values on each side with which either test can reach alpha.
	minRepeatsForTest = 4
	alpha             = 0.05
)

// compareVerdicts compares the verdicts that count, and then how often each verdict occurred among the repeats.
func compareVerdicts(a, b *row) (Difference, bool) {
	x := textual(kindVerdict, "verdict", string(a.overallVerdict()), string(b.overallVerdict()))
	if a.overallVerdict() != b.overallVerdict() {
		return x, true
	}
	p := 1.0
	for _, v := range result.Verdicts {
		p = min(p, fisher(a.runs[v], a.total(), b.runs[v], b.total()))
	}
	x = textual(kindVerdict, "verdict", a.runs.String(), b.runs.String())
	x.P, x.change = p, formatP(p)
	return x, p < alpha
}

func (d *Diff) compareValues(a, b *series) (Difference, bool) {
	var x Difference
	x.textA, _ = a.summarise()
	x.textB, _ = b.summarise()
	kindsA, kindsB := a.distinctValues(), b.distinctValues()
	all := slices.Concat(kindsA, kindsB)
	numeric := !slices.ContainsFunc(all, func(v metric.Value) bool {
		return v.Kind() != metric.Number || v == metric.Unlimited
	})
	switch {
	case len(kindsA) <= 1 && slices.Equal(kindsA, kindsB):
		return x, false
	case len(kindsA) == 0 || len(kindsB) == 0:
		x.A, x.B, x.change = a.raw(numeric), b.raw(numeric), "measured on one side only"
		return x, true
	case a.Exact && !slices.Equal(kindsA, kindsB):
		x.A, x.B = a.raw(numeric), b.raw(numeric)
		return x, true
	case !a.Exact && all[0].Kind() == metric.Text:
		d.ignored = insert(d.ignored, a.Expr, strings.Compare) // such text holds IDs and times
		return x, false
	case min(len(a.values), len(b.values)) < minRepeatsForTest:
		d.Untested++
		d.untested = insert(d.untested, a.Expr, strings.Compare)
		return x, false
	case a.Exact || !numeric:
		x.P = compareShares(a, b, all)
		x.A, x.B, x.change = metric.Str(x.textA), metric.Str(x.textB), formatP(x.P)
	default:
		test := benchmath.AssumeNothing.Compare(sample(a.values), sample(b.values))
		x.A, x.B, x.P = a.raw(numeric), b.raw(numeric), test.P
		delta := test.FormatDelta(x.A.Float(), x.B.Float())
		if x.A.Float() == 0 {
			delta = "from 0"
		}
		x.change = fmt.Sprintf("%s (%s)", delta, strings.Replace(test.String(), "p=0.000", formatP(0), 1))
	}
	if x.P >= alpha {
		d.Noise++
	}
	return x, x.P < alpha
}

// compareShares returns the lowest p-value for a change in how often one of the values occurred.
func compareShares(a, b *series, values []metric.Value) float64 {
	p := 1.0
	for _, v := range values {
		p = min(p, fisher(a.count(v), len(a.values), b.count(v), len(b.values)))
	}
	return p
}

func (s *series) count(v metric.Value) int {
	n := 0
	for _, other := range s.values {
		if other == v {
			n++
		}
	}
	return n
}

// distinctValues returns the different values of a series, in order.
func (s *series) distinctValues() []metric.Value {
	byText := func(a, b metric.Value) int { return strings.Compare(a.String(), b.String()) }
	return slices.Compact(slices.SortedFunc(slices.Values(s.values), byText))
}

// raw returns a series as one value: the median of a noisy number, and otherwise its different values.
func (s *series) raw(numeric bool) metric.Value {
	kinds := s.distinctValues()
	switch {
	case len(kinds) == 0:
		return metric.Value{}
	case len(kinds) == 1:
		return kinds[0]
	case numeric && !s.Exact:
		return metric.Num(summary(s.values).Center)
	}
	var texts []string
	for _, v := range kinds {
		texts = append(texts, v.String())
	}
	return metric.Str(strings.Join(texts, ", "))
}

func formatP(p float64) string {
	if p < 0.001 {
		return "p<0.001"
	}
	return fmt.Sprintf("p=%.3f", p)
}
