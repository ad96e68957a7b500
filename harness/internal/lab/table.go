package lab

import (
	"cmp"
	"maps"
	"slices"

	"github.com/cgrouplab/cgrouplab/harness/internal/suggest"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// The limits on a lab's tables.
const (
	maxTables = 32
	maxRows   = 64
	// maxCells bounds the columns of all cases together, since each is compiled.
	maxCells = 1_000_000
)

// A tableSpec is one of a lab's tables, as it is written.
type tableSpec struct {
	yamltree.Position
	Title   string        `json:"title,omitzero" jsonschema:"a line above the table"`
	Cases   yamltree.List `json:"cases,omitzero" jsonschema:"the cases in the table; all by default"`
	Rows    yamltree.List `json:"rows,omitzero" jsonschema:"pods or containers that each get a row; a column names them as $row"`
	Columns []columnSpec  `json:"columns" jsonschema:"columns, as under table"`
}

func (t tableSpec) includes(c *Case) bool {
	return len(t.Cases) == 0 || slices.Contains(t.Cases, c.Name)
}

// compileTables gives each case its columns. In a lab without a table, those are what its checks read.
func (lab *Lab) compileTables(f *labSpec) error {
	switch {
	case f.Table != nil && f.Tables != nil:
		return yamltree.Errorf(f.Line("tables"), "the lab has both table and tables; move table's columns under tables")
	case len(f.Tables) > maxTables:
		return yamltree.Errorf(f.Line("tables"), "the lab has more than %d tables; split it", maxTables)
	case len(f.Table) > 0:
		return lab.compileTable(tableSpec{Columns: f.Table})
	case len(f.Tables) == 0:
		for _, c := range lab.Cases {
			for _, text := range c.checkedNames() {
				// A name that is no expression by itself is left out.
				_ = c.addColumn(columnSpec{Value: expression{text: text}}, "", "")
			}
		}
		return nil
	}
	if err := lab.validateTables(f); err != nil {
		return err
	}
	for _, table := range f.Tables {
		lab.Tables = append(lab.Tables, table.Title)
		if err := lab.compileTable(table); err != nil {
			return err
		}
	}
	return nil
}

func (lab *Lab) validateTables(f *labSpec) error {
	titles, cells := map[string]bool{}, 0
	for _, table := range f.Tables {
		cells += len(lab.Cases) * max(len(table.Rows), 1) * len(table.Columns)
		switch {
		case len(table.Columns) == 0:
			return yamltree.Errorf(table.Line(), "the table has no columns; list them under columns")
		case titles[table.Title]:
			return yamltree.Errorf(table.Line("title"), "another table has the title %q too; give each its own",
				table.Title)
		case len(table.Rows) > maxRows || cells > maxCells:
			return yamltree.Errorf(table.Line("rows"),
				"a table may have %d rows for a case, and a lab %d cells; drop some", maxRows, maxCells)
		case slices.Contains(table.Rows, "") ||
			len(slices.Compact(slices.Sorted(slices.Values(table.Rows)))) < len(table.Rows):
			return yamltree.Errorf(table.Line("rows"), "rows has a name twice, or an empty one; remove it")
		}
		titles[table.Title] = true
		if err := lab.validateCaseNames(table.Cases); err != nil {
			return yamltree.At(table.Line("cases"), err)
		}
	}
	for _, c := range lab.Cases {
		if !slices.ContainsFunc(f.Tables, func(table tableSpec) bool { return table.includes(c) }) {
			return yamltree.Errorf(f.Line("tables"), "the case %q is in no table; add it to the cases of one", c.Name)
		}
	}
	return nil
}

func (lab *Lab) validateCaseNames(names []string) error {
	for _, name := range names {
		if lab.byName[name] == nil {
			return suggest.Unknown("case", name, slices.Sorted(maps.Keys(lab.byName)))
		}
	}
	return nil
}

// compileTable adds a table's columns to its cases. A column must apply to at least one case. In
// the others it stays empty.
func (lab *Lab) compileTable(table tableSpec) error {
	rows := table.Rows
	if len(rows) == 0 {
		rows = []string{""}
	}
	for _, row := range rows {
		for _, column := range table.Columns {
			var firstErr error
			applies := false
			for _, c := range lab.Cases {
				if table.includes(c) {
					err := c.addColumn(column, table.Title, row)
					firstErr, applies = cmp.Or(firstErr, err), applies || err == nil
				}
			}
			if !applies {
				return firstErr
			}
		}
	}
	return nil
}
