// Package pod runs a container case as one plain pod on a node of the user's own cluster. The agent wraps the workload,
// and its frames come back as the pod's log.
package pod

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/cgrouplab/cgrouplab/harness/internal/cache"
	"github.com/cgrouplab/cgrouplab/harness/internal/host"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/kube"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/session"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/backend"
)

// apiTimeout is how long a call to the API may take.
const apiTimeout = 30 * time.Second

// Clusters holds the user's clusters that one session uses.
type Clusters struct {
	pool      *host.Pool
	connected cache.Memo[host.Kube, *userCluster]

	mu   sync.Mutex
	used []*userCluster
}

// NewClusters returns a Clusters that has not connected to any yet.
func NewClusters(pool *host.Pool) *Clusters { return &Clusters{pool: pool} }

// Open returns the backend for a target's node.
func (cs *Clusters) Open(ctx context.Context, target host.Target) (backend.Backend, error) {
	r, err := cs.connect(ctx, target.Kube)
	if err != nil {
		return nil, err
	}
	b := &nodeBackend{userCluster: r, host: kube.HostOf(r.nodes[target.Node])}
	b.host.Spec = target.Host()
	return b, nil
}

// Close deletes the session's namespaces, or leaves them under --keep.
func (cs *Clusters) Close(ctx context.Context) error {
	var errs []error
	for _, r := range cs.used {
		if cs.pool.Keep {
			command := fmt.Sprintf("kubectl --context %s --namespace %s get pods", r.Context, r.namespace)
			cs.pool.Kept = append(cs.pool.Kept, command)
		} else {
			errs = append(errs, r.close(context.WithoutCancel(ctx)))
		}
	}
	return errors.Join(errs...)
}

// A userCluster is the user's own cluster, of which a session uses one namespace.
type userCluster struct {
	host.Kube
	pool      *host.Pool
	client    *kube.Client
	nodes     map[string]*corev1.Node
	namespace string
	created   cache.Memo[struct{}, struct{}]
}

// A namespaceRecord lets Clean find a namespace after the harness was killed.
type namespaceRecord struct {
	Kubeconfigs        []string
	Context, Namespace string
	// Server is the API server's address, since a context may come to name another cluster.
	Server string
}

func (cs *Clusters) connect(ctx context.Context, selected host.Kube) (*userCluster, error) {
	return cs.connected.Do(selected, func() (r *userCluster, err error) {
		r = &userCluster{
			Kube:      selected,
			pool:      cs.pool,
			nodes:     map[string]*corev1.Node{},
			namespace: fmt.Sprintf("cgrouplab-%s-%d", cs.pool.Session.ID, cs.pool.Session.NextID()),
		}
		rules := clientcmd.NewDefaultClientConfigLoadingRules()
		rules.MigrationRules = nil // it is only read
		r.client, err = kube.Connect(rules, selected.Context)
		if err != nil {
			return nil, fmt.Errorf("%w; see kubectl config get-contexts", err)
		}
		var list corev1.NodeList
		ctx, cancel := context.WithTimeout(ctx, apiTimeout)
		defer cancel()
		data, err := r.client.Get(ctx, "/api/v1/nodes", "labelSelector", selected.Selector)
		if err == nil {
			err = json.Unmarshal(data, &list)
		}
		if err != nil {
			return nil, fmt.Errorf("the nodes of %s cannot be listed: %w", selected.Context, err)
		}
		if len(list.Items) == 0 {
			return nil, fmt.Errorf("no node of %s matches the selector %q; see kubectl get nodes --show-labels",
				selected.Context, selected.Selector)
		}
		for _, n := range list.Items {
			r.nodes[n.Name] = &n
		}
		cs.mu.Lock()
		defer cs.mu.Unlock()
		cs.used = append(cs.used, r)
		return r, nil
	})
}

// Nodes returns the names of the nodes that a --host picks.
func (cs *Clusters) Nodes(ctx context.Context, selected host.Kube) ([]string, error) {
	r, err := cs.connect(ctx, selected)
	if err != nil {
		return nil, err
	}
	return slices.Sorted(maps.Keys(r.nodes)), nil
}

func (r *userCluster) recordPath() string {
	return filepath.Join(r.pool.Session.Dir, session.NamespacePrefix+r.namespace)
}

// createNamespace makes the namespace, in which the cluster itself refuses any privilege.
func (r *userCluster) createNamespace(ctx context.Context) error {
	_, err := r.created.Do(struct{}{}, func() (none struct{}, err error) {
		record := namespaceRecord{Context: r.Context, Namespace: r.namespace, Server: r.client.Server()}
		for _, file := range clientcmd.NewDefaultClientConfigLoadingRules().Precedence {
			abs, _ := filepath.Abs(file) // as it is, if there is no working directory
			record.Kubeconfigs = append(record.Kubeconfigs, abs)
		}
		data, err := json.Marshal(record)
		if err == nil {
			err = os.WriteFile(r.recordPath(), data, 0o600)
		}
		if err != nil {
			return none, err
		}
		// The call is completed even if ctx ends, or the namespace might be created after the clean-up.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), apiTimeout)
		defer cancel()
		return none, r.client.CreateNamespace(ctx, r.namespace, map[string]string{
			"pod-security.kubernetes.io/enforce": "restricted", "cgrouplab.run": r.pool.Session.ID,
		})
	})
	return err
}

func (r *userCluster) close(ctx context.Context) error {
	if _, err := os.Stat(r.recordPath()); err != nil {
		return nil // it was never made
	}
	if err := deleteNamespace(ctx, r.client, r.namespace); err != nil {
		return err
	}
	return os.Remove(r.recordPath())
}

// deleteNamespace leaves it to the cluster to finish the removal.
func deleteNamespace(ctx context.Context, c *kube.Client, name string) error {
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	err := c.Resource(kube.Namespaces).Delete(ctx, name, metav1.DeleteOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("the namespace %s is left; remove it with kubectl delete namespace: %w", name, err)
	}
	return nil
}

// Clean deletes the namespaces of runs that have ended. The record of one that it cannot delete is kept.
func Clean(ctx context.Context, c *cache.Cache) error {
	sessions, err := session.Stale(c)
	for _, sess := range sessions {
		if _, dirErr := sess.OwnDirs(); dirErr != nil {
			continue // the session's teardown reports this
		}
		names, _ := fs.Glob(os.DirFS(sess.Dir), session.NamespacePrefix+"*") // Glob fails only for a bad pattern
		for _, name := range names {
			file := filepath.Join(sess.Dir, name)
			if deleteErr := deleteRecorded(ctx, sess, file); deleteErr != nil {
				err = errors.Join(err, fmt.Errorf("%w; if that cluster no longer exists, delete %s", deleteErr, file))
			}
		}
	}
	return err
}

// deleteRecorded deletes the namespace that a file records, and then the file.
func deleteRecorded(ctx context.Context, sess *session.Session, file string) error {
	var record namespaceRecord
	data, err := os.ReadFile(file)
	if err := errors.Join(err, json.Unmarshal(data, &record)); err != nil {
		return err
	}
	if !strings.HasPrefix(record.Namespace, "cgrouplab-"+sess.ID+"-") {
		return fmt.Errorf("the namespace %q is not of the run %s, so it was left alone", record.Namespace, sess.ID)
	}
	c, err := kube.Connect(&clientcmd.ClientConfigLoadingRules{Precedence: record.Kubeconfigs}, record.Context)
	if err == nil && record.Server != "" && record.Server != c.Server() {
		err = fmt.Errorf("the context no longer leads to %s", record.Server)
	}
	if err != nil {
		return fmt.Errorf("the namespace %s is left in %s: %w", record.Namespace, record.Context, err)
	}
	if err := deleteNamespace(ctx, c, record.Namespace); err != nil {
		return err
	}
	return os.Remove(file)
}
