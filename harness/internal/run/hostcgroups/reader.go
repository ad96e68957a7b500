// Package hostcgroups reads the cgroups of an engine's containers from outside, and finds the disk behind their files.
//
// It reads the files itself if this process can see them. Otherwise, as with a VM, Docker Desktop or a remote engine,
// it starts one cgroup reader: a container without capabilities that has the host's cgroups mounted read-only.
package hostcgroups

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent/cgroupread"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/image"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/session"
)

// A Reader reads from one engine's host. It is safe for concurrent use.
type Reader struct {
	Engine  *engine.Engine
	Builder *image.Builder
	// Labels are those of the cgroup reader's container, and Lifetime is how long that may run.
	Labels   map[string]string
	Lifetime time.Duration

	mu     sync.Mutex
	direct cgroupread.Reader
	// readsDirectly is set once this process has read one of the engine's containers.
	readsDirectly bool
	container     *engine.Container
	stream        *engine.Stream
	responses     *json.Decoder
}

// Read returns a sample of each container in a request.
func (r *Reader) Read(ctx context.Context, request cgroupread.Request) ([]cgroupread.Sample, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.container == nil {
		samples := r.direct.Read(request).Samples
		readable := func(s cgroupread.Sample) bool { return s.Unreadable == "" }
		r.readsDirectly = r.readsDirectly || slices.ContainsFunc(samples, readable)
		if r.readsDirectly || len(samples) == 0 {
			return samples, nil
		}
	}
	response, err := r.ask(ctx, request)
	if err == nil && len(response.Samples) != len(request.Containers) {
		return nil, errors.New("the cgroup reader left containers out of its answer")
	}
	return response.Samples, err
}

// volume is where the cgroup reader has a volume. An engine keeps volumes beside the containers' files.
const volume = "/disk"

// Disk describes the disk behind the files of the engine's containers.
func (r *Reader) Disk(ctx context.Context) (cgroupread.Disk, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	response, err := r.ask(ctx, cgroupread.Request{DiskOf: volume})
	return response.Disk, err
}

// Start starts the cgroup reader now if it is sure to be needed, so that the first Read does not have to wait for it.
func (r *Reader) Start(ctx context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if strings.HasPrefix(r.Engine.Address, "unix://") {
		return nil
	}
	_, err := r.ask(ctx, cgroupread.Request{})
	return err
}

func (r *Reader) ask(ctx context.Context, request cgroupread.Request) (cgroupread.Response, error) {
	var response cgroupread.Response
	if r.responses == nil {
		if err := r.startContainer(ctx); err != nil {
			return response, fmt.Errorf("%s could not start the container that reads cgroups: %s",
				r.Engine.Name(), engine.Message(err))
		}
	}
	defer time.AfterFunc(r.Engine.Timeout, r.stream.Close).Stop()
	if err := json.NewEncoder(r.stream).Encode(request); err != nil {
		return response, fmt.Errorf("the cgroup reader has ended: %w", err)
	}
	err := r.responses.Decode(&response)
	return response, err
}

func (r *Reader) startContainer(ctx context.Context) error {
	if r.container != nil {
		return errors.New("it has failed to start before")
	}
	built, err := r.Builder.AgentImage(ctx, image.CgroupReader, r.Engine.Info.Host.Arch)
	if err != nil {
		return err
	}
	img, err := r.Engine.EnsureLoaded(ctx, built)
	if err != nil {
		return err
	}
	labels := map[string]string{session.ReaderLabel: "true"}
	maps.Copy(labels, r.Labels)
	r.container, err = r.Engine.Create(ctx, engine.Spec{
		Image: img.ID, Command: slices.Concat(img.Entrypoint, []string{"-deadline=" + r.Lifetime.String()}),
		Labels: labels, Reader: true, Volume: volume, NetworkDisabled: true,
	})
	if err == nil {
		r.stream, err = r.container.Start(ctx)
	}
	if err != nil {
		return err
	}
	output, pipe := io.Pipe()
	r.responses = json.NewDecoder(output)
	go func() {
		var stderr strings.Builder
		err := r.stream.Copy(pipe, &stderr)
		pipe.CloseWithError(errors.Join(fmt.Errorf("the cgroup reader has ended: %s", &stderr), err))
	}()
	return nil
}

// Close closes the files, and removes the cgroup reader. If that fails, clean finds it by its labels.
func (r *Reader) Close(ctx context.Context) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.direct.Close()
	if r.container != nil {
		_ = r.container.Remove(ctx)
	}
	if r.stream != nil {
		r.stream.Close()
	}
}
