package size

import (
	"context"
	"fmt"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

const (
	// minCPULimit is the smallest CPU limit under which a program starts in reasonable time.
	minCPULimit = 50
	// cpuUnit is 1% of a CPU. The systemd driver rounds a quota up to that.
	cpuUnit  = 10
	cpuRatio = 1.2
	// cpuRuns is how many of a search's runs are kept for the CPU limit.
	cpuRuns = 8
)

// A CPULimit compares runs with and without a CPU limit. Under a goal that is the proposed limit, and otherwise one
// equal to the request.
type CPULimit struct {
	MilliCPU int64 `json:"cpu_limit_m"`
	// Measure names what is compared: the highest percentile known, or a duration.
	Measure     string  `json:"measure"`
	WithoutMS   float64 `json:"without_ms"`
	WithMS      float64 `json:"with_ms,omitempty"` // 0 if it did not get that far
	ThrottledMS float64 `json:"throttled_ms"`
	Hurts       bool    `json:"hurts"`
	// Failure says how the run with the limit failed, if it did more than get slower.
	Failure string `json:"failure_reason,omitempty"`
	// Summary is Failure without the program's output.
	Summary string `json:"failure_summary,omitempty"`
}

func (s *Search) searchesCPU() bool { return s.Goals != nil && !s.OnlyMemory && !s.baseline.Busy }

// highestCPULimit returns the highest limit that can still throttle a program on this host.
func (s *Search) highestCPULimit() int64 { return int64(s.found.Host.CPUs) * 950 / cpuUnit * cpuUnit }

// searchCPU returns the lowest CPU limit at which the program meets its goal, or 0 if none was found.
func (s *Search) searchCPU(ctx context.Context, with settings) (int64, error) {
	highest := s.highestCPULimit()
	s.cpu = &bisection{
		floor: minCPULimit, ceiling: highest + cpuUnit, unit: cpuUnit, ratio: cpuRatio,
		guess: 1.2 * s.found.Measured.MilliCPUP99,
	}
	defer func() { s.cpu = nil }()
	for {
		limit, more := s.cpu.next()
		// Before it is said that no limit meets the goal, the highest one has to fail.
		if s.cpu.lowest() > highest && s.cpu.failed < highest && (!more || !s.hasRuns(3)) {
			limit, more = highest, true
		}
		if !more || !s.hasRuns(1) {
			break
		}
		with.cpuLimit = limit
		t, err := s.try(ctx, result.CPUPhase, with)
		if err != nil {
			return 0, err
		}
		if t.isDoubtful() {
			s.cpuUnknown(t)
			return 0, nil
		}
		if !t.Met && limit > s.cpu.failed {
			s.found.Goal.InStart = t.inStart
		}
		s.cpu.record(limit, t.Met)
		if limit == highest && !t.Met {
			s.noCPULimit(t)
		}
	}
	if s.cpu.lowest() > highest {
		return 0, nil
	}
	return s.cpu.lowest(), nil
}

func (s *Search) cpuUnknown(t trial) {
	s.addUnknown("the effect of a CPU limit, because " + t.record.Reason)
}

func (s *Search) noCPULimit(t trial) {
	s.cpuFailure = FailureError(fmt.Sprintf("no CPU limit that can bind on this host's %d CPUs meets the goal, so set "+
		"none; under %dm: %s", s.found.Host.CPUs, t.MilliCPU, t.reason))
}

// tryRequestAsLimit shows what a CPU limit equal to the proposal's request would do.
func (s *Search) tryRequestAsLimit(ctx context.Context, proven trial) error {
	with := proven.settings
	with.cpuLimit = max(with.cpuRequest, minCPULimit)
	if with.cpuLimit > s.highestCPULimit() {
		s.addUnknown(fmt.Sprintf("the effect of a CPU limit of %dm, which cannot bind on this host's %d CPUs",
			with.cpuLimit, s.found.Host.CPUs))
		return nil
	}
	// This run is to show how much slower the program gets, so it is not cut short.
	s.noCutoff = true
	t, err := s.try(ctx, result.CPUPhase, with)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil:
		s.addUnknown(fmt.Sprintf("the effect of a CPU limit, because that run went wrong: %v", err))
	case t.Busy:
		s.cpuUnknown(t)
	default:
		s.found.CPULimit = s.compare(proven, t)
	}
	return nil
}

// compare describes the effect of a CPU limit.
func (s *Search) compare(without, with trial) *CPULimit {
	p := s.program
	c := &CPULimit{MilliCPU: with.MilliCPU, Measure: p.timeMeasure(without.record)}
	if p.step != nil && p.step.Request.Rate > 0 && !without.record.Observed[p.qualified(metric.P99MS)].IsZero() {
		c.Measure = metric.P99MS
	}
	c.WithoutMS = without.record.Observed[p.qualified(c.Measure)].Float()
	c.ThrottledMS = p.value(with.record, metric.ThrottledMS).Float()
	if with.Met || with.Failure == result.GoalMissed {
		c.WithMS = with.record.Observed[p.qualified(c.Measure)].Float()
		c.ThrottledMS = with.record.Observed[p.qualified(p.prefix+metric.ThrottledMS)].Float()
	} else {
		c.Failure, c.Summary = with.reason, with.summary
	}
	// Without throttling, a difference in speed is chance.
	c.Hurts = c.Failure != "" || c.ThrottledMS > 0 && c.WithMS > 1.2*c.WithoutMS+1
	return c
}
