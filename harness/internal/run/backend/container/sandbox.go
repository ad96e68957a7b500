package container

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/backend"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/hostcgroups"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/loadgen"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/observe"
)

// keepDuration is how long a container that --keep leaves up may run.
const keepDuration = time.Hour

// A sandbox holds the containers and parent cgroups of one run of a case.
type sandbox struct {
	backend    *Backend
	spec       *lab.Case
	timeline   *observe.Timeline
	containers []*container
	parents    []*parent
	helper     *helperClient
	reader     *hostcgroups.Reader
	// loadCommands are those that load steps have started so far.
	loadCommands []loadCommand
	// networkSidecar holds the namespace of a case with network: true, and ports is its client.
	networkSidecar sidecar
	ports          *loadgen.Client
	// busyDuringLoad says why the latencies of a load cannot be trusted, if that is so.
	busyDuringLoad error
	// checkVMHost returns an error if other work has competed with the VM since the sandbox was created.
	checkVMHost func() error

	stopPolling chan struct{}
	polling     sync.WaitGroup
}

var _ interface {
	backend.StepRunner
	backend.Validator
} = (*sandbox)(nil)

// NewSandbox returns a sandbox in which nothing has been created yet.
func (b *Backend) NewSandbox(_ context.Context, c *lab.Case) (backend.Sandbox, error) {
	s := &sandbox{
		backend:     b,
		spec:        c,
		timeline:    observe.NewTimeline(),
		helper:      &helperClient{backend: b},
		checkVMHost: monitorVMHost(b.vm),
		stopPolling: make(chan struct{}),
	}
	s.reader = b.newReader(s.lifetime() + b.engine.Timeout)
	for _, spec := range c.Parents {
		s.parents = append(s.parents, newParent(s, spec))
	}
	for _, spec := range c.Containers {
		s.containers = append(s.containers, newContainer(s, spec))
	}
	return s, context.Cause(s.Context())
}

func (s *sandbox) Timeline() *observe.Timeline { return s.timeline }
func (s *sandbox) Host() result.Host           { return s.backend.Host() }
func (s *sandbox) Context() context.Context    { return s.backend.engine.Context() }

// lifetime returns how long a container may run. In a case with steps, the case's timeout must end the steps first,
// because a container's own timeout would look like an outcome.
func (s *sandbox) lifetime() time.Duration {
	if s.spec.Steps == nil {
		return s.spec.Timeout
	}
	lifetime := s.spec.Timeout + s.backend.gracePeriod()
	if s.backend.pool.Keep {
		return max(keepDuration, lifetime)
	}
	return lifetime
}

func (s *sandbox) Start(ctx context.Context) error {
	if err := s.createParents(ctx); err != nil {
		return err
	}
	if err := s.createNetwork(ctx); err != nil {
		return err
	}
	if slices.ContainsFunc(s.containers, func(c *container) bool { return isReadFromOutside(s.spec, c.spec) }) {
		// A case that reads nothing of the cgroup can do without the reader, and any other ends in error later.
		if err := s.reader.Start(ctx); err != nil {
			s.backend.pool.Cache.Log.Info(err.Error())
		}
	}
	// The pages of an image can be dropped only while no container has them mapped.
	for _, c := range s.containers {
		var err error
		c.program, err = s.backend.program(ctx, c.spec)
		if err == nil && c.spec.Cold {
			err = c.dropImageFromCache(ctx)
		}
		if err != nil {
			return err
		}
	}
	for _, c := range s.containers {
		if p := s.parent(c.spec.Limits.CgroupParent); p != nil {
			c.cgroupParent = p.cgroupName
		}
		if c.spec.StartedByStep() {
			continue
		}
		if err := c.start(ctx); err != nil {
			return err
		}
	}
	return nil
}

// createParents starts the cgroup helper if the case needs one, and has it create the parent cgroups.
func (s *sandbox) createParents(ctx context.Context) error {
	if !s.spec.NeedsHelper() {
		return nil
	}
	// The helper must outlive every container, each of which may be late by a grace period.
	lifetime := s.lifetime() + time.Duration(2+len(s.containers))*s.backend.gracePeriod()
	if s.backend.pool.Keep {
		lifetime += keepDuration
	}
	if err := s.helper.start(ctx, lifetime); err != nil {
		return err
	}
	for _, p := range s.parents {
		if err := p.setLimits(p.spec.Limits); err != nil {
			return fmt.Errorf("the parent %s could not be made: %w", p.spec.Name, err)
		}
		s.polling.Go(func() { p.poll(s.stopPolling, s.backend.sampleInterval()) })
	}
	return nil
}

func (s *sandbox) Wait(ctx context.Context) error {
	for _, c := range s.containers {
		if err := c.wait(ctx); err != nil {
			return err
		}
	}
	return s.Sample(ctx)
}

func (s *sandbox) Sample(ctx context.Context) error {
	var group errgroup.Group
	for _, c := range s.containers {
		group.Go(func() error { return c.sample(ctx) })
	}
	for _, p := range s.parents {
		group.Go(p.sample)
	}
	return group.Wait()
}

// Snapshot names each metric after its container or parent. The metrics of a case's only container also appear
// without that prefix, and so does go_version if it is the same in all containers.
func (s *sandbox) Snapshot() (metric.Values, error) {
	values := metric.Values{}
	var goVersions []metric.Value
	var errs []error
	ofParents := map[string]metric.Values{}
	for _, p := range s.parents {
		ofParents[p.spec.Name] = p.values()
		s.addThrottlingByParents(ofParents[p.spec.Name], p.spec.Limits.CgroupParent, ofParents)
		backend.AddQualified(values, p.spec.Name, ofParents[p.spec.Name])
	}
	for _, c := range s.containers {
		own := c.observer.Values()
		s.addThrottlingByParents(own, c.spec.Limits.CgroupParent, ofParents)
		backend.AddQualified(values, c.spec.Name(), own)
		if len(s.containers) == 1 {
			maps.Copy(values, own)
		}
		goVersions = append(goVersions, own[metric.GoVersion])
		errs = append(errs, c.observer.Err())
	}
	if versions := slices.Compact(goVersions); len(versions) == 1 && !versions[0].IsZero() {
		values[metric.GoVersion] = versions[0]
	}
	return values, errors.Join(errs...)
}

func (s *sandbox) Statuses() []observe.Status {
	statuses := make([]observe.Status, len(s.containers))
	for i, c := range s.containers {
		statuses[i] = c.observer.Status()
	}
	return statuses
}

func (s *sandbox) Stale(name string, since time.Duration) bool {
	tolerance := 4 * s.backend.sampleInterval()
	owner, rest, _ := strings.Cut(name, ".")
	if c := s.container(owner); c != nil {
		return c.observer.Stale(rest, since, tolerance)
	}
	return len(s.containers) == 1 && s.containers[0].observer.Stale(name, since, tolerance)
}

func (s *sandbox) Validate(ctx context.Context, _ []result.Check, runErr error) error {
	if runErr != nil {
		return s.backend.engine.Diagnose(ctx, cmp.Or(s.backend.engine.Confirm(), runErr))
	}
	if err := s.backend.engine.Confirm(); err != nil {
		return err
	}
	if s.spec.Needs.Alone {
		return cmp.Or(s.busyDuringLoad, checkContention(s.containers, s.loadCommands), s.checkVMHost())
	}
	return nil
}

func (s *sandbox) FillRecord(record *result.Record) {
	if len(s.containers) == 1 {
		backend.DropQualified(record.Observed, s.containers[0].spec.Name())
	}
	for _, c := range s.containers {
		record.Containers = append(record.Containers, c.record())
	}
	for _, p := range s.parents {
		record.Containers = append(record.Containers, p.record())
	}
}

// Close removes the sandbox's containers and cgroups, or leaves them up under --keep.
func (s *sandbox) Close(ctx context.Context) {
	close(s.stopPolling)
	s.polling.Wait()
	s.reader.Close(ctx)
	if s.backend.pool.Keep {
		s.backend.retained.add(s)
		return
	}
	s.remove(ctx)
}

func (s *sandbox) remove(ctx context.Context) {
	// podman does not remove a container whose network namespace another has joined.
	for _, command := range s.loadCommands {
		command.remove(ctx)
	}
	var removing sync.WaitGroup
	for _, c := range s.containers {
		removing.Go(func() { c.remove(ctx) })
	}
	removing.Wait()
	s.networkSidecar.remove(ctx)
	s.helper.close(ctx)
}

// container returns the container of that name, or nil.
func (s *sandbox) container(name string) *container {
	for _, c := range s.containers {
		if c.spec.Name() == name {
			return c
		}
	}
	return nil
}

// parent returns the parent cgroup of that name, or nil.
func (s *sandbox) parent(name string) *parent {
	for _, p := range s.parents {
		if p.spec.Name == name {
			return p
		}
	}
	return nil
}
