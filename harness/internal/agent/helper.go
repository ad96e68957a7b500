package agent

// Writable lists the cgroup files that a lab may write. Each only sets a limit or
// a weight of its own cgroup; none moves a process or names a program.
var Writable = []string{
	"cpu.idle", "cpu.max", "cpu.max.burst", "cpu.uclamp.max", "cpu.uclamp.min", "cpu.weight", "cpu.weight.nice", "io.weight", "pids.max",
	"memory.high", "memory.low", "memory.max", "memory.min", "memory.oom.group", "memory.swap.high", "memory.swap.max", "memory.zswap.max",
	"cpu.cfs_burst_us", "cpu.cfs_period_us", "cpu.cfs_quota_us", "cpu.shares",
	"memory.limit_in_bytes", "memory.memsw.limit_in_bytes", "memory.soft_limit_in_bytes", "memory.swappiness",
}

// An Order asks the helper to act on one cgroup, as a line of JSON. It makes a
// parent that it does not know, sets the resources, writes and then reads.
type Order struct {
	// Parent is the path to one of the case's parents. Without it, the cgroup is
	// that of the container with this ID and first process.
	Parent    []string
	Container string
	Pid       int

	Resources *Resources
	Write     map[string]string
	Read      []string
}

// Resources are limits in the terms of the OCI runtime spec. Zero changes nothing.
type Resources struct {
	Memory, MemorySwap, MemoryReservation int64
	CPUQuota, CPUPeriod, CPUShares        int64
	Cpuset                                string
	Pids                                  *int64
}

// A Reply answers an Order.
type Reply struct {
	// Name is what an engine calls the parent in --cgroup-parent.
	Name  string
	Files map[string]string

	// Absent names a file that this host does not have, Refusal is the kernel's
	// answer to a value, and Failure is anything else that went wrong.
	Absent, Refusal, Failure string
}
