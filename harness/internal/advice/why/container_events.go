package why

import (
	"cmp"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/moby/moby/api/types/events"
	"golang.org/x/sys/unix"

	"github.com/cgrouplab/cgrouplab/harness/internal/host/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// A start is one run of a container, from its engine's events or from its state.
type start struct {
	// at is zero if the event of the start has expired.
	at, endedAt time.Time
	code        int
	hasEnded    bool
	// events holds those from this start until the next. hasEvents says that they include its end.
	events    []engine.Event
	hasEvents bool
	// isFirst says that the events show the container's creation before it.
	isFirst bool
}

func (s start) eventsOf(action events.Action) []engine.Event {
	return slices.DeleteFunc(slices.Clone(s.events), func(e engine.Event) bool { return e.Action != action })
}

// startsIn splits events at each start. Those before the first belong to a start whose own event has expired.
func startsIn(all []engine.Event) []start {
	starts := []start{{}}
	for _, event := range all {
		if event.Action == events.ActionStart {
			isFirst := len(starts) == 1 && len(starts[0].eventsOf(events.ActionCreate)) > 0
			starts = append(starts, start{at: event.At, isFirst: isFirst})
		}
		this := &starts[len(starts)-1]
		this.events = append(this.events, event)
		if event.Action == events.ActionDie && !this.hasEnded {
			this.endedAt, this.code, this.hasEnded, this.hasEvents = event.At, event.ExitCode, true, true
		}
	}
	if len(starts[0].eventsOf(events.ActionCreate)) > 0 || len(starts[0].events) == 0 {
		return starts[1:]
	}
	return starts
}

// starts returns the container's starts that are known, the latest last. Its state was read before its events, so
// events of a later start are left out.
func (c *container) starts() []start {
	starts := startsIn(c.events)
	if c.isRemoved || c.StartedAt.IsZero() {
		return starts
	}
	// The event of a start follows the time in the state, and precedes the next start.
	i := slices.IndexFunc(starts, func(s start) bool { return !s.at.Before(c.StartedAt) })
	switch {
	case i >= 0:
		starts = starts[:i+1]
	case len(starts) == 0 || starts[len(starts)-1].hasEnded && starts[len(starts)-1].endedAt.Before(c.StartedAt):
		starts = append(starts, start{})
	}
	latest := &starts[len(starts)-1]
	latest.at, latest.hasEnded = c.StartedAt, c.Ended
	if c.Ended {
		latest.endedAt, latest.code = cmp.Or(c.FinishedAt, latest.endedAt), c.ExitCode
	}
	// The state of a running container has the time of its previous end, but not the exit code.
	if c.Running && !c.FinishedAt.IsZero() && (len(starts) == 1 || !starts[len(starts)-2].hasEnded) {
		return slices.Insert(starts, len(starts)-1, start{endedAt: c.FinishedAt, code: noCode, hasEnded: true})
	}
	return starts
}

// describeEvents returns the evidence in the events of a start.
func (c *container) describeEvents(s start) []Evidence {
	var evidence []Evidence
	if !s.at.IsZero() {
		evidence = append(evidence, c.evidence(s.at, "it was started"))
	}
	var recent []Evidence
	for _, event := range s.events {
		switch event.Action {
		case events.ActionKill:
			recent = append(recent, c.evidence(event.At, "it was sent %s", signalName(event.Signal)))
		case events.ActionOOM:
			recent = append(recent, c.evidence(event.At, "an OOM event"))
		case events.ActionStop, events.ActionRestart:
			// Docker logs a restart after the start that it leads to.
			if event.Action == events.ActionStop || c.isPodmans() {
				recent = append(recent, c.evidence(event.At, "a %s event", event.Action))
			}
		}
	}
	const most = 6
	evidence = append(evidence, recent[max(len(recent)-most, 0):]...)
	if s.code == noCode {
		return append(evidence, c.evidence(s.endedAt, "it ended, with an exit code that its next start has replaced"))
	}
	return append(evidence, c.evidence(s.endedAt, "it ended with code %d", s.code))
}

func signalName(number int) string {
	return cmp.Or(unix.SignalName(syscall.Signal(number)), "a signal")
}

// requestIn returns the verdict if the events show that someone stopped or killed the container. Otherwise it returns
// the causes that they leave open.
func (c *container) requestIn(e ending, this start, isLatest bool) (*Verdict, []Cause) {
	var signals []engine.Event
	wasStopped := false
	for _, event := range this.events {
		// A signal can be logged a moment after the end that it causes.
		if event.Action == events.ActionKill && event.At.Sub(e.at) < time.Second {
			signals = append(signals, event)
		}
		wasStopped = wasStopped || event.Action == events.ActionStop && event.At.Sub(e.at).Abs() < justBefore
	}
	mayBeStopped := false
	if c.isPodmans() && !wasStopped && signals == nil {
		wasStopped, mayBeStopped = c.lostStop(this, isLatest)
	}
	var last engine.Event
	if signals != nil {
		last = signals[len(signals)-1]
	}
	isSIGKILL, isRecent := e.code == result.ExitKilled, signals != nil && e.at.Sub(last.At) < justBefore
	sentSIGKILL := isRecent && last.Signal == int(syscall.SIGKILL)
	// podman logs a stop, but none of the signals that it sends for it.
	wasStopped = wasStopped && (signals != nil || c.isPodmans())
	isEndingSignal := sentSignals[128+last.Signal] != "" && last.Signal != int(syscall.SIGHUP)
	switch {
	case wasStopped && isSIGKILL && c.isPodmans():
		return new(e.verdict(StopTimeout, "The engine killed %s%s, because it was asked to stop and did not in time.")),
			nil
	case wasStopped && isSIGKILL && sentSIGKILL && len(signals) > 1:
		grace := last.At.Sub(signals[len(signals)-2].At).Round(time.Second)
		return new(e.verdict(StopTimeout, "The engine killed %s%s, because it had not stopped %s after %s.",
			describeSeconds(grace), signalName(signals[len(signals)-2].Signal))), nil
	case wasStopped && (!isSIGKILL || sentSIGKILL):
		return new(e.verdict(Stopped, "%s was stopped through the engine%s, and exited with code %d.", e.code)), nil
	case isRecent && (e.code == 128+last.Signal || c.isPodmans() || isEndingSignal && !isSIGKILL):
		return new(e.verdict(Killed, "Someone killed %s%s, by sending %s through the engine.",
			signalName(last.Signal))), nil
	case signals != nil && !isSIGKILL && (isEndingSignal || c.isPodmans()) && e.at.Sub(last.At) < 10*time.Minute:
		return nil, []Cause{Killed} // it may have been shutting down since
	case signals != nil && !isSIGKILL && e.at.Sub(last.At) < time.Second:
		return nil, []Cause{Killed} // Go exits with 2 on SIGHUP, where another program reloads its configuration
	case mayBeStopped && isSIGKILL:
		return nil, []Cause{StopTimeout}
	case mayBeStopped:
		return nil, []Cause{Stopped}
	}
	return nil, nil
}

// lostStop looks for a stop of which podman has no event. It logs none if its monitor sees the end first; see
// stopInternal in libpod/container_internal.go.
func (c *container) lostStop(this start, isLatest bool) (wasStopped, mayBeStopped bool) {
	position := func(action events.Action) int {
		return slices.IndexFunc(this.events, func(e engine.Event) bool { return e.Action == action })
	}
	switch restart := position(events.ActionRestart); {
	case restart >= 0: // a restart policy acts after the end, and podman restart before it
		return restart < position(events.ActionDie), false
	case isLatest && c.stoppedByUser != nil:
		return *c.stoppedByUser, false
	}
	// In podman 4, its monitor cleans up after every end, and a stop does so again.
	return false, c.info.ReportsOOMKills() || len(this.eventsOf("cleanup")) != 1
}

func describeSeconds(d time.Duration) string { return fmt.Sprintf("%.0f s", d.Seconds()) }
