package labtest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
	"github.com/testcontainers/testcontainers-go"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent"
	"github.com/cgrouplab/cgrouplab/harness/internal/cache"
	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/image"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/toolchain"
	"github.com/cgrouplab/cgrouplab/harness/internal/limits"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/hostcgroups"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/observe"
)

// WithLimits limits a container by flags of docker run, such as "--memory=64m" or
// "--cpus=0.5", and runs cgrouplab's agent as its PID 1 so that Check can be called.
// Put it after any other option that changes the entry point or the resources.
func WithLimits(flags ...string) testcontainers.CustomizeRequestOption {
	return func(req *testcontainers.GenericContainerRequest) error {
		values := map[string][]string{}
		for _, flag := range flags {
			name, value, _ := strings.Cut(flag, "=")
			name = strings.TrimPrefix(name, "--")
			if !slices.Contains(flagNames(), name) {
				return fmt.Errorf("labtest: %q is not --NAME=VALUE with one of %s",
					flag, strings.Join(flagNames(), ", "))
			}
			values[name] = append(values[name], value)
		}
		given, err := limits.FromFlags(values)
		if err != nil {
			return fmt.Errorf("labtest: %w", err)
		}
		w := &wrapper{}
		if hostcgroups.NeedsDisk(given) {
			if given, err = onEnginesDisk(context.Background(), given); err != nil {
				return err
			}
		}
		setLimits := func(host *container.HostConfig) { engine.SetLimits(host, given) }
		return errors.Join(
			testcontainers.WithHostConfigModifier(setLimits)(req),
			testcontainers.WithConfigModifier(w.wrap)(req),
			testcontainers.WithAdditionalLifecycleHooks(testcontainers.ContainerLifecycleHooks{
				PostCreates: []testcontainers.ContainerHook{w.install},
			})(req),
		)
	}
}

// flagNames returns the limits that take a value, and that an engine applies.
func flagNames() []string {
	var names []string
	for _, limit := range limits.Table {
		if !limit.ByHarness && limit.Form != limits.Switch {
			names = append(names, limit.Name)
		}
	}
	return names
}

// A wrapper puts the agent in front of a container's command.
type wrapper struct {
	arch string
	err  error // of wrap, which cannot return one
}

// wrap is called once the image has been pulled or built.
func (w *wrapper) wrap(config *container.Config) {
	ctx := context.Background()
	docker, err := testcontainers.NewDockerClientWithOpts(ctx)
	w.err = err
	if err != nil {
		return
	}
	defer docker.Close()
	img, err := docker.ImageInspect(ctx, config.Image)
	w.arch, w.err = img.Architecture, err
	if len(config.Entrypoint) == 0 && img.Config != nil {
		config.Entrypoint = img.Config.Entrypoint
		if len(config.Cmd) == 0 {
			config.Cmd = img.Config.Cmd
		}
	}
	files := append(cgroup.FileNames(cgroup.V1), cgroup.FileNames(cgroup.V2)...)
	options := observe.AgentOptions{
		Files:    slices.Compact(slices.Sorted(slices.Values(files))),
		Interval: observe.EmulatedInterval, Timeout: 24 * time.Hour, Env: config.Env,
		Flags: []string{"-journal=" + observe.FrameLogPath},
	}
	if img.Config != nil {
		options.Env = slices.Concat(img.Config.Env, config.Env)
	}
	config.Entrypoint = append(options.Command(), config.Entrypoint...)
	config.Env = observe.WithEnv(config.Env, options.ExtraEnv())
	// A volume can be written under a read-only root too.
	if config.Volumes == nil {
		config.Volumes = map[string]struct{}{}
	}
	config.Volumes[agent.Dir] = struct{}{}
}

func (w *wrapper) install(ctx context.Context, ctr testcontainers.Container) error {
	c, err := cache.Open(slog.New(slog.DiscardHandler))
	if err := errors.Join(w.err, err); err != nil {
		return err
	}
	pid1, err := (&image.Builder{Cache: c, Tools: &toolchain.Finder{Cache: c}}).Program(ctx, image.Agent, w.arch)
	if err != nil {
		return err
	}
	docker, err := testcontainers.NewDockerClientWithOpts(ctx)
	if err != nil {
		return err
	}
	defer docker.Close()
	// The container's own methods copy to /, which may be read-only.
	archive := image.Archive(image.File{
		Path: path.Base(agent.Path), Source: pid1.Path,
	}, image.File{Path: path.Base(observe.FrameLogPath), Source: os.DevNull, Writable: true})
	defer archive.Close()
	_, err = docker.CopyToContainer(ctx, ctr.GetContainerID(),
		client.CopyToContainerOptions{DestinationPath: agent.Dir, Content: archive})
	return err
}
