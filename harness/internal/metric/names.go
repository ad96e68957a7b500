package metric

// The names of the metrics of a cgroup that code refers to. Any other metric is only a row of its table.
const (
	MemoryMax      = "memory_max"
	SwapMax        = "swap_max"
	MemoryPeak     = "memory_peak"
	MemoryUsage    = "memory_usage"
	WorkingSet     = "working_set"
	WorkingSetPeak = "working_set_peak"
	InactiveFile   = "inactive_file"
	OOMKills       = "oom_kills"
	CPUQuotaUS     = "cpu_quota_us"
	CPUPeriodUS    = "cpu_period_us"
	CPUMS          = "cpu_ms"
	ThrottledMS    = "throttled_ms"
	PidsDenied     = "pids_denied"
)

// The names of metrics of a container and its workload.
const (
	Outcome         = "outcome"
	Running         = "running"
	ExitCode        = "exit_code"
	Signal          = "signal"
	Refusal         = "refusal"
	Warnings        = "warnings"
	EngineOOMKilled = "engine_oom_killed"
	EngineMemoryMax = "engine_memory_max"
	DurationMS      = "duration_ms"
	CgroupNS        = "cgroupns"
	CgroupLine      = "cgroup_line"
	MountRoot       = "mount_root"
	OOMScoreAdj     = "oom_score_adj"
	Stdout          = "stdout"
	Stderr          = "stderr"
	GoVersion       = "go_version"
	GOMAXPROCS      = "gomaxprocs"
	NumCPU          = "num_cpu"
	GOMEMLIMIT      = "gomemlimit"
	Heap            = "heap"
	HeapPeak        = "heap_peak"
	GCCycles        = "gc_cycles"
)

// The names of metrics of a step.
const (
	OK            = "ok"
	StepOutput    = "output"
	ElapsedMS     = "elapsed_ms"
	AtMS          = "at_ms"
	HTTPStatus    = "status"
	Requests      = "requests"
	RequestErrors = "errors"
	P50MS         = "p50_ms"
	P90MS         = "p90_ms"
	P99MS         = "p99_ms"
	MaxMS         = "max_ms"
	LateMS        = "late_ms"
)

// The names of metrics of pods and nodes.
const (
	PodPhase        = "phase"
	PodReason       = "reason"
	PodMessage      = "message"
	QoS             = "qos"
	Priority        = "priority"
	MemoryRequest   = "memory_request"
	EvictionOrder   = "eviction_order"
	PodNode         = "node"
	PodOwner        = "owner"
	Ready           = "ready"
	Tolerations     = "tolerations"
	Terminating     = "terminating"
	Deleted         = "deleted"
	Restarts        = "restarts"
	Waiting         = "waiting"
	LastReason      = "last_reason"
	LastExitCode    = "last_exit_code"
	PodCount        = "count"
	LeastReady      = "least_ready"
	Restarted       = "restarted"
	NodeTaints      = "taints"
	MemoryCapacity  = "memory_capacity"
	MemoryAvailable = "memory_available"
	MemoryFree      = "memory_free"
	NodeImages      = "images"
)
