package size

// This file allows for a JVM's direct buffers, which by default may take only as much memory as its heap.

import (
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

// needsHeapForBuffers reports whether the heap has to be as large as what the JVM holds outside it, since it limits
// the direct buffers and no run would show that they ran out.
func (s *Search) needsHeapForBuffers() bool {
	return s.loadHidesBufferErrors() && !s.processIn(s.baseline).LimitsDirectMemory()
}

// withUnlimitedBuffers returns the settings of a long run that shows what a JVM would hold outside its heap.
func (s *Search) withUnlimitedBuffers(with settings) settings {
	if with.heap == 0 && s.Verify { // only the part of a heap that is resident can be subtracted
		with = s.withJVMFlags(with, wholeHeap)
	}
	return s.withJVMFlags(with, unlimitedBuffersFlag)
}

// leastHeapIn returns the smallest heap limit that a JVM may have had in a run. heapLimitIn returns the largest, which
// differs if JDK_JAVA_OPTIONS sets it, since Java 8 ignores that variable.
func (s *Search) leastHeapIn(t trial) float64 {
	return min(s.heapLimitIn(t), float64(s.processIn(t).MaxHeap(t.MemoryLimit)))
}

// residentHeapIn returns how much of a JVM's memory in a run was the heap that it touched at its start.
func (s *Search) residentHeapIn(t trial) float64 {
	heap := float64(s.processIn(t).ResidentHeap(t.MemoryLimit))
	if heap > peak(s.program.recordOf(t.record), anonymousMemory) { // flags that were not seen made it smaller
		return 0
	}
	return heap
}

// withRoomForBuffers returns settings with room for what the long run held outside the heap, both there and in the
// heap's size. The runs of the search may have been refused those buffers.
func (s *Search) withRoomForBuffers(with settings) settings {
	with = s.withHeapOfAtLeast(with, s.long.outsideHeap*(1+s.Headroom))
	return s.withMoreOutsideHeap(with, max(s.long.outsideHeap-float64(with.memory-with.heap), 0))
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
		s.buffersRanOut(t.record)
}

// buffersRanOut reports whether a JVM has printed that its direct buffers reached their limit.
func (s *Search) buffersRanOut(r *result.Record) bool {
	c := s.program.recordOf(r)
	return runtimes.Identify(c) == tuning.JVM && runtimes.DirectMemoryExhausted(c.Output)
}

// verifyBuffers returns a refusal if a JVM's direct buffers may have run out unseen under the present limits.
func (s *Search) verifyBuffers(proven trial) error {
	if !s.needsHeapForBuffers() || s.long.outsideHeap <= s.leastHeapIn(proven) {
		return nil
	}
	return refusal(fmt.Sprintf("its direct buffers may take only as much as its heap, but it has held %s outside the "+
		"heap, and a command may succeed although its requests fail; set -XX:MaxDirectMemorySize to %dm, with room "+
		"for that in the limit, or send the load with --url or --requests", render.Size(s.long.outsideHeap),
		s.withHeadroom(s.long.outsideHeap, mib)/mib))
}

// noteUntestedBuffers says so if a limit on direct buffers that the program has chosen was not put to the test.
func (s *Search) noteUntestedBuffers() {
	const untested = "whether its own %s allows for its direct buffers, as a command may succeed although its " +
		"requests fail"
	switch {
	case !s.loadHidesBufferErrors():
	case s.processIn(s.baseline).LimitsDirectMemory():
		s.addUnknown(fmt.Sprintf(untested, "-XX:MaxDirectMemorySize"))
	case s.found.HeapIsUnproven:
		s.addUnknown(fmt.Sprintf(untested, "heap") + "; --verify tests that")
	}
}

// buffersChecks fail if a JVM holds more outside its heap than a proven heap lets its direct buffers take. The guard's
// long run has no limit on them.
func (s *Search) buffersChecks(proven trial) []string {
	if !s.needsHeapForBuffers() || s.found.HeapIsUnproven {
		return nil
	}
	held := s.program.prefix + metric.MemoryAnon + " + " + s.program.prefix + metric.Shmem
	return []string{checkBelow(held, s.residentHeapIn(s.long.trial)+s.leastHeapIn(proven))}
}
