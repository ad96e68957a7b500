package finding

// The rules about a program's own settings.
const (
	HeapTooLarge         Name = "heap-too-large"
	CacheTooLarge        Name = "cache-too-large"
	MemoryBudget         Name = "memory-budget"
	HeapAboveRequest     Name = "heap-above-request"
	CacheUnbounded       Name = "cache-unbounded"
	RuntimeRefuses       Name = "runtime-refuses"
	GoMemLimitUnreadable Name = "gomemlimit-unreadable"
	GoMemLimitHigh       Name = "gomemlimit-high"
	GoMemLimitLow        Name = "gomemlimit-low"
	GoMemLimitUnset      Name = "gomemlimit-unset"
	GoMaxProcsHigh       Name = "gomaxprocs-high"
	GoIgnoresCPULimit    Name = "go-ignores-cpu-limit"
	Go125OnV1            Name = "go-1.25-on-v1"
	JVMIgnoresLimits     Name = "jvm-ignores-limits"
	TooManyWorkers       Name = "too-many-workers"
	CountsHostCPUs       Name = "counts-host-cpus"
	DirectMemory         Name = "direct-memory"
	SerialCollector      Name = "serial-collector"
	NotChecked           Name = "not-checked"
)

var programRules = []Rule{
	{
		Name: HeapTooLarge, Severity: Error, Lab: "runtimes", Commands: bySettings,
		Summary: "A heap is set to more than the memory limit can hold",
		Help: "A JVM, Node or .NET collects garbage hard only near its own heap limit. If the memory limit " +
			"comes first, the kernel kills the program as its heap grows, with no message. The rule applies " +
			"if the heap and the least that the runtime needs beside it exceed the limit. .NET reads its heap " +
			"variables as hexadecimal, so 200000000 is 8 GiB.",
	},
	{
		Name: CacheTooLarge, Severity: Error, Lab: "runtimes", Commands: bySettings,
		Summary: "A server's cache is set to more than the memory limit can hold",
		Help: "Redis, Valkey, memcached and PostgreSQL do not read the memory limit. They take memory as data " +
			"arrives, up to maxmemory, -m or shared_buffers, so the kill can come days after the start. " +
			"Before the kill, a server can stall while the kernel evicts its code to make room.",
	},
	{
		Name: MemoryBudget, Severity: Warning, Lab: "runtimes", Commands: bySettings,
		Summary: "What a container or a pod may use adds up to more than its memory limit",
		Help: "The sum has each heap times its processes, direct memory, caches, tmpfs and shared memory, and " +
			"an allowance for what each runtime keeps outside its heap. Nothing happens until these fill at " +
			"the same time. Node's default heap is at least 256 MiB, whatever the limit is. The allowance is " +
			"that of a very small program, so use size to measure yours.",
	},
	{
		Name: HeapAboveRequest, Severity: Warning, Lab: "k8s-eviction", Commands: byExplain,
		Summary: "A container has no memory limit, and its heap or cache is larger than its request",
		Help: "The scheduler places pods by their requests, so it packs more onto the node than fits. When the " +
			"node runs short, the kubelet first evicts the pods that use more than they requested.",
	},
	{
		Name: CacheUnbounded, Severity: Warning, Lab: "runtimes", Commands: bySettings,
		Summary: "Redis or Valkey has a memory limit and no maxmemory",
		Help: "Without maxmemory, the server never evicts a key or refuses a write, and the kernel kills it " +
			"when its data reaches the limit.",
	},
	{
		Name: RuntimeRefuses, Severity: Error, Lab: "runtimes", Commands: bySettings,
		Summary: "A runtime or a server will not start with its flags",
		Help: "The JVM takes only whole numbers with k, m, g or t as sizes, and refuses an initial heap above " +
			"the maximum. Java 8 needs a decimal point in a percentage. Node takes a plain number of MiB " +
			"after an equals sign.",
	},
	{
		Name: GoMemLimitUnreadable, Severity: Error, Lab: "k8s-mistakes", Commands: byGoSettings,
		Summary: "Go cannot parse GOMEMLIMIT",
		Help: "Go takes a whole number with B, KiB, MiB, GiB or TiB. It crashes at the start on anything else, " +
			"including Kubernetes' 400Mi and Docker's 400m.",
	},
	{
		Name: GoMemLimitHigh, Severity: Warning, Lab: "k8s-mistakes", Commands: bySettings,
		Summary: "GOMEMLIMIT is above 92% of the memory limit",
		Help: "GOMEMLIMIT is a soft limit, and does not cover all that the kernel charges. Go's guide to its " +
			"collector asks for 5 to 10% of room.",
	},
	{
		Name: GoMemLimitLow, Severity: Warning, Lab: "gc-thrash", Commands: byGoSettings,
		Summary: "GOMEMLIMIT is under 1 MiB",
		Help: "A number without a unit is bytes. Go then collects garbage without pause, and the program slows " +
			"down many times over. This often comes from the downward API with a divisor.",
	},
	{
		Name: GoMemLimitUnset, Severity: Warning, Lab: "gomemlimit", Commands: byCheckImage,
		Summary: "A Go program has a memory limit and no GOMEMLIMIT",
		Help: "Go does not read the memory limit, and by default lets its heap grow to twice the live data. If " +
			"the program calls debug.SetMemoryLimit itself, ignore this rule.",
	},
	{
		Name: GoMaxProcsHigh, Severity: Warning, Lab: "throttle", Commands: byGoSettings,
		Summary: "GOMAXPROCS is set above what Go would choose for the CPU limit",
		Help: "The variable wins over the limit. More busy threads than the limit allows use up the quota early " +
			"in each period, and then all wait. Go itself chooses the limit, rounded up, and at least 2.",
	},
	{
		Name: GoIgnoresCPULimit, Severity: Warning, Lab: "gomaxprocs", Commands: byGoSettings,
		Summary: "A Go program counts the machine's CPUs, and not its limit",
		Help: "Go reads the CPU limit from 1.25, and only if the go line of the main module is 1.25 or more, " +
			"and GODEBUG does not have containermaxprocs=0.",
	},
	{
		Name: Go125OnV1, Severity: Warning, Lab: "gomaxprocs", Commands: []string{"explain", "check-go"},
		Summary: "Go 1.25 misses the CPU limit on cgroup v1",
		Help: "In the host's cgroup namespace, which is the default on v1, Go 1.25 looks for its cgroup at the " +
			"wrong path (golang/go#76390). explain cannot see which Go built a program. It applies the rule " +
			"under --cgroup v1, or without --cgroup if the container sets a variable of the Go runtime.",
	},
	{
		Name: JVMIgnoresLimits, Severity: Warning, Lab: "runtimes", Commands: bySettings,
		Summary: "A JVM counts more CPUs, or more memory, than its limits allow",
		Help: "With -XX:-UseContainerSupport, a JVM sizes its heap and its threads for the whole machine. So " +
			"does one that is too old for the host's cgroup version. -XX:ActiveProcessorCount replaces the " +
			"CPU limit.",
	},
	{
		Name: TooManyWorkers, Severity: Warning, Lab: "throttle", Commands: bySettings,
		Summary: "More workers are configured or seen than the CPU limit, rounded up",
		Help: "When they are all busy, they use up the quota early in each period and then all wait, which adds " +
			"that wait to every request in flight. If your workers mostly wait for I/O, ignore this rule.",
	},
	{
		Name: CountsHostCPUs, Severity: Advice, Lab: "runtimes", Commands: byCheckImage,
		Summary: "Node or Python reports the machine's CPUs, and not the limit",
		Help: "That matters only to code which sizes a pool by it. Python's cpu_count never follows a limit, " +
			"but from 3.13 PYTHON_CPU_COUNT replaces it. Node's availableParallelism never follows a limit on " +
			"cgroup v1. On v2 it does from Node 22.12, and follows one below 1 CPU only with libuv 1.52.",
	},
	{
		Name: DirectMemory, Severity: Advice, Lab: "runtimes", Commands: bySettings,
		Summary: "A JVM's direct buffers have no limit of their own that fits",
		Help: "Direct buffers are outside the heap, and by default may take as much again. Netty, gRPC and NIO " +
			"use them. With -XX:MaxDirectMemorySize the program gets an OutOfMemoryError in place of an OOM " +
			"kill, and the budget counts them.",
	},
	{
		Name: SerialCollector, Severity: Advice, Lab: "runtimes", Commands: bySettings,
		Summary: "A JVM chooses the Serial collector because of its limits",
		Help: "With fewer than 2 CPUs or less than 1792 MiB, a JVM does not take the machine for a server, and " +
			"chooses Serial in place of G1. That uses the least memory, and stops the program for each whole " +
			"collection.",
	},
	{
		Name: NotChecked, Severity: Advice, Lab: "runtimes",
		Commands: []string{"explain", "check-image", "size", "watch"},
		Summary:  "Something that decides the answer could not be read",
		Help: "It is no sign of trouble, and no sign that there is none. explain does not see inside an image, " +
			"a Secret or a configuration file. check-image runs the image, and size measures what it needs " +
			"under load.",
	},
}
