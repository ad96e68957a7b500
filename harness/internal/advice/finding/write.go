package finding

import (
	"bufio"
	"fmt"
	"io"
	"iter"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
)

// Formats lists the formats of every command that has findings.
var Formats = []render.Format{render.Text, render.Markdown, render.JSON, render.GitHub}

// Write writes findings as text, as Markdown, or as annotations for GitHub Actions. Errors come first and advice last.
// An error in writing is left for the caller's Flush.
func Write(w *bufio.Writer, format render.Format, style render.Style, findings []Finding) {
	WriteEach(w, format, style, slices.Values(findings))
}

// WriteEach is Write for more findings than it is worth copying into a list.
func WriteEach(w *bufio.Writer, format render.Format, style render.Style, findings iter.Seq[Finding]) {
	groups := groupEqual(findings)
	slices.SortStableFunc(groups, func(a, b *group) int {
		return slices.Index(severities, a.Severity) - slices.Index(severities, b.Severity)
	})
	for _, g := range groups {
		switch format {
		case render.GitHub:
			g.writeAnnotations(w)
		case render.Markdown:
			fmt.Fprint(w, render.Paragraph(strings.Join(g.lines(), " ")), "\n\n")
		default:
			g.writeText(w, style)
		}
	}
}

// Pointer returns the sentence that leads from some findings to their rules' pages, or "" if there are none.
func Pointer(findings []Finding) string {
	if len(findings) == 0 {
		return ""
	}
	name := string(findings[0].Rule)
	if slices.ContainsFunc(findings, func(f Finding) bool { return f.Rule != findings[0].Rule }) {
		name = "NAME"
	}
	return "To read about a rule, and see it happen: cgrouplab rules " + name
}

// A Page is a table of what was checked, some sentences, and the findings.
type Page struct {
	Rows     [][]string
	Notes    []string
	Findings []Finding
}

// Write writes the page as text or Markdown, or its findings as annotations.
func (p Page) Write(out io.Writer, format render.Format, style render.Style) error {
	w := bufio.NewWriter(out)
	switch format {
	case render.GitHub:
		Write(w, format, style, p.Findings)
		return w.Flush()
	case render.Markdown:
		render.Grid(p.Rows).WriteMarkdown(w)
		for _, note := range p.Notes {
			fmt.Fprint(w, render.Paragraph(note), "\n\n")
		}
	default:
		render.Grid(p.Rows).WriteText(w, style)
		if p.Notes != nil {
			fmt.Fprint(w, "\n", render.Wrap(strings.Join(p.Notes, "\n")))
		}
		if len(p.Findings) > 0 {
			fmt.Fprintln(w)
		}
	}
	if Write(w, format, style, p.Findings); len(p.Findings) > 0 {
		fmt.Fprintln(w, Pointer(p.Findings))
	}
	return w.Flush()
}

// A group is a finding with all the places that it applies to.
type group struct {
	Finding
	places []Place
	// renderedFrom holds the overlays and charts that it affects.
	renderedFrom []string
}

func groupEqual(findings iter.Seq[Finding]) []*group {
	var groups []*group
	type member struct {
		*group
		place Place
	}
	byFinding, seen := map[Finding]*group{}, map[member]bool{}
	for f := range findings {
		from := f.RenderedFrom
		f.RenderedFrom = ""
		key := f.At(Place{})
		if byFinding[key] == nil {
			byFinding[key] = &group{Finding: key}
			groups = append(groups, byFinding[key])
		}
		if g := byFinding[key]; from != "" && !slices.Contains(g.renderedFrom, from) {
			g.renderedFrom = append(g.renderedFrom, from)
		}
		// Containers that share a ConfigMap or a base service have the same finding on the same line.
		if m := (member{byFinding[key], f.Place}); !seen[m] {
			seen[m], byFinding[key].places = true, append(byFinding[key].places, f.Place)
		}
	}
	return groups
}

// Sentence returns a clause with a capital and a full stop, or "" for an empty one.
func Sentence(clause string) string {
	if clause == "" {
		return ""
	}
	// A word that may be a name, such as shared_buffers, keeps its case.
	if first, _, _ := strings.Cut(clause, " "); slices.Contains(openingWords, first) {
		clause = strings.ToUpper(clause[:1]) + clause[1:]
	}
	return clause + "."
}

var openingWords = strings.Fields("a an in it its the")

// details returns the evidence and the fix, as sentences.
func (g *group) details() []string {
	var lines []string
	if g.Evidence != "" {
		lines = append(lines, render.Printable(Sentence(g.Evidence)))
	}
	if g.renderedFrom != nil {
		lines = append(lines, render.Printable("It affects "+render.Names(g.renderedFrom)+"."))
	}
	if g.Fix != "" {
		lines = append(lines, render.Printable("Fix: "+g.Fix+"."))
	}
	return lines
}

func (g *group) lines() []string {
	var places []string
	for _, place := range g.places {
		places = append(places, place.label())
	}
	const inFirstLine = 3
	var others []string
	if len(places) > inFirstLine {
		places, others = places[:1], places[1:]
	}
	first := fmt.Sprintf("%s: %s: %s. [%s]", strings.Join(places, ", "), g.Severity, g.Text, g.Rule)
	lines := append([]string{render.Printable(first)}, g.details()...)
	switch {
	case others == nil:
		return lines
	case g.Severity == Advice:
		return append(lines, render.Printable("Also at "+render.Names(others)+"."))
	}
	return append(lines, render.Printable("Also at "+strings.Join(others, ", ")+"."))
}

// writeText keeps the first line whole, as a compiler does, so that editors and scripts can match it. Only on a
// terminal is that wrapped too.
func (g *group) writeText(w *bufio.Writer, style render.Style) {
	lines := g.lines()
	first := lines[0] + "\n"
	if style.Width > 0 {
		first = style.WrapHanging(first)
	}
	fmt.Fprint(w, first, style.WrapIndented(strings.Join(lines[1:], "\n")), "\n")
}

// writeAnnotations puts an error or a warning on each of its lines. Advice goes only on its first, since GitHub shows
// few annotations.
func (g *group) writeAnnotations(w *bufio.Writer) {
	level, places, text := string(g.Severity), g.places, g.Text
	if g.Severity == Advice {
		level, places = "notice", places[:1]
		if others := len(g.places) - 1; others > 0 {
			text += ", here and in " + render.Plural(others, "other place")
		}
	}
	for _, place := range places {
		message := append([]string{render.Printable(text) + "."}, g.details()...)
		Annotate(w, level, place, string(g.Rule), strings.Join(message, "\n"))
	}
}

// These keep a user's text from ending a workflow command or starting another; see command.ts in actions/toolkit.
var (
	escapeMessage  = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A")
	escapeProperty = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A", ":", "%3A", ",", "%2C")
)

// Annotate writes one command for GitHub Actions. The level is error, warning or notice.
func Annotate(w io.Writer, level string, at Place, title, message string) {
	where := ""
	if at.File != "" {
		where = fmt.Sprintf("file=%s,line=%d,", escapeProperty.Replace(filepath.ToSlash(filepath.Clean(at.File))),
			at.Line)
	} else if at.Subject != "" {
		message = render.Printable(at.Subject) + ": " + message
	}
	fmt.Fprintf(w, "::%s %stitle=%s::%s\n", level, where, escapeProperty.Replace(title), escapeMessage.Replace(message))
}
