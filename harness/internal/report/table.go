package report

import (
	"regexp"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// A table is the rows of a lab that have the same axes and the same columns. tablesOf builds it with a row for each
// case on each host, fold merges the rows that agree, and layOut turns it into text.
type table struct {
	title string
	// keys tell the rows apart. The first is the case.
	keys    []key
	columns []result.Column
	rows    []*tableRow
	// folded holds the keys that were removed because all their values agree.
	folded []foldedKey
	// leftOut holds the emulated runs that a native run stands in for.
	leftOut []member
	// isKeyColumn is set for the table of a chart, which has only some of the lab's columns. It says which of those
	// name a row, and so may differ between rows that agree.
	isKeyColumn func(result.Column) bool
}

// A tableRow is one row of a table.
type tableRow struct {
	// labels holds the row's values of each key. A key has several values in a folded row.
	labels  [][]string
	members []member
}

// A member is the runs of one case on one host, as a table shows them.
type member struct {
	*Row
	// subject is the pod or container that the values are about, in a table that has a row for each.
	subject string
	// cells has the values of each of the table's columns. A column that was not measured has none.
	cells []*Series
}

// A columnFilter says whether to show a column, and the title of the table that it goes in.
type columnFilter func(result.Column) (title string, show bool)

// asTheLabSays puts every column in the table that the lab declared it in.
func asTheLabSays(c result.Column) (string, bool) { return c.Table, true }

// tablesOf returns the tables of the rows that were not skipped. Cases with other axes would leave holes in a table,
// so each set of axes gets its own.
func tablesOf(rows []*Row, filter columnFilter) []*table {
	type tableID struct{ title, axes string }
	var ids []tableID
	members := map[tableID][]member{}
	for _, w := range rows {
		if w.OverallVerdict() == result.Skip {
			continue
		}
		titles, byTitle := w.members(filter)
		for _, title := range titles {
			id := tableID{title, strings.Join(w.Axes, separator)}
			if members[id] == nil {
				ids = append(ids, id)
			}
			members[id] = append(members[id], byTitle[title]...)
		}
	}
	var tables []*table
	for _, id := range ids {
		tables = append(tables, newTable(id.title, members[id]))
	}
	return tables
}

// members sorts a row's values by their table and their subject. A row that has no values, because it ended in
// error, still gets a member in the table without a title.
func (w *Row) members(filter columnFilter) (titles []string, byTitle map[string][]member) {
	byTitle = map[string][]member{}
	for _, s := range w.Columns {
		title, show := filter(s.Column)
		if !show {
			continue
		}
		if byTitle[title] == nil {
			titles = append(titles, title)
		}
		i := slices.IndexFunc(byTitle[title], func(m member) bool { return m.subject == s.Row })
		if i < 0 {
			i, byTitle[title] = len(byTitle[title]), append(byTitle[title], member{Row: w, subject: s.Row})
		}
		byTitle[title][i].cells = append(byTitle[title][i].cells, s)
	}
	if titles == nil {
		return []string{""}, map[string][]member{"": {{Row: w}}}
	}
	return titles, byTitle
}

// newTable lines the members' values up in columns, and gives each member a row.
func newTable(title string, members []member) *table {
	t := &table{title: title}
	for _, m := range members {
		t.columns = mergeColumns(t.columns, m.cells, sameColumnOfAnyRow)
	}
	for i, m := range members {
		members[i].cells = make([]*Series, len(t.columns))
		for j, c := range t.columns {
			members[i].cells[j] = &Series{Column: c}
			if at := slices.IndexFunc(m.cells,
				func(s *Series) bool { return sameColumnOfAnyRow(s.Column, c) }); at >= 0 {
				members[i].cells[j] = m.cells[at]
			}
		}
	}
	t.addKeys(members)
	return t
}

// mergeColumns adds the columns that are new, each after the one that it follows in the lab.
func mergeColumns(columns []result.Column, more []*Series, same func(a, b result.Column) bool) []result.Column {
	next := 0
	for _, s := range more {
		i := slices.IndexFunc(columns, func(c result.Column) bool { return same(c, s.Column) })
		if i < 0 {
			i, columns = next, slices.Insert(columns, next, s.Column)
		}
		next = i + 1
	}
	return columns
}

// ColumnsOf returns the columns that any of the rows has, in the lab's order.
func ColumnsOf(rows []*Row) []result.Column {
	var columns []result.Column
	for _, w := range rows {
		columns = mergeColumns(columns, w.Columns, sameColumn)
	}
	return columns
}

func sameColumn(a, b result.Column) bool {
	return a.Heading == b.Heading && a.Expr == b.Expr && a.Table == b.Table && a.Row == b.Row
}

func sameColumnOfAnyRow(a, b result.Column) bool {
	return a.Heading == b.Heading && (a.Expr == b.Expr || a.ExprOfAnyRow() == b.ExprOfAnyRow())
}

var word = regexp.MustCompile(`\w+`)

// IsTiming reports whether a column depends on the speed of the host, which makes it unreliable under emulation.
func IsTiming(c result.Column) bool {
	if c.Exact {
		return false
	}
	isDuration := func(unit metric.Unit) bool { return unit == metric.Milliseconds || unit == metric.Microseconds }
	return isDuration(c.Unit) || slices.ContainsFunc(word.FindAllString(c.Expr, -1), func(name string) bool {
		m, _ := metric.Describe(name)
		return m.TimingSensitive || m.Type != metric.Exact && isDuration(m.Unit)
	})
}

func (t *table) hasTimings() bool { return slices.ContainsFunc(t.columns, IsTiming) }

// members returns the members of every row.
func (t *table) members() []member {
	var all []member
	for _, r := range t.rows {
		all = append(all, r.members...)
	}
	return all
}

// merged returns the values of a column over all of the row's runs.
func (r *tableRow) merged(column int) *Series {
	if len(r.members) == 1 {
		return r.members[0].cells[column]
	}
	all := &Series{Column: r.members[0].cells[column].Column}
	for _, m := range r.members {
		all.Values = append(all.Values, m.cells[column].Values...)
		all.totals = append(all.totals, m.cells[column].totals...)
	}
	return all
}

// text returns what a column shows in the row, and the legend that explains it.
func (r *tableRow) text(column int) (text, legend string) {
	if r.differs(column) {
		return r.merged(column).foldedText()
	}
	return r.members[0].cells[column].cellText()
}

// differs reports whether the members of a folded row have different texts in a column.
func (r *tableRow) differs(column int) bool {
	text, _ := r.members[0].cells[column].cellText()
	return slices.ContainsFunc(r.members[1:], func(m member) bool {
		other, _ := m.cells[column].cellText()
		return other != text
	})
}

// verdictText says how the row's runs went. The members of a folded row all have the same verdict.
func (r *tableRow) verdictText() string {
	w := r.members[0].Row
	text := w.verdictText()
	if len(r.members) > 1 {
		text = string(w.OverallVerdict())
	}
	if w.hasCaution() {
		text += ", with a caution"
	}
	return text
}

// isHighlighted reports whether the row makes its lab's point. One that shows a known bug always does.
func (r *tableRow) isHighlighted() bool {
	return r.members[0].highlighted || r.members[0].issue() != ""
}

// isPlain reports whether the row's verdict needs no mention.
func (r *tableRow) isPlain() bool { return r.members[0].isPlain() }
