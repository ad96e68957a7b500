package size

// This file allows for a JVM's optimising compiler, which takes memory in steps for longer than a load lasts.

import (
	"context"
	"fmt"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

const (
	// noOptimisingFlag leaves a JVM with only its simple compiler, which takes little memory and is soon done.
	noOptimisingFlag = "-XX:TieredStopAtLevel=1"
	// earlyCompileFlags make a JVM compile its code after a twentieth of the usual calls and loop iterations, so that
	// three minutes of load bring about what an hour would. They are what -XX:CompileThresholdScaling=0.05 sets, but
	// Java 8 refuses to start with that flag.
	earlyCompileFlags = "-XX:Tier3InvocationThreshold=10 -XX:Tier3MinInvocationThreshold=5 " +
		"-XX:Tier3CompileThreshold=100 -XX:Tier3BackEdgeThreshold=3000 " +
		"-XX:Tier4InvocationThreshold=250 -XX:Tier4MinInvocationThreshold=30 " +
		"-XX:Tier4CompileThreshold=750 -XX:Tier4BackEdgeThreshold=2000 " +
		"-XX:Tier0InvokeNotifyFreqLog=2 -XX:Tier0BackedgeNotifyFreqLog=5 " +
		"-XX:Tier3InvokeNotifyFreqLog=5 -XX:Tier3BackedgeNotifyFreqLog=8"
	earlyCompileLoad = time.Hour / 20
	// assumedSlowdown is how many times less work a busy JVM is taken to do without its optimising compiler, where that
	// cannot be measured.
	assumedSlowdown = 4
)

// recheckJVM is recheckGrowth without the optimising compiler, which shows whether anything else grows.
func (s *Search) recheckJVM(ctx context.Context, earlier longRun, a allowance) (longRun, error) {
	g, err := s.recheckGrowth(ctx, s.withJVMFlags(earlier.trial.settings, noOptimisingFlag), earlier.length(), a)
	if err != nil {
		return g, fmt.Errorf("%w (that run had %s, which makes a JVM slower)", err, noOptimisingFlag)
	}
	g.scaleTrends(s.slowdownOf(g, earlier))
	s.reportGrowth(g)
	if more := earlier.program.extraLoads; more > g.program.extraLoads { // later loads do no less work than that one
		g.program = s.program.lengthened(milliseconds(1000*earlier.Seconds*g.slowdown), more)
	}
	g.filled, g.latePeak = max(g.filled, earlier.filled), max(g.latePeak, earlier.latePeak)
	g.lateHeapPeak, g.outsideHeap = max(g.lateHeapPeak, earlier.lateHeapPeak), max(g.outsideHeap, earlier.outsideHeap)
	switch {
	case g.fits(a):
		s.addUnknown("whether its optimising compiler leaks slowly, as that was off in the load that ruled out growth")
	case g.slowdown > 1: // an estimate is no certain failure
		return g, refusal(fmt.Sprintf("%v. That figure is %.1f times what was measured, because the JVM's optimising "+
			"compiler was off, and it may have done that much less work; --url or --requests need no such estimate",
			s.explainGrowth(g, a.headroom), g.slowdown))
	}
	return g, nil
}

// slowdownOf returns how many times less work a long run did in a minute than an earlier one. Requests come at a fixed
// rate, but a load command goes only as fast as the program.
func (s *Search) slowdownOf(g, earlier longRun) float64 {
	if s.program.step.Request.Rate > 0 {
		return 1
	}
	secondsPerRun := func(g longRun) float64 { return g.Seconds / float64(1+g.program.extraLoads) }
	least := 1.0
	if s.Goals != nil || s.program.step.Command == nil { // its runs may take a fixed time; see requireSensitiveLoad
		// Faster code could have saved no more than the time that it spent on a CPU.
		r := g.trial.record
		least = 1 / max(1-s.program.value(r, metric.CPUMS).Float()/r.ElapsedMS, 1.0/assumedSlowdown)
	}
	return max(secondsPerRun(g)/secondsPerRun(earlier), least)
}

// allowForLaterCode raises a JVM's settings until they pass a long load in which it compiles early, and have headroom
// above that run's peak. It returns that run too.
func (s *Search) allowForLaterCode(ctx context.Context, with settings) (_ settings, t trial, err error) {
	if s.needsHeapForBuffers() && with.heap > 0 {
		with = s.withRoomForBuffers(with)
	}
	for range maxProposals {
		if t, err = s.compileEarly(ctx, with); err != nil {
			return with, t, err
		}
		switch {
		case with.hasHeapBelow(s.long.outsideHeap) && s.mayHaveLackedBuffers(t):
			with = s.withHeapOfAtLeast(with, s.long.outsideHeap)
		case t.Met || t.Failure == result.GoalMissed:
			outside := max(s.program.uncachedPeak(t.record)-float64(with.heap), 0)
			with = s.withMoreOutsideHeap(with, max(outside*s.Headroom-s.spareAfterCompiling(t), 0))
			return with, t, s.earlyCompileProblem(t)
		default:
			with = s.withHigherMemory(with)
			s.found.AddedForGrowth += with.memory - t.MemoryLimit
		}
	}
	if t.isDoubtful() {
		return with, t, s.longRunProblem(t)
	}
	return with, t, FailureError(fmt.Sprintf("%d proposals in a row failed a long load in which the JVM was made to "+
		"compile its code early. Under the last, %s, %s", maxProposals, t.settings, t.reason))
}

// verifyLaterCode returns a refusal unless a JVM's limit has room for the code that it compiles within an hour.
func (s *Search) verifyLaterCode(ctx context.Context, with settings) error {
	t, err := s.compileEarly(ctx, with)
	switch {
	case err != nil:
		return err
	case t.Failure == result.HeapExhausted:
		return s.failureOf(t)
	case t.isDoubtful() && t.Failure != result.GoalMissed:
		return s.longRunProblem(t)
	// Compiling so much at once may take more than it would over an hour, so this is no certain failure.
	case !t.Met && t.Failure != result.GoalMissed:
		return refusal("it may not have room for the code that it compiles within an hour; raise the limit, but not " +
			"the heap. In a long load in which it was made to compile that code early, " + t.reason)
	case s.spareAfterCompiling(t) < 0:
		return refusal(fmt.Sprintf("the code that it compiles within an hour may leave it %s short; raise the limit, "+
			"but not the heap", render.Size(-s.spareAfterCompiling(t))))
	}
	return s.earlyCompileProblem(t)
}

// compileEarly makes a run with earlyCompileFlags. It has no CPU limit and no deadline to be ready, because it compiles
// far more at its start than the program would.
func (s *Search) compileEarly(ctx context.Context, with settings) (trial, error) {
	with = s.withJVMFlags(with, earlyCompileFlags)
	// A heap that size has not set may still be filling, which would look like a leak unless it is kept collected.
	with.cpuLimit, with.tracksGrowth = 0, s.long.isRecheck && with.heap == 0
	return s.tryWith(ctx, s.earlyCompileProgram(), with)
}

// earlyCompileProgram returns the program with a load of earlyCompileLoad, or that of the long run if it was longer. A
// JVM's long run repeats a command for at least that time already.
func (s *Search) earlyCompileProgram() *program {
	p := s.program.lengthened(max(earlyCompileLoad, s.long.length()), s.long.program.extraLoads)
	p.readyWithin = 0
	return p
}

// spareAfterCompiling returns what a run's limit has left beyond its peak, the pages of the JVM's own files, and an
// hour of growth outside the heap.
func (s *Search) spareAfterCompiling(t trial) float64 {
	needed := s.program.uncachedPeak(t.record) + s.found.Measured.likelyCode() + 60*s.long.outside()
	return float64(t.MemoryLimit) - needed
}

// earlyCompileProblem returns why a run of compileEarly that the program survived is no evidence, or shows a leak.
func (s *Search) earlyCompileProblem(t trial) error {
	p := s.earlyCompileProgram()
	length, runs := p.loadIn(t.record)
	if !t.Met && (length < p.length.Truncate(time.Second) || runs <= p.extraLoads) {
		return refusal("a run in which the JVM was made to compile its code early ended before its load, because " +
			t.reason + "; that run is slower at its start, so loosen that check")
	}
	if err := s.longRunProblem(t); err != nil || !s.long.isRecheck {
		return err
	}
	rise := s.riseInSecondHalf(t.record, anonymousMemory)
	if rate := rise/milliseconds(t.record.ElapsedMS/2).Minutes() - max(s.long.totalRate, 0); rate > fastestTotalGrowth {
		return refusal(fmt.Sprintf("its memory outside the heap grows by %s a minute while its optimising compiler "+
			"is on; look for classes that it keeps generating, or try a newer JVM", render.Size(rate)))
	}
	return nil
}

// withJVMFlags returns settings with some flags after a JVM's other options.
func (s *Search) withJVMFlags(with settings, flags string) settings {
	options, isSet := with.env[jvmVariable]
	if !isSet {
		options = s.heap.given
	}
	with.env = map[string]string{jvmVariable: appendFlags(options, flags)}
	return with
}
