package engine

import (
	"context"
	"errors"
	"strings"
	"time"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/moby/moby/client"
)

// An Existing describes a container that someone else started. It offers no way to change the container.
type Existing struct {
	State
	ID, Name, Image, ImageID string
	// Running is also set for a container that is paused.
	Running   bool
	Restarts  int
	StartedAt time.Time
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
		Running: state.Pid > 0 && !state.Ended, Restarts: c.RestartCount,
	}
	// Between two starts, Docker keeps the exit code of the last.
	found.Ended = found.Ended || c.State.Restarting
	found.StartedAt, _ = time.Parse(time.RFC3339Nano, c.State.StartedAt) // zero if it never started
	if c.Config != nil {
		found.Image = c.Config.Image
	}
	return found, nil
}

// ListRunning returns the IDs of the running containers that do not have a label.
func (e *Engine) ListRunning(ctx context.Context, withoutLabel string) ([]string, error) {
	ctx, cancel := e.withCallTimeout(ctx)
	defer cancel()
	list, err := e.api.ContainerList(ctx, client.ContainerListOptions{})
	var ids []string
	for _, item := range list.Items {
		if item.Labels[withoutLabel] == "" {
			ids = append(ids, item.ID)
		}
	}
	return ids, err
}
