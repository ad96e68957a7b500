// Package kube runs cases on Kubernetes: on a throw-away cluster, or as plain
// pods on the user's own.
//
// A throw-away cluster has its control plane on this machine's loopback, where it
// is fast, and a real kubelet and containerd in each guest. The guests' only way
// out is a tunnel to the API server.
package kube

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"

	"github.com/cgrouplab/cgrouplab/harness/internal/cache"
	"github.com/cgrouplab/cgrouplab/harness/internal/host"
	"github.com/cgrouplab/cgrouplab/harness/internal/run"
)

// Clusters holds the clusters that one session uses.
type Clusters struct {
	pool    *host.Pool
	remotes cache.Memo[host.Kube, *remote]

	mu sync.Mutex
	// idle is the cluster of the last case, which the next may share.
	idle *cluster
	used []*remote
}

// New returns the clusters of a session, of which there are none yet.
func New(pool *host.Pool) *Clusters {
	klog.SetLogger(logr.Discard()) // the client would tell of every watch that ends
	return &Clusters{pool: pool}
}

// Site returns the place where a job runs.
func (cs *Clusters) Site(ctx context.Context, job run.Job) (run.Site, error) {
	if job.Target.Node == "" {
		return &site{clusters: cs, guest: job.Target.Guest}, nil
	}
	r, err := cs.remote(ctx, job.Target.Kube)
	if err != nil {
		return nil, err
	}
	return r.site(job.Target), nil
}

// take returns a cluster of a design: the idle one if that fits and is clean, or
// else a new one.
func (cs *Clusters) take(ctx context.Context, d design) (*cluster, error) {
	if c := cs.swap(nil); c != nil {
		if c.design.key() == d.key() && c.clear(ctx) {
			return c, nil
		}
		c.close()
	}
	return start(ctx, cs.pool, d)
}

// give takes a cluster back. Only one is kept, as an idle kubelet is not idle
// enough under emulation.
func (cs *Clusters) give(c *cluster) {
	if older := cs.swap(c); older != nil {
		older.close()
	}
}

func (cs *Clusters) swap(c *cluster) *cluster {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	c, cs.idle = cs.idle, c
	return c
}

// Close ends the throw-away cluster, or hands it over for --keep, and removes the
// session's namespaces from the user's clusters.
func (cs *Clusters) Close(ctx context.Context) (err error) {
	ctx = context.WithoutCancel(ctx)
	if c := cs.swap(nil); c != nil && cs.pool.Keep {
		err = c.handOver()
		cs.pool.Kept = append(cs.pool.Kept, fmt.Sprintf("%s --kubeconfig %s get pods    # the cluster of the last case", c.design.programs["kubectl"], c.plane.kubeconfig()))
	} else if c != nil {
		c.close()
	}
	for _, r := range cs.used {
		if cs.pool.Keep {
			cs.pool.Kept = append(cs.pool.Kept, fmt.Sprintf("kubectl --context %s --namespace %s get pods", r.Context, r.namespace))
		} else {
			err = errors.Join(err, r.close(ctx))
		}
	}
	return err
}
