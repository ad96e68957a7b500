package report

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// A key is a column that tells a table's rows apart.
type key struct {
	heading string
	folding folding
	// axis is the matrix axis that it shows, if it shows one.
	axis string
	// fact is the host's fact that it shows, if it shows one.
	fact string
	// pinned keeps it in the table even if it never varies.
	pinned bool
	// isSubject says that it names the pod or container of each row.
	isSubject bool
}

// A folding says when rows that differ only in one key may become one row.
type folding int

const (
	foldNever folding = iota
	// foldIdentical is for an axis that the lab varies on purpose, where a small difference may be the finding.
	foldIdentical
	// foldSimilar is for hosts. Their noisy values always differ a little.
	foldSimilar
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

// The facts that a table treats in their own way.
const (
	factCgroup = "host.cgroup"
	factEngine = "host.engine"
	factNode   = "host.node"
	factTiming = "host.emulated"
)

// hostKeys are the facts that tell hosts apart, the most important first.
var hostKeys = []struct {
	heading, fact string
	text          func(*result.Host) string
}{
	{"cgroup", factCgroup, func(h *result.Host) string { return string(h.Cgroup) }},
	{"Engine", factEngine, func(h *result.Host) string { return h.Engine }},
	{"Timing", factTiming, func(h *result.Host) string {
		if h.Emulated {
			return "emulated"
		}
		return "native"
	}},
	{"Node", factNode, func(h *result.Host) string { return h.Node }},
	{"Kubernetes", "host.kube_version", func(h *result.Host) string { return h.KubeVersion }},
	{"Runtime", "host.runtime", func(h *result.Host) string { return h.Runtime + " " + h.RuntimeVersion }},
	{"Driver", "host.driver", func(h *result.Host) string { return h.Driver }},
	{"Host", "host.spec", func(h *result.Host) string { return h.Spec }},
	{"Engine version", "host.engine_version", func(h *result.Host) string { return h.EngineVersion }},
	{"Kernel", "host.kernel", func(h *result.Host) string { return h.Kernel }},
	{"CPUs", "host.cpus", func(h *result.Host) string { return fmt.Sprint(h.CPUs) }},
	{"Architecture", "host.arch", func(h *result.Host) string { return h.Arch }},
	{"Rootless", "host.rootless", func(h *result.Host) string {
		return render.Human(metric.Bool(h.Rootless), "", true)
	}},
	{"Setup", "host", func(h *result.Host) string { return fmt.Sprintf("%.3x", sha256.Sum256([]byte(h.Key()))) }},
}

// A keyColumn is a key with its text for each member.
type keyColumn struct {
	key
	texts []string
}

func newKeyColumn(k key, members []member, text func(member) string) keyColumn {
	c := keyColumn{k, make([]string, len(members))}
	for i, m := range members {
		c.texts[i] = text(m)
	}
	return c
}

func varies(texts []string) bool {
	return slices.ContainsFunc(texts, func(text string) bool { return text != texts[0] })
}

// addKeys gives the table enough keys to tell its members apart, and a row for each member.
func (t *table) addKeys(members []member) {
	named := t.takeKeyColumns(members)
	keys := []keyColumn{newKeyColumn(key{heading: "Case"}, members, func(m member) string { return m.label })}
	if slices.ContainsFunc(members, func(m member) bool { return m.subject != "" }) {
		heading := "Container"
		if strings.Contains(t.columns[0].Expr, "pod(") {
			heading = "Pod"
		}
		keys = append(keys,
			newKeyColumn(key{heading: heading, isSubject: true}, members, func(m member) string { return m.subject }))
	}
	for i, axis := range members[0].Axes {
		if !slices.ContainsFunc(named, func(c keyColumn) bool { return c.axis == axis }) {
			keys = append(keys, newKeyColumn(newKey(axisHeading(axis), axis, axisColumns[axis]), members,
				func(m member) string { return m.Values[i] }))
		}
	}
	keys = append(keys, t.hostKeyColumns(members, slices.Concat(keys, named))...)
	if slices.ContainsFunc(members, func(m member) bool { return m.imageLabel != "" }) {
		keys = append(keys,
			newKeyColumn(key{heading: "Image"}, members, func(m member) string { return ShortDigests(m.Images) }))
	}

	// The lab's own keys come last, which is where a pivot looks for them.
	keys = append(keys, named...)
	for _, c := range keys {
		t.keys = append(t.keys, c.key)
	}
	for i, m := range members {
		r := &tableRow{members: []member{m}}
		for _, c := range keys {
			r.labels = append(r.labels, c.texts[i:i+1:i+1])
		}
		t.rows = append(t.rows, r)
	}
}

// newKey returns the key of a matrix axis, of an expression such as host.cgroup, or of both.
func newKey(heading, axis, expr string) key {
	k := key{heading: heading, axis: axis, folding: foldIdentical}
	if strings.HasPrefix(expr, "host") {
		k.fact, k.folding = expr, foldSimilar
	}
	if expr == factNode || expr == factTiming {
		k.folding = foldNever
	}
	return k
}

// isHostFact reports whether a column shows nothing but a fact of the host.
func isHostFact(c result.Column) bool {
	name, ofHost := strings.CutPrefix(c.Expr, "host.")
	_, isFact := metric.Find(name, metric.HostMetrics)
	return ofHost && isFact
}

// takeKeyColumns removes the columns that show an axis or a host's fact, and returns them as keys.
func (t *table) takeKeyColumns(members []member) []keyColumn {
	var keys []keyColumn
	for j := 0; j < len(t.columns); {
		c, axes := t.columns[j], members[0].Axes
		axis := slices.IndexFunc(axes, func(axis string) bool { return axisColumns[axis] == c.Expr })
		if axis < 0 && !isHostFact(c) {
			j++
			continue
		}
		column := newKeyColumn(newKey(c.Heading, "", c.Expr), members, func(m member) string {
			text, _ := m.cells[j].cellText()
			return text
		})
		if axis >= 0 && isBijective(column.texts, members, axis) {
			column.axis = axes[axis]
		} else if !isHostFact(c) {
			j++
			continue
		}
		if c.Pin {
			column.folding, column.pinned = foldNever, true
		}
		keys, t.columns = append(keys, column), slices.Delete(t.columns, j, j+1)
		for i := range members {
			members[i].cells = slices.Delete(members[i].cells, j, j+1)
		}
	}
	return keys
}

// hostKeyColumns returns the facts that tell apart members which the other keys do not. The cgroup version and the
// engine are shown wherever they vary. So is emulation in a table of timings, or a reader might attribute to cgroup v2
// what is due to emulation.
func (t *table) hostKeyColumns(members []member, others []keyColumn) []keyColumn {
	var added []keyColumn
	count := countDistinct(others)
	for _, h := range hostKeys {
		c := newKeyColumn(newKey(h.heading, "", h.fact), members, func(m member) string { return h.text(m.Host) })
		if !varies(c.texts) || slices.ContainsFunc(others, func(o keyColumn) bool { return o.fact == c.fact }) ||
			c.fact == factTiming && !t.hasTimings() {
			continue
		}
		n := countDistinct(slices.Concat(others, added, []keyColumn{c}))
		if n > count || c.fact == factCgroup || c.fact == factEngine || c.fact == factTiming {
			added, count = append(added, c), n
		}
	}
	return added
}

// countDistinct returns how many different combinations of the keys there are.
func countDistinct(keys []keyColumn) int {
	seen := map[string]bool{}
	for i := range keys[0].texts {
		var combination strings.Builder
		for _, c := range keys {
			combination.WriteString(c.texts[i] + separator)
		}
		seen[combination.String()] = true
	}
	return len(seen)
}

// isBijective reports whether a column has one text for each value of an axis, and the reverse. If not, what was
// observed is not what the lab asked for, and the table shows both.
func isBijective(texts []string, members []member, axis int) bool {
	seen, asked := map[string]string{}, map[string]string{}
	for i, m := range members {
		value, text := m.Values[axis], texts[i]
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

// valuesOf returns the different values of a key in a table, as they first appear.
func (t *table) valuesOf(k int) []string {
	var values []string
	seen := map[string]bool{}
	for _, r := range t.rows {
		for _, value := range r.labels[k] {
			if !seen[value] {
				seen[value], values = true, append(values, value)
			}
		}
	}
	return values
}

// describe names values of a key for a sentence, as in "cgroup v1 and v2".
func (k key) describe(values []string) string {
	switch {
	case len(values) > maxDistinct:
		return fmt.Sprintf("all %d values of %s", len(values), k.heading)
	case k.fact == factEngine:
		names := make([]string, len(values))
		for i, value := range values {
			names[i] = engineName(value)
		}
		return render.List(names)
	case k.fact == factTiming:
		return render.List(values)
	case axisColumns[k.axis] == metric.CgroupNS:
		return render.List(values) + " " + midSentence(k.heading)
	}
	return midSentence(k.heading) + " " + render.List(values)
}

// engineName returns an engine's name as its makers write it.
func engineName(engine string) string {
	if engine == "docker" {
		return "Docker"
	}
	return engine
}
