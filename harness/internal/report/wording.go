package report

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/suggest"
)

// A Footer says how much a report adds below its tables and charts.
type Footer string

// The footers. A failure is shown under each.
const (
	// FullFooter has the count of runs, the hosts, and the command that repeats them.
	FullFooter Footer = "full"
	// ShortFooter has one sentence on where the runs were measured.
	ShortFooter Footer = "short"
	NoFooter    Footer = "none"
)

// Wording is what a writer chooses about a report. None of it can alter a value.
type Wording struct {
	Title string
	// Captions and TableTitles have a text for each table in turn, or "". The first caption is also the chart's.
	Captions, TableTitles []string
	// Labels holds the text to show for a case or a column, by its name, heading or expression.
	Labels map[string]string
	// Columns names the columns to show, or any other recorded values. Order and Highlight name cases.
	Columns, Order, Highlight []string
	// Units holds units, such as MiB, in which to show every value that they can measure.
	Units []string
	// Relative names the case by which a further column divides the first.
	Relative string
	Chart    result.ChartType
	Footer   Footer
	// Filter holds the flags that choose the records, to add to the command that repeats them.
	Filter []string
}

// fixedUnits holds the units of Wording, with what each measures and how many of that make one.
var fixedUnits = map[string]map[metric.Unit]float64{
	"KiB": {metric.Bytes: 1 << 10}, "MiB": {metric.Bytes: 1 << 20}, "GiB": {metric.Bytes: 1 << 30},
	"kB": {metric.Bytes: 1e3}, "MB": {metric.Bytes: 1e6}, "GB": {metric.Bytes: 1e9},
	"ms": {metric.Milliseconds: 1, metric.Microseconds: 1e3}, "s": {metric.Milliseconds: 1e3, metric.Microseconds: 1e6},
}

// A WordingError says that the wording does not go with the records.
type WordingError struct{ error }

// Validate returns an error for what is wrong whatever the records are.
func (w Wording) Validate() error {
	err := suggest.OneOf("footer", w.Footer, FullFooter, ShortFooter, NoFooter)
	chosen := map[metric.Unit]string{}
	for _, unit := range w.Units {
		err = cmp.Or(err, suggest.OneOf("unit", unit, slices.Sorted(maps.Keys(fixedUnits))...))
		for measured := range fixedUnits[unit] {
			if other := chosen[measured]; other != "" && err == nil {
				err = fmt.Errorf("--unit has both %s and %s; choose one for sizes and one for times", other, unit)
			}
			chosen[measured] = unit
		}
	}
	return cmp.Or(err, suggest.OneOf("chart", cmp.Or(w.Chart, result.BarChart), result.ChartTypes...))
}

// A rewording applies a Wording to the records of one report.
type rewording struct {
	Wording
	// showsNames leaves out the labels that the lab gave its cases.
	showsNames bool
	// cases holds the name of each case by its lab and label, and columns the names by which a column can be found.
	cases   map[[2]string]string
	columns map[string]bool
	// lacksColumns holds the labs of which the writer has left out a column.
	lacksColumns map[string]bool
	// leftOut holds the labs of which a filter has left out some evidence, and shown the cases of each that it has not.
	leftOut map[string]map[string]bool
	shown   map[string]map[string]bool
	err     error
}

func newRewording(w Wording, showsNames bool) *rewording {
	return &rewording{
		Wording: w, showsNames: showsNames,
		cases: map[[2]string]string{}, columns: map[string]bool{}, lacksColumns: map[string]bool{},
		leftOut: map[string]map[string]bool{}, shown: map[string]map[string]bool{},
	}
}

func (w *rewording) label(names ...string) string {
	for _, name := range names {
		if label := w.Labels[name]; label != "" {
			return label
		}
	}
	return names[0]
}

// noteEvidence adds what a record shows to a set: its case, with the values of its exact columns.
func noteEvidence(sets map[string]map[string]bool, r *result.Record) {
	if r.Summary || r.Verdict == result.Skip {
		return
	}
	evidence := []string{r.Case, paramsText(r), string(r.Verdict)}
	for _, c := range r.Columns {
		if c.Exact && !isHostFact(c) {
			evidence = append(evidence, c.Value.String())
		}
	}
	if sets[r.Lab] == nil {
		sets[r.Lab] = map[string]bool{}
	}
	sets[r.Lab][strings.Join(evidence, separator)] = true
}

// apply returns a record as the writer would have had the lab write it.
func (w *rewording) apply(original *result.Record) *result.Record {
	noteEvidence(w.shown, original)
	r := *original
	if w.showsNames {
		r.Source.Label = ""
	}
	r.Source.Label = cmp.Or(w.Labels[r.Case], r.Source.Label, r.Case)
	shown := [2]string{r.Lab + r.Source.Hash, r.Source.Label}
	if cmp.Or(w.cases[shown], r.Case) != r.Case {
		w.err = fmt.Errorf("the cases %s and %s would both be called %q; give each its own --label",
			w.cases[shown], r.Case, r.Source.Label)
	}
	w.cases[shown] = r.Case
	if w.Highlight != nil {
		r.Source.Highlight = slices.Contains(w.Highlight, r.Case)
	}
	if i := slices.Index(w.Order, original.Case); i >= 0 {
		const apart = 1 << 24 // more than a lab can have cases
		r.Source.Order -= (len(w.Order) - i) * apart
	}
	if r.Source.Args != nil {
		r.Source.Args = withFilter(r.Source.Args, w.Filter)
	}
	r.Columns = w.chooseColumns(original)
	r.Source.Chart = w.chooseChart(original)
	return &r
}

// withFilter adds flags to a command of run, unless it has chosen its cases already.
func withFilter(args, filter []string) []string {
	if args[0] != "run" || slices.Contains(args, "--case") {
		return args
	}
	return slices.Concat(args, filter)
}

// finish applies what needs all of a set's records.
func (w *rewording) finish(set *RecordSet) error {
	labs := set.SortedLabs()
	tables := max(len(w.Captions), len(w.TableTitles))
	if (w.Title != "" || tables > 0) && len(labs) > 1 {
		return WordingError{errors.New(
			"a title or a caption is for one lab, and the records hold several; choose one with --lab")}
	}
	for _, l := range labs {
		l.footer, l.captions, l.tableTitles = w.Footer, w.Captions, w.TableTitles
		if tables > 1 && tables > len(tablesOf(l.SortedRows(), asTheLabSays)) {
			return WordingError{fmt.Errorf("there are captions or titles for %d tables, and %s has fewer; give each "+
				"flag at most once for each table", tables, l.Name)}
		}
		// The title and the text make a claim, which what is left may not show.
		lacksRuns := false
		for evidence := range w.leftOut[l.Name] {
			lacksRuns = lacksRuns || !w.shown[l.Name][evidence]
		}
		if lacksRuns || w.lacksColumns[l.Name] {
			l.Source.Title, l.Source.About = "", ""
		}
		// Only the footer then says on which hosts the figures hold.
		if lacksRuns && l.footer == NoFooter {
			l.footer = ShortFooter
		}
		if w.Title != "" {
			l.Source.Title, l.isRetitled = w.Title, true
		}
	}
	if err := cmp.Or(w.err, w.checkNames()); err != nil {
		return WordingError{err}
	}
	if w.Relative == "" {
		return nil
	}
	ratios := 0
	for _, l := range labs {
		ratios += l.addRatios(w.Relative)
	}
	if ratios == 0 {
		return WordingError{fmt.Errorf("--relative: the first noisy value of the case %s is zero or missing, so "+
			"nothing can be divided by it; put another value first with --columns", w.Relative)}
	}
	return nil
}

// checkNames returns an error for a case or a column that the records do not have.
func (w *rewording) checkNames() error {
	cases, columns := slices.Sorted(maps.Values(w.cases)), slices.Sorted(maps.Keys(w.columns))
	var err error
	check := func(flag, what string, names, known []string) {
		for _, name := range names {
			if err == nil && name != "" && !slices.Contains(known, name) {
				err = fmt.Errorf("--%s: %w", flag, suggest.Unknown(what, name, known))
			}
		}
	}
	check("order", "case", w.Order, cases)
	check("highlight", "case", w.Highlight, cases)
	check("relative", "case", []string{w.Relative}, cases)
	check("columns", "column or recorded value", w.Columns, columns)
	check("label", "case or column", slices.Sorted(maps.Keys(w.Labels)), slices.Concat(cases, columns))
	return err
}
