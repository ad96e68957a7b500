package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// A note is something that a table's cell has no room for.
type note struct {
	kind string // a verdict, or one of those below
	text string
}

const (
	noteWarning  = "warning"
	noteCaution  = "caution"
	noteFinding  = "finding"
	noteTimeline = "timeline"
	// noteEvents is the timeline of a cluster on which nothing went wrong.
	noteEvents   = "events"
	noteSettings = "settings"
	// maxNotes bounds the different notes of one kind that a row keeps.
	maxNotes = 8
)

// noteVerdict keeps the reason for every check that did not pass.
func (w *Row) noteVerdict(r *result.Record) {
	explained := false
	for _, c := range r.Checks {
		switch c.Verdict {
		case result.KnownBug:
			w.note(string(c.Verdict), c.Issue)
		case result.Fail, result.Error:
			w.note(string(c.Verdict), describeCheck(r.Source.File, c))
		}
		explained = explained || c.Verdict == r.Verdict && c.Verdict != result.Skip
	}
	if !explained && r.Reason != "" {
		w.note(string(r.Verdict), r.Reason)
	}
}

// replaceTimeline keeps the timeline of a run that went wrong, or of a cluster, in place of any earlier one.
func (w *Row) replaceTimeline(r *result.Record) {
	w.notes = slices.DeleteFunc(w.notes, func(n note) bool { return n.kind == noteTimeline || n.kind == noteEvents })
	switch bad := r.Verdict == result.Fail || r.Verdict == result.Error; {
	case r.Timeline == nil:
	case bad && !r.Provisional:
		w.note(noteTimeline, describeTimeline(r.Timeline, r.Containers))
	case r.Settings != nil:
		w.note(noteEvents, describeTimeline(r.Timeline, r.Containers))
	}
}

func describeSettings(settings []result.Setting) string {
	var lines []string
	for _, s := range settings {
		lines = append(lines, fmt.Sprintf("%s %s: %s", s.Component, s.Name, s.Value))
		if s.Default != "" {
			lines[len(lines)-1] += " (default " + s.Default + ")"
		}
	}
	return strings.Join(lines, "\n")
}

// describeCheck shows a check that did not pass: where, what, and what it saw.
func describeCheck(file string, c result.Check) string {
	lines := []string{fmt.Sprintf("%s:%d: %s", file, c.Line, c.Check)}
	if c.Reason != "" {
		lines = append(lines, c.Reason)
	}
	if c.Verdict == result.Fail && len(c.Seen) > 0 {
		lines = append(lines, "saw "+c.Seen.String())
	}
	return strings.Join(lines, "\n")
}

func (w *Row) note(kind, text string) {
	w.notes = Insert(w.notes, note{kind, text}, compareNotes)
	// The bound is for each kind, so that many failures cannot push out a caution or a known bug.
	ofKind := func(n note) bool { return n.kind == kind }
	if first := slices.IndexFunc(w.notes, ofKind); first+maxNotes < len(w.notes) && ofKind(w.notes[first+maxNotes]) {
		w.notes = slices.Delete(w.notes, first+maxNotes, first+maxNotes+1)
	}
}

// noteOrder puts the most serious notes first.
var noteOrder = []string{
	string(result.Fail), string(result.Error), noteTimeline, noteCaution, noteFinding, string(result.KnownBug),
	noteWarning,
	string(result.Skip), noteEvents, noteSettings,
}

func compareNotes(a, b note) int {
	return cmp.Or(slices.Index(noteOrder, a.kind)-slices.Index(noteOrder, b.kind), strings.Compare(a.text, b.text))
}

// describeTimeline shows a line for each step and event, with the memory that each
// node among the containers had available then.
func describeTimeline(events []result.Event, containers []result.Container) string {
	var lines []string
	var memory []timeSeries
	heading := fmt.Sprintf("%8s", "")
	for _, c := range containers {
		if c.Node {
			memory = append(memory, timeSeriesOf(c.Samples, metric.MemoryAvailable))
			heading = heading + fmt.Sprintf("%10s", c.Name)
			lines = []string{heading + "  (memory available)"}
		}
	}
	for _, e := range events {
		line := fmt.Sprintf("%6.1f s", e.AtMS/1000)
		for _, available := range memory {
			line += fmt.Sprintf("%6.0f MiB", available.at(e.AtMS)/(1<<20))
		}
		if e.Step > 0 {
			line += fmt.Sprintf("  %d. %s: %s after %s", e.Step, e.Text, e.Verdict,
				render.Human(metric.Num(e.ElapsedMS), metric.Milliseconds, false))
		} else {
			line += "    " + e.Text
		}
		lines = append(lines, line)
		if output := strings.TrimSpace(e.Output); output != "" && e.Verdict != result.Pass {
			lines = append(lines, strings.TrimSuffix(render.Indent("             ", output), "\n"))
		}
	}
	return strings.Join(lines, "\n")
}

// FirstCaution returns one of the row's cautions, or "".
func (w *Row) FirstCaution() string {
	if i := slices.IndexFunc(w.notes, func(n note) bool { return n.kind == noteCaution }); i >= 0 {
		return w.notes[i].text
	}
	return ""
}

func (w *Row) hasCaution() bool { return w.FirstCaution() != "" }
