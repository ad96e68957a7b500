package hostcgroups

import (
	"fmt"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent/cgroupread"
	"github.com/cgrouplab/cgrouplab/harness/internal/limits"
)

// NeedsDisk reports whether limits depend on what Reader.Disk finds.
func NeedsDisk(l limits.Limits) bool {
	return l.HasDeviceRates() || l.BlkioWeight != 0 || l.NamesNoDisk()
}

// WhyUnenforced says why a host with this disk would not enforce some limits, or returns "" if it would. An engine
// accepts them there, at most with a warning.
func WhyUnenforced(l limits.Limits, disk cgroupread.Disk) string {
	switch {
	case l.HasDeviceRates() && !disk.Throttles:
		return "containers on this host do not get the io controller, so a disk's rate cannot be limited; a rootless " +
			"engine needs io in Delegate= for user@.service, or use --host vm:v2"
	case disk.Path == "" && (l.NamesNoDisk() || l.BlkioWeight != 0):
		return fmt.Sprintf("containers' files are on %s here, which has no single disk to limit; name a device, "+
			"or use --host vm:v2", disk.FileSystem)
	case l.BlkioWeight != 0 && !disk.Weights:
		return fmt.Sprintf("blkio-weight has no effect on %s, whose I/O scheduler is %s; it needs cgroup v2, the io "+
			"controller and the bfq scheduler", disk.Path, disk.Scheduler)
	}
	return ""
}
