//go:build linux

package main

import (
	"strconv"
	"syscall"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent"
	"github.com/cgrouplab/cgrouplab/harness/internal/agent/nofile"
)

// sendProcessLimits reports the limits that the workload starts with and that are not in its cgroup.
func sendProcessLimits(out *frameWriter) {
	send := func(name string, n uint64) { out.send(agent.Info, name, strconv.AppendUint(nil, n, 10)) }
	var shm syscall.Statfs_t
	if syscall.Statfs("/dev/shm", &shm) == nil && shm.Blocks > 0 {
		send(agent.InfoShmSize, shm.Blocks*uint64(shm.Bsize))
	}
	// Go gives a child the limit that it was started with.
	if nofile.AtStart != nil {
		send(agent.InfoNofile, nofile.AtStart.Soft)
		send(agent.InfoNofileHard, nofile.AtStart.Hard)
	}
}
