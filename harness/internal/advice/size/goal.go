package size

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent/load"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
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

// comparison matches a check such as "p99_ms < 25".
var comparison = regexp.MustCompile(`^\s*([a-zA-Z][\w.]*)\s*([<>])=?\s*(\d+(?:\.\d+)?)\s*$`)

// newGoal returns a goal whose measure is that of its first simple comparison, if it has one.
func newGoal(checks []string) goal {
	g := goal{checks: checks}
	for _, text := range checks {
		if m := comparison.FindStringSubmatch(text); m != nil {
			bound, _ := strconv.ParseFloat(m[3], 64) // the pattern has checked it
			g.measure, g.bound, g.isUpperBound = m[1], metric.Num(bound), m[2] == "<"
			break
		}
	}
	return g
}

var readsErrors = regexp.MustCompile(`\b(errors|ok)\b`)

// allowsErrors reports whether the goal itself says how many requests may fail.
func (g goal) allowsErrors() bool { return slices.ContainsFunc(g.checks, readsErrors.MatchString) }

var percentile = regexp.MustCompile(`\bp(50|90|99)_ms\b`)

// requireEnoughRequests returns an error if a check reads a percentile that a load is too short to give.
func requireEnoughRequests(check string, step *lab.Step) error {
	if step == nil || step.Request.Rate == 0 {
		return nil
	}
	requests := int(step.Request.Duration.Seconds() * float64(step.Request.Rate))
	for _, m := range percentile.FindAllStringSubmatch(check, -1) {
		p, _ := strconv.Atoi(m[1]) // the pattern has checked it
		if needed := load.LeastAbove * 100 / (100 - p); requests < needed {
			return fmt.Errorf("%s needs %d requests, and the measured load has %d; raise its rate or its duration",
				m[0], needed, requests)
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
