package diff

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/report"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

const (
	// advisedRepeats is the fewest that diff asks for, if a side has too few.
	advisedRepeats = 6
)

// compareVerdicts compares the verdicts that count, and then how often each verdict occurred among the repeats.
func compareVerdicts(a, b *report.Row) (Difference, bool) {
	x := textual(kindVerdict, "verdict", string(a.OverallVerdict()), string(b.OverallVerdict()))
	if a.OverallVerdict() != b.OverallVerdict() {
		return x, true
	}
	p := 1.0
	for _, v := range result.Verdicts {
		p = min(p, fisher(a.Runs[v], a.Total(), b.Runs[v], b.Total()))
	}
	x = textual(kindVerdict, "verdict", a.Runs.String(), b.Runs.String())
	x.P, x.Change = p, formatP(p)
	return x, p < report.Alpha
}

// compareColumn compares one value of a case. A noisy number is only collected, for judgeNoisyValues.
func (d *Diff) compareColumn(a, b labRow, c result.Column) {
	before, after := a.seriesOf(c), b.seriesOf(c)
	inTable := a.inTable(c) || b.inTable(c)
	x := Difference{Kind: kindValue, What: c.Expr}.of(a)
	x.textA, _ = before.Summarise()
	x.textB, _ = after.Summarise()
	x.A, x.B = rawValue(before), rawValue(after)
	x.drawnAsBars = report.IsQuantity(c) && before.Has(metric.Number) && after.Has(metric.Number)
	charted := &comparison{label: a.String(), before: before, after: after, inTable: inTable}
	if x.drawnAsBars {
		d.charted = append(d.charted, charted)
	}

	valuesA, valuesB := before.DistinctValues(), after.DistinctValues()
	switch {
	case len(valuesA) <= 1 && slices.Equal(valuesA, valuesB):
		return
	case len(valuesA) == 0 || len(valuesB) == 0:
		x.Kind, x.Change = kindOfOneSided(a, b, c), "measured on one side only"
	case c.Exact && !slices.Equal(valuesA, valuesB):
	case !c.Exact && before.Has(metric.Text):
		// Such text holds IDs and times.
		d.totals.NotCompared = report.Insert(d.totals.NotCompared, c.Expr, strings.Compare)
		return
	case !c.Exact && before.IsNumeric() && after.IsNumeric():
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
	isCost := isObservation || strings.Contains(c.Expr, ofStep)
	lostCost := !c.Exact && isCost && !a.inTable(c) && len(b.seriesOf(c).Values) == 0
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
func judgeShares(x Difference, a, b *report.Series) Difference {
	all := slices.Concat(a.DistinctValues(), b.DistinctValues())
	x.A, x.B = metric.Str(x.textA), metric.Str(x.textB)
	shareDiffers := func(v metric.Value) bool { return countOf(a, v)*len(b.Values) != countOf(b, v)*len(a.Values) }
	switch {
	case !slices.ContainsFunc(all, shareDiffers):
		x.Kind = ""
	case min(len(a.Values), len(b.Values)) < report.MinRepeatsForTest:
		x.Kind, x.Change, x.Repeat = kindUndecided, "too few repeats", advisedRepeats
	default:
		x.P = compareShares(a, b, all)
		x.Change = formatP(x.P)
		if x.P >= report.Alpha {
			x.Kind = kindNoise
		}
	}
	return x
}

// compareShares returns the lowest p-value for a change in how often one of the values occurred.
func compareShares(a, b *report.Series, values []metric.Value) float64 {
	p := 1.0
	for _, v := range values {
		p = min(p, fisher(countOf(a, v), len(a.Values), countOf(b, v), len(b.Values)))
	}
	return p
}

func countOf(s *report.Series, v metric.Value) int {
	n := 0
	for _, other := range s.Values {
		if other == v {
			n++
		}
	}
	return n
}

// rawValue returns a series as one value: the median of a noisy number, and otherwise its different values.
func rawValue(s *report.Series) metric.Value {
	kinds := s.DistinctValues()
	switch {
	case len(kinds) == 0:
		return metric.Value{}
	case len(kinds) == 1:
		return kinds[0]
	case s.IsNumeric() && !s.Exact:
		return metric.Num(s.Spread().Median)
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
