package explain

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/finding"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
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
		page{e, w, format, style}.write()
	}
	return w.Flush()
}

// writeAnnotations writes each finding, and each file that could not be read, as a command for GitHub Actions.
func (e *Explanation) writeAnnotations(w *bufio.Writer) {
	for _, f := range e.files {
		errs := []error{f.Err}
		if joined, ok := f.Err.(interface{ Unwrap() []error }); ok {
			errs = joined.Unwrap()
		}
		for _, err := range errs {
			at := finding.Place{File: f.Name, Line: 1}
			if placed, ok := errors.AsType[*yamltree.Error](err); ok {
				at, err = finding.Place{File: placed.File, Line: placed.Line}, placed.Err
			}
			if err != nil {
				finding.Annotate(w, "error", at, "not read", render.Printable(err.Error()))
			}
		}
	}
	finding.Write(w, render.GitHub, findingsOf(e.workloads...))
}

func findingsOf(workloads ...*Workload) []finding.Finding {
	var all []finding.Finding
	for _, w := range workloads {
		for _, c := range w.containers {
			all = append(append(all, c.Warnings...), c.Advice...)
		}
	}
	return all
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
	w      *bufio.Writer
	format render.Format
	style  render.Style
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
		finding.Write(p.w, p.format, findingsOf(p.workloads...))
		notes = append(notes, "For each container's cgroup files and other limits, add --full.")
	} else {
		for _, w := range p.workloads {
			p.section(p.heading(w), w.summary(), p.rows(w))
			p.writeBudgets(w)
			finding.Write(p.w, p.format, findingsOf(w))
		}
		notes = append(notes, p.flagHints()...)
	}
	if rows := p.evictionRows(); len(rows) > 1 {
		p.section("Order of eviction under memory pressure", nil, rows)
	}
	if pointer := finding.Pointer(findingsOf(p.workloads...)); pointer != "" {
		notes = append(notes, pointer)
	}
	for _, note := range notes {
		if p.format == render.Markdown {
			p.paragraph(note)
		} else {
			fmt.Fprint(p.w, render.Indent("", render.Wrap(render.Printable(note))))
		}
	}
}

// section writes a heading, some sentences, and a table.
func (p page) section(heading string, sentences []string, rows [][]string) {
	if p.format == render.Markdown {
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

func (p page) paragraph(text string) {
	if p.format == render.Markdown {
		fmt.Fprint(p.w, render.Paragraph(text), "\n\n")
	} else {
		fmt.Fprintln(p.w, render.Wrap(text))
	}
}

// writeBudgets shows each sum that no finding does.
func (p page) writeBudgets(w *Workload) {
	for _, c := range w.containers {
		isShown := slices.ContainsFunc(c.Warnings, func(f finding.Finding) bool {
			return f.Evidence == c.Budget.String()
		})
		if c.Budget.Parts != nil && !isShown {
			p.paragraph(fmt.Sprintf("The memory budget of %s is %s.", c.Name, c.Budget))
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
