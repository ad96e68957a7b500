package report

import (
	"bufio"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// An exampleKind says how much of one run a recordSet keeps for each row.
type exampleKind int

const (
	_           exampleKind = iota
	withOutput              // commands and output, for every row
	withSamples             // samples too, for the first maxCharted rows of a lab
)

const maxCharted = 100

// A runRank orders the runs of a row. The worst run stands for the row, and among equals the first.
type runRank struct {
	severity, repeat int
	runID            string
}

func (r runRank) precedes(other runRank) bool {
	return cmp.Or(other.severity-r.severity, r.repeat-other.repeat, strings.Compare(r.runID, other.runID)) < 0
}

// An example is what a report keeps of the run that stands for a row.
type example struct {
	containers []containerSample
	timeline   []result.Event
	columns    []result.Column
	settings   []result.Setting
	exchanges  []result.Exchange
}

// containerSample is one container of an example.
type containerSample struct {
	name, command, output string
	node                  bool
	outcome, exitCode     metric.Value
	peak                  metric.Value
	samples               map[string][]metric.Value
	threads               []result.ThreadSpan
	ends                  []result.End
}

// considerExample lets a run stand for its row if it precedes the one that does. The row's timeline, output and
// charts then all come from that run.
func (l *Lab) considerExample(w *Row, r *result.Record, kind exampleKind) {
	rank := runRank{slices.Index(result.Verdicts, r.Verdict), r.Repeat, r.RunID}
	if len(r.Containers) == 0 && r.Timeline == nil || w.shown != nil && !rank.precedes(*w.shown) {
		return
	}
	w.shown = &rank
	w.replaceTimeline(r)
	if kind == 0 {
		return
	}
	w.example = &example{timeline: r.Timeline, columns: r.Columns, settings: r.Settings, exchanges: r.Transcript}
	for _, c := range r.Containers {
		of := func(name string) metric.Value { return cmp.Or(r.Observed[c.Name+"."+name], r.Observed[name]) }
		s := containerSample{
			name:     c.Name,
			node:     c.Node,
			command:  c.Command,
			output:   c.Output,
			outcome:  of(metric.Outcome),
			exitCode: of(metric.ExitCode),
			peak:     of(metric.MemoryPeak),
		}
		if kind == withSamples {
			s.samples, s.threads, s.ends = c.Samples, c.Threads, c.Ends
		}
		w.example.containers = append(w.example.containers, s)
	}
	if kind == withSamples {
		l.charted = Insert(l.charted, w, compareRows)
		if len(l.charted) > maxCharted {
			l.charted[maxCharted].example, l.charted = nil, l.charted[:maxCharted]
		}
	}
}

// transcript returns the example as a terminal would have shown it.
func (e *example) transcript() string {
	var b strings.Builder
	for _, c := range e.containers {
		if c.command == "" {
			continue
		}
		b.WriteString("$ " + render.Printable(c.command) + "\n" + render.Indent("", c.output))
		if !c.exitCode.IsZero() {
			b.WriteString("$ echo $?\n" + render.Printable(c.exitCode.String()) + "\n")
		}
	}
	for _, x := range e.exchanges {
		b.WriteString("$ " + render.Printable(x.Command) + "\n" + render.Indent("", x.Output))
	}
	if e.timeline != nil {
		b.WriteString(render.Indent("#", describeTimeline(e.timeline, nil)))
	}
	return b.String()
}

func (l *Lab) writeTranscript(w *bufio.Writer, style render.Style) {
	style.Full = true
	s := l.section(style)
	if s.Heading != "" {
		fmt.Fprintf(w, "# %s\n\n", render.Printable(s.Heading))
	}
	if l.StoppedEarly != "" {
		fmt.Fprintf(w, "# %s\n\n", l.StoppedEarly)
	}
	for _, r := range l.SortedRows() {
		fmt.Fprintf(w, "# %s: %s\n", render.Printable(r.Title()), r.verdictText())
		if r.example != nil {
			fmt.Fprint(w, r.example.transcript())
		}
		for _, n := range r.notes {
			if n.kind != noteTimeline && n.kind != noteEvents {
				fmt.Fprint(w, render.Indent("# ", n.kind+": "+n.text))
			}
		}
		fmt.Fprintln(w)
	}
	for _, line := range slices.Concat(s.Hosts, s.Commands) {
		fmt.Fprintln(w, "#", render.Printable(line))
	}
}
