package lab

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

const twoCases = `version: 1
name: x
defaults: {workload: memhog, expect: [oom_kills == 0]}
matrix: {limits.memory: [64m, 128m]}
cases: [{name: a}, {name: b}]
`

func TestTablesAndChartsReachTheColumns(t *testing.T) {
	l, err := Parse("x.yaml", []byte(twoCases+`tables:
  - {title: First, cases: [a], columns: [{value: exit_code, pin: true}]}
  - {title: Second, rows: [app], columns: [{heading: Peak, value: $row.memory_peak}, outcome]}
chart: {type: line, values: [$row.memory_peak], axis: limits.memory}
`), Options{})
	if err != nil {
		t.Fatal(err)
	}
	columns := func(c *Case) (all []string) {
		for _, column := range c.Columns {
			cell := column.Eval(nil)
			all = append(all, fmt.Sprint(cell.Table, "|", cell.Row, "|", cell.Expr, "|", cell.Pin))
		}
		return all
	}
	second := []string{"Second|app|app.memory_peak|false", "Second|app|outcome|false"}
	if got := columns(l.Cases[0]); !slices.Equal(got, append([]string{"First||exit_code|true"}, second...)) {
		t.Errorf("a has %q", got)
	}
	if got := columns(l.Cases[len(l.Cases)-1]); !slices.Equal(got, second) {
		t.Errorf("b has %q", got)
	}
	if l.Chart.Type != result.LineChart || !slices.Equal(l.Chart.Values, []string{"Peak"}) {
		t.Errorf("the chart is %+v", l.Chart)
	}
}

func TestBadTablesAndChartsAreRefusedByLine(t *testing.T) {
	const table = "table: [memory_peak, outcome, pids]\n"
	for text, want := range map[string]string{
		table + "tables: [{columns: [outcome]}]":                          "x.yaml:7: the lab has both table and",
		"tables: [{cases: [a], columns: [outcome]}]":                      `x.yaml:6: the case "b" is in no table`,
		"tables: [{cases: [c], columns: [outcome]}]":                      `x.yaml:6: unknown case "c"`,
		"tables: [{columns: [outcome]}, {columns: [outcome]}]":            "another table has the title",
		"tables: [{title: A}]":                                            "the table has no columns",
		"tables: [{rows: [app, app], columns: [outcome]}]":                "rows has a name twice",
		"tables: [{rows: [db], columns: [$row.outcome]}]":                 "db",
		table + "chart: {type: pie}":                                      `x.yaml:7: unknown chart type "pie"`,
		table + "chart: {type: bars}":                                     "the chart has no values",
		table + "chart: {type: bars, values: [cpu_ms]}":                   `the table has no column "cpu_ms"; add it there`,
		table + "chart: {type: bars, values: [outcome]}":                  `"outcome" is not a number`,
		table + "chart: {type: bars, values: [memory_peak], limit: x}":    `the table has no column "x"`,
		table + "chart: {type: grid, axis: limits.memory}":                "a chart of type grid takes no axis",
		table + "chart: {type: grid, cases: [c]}":                         `unknown case "c"`,
		table + "chart: {type: line, values: [memory_peak]}":              "a line chart needs an axis",
		table + "chart: {type: line, values: [memory_peak], axis: cpu}":   `unknown axis "cpu"`,
		table + "chart: {type: time, values: [memory_peak]}":              `records do not keep "memory_peak" over time`,
		table + "chart: {type: bars, values: [pids], limit: memory_peak}": "has another unit",
	} {
		_, err := Parse("x.yaml", []byte(twoCases+text), Options{})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
