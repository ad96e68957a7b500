//go:build go1.22

package owncgroup

import (
	"os"
	"path"
	"path/filepath"
	"strings"
)

// StackedDisksFile is the name under which the answer of StackedDisks travels with a cgroup's files.
const StackedDisksFile = "host.stacked_disks"

// StackedDisks lists the block devices that pass their I/O on to others, as under LVM or RAID. Each line has the number
// of such a device, and then that of one disk below it.
func StackedDisks() string {
	links, _ := filepath.Glob("/sys/dev/block/*/slaves/*") // Glob fails only for a bad pattern
	var lines strings.Builder
	for _, link := range links {
		file := link + "/dev"
		if _, err := os.Stat(link + "/partition"); err == nil {
			file = link + "/../dev" // a cgroup counts by whole disks
		}
		if lower, err := os.ReadFile(file); err == nil {
			lines.WriteString(path.Base(path.Dir(path.Dir(link))) + " " + string(lower))
		}
	}
	return lines.String()
}
