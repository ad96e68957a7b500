package cgroupread

import (
	"strings"

	"github.com/moby/sys/mountinfo"
)

// topMount returns the last mount at a directory in the text of a mountinfo file, or nil.
func topMount(mounts, dir string) *mountinfo.Info {
	found, _ := mountinfo.GetMountsFromReader(strings.NewReader(mounts), func(m *mountinfo.Info) (skip, stop bool) {
		return m.Mountpoint != dir, false
	})
	if len(found) == 0 {
		return nil
	}
	return found[len(found)-1]
}
