package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// The kinds of Difference.
const (
	kindVerdict = "verdict"
	kindValue   = "value"
	// kindResource is a change in memory, CPU time or latency that is not a column of the lab's table.
	kindResource = "resource"
	// kindUnmeasured is a value outside the table that only one side has.
	kindUnmeasured = "unmeasured"
	// kindCaution is a caution on a case of B that had none in A.
	kindCaution = "caution"
	// kindLab says that the two sides ran different versions of a lab.
	kindLab     = "lab"
	kindImage   = "image"
	kindHost    = "host"
	kindAdded   = "came"
	kindRemoved = "went"
)

// A Difference is one thing that is not the same on both sides.
type Difference struct {
	Kind string `json:"kind"`
	Lab  string `json:"lab,omitempty"`
	Case string `json:"case,omitempty"`
	// Label is the case with its matrix values and host, as a table shows it.
	Label string `json:"label,omitempty"`
	What  string `json:"what,omitempty"`
	// A and B are raw: a value, or the median of a noisy one.
	A metric.Value `json:"a,omitzero"`
	B metric.Value `json:"b,omitzero"`
	// P is the p-value of a change in a noisy value, or in how often a value occurred.
	P float64 `json:"p,omitempty"`

	textA, textB, change string
	drawnAsBars          bool
}

// A Diff is the comparison of two sets of records.
type Diff struct {
	Differences []Difference
	// Paired counts the cases on both sides. Noise counts the noisy values whose
	// change was not significant, and Untested those with too few repeats to say.
	Paired, Noise, Untested int
	// NewFailures counts the cases that fail or end in error in B, and that could not be paired with one of A.
	NewFailures int

	// untested and ignored hold the names of the values that had too few repeats, and that were not looked at.
	untested, ignored []string
	// stillFailing counts the cases that fail or end in error on both sides.
	stillFailing int
	// moved describes the cases whose verdicts changed in number, though not significantly.
	moved []string
	// compared holds the numbers that the chart may show.
	compared []comparison
}

// Changed reports whether a verdict or a value differs, or B has a new failure.
func (d *Diff) Changed() bool { return d.has(kindVerdict) || d.has(kindValue) || d.NewFailures > 0 }

// ResourcesChanged reports whether the use of a resource has changed outside the lab's table.
func (d *Diff) ResourcesChanged() bool { return d.has(kindResource) }

// NewCautions reports whether a case has a caution in B, and had none in A.
func (d *Diff) NewCautions() bool { return d.has(kindCaution) }

func (d *Diff) has(kind string) bool {
	return slices.ContainsFunc(d.Differences, func(x Difference) bool { return x.Kind == kind })
}

// Compare pairs the cases of two sides and finds what differs.
func Compare(a, b *Side) *Diff {
	pairs, removed, added := pair(a.set.allRows(), b.set.allRows())
	d := &Diff{Paired: len(pairs)}
	d.ignored = slices.Compact(slices.Sorted(slices.Values(slices.Concat(a.ignored, b.ignored))))
	var setup []Difference
	for _, p := range pairs {
		d.compareRows(p[0], p[1])
		if p[0].isFailure() && p[1].isFailure() {
			d.stillFailing++
		}
		for _, x := range slices.Concat(compareLabs(p[0], p[1]), compareImages(p[0], p[1]),
			compareHosts(p[0].row, p[1].row)) {
			if !slices.Contains(setup, x) {
				setup = append(setup, x)
			}
		}
	}
	for _, w := range removed {
		d.Differences = append(d.Differences, textual(kindRemoved, "verdict", string(w.overallVerdict()), "").of(w))
	}
	for _, w := range added {
		d.Differences = append(d.Differences, textual(kindAdded, "verdict", "", string(w.overallVerdict())).of(w))
		if w.isFailure() {
			d.NewFailures++
		}
	}
	d.Differences = append(d.Differences, setup...)
	return d
}

func (x Difference) of(w labRow) Difference {
	x.Lab, x.Case, x.Label = w.lab, w.name, w.String()
	return x
}

func textual(kind, what, a, b string) Difference {
	x := Difference{Kind: kind, What: what, textA: cmp.Or(a, render.Missing), textB: cmp.Or(b, render.Missing)}
	if a != "" {
		x.A = metric.Str(a)
	}
	if b != "" {
		x.B = metric.Str(b)
	}
	return x
}

// compareImages names each container whose image has changed, once for a lab.
func compareImages(a, b labRow) []Difference {
	digests := func(w labRow) map[string]string {
		byName := map[string]string{}
		for pair := range strings.FieldsSeq(w.images) {
			name, digest, _ := strings.Cut(pair, "=")
			byName[name] = digest
		}
		return byName
	}
	var found []Difference
	before, after := digests(a), digests(b)
	for _, name := range slices.Sorted(maps.Keys(before)) {
		if after[name] != "" && after[name] != before[name] {
			x := textual(kindImage, name, "sha256:"+before[name], "sha256:"+after[name])
			x.Lab, x.textA, x.textB = a.lab, shortDigests("="+before[name]), shortDigests("="+after[name])
			found = append(found, x)
		}
	}
	return found
}

func compareHosts(a, b *row) []Difference {
	if a.host.Kernel == "" || b.host.Kernel == "" {
		return nil // one of them never reached a host
	}
	var found []Difference
	first, second := a.host.Values(), b.host.Values()
	for _, o := range metric.HostMetrics {
		if name := "host." + o.Name; first[name] != second[name] {
			found = append(found, textual(kindHost, name, first[name].String(), second[name].String()))
		}
	}
	if !slices.Equal(a.versions, b.versions) && a.versions != nil && b.versions != nil {
		found = append(found,
			textual(kindHost, metric.GoVersion, strings.Join(a.versions, ", "), strings.Join(b.versions, ", ")))
	}
	return found
}

func (d *Diff) compareRows(a, b labRow) {
	if x, differs := compareVerdicts(a.row, b.row); differs {
		d.Differences = append(d.Differences, x.of(a))
	} else if a.runs[result.Pass]*b.total() != b.runs[result.Pass]*a.total() {
		d.moved = append(d.moved, fmt.Sprintf("%s (from %s to %s)", a, a.runs, b.runs))
	}
	isCaution := func(n note) bool { return n.kind == noteCaution }
	if i := slices.IndexFunc(b.notes, isCaution); i >= 0 && !slices.ContainsFunc(a.notes, isCaution) {
		d.Differences = append(d.Differences, textual(kindCaution, "caution", "", b.notes[i].text).of(a))
	}
	if a.overallVerdict() == result.Skip || b.overallVerdict() == result.Skip {
		return
	}
	done := map[string]bool{}
	for _, c := range columnsOf([]*row{a.row, b.row}) {
		if done[c.Expr] {
			continue
		}
		done[c.Expr] = true
		before, after := a.seriesOf(c), b.seriesOf(c)
		untested := d.Untested
		x, differs := d.compareValues(before, after)
		inTable := a.inTable(c) || b.inTable(c)
		x.drawnAsBars = isQuantity(c) && before.has(metric.Number) && after.has(metric.Number)
		if x.drawnAsBars && (differs || inTable) {
			change := x.change
			if d.Untested > untested {
				change = "too few repeats to compare"
			}
			d.compared = append(d.compared, comparison{a.String(), before, after, change, differs})
		}
		if !differs {
			continue
		}
		m, observed := metric.Describe(c.Expr)
		oneSided := len(before.values) == 0 || len(after.values) == 0
		// A column that only one version of the lab computes has not changed.
		expectedOnBoth := observed && c.Exact || a.inTable(c) && b.inTable(c)
		switch {
		case oneSided && !inTable && m.IsNewer():
			continue // records of an earlier release do not have it
		case oneSided && !expectedOnBoth:
			x.Kind = kindUnmeasured
		case inTable || c.Exact:
			x.Kind = kindValue
		default:
			x.Kind = kindResource
		}
		x.What = c.Expr
		d.Differences = append(d.Differences, x.of(a))
	}
}

func compareLabs(a, b labRow) []Difference {
	if a.hash == b.hash {
		return nil
	}
	x := textual(kindLab, "hash", a.hash, b.hash)
	x.Lab = a.lab
	return []Difference{x}
}
