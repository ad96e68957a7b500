package cgroupread

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/internal/owncgroup"
)

// describeDisk describes the disk of a directory that is a mount point.
func describeDisk(dir string) Disk {
	mounts, _ := os.ReadFile("/proc/self/mountinfo") // without it no disk is found
	disk := findDisk(string(mounts), dir, "/sys")
	group, err := owncgroup.Find()
	if err != nil {
		return disk
	}
	has := func(names ...string) bool {
		for _, name := range names {
			if _, err := os.Stat(group.File(name)); err == nil {
				return true
			}
		}
		return false
	}
	disk.Throttles = has("io.max", "blkio.throttle.write_bps_device")
	// The runtime writes BFQ's file if there is one, so the io.cost controller counts only if there is not. On v1 the
	// engines discard a weight unless there is the file of CFQ, which Linux 5.0 removed.
	costs, _ := os.ReadFile("/sys/fs/cgroup/io.cost.qos")
	switch {
	case has("io.bfq.weight"):
		disk.Weights = disk.Scheduler == "bfq"
	case has("io.weight"):
		disk.Weights = strings.Contains("\n"+string(costs), "\n"+disk.Number+" enable=1")
	case has("blkio.weight"):
		disk.Weights = disk.Scheduler == "cfq"
	}
	return disk
}

var (
	deviceName      = regexp.MustCompile(`(?m)^DEVNAME=(.+)$`)
	activeScheduler = regexp.MustCompile(`\[(.+)\]`)
)

// findDisk follows a mount to its device in sysfs, and a partition to its disk, since only a whole disk takes a limit.
func findDisk(mounts, dir, sysfs string) Disk {
	var disk Disk
	var candidates []string
	if mount := topMount(mounts, dir); mount != nil {
		// Btrfs has a number of its own, so there only the mount's source names the device.
		disk.FileSystem = mount.FSType
		candidates = []string{fmt.Sprintf("%s/dev/block/%d:%d", sysfs, mount.Major, mount.Minor)}
		if source, isDevice := strings.CutPrefix(mount.Source, "/dev/"); isDevice {
			candidates = append(candidates, path.Join(sysfs, "class/block", source))
			candidates = append(candidates, mappedDevice(sysfs, source)...)
		}
	}
	for _, candidate := range candidates {
		device, err := filepath.EvalSymlinks(candidate)
		if err != nil {
			continue
		}
		if readText(device, "partition") != "" {
			device = path.Dir(device)
		}
		if name := deviceName.FindStringSubmatch(readText(device, "uevent")); name != nil {
			disk.Path, disk.Number, disk.Scheduler = "/dev/"+name[1], readText(device, "dev"), "none"
			if m := activeScheduler.FindStringSubmatch(readText(device, "queue/scheduler")); m != nil {
				disk.Scheduler = m[1]
			}
			break
		}
	}
	return disk
}

// mappedDevice returns the directory in sysfs of a source such as mapper/root, if it has one.
func mappedDevice(sysfs, source string) []string {
	all, _ := filepath.Glob(path.Join(sysfs, "class/block/dm-*")) // Glob fails only for a bad pattern
	return slices.DeleteFunc(all, func(device string) bool { return "mapper/"+readText(device, "dm/name") != source })
}

// readText returns the text of a file, or "" if there is none.
func readText(dir, name string) string {
	text, _ := os.ReadFile(path.Join(dir, name))
	return strings.TrimSpace(string(text))
}
