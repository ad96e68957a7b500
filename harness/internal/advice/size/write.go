package size

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/finding"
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
	// Findings says what the search could not check.
	Findings []finding.Finding `json:"findings,omitempty"`
}

// NotChecked returns a finding for each thing that the search could not test.
func (r Result) NotChecked() []finding.Finding {
	var found []finding.Finding
	for text := range strings.Lines(r.Unknown) {
		f := finding.NotChecked.New("the search could not tell %s", strings.TrimSpace(text))
		found = append(found, f.At(finding.Place{Subject: r.Container}))
	}
	return found
}

// Write writes the report as text or Markdown, or its findings as annotations. savedAs is where its lab has been saved,
// or "".
func (r Report) Write(out io.Writer, format render.Format, style render.Style, headroom float64, savedAs string) error {
	w := bufio.NewWriter(out)
	switch format {
	case render.Text:
		report.CurveTable(r.Curve).WriteText(w, style)
		fmt.Fprintln(w)
	case render.Markdown:
		report.CurveTable(r.Curve).WriteMarkdown(w)
	}
	_ = finding.Page{Rows: sizeRows(r.Result), Findings: r.Findings}.Write(w, format, style) // a failure shows in Flush
	if format == render.GitHub {
		return w.Flush()
	}

	// quote writes a sentence, and below it a text that has to stay as it is.
	quote := func(sentence, text string) {
		if format == render.Markdown {
			fmt.Fprint(w, "\n", render.Paragraph(sentence), "\n\n", render.Fence("text", text))
		} else {
			fmt.Fprint(w, "\n", sentence, "\n\n", render.Indent("  ", text))
		}
	}
	if m := r.Margin; m != nil && m.Fatal > 0 && strings.Contains(m.Death, "\n") {
		cause, output, _ := strings.Cut(m.Death, "\n")
		quote(fmt.Sprintf("Under %s, %s", render.Size(m.Fatal), render.Printable(cause)), output)
	}
	if r.Proposal == nil {
		return w.Flush()
	}
	quote(fmt.Sprintf("The proposal has %.0f%% of headroom or more, and passed %d of %d fresh runs. For Kubernetes:",
		headroom*100, r.Proof.K, r.Proof.N), r.Resources)
	quote("For docker run:", shellescape.QuoteCommand(r.Flags))
	if savedAs == "" {
		quote("A lab that guards it in CI:", r.Lab)
	} else {
		quote("A lab that guards it in CI is saved as:", savedAs)
	}
	quote("To draw the curve:", "cgrouplab report "+shellescape.Quote(r.Records)+" --format svg > curve.svg")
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
