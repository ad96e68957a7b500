package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/moby/moby/api/types/events"
	"github.com/moby/moby/client"
)

// An Event is something that happened to a container, as its engine recorded it.
type Event struct {
	At     time.Time
	Action events.Action
	// ID, Name and Image are the container's.
	ID, Name, Image string
	// Signal is set for a kill under Docker, and ExitCode for an end.
	Signal, ExitCode int
}

// Events returns the events that the engine still has of the containers with a name or an ID, the latest last. Docker
// keeps only its last 256 events, of all containers together.
func (e *Engine) Events(ctx context.Context, name string) ([]Event, error) {
	ctx, cancel := e.withCallTimeout(ctx)
	defer cancel()
	messages, err := e.driver.pastEvents(ctx, client.Filters{}.Add("container", name).Add("type", "container"))
	var found []Event
	for _, m := range messages {
		attributes := m.Actor.Attributes
		// Docker's filter also matches the start of a name.
		if attributes["name"] != name && !strings.HasPrefix(m.Actor.ID, name) {
			continue
		}
		event := Event{
			At: time.Unix(0, m.TimeNano), Action: m.Action,
			ID: m.Actor.ID, Name: attributes["name"], Image: attributes["image"],
		}
		if m.Action == "died" { // podman's word
			event.Action = events.ActionDie
		}
		event.Signal, _ = strconv.Atoi(attributes["signal"])
		event.ExitCode, _ = strconv.Atoi(cmp.Or(attributes["exitCode"], attributes["containerExitCode"]))
		found = append(found, event)
	}
	return found, err
}

func (d docker) pastEvents(ctx context.Context, filters client.Filters) ([]events.Message, error) {
	// Docker waits for a time that is still to come, so this asks by its own clock.
	info, err := d.api.Info(ctx, client.InfoOptions{})
	if err != nil {
		return nil, err
	}
	stream := d.api.Events(ctx, client.EventsListOptions{Since: "1", Until: info.Info.SystemTime, Filters: filters})
	var messages []events.Message
	for {
		select {
		case m := <-stream.Messages:
			messages = append(messages, m)
		case err := <-stream.Err:
			if errors.Is(err, io.EOF) {
				return messages, nil
			}
			return nil, err
		}
	}
}

// pastEvents does not use the Docker-compatible API, where podman stops reading its log as soon as it sees that the
// time given as until has passed.
func (p podman) pastEvents(ctx context.Context, filters client.Filters) ([]events.Message, error) {
	encoded, _ := json.Marshal(filters) // it is a map of texts
	query := url.Values{"since": {"1"}, "stream": {"false"}, "filters": {string(encoded)}}
	body, err := p.send(ctx, http.MethodGet, "/events?"+query.Encode(), nil)
	var messages []events.Message
	for line := range strings.Lines(string(body)) {
		var m events.Message
		err = errors.Join(err, json.Unmarshal([]byte(line), &m))
		messages = append(messages, m)
	}
	return messages, err
}
