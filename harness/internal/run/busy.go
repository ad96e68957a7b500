package run

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent"
	"github.com/cgrouplab/cgrouplab/harness/internal/vm"
)

// A host is too busy for a measure of CPU time when other work took more than
// half a CPU and less than a whole one stood idle, so that a thread which woke
// may have had to wait. Over a shorter time than minBusyWindow, starting and
// stopping the container is itself most of that other work.
const (
	busyCPUs      = 0.5
	spareCPUs     = 1
	minBusyWindow = time.Second
)

// errBusy says, in CPUs, why a host was too busy. Stolen is a part of others.
type errBusy struct{ others, stolen, idle float64 }

// passing reports that the host was quiet but for its hypervisor, whose other
// guests come and go.
func (e errBusy) passing() bool { return e.others-e.stolen <= busyCPUs }

func (e errBusy) Error() string {
	work := "other work"
	if e.passing() {
		work += ", the hypervisor's included,"
	}
	return fmt.Sprintf("the host was too busy for a measure of CPU time: %s took %.1f CPUs and %.1f stood idle; run it again on a quiet host", work, e.others, e.idle)
}

// watchBeneath begins to watch the machine under a guest, whose own kernel cannot
// see other work there. The function returns an error if that competed with it.
func watchBeneath(guest *vm.Guest) func() error {
	if guest == nil {
		return func() error { return nil }
	}
	times := func() string {
		stat, _ := os.ReadFile("/proc/stat") // without it, nothing seems to compete
		line, _, _ := strings.Cut(string(stat), "\n")
		return line
	}
	start, before, used := time.Now(), times(), guest.CPUTime()
	return func() error {
		return competition(before, times(), time.Since(start), float64((guest.CPUTime() - used).Milliseconds()))
	}
}

// tooBusy returns an error if other work on the host competed with the boxes, in
// the time from the last of their starts to the end of that container. Earlier,
// the engine's starting of the others would count as such work.
func tooBusy(boxes []*box) error {
	var first, last reading
	var from time.Duration
	for _, b := range boxes {
		w := b.watch.Load()
		w.locked(func() {
			if begun := w.offset + w.gauge.first.at; w.gauge.first.phase != "" && begun >= from {
				from, first, last = begun, w.gauge.first, w.gauge.last
			}
		})
	}
	var ownMS float64
	for _, b := range boxes {
		w := b.watch.Load()
		if b.sender != nil {
			ownMS += float64(b.sender.cpu.Milliseconds())
		}
		w.locked(func() {
			ownMS += w.gauge.last.numbers["cpu_ms"].Float() - w.gauge.first.numbers["cpu_ms"].Float() - w.samples.at("cpu_ms", from)
		})
	}
	return competition(first.files[agent.HostCPU], last.files[agent.HostCPU], last.at-first.at, ownMS)
}

// competition judges two copies of the first line of /proc/stat, a window apart.
func competition(before, after string, window time.Duration, ownMS float64) error {
	from, to, windowMS := readHostTimes(before), readHostTimes(after), float64(window.Milliseconds())
	used := errBusy{
		others: (to.busy - from.busy - ownMS) / windowMS,
		stolen: (to.stolen - from.stolen) / windowMS,
		idle:   (to.idle - from.idle) / windowMS,
	}
	if window < minBusyWindow || used.others <= busyCPUs || used.idle >= spareCPUs {
		return nil
	}
	return used
}

// hostTimes are the milliseconds that all CPUs have spent. What a hypervisor has
// stolen counts as busy too.
type hostTimes struct{ busy, stolen, idle float64 }

// readHostTimes reads the first line of /proc/stat; see proc_stat(5).
func readHostTimes(line string) (t hostTimes) {
	const tickMS = 10 // USER_HZ is 100 on every architecture that Go supports
	for i, field := range strings.Fields(line) {
		ticks, _ := strconv.ParseFloat(field, 64) // the label "cpu" counts as 0
		switch ms := ticks * tickMS; {
		case i == 4 || i == 5:
			t.idle += ms
		case i < 8:
			t.busy += ms
		case i == 8:
			t.busy, t.stolen = t.busy+ms, ms
		}
	}
	return t
}
