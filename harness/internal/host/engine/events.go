package engine

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/moby/moby/api/types/events"
	"github.com/moby/moby/client"
)

// An End is one end of a container, as its engine's events give it.
type End struct {
	// ExitCode is as the engine writes it.
	ExitCode string
	// WasKilled says that someone sent it SIGKILL through the engine just before, and HadOOM that the engine saw an OOM
	// event just before. podman has no OOM events.
	WasKilled, HadOOM bool
}

// justBefore is how long an engine may take to see an end, after the event that caused it.
const justBefore = 2 * time.Second

// Ends returns the ends of a container that the engine still has events for, the latest last. Docker keeps only its
// last 256 events, of all containers together.
func (e *Engine) Ends(ctx context.Context, id string) ([]End, error) {
	ctx, cancel := e.withCallTimeout(ctx)
	defer cancel()
	// An engine waits for a time that is still to come, so this asks by its own clock.
	info, err := e.api.Info(ctx, client.InfoOptions{})
	if err != nil {
		return nil, err
	}
	stream := e.api.Events(ctx, client.EventsListOptions{
		Since: "1", Until: info.Info.SystemTime, Filters: client.Filters{}.Add("container", id),
	})
	var seen []events.Message
	for {
		select {
		case m := <-stream.Messages:
			seen = append(seen, m)
		case err := <-stream.Err:
			if errors.Is(err, io.EOF) {
				return endsIn(seen), nil
			}
			return nil, err
		}
	}
}

func endsIn(messages []events.Message) []End {
	var ends []End
	for _, m := range messages {
		if m.Action != events.ActionDie {
			continue
		}
		// The event of a cause can also be logged a moment after that of the end.
		has := func(action events.Action) bool {
			return slices.ContainsFunc(messages, func(other events.Message) bool {
				before := time.Duration(m.TimeNano - other.TimeNano)
				return other.Action == action && before < justBefore && before > -justBefore/10 &&
					cmp.Or(other.Actor.Attributes["signal"], "9") == "9"
			})
		}
		code := cmp.Or(m.Actor.Attributes["exitCode"], m.Actor.Attributes["containerExitCode"])
		ends = append(ends, End{code, has(events.ActionKill), has(events.ActionOOM)})
	}
	return ends
}
