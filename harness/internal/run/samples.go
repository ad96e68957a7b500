package run

import (
	"slices"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
)

// maxSamples bounds a record's series. Past it, every other sample is dropped.
const maxSamples = 400

// sampled are the observations that a record keeps over time.
var sampled = [...]string{"memory_usage", "working_set", "memory_max", "cpu_ms", "throttled_ms", "heap", "gomemlimit"}

// samples are readings at an even spacing, however long the run.
type samples struct {
	rows   []sample
	seen   int
	halved int // how often the spacing has doubled
}

type sample struct {
	at     time.Duration
	values [len(sampled)]metric.Value
}

func (s *samples) add(at time.Duration, values metric.Values) {
	if s.seen++; (s.seen-1)%(1<<s.halved) != 0 {
		return
	}
	row := sample{at: at}
	for i, name := range sampled {
		row.values[i] = values[name]
	}
	if s.rows = append(s.rows, row); len(s.rows) > maxSamples {
		for i := 0; i < len(s.rows); i += 2 {
			s.rows[i/2] = s.rows[i]
		}
		s.rows = s.rows[:(len(s.rows)+1)/2]
		s.halved++
	}
}

// at returns the last sample of an observation up to a time, or 0.
func (s *samples) at(name string, until time.Duration) (n float64) {
	for _, row := range s.rows {
		if row.at <= until {
			n = row.values[slices.Index(sampled[:], name)].Float()
		}
	}
	return n
}

// series returns the samples by observation, without those never measured.
func (s *samples) series() map[string][]metric.Value {
	if len(s.rows) < 2 {
		return nil
	}
	series := map[string][]metric.Value{}
	for _, row := range s.rows {
		series["at_ms"] = append(series["at_ms"], metric.Num(row.at.Milliseconds()))
		for i, name := range sampled {
			series[name] = append(series[name], row.values[i])
		}
	}
	for name, values := range series {
		if !slices.ContainsFunc(values, func(v metric.Value) bool { return !v.IsZero() }) {
			delete(series, name)
		}
	}
	return series
}
