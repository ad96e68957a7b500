package container

import (
	"os"
	"strings"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/host/vm"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/backend"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/observe"
)

// engineMSPerCommand is about the CPU time that an engine takes to start and end the container of a load command. That
// is the case's own work, but it is in none of the case's cgroups.
const engineMSPerCommand = 500

// checkContention returns an error if other work on the host competed with the containers. It measures only while the
// container that started last was running. Any earlier, the engine's work to start containers would count as well.
func checkContention(containers []*container, commands []loadCommand) error {
	var window observe.HostCPUWindow
	for _, c := range containers {
		if w, sampled := c.observer.HostCPU(); sampled && w.Start >= window.Start {
			window = w
		}
	}
	var ownMS float64
	for _, c := range containers {
		ownMS += c.observer.CPUMillisSince(window.Start)
		if c.loadgen != nil {
			ownMS += float64(c.loadgen.CPUTime().Milliseconds())
		}
	}
	for _, command := range commands {
		if command.startedAt >= window.Start && command.startedAt < window.Start+window.Length {
			ownMS += command.observer.Values()[metric.CPUMS].Float() + engineMSPerCommand
		}
	}
	return backend.CheckContention(window, ownMS)
}

// monitorVMHost starts to measure the machine that runs a VM, since the VM's own kernel cannot see other work there.
// The function that it returns gives an error if such work has competed with the VM since then.
func monitorVMHost(machine *vm.VM) func() error {
	if machine == nil {
		return func() error { return nil }
	}
	start, before, usedBefore := time.Now(), readProcStat(), machine.CPUTime()
	return func() error {
		window := observe.HostCPUWindow{Length: time.Since(start), Before: before, After: readProcStat()}
		return backend.CheckContention(window, float64((machine.CPUTime() - usedBefore).Milliseconds()))
	}
}

// readProcStat returns the first line of /proc/stat. Where there is no such file, no contention is ever found.
func readProcStat() string {
	stat, _ := os.ReadFile("/proc/stat")
	line, _, _ := strings.Cut(string(stat), "\n")
	return line
}
