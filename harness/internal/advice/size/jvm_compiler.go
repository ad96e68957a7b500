package size

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/tuning"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
)

// noOptimisingFlag leaves a JVM with only its simple compiler, which takes little memory and is soon done.
const noOptimisingFlag = "-XX:TieredStopAtLevel=1"

// earlyCompileFlags make a JVM compile its code after a twentieth of the usual calls and loop iterations, so that three
// minutes of load bring about what an hour would. They are what -XX:CompileThresholdScaling=0.05 sets, but Java 8
// refuses to start with that flag.
var earlyCompileFlags = []string{
	"-XX:Tier3InvocationThreshold=10", "-XX:Tier3MinInvocationThreshold=5",
	"-XX:Tier3CompileThreshold=100", "-XX:Tier3BackEdgeThreshold=3000",
	"-XX:Tier4InvocationThreshold=250", "-XX:Tier4MinInvocationThreshold=30",
	"-XX:Tier4CompileThreshold=750", "-XX:Tier4BackEdgeThreshold=2000",
	"-XX:Tier0InvokeNotifyFreqLog=2", "-XX:Tier0BackedgeNotifyFreqLog=5",
	"-XX:Tier3InvokeNotifyFreqLog=5", "-XX:Tier3BackedgeNotifyFreqLog=8",
}

// canVaryCompiler reports whether a JVM's run could be compared with one under other compiler flags. Slower code would
// do less work for a load command, and so leak less. A heap that is not resident from the start makes the peaks differ.
func (s *Search) canVaryCompiler(g longRun) bool {
	return s.heap.runtime == tuning.JVM && s.program.step.Request.Rate > 0 &&
		s.heap.overridden(s.program.recordOf(g.trial.record), g.trial.settings.heap) == ""
}

// recheckJVM is recheckGrowth for a JVM, whose optimising compiler takes memory in steps for longer than a load lasts.
// One run without that compiler shows whether anything else grows. If not, another shows how much the compiler takes.
func (s *Search) recheckJVM(ctx context.Context, earlier longRun, a allowance) (longRun, error) {
	g, err := s.recheckGrowth(ctx, earlier.trial.settings.withJVMFlags(noOptimisingFlag), earlier.length(), a)
	if err != nil {
		return g, fmt.Errorf("%w (that run had %s, which makes a JVM slower)", err, noOptimisingFlag)
	}
	if !g.fits(a) {
		return g, nil
	}
	if g.laterCode, err = s.measureLaterCode(ctx, earlier, g); err != nil {
		return g, fmt.Errorf("%w (in that run the JVM was made to compile its code early)", err)
	}
	// A peak that only the longer run has reached would come on top of the compiler's memory.
	c := s.program.recordOf(g.trial.record)
	inSecondHalf := peak(c, anonymousMemory) - peakBetween(c, anonymousMemory, 0, 1000*earlier.Seconds)
	g.latePeak = max(g.latePeak, earlier.latePeak+inSecondHalf)
	s.addUnknown("whether its optimising compiler leaks slowly, as that was off in the load that ruled out growth")
	return g, nil
}

// measureLaterCode repeats a run with earlyCompileFlags, and returns how much they add to its peak. It refuses if
// memory then grows much faster than in a run without the optimising compiler.
func (s *Search) measureLaterCode(ctx context.Context, earlier, unoptimised longRun) (float64, error) {
	t, err := s.tryWith(ctx, earlier.program, earlier.trial.settings.withJVMFlags(earlyCompileFlags...))
	if err != nil {
		return 0, err
	}
	length, runs := earlier.program.loadIn(t.record)
	if err := cmp.Or(s.longRunProblem(t), requireLength(t, length, earlier.length(), runs)); err != nil {
		return 0, err
	}
	rateIn := func(t trial) float64 { // in the second half of the earlier load's length
		c, endMS := s.program.recordOf(t.record), 1000*earlier.Seconds
		return (floorAt(c, anonymousMemory, endMS) - floorAt(c, anonymousMemory, endMS/2)) / (length.Minutes() / 2)
	}
	if rate := rateIn(t) - max(rateIn(unoptimised.trial), 0); rate > fastestTotalGrowth {
		return 0, refusal(fmt.Sprintf("its memory outside the heap grows by %s a minute while its optimising compiler "+
			"is on; look for classes that it keeps generating, or try a newer JVM", render.Size(rate)))
	}
	return max(s.anonymousPeakIn(t)-s.anonymousPeakIn(earlier.trial), 0), nil
}

// withJVMFlags returns the settings of a JVM's heap with some flags after its other options.
func (s settings) withJVMFlags(flags ...string) settings {
	s.env = map[string]string{jvmVariable: s.env[jvmVariable] + " " + strings.Join(flags, " ")}
	return s
}
