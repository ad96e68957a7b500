//go:build !linux

package cgroupread

import "github.com/moby/sys/mountinfo"

// topMount finds nothing, since only Linux has mountinfo files.
func topMount(_, _ string) *mountinfo.Info { return nil }
