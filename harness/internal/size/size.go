// Package size finds, by experiment, the requests and limits that a program needs.
package size

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent/load"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/proc"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

const (
	mib = 1 << 20
	// maxRuns limits the runs of a whole search.
	maxRuns   = 10
	maxProofs = 3
	// defaultCeiling is the memory limit of the first run, unless the case has its own.
	defaultCeiling = 2048 * mib
)

// A Search sizes one case.
type Search struct {
	Case *lab.Case
	// Headroom is the part that is added to what was measured: 0.15 is 15%.
	Headroom float64
	// RunCase runs a case once.
	RunCase func(context.Context, lab.Builder) (*result.Record, error)

	base lab.Builder
	// load is the name of the step that is measured, or "" for the whole run.
	load string
	runs int
}

// A Result is what a search found. If it has a Warning, it proposes nothing.
type Result struct {
	Warning  string    `json:"no_proposal_reason,omitempty"`
	Measured Usage     `json:"measured"`
	Proposal *Proposal `json:"proposal,omitempty"`
	Margin   *Margin   `json:"margin,omitempty"`
	CPULimit *CPULimit `json:"cpu_limit,omitempty"`
	// Unknown says why the Margin or the CPULimit is missing.
	Unknown string      `json:"unknown_reason,omitempty"`
	Runs    int         `json:"runs"`
	Host    result.Host `json:"host"`
	// RegressionLab is the case that proved the proposal.
	RegressionLab lab.Builder `json:"-"`
}

// A FailureError says that the program did not survive where it had to.
type FailureError string

func (f FailureError) Error() string { return string(f) }

// Validate returns why a case cannot be sized, if it cannot.
func Validate(c *lab.Case) error {
	switch {
	case c.Cluster != nil || c.Parents != nil || c.Builder().HasIndirectLimits():
		return fmt.Errorf("%s has containers, parents, limits-from or a cluster; size takes a case that runs one "+
			"program, under its own keys", c.ID())
	case !c.Containers[0].HasAgent():
		return errors.New("size reads the cgroup through the agent; remove init: false")
	case c.NeedsHelper() || slices.ContainsFunc(c.Steps, func(s *lab.Step) bool {
		return s.Verb == lab.Update || s.Verb == lab.Stop
	}):
		return fmt.Errorf("%s has cgroup-conf, an update or a stop, which would undo what size sets; remove that",
			c.ID())
	}
	return nil
}

// Run measures the program, proposes limits, proves them, and tries tighter ones.
func (s *Search) Run(ctx context.Context) (Result, error) {
	s.prepare(1)
	found, first, err := s.measure(ctx)
	// A heap that fills slowly looks like a leak until it has been collected.
	if err == nil && found.Measured.Growth > 0 && s.load != "" {
		s.prepare(3)
		found, first, err = s.measure(ctx)
	}
	if err == nil && found.Warning == "" {
		first, err = s.prove(ctx, &found, first)
	}
	// From here on, a failed run leaves only its own figure unknown.
	if p := found.Proposal; p != nil {
		var cpuErr, marginErr error
		found.CPULimit, cpuErr = s.tryCPULimit(ctx, *p, first)
		left := func() int { return maxRuns - s.runs }
		found.Margin, marginErr = findMargin(p.MemoryLimit, left, func(limit int64) (bool, error) {
			return s.survives(ctx, *p, limit)
		})
		if failure := errors.Join(cpuErr, marginErr); failure != nil {
			found.Unknown, err = failure.Error(), ctx.Err()
		}
	}
	found.Runs = s.runs
	return found, err
}

func (s *Search) measure(ctx context.Context) (found Result, r *result.Record, err error) {
	ceiling := s.Case.Containers[0].Limits.Memory.Bytes
	if ceiling <= 0 {
		ceiling = defaultCeiling
	}
	if r, err = s.runOnce(ctx, "measure", withMemory(s.base, ceiling)); err != nil {
		return found, r, err
	}
	outcome := r.Observed[metric.Outcome].String()
	switch found.Host = r.Host; {
	case killed(r):
		return found, r, FailureError(
			fmt.Sprintf("it was OOM-killed even under %d MiB; raise the ceiling with --memory", ceiling/mib))
	case r.Verdict == result.Error:
		return found, r, errors.New(r.Reason)
	case s.load == "" && (outcome == metric.OutcomeRunning || outcome == metric.OutcomeTimedOut):
		found.Warning = "it was still running at the end and got no load, so these are the figures of an " +
			"idle server; " +
			"give --url or a load step, or raise --timeout if it is a job that needs longer"
	case !survived(r):
		return found, r, FailureError("it did not get through its first run: " + failureReason(r))
	}
	found.Measured, err = usageOf(r, s.load)
	if s.load == "" {
		found.Measured.Growth = 0 // a job that has ended has shown its peak
	} else if found.Measured.Growth > 0 {
		found.Warning = fmt.Sprintf("its memory was still growing at the end, by %.1f MiB a minute, so any limit "+
			"would be a guess; "+
			"give it a longer load, or look for a leak", found.Measured.Growth*60/mib)
	}
	return found, r, err
}

// prove runs proposals until one is survived with room to spare. A run that peaks
// higher than the first, or is killed, shows that the first had missed the peak.
func (s *Search) prove(ctx context.Context, found *Result, first *result.Record) (*result.Record, error) {
	assumed := found.Measured
	for tries := 1; ; tries++ {
		p := propose(assumed, s.Headroom, !first.Observed[metric.GOMAXPROCS].IsZero())
		found.RegressionLab = p.apply(s.base)
		found.RegressionLab.SetChecks(
			fmt.Sprintf("memory_max == %d*MiB", p.MemoryLimit/mib), "oom_kills == 0",
			fmt.Sprintf("outcome == %q", first.Observed[metric.Outcome]),
		)
		proof, err := s.runOnce(ctx, "proposal", found.RegressionLab)
		switch {
		case err != nil:
			return nil, err
		case killed(proof) && tries < maxProofs:
			assumed.WorkingSetPeak = float64(p.MemoryLimit)
			continue
		case proof.Verdict == result.Error && !killed(proof):
			return nil, errors.New(proof.Reason)
		case proof.Verdict != result.Pass:
			return nil, FailureError(fmt.Sprintf("it did not get through a run under the proposed limit of %d MiB; "+
				"raise --headroom: %s", p.MemoryLimit/mib, failureReason(proof)))
		}
		again, err := usageOf(proof, s.load)
		found.Measured.WorkingSetPeak = max(found.Measured.WorkingSetPeak, again.WorkingSetPeak)
		if err != nil || tries == maxProofs || again.WorkingSetPeak <= assumed.WorkingSetPeak*(1+s.Headroom/3) {
			found.Proposal = &p
			return proof, nil
		}
		assumed.WorkingSetPeak = again.WorkingSetPeak
	}
}

// prepare makes the case that every run starts from: no CPU limit, and its last
// load named and made so many times as long.
func (s *Search) prepare(times int) {
	s.base = s.Case.Builder()
	s.base.UnsetLimits("cpus", "cpu-quota", "cpu-period", "memory-reservation")
	s.base.UnsetEnv("GOMEMLIMIT")
	if s.Case.Containers[0].Workload == "" {
		s.base.SetGoTrace()
	}
	steps := s.base.Steps()
	for i, step := range slices.Backward(s.Case.Steps) {
		if step.Verb == lab.Load {
			s.load = step.Name
			if s.load == "" {
				s.load = "sized"
			}
			steps[i].SetName(s.load)
			length := time.Duration(times) * step.Request.Duration
			steps[i].SetLoadDuration(length)

			s.base.SetSteps(steps...)
			s.base.SetTimeout(s.Case.Timeout + length - step.Request.Duration)
			break
		}
	}
}

// runOnce runs a case. A run that tells nothing, as on a host that was busy for a
// moment, is made once more.
func (s *Search) runOnce(ctx context.Context, name string, b lab.Builder) (r *result.Record, err error) {
	b.SetName(name)
	b.SetAlone()
	if name != "proposal" {
		b.SetNoChecks()
	}
	if s.runs == maxRuns {
		return nil, fmt.Errorf("all %d runs are used up; run it again on a quiet host", maxRuns)
	}
	for again := false; ; again = true {
		s.runs++
		switch r, err = s.RunCase(ctx, b); {
		case err != nil:
			return nil, err
		case r.Verdict == result.Skip:
			return nil, errors.New(r.Reason)
		case again || s.runs == maxRuns || r.Verdict != result.Error || !r.Observed[metric.Running].True() ||
			errors.Is(r.Err, load.ErrPortClosed):
			return r, nil
		}
	}
}

func (s *Search) survives(ctx context.Context, p Proposal, limit int64) (bool, error) {
	r, err := s.runOnce(ctx, "memory="+dockerSize(limit), withMemory(p.apply(s.base), limit))
	switch {
	case err != nil:
		return false, err
	case killed(r) || survived(r):
		return survived(r), nil
	}
	return false, fmt.Errorf("under %s it was not OOM-killed, yet did not get through: %s",
		dockerSize(limit), failureReason(r))
}

func killed(r *result.Record) bool { return r.Observed[metric.OOMKills].Float() > 0 }

func survived(r *result.Record) bool {
	outcome := r.Observed[metric.Outcome].String()
	return (r.Verdict == result.Observed || r.Verdict == result.Pass) && !killed(r) &&
		(outcome == metric.OutcomeRunning || outcome == metric.OutcomeCompleted)
}

// failureReason says why a run was not survived.
func failureReason(r *result.Record) string {
	for _, event := range r.Timeline {
		if event.Verdict == result.Fail && event.Output != "" {
			return event.Output
		}
	}
	if r.Reason != "" {
		return r.Reason
	}
	return fmt.Sprintf("%s, exit code %s\n%s", r.Observed[metric.Outcome], r.Observed[metric.ExitCode],
		proc.Tail(r.Containers[0].Output+r.Observed[metric.Refusal].String()))
}
