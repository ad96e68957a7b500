package composecase

import (
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/manifest"
)

// memoryCeiling is the memory limit of a dependency that has none, so that it cannot exhaust the host.
const memoryCeiling = "2g"

// memoryAndCPU are the limits that only a dependency keeps.
var memoryAndCPU = strings.Fields("memory memory-swap memory-reservation cpus cpu-period cpu-quota cpu-shares")

func (c *converter) convertLimits() {
	flags := manifest.ServiceFlags(c.service)
	flags["ulimit"] = slices.DeleteFunc(flags["ulimit"], c.leaveOutUlimit)
	taken := []string{"shm-size", "pids-limit", "ulimit", "tmpfs"}
	if c.isDependency {
		taken = slices.Concat(memoryAndCPU, taken)
	}
	if c.isDependency && flags["memory"] == nil {
		flags["memory"], flags["memory-swap"] = []string{memoryCeiling}, []string{memoryCeiling}
		c.leaveOut("It has no memory limit, so it gets one of %s.", memoryCeiling)
	}
	for _, name := range taken {
		if len(flags[name]) > 0 {
			c.container.SetLimit(name, flags[name]...)
		}
	}
}

// leaveOutUlimit reports whether raising a ulimit is a privilege, and then lists it as left out.
func (c *converter) leaveOutUlimit(ulimit string) bool {
	name, _, _ := strings.Cut(ulimit, "=")
	isPrivilege := name == "rtprio" || name == "nice" || name == "memlock"
	if isPrivilege {
		c.leaveOut("The ulimit %s is not set, because raising it is a privilege.", name)
	}
	return isPrivilege
}
