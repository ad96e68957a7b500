package observe

import (
	"bytes"
	"regexp"
	"strconv"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
)

// GoTraceSettings is the GODEBUG value that makes any Go program print the state of its scheduler and collector to
// standard error. The documentation of package runtime describes the lines.
const GoTraceSettings = "gctrace=1,schedtrace=500"

var (
	schedLine = regexp.MustCompile(`^SCHED \d+ms: gomaxprocs=(\d+) `)
	// The three sizes are the heap when the cycle began, the heap when it ended, and the live heap.
	gcLine = regexp.MustCompile(`gc (\d+) @[\d.]+s \d+%: .* (\d+)->(\d+)->\d+ MB`)
)

// addTraceLine takes the values from a line of the Go runtime's trace, and reports whether the line held nothing else.
func (o *output) addTraceLine(line []byte) bool {
	number := func(digits []byte) float64 {
		n, _ := strconv.ParseFloat(string(digits), 64) // the patterns match only digits
		return n
	}
	sched := schedLine.FindSubmatch(line)
	if sched != nil {
		o.setFromTrace(metric.GOMAXPROCS, number(sched[1]))
		// The trace is on, so if no cycle has been printed, there has been none.
		o.setFromTrace(metric.GCCycles, o.reported[metric.GCCycles].Float())
	}
	gc := gcLine.FindSubmatch(line)
	if gc != nil {
		heap := max(number(gc[2]), number(gc[3])) * (1 << 20)
		o.setFromTrace(metric.GCCycles, number(gc[1]))
		o.setFromTrace(metric.Heap, heap)
		o.setFromTrace(metric.HeapPeak, max(heap, o.reported[metric.HeapPeak].Float()))
	}
	return sched != nil || gc != nil && bytes.HasPrefix(line, gc[0])
}

// setFromTrace never overwrites what a program has reported itself, which is more exact.
func (o *output) setFromTrace(name string, n float64) {
	if o.fromTrace[name] || o.reported[name].IsZero() {
		o.fromTrace[name] = true
		o.set(name, metric.Num(n))
	}
}
