package observe

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// A Timeline is the clock of one run of a case, and the events of that run. It also tells a waiting step when there
// is something new to look at.
type Timeline struct {
	start   time.Time
	changed chan struct{}

	mu     sync.Mutex
	events []result.Event
	// firstLoad is when the first load step began, or 0.
	firstLoad time.Duration

	listenerMu sync.Mutex
	listener   func()
}

// NewTimeline returns a Timeline that starts now.
func NewTimeline() *Timeline { return &Timeline{start: time.Now(), changed: make(chan struct{}, 1)} }

// Now returns the time since the run began.
func (t *Timeline) Now() time.Duration { return time.Since(t.start) }

// Changed receives a value if anything has been observed since the last one was received.
func (t *Timeline) Changed() <-chan struct{} { return t.changed }

// NotifyChange says that something was observed. Several changes may be reported as one.
func (t *Timeline) NotifyChange() {
	select {
	case t.changed <- struct{}{}:
	default:
	}
}

// NotifySample says that there is a new sample or report. It returns only when the listener has seen it, so that no
// condition can miss a value.
func (t *Timeline) NotifySample() {
	t.listenerMu.Lock()
	defer t.listenerMu.Unlock()
	if t.listener != nil {
		t.listener()
	}
}

// OnSample sets the listener that NotifySample calls, until stop is called. There is only one at a time.
func (t *Timeline) OnSample(listener func()) (stop func()) {
	t.setListener(listener)
	return func() { t.setListener(nil) }
}

func (t *Timeline) setListener(listener func()) {
	t.listenerMu.Lock()
	defer t.listenerMu.Unlock()
	t.listener = listener
}

// MarkLoad says that a load step is beginning.
func (t *Timeline) MarkLoad() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.firstLoad = cmp.Or(t.firstLoad, t.Now())
}

func (t *Timeline) firstLoadAt() time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.firstLoad
}

// Event records something that has just happened.
func (t *Timeline) Event(text string) { t.Transition("", "", text) }

// Transition records that a subject, such as a pod, has entered a state. An empty state means that it has left its
// last one.
func (t *Timeline) Transition(subject, state, text string) {
	t.Add(result.Event{AtMS: metric.Millis(t.Now()).Float(), Text: text, Subject: subject, State: state})
}

// Add records an event that has its own time.
func (t *Timeline) Add(event result.Event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.events = append(t.events, event)
}

// Events returns the events in order of time.
func (t *Timeline) Events() []result.Event {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.SortedStableFunc(slices.Values(t.events), func(a, b result.Event) int {
		return cmp.Compare(a.AtMS, b.AtMS)
	})
}
