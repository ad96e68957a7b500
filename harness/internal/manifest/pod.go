package manifest

import (
	"cmp"
	"fmt"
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
	// Rules are those of its namespace. IsAdmitted says that it comes from a cluster, and has been held to them
	// already.
	Rules      *Namespace
	IsAdmitted bool
	Scale      Scale
	// Kubernetes is the version whose defaults it has. HasDroppedResources says that this has no place for the
	// resources of a whole pod.
	Kubernetes          model.Version
	HasDroppedResources bool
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

func (o object) newWorkload() *Workload {
	return &Workload{Name: o.name(), Kind: o.kind, Namespace: o.namespace(), Position: Position{o.file.Name, o.Line}}
}

// workload reads the spec of a pod in an object. The spec is nil if the object lacks it.
func (b *objects) workload(o object, spec *yaml.Node) (*Workload, error) {
	w, p := o.newWorkload(), &Pod{Pod: &corev1.Pod{}, Source: spec}
	w.Pod = p
	if spec != nil {
		var err error
		if p.UnknownFields, err = decode(spec, &p.Spec); err != nil {
			return nil, err
		}
	}
	if len(p.Spec.Containers) == 0 {
		return nil, yamltree.Errorf(o.Line, "the %s %s has no containers; list them under %s.containers or, if it is "+
			"a patch, explain the output of kustomize build", o.kind, w.Name, strings.Join(specPaths[o.kind], "."))
	}
	if misplaced := yamltree.Get(o.Node, "spec", "template", "resources"); misplaced != nil && o.isOwnWorkload() {
		return nil, yamltree.Errorf(misplaced.Line,
			"resources stands outside any container, and sets nothing; indent it under one")
	}
	if o.kind == "Pod" {
		if err := p.readStatus(yamltree.Get(o.Node, "status")); err != nil {
			return nil, err
		}
	}
	if err := b.applyDefaults(p, o); err != nil {
		return nil, err
	}
	add := func(spec *corev1.Container, path, role string) {
		inPod := &PodContainer{Pod: p, Spec: spec, Source: yamltree.Nearest(p.Source, path), Path: path}
		spec.Name = cmp.Or(spec.Name, path) // a Knative service need not name its container
		c := &Container{
			Name: spec.Name, Role: role, Position: Position{w.File, inPod.Source.Line}, Image: spec.Image,
			InPod: inPod, Env: map[string]Variable{},
		}
		b.readEnv(c, o)
		c.readCommand()
		w.Containers = append(w.Containers, c)
	}
	for i := range p.Spec.InitContainers {
		spec, role := &p.Spec.InitContainers[i], "init"
		if spec.RestartPolicy != nil && *spec.RestartPolicy == corev1.ContainerRestartPolicyAlways {
			role = "sidecar"
		}
		add(spec, fmt.Sprintf("initContainers[%d]", i), role)
	}
	for i := range p.Spec.Containers {
		add(&p.Spec.Containers[i], fmt.Sprintf("containers[%d]", i), "")
	}
	return w, nil
}

// applyDefaults fills in a pod from the other objects of the input.
func (b *objects) applyDefaults(p *Pod, o object) error {
	// A pod that comes from a cluster has had its defaults already.
	admitted := o.kind == "Pod" && yamltree.Get(o.Node, "metadata", "uid") != nil
	rules, err := b.namespaceOf(o)
	if err != nil {
		return err
	}
	p.Rules, p.IsAdmitted, p.Scale, p.Kubernetes = rules, admitted, b.scaleOf(o), b.input.Kubernetes
	if whole := p.Spec.Resources; whole != nil && !admitted && !p.Kubernetes.AtLeast(model.PodResourcesAdded) {
		p.Spec.Resources, p.HasDroppedResources = nil, len(whole.Limits)+len(whole.Requests) > 0
	}
	if admitted {
		admit(p.Pod, nil, model.PodResourcesAdded)
	} else {
		admit(p.Pod, rules.LimitRanges, p.Kubernetes)
		p.Spec.PriorityClassName = cmp.Or(p.Spec.PriorityClassName, b.defaultClass)
	}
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

// A MemoryVolume is a memory-backed emptyDir that a container mounts.
type MemoryVolume struct {
	corev1.VolumeMount
	// SizeLimit is 0 if it has none.
	SizeLimit int64
	Line      int
}

// MemoryVolumes returns the container's mounts of memory-backed emptyDirs.
func (c *PodContainer) MemoryVolumes() []MemoryVolume {
	var volumes []MemoryVolume
	for i, v := range c.Pod.Spec.Volumes {
		for _, mount := range c.Spec.VolumeMounts {
			if mount.Name != v.Name || v.EmptyDir == nil || v.EmptyDir.Medium != corev1.StorageMediumMemory {
				continue
			}
			volume := MemoryVolume{
				VolumeMount: mount, Line: yamltree.LineOf(c.Pod.Source, fmt.Sprintf("volumes[%d].emptyDir", i)),
			}
			if v.EmptyDir.SizeLimit != nil {
				volume.SizeLimit = v.EmptyDir.SizeLimit.Value()
			}
			volumes = append(volumes, volume)
		}
	}
	return volumes
}
