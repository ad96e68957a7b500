package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent/nodestats"
	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/kube"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/backend"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/observe"
)

// pollInterval is the pause between two samples of a node.
const pollInterval = 433 * time.Millisecond

// A sandbox is one run of a case on an ephemeral cluster.
type sandbox struct {
	*reusableCluster
	manager   *Manager
	spec      *lab.Cluster
	timeout   time.Duration
	namespace string
	images    map[string]nodeImage
	timeline  *observe.Timeline
	state     *state
	// prometheus is set for a case with a promql step.
	prometheus *kube.Prometheus

	transcript []result.Exchange
	// busyDuringLoad is set if a hypervisor stole too much time during a load.
	busyDuringLoad error

	// stopped holds the units that a step has stopped, such as "node-1/kubelet".
	stopped map[string]bool

	stop    context.CancelFunc
	polling sync.WaitGroup
}

func (s *sandbox) Timeline() *observe.Timeline { return s.timeline }

// Start starts the watches, and creates the manifests that no step starts.
func (s *sandbox) Start(ctx context.Context) error {
	ctx, s.stop = context.WithCancel(ctx)
	api := s.Client()
	onGap := func() {
		s.Fail(errors.New("a watch on the API broke off, so a change may have been missed; run it again"))
	}
	var group errgroup.Group
	group.Go(func() error { return kube.Watch(ctx, api.Resource(kube.Nodes), s.state.onNode, onGap) })
	group.Go(func() error {
		return kube.Watch(ctx, api.Resource(kube.Pods).Namespace(s.namespace), s.state.onPod, onGap)
	})
	group.Go(func() error {
		return kube.Watch(ctx, api.Resource(kube.EndpointSlices).Namespace(s.namespace), s.state.onEndpoints, onGap)
	})
	group.Go(func() error {
		return kube.Watch(ctx, api.Resource(kube.Events).Namespace(s.namespace), s.state.onEvent, onGap)
	})
	if err := cmp.Or(group.Wait(), s.Sample(ctx)); err != nil {
		return err
	}
	for _, n := range s.Nodes() {
		s.polling.Go(func() {
			for ctx.Err() == nil && s.pollNode(n) == nil {
				time.Sleep(pollInterval)
			}
		})
	}
	if s.spec.RunsPrometheus {
		if err := s.startPrometheus(ctx); err != nil {
			return err
		}
	}
	for _, m := range s.spec.Manifests {
		if !m.StartedByStep {
			if err := s.apply(ctx, m); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *sandbox) pollNode(n *kube.Node) error {
	defaults := s.spec.Defaults
	files := append(backend.FilesToRead(defaults.FileReads(), defaults.Limits, s.Host().Cgroup), cgroup.ParentCPUStat)
	requestedAt := s.timeline.Now()
	err := n.Poll(files, func(stats nodestats.Response) { s.state.onNodeStats(n.Name, requestedAt, stats) })
	if err != nil {
		s.Fail(err)
	}
	return err
}

func (s *sandbox) Sample(context.Context) error { return s.EachNode(s.pollNode) }

func (s *sandbox) Wait(ctx context.Context) error {
	timeoutErr := fmt.Errorf(
		"pods were left at the case's timeout of %v; raise it, or give steps that say what to wait for", s.timeout)
	ctx, cancel := context.WithTimeoutCause(ctx, s.timeout, timeoutErr)
	defer cancel()
	for !s.state.allEnded() {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(pollInterval):
		}
	}
	return s.Sample(ctx)
}

func ended(p *corev1.Pod) bool {
	return p.Status.Phase == corev1.PodSucceeded || p.Status.Phase == corev1.PodFailed
}

func (s *sandbox) Snapshot() (metric.Values, error) { return s.state.snapshot() }

func (s *sandbox) Stale(name string, since time.Duration) bool { return s.state.stale(name, since) }

func (s *sandbox) Lagging(name string, since time.Duration) bool { return s.state.lagging(name, since) }

func (s *sandbox) Validate(ctx context.Context, checks []result.Check, err error) error {
	// A component's death can make a call fail before its exit has been noticed.
	if err != nil && ctx.Err() == nil && s.Context().Err() == nil && !errors.As(err, new(backend.RejectedError)) {
		s.dirty = true
		time.Sleep(200 * time.Millisecond)
	}
	s.takeTranscript(ctx)
	if err := cmp.Or(context.Cause(s.Context()), err); err != nil {
		return err
	}
	unitsErr := s.EachNode(func(n *kube.Node) error { return s.checkUnits(ctx, n) })
	return cmp.Or(unitsErr, s.state.checkSelectors(checks), s.busyDuringLoad)
}

// checkUnits returns an error if a node's kubelet or containerd has died unexpectedly. The API would keep showing the
// last status for most of a minute, and a check that nothing changes would pass.
func (s *sandbox) checkUnits(ctx context.Context, n *kube.Node) error {
	for _, unit := range []string{"kubelet", "containerd"} {
		if s.stopped[n.Name+"/"+unit] || s.stopped[n.Name+"/containerd"] {
			continue
		}
		err := n.VM.Run(ctx, "pgrep", "--exact", unit)
		if err != nil && ctx.Err() == nil {
			s.dirty = true
			return errors.Join(fmt.Errorf("the %s of %s has died", unit, n.Name), n.KubeletFailure(ctx, false))
		}
	}
	return nil
}

// BeforeStep resets least_ready at each action.
func (s *sandbox) BeforeStep(step *lab.Step) {
	if step.Verb != lab.Wait && step.Verb != lab.Hold {
		s.state.resetLeastReady()
	}
}

func (s *sandbox) Close(context.Context) {
	s.stop()
	s.polling.Wait()
	if s.prometheus != nil {
		s.prometheus.Stop()
	}
	// Under disk pressure a kubelet deletes images.
	s.dirty = s.dirty || s.state.hadDiskPressure()
	s.manager.release(s.reusableCluster)
}

func (s *sandbox) Statuses() []observe.Status { return s.state.statuses() }

func (s *sandbox) FillRecord(record *result.Record) {
	record.Settings, record.Containers, record.Transcript = s.Settings(), s.state.containerRecords(), s.transcript
	if s.prometheus != nil {
		record.Settings = append(slices.Clone(record.Settings), result.Setting{
			Component: "Prometheus", Name: "scrape_interval", Value: s.spec.ScrapeInterval.String(), Default: "1m",
		})
	}
	record.Images = map[string]string{}
	for name, img := range s.images {
		record.Images[name] = img.digest
	}
}

var _ interface {
	backend.LagReporter
	backend.Validator
} = (*sandbox)(nil)
