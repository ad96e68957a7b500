package check

import (
	"fmt"
	"maps"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// EvaluateSincePreviousReading is Evaluate for a condition that also has to hold between two readings of a gauge.
func (e Expectation) EvaluateSincePreviousReading(values metric.Values) result.Check {
	return e.evaluateWithHighest(values, func(read *Read) bool { return read.Accumulates() || !read.Fixed })
}

// Evaluate checks one run's values against the expectation. A check that does not apply is a Skip.
func (e Expectation) Evaluate(values metric.Values) result.Check {
	return e.evaluateWithHighest(values, (*Read).Accumulates)
}

// evaluateWithHighest gives an error for a check that holds for a measured value, but not for the highest that the
// value may really have been. It considers only the reads that cover a length of time.
func (e Expectation) evaluateWithHighest(values metric.Values, coversTime func(*Read) bool) result.Check {
	checked := e.evaluate(values)
	if !checked.Held() {
		return checked
	}
	for _, read := range e.Check.Reads {
		name := read.Ref.String()
		measured, highest := values[name], values[metric.Highest(name)]
		if !coversTime(read) || highest.Float() <= measured.Float() {
			continue
		}
		higher := maps.Clone(values)
		higher[name] = highest
		if !e.evaluate(higher).Held() {
			checked.Verdict, checked.Reason = result.Error, whyHigher(read, measured, highest)
			break
		}
	}
	return checked
}

func whyHigher(read *Read, measured, highest metric.Value) string {
	switch {
	case read.Unit != metric.Bytes && read.Parent != "":
		return fmt.Sprintf("%s is %s, but it does not count the throttling by a parent cgroup; if you expect that, "+
			"add the check %s.nr_throttled > 0", read.Ref, measured, read.Parent)
	case read.Unit != metric.Bytes:
		return fmt.Sprintf("%s is %s, but it does not count the throttling by a cgroup above the container; set a "+
			"bound on cpu_ms, or run it where no such cgroup has a CPU limit", read.Ref, measured)
	case highest == metric.Unlimited:
		return fmt.Sprintf("%s is sampled, and this kernel keeps no peak that would show a spike between two "+
			"readings; run it on Linux 5.19 or later, as with --host vm:v2", read.Ref)
	}
	return fmt.Sprintf("%s was read as %.1f MiB, but the kernel's peak shows that it may have reached %.1f MiB "+
		"between two readings; raise the bound, or set it on memory_peak",
		read.Ref, measured.Float()/(1<<20), highest.Float()/(1<<20))
}
