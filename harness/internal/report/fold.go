package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"golang.org/x/perf/benchmath"

	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

const (
	// similarWithin is how far apart two noisy values may be in a folded row, as a fraction of the larger. It
	// applies where there are too few repeats for a statistical test.
	similarWithin = 0.25
	// With enough repeats, two rows stay apart if they differ significantly, and by more than clearDifference.
	clearDifference = 0.1
)

// A foldedKey is a key that a table no longer needs.
type foldedKey struct {
	key
	values []string
}

// leaveOutEmulated removes the emulated runs from a table of timings, wherever a native run of the same case agrees in
// everything else.
func (t *table) leaveOutEmulated() {
	if !t.hasTimings() {
		return
	}
	id := func(m member) string {
		return strings.Join([]string{m.Name, m.Params, m.subject, m.imageLabel, m.Host.Engine}, separator)
	}
	native := map[string][]member{}
	for _, m := range t.members() {
		if !m.Host.Emulated && m.isPlain() {
			native[id(m)] = append(native[id(m)], m)
		}
	}
	timings := make([]bool, len(t.columns))
	for j, c := range t.columns {
		timings[j] = IsTiming(c)
	}
	t.rows = slices.DeleteFunc(t.rows, func(r *tableRow) bool {
		m := r.members[0]
		hasStandIn := m.Host.Emulated && m.isPlain() && slices.ContainsFunc(native[id(m)], func(other member) bool {
			for j := range t.columns {
				if !timings[j] && !cellsAgree(m.cells[j], other.cells[j]) {
					return false
				}
			}
			return t.otherColumnsAgree(m.Row, other.Row, foldSimilar)
		})
		if hasStandIn {
			t.leftOut = append(t.leftOut, m)
		}
		return hasStandIn
	})
}

// foldKeys removes each key whose values agree in every case, and merges their rows.
func (t *table) foldKeys() {
	for _, k := range t.foldOrder() {
		values, groups := t.valuesOf(k), t.groupsAlong(k)
		foldsEverywhere := !slices.ContainsFunc(groups, func(group []*tableRow) bool {
			return len(group) < len(values) || !t.agree(group, k)
		})
		if len(values) < 2 || !foldsEverywhere {
			continue
		}
		t.folded, t.rows = append(t.folded, foldedKey{t.keys[k], values}), nil
		for _, group := range groups {
			r := mergeRows(group, k)
			r.labels[k] = []string{render.Missing} // a key that is never known is not shown
			t.rows = append(t.rows, r)
		}
	}
}

// foldRows merges the rows that agree along a key, in those cases where they do. The key stays for the other cases.
func (t *table) foldRows() {
	for _, k := range t.foldOrder() {
		replacements := map[*tableRow]*tableRow{}
		for _, group := range t.groupsAlong(k) {
			if len(group) > 1 && t.agree(group, k) {
				for _, r := range group {
					replacements[r] = nil
				}
				replacements[group[0]] = mergeRows(group, k)
			}
		}
		var rows []*tableRow
		for _, r := range t.rows {
			if merged, replaced := replacements[r]; !replaced {
				rows = append(rows, r)
			} else if merged != nil {
				rows = append(rows, merged)
			}
		}
		t.rows = rows
	}
}

// foldOrder returns the keys that may fold: the host's facts, of which the cgroup version is the last, and then the
// lab's own axes.
func (t *table) foldOrder() []int {
	rank := func(k key) int {
		switch {
		case k.folding == foldIdentical:
			return 3
		case k.fact == factCgroup:
			return 2
		case k.fact == factEngine:
			return 1
		}
		return 0
	}
	var order []int
	for i, k := range slices.Backward(t.keys) {
		if k.folding != foldNever {
			order = append(order, i)
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return rank(t.keys[a]) - rank(t.keys[b]) })
	return order
}

// groupsAlong returns the sets of rows that differ only in one key.
func (t *table) groupsAlong(k int) [][]*tableRow {
	var groups [][]*tableRow
	index := map[string]int{}
	for _, r := range t.rows {
		var others strings.Builder
		for i, values := range r.labels {
			if i != k {
				others.WriteString(strings.Join(values, separator) + separator + separator)
			}
		}
		at, seen := index[others.String()]
		if !seen {
			at, index[others.String()], groups = len(groups), len(groups), append(groups, nil)
		}
		groups[at] = append(groups[at], r)
	}
	return groups
}

func mergeRows(group []*tableRow, k int) *tableRow {
	merged := &tableRow{labels: slices.Clone(group[0].labels)}
	merged.labels[k] = nil
	for _, r := range group {
		merged.labels[k] = append(merged.labels[k], r.labels[k]...)
		merged.members = append(merged.members, r.members...)
	}
	return merged
}

// agree reports whether rows that differ only in one key show the same result.
func (t *table) agree(group []*tableRow, k int) bool {
	first := group[0].members[0]
	for _, r := range group {
		for _, m := range r.members {
			if !verdictsAgree(first.Row, m.Row) || !t.otherColumnsAgree(first.Row, m.Row, t.keys[k].folding) {
				return false
			}
		}
	}
	for j := range t.columns {
		if t.keys[k].folding == foldIdentical {
			text, _ := group[0].text(j)
			if slices.ContainsFunc(group, func(r *tableRow) bool { other, _ := r.text(j); return other != text }) {
				return false
			}
			continue
		}
		// It is enough to compare the lowest and the highest with the rest.
		cells := cellsOf(group, j)
		lowest, highest := slices.MinFunc(cells, byMedian), slices.MaxFunc(cells, byMedian)
		for _, s := range cells {
			if !cellsAgree(s, lowest) || !cellsAgree(s, highest) {
				return false
			}
		}
	}
	return true
}

// otherColumnsAgree reports whether two rows agree in the lab's columns that a chart does not draw. Between hosts only
// exact values count. Without this, a chart could call a killed run and a completed run the same.
func (t *table) otherColumnsAgree(a, b *Row, folding folding) bool {
	if t.isKeyColumn == nil {
		return true
	}
	texts := func(w *Row) (texts []string) {
		for _, s := range w.Columns {
			if !t.isKeyColumn(s.Column) && (s.Exact || folding == foldIdentical) {
				text, _ := s.cellText()
				texts = append(texts, s.Expr, text)
			}
		}
		return texts
	}
	return slices.Equal(texts(a), texts(b))
}

func cellsOf(group []*tableRow, column int) []*Series {
	var cells []*Series
	for _, r := range group {
		for _, m := range r.members {
			cells = append(cells, m.cells[column])
		}
	}
	return cells
}

func byMedian(a, b *Series) int { return cmp.Compare(a.Spread().Median, b.Spread().Median) }

// verdictsAgree reports whether one verdict can stand for two rows. A row with a run that failed keeps its own.
func verdictsAgree(a, b *Row) bool {
	verdict := a.OverallVerdict()
	unanimous := func(w *Row) bool { return w.OverallVerdict() == verdict && w.isUnanimous() }
	return verdict != result.Fail && verdict != result.Error && unanimous(a) && unanimous(b) &&
		a.issue() == b.issue() && a.hasCaution() == b.hasCaution()
}

// cellsAgree reports whether two cells are the same or, if they are noisy numbers, close.
func cellsAgree(a, b *Series) bool {
	textA, _ := a.cellText()
	textB, _ := b.cellText()
	if a.Exact || !a.IsNumeric() || !b.IsNumeric() {
		return textA == textB && slices.Equal(a.DistinctValues(), b.DistinctValues())
	}
	first, second := a.Spread(), b.Spread()
	distance := math.Abs(first.Median - second.Median)
	larger := max(math.Abs(first.Median), math.Abs(second.Median))
	if min(len(a.Values), len(b.Values)) >= MinRepeatsForTest && distance > clearDifference*larger &&
		benchmath.AssumeNothing.Compare(Sample(a.Values), Sample(b.Values)).P < Alpha {
		return false
	}
	// Repeats whose ranges overlap differ by no more than chance does.
	overlap := max(first.Low, second.Low) <= min(first.High, second.High)
	return distance <= similarWithin*larger || overlap
}

// foldCaption says in sentences what was folded and what was left out.
func (t *table) foldCaption() []string {
	var sentences, phrases []string
	for _, f := range t.folded {
		preposition := "for "
		if f.fact != "" {
			preposition = "on "
		}
		phrases = append(phrases, preposition+f.describe(f.values))
	}
	if phrases != nil {
		adjective := "Same "
		if t.hasDifferences() {
			adjective = "Similar "
		}
		sentences = append(sentences, adjective+strings.Join(phrases, ", and ")+".")
	}
	if t.leftOut != nil {
		var versions []string
		for _, m := range t.leftOut {
			versions = Insert(versions, string(m.Host.Cgroup), strings.Compare)
		}
		which := "emulated"
		if slices.ContainsFunc(t.members(), func(m member) bool { return m.Host.Emulated }) {
			which = "other emulated"
		}
		sentences = append(sentences,
			fmt.Sprintf("Timings from %s runs on cgroup %s are left out.", which, render.List(versions)))
	}
	if t.hasTimings() && !slices.ContainsFunc(t.members(), func(m member) bool { return !m.Host.Emulated }) {
		sentences = append(sentences, "Timings were measured under emulation.")
	}
	return sentences
}

// hasDifferences reports whether a folded row holds values that differ.
func (t *table) hasDifferences() bool {
	for _, r := range t.rows {
		for j := range t.columns {
			if r.differs(j) {
				return true
			}
		}
	}
	return false
}
