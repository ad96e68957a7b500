package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/moby/moby/client"

	"github.com/cgrouplab/cgrouplab/harness/internal/cache"
)

// localTimeout is how long a call to an engine outside a VM may take.
const localTimeout = 30 * time.Second

// These are the causes when no engine is listening, and when none can be started.
var (
	ErrNotRunning   = errors.New("is not running")
	ErrNotInstalled = errors.New("is not installed")
)

// Find connects to the engine that the user has running. An address that the user has named must answer. Otherwise the
// usual addresses are tried in order. If answers is set, the engine's Info may come from there until Confirm is called.
func Find(ctx context.Context, name string, answers *cache.Cache) (*Engine, error) {
	named, err := namedEndpoint(name)
	if err == nil && named != nil {
		var e *Engine
		e, err = connect(ctx, name, *named, nil, answers, localTimeout)
		if err == nil || errors.Is(err, errOtherEngine) {
			return e, err
		}
	}
	if err != nil {
		return nil, namedError(name, named, err)
	}
	failure := fmt.Errorf("%s %w", name, ErrNotRunning)
	for _, socket := range usualSockets(name) {
		err := probeSocket(socket)
		if errors.Is(err, fs.ErrPermission) && name == Docker {
			failure = fmt.Errorf("%w, or use --engine podman", noPermission(socket))
		}
		if err != nil {
			continue
		}

		e, err := connect(ctx, name, socketEndpoint(socket), nil, answers, localTimeout)
		if !errors.Is(err, errOtherEngine) {
			return e, err
		}
	}
	return nil, failure
}

func socketEndpoint(socket string) endpoint {
	return endpoint{"unix://" + socket, []client.Opt{client.WithHost("unix://" + socket)}}
}

func usualSockets(name string) []string {
	user := cmp.Or(os.Getenv("XDG_RUNTIME_DIR"), fmt.Sprintf("/run/user/%d", os.Getuid()))
	if name == Docker {
		return []string{"/var/run/docker.sock", filepath.Join(user, "docker.sock")}
	}
	sockets := []string{
		filepath.Join(user, "podman", "podman.sock"),
		"/run/podman/podman.sock",
		filepath.Join(os.TempDir(), "podman", "podman-machine-default-api.sock"),
	}
	// Some users point DOCKER_HOST at podman.
	if socket, ok := strings.CutPrefix(os.Getenv(client.EnvOverrideHost), "unix://"); ok {
		sockets = append(sockets, socket)
	}
	return sockets
}

// A NamedError says that the engine which the user named, by a variable or a Docker context, cannot be used.
type NamedError struct{ error }

func namedError(name string, at *endpoint, err error) NamedError {
	if at != nil {
		// The client library does not keep the cause of a failed connection.
		socket, ok := strings.CutPrefix(at.address, "unix://")
		if ok && errors.Is(probeSocket(socket), fs.ErrPermission) {
			return NamedError{fmt.Errorf("%s: %w", name, noPermission(socket))}
		}
	}
	return NamedError{
		fmt.Errorf("%w; start it, or change the DOCKER_HOST, Docker context or CONTAINER_HOST that names it", err),
	}
}

func noPermission(socket string) error {
	return fmt.Errorf("you have no permission to open %s; join the group that owns it and log in again", socket)
}

// probeSocket tests whether a socket accepts a connection.
func probeSocket(socket string) error {
	conn, err := net.DialTimeout("unix", socket, localTimeout)
	if err != nil {
		return err
	}
	return conn.Close()
}
