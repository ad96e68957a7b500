package container

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/cgrouplab/cgrouplab/harness/internal/host/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/image"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/observe"
)

// A sidecar is a container that runs one of the harness's own programs for a case. The zero sidecar is not started.
type sidecar struct {
	handle *engine.Container
	stream *engine.Stream
}

func (b *Backend) sidecarImage(ctx context.Context, p image.Program) (engine.Image, error) {
	built, err := b.pool.Builder.AgentImage(ctx, p, b.Host().Arch)
	if err != nil {
		return engine.Image{}, err
	}
	return b.engine.EnsureLoaded(ctx, built)
}

// start runs a program with spec.Command as its arguments, and returns its standard output. Once the program has ended,
// reads return an error that includes its standard error. The name is used in error messages.
func (s *sidecar) start(
	ctx context.Context, b *Backend, p image.Program, name string, spec engine.Spec,
) (io.Reader, error) {
	img, err := b.sidecarImage(ctx, p)
	if err != nil {
		return nil, err
	}
	spec.Image = img.ID
	spec.Command = slices.Concat(img.Entrypoint, spec.Command)
	s.handle, err = b.engine.Create(ctx, spec)
	if err == nil {
		s.stream, err = s.handle.Start(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("%s could not start the %s: %s", b.engine.Name(), name, engine.Message(err))
	}
	r, w := io.Pipe()
	stream := s.stream
	go func() {
		var stderr observe.OutputBuffer
		err := stream.Copy(w, &stderr)
		w.CloseWithError(errors.Join(fmt.Errorf("the %s has ended: %s", name, stderr.Excerpt()), err))
	}()
	return r, nil
}

// remove removes the container. If that fails, the pool tries again when it closes.
func (s *sidecar) remove(ctx context.Context) {
	if s.handle != nil {
		_ = s.handle.Remove(ctx)
	}
	if s.stream != nil {
		s.stream.Close()
	}
}
