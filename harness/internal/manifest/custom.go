package manifest

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
	corev1 "k8s.io/api/core/v1"

	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// CustomResources are requests and limits in a custom resource, outside any pod template. An operator decides what
// becomes of them.
type CustomResources struct {
	corev1.ResourceRequirements
	Source *yaml.Node
	// Err says why they could not be read. It is also set for what has the shape of a pod template, and is not valid.
	Err *yamltree.Error
}

// describesOthers matches the API groups whose objects hold patterns and schemas of pods, and run none.
var describesOthers = regexp.MustCompile(
	`(^|\.)(kyverno\.io|gatekeeper\.sh|(apiextensions|admissionregistration)\.k8s\.io)/`)

// A part is a pod's spec, or a map of requests and limits, somewhere in an object.
type part struct {
	*yaml.Node
	path      string
	isPodSpec bool
}

// customWorkloads finds the pod templates in an object of any kind by their shape. The requests and limits outside
// those make one more workload. An operator's rules are not known, so what cannot be read is no error of the file.
func (b *objects) customWorkloads(o object) []*Workload {
	if describesOthers.MatchString(textOf(o.Node, "apiVersion")) {
		return nil
	}
	var workloads []*Workload
	rest := o.newWorkload()
	for _, p := range findParts(o.Node, "") {
		custom := &CustomResources{Source: p.Node}
		var err error
		if p.isPodSpec {
			var w *Workload
			if w, err = b.workload(o, p.Node); err == nil {
				w.Path = p.path
				workloads = append(workloads, w)
				continue
			}
		} else {
			custom.ResourceRequirements, err = decodeRequirements(p.Node)
		}
		custom.Err, _ = errors.AsType[*yamltree.Error](yamltree.At(p.Line, err))
		rest.Containers = append(rest.Containers,
			&Container{Name: p.path, Position: Position{o.file.Name, p.Line}, Custom: custom})
	}
	if rest.Containers != nil {
		workloads = append(workloads, rest)
	}
	return workloads
}

// decodeRequirements reads CPU and memory. An operator may have other names beside them.
func decodeRequirements(n *yaml.Node) (corev1.ResourceRequirements, error) {
	r := corev1.ResourceRequirements{Requests: corev1.ResourceList{}, Limits: corev1.ResourceList{}}
	for i, list := range []corev1.ResourceList{r.Requests, r.Limits} {
		for key, value := range yamltree.Pairs(yamltree.Get(n, []string{"requests", "limits"}[i])) {
			if !isCPUOrMemory(key) || yamltree.IsNull(value) {
				continue
			}
			q, err := ParseQuantity(strings.TrimSpace(value.Value))
			if err != nil {
				return r, yamltree.At(value.Line, err)
			}
			list[corev1.ResourceName(strings.ToLower(key.Value))] = q
		}
	}
	return r, nil
}

func isCPUOrMemory(key *yaml.Node) bool {
	return strings.EqualFold(key.Value, "cpu") || strings.EqualFold(key.Value, "memory")
}

func findParts(n *yaml.Node, path string) []part {
	switch {
	case path == "status" || path == "metadata":
		return nil
	case path != "" && isPodSpec(n, path):
		return []part{{n, path, true}}
	case path != "" && hasRequirements(n):
		return []part{{n, path, false}}
	}
	var parts []part
	for key, value := range yamltree.Pairs(n) {
		parts = append(parts, findParts(value, strings.TrimPrefix(path+"."+key.Value, "."))...)
	}
	for i, item := range yamltree.Items(n) {
		parts = append(parts, findParts(item, fmt.Sprintf("%s[%d]", path, i))...)
	}
	return parts
}

// isPodSpec reports whether a map has a list of containers that is a pod's own. In the spec of a resource such as
// Prometheus, that list only adds sidecars, and the resources beside it are those of the operator's container.
func isPodSpec(n *yaml.Node, path string) bool {
	containers := yamltree.Items(yamltree.Get(n, "containers"))
	has := func(key string) bool {
		return slices.ContainsFunc(containers, func(c *yaml.Node) bool { return yamltree.Get(c, key) != nil })
	}
	if strings.HasSuffix(path, ".spec") {
		return has("image") || has("name")
	}
	return has("image") && yamltree.Get(n, "resources") == nil
}

func hasRequirements(n *yaml.Node) bool {
	for _, list := range []string{"requests", "limits"} {
		for key := range yamltree.Pairs(yamltree.Get(n, list)) {
			if isCPUOrMemory(key) {
				return true
			}
		}
	}
	return false
}
