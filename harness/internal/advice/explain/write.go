package explain

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/finding"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// Unless the style is Full, maxDetailed is the most containers that get a table each. The others are the most that get
// a row each, in a repository and in files that are named.
const maxDetailed, maxListed, maxListedOfFiles = 5, 30, 1000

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
	for _, f := range e.input.Files {
		for _, text := range f.Unchecked {
			finding.Annotate(w, "notice", finding.Place{File: f.Name, Line: 1}, "not checked", render.Printable(text))
		}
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
	finding.Write(w, render.GitHub, render.Style{}, findingsOf(e.workloads...))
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

func (e *Explanation) firstOfEachRule() (first []finding.Finding) {
	for _, w := range e.workloads {
		for _, f := range findingsOf(w) {
			if !slices.ContainsFunc(first, func(other finding.Finding) bool { return other.Rule == f.Rule }) {
				first = append(first, f)
			}
		}
	}
	return first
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

// A page writes an explanation for people.
type page struct {
	*Explanation
	w      *bufio.Writer
	format render.Format
	style  render.Style
}

func (p page) write() {
	if p.workloads == nil && p.Unchecked() == 0 {
		return
	}
	total := 0
	for _, w := range p.workloads {
		total += len(w.containers)
	}
	isDetailed := total <= maxDetailed || p.style.Full
	areFindingsFirst := !isDetailed || p.isRepository() && !p.style.Full
	if areFindingsFirst {
		p.writeFindingsFirst(isDetailed)
	}
	var hints []string
	switch {
	case isDetailed:
		isWritten := map[finding.Finding]bool{} // a quota's finding is about all the workloads
		for _, w := range p.workloads {
			p.section(p.heading(w), w.summary(), p.rows(w, p.style.Full))
			if p.writeBudgets(w); !areFindingsFirst {
				own := slices.DeleteFunc(findingsOf(w), func(f finding.Finding) bool { return isWritten[f] })
				finding.Write(p.w, p.format, p.style, own)
				for _, f := range own {
					isWritten[f] = f.Rule == finding.OverQuota
				}
			}
		}
		hints = p.flagHints(p.style.Full)
	case total <= maxListed || total <= maxListedOfFiles && !p.isRepository():
		p.section(render.Plural(total, "container"), nil, p.overviewRows())
		fallthrough
	default:
		hints = []string{"For each container's cgroup files and other limits, and for all the advice, add --full."}
	}
	p.writeTotals()
	if rows := p.evictionRows(); len(rows) > 1 {
		p.section("Order of eviction under memory pressure", nil, rows)
	}
	if pointer := finding.Pointer(p.firstOfEachRule()); pointer != "" {
		hints = append(hints, pointer)
	}
	for _, note := range append(hints, p.Notes(p.style.Full)...) {
		if p.format == render.Markdown {
			p.paragraph(note)
		} else {
			fmt.Fprint(p.w, p.style.WrapHanging(note))
		}
	}
}

// writeFindingsFirst writes the errors and the warnings, and then the advice. Of much advice, it only counts each rule.
func (p page) writeFindingsFirst(withAdvice bool) {
	hasWarning := func(w *Workload) bool {
		return slices.ContainsFunc(w.containers, func(c *Container) bool { return len(c.Warnings) > 0 })
	}
	if p.workloads != nil && !slices.ContainsFunc(p.workloads, hasWarning) {
		p.paragraph("There is no error or warning in what could be checked.")
	}
	if withAdvice {
		finding.Write(p.w, p.format, p.style, findingsOf(p.workloads...))
		return
	}
	finding.WriteEach(p.w, p.format, p.style, func(yield func(finding.Finding) bool) {
		for _, c := range p.containers() {
			for _, f := range c.Warnings {
				if !yield(f) {
					return
				}
			}
		}
	})
	if rows := p.adviceRows(); len(rows) > 1 {
		p.section("Advice, which never fails a check", nil, rows)
	}
}

func (p page) writeTotals() {
	rows, left := p.totalRows(p.style.Full)
	if len(rows) < 2 {
		return
	}
	var sentences []string
	if slices.ContainsFunc(p.workloads, func(w *Workload) bool { return w.demand != nil && w.demand.OnEachNode }) {
		sentences = append(sentences, "A DaemonSet counts as one pod, and takes room on each node.")
	}
	if p.node.isSized() {
		sentences = append(sentences, "The nodes are taken to be empty, and to give all that they have to pods.")
	}
	if left > 0 {
		sentences = append(sentences, fmt.Sprintf("For %s, add --full.", render.Plural(left, "smaller namespace")))
	}
	p.section("Totals", sentences, rows)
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
	fmt.Fprint(p.w, p.style.WrapHanging(heading), p.style.WrapIndented(strings.Join(sentences, "\n")), "\n")
	_ = render.WriteGrid(p.w, p.style, p.style.Fit(rows))
	fmt.Fprintln(p.w)
}

func (p page) paragraph(text string) {
	if p.format == render.Markdown {
		fmt.Fprint(p.w, render.Paragraph(text), "\n\n")
	} else {
		fmt.Fprintln(p.w, p.style.WrapHanging(text))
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
	if w.Kind == w.Name { // values.yaml
		return w.Kind
	}
	return w.Kind + " " + strings.TrimPrefix(w.Namespace+"/"+w.Name, "/")
}

// place names a line, with its file unless there is only one.
func (e *Explanation) place(file string, line int) string {
	if files := e.input.Files; len(files) == 1 && file == files[0].Name {
		return fmt.Sprint("line ", line)
	}
	return fmt.Sprintf("%s:%d", file, line)
}

func (e *Explanation) heading(w *Workload) string {
	where := e.place(w.at.File, w.at.Line)
	if w.RenderedFrom != "" {
		where += ", rendered from " + w.RenderedFrom
	}
	return render.Printable(fmt.Sprintf("%s (%s)", w.title(), where))
}

func (w *Workload) summary() []string {
	if w.ByOperator {
		return []string{
			"These are no complete pod template, so an operator or a chart decides what becomes of them.",
			"Only the quantities and the settings beside them are checked.",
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
	for _, c := range w.containers {
		if c.ExclusiveCPUs > 0 {
			sentences = append(sentences, render.Printable(fmt.Sprintf(
				"On a node with the static CPU manager, %s gets %s of its own, and no quota.",
				c.Name, render.Plural(int(c.ExclusiveCPUs), "CPU"))))
		}
	}
	return sentences
}
