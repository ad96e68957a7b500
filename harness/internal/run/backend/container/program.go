package container

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/image"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/backend"
)

// A program is what a container runs: an image that the engine holds, and a command in it.
type program struct {
	image engine.Image
	// name is the image's name as a person would give it to docker run.
	name       string
	digest     string
	command    []string
	stopSignal int
	// goVersion is set if the harness built the program from a Go package.
	goVersion string
	// includesAgent says that the harness built the image, so the agent need not be copied in.
	includesAgent bool
}

// program builds or pulls a container's image, unless that has been done already.
func (b *Backend) program(ctx context.Context, spec *lab.Container) (program, error) {
	if spec.Image != "" {
		return b.programFromImage(ctx, spec)
	}
	built, err := backend.BuildImage(ctx, b.pool.Builder, spec, b.Host().Arch)
	if err != nil {
		return program{}, err
	}
	img, err := b.engine.EnsureLoaded(ctx, built)
	return program{
		image: img, name: built.Alias, digest: built.Digest, command: commandOf(img, spec),
		stopSignal: agent.SIGTERM, goVersion: built.GoVersion, includesAgent: true,
	}, err
}

func (b *Backend) programFromImage(ctx context.Context, spec *lab.Container) (program, error) {
	img, err := b.engine.EnsurePulled(ctx, spec.Image, b.Host().Arch)
	if err != nil {
		return program{}, err
	}
	img, err = b.engine.ValidateImage(ctx, img)
	if err != nil {
		return program{}, fmt.Errorf("the image %s is not run under %s: %w", spec.Image, b.engine.Name(), err)
	}
	p := program{image: img, name: spec.Image, digest: img.ID, command: commandOf(img, spec)}
	if len(p.command) == 0 {
		return program{}, fmt.Errorf("the image %s has no entry point or command; give one in args", spec.Image)
	}
	p.stopSignal, err = agent.ParseSignal(cmp.Or(img.StopSignal, "SIGTERM"))
	if err != nil {
		return program{}, fmt.Errorf("the STOPSIGNAL of the image %s: %w", spec.Image, err)
	}
	// Build the agent now, so that its compilation is not part of a run.
	_, err = b.pool.Builder.Program(ctx, image.Agent, img.Arch)
	return p, err
}

// commandOf returns the command that docker run would start.
func commandOf(img engine.Image, spec *lab.Container) []string {
	if command := spec.OwnCommand(); command != nil {
		return command
	}
	args := spec.Args
	if len(args) == 0 {
		args = img.Cmd
	}
	// ENTRYPOINT [""] is how a Dockerfile clears the entry point of its base image.
	if slices.Equal(img.Entrypoint, []string{""}) {
		return args
	}
	return slices.Concat(img.Entrypoint, args)
}
