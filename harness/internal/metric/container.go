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
	{Name: Outcome, Heading: "Outcome", Kind: Text,
		OneOf: []string{
			OutcomeRunning, OutcomeCompleted, OutcomeFailed, OutcomeOOMKilled, OutcomeChildOOMKilled, OutcomeKilled,
			OutcomeTimedOut, OutcomeRefused,
		}},
	{Name: Running, Heading: "Running", Kind: Boolean},
	{Name: ExitCode, Heading: "Exit code", Kind: Number},
	{Name: Signal, Heading: "Signal", Kind: Number},
	{Name: Refusal, Heading: "Refusal", Kind: Text, Type: Noisy},
	{Name: Warnings, Heading: "Warnings", Kind: Text},
	{Name: EngineOOMKilled, Heading: "Engine's OOM flag", Kind: Boolean, Type: Noisy},
	{Name: EngineMemoryMax, Heading: "Limit by inspect", Kind: Number, Unit: Bytes},
	{Name: DurationMS, Heading: "Ran for", Kind: Number, Unit: Milliseconds, Type: Counter},
	{Name: Growth, Heading: "Growth a minute", Kind: Number, Unit: Bytes, Type: Noisy, TracksGrowth: true},
	{Name: GrowthBound, Heading: "Growth a minute, at most", Kind: Number, Unit: Bytes, Type: Noisy,
		TracksGrowth: true},
	{
		Name: KernelGrowth, Heading: "Kernel memory growth a minute, at least", Kind: Number, Unit: Bytes, Type: Noisy,
		TracksGrowth: true,
	},
	{Name: Descriptors, Heading: "Open files and sockets", Kind: Number, Type: Noisy, TracksGrowth: true},
	{
		Name: DescriptorGrowth, Heading: "More open files and sockets a minute, at least", Kind: Number, Type: Noisy,
		TracksGrowth: true,
	},
	{Name: HeapGrowth, Heading: "Heap growth a minute", Kind: Number, Unit: Bytes, Type: Noisy, TracksGrowth: true},
	{
		Name: HeapGrowthBound, Heading: "Heap growth a minute, at most", Kind: Number, Unit: Bytes, Type: Noisy,
		TracksGrowth: true,
	},
	{Name: CgroupNS, Heading: "Namespace", Kind: Text, OneOf: []string{"host", "private"}},
	{Name: CgroupLine, Heading: "/proc/self/cgroup", Kind: Text, Type: Noisy},
	{Name: MountRoot, Heading: "Mount root", Kind: Text, Type: Noisy},
	{Name: OOMScoreAdj, Heading: "oom_score_adj", Kind: Number},
	{Name: ShmSize, Heading: "Size of /dev/shm", Kind: Number, Unit: Bytes},
	{Name: Nofile, Heading: "Open files limit", Kind: Number},
	{Name: NofileHard, Heading: "Hard open files limit", Kind: Number},
	{Name: Stdout, Heading: "Output", Kind: Text, Type: Noisy},
	{Name: Stderr, Heading: "Error output", Kind: Text, Type: Noisy},
}

// WorkloadMetrics are those that a program may print about itself in a report line.
var WorkloadMetrics = []Metric{
	{Name: GoVersion, Heading: "Go", Kind: Text},
	{Name: GOMAXPROCS, Heading: "GOMAXPROCS", Kind: Number, InGoTrace: true},
	{Name: NumCPU, Heading: "NumCPU", Kind: Number},
	{Name: GOMEMLIMIT, Heading: "GOMEMLIMIT", Kind: Number, Unit: Bytes, Sampled: true},
	{Name: "allocated", Heading: "Allocated", Kind: Number, Unit: Bytes, Type: Noisy},
	{Name: Heap, Heading: "Heap", Kind: Number, Unit: Bytes, Type: Noisy, Sampled: true, InGoTrace: true},
	{Name: LiveHeap, Heading: "Live heap", Kind: Number, Unit: Bytes, Type: Noisy, Sampled: true, TracksGrowth: true},
	{Name: HeapPeak, Heading: "Peak heap", Kind: Number, Unit: Bytes, Type: Peak, InGoTrace: true, Cost: TableCost},
	{Name: GCCycles, Heading: "GC cycles", Kind: Number, Type: Counter, InGoTrace: true},
	{
		Name: "gc_cpu_ms", Heading: "GC time", Kind: Number, Unit: Milliseconds, Type: Counter, TimingSensitive: true,
		Cost: TableCost, MinChange: 20,
	},
	{Name: "iterations", Heading: "Iterations", Kind: Number, Type: Counter, TimingSensitive: true},
}
