package size

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"maps"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/finding"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/report"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// A Report is all that size prints.
type Report struct {
	Result
	Resources string `json:"resources_yaml,omitempty"`
	// ComposeKeys is set for a service of a Compose file.
	ComposeKeys string `json:"compose_yaml,omitempty"`
	// Diff is the change that was made to the user's file.
	Diff  string   `json:"diff,omitempty"`
	Flags []string `json:"docker_flags,omitempty"`
	Lab   string   `json:"lab_yaml,omitempty"`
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
	table := func(t render.Table) {
		if fmt.Fprintln(w); format == render.Markdown {
			t.WriteMarkdown(w)
		} else {
			t.WriteText(w, style)
		}
	}
	if r.Endpoints != nil {
		table(report.EndpointsTable(r.Endpoints))
	}
	passed := fmt.Sprintf("passed %d of %d fresh runs", r.Proof.K, r.Proof.N)
	proposed := fmt.Sprintf("The proposal has %.0f%% of headroom or more, and %s.", headroom*100, passed)
	switch {
	case r.Verified:
		table(resourcesTable([]string{"Present"}, *r.Present))
		fmt.Fprintf(w, "\nThe limits hold: they %s.\n", passed)
	case r.Present != nil:
		table(resourcesTable([]string{"Present", "Proposed"}, *r.Present, r.proposedFor(*r.Present)))
	}
	switch {
	case r.Verified:
	case r.Diff != "":
		quote(proposed+" It is now in your file:", r.Diff)
	case r.ComposeKeys != "":
		quote(proposed+" For Compose:", r.ComposeKeys)
		quote("For Kubernetes:", r.Resources)
	default:
		quote(proposed+" For Kubernetes:", r.Resources)
	}
	if !r.Verified {
		quote("For docker run:", shellescape.QuoteCommand(r.Flags))
	}
	if savedAs == "" {
		quote("A lab that guards it in CI:", r.Lab)
	} else {
		quote("A lab that guards it in CI is saved as:", savedAs)
	}
	quote("To draw the curve:", "cgrouplab report "+shellescape.Quote(r.Records)+" --format svg > curve.svg")
	return w.Flush()
}

// proposedFor returns the proposal, with what it leaves of the present resources.
func (r Report) proposedFor(present result.Resources) result.Resources {
	proposed := r.Proposal.Resources
	proposed.CPULimit, proposed.Env = cmp.Or(proposed.CPULimit, present.CPULimit), map[string]string{}
	maps.Copy(proposed.Env, present.Env)
	maps.Copy(proposed.Env, r.Proposal.Env)
	if r.ComposeKeys != "" { // a service has no requests, only a reservation that it can do without
		proposed.MilliCPU = 0
		if present.MemoryRequest == 0 {
			proposed.MemoryRequest = 0
		}
	}
	return proposed
}

func resourcesTable(headings []string, columns ...result.Resources) render.Table {
	t := render.Table{Head: []render.Heading{{Text: "Setting"}}}
	for _, heading := range headings {
		t.Head = append(t.Head, render.Heading{Text: heading})
	}
	for _, row := range report.ResourcesRows(columns...) {
		var cells []render.Cell
		for _, text := range row {
			cells = append(cells, render.Cell{Text: render.Printable(cmp.Or(text, "none"))})
		}
		t.Rows = append(t.Rows, cells)
	}
	return t
}

// decidedBy says whether the start or the load decided each limit that was searched for.
func decidedBy(found Result) string {
	if found.Start == nil || found.Margin == nil {
		return ""
	}
	phase := func(inStart bool) string {
		if inStart {
			return "the start"
		}
		return "the load"
	}
	var parts []string
	if found.Margin.Failed > 0 {
		parts = append(parts, phase(found.Margin.InStart)+", for the memory limit")
	}
	if found.Goal.LowestMilliCPU > minCPULimit {
		parts = append(parts, phase(found.Goal.InStart)+", for the CPU limit")
	}
	return strings.Join(parts, "; ")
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
	add("Load", render.Printable(found.Load))
	goals := []string{"no kill", "no errors"}
	if found.Goal.AllowsErrors {
		goals = goals[:1]
	}
	add("Goal", strings.Join(append(goals, found.Goal.Checks...), ", "))
	if u.WorkingSetPeak > 0 {
		add("Unconstrained", fmt.Sprintf("%s anonymous, %s of cache, %.0fm of CPU at p99",
			render.Size(u.Anonymous), render.Size(u.Cache), u.MilliCPUP99))
	}
	if s := found.Start; s != nil {
		add("Start", fmt.Sprintf("ready after %s, with a peak of %s; the load's peak is %s", humanMillis(s.ReadyMS),
			render.Size(s.Peak), render.Size(s.LoadPeak)))
	}
	add("Cache", report.CacheCost(found.Curve))
	if m := found.Margin; m != nil && m.Failed == 0 {
		add("Margin", fmt.Sprintf("it met the goal down to %s, and no limit was seen to fail", render.Size(m.Met)))
	} else if m != nil {
		add("Margin", fmt.Sprintf("it met the goal at %s; the highest limit that failed is %s, where %s",
			render.Size(m.Met), render.Size(m.Failed), m.Summary))
	}
	add("CPU limit", cpuLimitEffect(found))
	add("Decided by", decidedBy(found))
	if g := found.Growth; g != nil && found.AddedForGrowth > 0 {
		add("Growth", report.DescribeGrowth(*g)+fmt.Sprintf(". The proposal has %s more, for that and for what a long "+
			"load takes", render.Size(found.AddedForGrowth)))
	} else if g != nil {
		add("Growth", report.DescribeGrowth(*g))
	}
	if found.Proposal != nil {
		add("Proof", report.DescribeProof(found.Proof.N))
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
	if found.Goal.LowestMilliCPU > 0 {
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
