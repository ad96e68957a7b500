package size

// This file allows for a JVM's direct buffers, which by default may take only as much memory as its heap.

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/tuning"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/runtimes"
)

// unlimitedBuffersFlag leaves direct buffers with no limit but that of the container.
const unlimitedBuffersFlag = "-XX:MaxDirectMemorySize=1024g"

// loadHidesBufferErrors reports whether a JVM could pass a run in which its direct buffers ran out. A command may
// succeed although its requests fail.
func (s *Search) loadHidesBufferErrors() bool {
	return s.heap.runtime == tuning.JVM && s.program.step != nil && s.program.step.Request.Rate == 0
}

// needsHeapForBuffers reports whether the heap has to be as large as peakOutsideHeap, since it limits the direct
// buffers and no run would show that they ran out.
func (s *Search) needsHeapForBuffers() bool {
	return s.loadHidesBufferErrors() && !s.processIn(s.baseline).LimitsDirectMemory()
}

// withUnlimitedBuffers returns the settings of a long run from which peakOutsideHeap can be read.
func (s *Search) withUnlimitedBuffers(with settings) settings {
	if with.heap == 0 && s.Verify { // only a heap that is all resident can be subtracted
		with = s.withJVMFlags(with, wholeHeap)
	}
	return s.withJVMFlags(with, unlimitedBuffersFlag)
}

// leastHeapIn returns the smallest heap that a JVM may have had in a run, or 0 if that is not known. heapLimitIn alone
// would not do, since it allows for a version of Java that ignores a variable.
func (s *Search) leastHeapIn(t trial) float64 {
	return min(s.heapLimitIn(t), float64(s.processIn(t).MaxHeap(t.MemoryLimit)))
}

// peakOutsideHeap returns the most that a JVM held outside its heap in the long run. Any part of that may have been
// direct buffers.
func (s *Search) peakOutsideHeap() float64 {
	long := s.long.trial
	heap := cmp.Or(s.leastHeapIn(long), float64(long.settings.heap))
	return peak(s.program.recordOf(long.record), anonymousMemory) - heap
}

// withRoomForBuffers returns settings with room for peakOutsideHeap both in the heap's size and outside the heap. The
// runs of the search may have been refused those buffers.
func (s *Search) withRoomForBuffers(with settings) settings {
	with = s.withHeapOfAtLeast(with, s.peakOutsideHeap()*(1+s.Headroom))
	return s.withMoreOutsideHeap(with, max(s.peakOutsideHeap()-float64(with.memory-with.heap), 0))
}

// withHeapOfAtLeast returns a JVM's settings with a heap of at least some bytes, unless the JVM sets its own.
func (s *Search) withHeapOfAtLeast(with settings, bytes float64) settings {
	if !with.hasHeapBelow(bytes) {
		return with
	}
	more := s.withMore(with, bytes-float64(with.heap))
	s.found.AddedForGrowth += more.memory - with.memory
	return more
}

func (with settings) hasHeapBelow(bytes float64) bool {
	return with.heap > 0 && float64(with.heap) < bytes
}

// mayHaveLackedBuffers reports whether a JVM's direct buffers could have run out in a run. A server may catch that
// error and print nothing, and then only its requests fail.
func (s *Search) mayHaveLackedBuffers(t trial) bool {
	return t.Failure == result.LoadFailed || t.Failure == result.Exited ||
		t.Failure == result.GoalMissed && slices.ContainsFunc(t.checks(), isMissedGoalOnErrors) ||
		runtimes.DirectMemoryExhausted(s.program.recordOf(t.record).Output)
}

// verifyBuffers returns an error if a JVM's direct buffers ran out under the present limits, or may have done so.
func (s *Search) verifyBuffers(proven trial) error {
	ranOut := func(t trial) bool {
		output := s.program.recordOf(t.record).Output
		return t.MemoryLimit == proven.MemoryLimit && runtimes.DirectMemoryExhausted(output)
	}
	if slices.ContainsFunc(s.trials, ranOut) {
		return FailureError(fmt.Sprintf("under %s, its direct buffers ran out; raise -XX:MaxDirectMemorySize, which "+
			"by default is the size of the heap", proven.settings))
	}
	if !s.needsHeapForBuffers() || s.peakOutsideHeap() <= s.leastHeapIn(proven) {
		return nil
	}
	return refusal(fmt.Sprintf("its direct buffers may take only as much as its heap, but it has held %s outside the "+
		"heap, and a command may succeed although its requests fail; set -XX:MaxDirectMemorySize to %dm, with room "+
		"for that in the limit, or send the load with --url or --requests", render.Size(s.peakOutsideHeap()),
		s.withHeadroom(s.peakOutsideHeap(), mib)/mib))
}

// noteUntestedBuffers says so if a limit on direct buffers that the program has chosen was not put to the test.
func (s *Search) noteUntestedBuffers() {
	const why = " allows for its direct buffers, as a command may succeed although its requests fail"
	switch {
	case !s.loadHidesBufferErrors():
	case !s.needsHeapForBuffers():
		s.addUnknown("whether its own -XX:MaxDirectMemorySize" + why)
	case s.found.HeapIsUnproven:
		s.addUnknown("whether its own heap" + why + "; --verify tests that")
	}
}

// buffersChecks fail if a JVM holds more outside its heap than a proven heap lets its direct buffers take. The guard's
// long run has no limit on them.
func (s *Search) buffersChecks(proven trial) []string {
	if !s.needsHeapForBuffers() || s.found.HeapIsUnproven {
		return nil
	}
	held, outside := peak(s.program.recordOf(s.long.trial.record), anonymousMemory), s.peakOutsideHeap()
	room := max(s.leastHeapIn(proven), outside*(1+s.Headroom))
	return []string{checkBelow(s.program.prefix+metric.MemoryAnon, held-outside+room)}
}
