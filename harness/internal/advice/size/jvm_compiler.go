package size

import (
	"cmp"
	"context"
	"strings"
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

// recheckJVM is recheckGrowth for a JVM, whose optimising compiler takes memory in steps for longer than a load lasts.
// One run without that compiler shows whether anything else grows. If not, another shows how much the compiler takes.
func (s *Search) recheckJVM(ctx context.Context, earlier longRun, a allowance) (longRun, error) {
	usual := earlier.trial.settings
	g, err := s.recheckGrowth(ctx, s.withJVMFlags(usual, noOptimisingFlag), earlier.length(), a)
	if err != nil || !g.fits(a) {
		return g, err
	}
	t, err := s.tryWith(ctx, earlier.program, s.withJVMFlags(usual, earlyCompileFlags...))
	if err != nil {
		return g, err
	}
	if err := s.longRunProblem(t); err != nil {
		return g, err
	}
	peakOf := func(t trial) float64 { return peak(s.program.recordOf(t.record), anonymousMemory) }
	g.laterCode = max(peakOf(t)-peakOf(earlier.trial), 0)
	// A peak that only the longer run has reached would come on top of the compiler's memory.
	firstHalf := peakBetween(s.program.recordOf(g.trial.record), anonymousMemory, 0, 1000*earlier.Seconds)
	g.latePeak = earlier.latePeak + peakOf(g.trial) - firstHalf
	return g, nil
}

// withJVMFlags returns a JVM's settings with some flags after its other options.
func (s *Search) withJVMFlags(with settings, flags ...string) settings {
	options := cmp.Or(with.env[jvmVariable], s.heap.given) + " " + strings.Join(flags, " ")
	with.env = map[string]string{jvmVariable: strings.TrimSpace(options)}
	return with
}
