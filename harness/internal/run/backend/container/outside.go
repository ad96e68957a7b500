package container

import (
	"context"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent"
	"github.com/cgrouplab/cgrouplab/harness/internal/agent/cgroupread"
	"github.com/cgrouplab/cgrouplab/harness/internal/await"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/backend"
)

// isReadFromOutside reports whether a container's cgroup is sampled without an agent. Such a sample can be taken only
// while the container runs. Only steps can make sure of that, so a case without steps gets none: its values would
// depend on who won a race.
func isReadFromOutside(c *lab.Case, spec *lab.Container) bool {
	return !spec.HasAgent() && c.Steps != nil
}

// startOutsideSampling samples the container's latest start until that ends.
func (c *container) startOutsideSampling(ctx context.Context) error {
	state, err := c.handle.Inspect(ctx)
	if err != nil {
		return err
	}
	c.outside = cgroupread.Container{ID: c.handle.ID, Pid: state.Pid}
	target, done := c.outside, c.done
	c.sandbox.polling.Go(func() {
		for !await.Closed(done, 0) && !await.Closed(c.sandbox.stopPolling, c.backend.sampleInterval()) {
			c.sampleFromOutside(c.sandbox.Context(), target)
		}
	})
	return nil
}

// sampleFromOutside takes one sample. If it cannot, the cgroup's metrics are unmeasured until it can again.
func (c *container) sampleFromOutside(ctx context.Context, target cgroupread.Container) {
	c.outsideOrder.Lock()
	defer c.outsideOrder.Unlock()
	version := c.backend.Host().Cgroup
	samples, err := c.sandbox.reader.Read(ctx, cgroupread.Request{
		Containers: []cgroupread.Container{target}, Details: true,
		Files: append(backend.FilesToRead(c.spec.FileReads(), c.spec.Limits, version), agent.HostCPU),
	})
	if err != nil || samples[0].Unreadable != "" {
		c.backend.engine.Log.Debug("read cgroup from outside", "id", target.ID, "error", err, "samples", samples)
		c.observer.MarkStalled()
		return
	}
	c.observer.AddOutsideSample(version, samples[0].Files, samples[0].Limits)
}
