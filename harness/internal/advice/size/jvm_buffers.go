package size

// This file allows for a JVM's direct buffers, which by default may take only as much memory as its heap.

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/tuning"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/runtimes"
)

// unlimitedBuffersFlag leaves direct buffers with no limit but that of the container.
const unlimitedBuffersFlag = "-XX:MaxDirectMemorySize=1024g"

// mayLackBuffersUnseen reports whether a heap that is too small for a JVM's direct buffers could pass a run. A command
// may succeed although its requests fail.
func (s *Search) mayLackBuffersUnseen() bool {
	return s.heap.runtime == tuning.JVM && s.program.step != nil && s.program.step.Request.Rate == 0 &&
		!s.processIn(s.baseline).LimitsDirectMemory()
}

// withBuffersShown returns the settings of a long run from which mostForBuffers can be read.
func (s *Search) withBuffersShown(with settings) settings {
	if with.heap == 0 && s.Verify { // only a heap that is all resident can be subtracted
		with = s.withJVMFlags(with, wholeHeap)
	}
	return s.withJVMFlags(with, unlimitedBuffersFlag)
}

// mostForBuffers returns the most that a JVM's direct buffers can have taken in the long run. They may have been any
// part of its memory outside the heap.
func (s *Search) mostForBuffers() float64 {
	long := s.long.trial
	heap := cmp.Or(float64(long.settings.heap), s.heapLimitIn(long))
	return peak(s.program.recordOf(long.record), anonymousMemory) - heap
}

// withRoomForBuffers returns settings whose heap and limit both allow for buffers that only the long run may have had.
func (s *Search) withRoomForBuffers(with settings) settings {
	with = s.withHeapOfAtLeast(with, s.mostForBuffers()*(1+s.Headroom))
	return s.withMoreOutsideHeap(with, max(s.mostForBuffers()-float64(with.memory-with.heap), 0))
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

// requireHeapForBuffers returns a refusal if a JVM may have passed a run only because its failed requests went unseen.
func (s *Search) requireHeapForBuffers(t trial) error {
	if !s.mayLackBuffersUnseen() || s.mostForBuffers() <= s.heapLimitIn(t) {
		return nil
	}
	return refusal(fmt.Sprintf("its direct buffers may take only as much as its heap, but it has held %s outside the "+
		"heap, and a command may succeed although its requests fail; set -Xmx or -XX:MaxDirectMemorySize to %dm, or "+
		"send the load with --url or --requests", render.Size(s.mostForBuffers()),
		s.withHeadroom(s.mostForBuffers(), mib)/mib))
}
