package size

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/tuning"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/report"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/backend"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/observe"
)

const (
	// jvmWarmRequests is how many calls a method may need before a JVM optimises it; see Tier4CompileThreshold. The
	// compiler then takes 20 MiB or more, even in a small service.
	jvmWarmRequests = 15_000
	// mostGoCollections, in a second, is as many as a lower GOGC may cause. More can overload a busy program.
	mostGoCollections = 30
)

// maxExtraLoads returns how often a command may be run again in a long load of a length.
func maxExtraLoads(length time.Duration) int {
	if length >= 2*longestGrowthLoad {
		return 400
	}
	return 200
}

// firstGrowthLoad returns the length of the first load that looks for growth.
func (s *Search) firstGrowthLoad() time.Duration {
	length := shortestGrowthLoad
	if usual := s.baseline.record; usual != nil {
		length = max(length, s.program.loadLength(usual))
	}
	if start := s.found.Start; start != nil {
		length = max(length, milliseconds(start.ReadyMS).Round(time.Second)) // the trend covers half of the whole run
	}
	if s.heap.runtime == tuning.JVM {
		length = max(length, timeToWarmJVM(s.program.step.Request.Rate))
	}
	if length > longestGrowthLoad*2/3 { // the longest would follow it, and show little more
		length = max(length, longestGrowthLoad)
	}
	return length
}

// timeToWarmJVM returns how long a load takes to get a JVM's code optimised. A load command has no known rate.
func timeToWarmJVM(rate int) time.Duration {
	return min(time.Duration(jvmWarmRequests/max(rate, 1))*time.Second, longestGrowthLoad)
}

// runLong makes one run whose load has at least a length, and goes on while its growth does not fit an allowance.
// Its settings come from settingsToTrackGrowth.
func (s *Search) runLong(
	ctx context.Context, with settings, least time.Duration, allowanceAt func(metric.Values) allowance,
) (longRun, error) {
	longest := max(least, longestGrowthLoad)
	p := s.program.lengthened(longest, maxExtraLoads(longest))
	p.earlyEnd = backend.EarlyEnd{Step: slices.Index(p.spec.Steps, p.step), Repeats: p.extraLoads}
	for stage := least; stage < longest; stage *= 3 {
		p.earlyEnd.Lengths = append(p.earlyEnd.Lengths, stage)
	}
	if p.extraLoads > 0 { // only the clock says how many runs of a command make the longest load
		p.earlyEnd.Lengths = append(p.earlyEnd.Lengths, longest)
	}
	p.earlyEnd.MayEnd = func(values metric.Values, sofar time.Duration) bool {
		if g, err := s.growthIn(values, sofar); sofar == longest || err == nil && g.fits(allowanceAt(values)) {
			return true
		}
		s.Lengthened(sofar, min(3*sofar, longest))
		return false
	}
	t, err := s.tryWith(ctx, p, with)
	if err != nil {
		return longRun{}, err
	}
	length, runs := p.loadIn(t.record)
	if err := cmp.Or(s.longRunProblem(t), requireLength(t, length, least, runs)); err != nil {
		return longRun{}, err
	}
	g, err := s.growthIn(t.record.Observed, length)
	if err != nil {
		return g, err
	}
	g.program, g.trial, g.slowdown = s.program.lengthened(length, runs-1), t, 1
	s.measureLateMemory(&g)
	if s.heap.runtime == tuning.JVM {
		g.outsideHeap = peak(s.program.recordOf(t.record), anonymousMemory) - s.residentHeapIn(t)
	}
	s.reportGrowth(g)
	return g, nil
}

// reportGrowth puts the trend of a long run into the result.
func (s *Search) reportGrowth(g longRun) {
	s.found.Growth, s.found.Measured.Growth = &g.Growth, 0
	if g.leastRate() > 0 {
		s.found.Measured.Growth = g.Rate / 60
	}
}

// longRunProblem returns why a long run shows no trend, or nil.
func (s *Search) longRunProblem(t trial) error {
	switch {
	case t.Failure == result.OOMKill && strings.Contains(t.settings.env[jvmVariable], unlimitedBuffersFlag):
		return refusal("it was OOM-killed in a long load with no limit on direct buffers, so it has a leak, or " +
			"unused buffers piled up; set -XX:MaxDirectMemorySize, or send the load with --url or --requests")
	case t.Failure == result.OOMKill || t.Failure == result.HeapExhausted && !s.buffersRanOut(t.record):
		return s.growthError(fmt.Sprintf("its memory was still growing under a long load; look for a leak or, if "+
			"it is a cache, raise the ceiling with --memory. Under %s, %s", t.settings, t.reason))
	case t.Failure == result.GoalMissed && slices.ContainsFunc(t.checks(), isMissedGoalOnErrors):
		return refusal(fmt.Sprintf("too many requests failed in a long load, where %s; give it a longer --duration, "+
			"and a goal that suits it", t.reason))
	case t.isDoubtful() && t.Failure != result.GoalMissed:
		return refusal("the host was too busy for a long load; run it again on a quiet host. In it, " + t.reason)
	case !t.Met && t.Failure != result.GoalMissed: // speed is for the proof to judge
		return FailureError(fmt.Sprintf("it failed a long load. Under %s, %s", t.settings, t.reason))
	}
	return s.program.requireFullRate(t.record)
}

// requireLength returns a refusal if a long load of so many runs of its step was shorter than it had to be.
func requireLength(t trial, length, least time.Duration, runs int) error {
	switch {
	case length >= least.Truncate(time.Second):
		return nil
	case runs > maxExtraLoads(least):
		return refusal(fmt.Sprintf("its load command is too short to rule out growth: %d runs of it took %v, and %v "+
			"are needed; give it more work", runs, length, least.Round(time.Second)))
	}
	return refusal("a run that tracks growth ended before its load, because " + t.reason + "; tracking pauses the " +
		"program, so loosen that check")
}

func isMissedGoalOnErrors(c result.Check) bool {
	return c.Verdict != result.Pass && newGoal([]string{c.Check}).allowsErrors()
}

// loadIn returns how long a run's long load really was, to the second, and how many steps it took.
func (p *program) loadIn(r *result.Record) (length time.Duration, steps int) {
	if rate := p.step.Request.Rate; rate > 0 {
		sent := r.Observed[p.qualified(metric.Requests)].Float()
		return milliseconds(1000 * sent / float64(rate)).Round(time.Second), 1
	}
	first, startMS := slices.Index(p.spec.Steps, p.step)+1, 0.0
	for _, event := range r.Timeline {
		if event.Step == first {
			startMS = event.AtMS
		}
		if event.Step >= first && event.Step <= first+p.extraLoads {
			length, steps = milliseconds(event.AtMS+event.ElapsedMS-startMS), steps+1
		}
	}
	return length.Round(time.Second), steps
}

// growthIn reads the trend from the values after a load of a length.
func (s *Search) growthIn(values metric.Values, length time.Duration) (g longRun, err error) {
	value := func(name string) metric.Value { return values[s.program.prefix+name] }
	g.Seconds, g.Rate, g.Bound = length.Seconds(), value(metric.Growth).Float(), value(metric.GrowthBound).Float()
	switch {
	case value(metric.GrowthBound).IsZero():
		return g, refusal("the trend of its memory could not be measured; give it a longer load")
	case s.heap.variable() != "" && !value(metric.HeapGrowthBound).IsZero():
		g.OfLiveHeap, g.totalRate, g.TotalBound = true, g.Rate, g.Bound
		g.Rate, g.Bound = value(metric.HeapGrowth).Float(), value(metric.HeapGrowthBound).Float()
	case s.heap.runtime == tuning.JVM:
		return g, refusal("its live heap could not be read, and a leak would not show in a JVM's other figures; let " +
			"JAVA_TOOL_OPTIONS and SIGQUIT reach it, as a start script or -Xrs may not")
	}
	return g, nil
}

// measureLateMemory fills in what a long run took after the usual load would have ended.
func (s *Search) measureLateMemory(g *longRun) {
	long, level := g.trial.record, anonymousMemory
	if g.OfLiveHeap {
		level, g.lateHeapPeak = liveHeapMemory, s.peakAfterUsualLoad(long, liveHeapMemory)
	}
	g.filled, g.latePeak = s.riseAfterUsualLoad(long, level), s.peakAfterUsualLoad(long, anonymousMemory)
	if s.heap.runtime != tuning.JVM { // a JVM's baseline had a heap of another size, so the peaks do not compare
		g.latePeak = max(g.latePeak, s.program.uncachedPeak(long)-s.program.uncachedPeak(s.baseline.record))
	}
	if s.heap.runtime == tuning.Go { // its live heap is known one collection late, which for a large heap is seconds
		g.filled = min(g.filled, s.riseAfterUsualLoad(long, anonymousMemory))
		g.lateHeapPeak = min(g.lateHeapPeak, g.latePeak)
	}
}

// riseAfterUsualLoad returns by how much a value rose in a long run, after the usual load would have ended.
func (s *Search) riseAfterUsualLoad(long *result.Record, of func(metric.Values) float64) float64 {
	c := s.program.recordOf(long)
	return max(floorAt(c, of, math.Inf(1))-floorAt(c, of, s.usualEndIn(long)), 0)
}

// riseInSecondHalf returns by how much a value rose in the second half of a run. A fall is negative.
func (s *Search) riseInSecondHalf(r *result.Record, of func(metric.Values) float64) float64 {
	c := s.program.recordOf(r)
	return floorAt(c, of, math.Inf(1)) - floorAt(c, of, r.ElapsedMS/2)
}

// peakAfterUsualLoad returns by how much a value's peak rose in a long run, after the usual load would have ended.
func (s *Search) peakAfterUsualLoad(long *result.Record, of func(metric.Values) float64) float64 {
	c, end := s.program.recordOf(long), s.usualEndIn(long)
	return peak(c, of) - max(peakBetween(c, of, 0, end), floorAt(c, of, end))
}

// usualEndIn returns the time in a long run at which the usual load would have ended.
func (s *Search) usualEndIn(long *result.Record) (atMS float64) {
	p, usual := s.program, s.baseline.record
	usualStart, _ := p.loadStart(usual)
	start, _ := p.loadStart(long)
	return start + usual.Observed[p.qualified(metric.AtMS)].Float() - usualStart
}

// floorAt returns the level of a value at a time, without a spike: its lowest in a few samples from then on, or in the
// last few. Earlier samples would not do, as those of a long run are a second apart and would reach back to its start.
func floorAt(c result.Container, of func(metric.Values) float64, atMS float64) float64 {
	const samples = 5
	var values []float64
	from := 0
	for sample := range samplesOf(c) {
		if value := of(sample); value > 0 {
			if sample[metric.AtMS].Float() <= atMS {
				from = len(values)
			}
			values = append(values, value)
		}
	}
	if values == nil {
		return 0
	}
	from = max(min(from, len(values)-samples), 0)
	return slices.Min(values[from:min(from+samples, len(values))])
}

// tryWith makes a run with another load than the usual one.
func (s *Search) tryWith(ctx context.Context, p *program, with settings) (trial, error) {
	usual := s.program
	s.program, s.noCutoff = p, true
	defer func() { s.program, s.noCutoff = usual, false }()
	return s.try(ctx, result.GrowthPhase, with)
}

// settingsToTrackGrowth returns settings under which memory follows what the program holds, and not its garbage.
func (s *Search) settingsToTrackGrowth(proposed settings) settings {
	with := settings{memory: s.ceiling(), tracksGrowth: true}
	switch {
	case s.heap.runtime == tuning.JVM && s.heap.ownFlag == "":
		// A heap that is resident from the start leaves any other growth to what is outside it.
		with.heap = min(max(2*proposed.memory, 128*mib), s.ceiling()/2) / mib * mib
		with.env = s.heap.env(with.heap)
	case s.heap.runtime == tuning.Go:
		with.env = map[string]string{"GOGC": fmt.Sprint(s.trackingGOGC())}
	}
	if s.needsHeapForBuffers() {
		return s.withUnlimitedBuffers(with)
	}
	return with
}

// trackingGOGC returns the GOGC under which a program collects at least once a second, and shows a small heap too.
func (s *Search) trackingGOGC() int {
	p, r := s.program, s.baseline.record
	perSecond := 1000 * r.Observed[p.qualified(p.prefix+metric.GCCycles)].Float() /
		max(r.Observed[p.qualified(metric.ElapsedMS)].Float(), 1)
	percent := min(100*perSecond, 100)
	if report.SpreadOf(p.recordOf(r).Samples[metric.Heap]).Median < 1.5*observe.SmallestGoHeapGoal {
		percent = min(percent, max(25, 100*perSecond/mostGoCollections))
	}
	return max(int(percent), 1)
}
