package observe

import (
	"maps"
	"slices"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
)

// maxHistory bounds a record's series. Past it, every other point is dropped.
const maxHistory = 400

// sampledNames are the metrics that a record keeps over time.
var sampledNames = func() []string {
	var names []string
	for _, m := range slices.Concat(metric.CgroupMetrics, metric.WorkloadMetrics) {
		if m.Sampled {
			names = append(names, m.Name)
		}
	}
	return names
}()

// history holds metrics over time, at an even spacing however long the run is.
type history struct {
	points []point
	// calls counts the calls of add, and doublings how often the spacing has doubled. One call in 2^doublings is kept.
	calls, doublings int
}

type point struct {
	at time.Duration
	// values is in the order of sampledNames.
	values []metric.Value
}

func (h *history) add(at time.Duration, values metric.Values) {
	keep := h.calls%(1<<h.doublings) == 0
	h.calls++
	if !keep {
		return
	}
	p := point{at: at, values: make([]metric.Value, len(sampledNames))}
	for i, name := range sampledNames {
		p.values[i] = values[name]
	}
	h.points = append(h.points, p)
	if len(h.points) > maxHistory {
		for i := 0; i < len(h.points); i += 2 {
			h.points[i/2] = h.points[i]
		}
		h.points = h.points[:(len(h.points)+1)/2]
		h.doublings++
	}
}

// valueAt returns a metric's last value up to a time, or 0.
func (h *history) valueAt(name string, until time.Duration) float64 {
	value, index := 0.0, slices.Index(sampledNames, name)
	for _, p := range h.points {
		if p.at <= until {
			value = p.values[index].Float()
		}
	}
	return value
}

// series returns the history by metric, without those that were never measured.
func (h *history) series() map[string][]metric.Value {
	if len(h.points) < 2 {
		return nil
	}
	series := map[string][]metric.Value{}
	for _, p := range h.points {
		series[metric.AtMS] = append(series[metric.AtMS], metric.Num(p.at.Milliseconds()))
		for i, name := range sampledNames {
			series[name] = append(series[name], p.values[i])
		}
	}
	maps.DeleteFunc(series, func(_ string, values []metric.Value) bool {
		return !slices.ContainsFunc(values, func(v metric.Value) bool { return !v.IsZero() })
	})
	return series
}
