package container

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/backend"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/observe"
	"github.com/cgrouplab/cgrouplab/harness/internal/vm"
)

// A host is too busy for a measure of CPU time if other work took more than maxOtherCPUs while less than minIdleCPUs
// stood idle, since a thread that woke may then have had to wait. Over less than minWindow, starting and stopping the
// container is itself most of that other work, so nothing is concluded.
const (
	maxOtherCPUs = 0.5
	minIdleCPUs  = 1
	minWindow    = time.Second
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
	return contentionIn(window, ownMS)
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
		return contentionIn(window, float64((machine.CPUTime() - usedBefore).Milliseconds()))
	}
}

// readProcStat returns the first line of /proc/stat. Where there is no such file, no contention is ever found.
func readProcStat() string {
	stat, _ := os.ReadFile("/proc/stat")
	line, _, _ := strings.Cut(string(stat), "\n")
	return line
}

// contentionIn returns a ContentionError if the host was too busy in a window, in which the case used ownMS of CPU.
func contentionIn(window observe.HostCPUWindow, ownMS float64) error {
	if window.Length < minWindow {
		return nil
	}
	before, after := parseCPUTimes(window.Before), parseCPUTimes(window.After)
	windowMS := float64(window.Length.Milliseconds())
	e := backend.ContentionError{
		Others: (after.busy - before.busy - ownMS) / windowMS,
		Stolen: (after.stolen - before.stolen) / windowMS,
		Idle:   (after.idle - before.idle) / windowMS,
	}
	if e.Others <= maxOtherCPUs || e.Idle >= minIdleCPUs {
		return nil
	}
	e.Transient = e.Others-e.Stolen <= maxOtherCPUs
	return e
}

// cpuTimes are the milliseconds that all CPUs have spent. Stolen time is also counted as busy.
type cpuTimes struct{ busy, stolen, idle float64 }

// parseCPUTimes reads the first line of /proc/stat; see proc_stat(5).
func parseCPUTimes(line string) cpuTimes {
	const tickMS = 10 // USER_HZ is 100 on every architecture that Go supports
	var user, nice, system, idle, iowait, irq, softirq, steal float64
	// A line that is missing or short leaves zeros.
	_, _ = fmt.Sscan(strings.TrimPrefix(line, "cpu"), &user, &nice, &system, &idle, &iowait, &irq, &softirq, &steal)
	return cpuTimes{
		busy:   tickMS * (user + nice + system + irq + softirq + steal),
		stolen: tickMS * steal,
		idle:   tickMS * (idle + iowait),
	}
}
