package container

import (
	"context"
	"slices"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/limits"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/backend"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/hostcgroups"
)

func (b *Backend) newReader(lifetime time.Duration) *hostcgroups.Reader {
	return &hostcgroups.Reader{
		Engine: b.engine, Builder: b.pool.Builder, Lifetime: lifetime,
		Labels: b.pool.Session.Labels(time.Now().Add(lifetime)),
	}
}

// prepareDisk finds the host's disk if a case has limits on one, and returns a SkipError if they would have no effect.
func (b *Backend) prepareDisk(ctx context.Context, c *lab.Case) error {
	var all []limits.Limits
	for _, member := range c.CompareGroup { // cases that are compared are skipped together
		all = append(all, member.AllLimits()...)
	}
	if !slices.ContainsFunc(all, hostcgroups.NeedsDisk) {
		return nil
	}
	if b.disk == nil {
		r := b.newReader(b.engine.Timeout)
		defer r.Close(ctx)
		disk, err := r.Disk(ctx)
		if err != nil {
			return b.engine.Diagnose(ctx, err)
		}
		b.disk = &disk
	}
	for _, l := range all {
		if reason := hostcgroups.WhyUnenforced(l, *b.disk); reason != "" {
			return backend.SkipError(reason)
		}
	}
	return nil
}

// onDisk returns limits with the host's disk wherever they name none.
func (b *Backend) onDisk(l limits.Limits) limits.Limits {
	if b.disk == nil {
		return l
	}
	return l.OnDisk(b.disk.Path, b.disk.Number)
}
