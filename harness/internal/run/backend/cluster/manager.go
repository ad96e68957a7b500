// Package cluster runs cases on an ephemeral Kubernetes cluster. Each run of a case has its own namespace. The run's
// state watches the API and polls each node, and turns both into metrics.
package cluster

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cgrouplab/cgrouplab/harness/internal/host"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/kube"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/backend"
)

// A Manager starts the ephemeral clusters of one session, and keeps the last one for the next case.
type Manager struct {
	pool *host.Pool

	mu   sync.Mutex
	idle *reusableCluster
}

// A reusableCluster is a cluster that serves one case at a time.
type reusableCluster struct {
	*kube.Cluster
	// last is the most recent run. dirty is set if that run may have left more behind than its own objects.
	last  *sandbox
	dirty bool
}

// resetTimeout is about as long as it takes to start a new cluster instead.
const resetTimeout = 25 * time.Second

// NewManager returns a Manager that has no cluster yet.
func NewManager(pool *host.Pool) *Manager { return &Manager{pool: pool} }

// Open returns the backend for clusters whose nodes are VMs of a target's spec.
func (m *Manager) Open(target host.Target) backend.Backend {
	return &clusterBackend{manager: m, vmSpec: target.VM}
}

// acquire returns a cluster with a configuration: the idle one if it has that and can be reset, or else a new one.
func (m *Manager) acquire(ctx context.Context, config kube.Config) (*reusableCluster, error) {
	if c := m.swapIdle(nil); c != nil {
		if c.HasConfig(config) && c.reset(ctx) {
			return c, nil
		}
		c.Close()
	}
	c, err := kube.Start(ctx, m.pool.VMs(), config)
	return &reusableCluster{Cluster: c}, err
}

// release returns a cluster to the manager. Only one is kept, because under emulation even an idle kubelet uses much
// CPU.
func (m *Manager) release(c *reusableCluster) {
	if older := m.swapIdle(c); older != nil {
		older.Close()
	}
}

func (m *Manager) swapIdle(c *reusableCluster) *reusableCluster {
	m.mu.Lock()
	defer m.mu.Unlock()
	c, m.idle = m.idle, c
	return c
}

// Close stops the idle cluster, or leaves it up under --keep.
func (m *Manager) Close() error {
	c := m.swapIdle(nil)
	if c == nil {
		return nil
	}
	if !m.pool.Keep {
		c.Close()
		return nil
	}
	m.pool.Kept = append(m.pool.Kept, c.KubectlCommand()+" get pods # the cluster of the last case")
	return c.Detach()
}

// reset removes what the last case created, and reports whether the cluster can be reused.
func (c *reusableCluster) reset(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, resetTimeout)
	defer cancel()
	if c.dirty || c.Context().Err() != nil {
		return false
	}
	for _, m := range c.last.spec.Manifests {
		if c.last.remove(ctx, m) != nil {
			return false
		}
	}
	remaining := c.Client().Resource(kube.Pods).Namespace(c.last.namespace)
	err := kube.WaitFor(ctx, remaining, func(known map[string]*corev1.Pod) (bool, error) {
		for _, pod := range known {
			if grace := pod.DeletionGracePeriodSeconds; grace == nil || *grace > 1 {
				quickly := metav1.DeleteOptions{GracePeriodSeconds: new(int64(1))}
				return false, remaining.DeleteCollection(ctx, quickly, metav1.ListOptions{})
			}
		}
		return len(known) == 0, nil
	})
	return err == nil && c.WaitForNodes(ctx, func(n *corev1.Node) bool { return len(n.Spec.Taints) == 0 }) == nil
}
