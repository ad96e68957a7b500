package size

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/tuning"
	"github.com/cgrouplab/cgrouplab/harness/internal/agent/load"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/runtimes"
)

const (
	// defaultCeiling is the memory limit of the first run, unless the case has its own.
	defaultCeiling = 2048 * mib
	// idleMilliCPU is the CPU use below which a program that gets no load is idle.
	idleMilliCPU = 50
	// unreachedMilliCPU is little more than the agent itself uses.
	unreachedMilliCPU = 10
	// saturation is the part of the host's CPUs from which a server falls behind its load now and then.
	// The load generator needs some of the rest.
	saturation = 0.6
	// A JVM's memory outside its heap grows with the code that it compiles and the threads that it starts, so more is
	// reserved than was measured.
	jvmReserveFactor = 1.2
)

// A refusal says why there is no proposal, although the program has not failed.
type refusal string

func (r refusal) Error() string { return string(r) }

func (s *Search) ceiling() int64 {
	if s.Verify {
		return max(defaultCeiling, roundUp(2*float64(s.Present.MemoryLimit), mib))
	}
	if own := s.program.container.Limits.Memory.Bytes; own > 0 {
		return (own + mib - 1) / mib * mib
	}
	return defaultCeiling
}

// measure runs the program under its ceiling, and learns its runtime, its use of resources and its speed.
func (s *Search) measure(ctx context.Context) error {
	if err := s.runBaseline(ctx); err != nil {
		return err
	}
	if err := s.requireSensitiveLoad(ctx); err != nil {
		return err
	}
	if !s.heap.growsIntoLimit() || s.heap.ownFlag != "" || s.Verify {
		return nil
	}
	if s.heap.runtime == tuning.JVM {
		if err := s.measureJVMReserve(ctx); err != nil {
			return err
		}
	}
	return s.measureLiveHeap(ctx)
}

// measureLiveHeap makes the first long load before the search, which can then start from the heap that is needed.
func (s *Search) measureLiveHeap(ctx context.Context) (err error) {
	if s.program.step == nil {
		return nil
	}
	likelyAllowance := func(values metric.Values) allowance {
		lowest := s.settingsFor(int64(s.likelyMemoryLimit(values[s.program.prefix+metric.LiveHeap].Float())))
		return s.allowanceOf(settings{
			memory: s.withHeadroom(float64(lowest.memory), mib), heap: s.withHeadroom(float64(lowest.heap), mib),
		})
	}
	with := s.settingsToTrackGrowth(settings{memory: int64(s.found.Measured.Anonymous)})
	s.early, err = s.runLong(ctx, with, s.firstGrowthLoad(), likelyAllowance)
	// No limit that the search finds would cover a fast leak. Growth outside the heap gets a longer load later.
	if err == nil && s.early.isLongest() && !s.early.isLevelled() && !s.early.isHeapLevelled() {
		return s.explainGrowth(s.early, likelyAllowance(s.early.trial.record.Observed).headroom)
	}
	return err
}

func (s *Search) runBaseline(ctx context.Context) error {
	s.baseline, s.goal = trial{}, newGoal(s.Goals)
	with := settings{memory: s.ceiling()}
	t, err := s.tryOnce(ctx, result.BaselinePhase, with)
	// A first run can be slow because its image has only just been pulled or built, so it gets a second chance.
	wasSlow := err == nil && (t.Failure == result.GoalMissed || t.Busy && !t.Failure.Died())
	if wasSlow && s.program.timeMeasure(t.record) != "" {
		s.chooseGoal(t)
		if err := s.finish(t); err != nil {
			return err
		}
		s.goal = newGoal(s.Goals)
		t, err = s.tryOnce(ctx, result.BaselinePhase, with)
	} else if errors.As(err, new(runError)) {
		t, err = s.tryOnce(ctx, result.BaselinePhase, with)
	}
	if err != nil {
		return err
	}
	r := t.record
	s.found.Host = r.Host
	s.chooseGoal(t)
	if err := s.finish(t); err != nil {
		return err
	}
	s.found.Measured, err = s.program.usageOf(r)
	if problem := s.baselineProblem(t); problem != nil {
		return problem
	}
	if err != nil {
		return err
	}

	s.baseline, s.outcome = t, s.program.value(r, metric.Outcome).String()
	runtime := runtimes.Identify(s.program.recordOf(r))
	s.heap = newHeapRule(runtime, s.program.recordOf(r), s.program.container.Env)
	s.found.Runtime, s.memory.floor = string(runtime), s.heap.lowestLimit()
	s.program.goTrace = s.program.goTrace && runtime == tuning.Go
	s.found.Start = s.program.startOf(r)
	return nil
}

// requireSensitiveLoad refuses a load command that takes no longer when the program is starved of CPU, as one that runs
// for a fixed time does. The default goal would be met under any limit that the program survives.
func (s *Search) requireSensitiveLoad(ctx context.Context) error {
	p := s.program
	if p.step == nil || p.step.Command == nil || s.Goals != nil {
		return nil
	}
	values := s.baseline.record.Observed
	elapsed := values[p.qualified(metric.ElapsedMS)].Float()
	// Under this limit, the same work takes twice as long as the goal allows.
	milliCPU := 1000 * values[p.qualified(p.prefix+metric.CPUMS)].Float() / (2 * s.goal.bound.Float())
	with := settings{memory: s.ceiling(), cpuLimit: int64(milliCPU)}
	const remedy = "give it a fixed amount of work, or read its result with --capture and give a --goal"
	if with.cpuLimit < minMilliCPU {
		return refusal(fmt.Sprintf("the load command hardly loads it: in %s, it used too little CPU time to show a "+
			"slowdown; %s", humanMillis(elapsed), remedy))
	}
	t, err := s.try(ctx, result.BaselinePhase, with)
	if err == nil && t.Met {
		return refusal(fmt.Sprintf("the load command cannot show a slowdown: it took about as long with the program "+
			"held to %dm of CPU; %s", with.cpuLimit, remedy))
	}
	return err
}

// chooseGoal sets the default goal from the baseline, unless the user has given a goal that this host can test.
func (s *Search) chooseGoal(t trial) {
	measure := s.program.timeMeasure(t.record)
	s.goalUntested = s.Goals != nil && t.Busy && t.Failure == result.GoalMissed
	switch value := t.record.Observed[s.program.qualified(measure)]; {
	case s.Goals != nil && !s.goalUntested:
		s.goal.measure = cmp.Or(s.goal.measure, measure)
	case value.IsZero():
		s.goal = goal{}
	default:
		s.goal = notSlowerThan(measure, value.Float(), t.Busy)
	}
}

// baselineProblem returns why nothing can be sized from a baseline, or nil.
func (s *Search) baselineProblem(t trial) error {
	p, milliCPU := s.program, s.found.Measured.MilliCPUP99
	outcome := p.value(t.record, metric.Outcome).String()
	hasLoad := p.step != nil && (p.step.Verb == lab.Load || milliCPU >= idleMilliCPU)
	unloaded := !hasLoad && (outcome == metric.OutcomeRunning || outcome == metric.OutcomeTimedOut)
	saturated := p.step != nil && p.step.Request.Rate > 0 && milliCPU > saturation*1000*float64(t.record.Host.CPUs)
	const giveLoad = "give --url, --load-command or a load step"
	switch {
	case t.Failure == result.OOMKill:
		return FailureError(fmt.Sprintf("it was OOM-killed even under %d MiB; raise the ceiling with --memory",
			t.MemoryLimit/mib))
	case t.Failure.Died() && t.record.Err != nil && t.Failure != result.HeapExhausted:
		return errors.New(t.record.Reason)
	case saturated && !t.Failure.Died():
		return refusal(fmt.Sprintf("it used %.0fm of CPU, which is near the capacity of this host's %d CPUs. "+
			"Requests then pile up by chance, and its memory with them; lower the rate, or use a larger host",
			milliCPU, t.record.Host.CPUs))
	case t.Failure.Died() || t.Failure == result.LoadFailed:
		return FailureError("it did not get through its first run: " + t.reason)
	// A server is busy while it starts, so only the end of the run shows whether it is idle.
	case unloaded && s.found.Measured.lastMilliCPU < idleMilliCPU:
		return refusal("it was still running at the end and got no load, so these are the figures of an idle " +
			"server; " + giveLoad + ", or raise --timeout if it is a job that needs longer")
	case unloaded && t.Failure == result.TimedOut:
		return refusal(fmt.Sprintf("it was still at work when its timeout ran out, using %.0fm of CPU, so there is "+
			"no result to hold it to; raise --timeout if it is a job, or %s if it is a server", milliCPU, giveLoad))
	case t.Failure == result.TimedOut || errors.Is(t.record.Err, load.ErrPortClosed):
		return errors.New(t.reason)
	case milliCPU < unreachedMilliCPU && !p.isSureToBeReached():
		return refusal(fmt.Sprintf("it used only %.0fm of CPU, so the load may not reach it; check the load's port "+
			"and which container is sized, or raise the load", milliCPU))
	case t.Failure == result.GoalMissed && slices.ContainsFunc(t.checks(), isError):
		return refusal("the goal cannot be evaluated; correct it, or the capture that it reads: " + t.reason)
	case t.Failure == result.GoalMissed && !s.goalUntested:
		return FailureError(fmt.Sprintf("no limit meets the goal; even with %d MiB and no CPU limit, %s",
			t.MemoryLimit/mib, t.reason))
	}
	return p.requireFullRate(t.record)
}

// requireFullRate returns a refusal if the load generator ran late by over a tenth of a run's load.
func (p *program) requireFullRate(r *result.Record) error {
	late := r.Observed[p.qualified(metric.LateMS)].Float()
	if late <= r.Observed[p.qualified(metric.ElapsedMS)].Float()/10 {
		return nil
	}
	return refusal(fmt.Sprintf("it did not get the rate that was asked for, because the load generator fell behind "+
		"by %s; lower the rate, or use a quieter host", humanMillis(late)))
}

// isSureToBeReached reports whether nothing else can have done the work: containers share their ports, and a command
// can do anything.
func (p *program) isSureToBeReached() bool {
	return p.step == nil || p.step.Request.Rate > 0 && len(p.spec.Containers) == 1
}

func isError(c result.Check) bool { return c.Verdict == result.Error }

// measureJVMReserve finds what a JVM needs outside its heap, from a run in which the whole heap is resident.
func (s *Search) measureJVMReserve(ctx context.Context) error {
	used := int64(s.found.Measured.Anonymous)
	heap := max(min(used, s.ceiling()/2)/mib*mib, minHeap)
	// The JVM chooses its collector by the limit, so the limit is one of about the size that will be proposed.
	with := settings{memory: min(s.ceiling(), (heap+used)/mib*mib+64*mib), heap: heap, env: s.heap.env(heap)}
	t, err := s.try(ctx, result.BaselinePhase, with)
	if err != nil || t.Failure.Died() {
		return err
	}
	if outside := peak(s.program.recordOf(t.record), uncachedMemory) - float64(heap); outside > 0 {
		s.heap.jvmReserve = int64(jvmReserveFactor*outside + s.found.Measured.likelyCode())
	}
	return nil
}
