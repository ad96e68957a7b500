package run

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// The limits on a workload's output.
const (
	maxLine     = 64 << 10 // a longer line is cut in pieces
	maxChecked  = 1 << 20  // past this, checks cannot read the stream
	maxReported = 256      // names in report lines
)

// reportPrefix begins a line of name=value pairs that is meant for the harness.
const reportPrefix = "cgrouplab: "

// An output sorts what a workload prints into report lines and text.
type output struct {
	streams  map[string]*stream
	reported result.Values
	capture  map[string]lab.Pattern
	// traced holds the names that come from a Go runtime's trace, if that is on.
	traced map[string]bool
	// heard holds when each value was last reported, by now.
	heard      map[string]time.Duration
	now        func() time.Duration
	reports    int     // how many there have been
	transcript excerpt // both streams, as a terminal would show them
	err        error
}

type stream struct {
	lines    lineBuffer
	text     []byte
	overflow bool
}

func newOutput(asked *lab.Container, now func() time.Duration) *output {
	o := &output{
		streams:  map[string]*stream{"stdout": {}, "stderr": {}},
		reported: result.Values{}, capture: asked.Capture, heard: map[string]time.Duration{}, now: now,
	}
	if asked.Traced() {
		o.traced = map[string]bool{}
	}
	return o
}

func (o *output) write(name string, data []byte) {
	if s := o.streams[name]; s != nil {
		s.lines.write(data, func(line []byte) { o.line(s, line) })
	}
}

// close takes in last lines that have no newline.
func (o *output) close() {
	for _, s := range []*stream{o.streams["stdout"], o.streams["stderr"]} {
		if len(s.lines.partial) > 0 {
			o.line(s, s.lines.partial)
			s.lines.partial = nil
		}
	}
}

func (o *output) line(s *stream, line []byte) {
	if pairs, ok := bytes.CutPrefix(line, []byte(reportPrefix)); ok {
		for pair := range strings.FieldsSeq(string(pairs)) {
			o.err = cmp.Or(o.err, o.report(pair))
		}
		return
	}
	if o.traced != nil && s == o.streams["stderr"] && o.trace(line) {
		return
	}
	o.transcript.write(line)
	o.search(line)
	if s.overflow = s.overflow || len(s.text)+len(line) > maxChecked; !s.overflow {
		s.text = append(s.text, line...)
	}
}

// report takes in one pair. A name that is not the workload's to report goes
// under "reported.", so that no program can speak for the kernel.
func (o *output) report(pair string) error {
	name, text, _ := strings.Cut(pair, "=")
	known, isKnown := result.Find(name, result.OfWorkload)
	value, isNumber := result.ParseNumber(text)
	switch {
	case known.Kind == result.Text:
		value = result.Str(text)
	case !isNumber:
		return fmt.Errorf("the workload reported %.80q, which is not name=number", pair)
	case !isKnown:
		name = "reported." + name
	}
	if o.reported[name].IsZero() && len(o.reported) == maxReported {
		return fmt.Errorf("the workload reported more than %d names", maxReported)
	}
	delete(o.traced, name)
	o.set(name, value)
	return nil
}

func (o *output) set(name string, value result.Value) {
	o.reported[name], o.heard[name] = value, o.now()
	o.reports++
}

// stale reports whether the workload last reported a value that can move before a
// time, and whether it has reported that value at all.
func (o *output) stale(name string, since time.Duration) (stale, reported bool) {
	heard, reported := o.heard[name]
	return heard < since && name != "go_version" && name != "num_cpu", reported
}

// search takes from a line of text the numbers that the lab wants captured.
func (o *output) search(line []byte) {
	for name, pattern := range o.capture {
		m := pattern.FindSubmatch(bytes.TrimRight(line, "\r\n"))
		if m == nil {
			continue
		}
		value, isNumber := result.ParseNumber(string(bytes.TrimSpace(m[1])))
		if !isNumber {
			o.err = cmp.Or(o.err, fmt.Errorf("the capture %s took %.80q, which is no number; narrow its group", name, m[1]))
			continue
		}
		o.set("reported."+name, value)
	}
}

// fill adds the workload's values and its text. A stream that overflowed is
// unmeasured, since no check on a part of it would mean what it says.
func (o *output) fill(values result.Values) {
	maps.Copy(values, o.reported)
	for name, s := range o.streams {
		if !s.overflow {
			values[name] = result.Str(string(s.text) + string(s.lines.partial))
		}
	}
}

// A lineBuffer cuts a stream into lines.
type lineBuffer struct{ partial []byte }

// write calls emit for each line that data completes, newline included.
func (b *lineBuffer) write(data []byte, emit func([]byte)) {
	for piece := range bytes.Lines(data) {
		b.partial = append(b.partial, piece...)
		if piece[len(piece)-1] == '\n' || len(b.partial) >= maxLine {
			emit(b.partial)
			b.partial = b.partial[:0]
		}
	}
}
