package engine

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
)

// An Existing describes a container that someone else started. It offers no way to change the container.
type Existing struct {
	State
	ID, Name, Image, ImageID string
	// Running is also set for a container that is paused.
	Running, Paused bool
	Restarts        int
	StartedAt       time.Time
}

// ErrNoContainer is the cause when an engine has no container of a name.
var ErrNoContainer = errors.New("no such container")

// Describe looks up a container by its name, its ID or the start of its ID.
func (e *Engine) Describe(ctx context.Context, name string) (Existing, error) {
	ctx, cancel := e.withCallTimeout(ctx)
	defer cancel()
	r, err := e.api.ContainerInspect(ctx, name, client.ContainerInspectOptions{})
	if cerrdefs.IsNotFound(err) || cerrdefs.IsInvalidArgument(err) {
		return Existing{}, ErrNoContainer
	}
	if err != nil {
		return Existing{}, err
	}
	c := r.Container
	state, err := StateOf(c)
	if err != nil {
		return Existing{}, err
	}
	found := Existing{
		State: state, ID: c.ID, Name: strings.TrimPrefix(c.Name, "/"), ImageID: c.Image,
		Running: state.Pid > 0 && !state.Ended, Paused: c.State.Paused, Restarts: c.RestartCount,
	}
	found.StartedAt, _ = time.Parse(time.RFC3339Nano, c.State.StartedAt) // zero if it never started
	// A container that waits for a restart, or is being removed, has the exit code of its last start.
	found.Ended = !found.Running && !found.StartedAt.IsZero()
	if c.Config != nil {
		found.Image = c.Config.Image
	}
	return found, nil
}

// ListRunning returns the IDs of the running and paused containers that do not have a label.
func (e *Engine) ListRunning(ctx context.Context, withoutLabel string) ([]string, error) {
	ctx, cancel := e.withCallTimeout(ctx)
	defer cancel()
	list, err := e.api.ContainerList(ctx, client.ContainerListOptions{All: true})
	var ids []string
	for _, item := range list.Items {
		alive := slices.Contains([]container.ContainerState{
			container.StateRunning, container.StatePaused, container.StateRestarting,
		}, item.State)
		if alive && item.Labels[withoutLabel] == "" {
			ids = append(ids, item.ID)
		}
	}
	return ids, err
}
