package lab

import (
	"cmp"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/lab/check"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/suggest"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// A Column is one column of the lab's table, compiled for a case.
type Column struct {
	template  result.Column
	value, of *check.Expr
}

// Eval returns the column's cell for one run. What was not measured stays empty.
func (c Column) Eval(values metric.Values) result.Column {
	cell := c.template
	cell.Value, _, _ = c.value.Eval(values)
	if c.of != nil {
		cell.Of, _, _ = c.of.Eval(values)
	}
	return cell
}

func (c *Case) checkedNames() []string {
	var names []string
	all := slices.Clone(c.Expect)
	for _, step := range c.Steps {
		all = append(all, step.Always...)
		if step.Until != nil {
			all = append(all, *step.Until)
		}
	}
	for _, e := range all {
		for _, read := range e.Check.Reads {
			name := read.Ref.String()
			if !slices.Contains(names, name) && read.Name != metric.Stdout && read.Name != metric.Stderr {
				names = append(names, name)
			}
		}
	}
	if names != nil {
		return names
	}
	if len(c.Containers) == 1 {
		return []string{metric.Outcome, metric.ExitCode, metric.MemoryPeak}
	}
	for _, container := range c.Containers {
		names = append(names, container.name+".outcome")
	}
	return names
}

func (c *Case) addColumn(declared columnSpec, table, row string) error {
	if declared.Value.text == "" {
		return yamltree.Errorf(declared.Line(), "the column has no value; add value: EXPRESSION")
	}
	if declared.Label != "" && declared.Heading != "" {
		return yamltree.Errorf(declared.Line("heading"), "the column has both a label and a heading; remove one")
	}
	declared.Heading = cmp.Or(declared.Label, declared.Heading)
	if row != "" {
		declared.Value.text = strings.ReplaceAll(declared.Value.text, result.RowVariable, row)
		declared.Of.text = strings.ReplaceAll(declared.Of.text, result.RowVariable, row)
	}
	if declared.Unit != "" {
		if err := suggest.OneOf("unit", declared.Unit, metric.Units...); err != nil {
			return yamltree.At(declared.Line("unit"), err)
		}
	}
	v := scope{steps: c.Steps}
	if len(c.Baselines) == 1 {
		v.base = c.Baselines[0]
	}
	value, err := check.Compile(declared.Value.text, c.lookupIn(v))
	if err != nil {
		return yamltree.At(declared.Value.line, err)
	}
	col := Column{
		value:    value,
		template: result.Column{Heading: declared.Heading, Expr: value.Text, Unit: declared.Unit},
	}
	col.template.Pin, col.template.Table, col.template.Row = declared.Pin, table, row
	col.template.Exact = !slices.ContainsFunc(value.Reads, func(r *check.Read) bool { return r.Type != metric.Exact })
	if value.IsSingleRead {
		read := value.Reads[0]
		col.template.Heading = cmp.Or(declared.Heading, c.heading(read))
		if row != "" {
			col.template.Heading = cmp.Or(declared.Heading, read.Heading)
		}
		col.template.Unit = cmp.Or(declared.Unit, read.Unit)
	}
	col.template.Heading = cmp.Or(col.template.Heading, col.template.ExprOfAnyRow())
	if declared.Of.text != "" {
		if col.of, err = check.Compile(declared.Of.text, c.lookupIn(v)); err != nil {
			return yamltree.At(declared.Of.line, err)
		}
	}
	c.require(value, v)
	if col.of != nil {
		c.require(col.of, v)
	}
	c.Columns = append(c.Columns, col)
	return nil
}

// heading names an observation, after the step and container that it is of.
func (c *Case) heading(read *check.Read) string {
	owner := read.Ref[:len(read.Ref)-1].String()
	if c.Cluster != nil {
		owner = ""
		for _, part := range read.Ref[:len(read.Ref)-1] {
			if part.Name != "conditions" && part.Name != "reasons" && part.Name != "reported" {
				owner = strings.TrimSpace(owner + " " + cmp.Or(strings.Join(part.Args, " "), part.Name))
			}
		}
	}
	if owner == "" || slices.Contains([]string{"host", "params", "reported"}, read.Ref[0].Name) {
		return read.Heading
	}
	return read.Heading + " (" + owner + ")"
}
