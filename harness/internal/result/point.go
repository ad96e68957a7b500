package result

import "github.com/cgrouplab/cgrouplab/harness/internal/metric"

// A Phase is the part of a search for limits that a run belongs to.
type Phase string

// The phases, in the order of a search.
const (
	BaselinePhase Phase = "baseline" // under a limit that is too high to matter
	MemoryPhase   Phase = "memory"
	CPUPhase      Phase = "cpu"
	GrowthPhase   Phase = "growth" // a longer load, for a program whose memory was growing
	ProofPhase    Phase = "proof"
)

// A Failure is a way in which a run missed its goal.
type Failure string

// The failures.
const (
	OOMKill       Failure = "oom-killed"
	HeapExhausted Failure = "heap-exhausted"
	Exited        Failure = "exited"
	TimedOut      Failure = "timed-out"
	Thrashed      Failure = "thrashed"
	LoadFailed    Failure = "load-failed"
	GoalMissed    Failure = "goal-missed"
)

// Died reports whether the program, or a process of it, did not live through the run.
func (f Failure) Died() bool { return f == OOMKill || f == HeapExhausted || f == Exited }

// A Point is one run of a search for limits: its settings, and whether it met the goal.
type Point struct {
	Phase       Phase `json:"phase"`
	MemoryLimit int64 `json:"memory_limit"`
	// MilliCPU is 0 without a CPU limit, and Heap is 0 without a heap setting.
	MilliCPU int64 `json:"cpu_limit_m,omitempty"`
	Heap     int64 `json:"heap,omitempty"`

	// Measure names the observation that the goal is mainly about. Value is absent if the run did not get that far, and
	// Bound is absent unless the goal compares the measure with a number.
	Measure string       `json:"measure,omitempty"`
	Value   metric.Value `json:"value,omitzero"`
	Bound   metric.Value `json:"bound,omitzero"`

	Met     bool    `json:"met"`
	Failure Failure `json:"failure,omitempty"`
	// Busy says that other work on the host competed with the run.
	Busy bool `json:"busy,omitempty"`
	// Proposed marks the run that completed the proof.
	Proposed bool `json:"proposed,omitempty"`

	// Anonymous is the peak of anonymous and shared memory, and Cache that of the rest of the page cache.
	Anonymous int64 `json:"anonymous"`
	Cache     int64 `json:"cache"`
}
