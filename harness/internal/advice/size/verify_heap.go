package size

import (
	"fmt"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/tuning"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/runtimes"
)

// This file checks that a heap setting which the user has chosen was put to the test.

// wholeHeap makes a JVM take all of the heap that it may, as it will in time, and give none of it back. -Xms0 undoes
// an earlier -Xms. Java 8 refuses a percentage without a decimal point.
const wholeHeap = "-Xms0 -XX:InitialRAMPercentage=100.0 -XX:MaxHeapFreeRatio=100 -XX:+AlwaysPreTouch " +
	"-XX:+ExitOnOutOfMemoryError"

// processIn returns the process of a run that has the program's runtime.
func (s *Search) processIn(t trial) tuning.Process {
	c := s.heap.withJVMVariables(s.program.recordOf(t.record), t.settings.env)
	if p, found := s.heap.mainProgram(c); found {
		return runtimes.ProcessOf(p)
	}
	return tuning.Process{Runtime: s.heap.runtime}
}

// heapLimitIn returns how far the heap of a JVM or Node may grow under a run's limit, or 0 if that is not known.
func (s *Search) heapLimitIn(t trial) float64 {
	parts := tuning.Read(s.processIn(t), tuning.Limits{Memory: t.MemoryLimit}).Parts
	if parts == nil {
		return 0
	}
	return float64(parts[0].Bytes)
}

// liveHeap returns the most that the long run has kept after a collection.
func (s *Search) liveHeap() float64 {
	if s.long.program == nil {
		return 0
	}
	return peak(s.program.recordOf(s.long.trial.record), liveHeapMemory)
}

// requireFilledHeap returns a refusal if a heap may in time take more of the limit than it did in a run.
func (s *Search) requireFilledHeap(t trial) error {
	if !s.heap.growsIntoLimit() {
		return nil
	}
	// V8 lets its heap grow to at most this many times what is live; see kMaxGrowingFactor.
	const nodeGrowthFactor = 4
	c, heap, isJVM := s.program.recordOf(t.record), s.heapLimitIn(t), s.heap.runtime == tuning.JVM
	switch flag := s.processIn(t).SmallerInitialHeap(t.MemoryLimit); {
	case isJVM && flag != "":
		return refusal("it sets " + flag + ", so these runs have not filled its heap; make that equal to -Xmx, or " +
			"leave it out")
	case isJVM && peak(c, anonymousMemory) < heap:
		return refusal(fmt.Sprintf("these runs have not filled its heap of %s; lower -Xmx to below the limit, and let "+
			"%s reach the JVM", render.Size(heap), jvmVariable))
	case !isJVM && heap > float64(t.MemoryLimit) && (nodeGrowthFactor-1)*s.liveHeap() > s.freeIn(t):
		return refusal(fmt.Sprintf("its heap may grow to %s, so its garbage may pass the limit before it is "+
			"collected; set --max-old-space-size below the limit", render.Size(heap)))
	}
	return nil
}
