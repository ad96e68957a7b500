package size

import (
	"context"
	"fmt"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/tuning"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// allowForGrowth returns the proposal with room for what a long load takes, and for an hour of the growth that it could
// have missed.
func (s *Search) allowForGrowth(ctx context.Context, with settings) (_ settings, err error) {
	if s.program.step == nil { // a job that has ended has shown its peak
		return with, nil
	}
	allowed := s.allowanceOf(with)
	if s.long, err = s.findGrowth(ctx, with, allowed); err != nil {
		return with, err
	}
	g, little := s.long, allowed.little
	room, forAnHour := g.roomNeeded(s.Headroom, little)
	if more := room + forAnHour; more > mib/2 { // half a MiB is within what the search's steps have left over
		if s.heap.jvmReserve > 0 {
			s.heap.jvmReserve += int64(60 * g.outside())
		}
		with, s.found.AddedForGrowth = s.withMore(with, more), int64(more)
	}
	// The proof's load is too short to show what came later, unless the limit is simply put above that peak.
	with = s.abovePeak(with)
	isAbovePeak := s.highestPeak() > 0 && s.program.uncachedPeak(g.trial.record) < float64(with.memory)
	needsLongLoad := room > little || g.latePeak > little && !isAbovePeak
	if s.heap.runtime == tuning.JVM {
		var t trial
		if with, t, err = s.allowForLaterCode(ctx, s.withMoreOutsideHeap(with, g.latePeak*(1+s.Headroom))); err != nil {
			return with, err
		}
		// That run may have been slow only for its flags, and it had no CPU limit.
		needsLongLoad = !t.Met || room > little && (t.settings.tracksGrowth || with.cpuLimit > 0)
	}
	if needsLongLoad {
		if with, err = s.passLongLoad(ctx, with); err != nil {
			return with, err
		}
	}
	return with, s.ruleOutKernelGrowth(ctx, with)
}

// roomNeeded returns what a limit needs for the memory that the run took after the usual load, with a share of headroom
// on top, and what it then still lacks for an hour of growth.
func (g longRun) roomNeeded(share, little float64) (forTaken, forAnHour float64) {
	taken := g.filled
	if g.lateHeapPeak > little { // a smaller one is the requests that happen to be in progress
		taken = max(taken, g.lateHeapPeak)
	}
	forTaken = taken * (1 + share)
	if g.OfLiveHeap {
		forTaken *= 1.2 // a collector needs room beyond what is live, and passLongLoad tests that this is enough
	}
	return forTaken, max(g.inAnHour()-g.headroom-taken*share, 0)
}

// passLongLoad raises the limits until they pass one run of the long load.
func (s *Search) passLongLoad(ctx context.Context, with settings) (settings, error) {
	for range maxProposals {
		t, err := s.tryWith(ctx, s.long.program, with)
		if err != nil {
			return with, err
		}
		if t.Met {
			return with, nil
		}
		if t.Failure == result.GoalMissed && (t.isDoubtful() || t.byChance) {
			doubt := "whether it is fast enough once it has filled, because in that run " + t.summary
			if s.Goals != nil {
				return with, refusal("it is not known " + doubt + "; run it again on a quiet host")
			}
			s.addUnknown(doubt)
			return with, nil
		}
		with = s.raise(t)
	}
	return with, FailureError(fmt.Sprintf("%d proposals in a row failed a load of %.0f s; give it that load with "+
		"--duration", maxProposals, s.long.Seconds))
}

// withMoreOutsideHeap returns a JVM's settings with the same heap, and a limit that is larger by some bytes.
func (s *Search) withMoreOutsideHeap(with settings, bytes float64) settings {
	with.memory = roundUp(float64(with.memory)+bytes, mib)
	if with.heap > 0 { // a later limit that is higher must not have less outside its heap
		s.heap.jvmReserve = max(s.heap.jvmReserve, with.memory-with.heap)
	}
	s.found.AddedForGrowth += int64(bytes)
	return with
}

// withMore returns settings whose heap, or else whose memory limit, is larger by some bytes.
func (s *Search) withMore(with settings, bytes float64) settings {
	more := s.withMemory(with, roundUp(float64(with.memory)+bytes, mib))
	for with.heap > 0 && float64(more.heap-with.heap) < bytes {
		more = s.withMemory(with, more.memory+mib)
	}
	return more
}
