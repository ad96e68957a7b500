// Package diff compares two sets of records, and says whether the second is as good as the first.
package diff

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/report"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// The kinds of Difference.
const (
	kindVerdict = "verdict"
	kindValue   = "value"
	// kindResource is a rise in memory, CPU time, latency or throttling that is not a column of the lab's table.
	kindResource = "resource"
	// kindImproved is a fall in one of those, inside the table or not.
	kindImproved = "improved"
	// kindUndecided is a value that has moved by more than the threshold, with too few repeats to rule out chance, or
	// the verdict of a case whose host was busy.
	kindUndecided = "undecided"
	// kindNoise is a value that has moved by more than the threshold, but no more than chance can do.
	kindNoise = "noise"
	// kindUnmeasured is a value that only one side has, and that the other need not have.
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
	// Change describes the change in words, and Repeat is the --repeat that would decide an undecided one.
	Change string `json:"change,omitempty"`
	Repeat int    `json:"repeat,omitempty"`

	textA, textB string
	drawnAsBars  bool
}

// An Answer says whether B is as good as A.
type Answer string

// The answers.
const (
	Unchanged Answer = "unchanged"
	Changed   Answer = "changed"
	Undecided Answer = "undecided"
)

// A Diff is the comparison of two sets of records.
type Diff struct {
	differences []Difference
	totals      diffTotals
	// noisy holds the noisy numbers, which are judged together once all of them are known.
	noisy []*noisyValue
	// charted holds the numbers that the chart may show.
	charted []*comparison
}

// diffTotals is what a Diff says besides its differences.
type diffTotals struct {
	// Threshold is the smallest change of a noisy value that counts, as a fraction.
	Threshold float64 `json:"threshold"`
	// Paired counts the cases on both sides, and Compared those of them that ran on both.
	Paired   int `json:"paired"`
	Compared int `json:"compared"`
	// NewFailures counts the cases that fail or end in error in B, and that could not be paired with one of A.
	NewFailures int `json:"new_failures"`
	// StillFailing and StillInError count the cases that fail on both sides, and that end in error on both.
	StillFailing int `json:"still_failing"`
	StillInError int `json:"still_in_error"`
	// PassesMoved describes the cases whose verdicts changed in number, though not significantly.
	PassesMoved []string `json:"passes_moved,omitempty"`
	// NotCompared holds the names of the values that were not looked at.
	NotCompared []string `json:"not_compared,omitempty"`
	// Incomplete says which side's command stopped early.
	Incomplete []string `json:"incomplete,omitempty"`
}

// Answer returns Changed if a verdict or a value that gates differs, or B has a new failure. Otherwise it returns
// Undecided if some evidence is missing.
func (d *Diff) Answer() Answer {
	t := d.totals
	switch {
	case d.count(kindVerdict, kindValue, kindResource) > 0 || t.NewFailures > 0:
		return Changed
	case d.count(kindUndecided) > 0 || t.Compared == 0 || t.StillInError > 0 || t.Incomplete != nil:
		return Undecided
	}
	return Unchanged
}

// ComparedAny reports whether any case ran on both sides.
func (d *Diff) ComparedAny() bool { return d.totals.Compared > 0 }

// NewCautions reports whether a case has a caution in B, and had none in A.
func (d *Diff) NewCautions() bool { return d.count(kindCaution) > 0 }

func (d *Diff) count(kinds ...string) (n int) {
	for _, x := range d.differences {
		if slices.Contains(kinds, x.Kind) {
			n++
		}
	}
	return n
}

// Compare pairs the cases of two sides and finds what differs. A noisy value has to change by the threshold, which is a
// fraction of its value in A.
func Compare(a, b *Side, threshold float64) *Diff {
	pairs, removed, added := pair(a.allRows(), b.allRows())
	d := &Diff{totals: diffTotals{
		Threshold: threshold, Paired: len(pairs),
		NotCompared: slices.Compact(slices.Sorted(slices.Values(slices.Concat(a.ignored, b.ignored)))),
	}}
	d.noteEarlyStops("A", a)
	d.noteEarlyStops("B", b)
	var setup []Difference
	for _, p := range pairs {
		d.compareRows(p[0], p[1])
		for _, x := range slices.Concat(compareLabs(p[0], p[1]), compareImages(p[0], p[1]),
			compareHosts(p[0].Row, p[1].Row)) {
			if !slices.Contains(setup, x) {
				setup = append(setup, x)
			}
		}
	}
	d.judgeNoisyValues()
	for _, w := range removed {
		d.differences = append(d.differences, textual(kindRemoved, "verdict", string(w.OverallVerdict()), "").of(w))
	}
	for _, w := range added {
		d.differences = append(d.differences, textual(kindAdded, "verdict", "", string(w.OverallVerdict())).of(w))
		if w.IsFailure() {
			d.totals.NewFailures++
		}
	}
	d.differences = append(d.differences, setup...)
	return d
}

func (d *Diff) noteEarlyStops(name string, side *Side) {
	for _, l := range side.set.SortedLabs() {
		if l.StoppedEarly != "" {
			d.totals.Incomplete = report.Insert(d.totals.Incomplete, name+": "+l.StoppedEarly, strings.Compare)
		}
	}
}

func (x Difference) of(w labRow) Difference {
	x.Lab, x.Case, x.Label = w.lab, w.Name, w.String()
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
		for pair := range strings.FieldsSeq(w.Images) {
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
			x.Lab, x.textA, x.textB = a.lab, report.ShortDigests("="+before[name]), report.ShortDigests("="+after[name])
			found = append(found, x)
		}
	}
	return found
}

func compareHosts(a, b *report.Row) []Difference {
	if a.Host.Kernel == "" || b.Host.Kernel == "" {
		return nil // one of them never reached a host
	}
	var found []Difference
	first, second := a.Host.Values(), b.Host.Values()
	for _, o := range metric.HostMetrics {
		if name := "host." + o.Name; first[name] != second[name] {
			found = append(found, textual(kindHost, name, first[name].String(), second[name].String()))
		}
	}
	if !slices.Equal(a.Versions, b.Versions) && a.Versions != nil && b.Versions != nil {
		found = append(found,
			textual(kindHost, metric.GoVersion, strings.Join(a.Versions, ", "), strings.Join(b.Versions, ", ")))
	}
	return found
}

func compareLabs(a, b labRow) []Difference {
	if a.hash == b.hash {
		return nil
	}
	x := textual(kindLab, "hash", a.hash, b.hash)
	x.Lab = a.lab
	return []Difference{x}
}

func (d *Diff) compareRows(a, b labRow) {
	// A busy host says nothing of the program, so its error is missing evidence and no change of verdict.
	wasBusy := b.HostWasBusy() || a.HostWasBusy() && !b.IsFailure()
	if x, differs := compareVerdicts(a.Row, b.Row); differs {
		if wasBusy {
			x.Kind, x.Change = kindUndecided, "the host was busy"
		}
		d.differences = append(d.differences, x.of(a))
	} else if a.Runs[result.Pass]*b.Total() != b.Runs[result.Pass]*a.Total() {
		d.totals.PassesMoved = append(d.totals.PassesMoved, fmt.Sprintf("%s (from %s to %s)", a, a.Runs, b.Runs))
	}
	if caution := b.FirstCaution(); caution != "" && a.FirstCaution() == "" {
		d.differences = append(d.differences, textual(kindCaution, "caution", "", caution).of(a))
	}
	before, after := a.OverallVerdict(), b.OverallVerdict()
	switch {
	case before == result.Skip || after == result.Skip:
		return
	case before == result.Error && after == result.Error:
		d.totals.StillInError++
		if !a.HostWasBusy() || !b.HostWasBusy() {
			return // neither side's values can be trusted
		}
	case before == result.Fail && after == result.Fail:
		d.totals.StillFailing++
	}
	d.totals.Compared++
	done := map[string]bool{}
	for _, c := range report.ColumnsOf([]*report.Row{a.Row, b.Row}) {
		// Of a run on a busy host, only the exact values, memory and OOM kills that it did measure can be trusted.
		m, _ := metric.Describe(c.Expr)
		isTrusted := c.Exact || isMemory(c.Expr) || m.Name == metric.OOMKills
		if wasBusy && (!isTrusted || len(a.seriesOf(c).Values) == 0 || len(b.seriesOf(c).Values) == 0) {
			continue
		}
		if !done[c.Expr] {
			done[c.Expr] = true
			d.compareColumn(a, b, c)
		}
	}
}
