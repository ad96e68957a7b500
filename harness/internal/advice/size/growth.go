package size

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/tuning"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/report"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/trend"
)

const (
	// A load that looks for growth is at least this long. While growth is in doubt, it goes on to three times that, up
	// to the longest. Only recheckGrowth and ruleOutKernelGrowth go beyond it.
	shortestGrowthLoad = 20 * time.Second
	longestGrowthLoad  = 3 * time.Minute
	// fastestGrowth, in bytes a minute, is accepted under no limit, however large its headroom.
	fastestGrowth = 2 * mib
	// fastestTotalGrowth is the same for all the memory of a program whose live heap is known. It is higher, since a
	// runtime compiles code for minutes after its start.
	fastestTotalGrowth = 4 * mib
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
	// outsideHeap is the most that a JVM may have held outside its heap. Any part of that may have been direct buffers.
	outsideHeap float64
	// slowdown is how many times less work it did in a minute than the usual load does. Its trends allow for that.
	slowdown float64
	// headroom is what an hour of growth was compared with.
	headroom float64
	// totalRate is the trend of all its memory, in bytes a minute, if Rate is that of its live heap.
	totalRate float64
	// isRecheck is set if an earlier run saw growth outside the heap, and this one has to show that it has stopped.
	isRecheck bool
}

// scaleTrends gives a run that was slowed down the trends that it would have had at full speed.
func (g *longRun) scaleTrends(slowdown float64) {
	g.slowdown = slowdown
	g.Rate, g.Bound = slowdown*g.Rate, slowdown*g.Bound
	g.totalRate, g.TotalBound = slowdown*g.totalRate, slowdown*g.TotalBound
}

// inAnHour returns the growth that the headroom has to cover.
func (g longRun) inAnHour() float64 { return 60 * (g.Bound + g.outside()) }

// isLevelled reports whether the run rules out a leak that no headroom would make acceptable.
func (g longRun) isLevelled() bool {
	if g.isRecheck {
		return max(g.Bound, g.TotalBound) <= fastestGrowth
	}
	return g.Bound <= fastestGrowth && g.TotalBound <= fastestTotalGrowth
}

// outside returns the growth beside the live heap that counts against the headroom, in bytes a minute.
func (g longRun) outside() float64 {
	if g.isRecheck {
		return max(g.totalRate-g.Bound, 0)
	}
	return g.certainOutside()
}

// certainOutside returns the growth beside the live heap that the run has shown for certain.
func (g longRun) certainOutside() float64 {
	if !g.OfLiveHeap {
		return 0
	}
	return max(trend.Growth{Rate: g.totalRate, Bound: g.TotalBound}.Least()-g.Bound, 0)
}

// isHeapLevelled reports whether the run rules out a fast leak in the live heap, whatever happens outside that.
func (g longRun) isHeapLevelled() bool { return g.OfLiveHeap && g.Bound <= fastestGrowth }

// leastRate is the lower end of the trend's uncertainty.
func (g longRun) leastRate() float64 { return trend.Growth{Rate: g.Rate, Bound: g.Bound}.Least() }

// An allowance is the growth that a proposal can take, in bytes. Its limit may be raised beyond the headroom: by little
// at any time, and by up to most once the load is at its longest. Growth outside the heap that a recheck has not
// ruled out may bring that to mostAfterRecheck.
type allowance struct{ headroom, little, most, mostAfterRecheck float64 }

// allowanceOf returns the allowance of settings that already have their headroom.
func (s *Search) allowanceOf(with settings) allowance {
	size := float64(cmp.Or(with.heap, with.memory)) // where there is a heap setting, a leak runs into that first
	return allowance{
		headroom: size * s.Headroom / (1 + s.Headroom),
		little:   max(smallShare*float64(with.memory), mib),
		most:     max(size/2, 16*mib), mostAfterRecheck: max(float64(with.memory)/2, 16*mib),
	}
}

func (g longRun) length() time.Duration { return milliseconds(1000 * g.Seconds) }

func (g longRun) isLongest() bool { return g.length() >= longestGrowthLoad }

// fits reports whether an allowance covers an hour of the growth that the run could have missed.
func (g longRun) fits(a allowance) bool {
	excess := g.inAnHour() - a.headroom
	if g.isRecheck {
		return g.isLevelled() && g.heapFits(a) && excess <= a.mostAfterRecheck
	}
	return g.isLevelled() && (excess <= a.little || g.isLongest() && excess <= a.most)
}

// heapFits is fits for the live heap alone, after the longest load.
func (g longRun) heapFits(a allowance) bool { return 60*g.Bound-a.headroom <= a.most }

// findGrowth returns a long run whose trend fits an allowance. The first may have come before the search.
func (s *Search) findGrowth(ctx context.Context, with settings, a allowance) (g longRun, err error) {
	runFrom := func(least time.Duration) {
		g, err = s.runLong(ctx, s.settingsToTrackGrowth(with), least, func(metric.Values) allowance { return a })
	}
	if g = s.early; g.program == nil {
		runFrom(s.firstGrowthLoad())
	}
	// A load can have ended too soon: one before the search had to guess its allowance, and the trend of any changes a
	// little with the samples that come after the decision to end it.
	for err == nil && !g.fits(a) && !g.isLongest() {
		runFrom(min(3*g.length(), longestGrowthLoad))
	}
	// A live heap that falls could hide a leak, but a later trend is past a fall that came only once.
	if err == nil && !g.fits(a) && g.isHeapLevelled() && (g.heapFits(a) || g.Rate < 0) {
		if s.heap.runtime == tuning.JVM {
			g, err = s.recheckJVM(ctx, g, a)
		} else {
			g, err = s.recheckGrowth(ctx, g.trial.settings, g.length(), a)
		}
	}
	if err == nil && !g.fits(a) {
		err = s.explainGrowth(g, a.headroom)
	}
	g.headroom = a.headroom
	return g, err
}

// recheckGrowth makes a run of twice an earlier one's length, to see if growth outside the heap stops. Its trend begins
// where the earlier run ended.
//
// That memory rises in a step when the runtime compiles more code. A leak can come in steps too, so this run counts all
// of its trend, and not only the part that is certain.
func (s *Search) recheckGrowth(ctx context.Context, with settings, length time.Duration, a allowance) (longRun, error) {
	s.Lengthened(length, 2*length)
	g, err := s.runLong(ctx, with, 2*length, func(metric.Values) allowance { return a })
	g.isRecheck = g.OfLiveHeap
	return g, err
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
	rise := func(of func(metric.Values) float64) float64 { return s.riseInSecondHalf(g.trial.record, of) }
	what, rate, remedy := "its memory", g.Rate, "look for a leak or, if it is a cache, give it a load that fills it"
	switch {
	case g.certainOutside() > g.Bound:
		what, rate = "its memory outside the heap", g.totalRate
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
