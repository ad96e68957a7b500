package observe

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"regexp"
	"strings"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// The limits on a workload's report lines: their different names, and the spans of its threads that a record keeps.
const (
	maxReportedNames = 256
	maxThreadSpans   = 1000
)

// output separates what a workload prints into reported values and text.
type output struct {
	streams map[string]*stream
	capture map[string]*regexp.Regexp
	// transcript holds both streams, as a terminal would show them.
	transcript headTailBuffer

	threads  []result.ThreadSpan
	reported metric.Values
	// lastSeen holds when each value was last reported, on the timeline.
	lastSeen    map[string]time.Duration
	now         func() time.Duration
	reportCount int
	// fromTrace marks the values that come from the Go runtime's trace.
	fromTrace map[string]bool
	// liveHeap is nil unless growth is tracked.
	liveHeap *liveHeap
	err      error
}

type stream struct {
	scanner *scanner
	text    OutputBuffer
}

func newOutput(config Config, now func() time.Duration) *output {
	o := &output{
		streams:   map[string]*stream{metric.Stdout: {}, metric.Stderr: {}},
		capture:   config.Capture,
		reported:  metric.Values{},
		lastSeen:  map[string]time.Duration{},
		now:       now,
		fromTrace: map[string]bool{},
	}
	if config.TrackGrowth {
		o.liveHeap = newLiveHeap(config.GoGC)
	}
	for _, s := range o.streams {
		s.scanner = o.newScanner(func(text []byte) {
			o.transcript.write(text)
			s.text.write(text)
		})
	}
	o.streams[metric.Stderr].scanner.hasGoTrace = config.GoTrace
	return o
}

func (o *output) write(name string, data []byte) {
	if s := o.streams[name]; s != nil {
		s.scanner.write(data)
	}
}

// close processes last lines that have no newline.
func (o *output) close() {
	o.streams[metric.Stdout].scanner.close()
	o.streams[metric.Stderr].scanner.close()
}

// addReport processes the name=value pairs of a report line. A name that is not in metric.WorkloadMetrics gets the
// prefix "reported.", so that a program cannot overwrite a cgroup metric. So does every name from an exec step.
func (o *output) addReport(line string, fromExec bool) {
	if message, rejected := strings.CutPrefix(line, usagePrefix); rejected {
		message = strings.TrimSpace(message)
		o.fail(fmt.Errorf("the workload rejected its arguments, so it ran no experiment: %.200s", message))
		return
	}
	if strings.HasPrefix(line, threadPrefix) && !fromExec {
		o.addThreadSpan(line)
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
		if o.reported[name].IsZero() && len(o.reported) >= maxReportedNames {
			o.fail(fmt.Errorf("the workload reported more than %d names", maxReportedNames))
			continue
		}
		delete(o.fromTrace, name)
		o.set(name, value)
	}
}

func parsePair(pair string) (string, metric.Value, error) {
	name, text, _ := strings.Cut(pair, "=")
	if m, _ := metric.Find(name, metric.WorkloadMetrics); m.Kind == metric.Text {
		return name, metric.Str(text), nil
	}
	value, isNumber := metric.ParseNumber(text)
	if !isNumber {
		return name, value, fmt.Errorf("the workload reported %.80q, which is not name=number", pair)
	}
	return name, value, nil
}

func (o *output) set(name string, value metric.Value) {
	o.reported[name] = value
	o.lastSeen[name] = o.now()
	o.reportCount++
}

func (o *output) fail(err error) { o.err = cmp.Or(o.err, err) }

// stale reports whether a value that can change was last reported before a time, and whether it was ever reported.
func (o *output) stale(name string, since time.Duration) (stale, reported bool) {
	lastSeen, reported := o.lastSeen[name]
	return lastSeen < since && name != metric.GoVersion && name != metric.NumCPU, reported
}

// fill adds the reported values, and the text of each stream that is short enough to check.
func (o *output) fill(values metric.Values) {
	maps.Copy(values, o.reported)
	for name, s := range o.streams {
		if text, whole := s.text.text(); whole {
			values[name] = metric.Str(text + string(s.scanner.line))
		}
	}
}

// addThreadSpan takes in a report line such as "thread 1 ran from 0.5 to 49.8 ms".
func (o *output) addThreadSpan(line string) {
	var span result.ThreadSpan
	_, err := fmt.Sscanf(line, threadPrefix+"%d ran from %g to %g ms", &span.Thread, &span.FromMS, &span.ToMS)
	if valid := 0 <= span.FromMS && span.FromMS <= span.ToMS && !math.IsInf(span.ToMS, 0); err != nil || !valid {
		o.fail(fmt.Errorf(`the workload reported %.80q, which is not "thread N ran from START to END ms"`, line))
	} else if len(o.threads) < maxThreadSpans {
		o.threads = append(o.threads, span)
	}
}
