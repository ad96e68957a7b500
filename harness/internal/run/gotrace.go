package run

import (
	"regexp"
	"strconv"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
)

// TraceSettings make any Go program tell of its scheduler and collector on
// standard error. The runtime package's documentation gives the lines.
const TraceSettings = "gctrace=1,schedtrace=500"

var (
	schedLine = regexp.MustCompile(`^SCHED \d+ms: gomaxprocs=(\d+) `)
	// The three sizes are the heap as the cycle began, as it ended, and what lived.
	gcLine = regexp.MustCompile(`gc (\d+) @[\d.]+s \d+%: .* (\d+)->(\d+)->\d+ MB`)
)

// trace takes in a line of the runtime's trace, and reports whether it was one.
// What a program reports of itself is more exact, and so is never overwritten.
func (o *output) trace(line []byte) bool {
	set := func(name string, n float64) {
		if o.traced[name] = o.traced[name] || o.reported[name].IsZero(); o.traced[name] {
			o.set(name, metric.Num(n))
		}
	}
	number := func(digits []byte) float64 {
		n, _ := strconv.ParseFloat(string(digits), 64) // the patterns take only digits
		return n
	}
	sched, gc := schedLine.FindSubmatch(line), gcLine.FindSubmatchIndex(line)
	if sched != nil {
		set("gomaxprocs", number(sched[1]))
		// The runtime is heard, so a cycle would have been too.
		set("gc_cycles", o.reported["gc_cycles"].Float())
	}
	if gc != nil {
		group := func(i int) float64 { return number(line[gc[2*i]:gc[2*i+1]]) }
		heap := max(group(2), group(3)) * (1 << 20)
		set("gc_cycles", group(1))
		set("heap", heap)
		set("heap_peak", max(heap, o.reported["heap_peak"].Float()))
	}
	return sched != nil || gc != nil && gc[0] == 0
}
