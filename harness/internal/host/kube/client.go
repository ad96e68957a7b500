package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	informer "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
)

// The resources that the harness reads and writes.
var (
	Pods           = schema.GroupVersionResource{Version: "v1", Resource: "pods"}
	Nodes          = schema.GroupVersionResource{Version: "v1", Resource: "nodes"}
	Events         = schema.GroupVersionResource{Version: "v1", Resource: "events"}
	Namespaces     = schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}
	EndpointSlices = schema.GroupVersionResource{Group: "discovery.k8s.io", Version: "v1", Resource: "endpointslices"}
)

// A Client calls an API server. It is a dynamic client, because a lab's manifests may be of any kind, and the typed
// clients would double the size of the binary.
type Client struct {
	dynamic.Interface
	raw *rest.RESTClient
}

// Connect returns a client for one context of a kubeconfig.
func Connect(rules *clientcmd.ClientConfigLoadingRules, context string) (*Client, error) {
	overrides := &clientcmd.ConfigOverrides{CurrentContext: context}
	return connect(clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides))
}

func connect(kubeconfig clientcmd.ClientConfig) (*Client, error) {
	silenceKlog()
	config, err := kubeconfig.ClientConfig()
	if err != nil {
		return nil, err
	}
	config.QPS, config.Burst, config.WarningHandler = 100, 200, rest.NoWarnings{}
	raw, err := rest.UnversionedRESTClientFor(dynamic.ConfigFor(config))
	return &Client{dynamic.New(raw), raw}, err
}

// Get returns the body at a path, given pairs of a parameter and its value.
func (c *Client) Get(ctx context.Context, path string, params ...string) ([]byte, error) {
	request := c.raw.Get().AbsPath(path)
	for pair := range slices.Chunk(params, 2) {
		request.Param(pair[0], pair[1])
	}
	reply := request.Do(ctx)
	data, _ := reply.Raw()
	return data, reply.Error() // which alone has the server's message
}

// Create makes an object of one of the API's own types, and returns its name.
func (c *Client) Create(
	ctx context.Context, resource schema.GroupVersionResource, namespace string, object runtime.Object,
) (string, error) {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	if err != nil {
		return "", err
	}
	made, err := c.Resource(resource).Namespace(namespace).Create(ctx, &unstructured.Unstructured{Object: fields},
		metav1.CreateOptions{})
	if err != nil {
		return "", err
	}
	return made.GetName(), nil
}

// CreateNamespace creates a namespace.
func (c *Client) CreateNamespace(ctx context.Context, name string, labels map[string]string) error {
	_, err := c.Create(ctx, Namespaces, "", &corev1.Namespace{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Namespace"},
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels},
	})
	return err
}

// Patch applies a JSON merge patch to an object.
func (c *Client) Patch(
	ctx context.Context, resource schema.GroupVersionResource, namespace, name string, Patch []byte,
) error {
	_, err := c.Resource(resource).Namespace(namespace).Patch(ctx, name, types.MergePatchType, Patch,
		metav1.PatchOptions{})
	return err
}

// ErrNoKind is the cause when the API serves no such kind.
var ErrNoKind = errors.New("the cluster has no such kind")

// Locate returns the API resource for a kind, and whether it is namespaced.
func (c *Client) Locate(ctx context.Context, kind schema.GroupVersionKind) (schema.GroupVersionResource, bool, error) {
	root := "/apis"
	if kind.Group == "" {
		root = "/api"
	}
	var list metav1.APIResourceList
	data, err := c.Get(ctx, path.Join(root, kind.Group, kind.Version))
	if err == nil {
		err = json.Unmarshal(data, &list)
	}
	for _, r := range list.APIResources {
		if r.Kind == kind.Kind && !strings.Contains(r.Name, "/") {
			return kind.GroupVersion().WithResource(r.Name), r.Namespaced, nil
		}
	}
	if err == nil || apierrors.IsNotFound(err) {
		err = fmt.Errorf("%w as %s in %s; check apiVersion and kind", ErrNoKind, kind.Kind, kind.GroupVersion())
	}
	return schema.GroupVersionResource{}, false, err
}

// Watch calls onChange for every change to the objects, until ctx ends. It returns once it has called onChange for the
// existing objects. If the watch is interrupted, changes are lost until it resumes, and onGap is called.
func Watch[T any](
	ctx context.Context, objects dynamic.ResourceInterface, onChange func(object *T, gone bool), onGap func(),
) error {
	var listed atomic.Bool
	pass := func(object any, gone bool) {
		if missed, ok := object.(informer.DeletedFinalStateUnknown); ok {
			object = missed.Obj
		}
		var typed T
		if u, ok := object.(*unstructured.Unstructured); ok &&
			runtime.DefaultUnstructuredConverter.FromUnstructured(u.Object, &typed) == nil {
			onChange(&typed, gone)
		}
	}
	ctx, fail := context.WithCancelCause(ctx)
	_, controller := informer.NewInformerWithOptions(informer.InformerOptions{
		ObjectType: &unstructured.Unstructured{},
		ListerWatcher: &informer.ListWatch{
			ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				list, err := objects.List(ctx, options)
				if apierrors.IsForbidden(err) {
					fail(err)
				}
				if err == nil && options.Continue == "" && listed.Swap(true) {
					onGap()
				}
				return list, err
			},
			WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
				return objects.Watch(ctx, options)
			},
		},
		Handler: informer.ResourceEventHandlerFuncs{
			AddFunc:    func(object any) { pass(object, false) },
			UpdateFunc: func(_, object any) { pass(object, false) },
			DeleteFunc: func(object any) { pass(object, true) },
		},
	})
	go controller.RunWithContext(ctx)
	if !informer.WaitForCacheSync(ctx.Done(), controller.HasSynced) {
		return context.Cause(ctx)
	}
	return nil
}

// WaitFor watches until done accepts the objects that exist, by their names,
// or returns an error.
func WaitFor[T any](
	ctx context.Context, objects dynamic.ResourceInterface, done func(map[string]*T) (bool, error),
) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var mu sync.Mutex
	known, changed := map[string]*T{}, make(chan struct{}, 1)
	err := Watch(ctx, objects, func(object *T, gone bool) {
		mu.Lock()
		defer mu.Unlock()
		named, _ := any(object).(metav1.Object)
		known[named.GetName()] = object
		if gone {
			delete(known, named.GetName())
		}
		select {
		case changed <- struct{}{}:
		default:
		}
	}, func() {})
	for finished := false; err == nil && !finished; {
		mu.Lock()
		finished, err = done(known)
		mu.Unlock()
		if err == nil && !finished {
			select {
			case <-changed:
			case <-ctx.Done():
				err = context.Cause(ctx)
			}
		}
	}
	return err
}

// Server returns the API server's host and port.
func (c *Client) Server() string { return c.raw.Get().URL().Host }

// silenceKlog keeps the client library from logging every watch that ends.
var silenceKlog = sync.OnceFunc(func() { klog.SetLogger(logr.Discard()) })
