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

	listening sync.Mutex
	listener  func()
}

func newClock() *clock { return &clock{epoch: time.Now(), changes: make(chan struct{}, 1)} }

func (c *clock) now() time.Duration { return time.Since(c.epoch) }

func (c *clock) changed() {
	select {
	case c.changes <- struct{}{}:
	default:
	}
}

// measured says that there is a new reading or report. Unlike a change, each one
// reaches the listener before the next, so no condition can miss it.
func (c *clock) measured() {
	c.listening.Lock()
	defer c.listening.Unlock()
	if c.listener != nil {
		c.listener()
	}
}

// listen has measured call listener, until stop is called.
func (c *clock) listen(listener func()) (stop func()) {
	set := func(to func()) {
		c.listening.Lock()
		defer c.listening.Unlock()
		c.listener = to
	}
	set(listener)
	return func() { set(nil) }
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
