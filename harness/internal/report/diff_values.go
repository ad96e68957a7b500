package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

const (
	// minRepeatsForTest is the fewest values on each side with which either test can reach alpha.
	minRepeatsForTest = 4
	// advisedRepeats is the fewest that diff asks for, if a side has too few.
	advisedRepeats = 6
	alpha          = 0.05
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
	x.P, x.Change = p, formatP(p)
	return x, p < alpha
}

// compareColumn compares one value of a case. A noisy number is only collected, for judgeNoisyValues.
func (d *Diff) compareColumn(a, b labRow, c result.Column) {
	before, after := a.seriesOf(c), b.seriesOf(c)
	inTable := a.inTable(c) || b.inTable(c)
	x := Difference{Kind: kindValue, What: c.Expr}.of(a)
	x.textA, _ = before.summarise()
	x.textB, _ = after.summarise()
	x.A, x.B = before.raw(), after.raw()
	x.drawnAsBars = isQuantity(c) && before.has(metric.Number) && after.has(metric.Number)
	charted := &comparison{label: a.String(), before: before, after: after, inTable: inTable}
	if x.drawnAsBars {
		d.charted = append(d.charted, charted)
	}

	valuesA, valuesB := before.distinctValues(), after.distinctValues()
	switch {
	case len(valuesA) <= 1 && slices.Equal(valuesA, valuesB):
		return
	case len(valuesA) == 0 || len(valuesB) == 0:
		x.Kind, x.Change = kindOfOneSided(a, b, c), "measured on one side only"
	case c.Exact && !slices.Equal(valuesA, valuesB):
	case !c.Exact && before.has(metric.Text):
		// Such text holds IDs and times.
		d.totals.NotCompared = insert(d.totals.NotCompared, c.Expr, strings.Compare)
		return
	case !c.Exact && before.isNumeric() && after.isNumeric():
		d.noisy = append(d.noisy, newNoisyValue(x, charted))
		return
	default:
		if x = judgeShares(x, before, after); x.Kind == "" {
			return
		}
	}
	d.add(x, charted)
}

func (d *Diff) add(x Difference, charted *comparison) {
	d.differences = append(d.differences, x)
	charted.change, charted.changed = x.Change, x.Kind != kindNoise
}

// kindOfOneSided says what it means that only one side has a value.
func kindOfOneSided(a, b labRow, c result.Column) string {
	_, isObservation := metric.Describe(c.Expr)
	lostCost := !c.Exact && isObservation && !a.inTable(c) && len(b.seriesOf(c).values) == 0
	inBothTables := a.inTable(c) && b.inTable(c)
	switch {
	case c.Exact && inBothTables:
		return kindValue
	case inBothTables || lostCost:
		return kindUndecided
	case c.Exact && isObservation && a.release == b.release: // another release may not have known it
		return kindValue
	}
	return kindUnmeasured
}

// judgeShares compares how often each value occurred. It clears the Kind if that has not changed.
func judgeShares(x Difference, a, b *series) Difference {
	all := slices.Concat(a.distinctValues(), b.distinctValues())
	x.A, x.B = metric.Str(x.textA), metric.Str(x.textB)
	switch {
	case !slices.ContainsFunc(all, func(v metric.Value) bool { return a.count(v)*len(b.values) != b.count(v)*len(a.values) }):
		x.Kind = ""
	case min(len(a.values), len(b.values)) < minRepeatsForTest:
		x.Kind, x.Change, x.Repeat = kindUndecided, "too few repeats", advisedRepeats
	default:
		x.P = compareShares(a, b, all)
		x.Change = formatP(x.P)
		if x.P >= alpha {
			x.Kind = kindNoise
		}
	}
	return x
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
func (s *series) raw() metric.Value {
	kinds := s.distinctValues()
	switch {
	case len(kinds) == 0:
		return metric.Value{}
	case len(kinds) == 1:
		return kinds[0]
	case s.isNumeric() && !s.Exact:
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
