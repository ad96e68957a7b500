package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// A note is something that a table's cell has no room for.
type note struct {
	kind string // a verdict, noteWarning or noteTimeline
	text string
}

const (
	noteWarning  = "warning"
	noteTimeline = "timeline"
	// maxNotes bounds the different notes that one row keeps.
	maxNotes = 8
)

// noteVerdict keeps the reason for every check that did not pass.
func (w *row) noteVerdict(r *result.Record) {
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
	if r.Timeline != nil && (r.Verdict == result.Fail || r.Verdict == result.Error) {
		// That of one repeat is enough.
		told := note{noteTimeline, describeTimeline(r.Timeline)}
		i := slices.IndexFunc(w.notes, func(n note) bool { return n.kind == noteTimeline })
		if i < 0 {
			w.note(told.kind, told.text)
		} else if told.text < w.notes[i].text {
			w.notes[i] = told
		}
	}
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

func (w *row) note(kind, text string) {
	w.notes = insert(w.notes, note{kind, text}, compareNotes)
	w.notes = w.notes[:min(len(w.notes), maxNotes)]
}

// noteOrder puts the worst news first.
var noteOrder = []string{string(result.Fail), string(result.Error), noteTimeline, string(result.KnownBug), noteWarning, string(result.Skip)}

func compareNotes(a, b note) int {
	return cmp.Or(slices.Index(noteOrder, a.kind)-slices.Index(noteOrder, b.kind), strings.Compare(a.text, b.text))
}

// describeTimeline shows a line for each step and event.
func describeTimeline(events []result.Event) string {
	var lines []string
	for _, e := range events {
		line := fmt.Sprintf("%6.1f s    %s", e.AtMS/1000, e.Text)
		if e.Step > 0 {
			line = fmt.Sprintf("%6.1f s  %d. %s: %s after %s", e.AtMS/1000, e.Step, e.Text, e.Verdict, Human(result.Num(e.ElapsedMS), result.Milliseconds, false))
		}
		lines = append(lines, line)
		if output := strings.TrimSpace(e.Output); output != "" && e.Verdict != result.Pass {
			lines = append(lines, strings.TrimSuffix(Indent("             ", output), "\n"))
		}
	}
	return strings.Join(lines, "\n")
}
