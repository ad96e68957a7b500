package explain

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/manifest"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/render"
)

// Write writes the explanation as text, Markdown or JSON.
func (e *Explanation) Write(out io.Writer, format render.Format, style render.Style) error {
	w := bufio.NewWriter(out)
	lines := json.NewEncoder(w)
	lines.SetEscapeHTML(false)
	for _, workload := range e.workloads {
		if format != render.JSON {
			e.section(w, format, style, workload.heading(), workload.summary(), e.rows(workload), e.warnings(workload))
			continue
		}
		for _, c := range workload.containers {
			// A failure to write shows in Flush.
			_ = lines.Encode(struct {
				*Workload
				*Container
			}{workload, c})
		}
	}
	if rows := e.evictionRows(); len(rows) > 1 && format != render.JSON {
		e.section(w, format, style, "Order of eviction under memory pressure", nil, rows, nil)
	}
	return w.Flush()
}

func (e *Explanation) section(
	w *bufio.Writer, format render.Format, style render.Style, heading string, summary []string, rows [][]string,
	warnings []string,
) {
	if format == render.Markdown {
		fmt.Fprintln(w, render.MarkdownGrid(heading, rows))
		for _, text := range slices.Concat(summary, warnings) {
			fmt.Fprint(w, render.Paragraph(strings.ReplaceAll(text, "\n ", "")), "\n\n")
		}
		return
	}
	fmt.Fprint(w, render.Indent("", strings.Join(append([]string{heading}, summary...), "\n  ")), "\n")
	_ = render.WriteGrid(w, style, rows) // a failure shows in Flush
	for _, text := range warnings {
		fmt.Fprint(w, "\n", render.Indent("", text))
	}
	fmt.Fprintln(w)
}

func (w *Workload) heading() string {
	return render.Printable(fmt.Sprintf("%s %s (line %d)", w.Kind,
		strings.TrimPrefix(w.Namespace+"/"+w.Name, "/"), w.line))
}

func (w *Workload) summary() []string {
	if w.QoS == "" {
		return nil
	}
	counted := fmt.Sprintf("The scheduler counts %sm of CPU and %s of memory.",
		w.MilliCPU, render.Human(w.Memory, metric.Bytes, false))
	if w.Memory.IsZero() {
		counted = "What the scheduler counts is unknown, as its RuntimeClass is not in the input."
	}
	return []string{render.Printable(fmt.Sprintf("%s, as %s.", w.QoS, w.QoSReason)), counted}
}

func (e *Explanation) warnings(w *Workload) (texts []string) {
	for _, c := range w.containers {
		for _, warning := range c.Warnings {
			texts = append(texts, fmt.Sprintf("%s:%d: warning: %s.\n  Fix: %s.\n  See it: cgrouplab run %s",
				render.Printable(e.file), warning.Line, render.Printable(warning.Consequence),
				render.Printable(warning.Fix), warning.Lab))
		}
	}
	return texts
}

// rows returns a table with a column for each container, and the figures that the
// kernel's files will hold.
func (e *Explanation) rows(w *Workload) (rows [][]string) {
	row := func(label string, cell func(*Container) string) {
		cells := []string{label}
		for _, c := range w.containers {
			cells = append(cells, cell(c))
		}
		if slices.ContainsFunc(cells[1:], func(text string) bool { return text != "" }) {
			rows = append(rows, cells)
		}
	}
	value := func(label string, of func(*Container) metric.Value, needs string) {
		row(label, func(c *Container) string { return cmp.Or(of(c).String(), strings.TrimSpace("unknown "+needs)) })
	}
	file := func(v1, v2 string) string {
		return map[cgroup.Version]string{cgroup.V1: v1, cgroup.V2: v2, "": v1 + ", " + v2}[e.node.Cgroup]
	}
	missing := func(flags map[string]bool) string {
		maps.DeleteFunc(flags, func(_ string, given bool) bool { return given })
		if len(flags) == 0 {
			return ""
		}
		return "(" + strings.Join(slices.Sorted(maps.Keys(flags)), ", ") + ")"
	}

	row("Container", func(c *Container) string { return strings.TrimSuffix(c.Name+" ("+c.Role+")", " ()") })
	value(file("memory.limit_in_bytes", "memory.max"), func(c *Container) metric.Value { return c.MemoryMax }, "")
	value(file("swap in memsw", "memory.swap.max"), func(c *Container) metric.Value { return c.SwapMax },
		missing(map[string]bool{"--cgroup": e.node.Cgroup != ""}))
	value(file("cpu.cfs_quota_us", "cpu.max quota"), func(c *Container) metric.Value { return c.Quota }, "")
	value(file("cpu.cfs_period_us", "cpu.max period"), func(c *Container) metric.Value { return c.Period }, "")
	if e.node.Cgroup != cgroup.V2 {
		value("cpu.shares", func(c *Container) metric.Value { return c.Shares }, "")
	}
	if e.node.Cgroup != cgroup.V1 {
		row("cpu.weight", func(c *Container) string {
			if either := e.node.weights(int64(c.Shares.Float())); c.Weight.IsZero() && !c.Shares.IsZero() {
				return fmt.Sprintf("%s or %s (--runtime)", either[0], either[1])
			}
			return cmp.Or(c.Weight.String(), "unknown")
		})
	}
	value("oom_score_adj", func(c *Container) metric.Value { return c.OOMScoreAdj },
		missing(map[string]bool{"--node-memory": e.node.Memory > 0 || w.QoS == ""}))
	for _, flag := range manifest.OtherLimits {
		row(flag, func(c *Container) string { return render.Printable(strings.Join(c.OtherLimits[flag], ", ")) })
	}
	for _, version := range goVersions {
		value("GOMAXPROCS, Go "+version.Minor(), func(c *Container) metric.Value {
			return c.GoMaxProcs[version.Minor()]
		},
			missing(map[string]bool{
				"--node-cpus": e.node.CPUs > 0, "--cgroup": e.node.Cgroup != "" || version[1] != 25,
			}))
	}
	for _, kind := range []string{"startup", "readiness", "liveness"} {
		row(kind+" acts after", func(c *Container) string {
			if i := slices.IndexFunc(c.Probes, func(p Probe) bool { return p.Kind == kind }); i >= 0 {
				return fmt.Sprintf("%d to %d s; %d if it hangs", c.Probes[i].Earliest, c.Probes[i].Latest,
					c.Probes[i].IfHung)
			}
			return ""
		})
	}
	return rows
}

func (e *Explanation) evictionRows() [][]string {
	ranked := slices.DeleteFunc(slices.Clone(e.workloads), func(w *Workload) bool { return w.Eviction.IsZero() })
	slices.SortStableFunc(ranked, func(a, b *Workload) int {
		return cmp.Or(cmp.Compare(a.Eviction.Kind(), b.Eviction.Kind()),
			cmp.Compare(a.Eviction.Float(), b.Eviction.Float()))
	})
	rows := [][]string{{"Turn", "Pod", "Class", "Uses", "Requests", "Priority"}}
	for _, w := range ranked {
		size := func(n int64) string { return render.Human(metric.Num(n), metric.Bytes, false) }
		rows = append(rows, []string{
			w.Eviction.String(), w.Name, w.QoS, size(w.usage.Usage), size(w.usage.Request),
			fmt.Sprint(w.usage.Priority),
		})
	}
	return rows
}
