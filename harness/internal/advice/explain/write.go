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

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
)

// maxDetailed is the most containers that get a table of their own, unless the style is Full.
const maxDetailed = 5

// Write writes the explanation as text, Markdown, JSON, or annotations for GitHub Actions. Only text and Markdown have
// the Notes in them.
func (e *Explanation) Write(out io.Writer, format render.Format, style render.Style) error {
	// A failure to write shows in Flush.
	w := bufio.NewWriter(out)
	switch format {
	case render.JSON:
		e.writeJSON(w)
	case render.GitHub:
		e.writeAnnotations(w)
	default:
		page{e, w, format == render.Markdown, style}.write()
	}
	return w.Flush()
}

func (e *Explanation) writeJSON(w io.Writer) {
	lines := json.NewEncoder(w)
	lines.SetEscapeHTML(false)
	for workload, c := range e.containers() {
		_ = lines.Encode(struct {
			*Workload
			*Container
		}{workload, c})
	}
}

// Notes says what was skipped, and in what way the input may differ from what will be deployed.
func (e *Explanation) Notes() []string {
	var notes []string
	for _, f := range e.files {
		for _, note := range f.Notes {
			notes = append(notes, f.Name+": "+note)
		}
	}
	if unchecked := e.unchecked(); unchecked != "" {
		notes = append(notes, unchecked)
	}
	if skipped := e.skipped(); skipped != "" && e.workloads != nil {
		notes = append(notes, skipped)
	}
	return notes
}

func (e *Explanation) skipped() string {
	byKind, total := map[string]int{}, 0
	for _, f := range e.files {
		for kind, n := range f.Skipped {
			byKind[kind], total = byKind[kind]+n, total+n
		}
	}
	if total == 0 {
		return ""
	}
	var counts []string
	for _, kind := range slices.Sorted(maps.Keys(byKind)) {
		counts = append(counts, fmt.Sprint(byKind[kind], " ", kind))
	}
	return fmt.Sprintf("Skipped %s without a pod template or resources: %s.", render.Plural(total, "object"),
		strings.Join(counts, ", "))
}

// A page writes an explanation for people.
type page struct {
	*Explanation
	w        *bufio.Writer
	markdown bool
	style    render.Style
}

func (p page) write() {
	if p.workloads == nil {
		return
	}
	total := 0
	for _, w := range p.workloads {
		total += len(w.containers)
	}
	notes := p.Notes()
	if total > maxDetailed && !p.style.Full {
		p.section(render.Plural(total, "container"), nil, p.overviewRows())
		p.writeWarningsByRule()
		notes = append(notes, "For each container's cgroup files and other limits, add --full.")
	} else {
		for _, w := range p.workloads {
			p.section(p.heading(w), w.summary(), p.rows(w))
			p.writeWarnings(w)
		}
		notes = append(notes, p.flagHints()...)
	}
	if rows := p.evictionRows(); len(rows) > 1 {
		p.section("Order of eviction under memory pressure", nil, rows)
	}
	for _, note := range notes {
		if p.markdown {
			p.paragraph(note)
		} else {
			fmt.Fprint(p.w, render.Indent("", render.Wrap(render.Printable(note))))
		}
	}
}

// section writes a heading, some sentences, and a table.
func (p page) section(heading string, sentences []string, rows [][]string) {
	if p.markdown {
		fmt.Fprintln(p.w, render.MarkdownGrid(heading, rows))
		for _, sentence := range sentences {
			p.paragraph(sentence)
		}
		return
	}
	fmt.Fprint(p.w, render.Indent("", strings.Join(append([]string{heading}, sentences...), "\n  ")), "\n")
	_ = render.WriteGrid(p.w, p.style, rows)
	fmt.Fprintln(p.w)
}

// paragraph writes a line, with others indented below it.
func (p page) paragraph(lines ...string) {
	for i, line := range lines {
		lines[i] = render.Printable(line)
	}
	if p.markdown {
		fmt.Fprint(p.w, render.Paragraph(strings.Join(lines, " ")), "\n\n")
	} else {
		fmt.Fprint(p.w, render.Indent("", strings.Join(lines, "\n  ")), "\n")
	}
}

func (p page) writeWarnings(w *Workload) {
	for _, c := range w.containers {
		for _, warning := range c.Warnings {
			p.paragraph(fmt.Sprintf("%s:%d: warning: %s.", warning.File, warning.Line, warning.Consequence),
				"Fix: "+warning.Fix+".", "See it: cgrouplab run "+warning.Lab)
		}
	}
}

// writeWarningsByRule says each text once, with all the places that it applies to.
func (p page) writeWarningsByRule() {
	type text struct{ consequence, fix string }
	type group struct {
		labs   []string
		texts  []text
		places map[text][]string
		total  int
	}
	groups := map[string]*group{}
	for _, c := range p.containers() {
		for _, warning := range c.Warnings {
			g := cmp.Or(groups[warning.Rule], &group{places: map[text][]string{}})
			groups[warning.Rule] = g
			t, place := text{warning.Consequence, warning.Fix}, fmt.Sprintf("%s:%d", warning.File, warning.Line)
			if g.places[t] == nil {
				g.texts = append(g.texts, t)
			}
			if !slices.Contains(g.labs, warning.Lab) {
				g.labs = append(g.labs, warning.Lab)
			}
			g.places[t], g.total = append(g.places[t], place), g.total+1
		}
	}
	for _, rule := range slices.Sorted(maps.Keys(groups)) {
		g := groups[rule]
		lines := []string{
			fmt.Sprintf("%s, %s. See it: cgrouplab run %s", rule, render.Plural(g.total, "warning"),
				strings.Join(g.labs, " ")),
		}
		for _, t := range g.texts {
			places := strings.Join(slices.Compact(g.places[t]), ", ")
			lines = append(lines, fmt.Sprintf("%s: %s. Fix: %s.", places, t.consequence, t.fix))
		}
		if !p.markdown {
			p.paragraph(lines...)
			continue
		}
		for _, line := range lines {
			p.paragraph(line)
		}
	}
}

func (w *Workload) title() string {
	return w.Kind + " " + strings.TrimPrefix(w.Namespace+"/"+w.Name, "/")
}

// place names a line, with its file unless there is only one.
func (e *Explanation) place(file string, line int) string {
	if len(e.files) == 1 && file == e.files[0].Name {
		return fmt.Sprint("line ", line)
	}
	return fmt.Sprintf("%s:%d", file, line)
}

func (e *Explanation) heading(w *Workload) string {
	return render.Printable(fmt.Sprintf("%s (%s)", w.title(), e.place(w.at.File, w.at.Line)))
}

func (w *Workload) summary() []string {
	if w.ByOperator {
		return []string{
			"These are outside any pod template, so an operator decides what becomes of them.",
			"Only the quantities are checked, and no command or variable.",
		}
	}
	if w.QoS == "" {
		return nil
	}
	counted := fmt.Sprintf("The scheduler counts %sm of CPU and %s of memory.",
		w.MilliCPU, render.Human(w.Memory, metric.Bytes, false))
	if w.Memory.IsZero() {
		counted = "What the scheduler counts is unknown, as its RuntimeClass is not in the input."
	}
	sentences := []string{render.Printable(fmt.Sprintf("%s, as %s.", w.QoS, w.QoSReason)), counted}
	if w.Path != "" {
		sentences = append(sentences,
			render.Printable("This is the pod at "+w.Path+". Its controller may add containers or resources."))
	}
	if slices.ContainsFunc(w.containers, func(c *Container) bool { return c.Resizing }) {
		sentences = append(sentences, "A resize is not done yet, so these are the values in its status, not its spec.")
	}
	return sentences
}
