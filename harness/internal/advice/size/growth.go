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
	"github.com/cgrouplab/cgrouplab/harness/internal/trend"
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
	// latePeak is how much higher its peak was after the usual load would have ended, and lateHeapPeak is the same for
	// its live heap. A JVM's heap is resident from the start, so its latePeak is all outside that.
	latePeak, lateHeapPeak float64
	// headroom is what an hour of growth was compared with.
	headroom float64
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
func (g longRun) leastRate() float64 { return trend.Growth{Rate: g.Rate, Bound: g.Bound}.Least() }

// findGrowth lengthens the load until its trend rules out using up the headroom within an hour. A limit may be raised
// to cover that hour: by little at any time, and by up to most once the load is at its longest.
func (s *Search) findGrowth(ctx context.Context, with settings, headroom, little, most float64) (longRun, error) {
	g, length := s.early, s.firstGrowthLoad()
	for isRepeat := false; ; g = (longRun{}) {
		if g.program == nil {
			var err error
			if g, err = s.runLong(ctx, with, length); err != nil {
				return g, err
			}
		}
		g.headroom = headroom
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

// firstGrowthLoad returns the length of the first load that looks for growth.
func (s *Search) firstGrowthLoad() time.Duration {
	length := max(shortestGrowthLoad, s.program.loadLength(s.baseline.record))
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
	case t.isDoubtful() && t.Failure != result.GoalMissed:
		return g, refusal(fmt.Sprintf("the host was too busy for a load of %v; run it again on a quiet host. In it, %s",
			length, t.reason))
	case !t.Met && t.Failure != result.GoalMissed: // speed is for the proof to judge
		return g, FailureError(fmt.Sprintf("it failed a load of %v. Under %s, %s", length, t.settings, t.reason))
	case t.record.Observed[s.program.qualified(metric.ElapsedMS)].IsZero():
		return g, refusal("a run that tracks growth ended before its load, because " + t.reason + "; tracking pauses " +
			"the program, so loosen that check")
	}
	if err := s.program.requireFullRate(t.record); err != nil {
		return g, err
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
		level, g.lateHeapPeak = liveHeapMemory, s.peakAfterUsualLoad(t.record, liveHeapMemory)
	case s.heap.runtime == tuning.JVM:
		return g, refusal("its live heap could not be read, and a leak would not show in a JVM's other figures; let " +
			"JAVA_TOOL_OPTIONS and SIGQUIT reach it, as a start script or -Xrs may not")
	}
	if g.OfLiveHeap && s.heap.runtime == tuning.Go {
		g.Bound += s.hiddenGoHeap(t.record) / length.Minutes()
	}
	// Memory that falls fast, as when a backlog of requests is worked off, can hide a leak of that size.
	if -g.Rate > fastestGrowth {
		g.Bound = max(g.Bound, -g.Rate)
	}
	if total := value(metric.Growth).Float(); g.OfLiveHeap && -total > fastestTotalGrowth {
		g.TotalBound = max(g.TotalBound, -total)
	}
	g.filled, g.latePeak = s.riseAfterUsualLoad(t.record, level), s.peakAfterUsualLoad(t.record, anonymousMemory)
	if s.heap.runtime != tuning.JVM { // a JVM's baseline had a heap of another size, so the peaks do not compare
		g.latePeak = max(g.latePeak, s.program.uncachedPeak(t.record)-s.program.uncachedPeak(s.baseline.record))
	}
	if s.heap.runtime == tuning.Go { // its live heap is known one collection late, which for a large heap is seconds
		g.filled = min(g.filled, s.riseAfterUsualLoad(t.record, anonymousMemory))
		g.lateHeapPeak = min(g.lateHeapPeak, g.latePeak)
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
	return max(floorAt(c, of, math.Inf(1))-floorAt(c, of, s.usualEndIn(long)), 0)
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
		return floorAt(c, of, math.Inf(1)) - floorAt(c, of, half)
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
