package observe

import (
	"maps"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// A StepResult is the result of a step's action, such as the output of an exec or the latencies of a load.
type StepResult struct {
	Values metric.Values
	// Excerpt is the start and the end of its output, for the record.
	Excerpt string
	// Samples holds a load's latency over time.
	Samples map[string][]metric.Value
	// Endpoints is set for a load that has several.
	Endpoints []result.Endpoint
	// HostCPU holds the host's CPU times over a load.
	HostCPU HostCPUWindow
}

// NewStepResult returns the result of a step that succeeded or not, with its output.
func NewStepResult(ok bool, output string) StepResult {
	var b OutputBuffer
	b.write([]byte(output))
	return b.StepResult(ok)
}

// WithoutLatencies returns the result of a load with its latencies left out, as not measured.
func (r StepResult) WithoutLatencies() StepResult {
	r.Values, r.Samples, r.Endpoints = maps.Clone(r.Values), nil, nil
	maps.DeleteFunc(r.Values, func(name string, _ metric.Value) bool {
		m, _ := metric.Describe(name)
		return m.Unit == metric.Milliseconds
	})
	return r
}

// StepResult returns the result of a step that wrote its output to the buffer.
func (b *OutputBuffer) StepResult(ok bool) StepResult {
	r := StepResult{Values: metric.Values{metric.OK: metric.Bool(ok)}, Excerpt: b.Excerpt()}
	if text, whole := b.text(); whole {
		r.Values[metric.StepOutput] = metric.Str(text)
	}
	return r
}
