package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// axisColumns maps a matrix axis to the column that shows its observed value. If the table has that column, it replaces
// the axis.
var axisColumns = map[string]string{
	"go":              "go_version",
	"limits.cgroupns": "cgroupns",
	"needs.cgroup":    "host.cgroup",
	"needs.engine":    "host.engine",
	"needs.driver":    "host.driver",
	"needs.rootless":  "host.rootless",
}

// hostKeys are the facts that tell hosts apart, the most important first. The first three are shown wherever they vary,
// or a reader might attribute to cgroup v2 what is due to emulation.
var hostKeys = []struct {
	heading string
	text    func(*result.Host) string
}{
	{"cgroup", func(h *result.Host) string { return string(h.Cgroup) }},
	{"Engine", func(h *result.Host) string { return h.Engine }},
	{"Timing", func(h *result.Host) string {
		if h.Emulated {
			return "emulated"
		}
		return "native"
	}},
	{"Node", func(h *result.Host) string { return h.Node }},
	{"Kubernetes", func(h *result.Host) string { return h.KubeVersion }},
	{"Runtime", func(h *result.Host) string { return h.Runtime + " " + h.RuntimeVersion }},
	{"Driver", func(h *result.Host) string { return h.Driver }},
	{"Host", func(h *result.Host) string { return h.Spec }},
	{"Engine version", func(h *result.Host) string { return h.EngineVersion }},
	{"Kernel", func(h *result.Host) string { return h.Kernel }},
	{"Setup", func(h *result.Host) string { return fmt.Sprint(*h) }},
}

// fieldsOf returns the case, then enough keys to tell every row apart, then the
// measures.
func fieldsOf(rows []*row, legends map[string]bool) []field {
	keyOf := func(title string, text func(*row) string) field {
		f := field{Heading: render.Heading{Text: title}, key: true, texts: make([]string, len(rows))}
		for i, w := range rows {
			f.texts[i] = text(w)
		}
		return f
	}
	keys := []field{keyOf("Case", func(w *row) string { return w.name })}
	var named, measures []field
	axes, shown := rows[0].axes, map[string]bool{}
	for _, c := range columnsOf(rows) {
		f := measure(rows, c, legends)
		axis := slices.IndexFunc(axes, func(axis string) bool { return axisColumns[axis] == c.Expr })
		if axis >= 0 && isBijective(f, rows, axis) {
			f.key, shown[axes[axis]] = true, true
		}
		_, isHost := metric.Find(strings.TrimPrefix(c.Expr, "host."), metric.HostMetrics)
		if f.key || isHost && strings.HasPrefix(c.Expr, "host.") {
			f.key, f.Right, named = true, false, append(named, f)
		} else {
			measures = append(measures, f)
		}
	}
	for i, axis := range axes {
		if !shown[axis] {
			keys = append(keys, keyOf(axisHeading(axis), func(w *row) string { return w.values[i] }))
		}
	}

	// The lab's own keys come last, which is where a pivot looks for them.
	count := len(distinct(slices.Concat(keys, named), len(rows)))
	for i, fact := range hostKeys {
		f := keyOf(fact.heading, func(w *row) string { return fact.text(w.host) })
		titled := func(other field) bool { return other.Text == f.Text }
		alwaysShown := i < 3 && f.varies() && !slices.ContainsFunc(slices.Concat(keys, named), titled)
		if n := len(distinct(slices.Concat(keys, named, []field{f}), len(rows))); n > count || alwaysShown {
			keys, count = append(keys, f), n
		}
	}
	if slices.ContainsFunc(rows, func(w *row) bool { return w.imageLabel != "" }) {
		keys = append(keys, keyOf("Image", func(w *row) string { return shortDigests(w.images) }))
	}
	return slices.Concat(keys, named, measures)
}

// isBijective reports whether a column has one text for each value of an axis, and
// the reverse. If not, what was seen is not what was asked, and both are shown.
func isBijective(f field, rows []*row, axis int) bool {
	seen, asked := map[string]string{}, map[string]string{}
	for i, w := range rows {
		value, text := w.values[axis], f.texts[i]
		if other, ok := seen[value]; ok && other != text {
			return false
		}
		if other, ok := asked[text]; ok && other != value {
			return false
		}
		seen[value], asked[text] = text, value
	}
	return true
}

func axisHeading(axis string) string {
	o, ok := metric.Find(strings.TrimPrefix(axisColumns[axis], "host."), metric.HostMetrics, metric.ContainerMetrics,
		metric.WorkloadMetrics)
	if ok {
		return o.Heading
	}
	for _, prefix := range []string{"limits.", "needs.", "env."} {
		axis = strings.TrimPrefix(axis, prefix)
	}
	return axis
}

// columnsOf returns the columns that any of the rows has, in the lab's order.
func columnsOf(rows []*row) []result.Column {
	var columns []result.Column
	for _, w := range rows {
		next := 0
		for _, s := range w.columns {
			i := slices.IndexFunc(columns, s.is)
			if i < 0 {
				i, columns = next, slices.Insert(columns, next, s.Column)
			}
			next = i + 1
		}
	}
	return columns
}

func (s *series) is(c result.Column) bool { return s.Heading == c.Heading && s.Expr == c.Expr }

func measure(rows []*row, c result.Column, legends map[string]bool) field {
	f := field{Heading: render.Heading{Text: c.Heading}, texts: slices.Repeat([]string{render.Missing}, len(rows))}
	for i, w := range rows {
		if j := slices.IndexFunc(w.columns, func(s *series) bool { return s.is(c) }); j >= 0 {
			var legend string
			f.texts[i], legend = w.columns[j].summarise()
			if legend != "" {
				legends[legend] = true
			}
			f.Right = f.Right || slices.ContainsFunc(w.columns[j].values, func(v metric.Value) bool {
				return v.Kind() == metric.Number
			})
		}
	}
	return f
}
