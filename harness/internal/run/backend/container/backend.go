// Package container runs cases as containers on Docker or podman.
//
// A Backend is one engine. Each run of a case gets a sandbox, which holds the case's containers and parent cgroups.
// Unless it has init: false, each container runs its program under the agent, whose frames go to an observe.Observer.
// Sidecar containers may run beside them: a load generator for each server, one cgroup helper, one cgroup reader,
// and one that holds a shared network namespace. The command of a load step runs in a further container.
package container

import (
	"context"
	"runtime"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent/cgroupread"
	"github.com/cgrouplab/cgrouplab/harness/internal/host"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/image"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/vm"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/backend"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/observe"
)

// A Backend runs cases on one engine.
type Backend struct {
	engine *engine.Engine
	// vm is the VM that the engine runs in, or nil.
	vm       *vm.VM
	pool     *host.Pool
	retained *Retained
	// disk is the disk behind the containers' files. Prepare sets it once a case needs it.
	disk *cgroupread.Disk
}

// Open connects to a target's engine, and watches its health until ctx ends. Under --keep, finished sandboxes are
// added to retained.
func Open(ctx context.Context, pool *host.Pool, target host.Target, retained *Retained) (*Backend, error) {
	e, machine, err := pool.Open(ctx, target)
	if err != nil {
		return nil, err
	}
	go e.Heartbeat(ctx)
	return &Backend{engine: e, vm: machine, pool: pool, retained: retained}, nil
}

// Host returns what the engine says of its host.
func (b *Backend) Host() result.Host { return b.engine.Info.Host }

// Parallelism is a little above the number of CPUs, because starting a container is mostly waiting. Under emulation,
// more would only push cases towards their timeouts.
func (b *Backend) Parallelism() int {
	if b.Host().Emulated {
		return min(runtime.NumCPU(), b.Host().CPUs)
	}
	return min(b.Host().CPUs+2, 8)
}

// Prepare checks that the host meets the case's needs, and loads the images that it uses.
func (b *Backend) Prepare(ctx context.Context, c *lab.Case) error {
	if reason := host.UnmetReason(c, b.engine.Info); reason != "" {
		return backend.SkipError(reason)
	}
	if err := b.loadImages(ctx, c); err != nil {
		return b.engine.Diagnose(ctx, err)
	}
	if err := b.requireHealthchecks(ctx, c); err != nil {
		return err
	}
	return b.prepareDisk(ctx, c)
}

func (b *Backend) loadImages(ctx context.Context, c *lab.Case) error {
	for _, spec := range c.Programs() {
		if c.Needs.Alone && !spec.HasAgent() {
			b.pool.Cache.Log.Info(c.ID() + " has init: false, so nothing will tell if other work distorts its timing")
		}
		if _, err := b.program(ctx, spec); err != nil {
			return err
		}
		if spec.ReceivesRequests() || c.Network {
			if _, err := b.sidecarImage(ctx, image.Loadgen); err != nil {
				return err
			}
		}
	}
	if !c.NeedsHelper() {
		return nil
	}
	_, err := b.sidecarImage(ctx, image.CgroupHelper)
	return err
}

// sampleInterval returns the time between two samples of a cgroup.
func (b *Backend) sampleInterval() time.Duration {
	if b.Host().Emulated {
		return observe.EmulatedInterval
	}
	return observe.NativeInterval
}

// gracePeriod returns how long to wait for an agent that is late, before treating it as stalled.
func (b *Backend) gracePeriod() time.Duration {
	if b.Host().Emulated {
		return 30 * time.Second
	}
	return 10 * time.Second
}
