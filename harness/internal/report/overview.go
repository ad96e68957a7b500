package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// Overview says in sentences how the only container of a run ended, how near it came to each limit, and where its
// memory went.
func Overview(r *result.Record) []string {
	if len(r.Containers) != 1 || r.Observed[metric.Running].IsZero() {
		return nil
	}
	v := r.Observed
	sentences := []string{
		describeEnd(v), describeMemory(v), describeParts(v, r.Containers[0].Samples), describeCPU(v), describePids(v),
		describeDisk(v, r.Host.Cgroup), describePressure(v),
	}
	return slices.DeleteFunc(sentences, func(text string) bool { return text == "" })
}

func percent(part, whole float64) string {
	return fmt.Sprintf("%.0f%%", 100*part/whole)
}
func duration(ms metric.Value) string { return render.Human(ms, metric.Milliseconds, false) }

func whose(limit metric.Bound) string {
	if limit.OfParent {
		return "a parent's"
	}
	return "its"
}

func describeEnd(v metric.Values) string {
	refusal := strings.TrimSuffix(v[metric.Refusal].String(), ".")
	text := map[string]string{
		metric.OutcomeRunning:        "It is running",
		metric.OutcomeCompleted:      "It completed",
		metric.OutcomeFailed:         "It failed",
		metric.OutcomeOOMKilled:      "The kernel OOM-killed it",
		metric.OutcomeChildOOMKilled: "The kernel OOM-killed one of its child processes, and it ended",
		metric.OutcomeKilled:         "A signal killed it",
		metric.OutcomeTimedOut:       "It was killed at its timeout",
		metric.OutcomeRefused:        "The engine refused to start it: " + refusal,
	}[v[metric.Outcome].String()]
	code := v[metric.ExitCode]
	if code.IsZero() {
		return cmp.Or(text, "It is not running") + "."
	}
	text = cmp.Or(text, "It ended")
	if length := v[metric.DurationMS]; !length.IsZero() {
		text += " after " + duration(length)
	}
	return fmt.Sprintf("%s, with exit code %v.", text, code)
}

func describeMemory(v metric.Values) string {
	limit, peak := v.Bound(metric.MemoryMax), v[metric.MemoryPeak]
	var text string
	var bytes float64
	switch usage := v[metric.MemoryUsage]; {
	case v[metric.Running].True() && !usage.IsZero():
		text, bytes = "It uses "+render.Size(usage.Float())+" of memory", usage.Float()
	case !peak.IsZero():
		text, bytes, peak = "Its memory peaked at "+render.Size(peak.Float()), peak.Float(), metric.Value{}
	default:
		return ""
	}
	if limit.IsSet() {
		text += fmt.Sprintf(", which is %s of %s limit of %s.", percent(bytes, limit.Float()), whose(limit),
			render.Size(limit.Float()))
	} else {
		text += ", with no limit."
	}
	if !peak.IsZero() {
		text += " Its peak since the start is " + render.Size(peak.Float()) + "."
	}
	return text
}

// A memoryPart is one of the parts that add up to the memory usage.
type memoryPart struct {
	label string
	bytes float64
}

// listParts returns the parts from the hardest to reclaim to the easiest.
func listParts(p cgroup.MemoryParts) []memoryPart {
	return []memoryPart{
		{"anonymous", p.Anonymous}, {"shared and tmpfs", p.Shared}, {"kernel", p.Kernel}, {"file cache", p.Cache},
		{"other", p.Other},
	}
}

// sampleAt returns the values of one point of a container's samples.
func sampleAt(samples map[string][]metric.Value, i int) metric.Values {
	values := metric.Values{}
	for name, series := range samples {
		if i < len(series) {
			values[name] = series[i]
		}
	}
	return values
}

// describeParts splits the present usage or, for a container that has ended, the highest that was sampled.
func describeParts(v metric.Values, samples map[string][]metric.Value) string {
	lead := "Its present use is "
	if !v[metric.Running].True() {
		for i, usage := range samples[metric.MemoryUsage] {
			if usage.Float() > v[metric.MemoryUsage].Float() {
				v = sampleAt(samples, i)
			}
		}
		lead = "The highest sample, " + render.Size(v[metric.MemoryUsage].Float()) + ", was "
	}
	parts, known := cgroup.PartsOf(v)
	if !known {
		return ""
	}
	var texts []string
	for _, part := range listParts(parts) {
		if part.bytes > 0 {
			texts = append(texts, render.Size(part.bytes)+" "+part.label)
		}
	}
	if texts == nil {
		return ""
	}
	return lead + render.List(texts) + "."
}

func describeCPU(v metric.Values) string {
	used, limit := v.CPUsUsed(), v.CPUBound()
	if used.IsZero() {
		return ""
	}
	text := fmt.Sprintf("It used %.2f CPUs on average", used.Float())
	if !limit.IsSet() {
		return text + ", with no limit."
	}
	text += fmt.Sprintf(", which is %s of %s limit of %s.", percent(used.Float(), limit.Float()), whose(limit),
		render.FormatNumber(limit.Float(), false))
	switch throttled := v[metric.NrThrottled]; {
	case throttled.Float() > 0:
		text += fmt.Sprintf(" It was throttled in %v of %v periods, for %s over all CPUs.",
			throttled, v[metric.NrPeriods], duration(v[metric.ThrottledMS]))
	case !throttled.IsZero() && !limit.OfParent:
		text += " It was not throttled."
	}
	return text
}

func describePids(v metric.Values) string {
	limit := v.Bound(metric.PidsMax)
	var sentences []string
	if pids := v[metric.Pids]; limit.IsSet() && !pids.IsZero() {
		sentences = append(sentences, fmt.Sprintf(
			"At the last sample it had %v processes and threads, of %s limit of %v.", pids, whose(limit), limit.Value))
	}
	if denied := v[metric.PidsDenied]; denied.Float() > 0 {
		sentences = append(sentences, fmt.Sprintf("The limit on processes denied %v of its forks.", denied))
	}
	return strings.Join(sentences, " ")
}

func describeDisk(v metric.Values, version cgroup.Version) string {
	formats := map[string]string{
		"io_read_bytes":  "It read %s a second from disk, of its limit of %s.",
		"io_write_bytes": "It wrote %s a second to disk, of its limit of %s.",
		"io_read_ops":    "It made %s disk reads a second, of its limit of %s.",
		"io_write_ops":   "It made %s disk writes a second, of its limit of %s.",
	}
	var sentences []string
	for _, rate := range metric.DiskRates {
		if used, limit := v.DiskUse(rate); limit.IsSet() && !used.IsZero() {
			m, _ := metric.Describe(rate.Limit)
			text := render.Human(used, m.Unit, false)
			if used.Float() == 0 && m.Unit == metric.Bytes {
				text = "0 B"
			}
			sentences = append(sentences,
				fmt.Sprintf(formats[rate.Counter], text, render.Human(limit.Value, m.Unit, false)))
		}
	}
	if version == cgroup.V1 && (v.Bound("io_write_bps_max").IsSet() || v.Bound("io_write_iops_max").IsSet()) {
		sentences = append(sentences, "cgroup v1 neither counts nor limits ordinary buffered writes.")
	}
	return strings.Join(sentences, " ")
}

// describePressure names the resources for which some task waited for at least 1% of the time.
func describePressure(v metric.Values) string {
	length := v[metric.DurationMS].Float()
	var texts []string
	resources := [][2]string{{"cpu_stall_ms", "CPU"}, {"memory_stall_ms", "memory"}, {"io_stall_ms", "I/O"}}
	for _, resource := range resources {
		if stalled := v[resource[0]].Float(); length > 0 && stalled >= length/100 {
			texts = append(texts, resource[1]+" "+percent(min(stalled, length), length)+" of the time")
		}
	}
	if texts == nil {
		return ""
	}
	return "It waited for " + render.List(texts) + "."
}
