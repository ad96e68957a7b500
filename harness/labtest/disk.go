package labtest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/testcontainers/testcontainers-go"

	"github.com/cgrouplab/cgrouplab/harness/internal/cache"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/image"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/toolchain"
	"github.com/cgrouplab/cgrouplab/harness/internal/limits"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/hostcgroups"
)

// ErrUnenforced is the cause when a container does not start because its host would ignore one of its limits. A test
// may want to skip then.
var ErrUnenforced = errors.New("labtest: the host cannot enforce a limit")

// onEnginesDisk returns limits with the disk of testcontainers' engine wherever they name none.
func onEnginesDisk(ctx context.Context, l limits.Limits) (limits.Limits, error) {
	docker, err := testcontainers.NewDockerClientWithOpts(ctx)
	if err != nil {
		return l, err
	}
	defer docker.Close()
	c, err := cache.Open(slog.New(slog.DiscardHandler))
	if err != nil {
		return l, err
	}
	var e *engine.Engine
	for _, name := range engine.Names {
		if e, err = engine.Dial(ctx, name, docker.DaemonHost(), docker.Dialer(), nil, time.Minute); err == nil {
			break
		}
	}
	if err != nil {
		return l, err
	}
	defer e.Close()
	r := &hostcgroups.Reader{
		Engine: e, Builder: &image.Builder{Cache: c, Tools: &toolchain.Finder{Cache: c}},
		Labels: testcontainers.GenericLabels(), Lifetime: time.Minute,
	}
	defer r.Close(ctx)
	disk, err := r.Disk(ctx)
	if err != nil {
		return l, err
	}
	if reason := hostcgroups.WhyUnenforced(l, disk); reason != "" {
		return l, fmt.Errorf("%w: %s", ErrUnenforced, reason)
	}
	return l.OnDisk(disk.Path, disk.Number), nil
}
