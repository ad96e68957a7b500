package size

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent/load"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab/check"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/proc"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/backend"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/runtimes"
)

// maxChanceMisses is how many runs of a search may miss the goal for no reason that a limit gives.
const maxChanceMisses = 2

// healthyOutcomes are those that the containers beside the program may have. In a case without steps, one that never
// ends is stopped at the timeout.
var healthyOutcomes = []string{metric.OutcomeRunning, metric.OutcomeCompleted, metric.OutcomeTimedOut}

// A trial is one run of a search.
type trial struct {
	*result.Point
	settings settings
	record   *result.Record
	// reason says how the run missed its goal, and summary does so without the program's output.
	reason, summary string
	// byChance says that it missed the goal on a quiet host, although no limit constrained it.
	byChance bool
	// inStart says that it failed before the program was ready for its load.
	inStart bool
}

// isDoubtful reports whether a busy host, and not a limit, may be why the run missed its goal.
func (t trial) isDoubtful() bool {
	return t.Busy && !t.Met && !t.Failure.Died() && t.Failure != result.Thrashed
}

// checks returns the results of a run's checks, also if a busy host has kept them out of its record.
func (t trial) checks() []result.Check { return slices.Concat(t.record.Checks, t.record.Untrusted) }

// needsRepeat reports whether a run tells nothing of its limits, as on a host that was busy for a moment.
func (t trial) needsRepeat() bool {
	wasSlow := t.Failure == result.GoalMissed
	switch {
	case t.Phase == result.ProofPhase: // any other failure would also happen to the user
		return wasSlow && t.isDoubtful()
	case t.Phase == result.GrowthPhase && wasSlow: // a long load is there to show memory, which a slow run does as well
		return false
	}
	return t.isDoubtful() || t.byChance
}

// try makes a run. It makes it once more if it went wrong, or needs a repeat.
func (s *Search) try(ctx context.Context, phase result.Phase, with settings) (trial, error) {
	isProof := phase == result.ProofPhase
	for isLast := false; ; isLast = true {
		t, err := s.tryOnce(ctx, phase, with)
		again := errors.As(err, new(runError))
		if err == nil {
			err = cmp.Or(s.finish(t), s.countChanceMiss(t))
			again = err == nil && t.needsRepeat()
		}
		if !again || isLast || !isProof && !s.hasRuns(1) {
			return t, err
		}
		if err == nil && (isProof || t.Failure == result.LoadFailed) {
			s.addUnknown(fmt.Sprintf("whether a run under %s would have passed on a quiet host, so it was made again "+
				"and is not counted. In it, %s", with, t.reason))
		}
	}
}

// countChanceMiss returns a refusal once too many runs have missed the goal although no limit constrained them.
func (s *Search) countChanceMiss(t trial) error {
	if !t.byChance || t.Phase == result.GrowthPhase {
		return nil
	}
	s.chanceMisses++
	if s.chanceMisses <= maxChanceMisses {
		return nil
	}
	return refusal(fmt.Sprintf("%d runs missed the goal although they did not reach their limits, so no limit would "+
		"ensure it. A program's speed varies like that near the capacity of its CPUs; lower the load, or give a "+
		"looser --goal. In the last of them, %s", s.chanceMisses, t.reason))
}

// wasConstrained reports whether a run was throttled, or came near its memory limit or its heap limit.
func (p *program) wasConstrained(r *result.Record, with settings) bool {
	const near = 0.8
	highest := max(p.value(r, metric.MemoryPeak).Float(), peak(p.recordOf(r), usedMemory))
	return p.value(r, metric.ThrottledMS).Float() > 0 || highest > near*float64(cmp.Or(with.heap, with.memory))
}

// A runError says that a run went wrong for a reason other than its limits.
type runError string

func (e runError) Error() string { return string(e) }

func (s *Search) tryOnce(ctx context.Context, phase result.Phase, with settings) (trial, error) {
	held := s.goal
	if with.tracksGrowth {
		held = held.onErrors() // tracking pauses the program
	}
	b := s.program.build(with, held, s.outcome, true)
	switch {
	case phase == result.BaselinePhase:
		b.SetName("baseline " + with.String())
	case phase == result.GrowthPhase:
		b.SetName("long load " + with.String())
	case phase == result.ProofPhase && !s.Verify:
		b.SetName("proposal " + with.String())
	default:
		b.SetName(with.String())
	}
	if cutoff := s.cutoff(with); cutoff < s.program.timeout {
		b.SetTimeout(cutoff)
	}
	start := time.Now()
	r, err := s.RunCase(ctx, b, Shortcuts{EarlyEnd: s.program.earlyEnd, IsEnough: func(r *result.Record) bool {
		// The speed of a baseline, and that under a CPU limit, are compared with others. A busy host only slows a
		// program, so any other run that has met its goal needs no repeat. A repeat could hide a death.
		failure, _, err := s.classify(r, with)
		return failure.Died() || phase != result.BaselinePhase && with.cpuLimit == 0 && failure == "" && err == nil
	}})
	if err != nil {
		return trial{}, err
	}
	if s.runs++; phase != result.GrowthPhase {
		s.usualTimes = append(s.usualTimes, time.Since(start))
	}
	if r.Verdict == result.Skip {
		return trial{}, errors.New(r.Reason)
	}

	t := trial{Point: s.newPoint(phase, with, r), settings: with, record: r}
	var why explanation
	t.Failure, why, err = s.classify(r, with)
	t.reason, t.summary = why.text+why.output, why.text
	if err != nil {
		return trial{}, errors.Join(err, s.Finished(r, s.timeLeft()))
	}
	t.Met = t.Failure == ""
	_, hadLoad := s.program.loadStart(r)
	t.inStart = !t.Met && s.program.ready != nil && !hadLoad
	t.byChance = phase != result.BaselinePhase && !t.Met && !t.Failure.Died() && !t.Busy &&
		!s.program.wasConstrained(r, with)
	return t, nil
}

func (s *Search) newPoint(phase result.Phase, with settings, r *result.Record) *result.Point {
	anonymous, cache := memoryPeaks(s.program.recordOf(r))
	return &result.Point{
		Phase: phase, MemoryLimit: with.memory, MilliCPU: with.cpuLimit, Heap: with.heap,
		Anonymous: int64(anonymous), Cache: int64(cache), Busy: r.Busy,
	}
}

// finish adds a trial to the curve, and hands its record on to be stored.
func (s *Search) finish(t trial) error {
	t.Measure, t.Bound = s.goal.measure, s.goal.bound
	// The latencies of a load that broke off, and the duration of a job that did, say nothing of speed.
	if (t.Met || t.Failure == result.GoalMissed) && !t.settings.tracksGrowth {
		t.Value = t.record.Observed[s.program.qualified(s.goal.measure)]
	}
	proof := s.found.Proof
	s.trials = append(s.trials, t)
	t.Proposed = t.Phase == result.ProofPhase && t.Met && proof != nil && proof.K+1 == proof.N &&
		(s.Verify || !s.cameTooNear(t.settings))
	t.record.Point = t.Point
	if t.Proposed {
		t.record.Sizing = &result.Sizing{
			Resources: s.proposalOf(t).Resources, Verified: s.Verify, Load: s.program.describeLoad(), Proofs: proof.N,
			Growth: s.found.Growth,
		}
	}
	if t.Phase == result.GrowthPhase { // only its trend decides whether a much longer load follows
		return s.Finished(t.record, 0)
	}
	return s.Finished(t.record, s.timeLeft())
}

// classify returns how a run missed its goal, and says so in words. The failure is "" if the run met the goal.
func (s *Search) classify(r *result.Record, with settings) (result.Failure, explanation, error) {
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
	switch dependency := p.failedDependency(r); {
	case p.value(r, metric.OOMKills).Float() > 0:
		return result.OOMKill, explanation{"it was OOM-killed", lastWords}, nil
	case runtimes.HeapExhausted(output):
		return result.HeapExhausted, explanation{"its heap ran out, which is no OOM kill", lastWords}, nil
	case s.buffersRanOut(r):
		const text = "its direct buffers ran out; their limit is -XX:MaxDirectMemorySize, or else the size of its heap"
		return result.HeapExhausted, explanation{text, lastWords}, nil
	case !slices.Contains(expected, ending.Outcome):
		return result.Exited, explanation{fmt.Sprintf("it ended (%s)", ending), lastWords}, nil
	case with.maxMajorFaults > 0 && p.value(r, metric.MajorFaults).Float() >= with.maxMajorFaults:
		return result.Thrashed, explanation{text: "it kept reading its own files from disk again"}, nil
	case dependency.text != "":
		return result.LoadFailed, dependency, nil
	case ending.Outcome == metric.OutcomeTimedOut:
		return result.TimedOut, explanation{text: "it was stopped, because it had taken too long"}, nil
	case errors.Is(r.Err, backend.ErrTimeout) || errors.Is(r.Err, load.ErrPortClosed):
		return result.TimedOut, explanation{text: r.Reason}, nil
	case r.Err != nil && !r.Busy:
		return "", explanation{}, runError(r.Reason)
	}
	// A busy host only slows a program, so a goal that was met on one was met.
	checks := trial{record: r}.checks()
	for _, c := range checks {
		switch {
		case c.Verdict != result.Fail && c.Verdict != result.Error:
		case c.Implied:
			return result.LoadFailed, failedStepOutput(r), nil
		case c.Condition:
			return result.TimedOut, explanation{text: check.Explain(c)}, nil
		default:
			return result.GoalMissed, explanation{text: "it missed " + check.Explain(c)}, nil
		}
	}
	if verdict, _ := check.RunVerdict(checks); verdict != result.Pass {
		return "", explanation{}, runError(r.Reason)
	}
	return "", explanation{}, nil
}

// An explanation is a clause that says how a run failed, and the output that goes on from it, if there is any.
type explanation struct{ text, output string }

// lastWordsOf returns the end of a program's output. If its heap or its direct buffers ran out, it returns the line
// that says so, and not the stack trace after it.
func lastWordsOf(output string) string {
	if strings.TrimSpace(output) == "" {
		return ""
	}
	const shown = 5
	lines := strings.Split(strings.TrimSpace(output), "\n")
	ranOut := func(line string) bool { return runtimes.HeapExhausted(line) || runtimes.DirectMemoryExhausted(line) }
	if i := slices.IndexFunc(lines, ranOut); i >= 0 {
		return "; it printed:\n" + proc.Tail(lines[i])
	}
	return "; its output ends:\n" + proc.Tail(strings.Join(lines[max(len(lines)-shown, 0):], "\n"))
}

// failedDependency says which of the case's other containers has died, or has ended during the load.
func (p *program) failedDependency(r *result.Record) explanation {
	loadStart, hadLoad := p.loadStart(r)
	for _, c := range r.Containers {
		outcome := r.Observed[c.Name+"."+metric.Outcome].String()
		lives := slices.Contains(healthyOutcomes, outcome) || outcome == ""
		if c.Name != p.container.Name() && (!lives || r.Observed[c.Name+"."+metric.OOMKills].Float() > 0) {
			text := fmt.Sprintf("the container %s beside it failed (%s)", c.Name, outcome)
			return explanation{text, lastWordsOf(c.Output)}
		}
		lastSeen := peak(c, func(sample metric.Values) float64 { return sample[metric.AtMS].Float() })
		if c.Name != p.container.Name() && outcome == metric.OutcomeCompleted && hadLoad && lastSeen > loadStart {
			return explanation{fmt.Sprintf("the container %s beside it exited during the load", c.Name),
				lastWordsOf(c.Output)}
		}
	}
	return explanation{}
}

func failedStepOutput(r *result.Record) explanation {
	for _, event := range r.Timeline {
		if event.Verdict == result.Fail && event.Output != "" {
			return explanation{event.Text + " failed", ":\n" + proc.Tail(event.Output)}
		}
	}
	return explanation{text: "a step failed"}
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
