package size

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent/load"
	"github.com/cgrouplab/cgrouplab/harness/internal/backend"
	"github.com/cgrouplab/cgrouplab/harness/internal/check"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/proc"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/runtimes"
)

// A trial is one run of a search.
type trial struct {
	*result.Point
	settings settings
	record   *result.Record
	// reason says how the run missed its goal.
	reason string
}

// isDoubtful reports whether a busy host, and not a limit, may be why the run missed its goal.
func (t trial) isDoubtful() bool { return t.Busy && !t.Met && !t.Failure.Died() }

// try makes a run. One that tells nothing, as on a host that was busy for a moment, is made once more.
func (s *Search) try(ctx context.Context, phase result.Phase, with settings) (trial, error) {
	t, err := s.tryOnce(ctx, phase, with)
	again := errors.As(err, new(runError)) || err == nil && t.isDoubtful()
	if err == nil {
		err = s.finish(t)
	}
	if !again || phase != result.ProofPhase && !s.hasRuns(1) {
		return t, err
	}
	t, err = s.tryOnce(ctx, phase, with)
	if err != nil {
		return t, err
	}
	return t, s.finish(t)
}

// A runError says that a run went wrong for a reason other than its limits.
type runError string

func (e runError) Error() string { return string(e) }

func (s *Search) tryOnce(ctx context.Context, phase result.Phase, with settings) (trial, error) {
	b := s.program.build(with, s.goal, s.outcome, true)
	b.SetName(with.String())
	if phase == result.BaselinePhase {
		b.SetName("baseline " + with.String())
	}
	if phase == result.ProofPhase {
		b.SetName("proposal " + with.String())
	}
	if cutoff := s.cutoff(with); cutoff < s.program.timeout {
		b.SetTimeout(cutoff)
	}
	start := time.Now()
	r, err := s.RunCase(ctx, b)
	if err != nil {
		return trial{}, err
	}
	s.runs, s.spent = s.runs+1, s.spent+time.Since(start)
	if r.Verdict == result.Skip {
		return trial{}, errors.New(r.Reason)
	}

	t := trial{Point: s.newPoint(phase, with, r), settings: with, record: r}
	t.Failure, t.reason, err = s.classify(r)
	if err != nil {
		return trial{}, errors.Join(err, s.Finished(r, s.timeLeft()))
	}
	t.Met = t.Failure == ""
	return t, nil
}

func (s *Search) newPoint(phase result.Phase, with settings, r *result.Record) *result.Point {
	anonymous, cache := memoryPeaks(s.program.recordOf(r))
	return &result.Point{
		Phase: phase, MemoryLimit: with.memory, MilliCPU: with.cpuLimit, Heap: with.heap,
		Anonymous: int64(anonymous), Cache: int64(cache), Busy: wasBusy(r),
	}
}

// finish adds a trial to the curve, and hands its record on to be stored.
func (s *Search) finish(t trial) error {
	t.Measure, t.Bound = s.goal.measure, s.goal.bound
	// The latencies of a load that broke off, and the duration of a job that did, say nothing of speed.
	if t.Met || t.Failure == result.GoalMissed {
		t.Value = t.record.Observed[s.program.qualified(s.goal.measure)]
	}
	proof := s.found.Proof
	t.Proposed = t.Phase == result.ProofPhase && t.Met && proof != nil && proof.K+1 == proof.N
	s.trials = append(s.trials, t)
	t.record.Point = t.Point
	return s.Finished(t.record, s.timeLeft())
}

func wasBusy(r *result.Record) bool {
	return errors.As(r.Err, new(backend.ContentionError)) || errors.Is(r.Err, load.ErrFellBehind)
}

// classify returns how a run missed its goal, and says so in words. The failure is "" if the run met the goal.
func (s *Search) classify(r *result.Record) (result.Failure, string, error) {
	p := s.program
	output := p.recordOf(r).Output
	lastWords := lastWordsOf(output)
	ending := result.Ending{
		Outcome: p.value(r, metric.Outcome).String(), ExitCode: p.value(r, metric.ExitCode),
		Refusal: p.value(r, metric.Refusal).String(),
	}
	expected := []string{"", metric.OutcomeRunning, metric.OutcomeTimedOut}
	if s.outcome != metric.OutcomeRunning {
		expected = append(expected, metric.OutcomeCompleted)
	}
	switch {
	case p.value(r, metric.OOMKills).Float() > 0:
		return result.OOMKill, "it was OOM-killed" + lastWords, nil
	case runtimes.HeapExhausted(output):
		return result.HeapExhausted, "its heap ran out, which is no OOM kill" + lastWords, nil
	case !slices.Contains(expected, ending.Outcome):
		return result.Exited, fmt.Sprintf("it ended (%s)%s", ending, lastWords), nil
	case ending.Outcome == metric.OutcomeTimedOut:
		return result.TimedOut, "it was stopped, because it had taken too long", nil
	case errors.Is(r.Err, backend.ErrTimeout) || errors.Is(r.Err, load.ErrPortClosed):
		return result.TimedOut, r.Reason, nil
	case r.Err != nil && !wasBusy(r):
		return "", "", runError(r.Reason)
	}
	// A busy host only slows a program, so a goal that was met on one was met.
	checks := slices.Concat(r.Checks, r.Untrusted)
	for _, c := range checks {
		switch {
		case c.Verdict != result.Fail && c.Verdict != result.Error:
		case c.Implied:
			return result.LoadFailed, failedStepOutput(r), nil
		case c.Condition:
			return result.TimedOut, check.Explain(c), nil
		default:
			return result.GoalMissed, "it missed " + check.Explain(c), nil
		}
	}
	if verdict, _ := check.RunVerdict(checks); verdict != result.Pass {
		return "", "", runError(r.Reason)
	}
	return "", "", nil
}

// lastWordsOf returns the end of a program's output. If its heap ran out, it returns the line that says so, and not
// the stack trace after it.
func lastWordsOf(output string) string {
	if strings.TrimSpace(output) == "" {
		return ""
	}
	const shown = 5
	lines := strings.Split(strings.TrimSpace(output), "\n")
	if i := slices.IndexFunc(lines, runtimes.HeapExhausted); i >= 0 {
		return "; it printed:\n" + proc.Tail(lines[i])
	}
	return "; its output ends:\n" + proc.Tail(strings.Join(lines[max(len(lines)-shown, 0):], "\n"))
}

func failedStepOutput(r *result.Record) string {
	for _, event := range r.Timeline {
		if event.Verdict == result.Fail && event.Output != "" {
			return event.Text + " failed:\n" + proc.Tail(event.Output)
		}
	}
	return "a step failed"
}

// cutoff returns the time after which a run with these settings can no longer meet its goal, or else is taken to hang.
func (s *Search) cutoff(with settings) time.Duration {
	if s.baseline.record == nil || s.noCutoff {
		return s.program.timeout
	}
	p, first := s.program, s.baseline.record
	whole := milliseconds(first.ElapsedMS)
	var slowStart time.Duration
	if with.cpuLimit > 0 {
		slowStart = milliseconds(p.value(first, metric.CPUMS).Float() * 1000 / float64(with.cpuLimit))
	}
	var cutoff time.Duration
	bound := milliseconds(s.goal.bound.Float())
	isTimed := s.goal.isUpperBound && s.goal.measure == p.timeMeasure(first)
	switch {
	case p.step != nil && p.step.Request.Rate > 0:
		cutoff = 2*whole + slowStart + p.step.Request.Timeout
	case isTimed && p.spec.Steps == nil:
		cutoff = bound + time.Second
	case isTimed:
		cutoff = 2*whole + slowStart + time.Duration(1+p.extraLoads)*bound
	default:
		return p.timeout
	}
	return cutoff.Truncate(time.Second) + time.Second
}
