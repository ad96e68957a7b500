package report

import (
	"bufio"
	"fmt"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

func (s section) writeMarkdown(w *bufio.Writer) {
	if s.Heading != "" {
		fmt.Fprintf(w, "## %s\n\n", render.EscapeMarkdown(s.Heading))
	}
	for line := range strings.Lines(s.About) {
		if text := render.Paragraph(line); text != "" {
			fmt.Fprint(w, text, "\n\n")
		}
	}
	for _, link := range s.Links {
		fmt.Fprintf(w, "See %s.\n\n", render.MarkdownLink(link, linkTo(link)))
	}
	for _, t := range s.Tables {
		t.WriteMarkdown(w)
	}
	if s.Legends != nil {
		fmt.Fprint(w, strings.Join(s.Legends, " "), "\n\n")
	}
	for _, n := range s.Notes {
		if n.Kind == noteEvents {
			continue
		}
		fmt.Fprintf(w, "**%s:** %s", n.Kind, render.EscapeMarkdown(n.Where))
		switch {
		case n.Kind == string(result.KnownBug):
			fmt.Fprintf(w, ": %s.\n\n", render.MarkdownLink(n.Text, linkTo(n.Text)))
		case n.Kind == string(result.Fail) || strings.Contains(n.Text, "\n"):
			fmt.Fprint(w, "\n\n", render.Fence("", render.Indent("", n.Text)), "\n")
		default:
			fmt.Fprintf(w, ": %s\n\n", render.EscapeMarkdown(n.Text))
		}
	}
	if s.Hosts != nil {
		fmt.Fprint(w, "Measured on:\n\n")
		for _, host := range s.Hosts {
			fmt.Fprintln(w, "-", render.EscapeMarkdown(host))
		}
		fmt.Fprintln(w)
	}
	if s.Commands != nil {
		fmt.Fprint(w, render.Fence("sh", render.Indent("", strings.Join(s.Commands, "\n"))))
	}
}
