package lab

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/limits"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/suggest"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// maxChartValues is how many values one chart can tell apart.
const maxChartValues = 4

// A chartSpec is a lab's headline chart, as it is written.
type chartSpec struct {
	yamltree.Position
	Type   string        `json:"type" jsonschema:"bars, line, time, threads, timeline or grid"`
	Values yamltree.List `json:"values,omitzero" jsonschema:"columns to draw, each by its value or heading; for time, observations that records keep over time"`
	Limit  string        `json:"limit,omitzero" jsonschema:"for bars, a column to mark on each bar"`
	Labels yamltree.List `json:"labels,omitzero" jsonschema:"columns to write beside each bar, or above each run"`
	Axis   string        `json:"axis,omitzero" jsonschema:"for line, the numeric axis of the matrix to draw along"`
	Cases  yamltree.List `json:"cases,omitzero" jsonschema:"the cases to draw; all by default"`

	Highlight yamltree.List `json:"highlight,omitzero" jsonschema:"the cases that make the lab's point, which stand out in the chart and the tables"`
}

// chartKeys lists the keys that each type of chart takes, besides type, cases and highlight.
var chartKeys = map[result.ChartType][]string{
	result.BarChart:    {"values", "limit", "labels"},
	result.LineChart:   {"values", "axis"},
	result.TimeChart:   {"values", "labels"},
	result.ThreadChart: {"labels"},
	result.GridChart:   {"values"},
}

// compileChart validates a lab's chart against its cases and columns.
func (lab *Lab) compileChart(spec *chartSpec) (*result.Chart, error) {
	if spec == nil {
		return nil, nil
	}
	chart := &result.Chart{Type: result.ChartType(spec.Type), Axis: spec.Axis, Cases: spec.Cases}
	if err := spec.validateKeys(); err != nil {
		return nil, err
	}
	if err := lab.validateCaseNames(spec.Cases); err != nil {
		return nil, yamltree.At(spec.Line("cases"), err)
	}
	if err := lab.validateCaseNames(spec.Highlight); err != nil {
		return nil, yamltree.At(spec.Line("highlight"), err)
	}
	var cases []*Case
	for _, c := range lab.Cases {
		c.Highlight = slices.Contains(spec.Highlight, c.Name)
		if len(spec.Cases) == 0 || slices.Contains(spec.Cases, c.Name) {
			cases = append(cases, c)
		}
	}

	var err error
	if chart.Type == result.TimeChart {
		chart.Values, err = spec.Values, validateSampled(spec.Values)
	} else {
		chart.Values, err = headingsOf(cases, spec.Values, chart.Type != result.GridChart)
	}
	if err != nil {
		return nil, yamltree.At(spec.Line("values"), err)
	}
	if chart.Labels, err = headingsOf(cases, spec.Labels, false); err != nil {
		return nil, yamltree.At(spec.Line("labels"), err)
	}
	if spec.Limit != "" {
		headings, err := headingsOf(cases, []string{spec.Limit}, true)
		if err != nil {
			return nil, yamltree.At(spec.Line("limit"), err)
		}
		chart.Limit = headings[0]
		sameUnit := func(value string) bool { return unitOf(cases, value) == unitOf(cases, chart.Limit) }
		if !slices.ContainsFunc(chart.Values, sameUnit) {
			return nil, yamltree.Errorf(spec.Line("limit"),
				"%q has another unit than the chart's values; give both columns the same unit", spec.Limit)
		}
	}
	if chart.Type == result.LineChart {
		if err := validateAxis(cases, spec.Axis); err != nil {
			return nil, yamltree.At(spec.Line("axis"), err)
		}
	}
	return chart, nil
}

func (spec *chartSpec) validateKeys() error {
	kind := result.ChartType(spec.Type)
	if err := suggest.OneOf("chart type", kind, result.ChartTypes...); err != nil {
		return yamltree.At(spec.Line("type"), err)
	}
	for _, key := range []string{"values", "limit", "labels", "axis"} {
		if spec.Has(key) && !slices.Contains(chartKeys[kind], key) {
			return yamltree.Errorf(spec.Line(key), "a chart of type %s takes no %s; remove it", kind, key)
		}
	}
	switch needsValues := kind == result.BarChart || kind == result.LineChart; {
	case needsValues && len(spec.Values) == 0:
		return yamltree.Errorf(spec.Line(), "the chart has no values; name a column of the table under values")
	case kind != result.GridChart && len(spec.Values) > maxChartValues:
		return yamltree.Errorf(spec.Line("values"), "a chart can show %d values; drop some", maxChartValues)
	case kind == result.LineChart && spec.Axis == "":
		return yamltree.Errorf(spec.Line(), "a line chart needs an axis; name one of the matrix, such as limits.memory")
	}
	return nil
}

func validateSampled(names []string) error {
	var sampled []string
	for _, m := range slices.Concat(metric.CgroupMetrics, metric.WorkloadMetrics) {
		if m.Sampled {
			sampled = append(sampled, m.Name)
		}
	}
	for _, name := range names {
		if !slices.Contains(sampled, name) {
			return fmt.Errorf("records do not keep %q over time; choose from %s", name, strings.Join(sampled, ", "))
		}
	}
	return nil
}

// headingsOf returns the headings of columns that are named by their values or their headings.
func headingsOf(cases []*Case, names []string, wantNumbers bool) ([]string, error) {
	columns := map[string]Column{}
	for _, c := range slices.Backward(cases) {
		for _, column := range c.Columns {
			columns[column.template.ExprOfAnyRow()], columns[column.template.Heading] = column, column
		}
	}
	var headings []string
	for _, name := range names {
		column, found := columns[name]
		switch {
		case !found:
			return nil, fmt.Errorf("the table has no column %q; add it there, or name one of %s",
				name, strings.Join(slices.Sorted(maps.Keys(columns)), ", "))
		case wantNumbers && !column.value.MayBeNumber():
			return nil, fmt.Errorf("%q is not a number; put it under labels, or use type: grid", name)
		}
		headings = append(headings, column.template.Heading)
	}
	return headings, nil
}

// unitOf returns the unit of the column with a heading.
func unitOf(cases []*Case, heading string) metric.Unit {
	for _, c := range cases {
		for _, column := range c.Columns {
			if column.template.Heading == heading {
				return column.template.Unit
			}
		}
	}
	return ""
}

func validateAxis(cases []*Case, axis string) error {
	var axes []string
	for _, c := range cases {
		axes = append(axes, c.Axes...)
		if text, has := c.Params[axis]; has {
			if _, _, isNumber := metric.ParseQuantity(axis, text, limits.IsSizeAxis(axis)); !isNumber {
				return fmt.Errorf("the axis %s has the value %q, which is not a number; use type: bars", axis, text)
			}
		}
	}
	if axes == nil {
		return errors.New("a line chart follows an axis of the matrix, and there is none; add one, or use type: bars")
	}
	return suggest.OneOf("axis", axis, slices.Compact(slices.Sorted(slices.Values(axes)))...)
}
