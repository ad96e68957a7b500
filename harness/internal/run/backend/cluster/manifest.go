package cluster

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"

	"github.com/cgrouplab/cgrouplab/harness/internal/host/kube"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/backend"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/observe"
)

// modifiesNode matches what lets a pod change its node for the next case.
var modifiesNode = regexp.MustCompile(`"(hostPath|privileged|hostPID|hostIPC|capabilities)":`)

func (s *sandbox) apply(ctx context.Context, m *lab.Manifest) error {
	for _, o := range m.Objects {
		object, resources, err := s.render(ctx, o)
		if err == nil {
			_, err = resources.Create(ctx, object, metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict})
		}
		if status, ok := errors.AsType[*apierrors.StatusError](err); ok && status.ErrStatus.Code < 500 {
			return backend.RejectedError(fmt.Sprintf("%s: the API rejects this: %s",
				o.Where(rejectedField(status.ErrStatus)), status.ErrStatus.Message))
		}
		if errors.Is(err, kube.ErrNoKind) {
			return backend.RejectedError(fmt.Sprintf("%s: %v", o.Where("kind"), err))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

var unknownField = regexp.MustCompile(`(?:unknown|duplicate) field "([^"]+)"|struct field \w+\.(\S+)`)

// rejectedField returns the field that a rejection is about, or "".
func rejectedField(status metav1.Status) string {
	if status.Details != nil && len(status.Details.Causes) > 0 {
		return status.Details.Causes[0].Field
	}
	if m := unknownField.FindStringSubmatch(status.Message); m != nil {
		return m[1] + m[2]
	}
	return ""
}

func (s *sandbox) remove(ctx context.Context, m *lab.Manifest) error {
	for _, o := range m.Objects {
		object, resources, err := s.render(ctx, o)
		if err == nil {
			err = resources.Delete(ctx, object.GetName(), metav1.DeleteOptions{
				PropagationPolicy: new(metav1.DeletePropagationBackground),
			})
		}
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}

// render returns an object as it is sent to the API, and the resource to create it in.
func (s *sandbox) render(
	ctx context.Context, o lab.Object,
) (*unstructured.Unstructured, dynamic.ResourceInterface, error) {
	var object unstructured.Unstructured
	data, err := o.JSON()
	if err == nil {
		err = object.UnmarshalJSON(data)
	}
	if err != nil {
		return nil, nil, backend.RejectedError(fmt.Sprintf("%s: %v", o.Where(""), err))
	}
	s.dirty = s.dirty || modifiesNode.Match(data)
	for _, path := range lab.ContainerPaths {
		list, _, _ := unstructured.NestedFieldNoCopy(object.Object, path...)
		containers, _ := list.([]any) // any other shape is for the API to reject
		for _, item := range containers {
			if container, ok := item.(map[string]any); ok {
				s.injectImage(container)
			}
		}
	}
	resource, namespaced, err := s.Client().Locate(ctx, object.GroupVersionKind())
	object.SetNamespace("")
	if !namespaced {
		return &object, s.Client().Resource(resource), err
	}
	return &object, s.Client().Resource(resource).Namespace(s.namespace), err
}

// injectImage replaces a container's image name with the image's tag on the nodes, and sets the variables that make it
// report.
func (s *sandbox) injectImage(container map[string]any) {
	name, _ := container["image"].(string)
	if name == "" {
		return
	}
	container["image"], container["imagePullPolicy"] = s.images[name].tag, "Never"
	env, isList := container["env"].([]any)
	if !isList && container["env"] != nil {
		return
	}
	env = append(env, map[string]any{"name": "CGROUPLAB", "value": "1"})
	if s.spec.Images[name].UsesGoTrace() {
		// Kubernetes leaves $(GODEBUG) unexpanded if it is unset, and Go ignores that text.
		env = append(env, map[string]any{"name": "GODEBUG", "value": "$(GODEBUG)," + observe.GoTraceSettings})
	}
	container["env"] = env
}
