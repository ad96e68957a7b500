//go:build go1.22

package main

import (
	"time"

	"github.com/cgrouplab/cgrouplab/images/internal/workload"
)

// minStop is the shortest gap between two readings of the clock that counts as a stop. One batch of work takes a
// fraction of that, even under emulation.
const minStop = 5 * time.Millisecond

// A trace records when one thread was running within a window of time. The kernel does not tell a thread that it was
// stopped, so the thread reads the clock often and looks for gaps.
type trace struct {
	thread   int
	from, to time.Time
	last     time.Time
	spans    [][2]time.Duration
}

// add takes in a reading of the clock. It reports the spans at the first reading after the window.
func (t *trace) add(now time.Time) {
	stopped := now.Sub(t.last) >= minStop
	t.last = now
	switch offset := now.Sub(t.from); {
	case now.Before(t.from):
	case !now.Before(t.to):
		if window := t.to.Sub(t.from); stopped && t.spans != nil {
			// A span without length shows that the last stop lasted to the end of the window.
			t.spans = append(t.spans, [2]time.Duration{window, window})
		}
		for _, span := range t.spans {
			workload.Report("thread %d ran from %.1f to %.1f ms",
				t.thread, span[0].Seconds()*1000, span[1].Seconds()*1000)
		}
		t.spans = nil
	case stopped || t.spans == nil:
		t.spans = append(t.spans, [2]time.Duration{offset, offset})
	default:
		t.spans[len(t.spans)-1][1] = offset
	}
}
