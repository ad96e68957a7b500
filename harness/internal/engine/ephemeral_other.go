//go:build !linux

package engine

import (
	"context"
	"fmt"

	"github.com/cgrouplab/cgrouplab/harness/internal/session"
)

// StartPrivate fails: away from Linux an engine lives in a VM of its own.
func StartPrivate(_ context.Context, name string, _ *session.Session, _ bool) (*Engine, error) {
	return nil, fmt.Errorf("%s %w or not running: start Docker Desktop, or run podman machine start", name, ErrNotInstalled)
}
