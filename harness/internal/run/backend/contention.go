package backend

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent/load"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/observe"
)

// A host is too busy for a measure of CPU time if other work took more than maxOtherCPUs while less than minIdleCPUs
// stood idle, since a thread that woke may then have had to wait. Over less than minWindow, starting and stopping the
// container is itself most of that other work, so nothing is concluded.
const (
	maxOtherCPUs = 0.5
	minIdleCPUs  = 1
	minWindow    = time.Second
)

// A host is too busy for a measure of latency if its hypervisor stole more than maxStolenShare of the time, however
// idle the host was otherwise: a request waits for all of the time that is stolen from its CPU, so a few percent decide
// the p99. The kernel counts in ticks of 10 ms, so up to minStolenMS is allowed in a load of any length.
const (
	maxStolenShare = 0.03
	minStolenMS    = 50
)

// A ContentionError says that a host was too busy for a measure of time. Its figures are numbers of CPUs.
type ContentionError struct {
	// Others is what other work took, and Stolen is the part of that which a hypervisor took.
	Others, Stolen, Idle float64
	// Transient says that the host would have been quiet enough without the stolen time, so a retry may succeed.
	Transient bool
	// duringLoad says that the stolen time alone was enough to distort a load's latencies.
	duringLoad bool
}

func (e ContentionError) Error() string {
	if e.duringLoad {
		return fmt.Sprintf("the host was too busy for a measure of latency: its hypervisor took %.2f CPUs during a "+
			"load; run it again on a quiet host", e.Stolen)
	}
	work := "other work"
	if e.Transient {
		work += ", the hypervisor's included,"
	}
	return fmt.Sprintf("the host was too busy for a measure of CPU time: %s took %.1f CPUs and %.1f stood idle; "+
		"run it again on a quiet host", work, e.Others, e.Idle)
}

// IsBusyHost reports whether an error says only that a run's timings cannot be trusted.
func IsBusyHost(err error) bool {
	return errors.As(err, new(ContentionError)) || errors.Is(err, load.ErrFellBehind)
}

// CheckContention returns a ContentionError if the host was too busy in a window, in which the case used ownMS of CPU.
func CheckContention(window observe.HostCPUWindow, ownMS float64) error {
	if window.Length < minWindow {
		return nil
	}
	spent, windowMS := cpuTimesIn(window), float64(window.Length.Milliseconds())
	e := ContentionError{
		Others: (spent.busy - ownMS) / windowMS, Stolen: spent.stolen / windowMS, Idle: spent.idle / windowMS,
	}
	if e.Others <= maxOtherCPUs || e.Idle >= minIdleCPUs {
		return nil
	}
	e.Transient = e.Others-e.Stolen <= maxOtherCPUs
	return e
}

// CheckStolenTime returns a ContentionError if a hypervisor stole enough time during a load to distort its latencies.
func CheckStolenTime(window observe.HostCPUWindow) error {
	spent, windowMS := cpuTimesIn(window), float64(window.Length.Milliseconds())
	// With several CPUs at work, a request meets only the time that is stolen from its own.
	if spent.stolen <= max(minStolenMS, maxStolenShare*max(windowMS, spent.busy)) {
		return nil
	}
	return ContentionError{Stolen: spent.stolen / windowMS, Transient: true, duringLoad: true}
}

// cpuTimes are the milliseconds that all CPUs have spent. Stolen time is also counted as busy.
type cpuTimes struct{ busy, stolen, idle float64 }

func cpuTimesIn(window observe.HostCPUWindow) cpuTimes {
	before, after := parseCPUTimes(window.Before), parseCPUTimes(window.After)
	return cpuTimes{after.busy - before.busy, after.stolen - before.stolen, after.idle - before.idle}
}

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
