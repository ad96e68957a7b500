package host

import (
	"fmt"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
)

// UnmetReason says why a host cannot show a case's effect and what would, or returns
// "" if it can.
func UnmetReason(c *lab.Case, info engine.Info) string {
	if reason := unmetNeed(c.Needs, info); reason != "" {
		return reason
	}
	h := info.Host
	// Cases that are compared are skipped together.
	var controllers []string
	needsHelper := false
	for _, member := range c.CompareGroup {
		controllers, needsHelper = append(controllers, member.Controllers()...), needsHelper || member.NeedsHelper()
	}
	if h.Rootless && needsHelper {
		return "parents and cgroup-conf write to the host's cgroups, which a rootless engine may not; run it as " +
			"root, or use --host vm:v2"
	}
	// A rootless engine that cannot ask systemd for a cgroup ignores all limits.
	// That is worth running only for a case that asks for just this setup.
	ignoresLimits := h.Rootless && (h.Driver != "systemd" || h.Cgroup == cgroup.V1)
	if ignoresLimits && c.Needs.Rootless != nil && (c.Needs.Driver == h.Driver || c.Needs.Cgroup == cgroup.V1) {
		return ""
	}
	if ignoresLimits {
		return fmt.Sprintf("rootless %s gives a container no cgroup of its own without cgroup v2 and the systemd "+
			"driver; run it as root, or use --host vm:v2", h.Engine)
	}
	switch controller, lacking := info.MissingController(controllers); {
	case !lacking:
		return ""
	case h.Rootless:
		return fmt.Sprintf("the %s controller is not delegated to this user; add it to Delegate= in a drop-in for "+
			"user@.service and log in again", controller)
	default:
		return fmt.Sprintf("%s cannot use the %s controller on this host; enable it on the kernel's command line, or "+
			"use --host vm:v2", h.Engine, controller)
	}
}

func unmetNeed(n lab.Needs, info engine.Info) string {
	h := info.Host
	runtime, runtimeVersions := n.RuntimeVersions()
	var need, have string
	switch {
	case n.Native && h.Emulated:
		return "needs native timing, and the VM is emulated; run it on a local engine that meets its needs, or where " +
			"VMs get hardware acceleration"
	case n.Engine != "" && n.Engine != h.Engine:
		return fmt.Sprintf("needs %s; use --engine %[1]s", n.Engine)
	case n.Cgroup != "" && n.Cgroup != h.Cgroup:
		need, have = "cgroup "+string(n.Cgroup), string(h.Cgroup)
	case n.MinCPUs > h.CPUs:
		need, have = fmt.Sprint(n.MinCPUs, " CPUs"), fmt.Sprint(h.CPUs)
	case n.Driver != "" && n.Driver != h.Driver:
		need, have = "the "+n.Driver+" driver", h.Driver
	case !n.Kernel.Range().Contains(h.Kernel):
		need, have = "Linux "+string(n.Kernel), h.Kernel
	case n.MGLRU != nil && h.MGLRU == nil:
		need, have = "the multi-gen LRU "+either(*n.MGLRU, "on", "off"), "not said which it is"
	case n.MGLRU != nil && *n.MGLRU != *h.MGLRU:
		need, have = "the multi-gen LRU "+either(*n.MGLRU, "on", "off"), either(*h.MGLRU, "it on", "it off")
	case runtime != "" && (runtime != h.Runtime || !runtimeVersions.Contains(h.RuntimeVersion)):
		need, have = n.Runtime, strings.TrimSuffix(h.Runtime+"@"+h.RuntimeVersion, "@")
	case n.Rootless != nil && *n.Rootless != h.Rootless:
		need = either(*n.Rootless, "a rootless engine", "a root engine")
		have = either(h.Rootless, "a rootless one", "a root one")
	case n.SlowDisk && !info.SlowDisk:
		return "needs a slow disk, which only a VM can have; use --host auto"
	case n.Swap != nil && info.Swap == nil:
		need, have = either(*n.Swap, "swap", "no swap"), "not said if it has any"
	case n.Swap != nil && *n.Swap != *info.Swap:
		need, have = either(*n.Swap, "swap", "no swap"), either(*info.Swap, "some", "none")
	default:
		return ""
	}
	return fmt.Sprintf("needs %s, and the host has %s; --host auto finds or boots one that fits", need, have)
}

func either(b bool, yes, no string) string {
	if b {
		return yes
	}
	return no
}
