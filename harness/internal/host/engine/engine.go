// Package engine drives Docker and podman through their APIs.
//
// Both engines use Docker's API to attach, start, inspect and remove. Calls that carry limits go to podman's own libpod
// API, because its Docker-compatible API silently drops some settings.
package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"slices"
	"strings"
	"time"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/events"
	"github.com/moby/moby/client"

	"github.com/cgrouplab/cgrouplab/harness/internal/cache"
	"github.com/cgrouplab/cgrouplab/harness/internal/limits"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// The names of the engines.
const (
	Docker = "docker"
	Podman = "podman"
)

// Names lists the engines, in order of preference.
var Names = []string{Docker, Podman}

// An Engine is a connection to a running Docker or podman.
type Engine struct {
	Info Info
	// Address is where it listens, for messages.
	Address string
	// Timeout is how long a call may take before the engine counts as hung.
	Timeout time.Duration
	// Parent is the cgroup under which containers go, or "" for the default.
	Parent string
	// Log gets a message for the user at level Info before a pull, and each change to a container at level Debug.
	Log *slog.Logger
	// Fetch, if set, is a source of images to try before a registry.
	Fetch func(ctx context.Context, ref string) (io.ReadCloser, error)

	// Failure, if set, adds details to the error that says that the engine is gone.
	Failure func(what string) error

	api       *client.Client
	driver    driver
	images    cache.Memo[string, Image]
	validated cache.Memo[string, Image]
	stop      func()
	// confirm is set if Info was recalled from an earlier run.
	confirm func() error
	// defaultUlimits are those in an ephemeral podman's configuration.
	defaultUlimits []string
	// ctx is cancelled, with the reason, when the engine is marked as failed.
	ctx  context.Context
	fail context.CancelCauseFunc
}

// Info is what an engine reports about itself and its host.
type Info struct {
	Host result.Host
	// Controllers are the cgroup controllers that it can give a container.
	Controllers []string
	// Swap says whether the host has swap, or is nil if that is not known.
	Swap *bool
	// SlowDisk is set for a VM whose disk has been slowed down.
	SlowDisk bool
	// Snap is set for Docker from the snap. Its AppArmor profile lets no container start with no-new-privileges
	// (Launchpad bug 1908448), so containers go without that.
	Snap bool
	// OwnNetwork is set for an ephemeral dockerd, which is in a network namespace of its own and reaches no registry.
	OwnNetwork bool
	// SELinux says that podman labels its containers.
	SELinux bool
}

// A driver implements the calls that differ between Docker and podman.
type driver interface {
	info(ctx context.Context) (Info, error)
	// validateImage completes an image's description, and rejects an image that could affect the host.
	validateImage(ctx context.Context, img Image) (Image, error)
	// checkHealth runs a container's health check at its interval until ctx ends, unless the engine does so itself.
	checkHealth(ctx context.Context, id string, interval time.Duration)
	create(ctx context.Context, spec Spec) (id string, warnings []string, err error)
	// prepare does what must precede an attach, for a first start or a restart.
	prepare(ctx context.Context, id string, again bool) error
	update(ctx context.Context, id string, limits limits.Limits) error
	remove(ctx context.Context, id string) error
	pastEvents(ctx context.Context, filters client.Filters) ([]events.Message, error)
}

// A Dialer opens a connection to an engine's socket.
type Dialer func(ctx context.Context) (net.Conn, error)

// Dial connects to an engine through a socket that dial can open. If its Info
// is known, the engine is not asked for it again.
func Dial(ctx context.Context, name, address string, dial Dialer, known *Info, timeout time.Duration) (*Engine, error) {
	return connect(ctx, name, endpoint{address, dialing(dial)}, known, nil, timeout)
}

func dialing(dial Dialer) []client.Opt {
	return []client.Opt{
		client.WithHost("http://" + client.DummyHost),
		client.WithDialContext(func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) }),
	}
}

// An endpoint is an address where an engine may be listening.
type endpoint struct {
	address string
	options []client.Opt
}

// errOtherEngine is the cause when podman answers for Docker, or the reverse.
var errOtherEngine = errors.New("another engine answers there")

// connect takes the engine's Info from known if that is set. Otherwise it asks, or recalls podman's from answers.
func connect(
	ctx context.Context, name string, at endpoint, known *Info, answers *cache.Cache, timeout time.Duration,
) (*Engine, error) {
	api, err := client.New(at.options...)
	if err != nil {
		return nil, err
	}
	e := &Engine{Address: at.address, Timeout: timeout, Log: slog.New(slog.DiscardHandler), api: api}
	e.ctx, e.fail = context.WithCancelCause(context.Background())
	e.driver = (docker{e, api})
	if name == Podman {
		e.driver = newPodman(e)
	}
	ctx, cancel := e.withCallTimeout(ctx)
	defer cancel()
	switch _, err = api.Ping(ctx, client.PingOptions{NegotiateAPIVersion: true}); {
	case err != nil:
	case known != nil:
		e.Info = *known
	case name == Podman && answers != nil:
		err = e.recallInfo(ctx, answers)
	default:
		e.Info, err = e.driver.info(ctx)
	}
	if err != nil {
		e.Close()
		return nil, fmt.Errorf("%s at %s: %w", name, at.address, err)
	}
	return e, nil
}

// Name returns Docker or Podman.
func (e *Engine) Name() string { return e.Info.Host.Engine }

// Close closes the connection, and stops the engine if it is an ephemeral daemon.
func (e *Engine) Close() {
	_ = e.api.Close() // only closes idle connections
	if e.stop != nil {
		e.stop()
	}
}

// IsEphemeral reports whether the engine was started for this run.
func (e *Engine) IsEphemeral() bool { return e.stop != nil }

// ReportsOOMKills reports whether the engine can report an OOM kill. Before version 5, podman looks for conmon's oom
// file in the wrong directory.
func (i Info) ReportsOOMKills() bool {
	return i.Host.Engine != Podman || !strings.HasPrefix(i.Host.EngineVersion, "4.")
}

// MissingController returns the first of the controllers that the engine cannot use.
func (i Info) MissingController(controllers []string) (string, bool) {
	at := slices.IndexFunc(controllers, func(c string) bool { return !slices.Contains(i.Controllers, c) })
	if at < 0 {
		return "", false
	}
	return controllers[at], true
}

// daemonErrorPrefix begins an error in which the Docker client passes on an engine's reply.
const daemonErrorPrefix = "Error response from daemon: "

// A podmanError is an error in podman's own words.
type podmanError string

func (e podmanError) Error() string { return string(e) }

// isRejection reports whether an engine answered a call with an error. A call that was lost, interrupted or not
// understood is not a rejection.
func isRejection(err error) bool {
	_, isPodmanError := errors.AsType[podmanError](err)
	return isPodmanError || strings.HasPrefix(err.Error(), daemonErrorPrefix) && !cerrdefs.IsNotFound(err) &&
		!cerrdefs.IsNotImplemented(err) && !cerrdefs.IsUnavailable(err)
}

// IsRejected reports whether an error is a rejection by a healthy engine.
func (e *Engine) IsRejected(ctx context.Context, err error) bool {
	return isRejection(err) && e.CheckHealth(ctx) == nil
}

// Message returns the engine's own text of an error.
func Message(err error) string {
	return strings.TrimPrefix(strings.TrimSpace(err.Error()), daemonErrorPrefix)
}
