package explain

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/finding"
	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
)

const unknown = "unknown"

func (c *Container) label() string {
	if c.Role == "" {
		return c.Name
	}
	return c.Name + " (" + c.Role + ")"
}

// fileName returns the name of a cgroup file on the node, or both names.
func (n Node) fileName(v1, v2 string) string {
	switch n.Cgroup {
	case cgroup.V1:
		return v1
	case cgroup.V2:
		return v2
	}
	return v1 + ", " + v2
}

// rows returns a table with a column for each container, and the figures that the kernel's files will hold. It leaves
// out a row in which nothing is known.
func (e *Explanation) rows(w *Workload, full bool) (rows [][]string) {
	row := func(label string, cell func(*Container) string) {
		cells := []string{label}
		for _, c := range w.containers {
			cells = append(cells, cell(c))
		}
		isKnown := func(text string) bool { return text != "" && text != unknown }
		if rows == nil || slices.ContainsFunc(cells[1:], isKnown) {
			rows = append(rows, cells)
		}
	}
	value := func(label string, of func(*Container) metric.Value) {
		row(label, func(c *Container) string { return cmp.Or(of(c).String(), unknown) })
	}
	node := e.node
	if w.ByOperator {
		row("At", (*Container).label)
	} else {
		row("Container", (*Container).label)
	}
	value(node.fileName("memory.limit_in_bytes", "memory.max"), func(c *Container) metric.Value { return c.MemoryMax })
	value(node.fileName("swap allowed", "memory.swap.max"), func(c *Container) metric.Value { return c.SwapMax })
	value("memory.oom.group", func(c *Container) metric.Value { return c.OOMGroup })
	row(node.fileName("cpu.cfs_quota_us", "cpu.max quota"), (*Container).quotaText)
	value(node.fileName("cpu.cfs_period_us", "cpu.max period"), func(c *Container) metric.Value { return c.Period })
	if node.Cgroup != cgroup.V2 {
		value("cpu.shares", func(c *Container) metric.Value { return c.Shares })
	}
	if node.Cgroup != cgroup.V1 {
		row("cpu.weight", func(c *Container) string {
			if either := node.weights(int64(c.Shares.Float())); c.Weight.IsZero() && !c.Shares.IsZero() {
				return fmt.Sprintf("%s or %s", either[0], either[1])
			}
			return cmp.Or(c.Weight.String(), unknown)
		})
	}
	value("oom_score_adj", func(c *Container) metric.Value { return c.OOMScoreAdj })

	others := map[string][]string{}
	for _, c := range w.containers {
		maps.Copy(others, c.OtherLimits)
	}
	for _, name := range slices.Sorted(maps.Keys(others)) {
		row(name, func(c *Container) string { return render.Printable(strings.Join(c.OtherLimits[name], ", ")) })
	}
	for _, version := range goVersions {
		row("GOMAXPROCS, Go "+version.Minor(), func(c *Container) string {
			if !c.showsGo(full) {
				return ""
			}
			return cmp.Or(c.GoMaxProcs[version.Minor()].String(), unknown)
		})
	}
	row("JVM collector", func(c *Container) string { return c.Collector })
	row("time to start", func(c *Container) string {
		if c.TimeToStart == nil {
			return ""
		}
		return fmt.Sprintf("%d to %d s", c.TimeToStart.Earliest, c.TimeToStart.Latest)
	})
	for _, kind := range []string{"startup", "readiness", "liveness"} {
		row(kind+" acts after", func(c *Container) string { return c.probeText(kind) })
	}
	return rows
}

func (c *Container) showsGo(full bool) bool { return c.isGo || full && !c.isNotGo }

func (c *Container) quotaText() string {
	if !c.exactQuota.IsZero() {
		return fmt.Sprintf("%s or %s", c.exactQuota, c.systemdQuota)
	}
	return cmp.Or(c.Quota.String(), unknown)
}

func (c *Container) probeText(kind string) string {
	for _, p := range c.Probes {
		if p.Kind == kind {
			return fmt.Sprintf("%d to %d s; %d if it hangs", p.Earliest, p.Latest, p.IfHung)
		}
	}
	return ""
}

// flagHints says which flags would decide the values that the tables lack.
func (e *Explanation) flagHints(full bool) []string {
	node := e.node
	adds := map[string][]string{}
	add := func(flag, what string, isMissing bool) {
		if isMissing && !slices.Contains(adds[flag], what) {
			adds[flag] = append(adds[flag], what)
		}
	}
	rounds := ""
	for w, c := range e.containers() {
		if w.ByOperator {
			continue
		}
		add("--full", "GOMAXPROCS", node.CPUs > 0 && !c.isNotGo && !c.showsGo(full))
		lacksProcs := c.showsGo(full) && len(c.GoMaxProcs) < len(goVersions)
		add("--cgroup", "the swap limit", node.Cgroup == "" && c.SwapMax.IsZero())
		add("--cgroup", "the GOMAXPROCS of Go 1.25", node.Cgroup == "" && lacksProcs && len(c.GoMaxProcs) > 0)
		add("--node-cpus", "GOMAXPROCS", node.CPUs == 0 && lacksProcs && len(c.GoMaxProcs) == 0 && !c.envFrom)
		add("--node-memory", "oom_score_adj", node.Memory == 0 && c.OOMScoreAdj.IsZero() && w.QoS != "")
		add("--runtime", "cpu.weight", node.Cgroup != cgroup.V1 && c.Weight.IsZero() && !c.Shares.IsZero())
		add("--runtime", "the CPU quota", !c.exactQuota.IsZero())
		if node.Driver == "" && !c.systemdQuota.IsZero() {
			rounds = fmt.Sprintf("With the systemd driver, runc 1.3.2 and later round a quota of %s up to %s; "+
				"give --driver.", c.Quota, c.systemdQuota)
		}
	}
	var parts, hints []string
	for _, flag := range slices.Sorted(maps.Keys(adds)) {
		parts = append(parts, flag+" for "+render.List(adds[flag]))
	}
	if parts != nil {
		hints = append(hints, "Some values depend on the node. Give "+strings.Join(parts, "; ")+".")
	}
	if rounds != "" {
		hints = append(hints, rounds)
	}
	return hints
}

// overviewRows returns a table with a row for each container.
func (e *Explanation) overviewRows() [][]string {
	rows := [][]string{{"Workload", "Container", "Class", "Memory limit", "CPU limit", "Warnings", "Where"}}
	for w, c := range e.containers() {
		class, memory, cpu := w.QoS, render.Human(c.MemoryMax, metric.Bytes, false), c.cpuText()
		if w.ByOperator {
			class = "by an operator"
			memory = cmp.Or(strings.Join(c.OtherLimits["limits.memory"], ""), render.Missing)
			cpu = cmp.Or(strings.Join(c.OtherLimits["limits.cpu"], ""), render.Missing)
		}
		name, warnings := c.label(), ""
		if c.Name == w.Name && len(w.containers) == 1 {
			name = "" // it would say nothing new
		}
		if len(c.Warnings) > 0 {
			warnings = fmt.Sprint(len(c.Warnings))
		}
		where := cmp.Or(w.RenderedFrom, e.place(c.File, c.Line))
		rows = append(rows, []string{w.title(), name, class, memory, cpu, warnings, where})
	}
	return withoutEmptyColumns(rows) // Compose services have neither containers of other names nor classes
}

// adviceRows returns a table with the number of places at which each rule has advice.
func (e *Explanation) adviceRows() [][]string {
	places := map[finding.Name]map[finding.Place]bool{}
	first := map[finding.Name]finding.Place{}
	for _, c := range e.containers() {
		for _, f := range c.Advice {
			if places[f.Rule] == nil {
				places[f.Rule], first[f.Rule] = map[finding.Place]bool{}, f.Place
			}
			places[f.Rule][f.Place] = true
		}
	}
	rows := [][]string{{"Rule", "Places", "The first"}}
	for _, rule := range slices.Sorted(maps.Keys(places)) {
		rows = append(rows,
			[]string{string(rule), fmt.Sprint(len(places[rule])),
				fmt.Sprintf("%s:%d", first[rule].File, first[rule].Line)})
	}
	return rows
}

func withoutEmptyColumns(rows [][]string) [][]string {
	for column := len(rows[0]) - 1; column > 0; column-- {
		if !slices.ContainsFunc(rows[1:], func(row []string) bool { return row[column] != "" }) {
			for i := range rows {
				rows[i] = slices.Delete(rows[i], column, column+1)
			}
		}
	}
	return rows
}

func (c *Container) cpuText() string {
	quota := cmp.Or(c.Quota, c.exactQuota)
	if quota.IsZero() || quota == metric.Unlimited {
		return cmp.Or(quota.String(), unknown)
	}
	return fmt.Sprintf("%.0fm", 1000*quota.Float()/c.Period.Float())
}

func (e *Explanation) evictionRows() [][]string {
	ranked := slices.DeleteFunc(slices.Clone(e.workloads), func(w *Workload) bool { return w.Eviction.IsZero() })
	slices.SortStableFunc(ranked, func(a, b *Workload) int {
		return cmp.Or(cmp.Compare(a.Eviction.Kind(), b.Eviction.Kind()),
			cmp.Compare(a.Eviction.Float(), b.Eviction.Float()))
	})
	rows := [][]string{{"Turn", "Pod", "Class", "Uses", "Requests", "Priority"}}
	for _, w := range ranked {
		rows = append(rows, []string{
			w.Eviction.String(), w.Name, w.QoS, render.Size(w.usage.Usage), render.Size(w.usage.Request),
			fmt.Sprint(w.usage.Priority),
		})
	}
	return rows
}
