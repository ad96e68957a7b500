package run

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// A clock is the time of one run of a case, and what happened in it.
type clock struct {
	epoch time.Time
	// changes has a value whenever something was observed since it was last read.
	changes chan struct{}

	mu     sync.Mutex
	events []result.Event
}

func newClock() *clock { return &clock{epoch: time.Now(), changes: make(chan struct{}, 1)} }

func (c *clock) now() time.Duration { return time.Since(c.epoch) }

func (c *clock) changed() {
	select {
	case c.changes <- struct{}{}:
	default:
	}
}

// note records something that has just happened.
func (c *clock) note(text string) {
	c.add(result.Event{AtMS: milliseconds(c.now()).Float(), Text: text})
}

func (c *clock) add(event result.Event) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.events = append(c.events, event)
}

func (c *clock) timeline() []result.Event {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.SortedStableFunc(slices.Values(c.events), func(a, b result.Event) int { return cmp.Compare(a.AtMS, b.AtMS) })
}
