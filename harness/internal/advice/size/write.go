package size

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/report"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
)

// A Report is all that size prints.
type Report struct {
	Result
	Resources string   `json:"resources_yaml,omitempty"`
	Flags     []string `json:"docker_flags,omitempty"`
	Lab       string   `json:"lab_yaml,omitempty"`
	// LeftOut lists what a Compose file asked for and did not get.
	LeftOut []string `json:"left_out,omitempty"`
	Records string   `json:"records"`
}

// WriteText writes the report for a terminal. savedAs is where its lab has been saved, or "".
func (r Report) WriteText(out io.Writer, style render.Style, headroom float64, savedAs string) error {
	w := bufio.NewWriter(out)
	report.CurveTable(r.Curve).WriteText(w, style)
	fmt.Fprintln(w)
	_ = render.WriteGrid(w, style, sizeRows(r.Result)) // a failure shows in Flush
	if m := r.Margin; m != nil && m.Fatal > 0 && strings.Contains(m.Death, "\n") {
		fmt.Fprintf(w, "\n%s", render.Indent("", fmt.Sprintf("Under %s, %s", render.Size(m.Fatal), m.Death)))
	}
	if r.Proposal == nil {
		return w.Flush()
	}
	fmt.Fprintf(w, "\nThe proposal has %.0f%% of headroom or more, and passed %d of %d fresh runs. For Kubernetes:"+
		"\n\n%s\nFor docker run:\n\n  %s\n\n", headroom*100, r.Proof.K, r.Proof.N,
		render.Indent("  ", r.Resources), shellescape.QuoteCommand(r.Flags))
	if savedAs == "" {
		fmt.Fprintf(w, "A lab that guards it in CI:\n\n%s\n", render.Indent("  ", r.Lab))
	} else {
		fmt.Fprintf(w, "A lab that guards it in CI is saved as %s.\n", savedAs)
	}
	fmt.Fprintf(w, "To draw the curve: cgrouplab report %s --format svg > curve.svg\n", shellescape.Quote(r.Records))
	return w.Flush()
}

func humanMillis(n float64) string { return render.Human(metric.Num(n), metric.Milliseconds, false) }

func sizeRows(found Result) [][]string {
	u, h := found.Measured, found.Host
	measured := fmt.Sprintf("%s under %s on cgroup %s", render.Plural(found.Runs, "run"), h.Engine, h.Cgroup)
	if h.Emulated {
		measured += ", emulated, so CPU times are too high"
	}
	rows := [][]string{{"Measured", measured}}
	add := func(name, text string) {
		if text != "" {
			rows = append(rows, []string{name, text})
		}
	}
	add("Runtime", found.Runtime)
	goals := []string{"no kill", "no errors"}
	if found.Goal.AllowsErrors {
		goals = goals[:1]
	}
	add("Goal", strings.Join(append(goals, found.Goal.Checks...), ", "))
	if u.WorkingSetPeak > 0 {
		add("Unconstrained", fmt.Sprintf("%s anonymous, %s of cache, %.0fm of CPU at p99",
			render.Size(u.Anonymous), render.Size(u.Cache), u.MilliCPUP99))
	}
	add("Cache", report.CacheCost(found.Curve))
	if m := found.Margin; m != nil && m.Failed == 0 {
		add("Margin", fmt.Sprintf("it met the goal down to %s, and no limit was seen to fail", render.Size(m.Met)))
	} else if m != nil {
		add("Margin", fmt.Sprintf("it met the goal at %s; the highest limit that failed is %s, where %s",
			render.Size(m.Met), render.Size(m.Failed), m.Summary))
	}
	add("CPU limit", cpuLimitEffect(found))
	for text := range strings.Lines(found.Unknown) {
		add("Not known", strings.TrimSpace(text))
	}
	return rows
}

func cpuLimitEffect(found Result) string {
	c := found.CPULimit
	switch {
	case c == nil:
		return ""
	case c.Failure != "":
		return fmt.Sprintf("one of %dm hurts: %s", c.MilliCPU, c.Summary)
	}
	if c.ThrottledMS == 0 && found.Goal.MilliCPU == 0 {
		return fmt.Sprintf("one of %dm never throttled it", c.MilliCPU)
	}
	verdict := fmt.Sprintf("one of %dm did no harm", c.MilliCPU)
	if found.Goal.MilliCPU > 0 {
		verdict = fmt.Sprintf("the lowest that met the goal is %dm. Under %dm", found.Goal.LowestMilliCPU, c.MilliCPU)
	} else if c.Hurts {
		verdict = fmt.Sprintf("one of %dm hurts", c.MilliCPU)
	}
	if c.Measure == "" {
		return fmt.Sprintf("one of %dm throttled it for %s", c.MilliCPU, humanMillis(c.ThrottledMS))
	}
	return fmt.Sprintf("%s: %s went from %s to %s, with %s throttled", verdict, strings.TrimSuffix(c.Measure, "_ms"),
		humanMillis(c.WithoutMS), humanMillis(c.WithMS), humanMillis(c.ThrottledMS))
}
