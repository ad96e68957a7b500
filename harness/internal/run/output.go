package run

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
)

// An output sorts what a workload prints into report lines and text.
type output struct {
	streams  map[string]*stream
	reported metric.Values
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
	scanner  *scanner
	text     []byte
	overflow bool
}

func newOutput(asked *lab.Container, now func() time.Duration) *output {
	o := &output{
		streams:  map[string]*stream{"stdout": {}, "stderr": {}},
		reported: metric.Values{}, capture: asked.Capture, heard: map[string]time.Duration{}, now: now,
	}
	for _, s := range o.streams {
		s.scanner = o.newScanner(func(text []byte) {
			o.transcript.write(text)
			s.overflow = s.overflow || len(s.text)+len(text) > maxChecked
			if !s.overflow {
				s.text = append(s.text, text...)
			}
		})
	}
	if asked.Traced() {
		o.traced, o.streams["stderr"].scanner.traced = map[string]bool{}, true
	}
	return o
}

func (o *output) write(name string, data []byte) {
	if s := o.streams[name]; s != nil {
		s.scanner.write(data)
	}
}

// close takes in last lines that have no newline.
func (o *output) close() {
	o.streams["stdout"].scanner.close()
	o.streams["stderr"].scanner.close()
}

// report takes in what follows the prefix of a report line. A name that is not the workload's to report goes under
// "reported.", so that no program can speak for the kernel. So do all names from an exec, which is not the workload.
func (o *output) report(line string, fromExec bool) {
	if message, rejected := strings.CutPrefix(line, usagePrefix); rejected {
		o.fail(fmt.Errorf("the workload rejected its arguments, so it ran no experiment: %.200s", strings.TrimSpace(message)))
		return
	}
	for pair := range strings.FieldsSeq(line) {
		name, value, err := parsePair(pair)
		if err != nil {
			o.fail(err)
			continue
		}
		if fromExec && value.Kind() != metric.Number {
			continue
		}
		if _, known := metric.Find(name, metric.WorkloadMetrics); !known || fromExec {
			name = "reported." + name
		}
		if o.reported[name].IsZero() && len(o.reported) >= maxReported {
			o.fail(fmt.Errorf("the workload reported more than %d names", maxReported))
			continue
		}
		delete(o.traced, name)
		o.set(name, value)
	}
}

func (o *output) set(name string, value metric.Value) {
	o.reported[name], o.heard[name] = value, o.now()
	o.reports++
}

// stale reports whether the workload last reported a value that can move before a
// time, and whether it has reported that value at all.
func (o *output) stale(name string, since time.Duration) (stale, reported bool) {
	heard, reported := o.heard[name]
	return heard < since && name != "go_version" && name != "num_cpu", reported
}

// fill adds the workload's values and its text. A stream that overflowed is
// unmeasured, since no check on a part of it would mean what it says.
func (o *output) fill(values metric.Values) {
	maps.Copy(values, o.reported)
	for name, s := range o.streams {
		if !s.overflow {
			values[name] = metric.Str(string(s.text) + string(s.scanner.line))
		}
	}
}

// A lineBuffer cuts a stream into lines.
type lineBuffer struct{ partial []byte }

// The limits on a workload's output.
const (
	maxChecked  = 1 << 20 // past this, checks cannot read the stream
	maxReported = 256     // names in report lines
)

func (o *output) fail(err error) { o.err = cmp.Or(o.err, err) }

func parsePair(pair string) (string, metric.Value, error) {
	name, text, _ := strings.Cut(pair, "=")
	if known, _ := metric.Find(name, metric.WorkloadMetrics); known.Kind == metric.Text {
		return name, metric.Str(text), nil
	}
	value, isNumber := metric.ParseNumber(text)
	if !isNumber {
		return name, value, fmt.Errorf("the workload reported %.80q, which is not name=number", pair)
	}
	return name, value, nil
}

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
