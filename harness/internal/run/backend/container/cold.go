package container

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
)

// dropImageFromCache has the agent drop the image's files from the page cache. It does so in a container of its own,
// since the walk would otherwise be charged to the one that is measured.
func (c *container) dropImageFromCache(ctx context.Context) error {
	own := c.engineSpec()
	spec := engine.Spec{
		Image: own.Image, Labels: own.Labels, Command: []string{agent.Path, "-drop-cache"}, User: "0",
		NetworkDisabled: true, NoStdin: true,
	}
	if !c.program.includesAgent {
		spec.Volume = agent.Dir
	}
	helper := &container{backend: c.backend, spec: &lab.Container{}, program: c.program}
	defer helper.remove(context.WithoutCancel(ctx))
	err := helper.createAndStart(ctx, spec)
	if err == nil {
		defer context.AfterFunc(ctx, helper.stream.Close)()
		err = errors.Join(helper.stream.Copy(io.Discard, io.Discard), ctx.Err())
	}
	if err != nil {
		return fmt.Errorf("the image could not be dropped from the page cache: %w", err)
	}
	return nil
}
