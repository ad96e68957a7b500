package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // as in kubectl
	"k8s.io/client-go/tools/clientcmd"
)

// Access says how to reach a user's cluster, as kubectl's flags of the same names do. Each may be empty.
type Access struct {
	Kubeconfig, Context, Namespace string
	AllNamespaces                  bool
}

// A Scope is a client of a user's cluster, and the namespace to look in, which is "" for all.
type Scope struct {
	*Client
	Access    Access
	Namespace string
}

// Open finds the cluster and the namespace as kubectl does.
func (a Access) Open() (*Scope, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = a.Kubeconfig, nil
	overrides := &clientcmd.ConfigOverrides{CurrentContext: a.Context}
	overrides.Context.Namespace = a.Namespace
	config := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)
	client, err := connect(config)
	if clientcmd.IsEmptyConfig(err) {
		return nil, fmt.Errorf("there is no cluster in %s; set KUBECONFIG, or give --kubeconfig",
			rules.GetDefaultFilename())
	}
	if err != nil {
		return nil, fmt.Errorf("the kubeconfig: %w", err)
	}
	scope := &Scope{Client: client, Access: a}
	if !a.AllNamespaces {
		scope.Namespace, _, err = config.Namespace()
	}
	return scope, err
}

// KubectlFlags returns the flags with which kubectl reaches the same cluster.
func (a Access) KubectlFlags() []string {
	var flags []string
	if a.Kubeconfig != "" {
		flags = append(flags, "--kubeconfig", a.Kubeconfig)
	}
	if a.Context != "" {
		flags = append(flags, "--context", a.Context)
	}
	return flags
}

// Path returns the path of a resource of the core API, in a namespace or, for "", in all.
func Path(namespace, resource string) string {
	if namespace == "" {
		return "/api/v1/" + resource
	}
	return "/api/v1/namespaces/" + namespace + "/" + resource
}

const (
	// readTimeout is how long a user's API server may take over one request.
	readTimeout = 30 * time.Second
	pageSize    = "500"
)

// Read is Get with a time limit.
func (c *Client) Read(ctx context.Context, path string, params ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	return c.Get(ctx, path, params...)
}

// ReadObject returns the object at a path.
func ReadObject[T any](ctx context.Context, c *Client, path string, params ...string) (*T, error) {
	data, err := c.Read(ctx, path, params...)
	if err != nil {
		return nil, err
	}
	var object T
	return &object, json.Unmarshal(data, &object)
}

// ReadList returns all items of the list at a path, which it reads a page at a time.
func ReadList[T any](ctx context.Context, c *Client, path string, params ...string) ([]*T, error) {
	type page struct {
		Metadata metav1.ListMeta `json:"metadata"`
		Items    []*T            `json:"items"`
	}
	var items []*T
	for next := ""; ; {
		p, err := ReadObject[page](ctx, c, path, slices.Concat(params,
			[]string{"limit", pageSize, "continue", next})...)
		if err != nil {
			return nil, err
		}
		items, next = append(items, p.Items...), p.Metadata.Continue
		if next == "" {
			return items, nil
		}
	}
}
