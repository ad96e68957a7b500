// Package cgroupwrite is the protocol between the harness and the cgroup helper, which writes a case's own cgroups.
// Each side writes JSON, one value to a line.
package cgroupwrite

import "github.com/opencontainers/runtime-spec/specs-go"

// A Request asks the cgroup helper to act on one cgroup. The helper creates the cgroup if it is a new parent, sets the
// resources, writes the files in Write, and then reads those in Read.
type Request struct {
	// Parent is the path to one of the case's parents. Without it, the cgroup is that of the container with this ID
	// and first process.
	Parent    []string
	Container string
	Pid       int

	Resources specs.LinuxResources
	Write     map[string]string
	Read      []string
}

// A Response answers a Request.
type Response struct {
	// Name is what an engine calls the parent in --cgroup-parent.
	Name  string
	Files map[string]string
	// MissingFile names a file that this host does not have. Rejection is the kernel's error for a value, and Failure
	// is any other error.
	MissingFile, Rejection, Failure string
}

// Writable lists the cgroup files that a lab may write. Each only sets a limit or
// a weight of its own cgroup; none moves a process or names a program.
var Writable = []string{
	"cpu.idle", "cpu.max", "cpu.max.burst", "cpu.uclamp.max", "cpu.uclamp.min", "cpu.weight", "cpu.weight.nice",
	"io.max", "io.weight", "io.bfq.weight", "io.latency", "pids.max",
	"blkio.weight", "blkio.bfq.weight", "blkio.throttle.read_bps_device", "blkio.throttle.write_bps_device",
	"blkio.throttle.read_iops_device", "blkio.throttle.write_iops_device",
	"memory.high", "memory.low", "memory.max", "memory.min", "memory.oom.group", "memory.swap.high", "memory.swap.max",
	"memory.zswap.max",
	"cpu.cfs_burst_us", "cpu.cfs_period_us", "cpu.cfs_quota_us", "cpu.shares",
	"memory.limit_in_bytes", "memory.memsw.limit_in_bytes", "memory.soft_limit_in_bytes", "memory.swappiness",
}
