package manifest

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	"go.yaml.in/yaml/v4"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/cgrouplab/cgrouplab/harness/internal/model"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// A Pod is a pod with the defaults that the API server would give it.
type Pod struct {
	*corev1.Pod
	// Source is its spec as it is written.
	Source *yaml.Node
	// LimitRanges are those that apply to it.
	LimitRanges []LimitRange
	// UnknownFields holds the paths of the fields in its spec that the API does not know.
	UnknownFields []string
	Priority      int64
	// Static says that a kubelet runs it from a file, and so never evicts it.
	Static bool
	// These name the classes that the pod refers to, if the input lacks them.
	MissingRuntimeClass, MissingPriorityClass string
}

// A PodContainer is a container of a pod.
type PodContainer struct {
	Pod  *Pod
	Spec *corev1.Container
	// Source is the container as it is written, and Path leads to that from the pod's Source.
	Source *yaml.Node
	Path   string
}

func (b *objects) workload(o object) (*Workload, error) {
	w := &Workload{
		Kind: o.kind, Namespace: o.namespace(), Line: o.Line,
		Name: cmp.Or(textOf(o.Node, "metadata", "name"), textOf(o.Node, "metadata", "generateName")),
		Pod:  &Pod{Pod: &corev1.Pod{}, Source: yamltree.Get(o.Node, specPaths[o.kind]...)},
	}
	p := w.Pod
	if p.Source != nil {
		var err error
		if p.UnknownFields, err = decode(p.Source, &p.Spec); err != nil {
			return nil, err
		}
	}
	if len(p.Spec.Containers) == 0 {
		return nil, yamltree.Errorf(o.Line, "the %s %s has no containers; list them under %s.containers",
			o.kind, w.Name, strings.Join(specPaths[o.kind], "."))
	}
	if misplaced := yamltree.Get(o.Node, "spec", "template", "resources"); misplaced != nil {
		return nil, yamltree.Errorf(misplaced.Line,
			"resources stands outside any container, and sets nothing; indent it under one")
	}
	if err := b.applyDefaults(p, o); err != nil {
		return nil, err
	}
	for i := range p.Spec.InitContainers {
		spec, role := &p.Spec.InitContainers[i], "init"
		if spec.RestartPolicy != nil && *spec.RestartPolicy == corev1.ContainerRestartPolicyAlways {
			role = "sidecar"
		}
		w.Containers = append(w.Containers, p.container(spec, fmt.Sprintf("initContainers[%d]", i), role))
	}
	for i := range p.Spec.Containers {
		w.Containers = append(w.Containers, p.container(&p.Spec.Containers[i], fmt.Sprintf("containers[%d]", i), ""))
	}
	return w, nil
}

// applyDefaults fills in a pod from the other objects of the input.
func (b *objects) applyDefaults(p *Pod, o object) error {
	// A pod that comes from a cluster has had its defaults already.
	admitted := o.kind == "Pod" && yamltree.Get(o.Node, "metadata", "uid") != nil
	if !admitted {
		var err error
		if p.LimitRanges, err = b.rangesFor(o); err != nil {
			return err
		}
	}
	admit(p.Pod, p.LimitRanges)
	if class := p.Spec.RuntimeClassName; class != nil && !admitted && p.Spec.Overhead == nil {
		overhead, known := b.overheads[*class]
		p.Spec.Overhead = overhead
		if !known {
			p.MissingRuntimeClass = "RuntimeClass " + *class
		}
	}
	priority, known := b.priorities[p.Spec.PriorityClassName]
	p.Priority = priority
	if p.Spec.Priority != nil {
		p.Priority = int64(*p.Spec.Priority)
	} else if !known {
		p.MissingPriorityClass = "PriorityClass " + p.Spec.PriorityClassName
	}
	annotation := func(name string) string { return textOf(o.Node, "metadata", "annotations", name) }
	source := annotation("kubernetes.io/config.source")
	p.Static = source != "" && source != "api" || annotation(corev1.MirrorPodAnnotationKey) != ""
	return nil
}

func (p *Pod) container(spec *corev1.Container, path, role string) *Container {
	inPod := &PodContainer{Pod: p, Spec: spec, Source: yamltree.Nearest(p.Source, path), Path: path}
	c := &Container{
		Name: spec.Name, Role: role, Line: inPod.Source.Line, InPod: inPod,
		Env: map[string]Variable{}, EnvFrom: len(spec.EnvFrom) > 0,
	}
	for i, e := range spec.Env {
		v := Variable{Value: e.Value, Line: yamltree.LineOf(inPod.Source, fmt.Sprintf("env[%d].value", i))}
		v.Known = !strings.Contains(e.Value, "$(") && !strings.Contains(e.Value, "${")
		if e.ValueFrom != nil {
			v.Value, v.Known = inPod.downwardAPI(e.ValueFrom.ResourceFieldRef)
		}
		if !v.Known {
			v.Value = ""
		}
		c.Env[e.Name] = v
	}
	return c
}

// resourceLimit returns the container's limit on a resource, or else its pod's.
func (c *PodContainer) resourceLimit(name corev1.ResourceName) *resource.Quantity {
	own := Quantity(c.Spec.Resources.Limits, name)
	if !own.IsZero() || c.Pod.Spec.Resources == nil {
		return own
	}
	return Quantity(c.Pod.Spec.Resources.Limits, name)
}

// KubeletLimits returns what a kubelet asks of the runtime: a memory limit in bytes, a CPU quota in microseconds, and
// CPU shares. A limit that is not set is 0. See pkg/kubelet/kuberuntime/kuberuntime_container_linux.go.
func (c *PodContainer) KubeletLimits() (memory, quota, shares int64) {
	cpu := c.resourceLimit(corev1.ResourceCPU)
	if !cpu.IsZero() {
		quota = model.Quota(cpu.MilliValue())
	}
	if request, has := c.Spec.Resources.Requests[corev1.ResourceCPU]; has {
		cpu = &request
	}
	return c.resourceLimit(corev1.ResourceMemory).Value(), quota, model.Shares(cpu.MilliValue())
}

// downwardAPI returns a variable that is taken from the container's own resources. A limit that is not set would be
// the node's allocatable amount, which is not known.
func (c *PodContainer) downwardAPI(ref *corev1.ResourceFieldSelector) (value string, known bool) {
	if ref == nil || ref.ContainerName != "" && ref.ContainerName != c.Spec.Name {
		return "", false
	}
	list, name, _ := strings.Cut(ref.Resource, ".")
	q := Quantity(c.Spec.Resources.Requests, corev1.ResourceName(name))
	if list == "limits" {
		q = c.resourceLimit(corev1.ResourceName(name))
	}
	divisor := float64(cmp.Or(ref.Divisor.MilliValue(), 1000))
	return fmt.Sprintf("%.0f", math.Ceil(float64(q.MilliValue())/divisor)), list == "requests" || !q.IsZero()
}
