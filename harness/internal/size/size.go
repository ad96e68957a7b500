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
	// maxRuns bounds a whole study.
	maxRuns   = 10
	maxProofs = 3
	// ceiling is the memory limit of the first run, unless the case has its own.
	ceiling = 2048 * mib
)

// A Study sizes one case.
type Study struct {
	Case *lab.Case
	// Headroom is the part that is added to what was measured: 0.15 is 15%.
	Headroom float64
	// Run runs a case once.
	Run func(context.Context, lab.Draft) (*result.Record, error)

	base lab.Draft
	// load is the name of the step that is measured, or "" for the whole run.
	load string
	runs int
}

// A Result is what a study found. With a Warning it proposes nothing.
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
	// Guard is the case that proved the proposal.
	Guard lab.Draft `json:"-"`
}

// A Failure says that the program did not survive where it had to.
type Failure string

func (f Failure) Error() string { return string(f) }

// Sizable returns why a case cannot be sized, if it cannot.
func Sizable(c *lab.Case) error {
	switch {
	case c.Cluster != nil || c.Parents != nil || c.Draft().Has("containers") || c.Draft().Has("limits-from"):
		return fmt.Errorf("%s has containers, parents, limits-from or a cluster; size takes a case that runs one program, under its own keys", c.ID())
	case !c.Containers[0].Watched():
		return errors.New("size reads the cgroup through the agent; remove init: false")
	case c.NeedsHelper() || slices.ContainsFunc(c.Steps, func(s *lab.Step) bool { return s.Verb == lab.Update || s.Verb == lab.Stop }):
		return fmt.Errorf("%s has cgroup-conf, an update or a stop, which would undo what size sets; remove that", c.ID())
	}
	return nil
}

// Do measures the program, proposes limits, proves them, and tries tighter ones.
func (s *Study) Do(ctx context.Context) (Result, error) {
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
	// From here on a run that goes wrong costs only its own answer.
	if p := found.Proposal; p != nil {
		var cpuErr, marginErr error
		found.CPULimit, cpuErr = s.tryCPULimit(ctx, *p, first)
		left := func() int { return maxRuns - s.runs }
		found.Margin, marginErr = findMargin(p.MemoryLimit, left, func(limit int64) (bool, error) { return s.survives(ctx, *p, limit) })
		if trouble := errors.Join(cpuErr, marginErr); trouble != nil {
			found.Unknown, err = trouble.Error(), ctx.Err()
		}
	}
	found.Runs = s.runs
	return found, err
}

func (s *Study) measure(ctx context.Context) (found Result, r *result.Record, err error) {
	most := s.Case.Containers[0].Limits.Memory.Bytes
	if most <= 0 {
		most = ceiling
	}
	if r, err = s.try(ctx, "measure", withMemory(s.base, most)); err != nil {
		return found, r, err
	}
	outcome := r.Observed["outcome"].String()
	switch found.Host = r.Host; {
	case killed(r):
		return found, r, Failure(fmt.Sprintf("it was OOM-killed even under %d MiB; raise the ceiling with --memory", most/mib))
	case r.Verdict == result.Error:
		return found, r, errors.New(r.Reason)
	case s.load == "" && (outcome == metric.OutcomeRunning || outcome == metric.OutcomeTimedOut):
		found.Warning = "it was still running at the end and got no load, so these are the figures of an idle server; " +
			"give --url or a load step, or raise --timeout if it is a job that needs longer"
	case !survived(r):
		return found, r, Failure("it did not get through its first run: " + trouble(r))
	}
	found.Measured, err = usageOf(r, s.load)
	if s.load == "" {
		found.Measured.Growth = 0 // a job that has ended has shown its peak
	} else if found.Measured.Growth > 0 {
		found.Warning = fmt.Sprintf("its memory was still growing at the end, by %.1f MiB a minute, so any limit would be a guess; "+
			"give it a longer load, or look for a leak", found.Measured.Growth*60/mib)
	}
	return found, r, err
}

// prove runs proposals until one is survived with room to spare. A run that peaks
// higher than the first, or is killed, shows that the first had missed the peak.
func (s *Study) prove(ctx context.Context, found *Result, first *result.Record) (*result.Record, error) {
	assumed := found.Measured
	for tries := 1; ; tries++ {
		p := propose(assumed, s.Headroom, !first.Observed["gomaxprocs"].IsZero())
		found.Guard = p.apply(s.base)
		found.Guard.SetList("expect", []string{
			fmt.Sprintf("memory_max == %d*MiB", p.MemoryLimit/mib), "oom_kills == 0", fmt.Sprintf("outcome == %q", first.Observed["outcome"]),
		})
		proof, err := s.try(ctx, "proposal", found.Guard)
		switch {
		case err != nil:
			return nil, err
		case killed(proof) && tries < maxProofs:
			assumed.WorkingSetPeak = float64(p.MemoryLimit)
			continue
		case proof.Verdict == result.Error && !killed(proof):
			return nil, errors.New(proof.Reason)
		case proof.Verdict != result.Pass:
			return nil, Failure(fmt.Sprintf("it did not get through a run under the proposed limit of %d MiB; raise --headroom: %s", p.MemoryLimit/mib, trouble(proof)))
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
func (s *Study) prepare(times int) {
	s.base = s.Case.Draft()
	s.base.Unset("limits.cpus", "limits.cpu-quota", "limits.cpu-period", "limits.memory-reservation", "env.GOMEMLIMIT")
	if s.Case.Containers[0].Workload == "" {
		s.base.Set("go-trace", "true")
	}
	steps := s.base.Drafts("steps")
	for i, step := range slices.Backward(s.Case.Steps) {
		if step.Verb == lab.Load {
			if s.load = step.Name; s.load == "" {
				s.load = "sized"
			}
			steps[i].Set("name", s.load)
			length := time.Duration(times) * step.Request.Duration
			steps[i].Set("load.duration", length.String())
			steps[i].Unset("timeout")
			s.base.SetDrafts("steps", steps...)
			s.base.Set("timeout", (s.Case.Timeout + length - step.Request.Duration).String())
			break
		}
	}
}

// try runs a case. A run that tells nothing, as on a host that was busy for a
// moment, is made once more.
func (s *Study) try(ctx context.Context, name string, d lab.Draft) (r *result.Record, err error) {
	d.Set("name", name)
	d.Set("needs.alone", "true")
	if name != "proposal" {
		d.Set("expect", "none")
	}
	if s.runs == maxRuns {
		return nil, fmt.Errorf("all %d runs are used up; run it again on a quiet host", maxRuns)
	}
	for again := false; ; again = true {
		s.runs++
		switch r, err = s.Run(ctx, d); {
		case err != nil:
			return nil, err
		case r.Verdict == result.Skip:
			return nil, errors.New(r.Reason)
		case again || s.runs == maxRuns || r.Verdict != result.Error || !r.Observed["running"].True() || errors.Is(r.Err, load.ErrPortClosed):
			return r, nil
		}
	}
}

func (s *Study) survives(ctx context.Context, p Proposal, limit int64) (bool, error) {
	r, err := s.try(ctx, "memory="+dockerSize(limit), withMemory(p.apply(s.base), limit))
	switch {
	case err != nil:
		return false, err
	case killed(r) || survived(r):
		return survived(r), nil
	}
	return false, fmt.Errorf("under %s it was not OOM-killed, yet did not get through: %s", dockerSize(limit), trouble(r))
}

func killed(r *result.Record) bool { return r.Observed["oom_kills"].Float() > 0 }

func survived(r *result.Record) bool {
	outcome := r.Observed["outcome"].String()
	return (r.Verdict == result.Observed || r.Verdict == result.Pass) && !killed(r) && (outcome == metric.OutcomeRunning || outcome == metric.OutcomeCompleted)
}

// trouble says why a run was not survived.
func trouble(r *result.Record) string {
	for _, event := range r.Timeline {
		if event.Verdict == result.Fail && event.Output != "" {
			return event.Output
		}
	}
	if r.Reason != "" {
		return r.Reason
	}
	return fmt.Sprintf("%s, exit code %s\n%s", r.Observed["outcome"], r.Observed["exit_code"], proc.Tail(r.Containers[0].Output+r.Observed["refusal"].String()))
}
