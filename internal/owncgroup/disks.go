//go:build go1.22

package owncgroup

import (
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// StackedDisksFile is the name under which the answer of StackedDisks travels with a cgroup's files.
const StackedDisksFile = "host.stacked_disks"

// StackedDisks returns the numbers of the block devices that pass their I/O on to others, as under LVM or RAID, with
// spaces between them. A cgroup's counters hold such I/O once for each device that it goes through.
func StackedDisks() string {
	lower, _ := filepath.Glob("/sys/dev/block/*/slaves/*") // Glob fails only for a bad pattern
	var numbers []string
	for _, link := range lower {
		numbers = append(numbers, path.Base(path.Dir(path.Dir(link))))
	}
	return strings.Join(slices.Compact(numbers), " ")
}
