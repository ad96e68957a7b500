package engine

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"time"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/limits"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// A Spec describes a container. It has no network unless a field says so.
type Spec struct {
	Image   string
	Command []string // in place of the image's entry point and arguments
	Env     []string
	// User and Workdir replace those of the image, unless they are "".
	User, Workdir string
	Labels        map[string]string
	Limits        limits.Limits
	// Parent is the parent cgroup, or "" for the engine's default.
	Parent string
	// Volume is where to mount an anonymous volume, if anywhere.
	Volume string
	// NetworkDisabled saves the time of setting up names such as localhost.
	NetworkDisabled bool
	// NoStdin gives it /dev/null as its standard input, as docker run does without -i.
	NoStdin bool
	// Healthcheck is the health check to run, or nil for none. Its processes count towards the container's limits.
	Healthcheck *container.HealthConfig
	// NetworkOf is a container whose network namespace it joins.
	NetworkOf string
	// Hosts are names that resolve to 127.0.0.1, and the first is its host name. A container that joins another's
	// network namespace has to list the same ones as that container, because Docker gives it the other's.
	Hosts []string
	// Builder is for the one container that builds a VM's rootfs: it has the
	// host's network, to fetch packages, and may chroot.
	Builder bool
	// MayMount lets the builder mount /proc in its chroot.
	MayMount bool
	// Helper is set for the cgroup helper. It sees the host's processes, and can write the host's whole cgroup tree.
	Helper bool
	// Reader is set for the cgroup reader. It sees the host's processes and cgroups, but can change neither.
	Reader bool
}

// readerRoot is where the cgroup reader has the host's cgroups.
const readerRoot = "/host"

// readerPaths are the host's paths that are mounted in the cgroup reader. On v1 each controller is mounted by itself,
// because older engines make only the top of a recursive mount read-only.
func readerPaths(info Info) []string {
	const root = "/sys/fs/cgroup"
	if info.Host.Cgroup != cgroup.V1 {
		return []string{root}
	}
	paths := []string{root + "/cpuacct", root + "/blkio"}
	for _, controller := range []string{"cpu", "cpuset", "memory", "pids"} {
		if slices.Contains(info.Controllers, controller) {
			paths = append(paths, root+"/"+controller)
		}
	}
	return paths
}

// helperPaths are the host's paths that are mounted in the cgroup helper.
func helperPaths(host result.Host) []string {
	if host.Driver == "systemd" {
		return []string{"/sys/fs/cgroup", "/run/systemd"}
	}
	return []string{"/sys/fs/cgroup"}
}

// A Container is one that this process created.
type Container struct {
	ID       string
	Warnings []string
	engine   *Engine
	spec     Spec
	started  bool
}

// Create creates a container. The call is completed even if ctx ends, or the caller would never learn what to remove.
func (e *Engine) Create(ctx context.Context, spec Spec) (*Container, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	ctx, cancel := e.withCallTimeout(context.WithoutCancel(ctx))
	defer cancel()
	if spec.Parent == "" {
		spec.Parent = e.Parent
	}
	id, warnings, err := e.driver.create(ctx, spec)
	e.Log.Debug("create container", "engine", e.Name(), "id", id, "limits", spec.Limits.Flags(), "error", err)
	if err != nil {
		return nil, err
	}
	return &Container{ID: id, Warnings: warnings, engine: e, spec: spec}, nil
}

// CopyTo extracts a tar stream into a directory of the container.
func (c *Container) CopyTo(ctx context.Context, dir string, archive io.ReadCloser) error {
	defer archive.Close()
	ctx, cancel := c.engine.withCallTimeout(ctx)
	defer cancel()
	_, err := c.engine.api.CopyToContainer(ctx, c.ID,
		client.CopyToContainerOptions{DestinationPath: dir, Content: archive})
	return err
}

// A Stream is a container's standard input and output.
type Stream struct {
	attached         client.HijackedResponse
	stopHealthchecks context.CancelFunc
}

// Start attaches to the container and then starts it, so that no output is lost.
func (c *Container) Start(ctx context.Context) (*Stream, error) {
	ctx, cancel := c.engine.withCallTimeout(ctx)
	defer cancel()
	if err := c.engine.driver.prepare(ctx, c.ID, c.started); err != nil {
		return nil, err
	}
	c.started = true
	c.engine.Log.Debug("start container", "id", c.ID)
	attached, err := c.engine.api.ContainerAttach(ctx, c.ID, client.ContainerAttachOptions{
		Stream: true, Stdin: !c.spec.NoStdin, Stdout: true, Stderr: true,
	})
	if err != nil {
		return nil, err
	}
	if _, err := c.engine.api.ContainerStart(ctx, c.ID, client.ContainerStartOptions{}); err != nil {
		attached.Close()
		return nil, err
	}
	running, stopHealthchecks := context.WithCancel(c.engine.ctx)
	if health := c.spec.Healthcheck; health != nil {
		go c.engine.driver.checkHealth(running, c.ID, cmp.Or(health.Interval, defaultHealthInterval))
	}
	return &Stream{attached.HijackedResponse, stopHealthchecks}, nil
}

// Write writes to the container's standard input.
func (s *Stream) Write(data []byte) (int, error) { return s.attached.Conn.Write(data) }

// Copy passes on the container's output until it ends or the stream is closed.
func (s *Stream) Copy(stdout, stderr io.Writer) error {
	defer s.stopHealthchecks()
	_, err := stdcopy.StdCopy(stdout, stderr, s.attached.Reader)
	return err
}

// Close detaches from the container, which runs on.
func (s *Stream) Close() {
	s.stopHealthchecks()
	s.attached.Close()
}

// State is a container's state according to the engine.
type State struct {
	Ended     bool
	ExitCode  int
	OOMKilled bool
	Pid       int   // of its first process, on the host
	Memory    int64 // its limit, or 0 for none
}

// Inspect asks the engine about the container.
func (c *Container) Inspect(ctx context.Context) (State, error) {
	ctx, cancel := c.engine.withCallTimeout(ctx)
	defer cancel()
	r, err := c.engine.api.ContainerInspect(ctx, c.ID, client.ContainerInspectOptions{})
	if err != nil {
		return State{}, err
	}
	return StateOf(r.Container)
}

// StateOf returns the state in an engine's description of a container.
func StateOf(described container.InspectResponse) (State, error) {
	state, config := described.State, described.HostConfig
	if state == nil || config == nil {
		return State{}, errIncomplete
	}
	return State{
		Ended:     hasEnded(state.Status),
		ExitCode:  state.ExitCode,
		OOMKilled: state.OOMKilled,
		Pid:       state.Pid,
		Memory:    config.Memory,
	}, nil
}

var errIncomplete = errors.New("the engine's description of the container is incomplete")

func hasEnded(status container.ContainerState) bool {
	return status == container.StateExited || status == container.StateDead || status == "stopped"
}

// WaitFor inspects the container until done accepts its state or the time is up, and returns the last state seen. An
// engine's state lags briefly behind the end of a container's output, and podman's own wait takes 250 ms.
func (c *Container) WaitFor(ctx context.Context, limit time.Duration, done func(State) bool) (State, error) {
	for pause, end := 2*time.Millisecond, time.Now().Add(limit); ; pause = min(2*pause, 200*time.Millisecond) {
		state, err := c.Inspect(ctx)
		if err != nil || done(state) || time.Now().After(end) {
			return state, err
		}
		time.Sleep(pause)
	}
}

// Signal sends a signal, such as "KILL", to the container's first process.
func (c *Container) Signal(ctx context.Context, signal string) error {
	ctx, cancel := c.engine.withCallTimeout(ctx)
	defer cancel()
	_, err := c.engine.api.ContainerKill(ctx, c.ID, client.ContainerKillOptions{Signal: signal})
	c.engine.Log.Debug("signal container", "id", c.ID, "signal", signal, "error", err)
	return err
}

// Update changes the limits of a running container.
func (c *Container) Update(ctx context.Context, limits limits.Limits) error {
	ctx, cancel := c.engine.withCallTimeout(ctx)
	defer cancel()
	return c.engine.driver.update(ctx, c.ID, limits)
}

// HasEnded is the condition with which WaitFor waits for a container's end.
func HasEnded(s State) bool { return s.Ended }

// Remove removes the container and its volumes, even if ctx has ended.
func (c *Container) Remove(ctx context.Context) error {
	ctx, cancel := c.engine.withCallTimeout(context.WithoutCancel(ctx))
	defer cancel()
	// An engine briefly rejects the call while a container is exiting or being removed.
	for start := time.Now(); ; time.Sleep(50 * time.Millisecond) {
		err := c.engine.driver.remove(ctx, c.ID)
		c.engine.Log.Debug("remove container", "id", c.ID, "error", err)
		if err == nil || cerrdefs.IsNotFound(err) {
			return nil
		}
		if !isRejection(err) || time.Since(start) > c.engine.Timeout/6 {
			return err
		}
	}
}

// A Listed is a container that ListByLabel found.
type Listed struct {
	*Container
	Labels  map[string]string
	ImageID string
}

// ListByLabel returns the containers that carry a label, given as KEY or KEY=VALUE.
func (e *Engine) ListByLabel(ctx context.Context, label string) ([]Listed, error) {
	ctx, cancel := e.withCallTimeout(ctx)
	defer cancel()
	list, err := e.api.ContainerList(ctx, client.ContainerListOptions{
		All: true, Filters: client.Filters{}.Add("label", label),
	})
	var found []Listed
	for _, item := range list.Items {
		found = append(found, Listed{&Container{ID: item.ID, engine: e}, item.Labels, item.ImageID})
	}
	return found, err
}

// defaultHealthInterval is the interval, and the timeout, of a HEALTHCHECK that names none.
const defaultHealthInterval = 30 * time.Second
