package report

import (
	"bufio"
	"fmt"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/report/chart"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// A SaveChart stores the SVG file of a chart under a name, and returns the address by which Markdown links to it.
type SaveChart func(name string, svg []byte) (address string, err error)

// MarkdownImage saves a chart, and returns the paragraph that shows it.
func MarkdownImage(save SaveChart, name string, c chart.Chart) (string, error) {
	address, err := save(name+".svg", c.SVG())
	return "!" + render.MarkdownLink(c.Description(), address) + "\n\n", err
}

// writeMarkdown writes the section, with an image above its tables unless that is empty.
func (s section) writeMarkdown(w *bufio.Writer, image string) {
	if s.Heading != "" {
		fmt.Fprintf(w, "## %s\n\n", render.EscapeMarkdown(s.Heading))
	}
	for line := range strings.Lines(s.About) {
		if text := render.Paragraph(line); text != "" {
			fmt.Fprint(w, text, "\n\n")
		}
	}
	var links []string
	for _, link := range s.Links {
		links = append(links, render.MarkdownLink(link, linkTo(link)))
	}
	if links != nil {
		fmt.Fprintf(w, "See %s.\n\n", render.List(links))
	}
	fmt.Fprint(w, image)
	for _, t := range s.Tables {
		t.WriteMarkdown(w)
	}
	for _, n := range s.Notes {
		n.writeMarkdown(w)
	}
	s.writeMarkdownDetails(w)
}

// writeMarkdownDetails writes the hosts, settings and commands. It uses no HTML, which Hugo leaves out by default.
func (s section) writeMarkdownDetails(w *bufio.Writer) {
	if s.HostSummary != "" {
		fmt.Fprint(w, render.Paragraph(s.HostSummary), "\n")
	}
	if s.Hosts != nil {
		fmt.Fprintln(w)
	}
	for _, host := range s.Hosts {
		fmt.Fprintln(w, "-", render.EscapeMarkdown(host))
	}
	if s.Hosts != nil {
		fmt.Fprintln(w)
	}
	for _, n := range s.Details {
		if n.Kind == noteSettings {
			n.writeMarkdown(w)
		}
	}
	if s.Commands != nil {
		fmt.Fprint(w, render.Fence("sh", render.Indent("", strings.Join(s.Commands, "\n"))))
	}
}

func (n footnote) writeMarkdown(w *bufio.Writer) {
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
