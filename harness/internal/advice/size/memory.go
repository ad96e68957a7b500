package size

import (
	"context"
	"math"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/tuning"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

const (
	// minMemoryLimit is the smallest memory limit that Docker takes.
	minMemoryLimit = 6 * mib
	// memoryRatio is how near the memory search gets to the lowest limit that meets the goal.
	memoryRatio = 1.07
)

// A Margin says at which memory limits the program was seen to fail. A figure is 0 if no run showed it.
type Margin struct {
	// Fatal is the highest limit under which it died, and Survived the lowest above that under which it lived.
	Fatal    int64 `json:"fatal_limit,omitempty"`
	Survived int64 `json:"survived_limit"`
	// Failed is the highest limit under which it missed its goal in any way, and Met the lowest above that under which
	// it met the goal.
	Failed int64 `json:"failed_limit,omitempty"`
	Met    int64 `json:"met_limit"`
	// Reason says how it failed under Failed.
	Reason string `json:"failure_reason,omitempty"`
	// Summary is Reason without the program's output.
	Summary string `json:"failure_summary,omitempty"`
	// InStart says that it failed under Failed before it was ready.
	InStart bool `json:"failed_in_start,omitempty"`
	// Death says how it died under Fatal, with its last output.
	Death string `json:"fatal_reason,omitempty"`
}

// likelyMemoryLimit predicts the lowest limit that meets the goal, from the live heap if that is not 0. A wrong
// prediction only costs runs.
func (s *Search) likelyMemoryLimit(liveHeap float64) float64 {
	// A program can give up its page cache, less the few pages of code that it keeps running.
	held, code := s.program.uncachedPeak(s.baseline.record), min(s.found.Measured.Cache/8, 4*mib)
	if s.heap.size(s.ceiling()) == 0 {
		return held + code
	}
	// A collector gives up its garbage too, and needs a heap a little above what is live.
	collected := 0.8*held + s.found.Measured.likelyCode()
	if liveHeap == 0 {
		return collected
	}
	limit := s.memory.floor
	for limit < s.ceiling() && float64(s.heap.size(limit)) < 1.15*liveHeap {
		limit += mib
	}
	if s.heap.runtime == tuning.Node { // its buffers are outside the heap
		return max(float64(limit), collected)
	}
	return float64(limit)
}

// searchMemory returns the lowest memory limit at which the program meets its goal. It leaves runs for the CPU search.
func (s *Search) searchMemory(ctx context.Context) (int64, error) {
	var liveHeap float64
	if long := s.early.trial.record; s.early.OfLiveHeap {
		liveHeap = floorAt(s.program.recordOf(long), liveHeapMemory, s.usualEndIn(long))
	}
	s.memory.guess = s.likelyMemoryLimit(liveHeap)
	reserved := 0
	if s.searchesCPU() {
		reserved = cpuRuns
	}
	for limit, more := s.memory.next(); more && s.hasRuns(reserved+1); limit, more = s.memory.next() {
		with := s.settingsFor(limit)
		// A server that has no room for its own code reads it from disk again and again, until its requests time out.
		if faults := s.program.value(s.baseline.record, metric.MajorFaults); !faults.IsZero() && s.program.step != nil {
			with.maxMajorFaults = 5*faults.Float() + 1000 + 50*s.baseline.record.ElapsedMS/1000
		}
		t, err := s.try(ctx, result.MemoryPhase, with)
		if err != nil {
			return 0, err
		}
		// A JVM whose heap fits has failed for what is outside it, so that is what needs more room.
		if (t.Failure == result.OOMKill || t.Failure == result.Thrashed) && s.heap.jvmReserve > 0 && t.Heap > minHeap {
			s.heap.scaleReserve(jvmReserveFactor)
			continue
		}
		s.noteDoubt(t)
		s.memory.record(limit, t.Met)
	}
	if _, more := s.memory.next(); more && float64(s.memory.lowest()) > 1.25*float64(s.memory.failed) {
		s.addUnknown("whether a lower memory limit would do, because the search used up its runs")
	}
	lowest := s.memory.lowest()
	s.memory = nil
	return lowest, nil
}

// noteDoubt says so if a limit is passed over for a failure that may have been the host's.
func (s *Search) noteDoubt(t trial) {
	if t.isDoubtful() {
		s.addUnknown("whether a lower limit would do, because some runs failed while the host was busy")
	}
}

// settingsFor returns a memory limit with the heap setting that goes with it.
func (s *Search) settingsFor(limit int64) settings {
	heap := s.heap.size(limit)
	return settings{memory: limit, heap: heap, env: s.heap.env(heap)}
}

// withMemory returns settings that have another memory limit and its heap setting, and the same CPU figures.
func (s *Search) withMemory(with settings, limit int64) settings {
	changed := s.settingsFor(limit)
	changed.cpuRequest, changed.cpuLimit = with.cpuRequest, with.cpuLimit
	return changed
}

// marginOf reads the margin from all runs that may have failed for lack of memory.
func marginOf(trials []trial, proposed int64) *Margin {
	m := &Margin{Survived: math.MaxInt64, Met: math.MaxInt64}
	for _, t := range trials {
		// Under a CPU limit, only a death in a proof is blamed on memory.
		counts := t.MilliCPU == 0 || t.Phase == result.ProofPhase && t.Failure.Died()
		// A JVM can have been killed above the proposal, when it had a larger heap than the proposal's rule gives.
		counts = counts && t.MemoryLimit < proposed && t.Phase != result.BaselinePhase
		if t.Met || t.isDoubtful() || t.byChance || !counts {
			continue
		}
		if t.MemoryLimit > m.Failed {
			m.Failed, m.Reason, m.Summary, m.InStart = t.MemoryLimit, t.reason, t.summary, t.inStart
		}
		if t.Failure.Died() && t.MemoryLimit > m.Fatal {
			m.Fatal, m.Death = t.MemoryLimit, t.reason
		}
	}
	for _, t := range trials {
		if t.MemoryLimit > m.Fatal && (t.Met || t.Failure == result.GoalMissed) {
			m.Survived = min(m.Survived, t.MemoryLimit)
		}
		if t.MemoryLimit > m.Failed && t.Met {
			m.Met = min(m.Met, t.MemoryLimit)
		}
	}
	return m
}
