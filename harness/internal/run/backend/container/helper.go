package container

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent/cgroupwrite"
	"github.com/cgrouplab/cgrouplab/harness/internal/host"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/image"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/session"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/backend"
)

// A helperClient is the client of a case's cgroup helper. The helper is a sidecar that sees the host's cgroups, so the
// harness needs no access to them itself.
type helperClient struct {
	backend *Backend
	sidecar sidecar

	mu        sync.Mutex
	responses *json.Decoder
}

// start starts the cgroup helper, which removes its cgroups and ends by itself after its lifetime.
func (h *helperClient) start(ctx context.Context, lifetime time.Duration) error {
	sess := h.backend.pool.Session
	root := fmt.Sprint(sess.ParentPrefix(), sess.NextID())
	labels := sess.Labels(time.Now().Add(lifetime))
	labels[session.HelperLabel] = root
	args := []string{
		"-root=" + root, fmt.Sprint("-systemd=", h.backend.Host().Driver == "systemd"),
		"-deadline=" + lifetime.String(),
	}
	spec := engine.Spec{Command: args, Labels: labels, Helper: true, NetworkDisabled: true}
	stdout, err := h.sidecar.start(ctx, h.backend, image.CgroupHelper, "cgroup helper", spec)
	if err != nil {
		return fmt.Errorf("parents and cgroup-conf need a helper container that sees the host's cgroups, and %w", err)
	}
	h.responses = json.NewDecoder(stdout)
	return nil
}

// do sends a request and waits for its response. A step's context cannot cancel it, since the next request would then
// get this one's response.
func (h *helperClient) do(request cgroupwrite.Request) (cgroupwrite.Response, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	ctx, cancel := context.WithTimeout(h.backend.engine.Context(), h.backend.engine.Timeout)
	defer cancel()
	stop := context.AfterFunc(ctx, h.sidecar.stream.Close)
	defer stop()

	var response cgroupwrite.Response
	err := json.NewEncoder(h.sidecar.stream).Encode(request)
	if err == nil {
		err = h.responses.Decode(&response)
	}
	switch {
	case err != nil:
	case response.MissingFile != "":
		err = backend.SkipError("this host's cgroups have no " + response.MissingFile +
			"; it may need the other cgroup version (needs.cgroup) or a newer kernel")
	case response.Rejection != "":
		err = backend.RejectedError(response.Rejection)
	case response.Failure != "":
		err = fmt.Errorf("in the cgroup helper: %s", response.Failure)
	}
	return response, err
}

// close has the cgroup helper remove its cgroups, and then removes the cgroup helper.
func (h *helperClient) close(ctx context.Context) {
	if h.sidecar.handle != nil {
		host.StopHelper(ctx, h.sidecar.handle, h.backend.engine.Timeout)
	}
	h.sidecar.remove(ctx)
}
