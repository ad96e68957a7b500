package host

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/engine"
)

// addKernelFacts reads from this machine's files what an engine does not report. It does nothing if the engine runs on
// another kernel, as Docker Desktop does.
func addKernelFacts(info *engine.Info, root fs.FS, uid int) {
	read := func(path string) (string, error) {
		data, err := fs.ReadFile(root, strings.TrimPrefix(path, "/"))
		return string(data), err
	}
	h := &info.Host
	if release, _ := read("/proc/sys/kernel/osrelease"); strings.TrimSpace(release) != h.Kernel {
		return
	}
	if swaps, err := read("/proc/swaps"); err == nil && info.Swap == nil {
		info.Swap = new(strings.Count(swaps, "\n") > 1)
	}
	if switches, err := read(cgroup.MGLRUFile); err == nil || errors.Is(err, fs.ErrNotExist) {
		h.MGLRU = new(cgroup.MGLRUEnabled(switches))
	}
	// Rootless podman reports the controllers of its own cgroup, and a desktop terminal's lacks cpu. But its containers
	// get theirs from the user's systemd (containers/podman#22676).
	if h.Engine == engine.Podman && h.Rootless && h.Driver == "systemd" {
		delegated, err := read(fmt.Sprintf("/sys/fs/cgroup/user.slice/user-%d.slice/user@%[1]d.service/"+
			"cgroup.controllers", uid))
		if err == nil {
			info.Controllers = strings.Fields(delegated)
		}
	}
}
