package engine

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
)

// An Existing describes a container that someone else started. It offers no way to change the container.
type Existing struct {
	State
	ID, Name, Image, ImageID string
	// Running is also set for a container that is paused. Restarting says that it has ended, and that its restart
	// policy is about to start it again.
	Running, Paused, Restarting bool
	Restarts                    int
	// StartedAt and FinishedAt are zero if that has never happened.
	StartedAt, FinishedAt time.Time
	// Error says why the engine could not start it.
	Error string
	// Path is its program, and Args are the arguments that follow the image's entry point.
	Path      string
	Args, Env []string
	Labels    map[string]string
	// MemorySwap is its limit on memory and swap together.
	MemorySwap     int64
	CgroupParent   string
	OOMKillDisable bool
	// IsPodmans says that the description is in podman's own form, which podman inspect prints.
	IsPodmans bool

	hasTerminal bool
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
	return ParseExisting(r.Raw)
}

// inspected holds the fields that have the same form in docker inspect, in podman inspect and in both APIs.
type inspected struct {
	ID, Name, Image, Path, OCIRuntime string
	RestartCount                      int
	State                             *struct {
		Paused, Restarting, OOMKilled bool
		Pid, ExitCode                 int
		Status                        container.ContainerState
		Error                         string
		StartedAt, FinishedAt         time.Time
	}
	HostConfig *struct {
		Memory, MemorySwap int64
		CgroupParent       string
		OomKillDisable     bool
	}
	Config struct {
		Image    string
		Cmd, Env []string
		Labels   map[string]string
		Tty      bool
	}
}

// ParseExisting reads one container's part of the output of docker inspect or podman inspect.
func ParseExisting(data []byte) (Existing, error) {
	var c inspected
	if err := json.Unmarshal(data, &c); err != nil {
		return Existing{}, err
	}
	state, config := c.State, c.HostConfig
	if state == nil || config == nil {
		return Existing{}, errIncomplete
	}
	found := Existing{
		State: State{ExitCode: state.ExitCode, OOMKilled: state.OOMKilled, Pid: state.Pid, Memory: config.Memory},
		ID:    c.ID, Name: strings.TrimPrefix(c.Name, "/"), Image: c.Config.Image, ImageID: c.Image,
		Running: state.Pid > 0 && !hasEnded(state.Status), Paused: state.Paused, Restarting: state.Restarting,
		Restarts: c.RestartCount, StartedAt: state.StartedAt, FinishedAt: state.FinishedAt, Error: state.Error,
		Path: c.Path, Args: c.Config.Cmd, Env: c.Config.Env, Labels: c.Config.Labels,
		MemorySwap: config.MemorySwap, CgroupParent: config.CgroupParent, OOMKillDisable: config.OomKillDisable,
		IsPodmans: c.OCIRuntime != "", hasTerminal: c.Config.Tty,
	}
	// A container that waits for a restart, or is being removed, has the exit code of its last start.
	found.Ended = !found.Running && !found.StartedAt.IsZero()
	return found, nil
}

// WasStoppedByUser reports whether someone has stopped or killed a container since its latest start. It returns nil if
// that is not known, as only podman 5 and later say.
func (e *Engine) WasStoppedByUser(ctx context.Context, id string) *bool {
	p, isPodman := e.driver.(podman)
	if !isPodman || !e.Info.ReportsOOMKills() {
		return nil
	}
	ctx, cancel := e.withCallTimeout(ctx)
	defer cancel()
	var reply struct{ State struct{ StoppedByUser bool } }
	if p.call(ctx, http.MethodGet, "/containers/"+id+"/json", nil, &reply) != nil {
		return nil
	}
	return &reply.State.StoppedByUser
}

// A Summary is a container in the engine's list.
type Summary struct {
	ID     string
	Labels map[string]string
	// IsAlive says that it is running, paused or about to be restarted.
	IsAlive bool
}

// List returns all of the engine's containers.
func (e *Engine) List(ctx context.Context) ([]Summary, error) {
	ctx, cancel := e.withCallTimeout(ctx)
	defer cancel()
	list, err := e.api.ContainerList(ctx, client.ContainerListOptions{All: true})
	alive := []container.ContainerState{container.StateRunning, container.StatePaused, container.StateRestarting}
	var all []Summary
	for _, item := range list.Items {
		all = append(all, Summary{item.ID, item.Labels, slices.Contains(alive, item.State)})
	}
	return all, err
}

// maxLog is the most of a log that is read.
const maxLog = 16 << 20

// LastLines returns the end of a container's log, with its time before each line.
func (e *Engine) LastLines(ctx context.Context, c Existing, lines int) (string, error) {
	return e.readLog(ctx, c, client.ContainerLogsOptions{Tail: strconv.Itoa(lines)})
}

// LogBetween is LastLines for the lines that were written between two times.
func (e *Engine) LogBetween(ctx context.Context, c Existing, from, to time.Time) (string, error) {
	return e.readLog(ctx, c, client.ContainerLogsOptions{
		Since: from.Format(time.RFC3339Nano), Until: to.Format(time.RFC3339Nano),
	})
}

func (e *Engine) readLog(ctx context.Context, c Existing, options client.ContainerLogsOptions) (string, error) {
	ctx, cancel := e.withCallTimeout(ctx)
	defer cancel()
	options.ShowStdout, options.ShowStderr, options.Timestamps = true, true, true
	stream, err := e.api.ContainerLogs(ctx, c.ID, options)
	if err != nil {
		return "", err
	}
	defer stream.Close()
	var text bytes.Buffer
	limited := &io.LimitedReader{R: stream, N: maxLog}
	if c.hasTerminal {
		_, err = io.Copy(&text, limited)
	} else {
		_, err = stdcopy.StdCopy(&text, &text, limited)
	}
	if limited.N == 0 {
		err = cmp.Or(err, errors.New("that part of it is larger than 16 MiB"))
	}
	return text.String(), err
}
