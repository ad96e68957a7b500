//go:build go1.22

// Catcg prints the limit files of its own cgroup.
package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/cgrouplab/cgrouplab/images/internal/workload"
	"github.com/cgrouplab/cgrouplab/internal/owncgroup"
)

var limitFiles = map[string][]string{
	"v1": {
		"memory.limit_in_bytes", "memory.memsw.limit_in_bytes", "memory.soft_limit_in_bytes",
		"cpu.cfs_quota_us", "cpu.cfs_period_us", "cpu.shares", "cpuset.cpus", "pids.max",
	},
	"v2": {
		"memory.max", "memory.swap.max", "memory.low", "memory.high",
		"cpu.max", "cpu.weight", "cpuset.cpus.effective", "pids.max",
	},
}

func main() {
	workload.Start("catcg prints the limit files of its own cgroup.")
	group, err := owncgroup.Find()
	workload.Must(err)

	fmt.Printf("cgroup %s, %s namespace\n", group.Version(), group.Namespace())
	for _, name := range limitFiles[group.Version()] {
		content, err := os.ReadFile(group.File(name))
		if os.IsNotExist(err) {
			content, err = []byte("(no such file)"), nil
		}
		workload.Must(err)
		fmt.Printf("%-28s %s\n", name, strings.TrimSpace(string(content)))
	}
}
