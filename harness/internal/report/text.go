package report

import (
	"bufio"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

func (s section) writeText(w *bufio.Writer, style render.Style) {
	if s.Heading != "" {
		fmt.Fprint(w, style.Paint(render.Bold, render.Printable(s.Heading)), "\n\n")
	}
	fmt.Fprint(w, render.Wrap(s.About))
	for _, link := range s.Links {
		fmt.Fprintln(w, "See", render.Printable(cmp.Or(linkTo(link), link)))
	}
	for i, t := range s.Tables {
		if i > 0 || s.About != "" || s.Links != nil {
			fmt.Fprintln(w)
		}
		t.WriteText(w, style)
	}
	s.writeFooter(w, style)
}

func (s section) writeFooter(w *bufio.Writer, style render.Style) {
	notes, hosts := s.Notes, render.Wrap(s.HostSummary)
	if style.Full {
		notes, hosts = slices.Concat(s.Notes, s.Details), render.Indent("", strings.Join(s.Hosts, "\n"))
	} else if s.Details != nil {
		hosts += "--full shows the cluster's events, and the settings that were not Kubernetes' defaults.\n"
	}
	for _, n := range notes {
		if n.Kind == string(result.KnownBug) {
			n.Text = cmp.Or(linkTo(n.Text), n.Text)
		}
		fmt.Fprintf(w, "\n%s %s\n%s", style.Paint(ColorOf(result.Verdict(n.Kind)), n.Kind+":"),
			render.Printable(n.Where), render.Indent("  ", n.Text))
	}
	if hosts != "" || s.Commands != nil {
		fmt.Fprintln(w)
	}
	for line := range strings.Lines(hosts) {
		fmt.Fprintln(w, style.Paint(render.Dim, strings.TrimSuffix(line, "\n")))
	}
	for _, command := range s.Commands {
		fmt.Fprintln(w, style.Paint(render.Dim, "Repeat with: "+render.Printable(command)))
	}
}

var verdictColors = map[result.Verdict]render.Color{
	result.Pass:     render.Green,
	result.Fail:     render.BoldRed,
	result.Error:    render.BoldMagenta,
	result.KnownBug: render.BoldYellow,
	result.Skip:     render.Yellow,
	noteWarning:     render.Yellow,
	noteCaution:     render.BoldYellow,
}

// ColorOf returns the color in which a terminal shows a verdict.
func ColorOf(v result.Verdict) render.Color { return verdictColors[v] }
