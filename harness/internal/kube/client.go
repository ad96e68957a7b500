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
)

var (
	pods           = schema.GroupVersionResource{Version: "v1", Resource: "pods"}
	nodes          = schema.GroupVersionResource{Version: "v1", Resource: "nodes"}
	events         = schema.GroupVersionResource{Version: "v1", Resource: "events"}
	namespaces     = schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}
	endpointSlices = schema.GroupVersionResource{Group: "discovery.k8s.io", Version: "v1", Resource: "endpointslices"}
)

// A client speaks to an API server. It is a dynamic one, as a lab's manifests may
// be of any kind, and the typed ones would double the size of the binary.
type client struct {
	dynamic.Interface
	raw *rest.RESTClient
}

func connect(rules *clientcmd.ClientConfigLoadingRules, context string) (*client, error) {
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: context}).ClientConfig()
	if err != nil {
		return nil, err
	}
	config.QPS, config.Burst, config.WarningHandler = 100, 200, rest.NoWarnings{}
	raw, err := rest.UnversionedRESTClientFor(dynamic.ConfigFor(config))
	return &client{dynamic.New(raw), raw}, err
}

// get returns the body at a path, given pairs of a parameter and its value.
func (c *client) get(ctx context.Context, path string, params ...string) ([]byte, error) {
	request := c.raw.Get().AbsPath(path)
	for pair := range slices.Chunk(params, 2) {
		request.Param(pair[0], pair[1])
	}
	reply := request.Do(ctx)
	data, _ := reply.Raw()
	return data, reply.Error() // which alone has the server's message
}

// create makes an object of one of the API's own types, and returns its name.
func (c *client) create(ctx context.Context, resource schema.GroupVersionResource, namespace string, object runtime.Object) (string, error) {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	if err != nil {
		return "", err
	}
	made, err := c.Resource(resource).Namespace(namespace).Create(ctx, &unstructured.Unstructured{Object: fields}, metav1.CreateOptions{})
	if err != nil {
		return "", err
	}
	return made.GetName(), nil
}

func (c *client) createNamespace(ctx context.Context, name string, labels map[string]string) error {
	_, err := c.create(ctx, namespaces, "", &corev1.Namespace{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Namespace"}, ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels},
	})
	return err
}

func (c *client) patch(ctx context.Context, resource schema.GroupVersionResource, namespace, name string, patch []byte) error {
	_, err := c.Resource(resource).Namespace(namespace).Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

// errNoKind is the cause when the API serves no such kind.
var errNoKind = errors.New("the cluster has no such kind")

// locate returns where objects of a kind go, and whether that is in a namespace.
func (c *client) locate(ctx context.Context, kind schema.GroupVersionKind) (schema.GroupVersionResource, bool, error) {
	root := "/apis"
	if kind.Group == "" {
		root = "/api"
	}
	var list metav1.APIResourceList
	data, err := c.get(ctx, path.Join(root, kind.Group, kind.Version))
	if err == nil {
		err = json.Unmarshal(data, &list)
	}
	for _, r := range list.APIResources {
		if r.Kind == kind.Kind && !strings.Contains(r.Name, "/") {
			return kind.GroupVersion().WithResource(r.Name), r.Namespaced, nil
		}
	}
	if err == nil || apierrors.IsNotFound(err) {
		err = fmt.Errorf("%w as %s in %s; check apiVersion and kind", errNoKind, kind.Kind, kind.GroupVersion())
	}
	return schema.GroupVersionResource{}, false, err
}

// follow calls seen with every change to the objects, until ctx ends. It returns
// once it has done so for those that exist. If the watch breaks off, the changes
// until it is back are lost, and gap is called.
func follow[T any](ctx context.Context, objects dynamic.ResourceInterface, seen func(object *T, gone bool), gap func()) error {
	var listed atomic.Bool
	pass := func(object any, gone bool) {
		if missed, ok := object.(informer.DeletedFinalStateUnknown); ok {
			object = missed.Obj
		}
		var typed T
		if u, ok := object.(*unstructured.Unstructured); ok && runtime.DefaultUnstructuredConverter.FromUnstructured(u.Object, &typed) == nil {
			seen(&typed, gone)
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
					gap()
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

// awaitObjects watches until done accepts the objects that exist, by their names,
// or returns an error.
func awaitObjects[T any](ctx context.Context, objects dynamic.ResourceInterface, done func(map[string]*T) (bool, error)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var mu sync.Mutex
	known, changed := map[string]*T{}, make(chan struct{}, 1)
	err := follow(ctx, objects, func(object *T, gone bool) {
		mu.Lock()
		defer mu.Unlock()
		named, _ := any(object).(metav1.Object)
		if known[named.GetName()] = object; gone {
			delete(known, named.GetName())
		}
		select {
		case changed <- struct{}{}:
		default:
		}
	}, func() {})
	for over := false; err == nil && !over; {
		mu.Lock()
		over, err = done(known)
		mu.Unlock()
		if err == nil && !over {
			select {
			case <-changed:
			case <-ctx.Done():
				err = context.Cause(ctx)
			}
		}
	}
	return err
}

// server returns the API server's host and port.
func (c *client) server() string { return c.raw.Get().URL().Host }
