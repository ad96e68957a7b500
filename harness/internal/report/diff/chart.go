package diff

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/report"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/chart"
)

// A comparison is one numeric value of one case, on both sides of a diff.
type comparison struct {
	label         string
	before, after *report.Series
	inTable       bool
	// change is the size of the difference and its p-value, if it was tested. changed says that it is not noise.
	change  string
	changed bool
}

// maxDiffValues and maxDiffCases bound the chart of a diff.
const (
	maxDiffValues = 4
	maxDiffCases  = 8
)

// chart shows what changed: numbers as pairs of bars, and the rest in a grid. If nothing did, it shows the numbers of
// the labs' tables.
func (d *Diff) chart() chart.Chart {
	c := chart.Chart{Title: "Before and after", Subtitle: d.conclusions()[0]}
	grid, left := d.textChanges()
	if grid.Rows != nil {
		c.Parts = append(c.Parts, grid)
	}
	shown := slices.DeleteFunc(slices.Clone(d.charted), func(x *comparison) bool { return !x.changed })
	if len(shown) == 0 && grid.Rows == nil {
		shown = slices.DeleteFunc(slices.Clone(d.charted), func(x *comparison) bool { return !x.inTable })
	}

	var names []string
	parts := map[string]*chart.Bars{}
	hasWhiskers := false
	for _, x := range shown {
		name := cmp.Or(x.before.Heading, x.before.Expr)
		id := name + "\x00" + string(x.before.Unit)
		if parts[id] == nil && len(names) < maxDiffValues {
			names, parts[id] = append(names, id), &chart.Bars{Axis: chart.Axis{Label: name, Unit: x.before.Unit}}
		}
		if parts[id] == nil || len(parts[id].Groups) == maxDiffCases {
			left++
			continue
		}
		before, after := report.NewBar(x.before, chart.Gray), report.NewBar(x.after, chart.Blue)
		before.Series, after.Series = "before", "after"
		hasWhiskers = hasWhiskers || before.Low != before.High || after.Low != after.High
		parts[id].Groups = append(parts[id].Groups,
			chart.Group{Heading: chart.Heading{Name: x.label, Detail: x.change}, Bars: []chart.Bar{before, after}})
	}
	for _, id := range names {
		c.Parts = append(c.Parts, *parts[id])
	}
	if hasWhiskers {
		c.Notes = append(c.Notes, report.WhiskerNote)
	}
	c.Warning = strings.Join(d.totals.Incomplete, " ")
	if n := d.count(kindUndecided); n > 0 {
		c.Notes = append(c.Notes, fmt.Sprintf("Differences that could not be decided: %d.", n))
	}
	if left > 0 {
		c.Notes = append(c.Notes, fmt.Sprintf("Values that are not drawn: %d; choose with --lab and --case.", left))
	}
	return c
}

// textChanges returns the changes that bars cannot show, verdicts first, and the number that did not fit.
func (d *Diff) textChanges() (grid chart.Grid, left int) {
	grid.Columns = []string{"Before", "After"}
	for _, kinds := range [][]string{{kindVerdict, kindAdded}, {kindValue, kindUndecided, kindRemoved, kindCaution}} {
		for _, x := range d.differences {
			switch {
			case !slices.Contains(kinds, x.Kind) || x.drawnAsBars:
			case len(grid.Rows) == maxDiffCases:
				left++
			default:
				grid.Rows = append(grid.Rows, chart.GridRow{
					Heading: chart.Heading{Name: x.Label, Detail: x.What},
					Cells:   []chart.Cell{{Text: x.textA}, {Text: x.textB, Highlight: true}},
				})
			}
		}
	}
	return grid, left
}
