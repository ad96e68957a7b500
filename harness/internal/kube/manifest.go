package kube

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"

	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/run"
)

// A rejection is the API's no to a manifest.
type rejection string

func (r rejection) Error() string { return string(r) }

// reachesNode matches what lets a pod change its node for the next case.
var reachesNode = regexp.MustCompile(`"(hostPath|privileged|hostPID|hostIPC|capabilities)":`)

func (sc *scene) apply(ctx context.Context, m *lab.Manifest) error {
	for _, o := range m.Objects {
		object, place, err := sc.render(ctx, o)
		if err == nil {
			_, err = place.Create(ctx, object, metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict})
		}
		if status, ok := errors.AsType[*apierrors.StatusError](err); ok && status.ErrStatus.Code < 500 {
			return rejection(fmt.Sprintf("%s: the API rejects this: %s", o.Where(faultIn(status.ErrStatus)), status.ErrStatus.Message))
		}
		if errors.Is(err, errNoKind) {
			return rejection(fmt.Sprintf("%s: %v", o.Where("kind"), err))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

var unknownField = regexp.MustCompile(`(?:unknown|duplicate) field "([^"]+)"|struct field \w+\.(\S+)`)

// faultIn returns the field that a rejection is about, or "".
func faultIn(status metav1.Status) string {
	if status.Details != nil && len(status.Details.Causes) > 0 {
		return status.Details.Causes[0].Field
	}
	if m := unknownField.FindStringSubmatch(status.Message); m != nil {
		return m[1] + m[2]
	}
	return ""
}

func (sc *scene) remove(ctx context.Context, m *lab.Manifest) error {
	for _, o := range m.Objects {
		object, place, err := sc.render(ctx, o)
		if err == nil {
			err = place.Delete(ctx, object.GetName(), metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
		}
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}

// render returns an object as the cluster gets it, and where it goes.
func (sc *scene) render(ctx context.Context, o lab.Object) (*unstructured.Unstructured, dynamic.ResourceInterface, error) {
	var object unstructured.Unstructured
	data, err := o.JSON()
	if err == nil {
		err = object.UnmarshalJSON(data)
	}
	if err != nil {
		return nil, nil, rejection(fmt.Sprintf("%s: %v", o.Where(""), err))
	}
	sc.spoilt = sc.spoilt || reachesNode.Match(data)
	for _, path := range lab.ContainerPaths {
		list, _, _ := unstructured.NestedFieldNoCopy(object.Object, path...)
		containers, _ := list.([]any) // any other shape is for the API to reject
		for _, item := range containers {
			if container, ok := item.(map[string]any); ok {
				sc.equip(container)
			}
		}
	}
	resource, namespaced, err := sc.plane.client.locate(ctx, object.GroupVersionKind())
	if object.SetNamespace(""); !namespaced {
		return &object, sc.plane.client.Resource(resource), err
	}
	return &object, sc.plane.client.Resource(resource).Namespace(sc.namespace), err
}

// equip gives a container the image that its name stands for, and has it report.
func (sc *scene) equip(container map[string]any) {
	name, _ := container["image"].(string)
	if name == "" {
		return
	}
	container["image"], container["imagePullPolicy"] = sc.images[name].tag, "Never"
	env, isList := container["env"].([]any)
	if !isList && container["env"] != nil {
		return
	}
	env = append(env, map[string]any{"name": "CGROUPLAB", "value": "1"})
	if sc.asked.Images[name].Traced() {
		// Kubernetes leaves $(GODEBUG) as it is if that is unset, and Go passes over it.
		env = append(env, map[string]any{"name": "GODEBUG", "value": "$(GODEBUG)," + run.TraceSettings})
	}
	container["env"] = env
}
