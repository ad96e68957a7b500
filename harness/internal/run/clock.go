package run

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// A Clock is the time of one run of a case, and what happened in it.
type Clock struct {
	epoch time.Time
	// changes has a value whenever something was observed since it was last read.
	changes chan struct{}

	mu     sync.Mutex
	events []result.Event

	listening sync.Mutex
	listener  func()
}

// NewClock returns a Clock that starts now.
func NewClock() *Clock { return &Clock{epoch: time.Now(), changes: make(chan struct{}, 1)} }

// Now returns the time since the run began.
func (c *Clock) Now() time.Duration { return time.Since(c.epoch) }

// Changed says that something was observed which a step may be waiting for.
func (c *Clock) Changed() {
	select {
	case c.changes <- struct{}{}:
	default:
	}
}

// Measured says that there is a new reading or report. Unlike a change, each one
// reaches the listener before the next, so no condition can miss it.
func (c *Clock) Measured() {
	c.listening.Lock()
	defer c.listening.Unlock()
	if c.listener != nil {
		c.listener()
	}
}

// listen has Measured call listener, until stop is called.
func (c *Clock) listen(listener func()) (stop func()) {
	set := func(to func()) {
		c.listening.Lock()
		defer c.listening.Unlock()
		c.listener = to
	}
	set(listener)
	return func() { set(nil) }
}

// Note records something that has just happened.
func (c *Clock) Note(text string) {
	c.add(result.Event{AtMS: milliseconds(c.Now()).Float(), Text: text})
}

// Shift records that a subject has come into a state, or out of any.
func (c *Clock) Shift(subject, state, text string) {
	c.add(result.Event{AtMS: milliseconds(c.Now()).Float(), Text: text, Subject: subject, State: state})
}

func (c *Clock) add(event result.Event) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.events = append(c.events, event)
}

func (c *Clock) timeline() []result.Event {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.SortedStableFunc(slices.Values(c.events), func(a, b result.Event) int { return cmp.Compare(a.AtMS, b.AtMS) })
}
