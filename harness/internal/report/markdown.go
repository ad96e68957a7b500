package report

import (
	"bufio"
	"fmt"
	"regexp"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

var (
	// An underscore inside a word is no markup, and is left as it is.
	markup     = regexp.MustCompile("[\\\\`*\\[\\]<>|&~$]|\\b_+|_+\\b")
	blockStart = regexp.MustCompile(`^(\d*)([#+=.)-])`)
	backticks  = regexp.MustCompile("`{3,}")
)

// escapeMarkdown returns text that CommonMark and GitHub show as it is.
func escapeMarkdown(text string) string {
	return markup.ReplaceAllStringFunc(Printable(text), func(marks string) string {
		return `\` + strings.Join(strings.Split(marks, ""), `\`)
	})
}

// Paragraph returns text as Markdown that shows it as it is, and opens no list or heading.
func Paragraph(text string) string {
	return blockStart.ReplaceAllString(escapeMarkdown(strings.TrimSpace(text)), `$1\$2`)
}

// Fence returns text as a block of code that nothing in it can close.
func Fence(language, text string) string {
	fence := "```"
	for _, run := range backticks.FindAllString(text, -1) {
		fence = max(fence, run+"`")
	}
	return fence + language + "\n" + strings.TrimRight(text, "\n") + "\n" + fence + "\n"
}

func markdownLink(text, report string) string {
	if address := linkTo(report); address != "" {
		return "[" + text + "](" + address + ")"
	}
	return text
}

func (s section) writeMarkdown(w *bufio.Writer) {
	if s.Heading != "" {
		fmt.Fprintf(w, "## %s\n\n", escapeMarkdown(s.Heading))
	}
	for line := range strings.Lines(s.About) {
		if text := Paragraph(line); text != "" {
			fmt.Fprint(w, text, "\n\n")
		}
	}
	for _, link := range s.Links {
		fmt.Fprintf(w, "See %s.\n\n", markdownLink(escapeMarkdown(link), link))
	}
	for _, t := range s.Tables {
		t.writeMarkdown(w)
	}
	if s.Legends != nil {
		fmt.Fprint(w, strings.Join(s.Legends, " "), "\n\n")
	}
	for _, n := range s.Notes {
		if n.Kind == noteEvents {
			continue
		}
		fmt.Fprintf(w, "**%s:** %s", n.Kind, escapeMarkdown(n.Where))
		switch {
		case n.Kind == string(result.KnownBug):
			fmt.Fprintf(w, ": %s.\n\n", markdownLink(escapeMarkdown(n.Text), n.Text))
		case n.Kind == string(result.Fail) || strings.Contains(n.Text, "\n"):
			fmt.Fprint(w, "\n\n", Fence("", Indent("", n.Text)), "\n")
		default:
			fmt.Fprintf(w, ": %s\n\n", escapeMarkdown(n.Text))
		}
	}
	if s.Hosts != nil {
		fmt.Fprint(w, "Measured on:\n\n")
		for _, host := range s.Hosts {
			fmt.Fprintln(w, "-", escapeMarkdown(host))
		}
		fmt.Fprintln(w)
	}
	if s.Commands != nil {
		fmt.Fprint(w, Fence("sh", Indent("", strings.Join(s.Commands, "\n"))))
	}
}

func (t table) writeMarkdown(w *bufio.Writer) {
	marked := table{Head: t.Head}
	for _, cells := range append([][]cell{t.headCells()}, t.Rows...) {
		texts := make([]cell, len(cells))
		for i, c := range cells {
			if texts[i].Text = markdownLink(escapeMarkdown(c.Text), c.Issue); c.Odd() {
				texts[i].Text = "**" + texts[i].Text + "**"
			}
		}
		marked.Rows = append(marked.Rows, texts)
	}
	// A link is too long to line the others up with.
	sizes := t.sizes(escapeMarkdown)
	for i, cells := range marked.Rows {
		rule := "|"
		for j, c := range cells {
			size := max(sizes[j], 3)
			fmt.Fprint(w, "| ", pad(c.Text, size, t.Head[j].Right, func(text string) string { return text }), " ")
			rule += " " + strings.Repeat("-", size-1) + map[bool]string{true: ":", false: "-"}[t.Head[j].Right] + " |"
		}
		fmt.Fprintln(w, "|")
		if i == 0 {
			fmt.Fprintln(w, rule)
		}
	}
	fmt.Fprintln(w)
	if t.Caption != "" {
		fmt.Fprint(w, Paragraph(t.Caption), "\n\n")
	}
}

// MarkdownGrid returns a section with a table, of which the first row is the head.
// Its cells may be sentences, so they are not lined up.
func MarkdownGrid(heading string, rows [][]string) string {
	var b strings.Builder
	fmt.Fprintf(&b, "## %s\n\n", escapeMarkdown(heading))
	for i, cells := range rows {
		for _, text := range cells {
			b.WriteString("| " + escapeMarkdown(text) + " ")
		}
		if b.WriteString("|\n"); i == 0 {
			b.WriteString(strings.Repeat("|---", len(cells)) + "|\n")
		}
	}
	return b.String()
}
