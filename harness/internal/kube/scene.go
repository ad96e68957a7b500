package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent/census"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/run"
)

// askEvery is the pause between two looks at a node.
const askEvery = 433 * time.Millisecond

// A scene is one run of a case on a throw-away cluster: its Stage.
type scene struct {
	*cluster
	clusters  *Clusters
	asked     *lab.Cluster
	timeout   time.Duration
	namespace string
	images    map[string]nodeImage
	clock     *run.Clock
	view      *view

	// stopped holds the units that a step has stopped, such as "node-1/kubelet".
	stopped map[string]bool

	stop      context.CancelFunc
	following sync.WaitGroup
}

func (sc *scene) Clock() *run.Clock      { return sc.clock }
func (sc *scene) Host() result.Host      { return sc.host }
func (sc *scene) Alive() context.Context { return sc.alive }

// Open begins to watch, and makes the manifests that no step starts.
func (sc *scene) Open(ctx context.Context) error {
	ctx, sc.stop = context.WithCancel(ctx)
	api, v := sc.plane.client, sc.view
	gap := func() {
		sc.giveUp(errors.New("a watch on the API broke off, so a change may have been missed; run it again"))
	}
	var group errgroup.Group
	group.Go(func() error { return follow(ctx, api.Resource(nodes), v.sawNode, gap) })
	group.Go(func() error { return follow(ctx, api.Resource(pods).Namespace(sc.namespace), v.sawPod, gap) })
	group.Go(func() error {
		return follow(ctx, api.Resource(endpointSlices).Namespace(sc.namespace), v.sawEndpoints, gap)
	})
	group.Go(func() error { return follow(ctx, api.Resource(events).Namespace(sc.namespace), v.sawEvent, gap) })
	if err := cmp.Or(group.Wait(), sc.Refresh(ctx)); err != nil {
		return err
	}
	for _, n := range sc.nodes {
		sc.following.Go(func() {
			for ; ctx.Err() == nil && sc.read(n) == nil; time.Sleep(askEvery) {
				continue
			}
		})
	}
	for _, m := range sc.asked.Manifests {
		if !m.Held {
			if err := sc.apply(ctx, m); err != nil {
				return err
			}
		}
	}
	return nil
}

func (sc *scene) read(n *node) error {
	err := n.ask(run.FilesToRead(sc.asked.Own, sc.host.Cgroup), func(a census.Answer) { sc.view.sawCensus(n.name, a) })
	if err != nil {
		sc.giveUp(err)
	}
	return err
}

func (sc *scene) Refresh(context.Context) error { return sc.each(sc.read) }

func (sc *scene) Await(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, sc.timeout, fmt.Errorf("pods were left at the case's timeout of %v; raise it, or give steps that say what to wait for", sc.timeout))
	defer cancel()
	for !sc.view.allEnded() {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(askEvery):
		}
	}
	return nil
}

func ended(p *corev1.Pod) bool {
	return p.Status.Phase == corev1.PodSucceeded || p.Status.Phase == corev1.PodFailed
}

func (sc *scene) Look() (metric.Values, error) { return sc.view.look() }

func (sc *scene) Stale(name string, since time.Duration) bool { return sc.view.stale(name, since) }

func (sc *scene) Doubt(ctx context.Context, checks []result.Check, err error) error {
	// A part that has died may show in a call before it shows in its end.
	if err != nil && ctx.Err() == nil && sc.alive.Err() == nil && !errors.As(err, new(rejection)) {
		sc.spoilt = true
		time.Sleep(200 * time.Millisecond)
	}
	if err := cmp.Or(context.Cause(sc.alive), err); err != nil {
		return err
	}
	return cmp.Or(sc.each(func(n *node) error { return sc.checkUnits(ctx, n) }), sc.view.unmatched(checks))
}

// checkUnits finds a kubelet that has died by itself. For most of a minute the API
// would go on showing its last words, and a check that nothing changes would pass.
func (sc *scene) checkUnits(ctx context.Context, n *node) error {
	for _, unit := range []string{"kubelet", "containerd"} {
		if !sc.stopped[n.name+"/"+unit] && !sc.stopped[n.name+"/containerd"] && n.guest.Run(ctx, "pgrep", "--exact", unit) != nil && ctx.Err() == nil {
			sc.spoilt = true
			return errors.Join(fmt.Errorf("the %s of %s has died", unit, n.name), n.kubeletFailure(ctx, false))
		}
	}
	return nil
}

// Cue has least_ready count from each action.
func (sc *scene) Cue(step *lab.Step) {
	if step.Verb != lab.Wait && step.Verb != lab.Hold {
		sc.view.resetLeast()
	}
}

func (sc *scene) Record(record *result.Record, values metric.Values) {
	record.Observed, record.Settings, record.Containers = values, sc.design.changed, sc.view.evidence()
	record.Images = map[string]string{}
	for name, img := range sc.images {
		record.Images[name] = img.digest
	}
	maps.DeleteFunc(record.Observed, func(name string, _ metric.Value) bool {
		return strings.HasSuffix(name, ".stdout") || strings.HasSuffix(name, ".stderr")
	})
}

func (sc *scene) Close(context.Context) {
	sc.stop()
	sc.following.Wait()
	// Under disk pressure a kubelet deletes images.
	sc.spoilt = sc.spoilt || sc.view.sawDiskPressure()
	sc.clusters.give(sc.cluster)
}

func (sc *scene) Statuses() []run.Status { return sc.view.statuses() }
