package size

import (
	"fmt"
	"math"
	"slices"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent/load"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab/check"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
)

// A run is clearly slower than the baseline if it takes slowFactor times as long, plus an allowance for jitter. A busy
// host's timings vary more.
const (
	slowFactor     = 1.5
	busySlowFactor = 3
	latencyJitter  = 5    // ms
	durationJitter = 1000 // ms
)

// A goal is what has to hold in a run, besides that nothing is killed and no request fails.
type goal struct {
	// checks are over the values of the measured step, or of the case if it has none.
	checks []string
	// measure is the observation that the curve shows, and bound is the number that a check compares it with.
	measure string
	bound   metric.Value
	// isUpperBound says that the measure has to stay below the bound.
	isUpperBound bool
}

// newGoal returns a goal whose measure is that of its first simple comparison, if it has one.
func newGoal(checks []string) goal {
	g := goal{checks: checks}
	for _, text := range checks {
		if o := check.OutlineOf(text); o.Subject != "" {
			g.measure, g.bound, g.isUpperBound = o.Subject, metric.Num(o.Bound), o.IsUpperBound
			break
		}
	}
	return g
}

func reads(text, name string) bool { return slices.Contains(check.OutlineOf(text).Names, name) }

// allowsErrors reports whether the goal itself says how many requests may fail.
func (g goal) allowsErrors() bool {
	return slices.ContainsFunc(g.checks, func(text string) bool { return reads(text, "errors") || reads(text, "ok") })
}

// onErrors returns the part of the goal that says how many requests may fail.
func (g goal) onErrors() goal {
	var own goal
	for _, text := range g.checks {
		if newGoal([]string{text}).allowsErrors() {
			own.checks = append(own.checks, text)
		}
	}
	return own
}

// requireEnoughRequests returns an error if a check reads a percentile that a load is too short to give.
func requireEnoughRequests(text string, step *lab.Step) error {
	if step == nil || step.Request.Rate == 0 {
		return nil
	}
	requests := int(step.Request.Duration.Seconds() * float64(step.Request.Rate))
	for _, p := range []int{99, 90, 50} {
		name := fmt.Sprintf("p%d_ms", p)
		if needed := load.LeastAbove * 100 / (100 - p); requests < needed && reads(text, name) {
			return fmt.Errorf("%s needs %d requests, and the measured load has %d; raise its rate or its duration",
				name, needed, requests)
		}
	}
	return nil
}

// notSlowerThan returns the default goal, given a measure's value in the baseline.
func notSlowerThan(measure string, value float64, busy bool) goal {
	factor, jitter := slowFactor, float64(durationJitter)
	if busy {
		factor = busySlowFactor
	}
	if _, isLatency := metric.Find(measure, metric.LoadMetrics); isLatency {
		jitter = latencyJitter
	}
	return newGoal([]string{fmt.Sprintf("%s < %.0f", measure, math.Ceil(factor*value+jitter))})
}
