//go:build !linux

package engine

import (
	"context"
	"fmt"

	"github.com/cgrouplab/cgrouplab/harness/internal/host/session"
)

// StartEphemeral fails, because on other systems an engine runs in a VM of its own.
func StartEphemeral(_ context.Context, name string, _ *session.Session, _ bool) (*Engine, error) {
	return nil, fmt.Errorf("%s %w or not running: start Docker Desktop, or run podman machine start",
		name, ErrNotInstalled)
}

// ServeUsersPodman fails, since podman's service runs only on Linux.
func ServeUsersPodman(context.Context, *session.Session) (*Engine, error) {
	return nil, fmt.Errorf("%s %w", Podman, ErrNotRunning)
}
