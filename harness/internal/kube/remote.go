package kube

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
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/cgrouplab/cgrouplab/harness/internal/cache"
	"github.com/cgrouplab/cgrouplab/harness/internal/host"
)

const (
	remotePatience = 30 * time.Second
)

// A remote is the user's own cluster, of which a session uses one namespace.
type remote struct {
	host.Kube
	pool      *host.Pool
	client    *client
	nodes     map[string]*corev1.Node
	namespace string
	made      cache.Memo[struct{}, struct{}]
}

// A receipt lets Clean find a namespace after the harness was killed.
type receipt struct {
	Kubeconfigs        []string
	Context, Namespace string
	// Server is the API server's address, since a context may come to name another cluster.
	Server string
}

func (cs *Clusters) remote(ctx context.Context, kube host.Kube) (*remote, error) {
	return cs.remotes.Do(kube, func() (r *remote, err error) {
		r = &remote{Kube: kube, pool: cs.pool, nodes: map[string]*corev1.Node{}, namespace: fmt.Sprintf("cgrouplab-%s-%d", cs.pool.Session.ID, cs.pool.Serial.Add(1))}
		rules := clientcmd.NewDefaultClientConfigLoadingRules()
		rules.MigrationRules = nil // it is only read
		if r.client, err = connect(rules, kube.Context); err != nil {
			return nil, fmt.Errorf("%w; see kubectl config get-contexts", err)
		}
		var list corev1.NodeList
		ctx, cancel := context.WithTimeout(ctx, remotePatience)
		defer cancel()
		data, err := r.client.get(ctx, "/api/v1/nodes", "labelSelector", kube.Selector)
		if err == nil {
			err = json.Unmarshal(data, &list)
		}
		if err != nil {
			return nil, fmt.Errorf("the nodes of %s cannot be listed: %w", kube.Context, err)
		}
		if len(list.Items) == 0 {
			return nil, fmt.Errorf("no node of %s matches the selector %q; see kubectl get nodes --show-labels", kube.Context, kube.Selector)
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
func (cs *Clusters) Nodes(ctx context.Context, spec host.Spec) ([]string, error) {
	r, err := cs.remote(ctx, spec.Kube)
	if err != nil {
		return nil, err
	}
	return slices.Sorted(maps.Keys(r.nodes)), nil
}

func (r *remote) receiptPath() string {
	return filepath.Join(r.pool.Session.Dir, cache.NamespacePrefix+r.namespace)
}

// open makes the namespace, in which the cluster itself refuses any privilege.
func (r *remote) open(ctx context.Context) error {
	_, err := r.made.Do(struct{}{}, func() (none struct{}, err error) {
		note := receipt{Context: r.Context, Namespace: r.namespace, Server: r.client.server()}
		for _, file := range clientcmd.NewDefaultClientConfigLoadingRules().Precedence {
			abs, _ := filepath.Abs(file) // as it is, if there is no working directory
			note.Kubeconfigs = append(note.Kubeconfigs, abs)
		}
		data, err := json.Marshal(note)
		if err == nil {
			err = os.WriteFile(r.receiptPath(), data, 0o600)
		}
		if err != nil {
			return none, err
		}
		// It is seen through even if ctx ends, or it might appear after its removal.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), remotePatience)
		defer cancel()
		return none, r.client.createNamespace(ctx, r.namespace, map[string]string{"pod-security.kubernetes.io/enforce": "restricted", "cgrouplab.run": r.pool.Session.ID})
	})
	return err
}

func (r *remote) close(ctx context.Context) error {
	if _, err := os.Stat(r.receiptPath()); err != nil {
		return nil // it was never made
	}
	if err := deleteNamespace(ctx, r.client, r.namespace); err != nil {
		return err
	}
	return os.Remove(r.receiptPath())
}

// deleteNamespace leaves it to the cluster to finish the removal.
func deleteNamespace(ctx context.Context, c *client, name string) error {
	ctx, cancel := context.WithTimeout(ctx, remotePatience)
	defer cancel()
	if err := c.Resource(namespaces).Delete(ctx, name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("the namespace %s is left; remove it with kubectl delete namespace: %w", name, err)
	}
	return nil
}

// Clean deletes the namespaces of runs that have ended. The record of one that it cannot delete is kept.
func Clean(ctx context.Context, c *cache.Cache) error {
	sessions, err := c.Leftovers()
	for _, session := range sessions {
		if _, dirErr := session.OwnDirs(); dirErr != nil {
			continue // the session's teardown reports this
		}
		names, _ := fs.Glob(os.DirFS(session.Dir), cache.NamespacePrefix+"*") // Glob fails only for a bad pattern
		for _, name := range names {
			file := filepath.Join(session.Dir, name)
			if deleteErr := deleteRecorded(ctx, session, file); deleteErr != nil {
				err = errors.Join(err, fmt.Errorf("%w; if that cluster no longer exists, delete %s", deleteErr, file))
			}
		}
	}
	return err
}

// deleteRecorded deletes the namespace that a file records, and then the file.
func deleteRecorded(ctx context.Context, session *cache.Session, file string) error {
	var note receipt
	data, err := os.ReadFile(file)
	if err := errors.Join(err, json.Unmarshal(data, &note)); err != nil {
		return err
	}
	if !strings.HasPrefix(note.Namespace, "cgrouplab-"+session.ID+"-") {
		return fmt.Errorf("the namespace %q is not of the run %s, so it was left alone", note.Namespace, session.ID)
	}
	c, err := connect(&clientcmd.ClientConfigLoadingRules{Precedence: note.Kubeconfigs}, note.Context)
	if err == nil && note.Server != "" && note.Server != c.server() {
		err = fmt.Errorf("the context no longer leads to %s", note.Server)
	}
	if err != nil {
		return fmt.Errorf("the namespace %s is left in %s: %w", note.Namespace, note.Context, err)
	}
	if err := deleteNamespace(ctx, c, note.Namespace); err != nil {
		return err
	}
	return os.Remove(file)
}
