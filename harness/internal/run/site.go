package run

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent"
	"github.com/cgrouplab/cgrouplab/harness/internal/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/host"
	"github.com/cgrouplab/cgrouplab/harness/internal/image"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/vm"
)

// A site is an engine that cases are running on.
type site struct {
	*engine.Engine
	guest *vm.Guest // that it runs in, or nil
	pool  *host.Pool
	kept  *kept
}

// A program is what a container runs.
type program struct {
	engine.Image
	name       string // as a person would give it to docker run
	digest     string
	command    []string
	goVersion  string // of a package
	stopSignal int
	// ours says that the image holds the agent already.
	ours bool
}

func (s *site) Host() result.Host { return s.Info.Host }

// Parallel is a few more than there are CPUs, as a container's start is mostly
// waiting. Under emulation more would only push cases towards their timeouts.
func (s *site) Parallel() int {
	if s.Info.Host.Emulated {
		return min(runtime.NumCPU(), s.Info.Host.CPUs)
	}
	return min(s.Info.Host.CPUs+2, 8)
}

func (s *site) Ready(ctx context.Context, c *lab.Case) error {
	if reason := host.Unmet(c, s.Info); reason != "" {
		return Unfit(reason)
	}
	for _, container := range c.Containers {
		if c.Needs.Alone && !container.Watched() {
			s.pool.Cache.Say("%s has init: false, so nothing will tell if other work spoils its timing", c.ID())
		}
		_, err := s.program(ctx, container)
		if err == nil && container.Serves() {
			_, err = s.ownImage(ctx, image.Sender)
		}
		if err != nil {
			return s.Diagnose(ctx, err)
		}
	}
	if c.NeedsHelper() {
		if _, err := s.ownImage(ctx, image.Helper); err != nil {
			return s.Diagnose(ctx, err)
		}
	}
	return nil
}

func (s *site) program(ctx context.Context, c *lab.Container) (program, error) {
	if c.Image != "" {
		return s.usersImage(ctx, c)
	}
	built, err := Build(ctx, s.pool.Builder, c, s.Info.Host.Arch)
	if err != nil {
		return program{}, err
	}
	held, err := s.Built(ctx, built)
	return program{Image: held, name: built.Alias, digest: built.Digest, goVersion: built.GoVersion, command: slices.Concat(held.Entrypoint, c.Args), stopSignal: agent.SIGTERM, ours: true}, err
}

// Build returns the image of a container that runs a workload or a package.
func Build(ctx context.Context, b *image.Builder, c *lab.Container, arch string) (*image.Image, error) {
	if c.Package != "" {
		return b.Package(ctx, image.Package{Dir: c.Dir(), Tags: strings.Join(c.Tags, ","), Go: string(c.Go), Arch: arch})
	}
	return b.Workload(ctx, image.Workload{Name: c.Workload, Go: string(c.Go), GoMod: string(c.GoMod), Arch: arch})
}

func (s *site) usersImage(ctx context.Context, c *lab.Container) (program, error) {
	held, err := s.Obtain(ctx, c.Image, s.pool.Cache.Say)
	switch {
	case err != nil:
		return program{}, err
	case held.Arch != s.Info.Host.Arch:
		return program{}, fmt.Errorf("the image %s is built for %s and the host is %s; use an image for the host's architecture", c.Image, held.Arch, s.Info.Host.Arch)
	}
	held, err = s.Vet(ctx, held)
	if err != nil {
		return program{}, fmt.Errorf("the image %s is not run under %s: %w", c.Image, s.Name(), err)
	}
	args := c.Args
	if len(args) == 0 {
		args = held.Cmd
	}
	// ENTRYPOINT [""] is how a Dockerfile clears the entry point of its base image.
	command := slices.Concat(held.Entrypoint, args)
	if slices.Equal(held.Entrypoint, []string{""}) {
		command = args
	}
	stopSignal, err := agent.ParseSignal(cmp.Or(held.StopSignal, "SIGTERM"))
	if err != nil {
		return program{}, fmt.Errorf("the STOPSIGNAL of the image %s: %w", c.Image, err)
	}
	if len(command) == 0 {
		return program{}, fmt.Errorf("the image %s has no entry point or command; give one in args", c.Image)
	}
	if _, err := s.pool.Builder.Program(ctx, image.Agent, held.Arch); err != nil {
		return program{}, err
	}
	return program{Image: held, name: c.Image, digest: held.ID, command: command, stopSignal: stopSignal}, nil
}

// The times between two readings share no factor with the CPU period of 100 ms, or
// readings would always fall on the same phase of it.
const (
	fastPace = 61 * time.Millisecond
	slowPace = 233 * time.Millisecond
)

// pace returns the time between two readings, and how long past a deadline a
// stalled agent is waited for.
func (s *site) pace() (every, grace time.Duration) {
	if s.Info.Host.Emulated {
		return slowPace, 30 * time.Second
	}
	return fastPace, 10 * time.Second
}
