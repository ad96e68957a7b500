package finding

// The rules about a container that is running, or has been.
const (
	OOMKilled            Name = "oom-killed"
	ChildOOMKilled       Name = "child-oom-killed"
	StoppedAtMemoryLimit Name = "stopped-at-memory-limit"
	MemoryNearLimit      Name = "memory-near-limit"
	ParentNearLimit      Name = "parent-near-limit"
	Thrashing            Name = "thrashing"
	AboveMemoryHigh      Name = "above-memory-high"
	ShmFull              Name = "shm-full"
	PidsNearLimit        Name = "pids-near-limit"
	Throttled            Name = "throttled"
	ThrottledAtLowUse    Name = "throttled-at-low-use"
	MoreThreadsThanQuota Name = "more-threads-than-quota"
	ParentQuota          Name = "parent-quota"
	DiskLimit            Name = "disk-limit"
	MemoryPressure       Name = "memory-pressure"
	MemoryGrowing        Name = "memory-growing"
	MemoryReclaimable    Name = "memory-reclaimable"
	MemoryKernel         Name = "memory-kernel"
	Updated              Name = "updated"
	Paused               Name = "paused"
	Restarts             Name = "restarts"
	Restarted            Name = "restarted"
	Ended                Name = "ended"
	NotStarted           Name = "not-started"
)

var watchRules = []Rule{
	{
		Name: OOMKilled, Severity: Error, Lab: "oom", Commands: byWatch,
		Summary: "The kernel has OOM-killed the container, now or before a restart",
		Help: "A restart gives it a new cgroup, whose counters begin at 0. The kills are therefore counted from " +
			"events and the kernel's log, as cgrouplab why does.",
	},
	{
		Name: ChildOOMKilled, Severity: Error, Lab: "oom", Commands: byWatch,
		Summary: "The kernel has OOM-killed a process in the container since its start",
		Help: "If the victim is not the first process, the container keeps running, and no restart or exit code " +
			"shows it.",
	},
	{
		Name: StoppedAtMemoryLimit, Severity: Error, Lab: "oom", Commands: byWatch,
		Summary: "The container is out of memory under --oom-kill-disable",
		Help:    "On cgroup v1, the kernel then stops each process that asks for memory, until there is some.",
	},
	{
		Name: MemoryNearLimit, Severity: Warning, Lab: "oom", Commands: byWatch,
		Summary: "It uses at least 90% of its memory limit, without what the kernel can reclaim",
		Help: "File cache and some kernel memory can be reclaimed. Anonymous memory, shared memory and locked " +
			"pages cannot be, without swap.",
	},
	{
		Name: ParentNearLimit, Severity: Warning, Lab: "parent-quota", Commands: byWatch,
		Summary: "A cgroup above it uses at least 90% of its memory limit, without what the kernel can reclaim",
		Help: "The containers under one parent, such as those of a pod, share its limit. When it is reached, " +
			"the kernel kills the largest process of any of them.",
	},
	{
		Name: Thrashing, Severity: Warning, Lab: "page-cache", Commands: byWatch,
		Summary: "At its memory limit, it reads again the files that the kernel has just dropped",
		Help: "The cache is reclaimable, but the program needs it, so it slows down and is not killed. The rule " +
			"applies if it reads back 5% of its limit in a second, or if it reads some back and waits for " +
			"memory 10% of the time.",
	},
	{
		Name: AboveMemoryHigh, Severity: Warning, Lab: "memory-high", Commands: byWatch,
		Summary: "memory.high holds it back",
		Help: "Above memory.high the kernel never kills. It makes each allocation reclaim and sleep, which can " +
			"all but stop a program. The rule applies if it is above that limit, or has reached it in the " +
			"window and waited for memory 10% of the time.",
	},
	{
		Name: ShmFull, Severity: Warning, Lab: "shm", Commands: byWatch,
		Summary: "Its /dev/shm is at least 90% full",
		Help:    "A write to a full /dev/shm fails, and touching a mapped page of it ends the program with SIGBUS.",
	},
	{
		Name: PidsNearLimit, Severity: Warning, Lab: "pids", Commands: byWatch,
		Summary: "It has at least 90% of its limit on processes, or a fork has been denied",
		Help:    "Threads and zombies count too. Go and the JVM crash if they cannot start a thread.",
	},
	{
		Name: Throttled, Severity: Warning, Lab: "throttle", Commands: byWatch,
		Summary: "It was throttled in at least 5% of its periods, and in at least two",
		Help: "A CPU limit is a quota for each period. A container that has used it up waits for the next " +
			"period.",
	},
	{
		Name: ThrottledAtLowUse, Severity: Warning, Lab: "latency", Commands: byWatch,
		Summary: "It was throttled while it used at most half of its CPU limit on average",
		Help: "Its work comes in bursts that use up the quota of one period. A dashboard of average use does " +
			"not show that.",
	},
	{
		Name: MoreThreadsThanQuota, Severity: Warning, Lab: "throttle", Commands: byWatch,
		Summary: "In a throttled period, more threads wanted to run than the limit, rounded up",
		Help: "They use up the quota early in the period, and then all wait. The number is estimated from the " +
			"throttled time, so it is at most the host's CPUs. On cgroup v2, the rule does not apply if pressure " +
			"shows that the other threads only woke for a moment.",
	},
	{
		Name: ParentQuota, Severity: Warning, Lab: "parent-quota", Commands: byWatch,
		Summary: "The CPU quota of a cgroup above it holds it back",
		Help: "The container's own count of throttled periods does not show that, and its siblings may be what " +
			"uses the quota.",
	},
	{
		Name: DiskLimit, Severity: Warning, Lab: "disk-limit", Commands: byWatch,
		Summary: "It used at least 90% of a limit on one disk's rate",
		Help: "Each disk is compared with its own limit. cgroup v1 neither counts nor limits ordinary buffered " +
			"writes.",
	},
	{
		Name: MemoryPressure, Severity: Advice, Lab: "swap", Commands: byWatch,
		Summary: "It waited for memory at least 10% of the time, for another reason",
		Help:    "It may be swapping, or the machine may be short of memory. Only cgroup v2 measures this.",
	},
	{
		Name: MemoryGrowing, Severity: Advice, Lab: "oom", Commands: byWatch,
		Summary: "Its anonymous memory rose throughout the window, fast enough to reach its limit in 10 minutes",
		Help: "That may be a leak. It may also be a cache that is still filling, or garbage that has not been " +
			"collected yet.",
	},
	{
		Name: MemoryReclaimable, Severity: Advice, Lab: "page-cache", Commands: byWatch,
		Summary: "It reaches 90% of its memory limit only with cache",
		Help: "The kernel drops cache before it kills, so any program that reads or writes many files ends up " +
			"here.",
	},
	{
		Name: MemoryKernel, Severity: Advice, Lab: "kernel-memory", Commands: byWatch,
		Summary: "It reaches 90% of its memory limit only with kernel memory",
		Help: "Directory entries and inodes are reclaimable, but neither cgroup v1 nor a kubelet says how much " +
			"of its kernel memory those are.",
	},
	{
		Name: Updated, Severity: Advice, Lab: "live-update", Commands: byWatch,
		Summary: "Its limits were changed during the window",
		Help: "The counters of the window then cover both the old limits and the new, so they are not compared " +
			"with either.",
	},
	{
		Name: Paused, Severity: Advice, Lab: "live-update", Commands: byWatch,
		Summary: "It was paused during the window",
		Help:    "Its counters cannot rise while it is frozen, so a check on one of them ends in error.",
	},
	{
		Name: Restarts, Severity: Advice, Lab: "exit-137", Commands: byWatch,
		Summary: "It has been restarted before",
		Help: "The kernel's counters cover only its latest start, so a check on a total since the start ends in " +
			"error.",
	},
	{
		Name: Restarted, Severity: Advice, Lab: "exit-137", Commands: byWatch,
		Summary: "It was started during the window",
		Help:    "Its counters and its peak were lost with its old cgroup.",
	},
	{
		Name: Ended, Severity: Advice, Lab: "exit-137", Commands: byWatch,
		Summary: "It has ended, or has been removed",
		Help:    "Its cgroup is gone. The finding says what ended it, and cgrouplab why gives the evidence for that.",
	},
	{
		Name: NotStarted, Severity: Advice, Lab: "exit-137", Commands: byWatch,
		Summary: "It has been created and not started",
		Help:    "It has no cgroup yet, so there is nothing to measure.",
	},
}
