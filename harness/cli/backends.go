package cli

import (
	"context"
	"errors"

	"github.com/cgrouplab/cgrouplab/harness/internal/host"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/session"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/backend"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/backend/cluster"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/backend/container"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/backend/pod"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/runner"
)

// backends connects the runner to the hosts and backends of one session.
type backends struct {
	*host.Pool
	retained  container.Retained
	ephemeral *cluster.Manager
	remote    *pod.Clusters
}

// withRunner calls work with a runner in a new session, and then removes whatever the session has created.
func (a *app) withRunner(ctx context.Context, keep bool, work func(*host.Pool, *runner.Runner) error) error {
	return a.withPool(ctx, keep, func(pool *host.Pool) error {
		b := &backends{Pool: pool, ephemeral: cluster.NewManager(pool), remote: pod.NewClusters(pool)}
		defer func() {
			if err := errors.Join(b.ephemeral.Close(), b.remote.Close(ctx)); err != nil {
				a.console.printf("%v", err)
			}
		}()
		return work(pool, &runner.Runner{Hosts: b, Log: a.log, RunID: pool.Session.ID})
	})
}

func (b *backends) Open(ctx context.Context, target host.Target) (backend.Backend, error) {
	switch {
	case target.Engine != "":
		return container.Open(ctx, b.Pool, target, &b.retained)
	case target.Node != "":
		return b.remote.Open(ctx, target)
	}
	return b.ephemeral.Open(target), nil
}

func (b *backends) Nodes(ctx context.Context, spec host.Spec) ([]string, error) {
	return b.remote.Nodes(ctx, spec.Kube)
}

func (b *backends) LockCPU(ctx context.Context, exclusive bool) (func(), error) {
	return session.LockCPU(ctx, exclusive)
}

func (b *backends) RemoveRetained(ctx context.Context) { b.retained.RemoveRunning(ctx) }

// runOneCase runs a case that a command has put together, and returns its record, which has not been masked.
func runOneCase(
	ctx context.Context, r *runner.Runner, name string, c lab.Builder, hosts []host.Spec, engines []string,
) (*result.Record, error) {
	l, err := lab.Build(name, lab.Options{}, c)
	if err != nil {
		return nil, err
	}
	jobs, err := r.Plan(ctx, l.Cases, hosts, engines)
	if err != nil {
		return nil, err
	}
	var record *result.Record
	r.Emit = func(emitted *result.Record) error {
		record = emitted
		return nil
	}
	err = r.Run(ctx, jobs)
	return record, err
}
