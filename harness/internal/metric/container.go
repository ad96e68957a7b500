package metric

// The outcomes of a container.
const (
	OutcomeRunning        = "running"
	OutcomeCompleted      = "completed"
	OutcomeFailed         = "failed"
	OutcomeOOMKilled      = "oom-killed"
	OutcomeChildOOMKilled = "child-oom-killed"
	OutcomeKilled         = "killed"
	OutcomeTimedOut       = "timed-out"
	OutcomeRefused        = "refused"
)

// ContainerMetrics describe how a container started and ended. They come from the engine and the agent.
var ContainerMetrics = []Metric{
	{Name: "outcome", Heading: "Outcome", Kind: Text,
		OneOf: []string{OutcomeRunning, OutcomeCompleted, OutcomeFailed, OutcomeOOMKilled, OutcomeChildOOMKilled, OutcomeKilled, OutcomeTimedOut, OutcomeRefused}},
	{Name: "running", Heading: "Running", Kind: Boolean},
	{Name: "exit_code", Heading: "Exit code", Kind: Number},
	{Name: "signal", Heading: "Signal", Kind: Number},
	{Name: "refusal", Heading: "Refusal", Kind: Text, Type: Noisy},
	{Name: "warnings", Heading: "Warnings", Kind: Text},
	{Name: "engine_oom_killed", Heading: "Engine's OOM flag", Kind: Boolean, Type: Noisy},
	{Name: "engine_memory_max", Heading: "Limit by inspect", Kind: Number, Unit: Bytes},
	{Name: "duration_ms", Heading: "Ran for", Kind: Number, Unit: Milliseconds, Type: Counter},
	{Name: "cgroupns", Heading: "Namespace", Kind: Text, OneOf: []string{"host", "private"}},
	{Name: "cgroup_line", Heading: "/proc/self/cgroup", Kind: Text, Type: Noisy},
	{Name: "mount_root", Heading: "Mount root", Kind: Text, Type: Noisy},
	{Name: "oom_score_adj", Heading: "oom_score_adj", Kind: Number},
	{Name: "stdout", Heading: "Output", Kind: Text, Type: Noisy},
	{Name: "stderr", Heading: "Error output", Kind: Text, Type: Noisy},
}

// WorkloadMetrics are those that a program may print about itself in a report line.
var WorkloadMetrics = []Metric{
	{Name: "go_version", Heading: "Go", Kind: Text},
	{Name: "gomaxprocs", Heading: "GOMAXPROCS", Kind: Number, InGoTrace: true},
	{Name: "num_cpu", Heading: "NumCPU", Kind: Number},
	{Name: "gomemlimit", Heading: "GOMEMLIMIT", Kind: Number, Unit: Bytes, Sampled: true},
	{Name: "allocated", Heading: "Allocated", Kind: Number, Unit: Bytes, Type: Noisy},
	{Name: "heap", Heading: "Heap", Kind: Number, Unit: Bytes, Type: Noisy, Sampled: true, InGoTrace: true},
	{Name: "heap_peak", Heading: "Peak heap", Kind: Number, Unit: Bytes, Type: Peak, InGoTrace: true},
	{Name: "gc_cycles", Heading: "GC cycles", Kind: Number, Type: Counter, InGoTrace: true},
	{Name: "gc_cpu_ms", Heading: "GC time", Kind: Number, Unit: Milliseconds, Type: Counter, TimingSensitive: true},
	{Name: "iterations", Heading: "Iterations", Kind: Number, Type: Counter, TimingSensitive: true},
}
