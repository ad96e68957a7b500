package backend

import (
	"errors"
	"testing"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/run/observe"
)

// Each line is what /proc/stat gains in two seconds, in which the case uses one CPU.
func TestContention(t *testing.T) {
	for after, want := range map[string]struct{ busy, transient bool }{
		"cpu 205 0 5 190 0 0 0 0 0 0":    {},                            // the other of two CPUs was idle
		"cpu 390 0 5 5 0 0 0 0 0 0":      {busy: true},                  // it was taken
		"cpu 205 0 5 5 0 0 0 185 0 0":    {busy: true, transient: true}, // it was stolen
		"cpu 310 0 5 85 0 0 0 0 0 0":     {busy: true},                  // over half of it was taken
		"cpu 310 0 5 5 0 0 0 80 0 0":     {busy: true},                  // and the rest was stolen
		"cpu 400 0 0 1200 0 0 0 0 200 0": {},                            // six of eight CPUs were idle
	} {
		window := observe.HostCPUWindow{Length: 2 * time.Second, Before: "cpu  0 0 0 0 0 0 0 0 0 0", After: after}
		got, busy := errors.AsType[ContentionError](CheckContention(window, 2000))
		if busy != want.busy || got.Transient != want.transient {
			t.Errorf("%s: got %#v", after, got)
		}
	}
}

// Each line is what /proc/stat gains during a load of 64 s.
func TestStolenTimeDuringALoad(t *testing.T) {
	for after, busy := range map[string]bool{
		"cpu 1000 0 0 9900 0 0 0 1900 0 0":     true,  // this made a p99 19 ms too high, with a CPU and a half idle
		"cpu 1000 0 0 11786 0 0 0 14 0 0":      false, // and this 1.8 ms
		"cpu 200000 0 0 100000 0 0 0 1900 0 0": false, // spread over 32 busy CPUs
	} {
		window := observe.HostCPUWindow{Length: 64 * time.Second, Before: "cpu  0 0 0 0 0 0 0 0 0 0", After: after}
		if err := CheckStolenTime(window); IsBusyHost(err) != busy {
			t.Errorf("%s: got %v", after, err)
		}
	}
}
