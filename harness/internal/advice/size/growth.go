package size

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/tuning"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/report"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

const (
	// The first load that looks for growth is this long, and each further one three times the last.
	shortestGrowthLoad = 20 * time.Second
	longestGrowthLoad  = 3 * time.Minute
	// fastestGrowth, in bytes a minute, is accepted under no limit, however large its headroom.
	fastestGrowth = 2 * mib
	// fastestTotalGrowth is the same for all the memory of a program whose live heap is known. It is higher, since a
	// runtime compiles code for minutes after its start.
	fastestTotalGrowth = 4 * mib
	// jvmWarmRequests is how many calls a method may need before a JVM optimises it; see Tier4CompileThreshold. The
	// compiler then takes 20 MiB or more, even in a small service.
	jvmWarmRequests = 15_000
	// smallShare is the part of a limit that may be added to it, to save a longer load.
	smallShare = 0.08
)

// A longRun is a run with a long load, under the ceiling.
type longRun struct {
	result.Growth
	program *program
	trial   trial
	// filled is how much more memory it held at its end than at the end of the usual load.
	filled float64
	// compiled is how much higher the peak outside a JVM's heap was after the usual load would have ended.
	compiled float64
	// outside is the growth beside the live heap that the run has shown for certain, in bytes a minute.
	outside float64
}

// inAnHour returns the growth that the headroom has to cover.
func (g longRun) inAnHour() float64 { return 60 * (g.Bound + g.outside) }

// isLevelled reports whether the run rules out a leak that no headroom would make acceptable.
func (g longRun) isLevelled() bool {
	return g.Bound <= fastestGrowth && g.TotalBound <= fastestTotalGrowth
}

// leastRate is the lower end of the trend's uncertainty.
func (g longRun) leastRate() float64 { return 2*g.Rate - g.Bound }

// findGrowth lengthens the load until its trend rules out using up the headroom within an hour. A limit may be raised
// to cover that hour: by little at any time, and by up to most once the load is at its longest.
func (s *Search) findGrowth(ctx context.Context, with settings, headroom, little, most float64) (longRun, error) {
	length := max(shortestGrowthLoad, s.program.loadLength(s.baseline.record))
	if start := s.found.Start; start != nil {
		length = max(length, milliseconds(start.ReadyMS).Round(time.Second)) // the trend covers half of the whole run
	}
	if s.heap.runtime == tuning.JVM {
		length = max(length, timeToWarmJVM(s.program.step.Request.Rate))
	}
	for isRepeat := false; ; {
		g, err := s.runLong(ctx, with, length)
		if err != nil {
			return g, err
		}
		isLongest, excess := length >= longestGrowthLoad, g.inAnHour()-headroom
		switch {
		case g.isLevelled() && (excess <= little || isLongest && excess <= most):
			return g, nil
		case !isLongest:
			length = min(3*length, longestGrowthLoad)
		// The memory outside a heap drifts up and down by a MiB or two, which can look like a leak. A leak shows twice.
		case !isRepeat && g.isLevelled() && excess-60*g.outside <= most:
			isRepeat = true
		default:
			return g, s.explainGrowth(g, headroom)
		}
	}
}

// timeToWarmJVM returns how long a load takes to get a JVM's code optimised. A load command has no known rate.
func timeToWarmJVM(rate int) time.Duration {
	return min(time.Duration(jvmWarmRequests/max(rate, 1))*time.Second, longestGrowthLoad)
}

// runLong makes one run whose load has a length.
func (s *Search) runLong(ctx context.Context, with settings, length time.Duration) (longRun, error) {
	g := longRun{program: s.program.lengthened(s.baseline.record, length)}
	t, err := s.tryWith(ctx, g.program, s.settingsToTrackGrowth(with))
	switch {
	case err != nil:
		return g, err
	case t.Failure == result.OOMKill || t.Failure == result.HeapExhausted:
		return g, s.growthError(fmt.Sprintf("its memory was still growing under a load of %v; look for a leak or, if "+
			"it is a cache, raise the ceiling with --memory. Under %s, %s", length, t.settings, t.reason))
	case t.Failure == result.GoalMissed && t.record.Observed[s.program.qualified(metric.RequestErrors)].Float() > 0:
		return g, refusal(fmt.Sprintf("too many requests failed in a load of %v, where %s; give it that load with "+
			"--duration, and a goal that suits it", length, t.reason))
	case !t.Met && t.Failure != result.GoalMissed: // speed is for the proof to judge
		return g, FailureError(fmt.Sprintf("it failed a load of %v. Under %s, %s", length, t.settings, t.reason))
	}
	value := func(name string) metric.Value { return s.program.value(t.record, name) }
	g.trial, g.Seconds = t, length.Seconds()
	g.Rate, g.Bound = value(metric.Growth).Float(), value(metric.GrowthBound).Float()
	level := anonymousMemory
	switch {
	case value(metric.GrowthBound).IsZero():
		return g, refusal("the trend of its memory could not be measured; give it a longer load")
	case s.heap.variable() != "" && !value(metric.HeapGrowthBound).IsZero():
		g.OfLiveHeap, g.TotalBound = true, g.Bound
		g.outside = max(g.leastRate()-value(metric.HeapGrowthBound).Float(), 0)
		g.Rate, g.Bound = value(metric.HeapGrowth).Float(), value(metric.HeapGrowthBound).Float()
		level = func(sample metric.Values) float64 { return sample[metric.LiveHeap].Float() }
	case s.heap.runtime == tuning.JVM:
		return g, refusal("its live heap could not be read, and a leak would not show in a JVM's other figures; let " +
			"JAVA_TOOL_OPTIONS and SIGQUIT reach it, as a start script or -Xrs may not")
	}
	g.filled = s.riseAfterUsualLoad(t.record, level)
	if s.heap.runtime == tuning.Go { // its live heap is known one collection late, which for a large heap is seconds
		g.filled = min(g.filled, s.riseAfterUsualLoad(t.record, anonymousMemory))
	}
	if s.heap.jvmReserve > 0 { // its heap is resident from the start, so any rise is outside it
		c := s.program.recordOf(t.record)
		g.compiled = peak(c, anonymousMemory) - peakBetween(c, anonymousMemory, 0, s.usualEndIn(t.record))
	}
	s.found.Growth, s.found.Measured.Growth = &g.Growth, 0
	if g.leastRate() > 0 {
		s.found.Measured.Growth = g.Rate / 60
	}
	return g, nil
}

// riseAfterUsualLoad returns by how much a value rose in a long run, after the usual load would have ended.
func (s *Search) riseAfterUsualLoad(long *result.Record, of func(metric.Values) float64) float64 {
	c := s.program.recordOf(long)
	return max(floorBefore(c, of, math.Inf(1))-floorBefore(c, of, s.usualEndIn(long)), 0)
}

// usualEndIn returns the time in a long run at which the usual load would have ended.
func (s *Search) usualEndIn(long *result.Record) (atMS float64) {
	p, usual := s.program, s.baseline.record
	usualStart, _ := p.loadStart(usual)
	start, _ := p.loadStart(long)
	return start + usual.Observed[p.qualified(metric.AtMS)].Float() - usualStart
}

// floorBefore returns the lowest of a value in the last samples up to a time. If the value was not known yet, it
// returns the first that was.
func floorBefore(c result.Container, of func(metric.Values) float64, toMS float64) float64 {
	const samples = 5
	var values []float64
	for sample := range samplesOf(c) {
		if value := of(sample); value > 0 && (sample[metric.AtMS].Float() <= toMS || values == nil) {
			values = append(values, value)
		}
	}
	if values == nil {
		return 0
	}
	return slices.Min(values[max(len(values)-samples, 0):])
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
		// This gives about one collection a second. Above 25, the smallest heap goal would hide a small heap.
		values, p := s.baseline.record.Observed, s.program
		perSecond := 1000 * values[p.qualified(p.prefix+metric.GCCycles)].Float() /
			max(values[p.qualified(metric.ElapsedMS)].Float(), 1)
		with.env = map[string]string{"GOGC": fmt.Sprint(min(max(int(100*perSecond), 1), 25))}
	}
	return with
}

// growthError is a failure of limits that were given, and a refusal to propose any.
func (s *Search) growthError(text string) error {
	if s.Verify {
		return FailureError(text)
	}
	return refusal(text)
}

// explainGrowth says why the longest load did not rule growth out.
func (s *Search) explainGrowth(g longRun, headroom float64) error {
	c, half := s.program.recordOf(g.trial.record), g.trial.record.ElapsedMS/2
	rise := func(of func(metric.Values) float64) float64 {
		return floorBefore(c, of, math.Inf(1)) - floorBefore(c, of, half)
	}
	total := s.program.value(g.trial.record, metric.Growth).Float()
	what, rate, remedy := "its memory", g.Rate, "look for a leak or, if it is a cache, give it a load that fills it"
	switch {
	case g.outside > g.Bound:
		what, rate = "its memory outside the heap", total
	case 60*g.leastRate() <= min(headroom, 60*fastestGrowth):
		return refusal(fmt.Sprintf("its memory varies too much to rule out that it uses up %s of headroom within an "+
			"hour: %s; give it a longer load, or more headroom", render.Size(headroom),
			report.DescribeGrowth(g.Growth)))
	case rise(func(sample metric.Values) float64 { return sample[metric.Shmem].Float() }) > rise(anonymousMemory)/2:
		what = "its shared memory"
		remedy = "that is a tmpfs, or buffers such as PostgreSQL's shared_buffers, so give it a load that fills them"
	case g.OfLiveHeap:
		what = "its live heap"
	}
	return s.growthError(fmt.Sprintf("%s was still growing after %.0f s of load, by %s a minute, which uses up %s of "+
		"headroom within an hour; %s", what, g.Seconds, render.Size(rate), render.Size(headroom), remedy))
}

// allowForGrowth returns the proposal with room for what a long load fills, and for an hour of the growth that it could
// have missed.
func (s *Search) allowForGrowth(ctx context.Context, with settings) (settings, error) {
	if s.program.step == nil { // a job that has ended has shown its peak
		return with, nil
	}
	// Where there is a heap setting, that is what a leak runs into first.
	size := float64(with.memory)
	if with.heap > 0 {
		size = float64(with.heap)
	}
	headroom := size * s.Headroom / (1 + s.Headroom)
	little := max(smallShare*float64(with.memory), mib)
	g, err := s.findGrowth(ctx, with, headroom, little, max(size/2, 16*mib))
	if err != nil {
		return with, err
	}
	s.long = g
	filled := g.filled * (1 + s.Headroom)
	if g.OfLiveHeap {
		filled *= 1.5 // a collector needs room beyond what is live
	}
	// Half a MiB is within what the search's steps have left over.
	if more := filled + max(g.inAnHour()-headroom-g.filled*s.Headroom, 0); more > mib/2 {
		if s.heap.jvmReserve > 0 {
			s.heap.jvmReserve += int64(60 * g.outside)
		}
		with, s.found.AddedForGrowth = s.withMore(with, more), int64(more)
	}
	if compiled := int64(g.compiled * (1 + s.Headroom)); compiled > 0 {
		s.heap.jvmReserve += compiled
		with.memory, s.found.AddedForGrowth = roundUp(float64(with.memory+compiled), mib), s.found.AddedForGrowth+compiled
	}
	if filled <= little {
		return with, nil
	}
	// The proof's load is too short to fill it, so one long run shows that the limits hold then.
	for range maxProposals {
		t, err := s.tryWith(ctx, g.program, with)
		if err != nil || t.Met {
			return with, err
		}
		if t.Failure == result.GoalMissed && (t.isDoubtful() || t.byChance) {
			s.addUnknown("whether it is fast enough once it has filled, because in that run " + t.summary)
			return with, nil
		}
		with = s.raise(t)
	}
	return with, FailureError(fmt.Sprintf("%d proposals in a row failed a load of %.0f s; give it that load with "+
		"--duration", maxProposals, g.Seconds))
}

// withMore returns settings whose heap, or else whose memory limit, is larger by some bytes.
func (s *Search) withMore(with settings, bytes float64) settings {
	more := s.settingsFor(roundUp(float64(with.memory)+bytes, mib))
	for with.heap > 0 && float64(more.heap-with.heap) < bytes {
		more = s.settingsFor(more.memory + mib)
	}
	more.cpuRequest, more.cpuLimit = with.cpuRequest, with.cpuLimit
	return more
}

// growthChecks fail on a leak. They allow for more than was seen, so that the same program passes again.
func (g longRun) growthChecks(prefix string) []string {
	check := func(name string, bound float64) string {
		return fmt.Sprintf("%s%s < %.0f*KiB", prefix, name, math.Ceil(bound/1024))
	}
	const slack = 1.2
	bound := min(max(4*g.Bound, mib), slack*fastestGrowth)
	if g.OfLiveHeap {
		return []string{check(metric.HeapGrowthBound, bound),
			check(metric.Growth, min(max(2*g.TotalBound, mib), slack*fastestTotalGrowth))}
	}
	return []string{check(metric.GrowthBound, bound)}
}
