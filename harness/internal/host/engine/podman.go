package engine

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	specs "github.com/opencontainers/runtime-spec/specs-go"

	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/limits"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// libpod is the root of podman's own API, at the oldest version that we support.
const libpod = "http://podman/v4.0.0/libpod"

type podman struct {
	engine *Engine
	http   *http.Client
}

func newPodman(e *Engine) podman {
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) { return e.api.Dialer()(ctx) }
	return podman{e, &http.Client{Transport: &http.Transport{DialContext: dial, MaxIdleConnsPerHost: 8}}}
}

// call sends a request, and decodes the reply into reply unless that is nil.
func (p podman) call(ctx context.Context, method, endpoint string, request, reply any) error {
	var body bytes.Buffer
	if request != nil {
		if err := json.NewEncoder(&body).Encode(request); err != nil {
			return err
		}
	}
	data, err := p.send(ctx, method, endpoint, &body)
	if err != nil || reply == nil {
		return err
	}
	return json.Unmarshal(data, reply)
}

// send sends a request, and returns the body of the reply.
func (p podman) send(ctx context.Context, method, endpoint string, body io.Reader) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, method, libpod+endpoint, body)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := p.http.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	switch {
	case err != nil:
		return nil, err
	case resp.Header.Get("Libpod-Api-Version") == "":
		return nil, errOtherEngine
	case resp.StatusCode >= http.StatusBadRequest:
		failure := struct{ Message string }{resp.Status}
		_ = json.Unmarshal(data, &failure) // the status has to do if the body says nothing
		if resp.StatusCode == http.StatusNotFound {
			return nil, cerrdefs.ErrNotFound.WithMessage(failure.Message)
		}
		return nil, podmanError(failure.Message)
	}
	return data, nil
}

func (p podman) info(ctx context.Context) (Info, error) {
	var reply struct {
		Host struct {
			Arch, Kernel, CgroupVersion, CgroupManager string
			CgroupControllers                          []string
			CPUs                                       int
			SwapTotal                                  int64
			OCIRuntime                                 struct{ Name, Version string }
			Security                                   struct{ Rootless, SELinuxEnabled bool }
		}
		Version struct{ Version string }
	}
	if err := p.call(ctx, http.MethodGet, "/info", nil, &reply); err != nil {
		return Info{}, err
	}
	h := reply.Host
	// The version is what the runtime printed: "runc version 1.1.5\ncommit: ...".
	runtime, version := path.Base(h.OCIRuntime.Name), ""
	if words := strings.Fields(h.OCIRuntime.Version); len(words) >= 3 && words[1] == "version" {
		runtime, version = words[0], words[2]
	}
	return Info{
		Host: result.Host{
			Engine: Podman, EngineVersion: reply.Version.Version, Arch: h.Arch,
			Cgroup: cgroup.Version(h.CgroupVersion), Driver: h.CgroupManager, CPUs: h.CPUs, Kernel: h.Kernel,
			Runtime: runtime, RuntimeVersion: version, Rootless: h.Security.Rootless,
		},
		Controllers: h.CgroupControllers,
		Swap:        new(h.SwapTotal > 0),
		SELinux:     h.Security.SELinuxEnabled,
	}, nil
}

// runtimeAnnotation matches those annotations that set a container's systemd unit,
// or its runtime's options.
var runtimeAnnotation = regexp.MustCompile(`^(org\.systemd|run\.oci|io\.podman|io\.containers\.trace)`)

// validateImage checks what podman takes from an image: it fills a variable without a value from its own environment,
// and before 4.5.1 it passes annotations to the runtime. It also reads the health check, which podman's
// Docker-compatible API leaves out.
func (p podman) validateImage(ctx context.Context, img Image) (Image, error) {
	for _, variable := range img.Env {
		if !strings.Contains(variable, "=") {
			return img, fmt.Errorf("it asks for the host's variable %q; give that a value in the image", variable)
		}
	}
	var reply struct {
		Annotations map[string]string
		Healthcheck *container.HealthConfig
	}
	err := p.call(ctx, http.MethodGet, "/images/"+strings.TrimPrefix(img.ID, "sha256:")+"/json", nil, &reply)
	for name := range reply.Annotations {
		if runtimeAnnotation.MatchString(name) {
			return img, fmt.Errorf("its annotation %q would act on the host; build it without that", name)
		}
	}
	img.Healthcheck = cmp.Or(img.Healthcheck, enabled(reply.Healthcheck))
	return img, err
}

func (p podman) create(ctx context.Context, spec Spec) (string, []string, error) {
	// podman drops all of its default ulimits if it is given any.
	if len(spec.Limits.Ulimit) > 0 {
		spec.Limits.Ulimit = slices.Concat(p.engine.defaultUlimits, spec.Limits.Ulimit)
	}
	request, err := newSpecgen(spec, p.engine.Info)
	if err != nil {
		return "", nil, err
	}
	// SELinux's policy labels only podman's usual stores, and a confined container cannot run files from another.
	if p.engine.IsEphemeral() && p.engine.Info.SELinux {
		request.SELinux = []string{"disable"}
	}
	var reply struct {
		ID       string
		Warnings []string
	}
	err = p.call(ctx, http.MethodPost, "/containers/create", request, &reply)
	if err == nil && request.UseImageHosts {
		if err := p.writeHosts(ctx, reply.ID, spec.Hosts); err != nil {
			return "", nil, errors.Join(fmt.Errorf("writing /etc/hosts: %w", err), p.remove(ctx, reply.ID))
		}
	}
	return reply.ID, reply.Warnings, err
}

// prepare has the runtime create the container. An attach would do that too, but its reply cannot carry the runtime's
// error.
func (p podman) prepare(ctx context.Context, id string, again bool) error {
	// After an exit, conmon cleans up in a separate process, which would also tear down a new start. Until it has
	// finished, the container's state is "stopped".
	for pending := again; pending; time.Sleep(10 * time.Millisecond) {
		var reply struct{ State struct{ Status string } }
		if err := p.call(ctx, http.MethodGet, "/containers/"+id+"/json", nil, &reply); err != nil {
			return err
		}
		pending = reply.State.Status == "stopped"
	}
	return p.call(ctx, http.MethodPost, "/containers/"+id+"/init", nil, nil)
}

func (p podman) update(ctx context.Context, id string, limits limits.Limits) error {
	resources, err := podmanResources(limits, p.engine.Info.Host)
	if err != nil {
		return err
	}
	err = p.call(ctx, http.MethodPost, "/containers/"+id+"/update", cmp.Or(resources, &specs.LinuxResources{}), nil)
	if errors.Is(err, errOtherEngine) { // a route that it lacks has no version in its reply
		return errors.New("this podman cannot update a container; use 4.3 or newer")
	}
	return err
}

// remove sets a stop timeout of 0, since podman would otherwise wait ten seconds.
func (p podman) remove(ctx context.Context, id string) error {
	return p.call(ctx, http.MethodDelete, fmt.Sprintf("/containers/%s?force=true&timeout=0&volumes=true&v=true", id),
		nil, nil)
}

// checkHealth does what podman's systemd timer would, so that health checks run on a host without systemd too.
func (p podman) checkHealth(ctx context.Context, id string, interval time.Duration) {
	for ctx.Err() == nil {
		// As in Docker, a failure changes nothing.
		_ = p.call(ctx, http.MethodGet, "/containers/"+id+"/healthcheck", nil, nil)
		select {
		case <-ctx.Done():
		case <-time.After(interval):
		}
	}
}
