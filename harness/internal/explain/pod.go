package explain

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	totals "k8s.io/component-helpers/resource"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/model"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// A pod is one that has been admitted, with the spec that it was written as.
type pod struct {
	*corev1.Pod
	written *yaml.Node
	class   string
	ranges  []limitRange
}

func (b *bundle) explain(o object, node Node) (*Workload, error) {
	p := pod{Pod: &corev1.Pod{}, written: yamltree.Get(o.Node, specPaths[o.kind]...)}
	w := &Workload{Kind: o.kind, Name: cmp.Or(textOf(o.Node, "metadata", "name"), textOf(o.Node, "metadata", "generateName")), Namespace: textOf(o.Node, "metadata", "namespace"), line: o.Line}
	var unknown []string
	var err error
	if p.written != nil {
		if unknown, err = decode(p.written, &p.Spec); err != nil {
			return nil, err
		}
	}
	if len(p.Spec.Containers) == 0 {
		return nil, yamltree.Errorf(o.Line, "the %s %s has no containers; list them under %s.containers", o.kind, w.Name, strings.Join(specPaths[o.kind], "."))
	}
	if misplaced := yamltree.Get(o.Node, "spec", "template", "resources"); misplaced != nil {
		return nil, yamltree.Errorf(misplaced.Line, "resources stands outside any container, and sets nothing; indent it under one")
	}
	// A pod that comes from a cluster has had its defaults.
	admitted := yamltree.Get(o.Node, "metadata", "uid") != nil && o.kind == "Pod"
	if !admitted {
		if p.ranges, err = b.rangesFor(o); err != nil {
			return nil, err
		}
	}
	admit(p.Pod, p.ranges)
	overheadKnown := admitted || p.Spec.Overhead != nil || p.Spec.RuntimeClassName == nil
	if !overheadKnown {
		p.Spec.Overhead, overheadKnown = b.overheads[*p.Spec.RuntimeClassName]
	}
	w.QoS, w.QoSReason = classOf(p.Pod)
	p.class = w.QoS

	requests := totals.PodRequests(p.Pod, totals.PodResourcesOptions{})
	if overheadKnown {
		w.MilliCPU, w.Memory = metric.Num(requests.Cpu().MilliValue()), metric.Num(requests.Memory().Value())
	} else {
		w.unranked = "RuntimeClass " + *p.Spec.RuntimeClassName
	}
	w.static = cmp.Or(textOf(o.Node, "metadata", "annotations", "kubernetes.io/config.source"), "api") != "api" ||
		textOf(o.Node, "metadata", "annotations", corev1.MirrorPodAnnotationKey) != ""
	priority, known := b.priorities[p.Spec.PriorityClassName]
	if p.Spec.Priority != nil {
		priority = int64(*p.Spec.Priority)
	} else if !known {
		w.unranked = "PriorityClass " + p.Spec.PriorityClassName
	}
	w.tenant = model.Tenant{Request: requests.Memory().Value(), Priority: priority}

	for i, spec := range containersOf(p.Pod) {
		path, role := fmt.Sprintf("containers[%d]", i-len(p.Spec.InitContainers)), ""
		if i < len(p.Spec.InitContainers) {
			if path, role = fmt.Sprintf("initContainers[%d]", i), "init"; spec.RestartPolicy != nil && *spec.RestartPolicy == corev1.ContainerRestartPolicyAlways {
				role = "sidecar"
			}
		}
		m := member{pod: p, spec: spec, node: yamltree.Nearest(p.written, path), Container: &Container{Name: spec.Name, Role: role}}
		m.explain(node)
		m.check(unknown, path)
		w.containers = append(w.containers, m.Container)
	}
	return w, nil
}

// A member is a container of a pod, while it is being explained.
type member struct {
	*Container
	pod  pod
	spec *corev1.Container
	node *yaml.Node
}

// limitOf returns the container's limit, or else its pod's.
func (m member) limitOf(name corev1.ResourceName) *resource.Quantity {
	if own := amount(m.spec.Resources.Limits, name); !own.IsZero() || m.pod.Spec.Resources == nil {
		return own
	}
	return amount(m.pod.Spec.Resources.Limits, name)
}

// explain follows pkg/kubelet/kuberuntime/kuberuntime_container_linux.go.
func (m member) explain(node Node) {
	m.Line, m.cpuLine, m.limit = m.node.Line, lineOf(m.node, "resources.limits.cpu"), m.limitOf(corev1.ResourceMemory).Value()
	m.MemoryMax = pages(m.limit)
	// On v1 swap is limited only together with memory.
	m.SwapMax = node.onEach(func(cgroup string) metric.Value {
		if cgroup == "v1" && m.limit == 0 {
			return metric.Unlimited
		}
		return metric.Num(0)
	})
	cpu := m.limitOf(corev1.ResourceCPU)
	if m.Quota, m.Period = metric.Unlimited, metric.Num(model.Period); !cpu.IsZero() {
		m.Quota = metric.Num(model.Quota(cpu.MilliValue()))
	}
	if request, has := m.spec.Resources.Requests[corev1.ResourceCPU]; has {
		cpu = &request
	}
	m.Shares, m.Score = metric.Num(model.Shares(cpu.MilliValue())), m.score(node.Memory)

	m.env, m.envFrom = map[string]variable{}, len(m.spec.EnvFrom) > 0
	for i, e := range m.spec.Env {
		v := variable{value: e.Value, known: !strings.Contains(e.Value, "$(") && !strings.Contains(e.Value, "${"), line: lineOf(m.node, fmt.Sprintf("env[%d].value", i))}
		if e.ValueFrom != nil {
			v.value, v.known = m.downward(e.ValueFrom.ResourceFieldRef)
		}
		if !v.known {
			v.value = ""
		}
		m.env[e.Name] = v
	}
	m.explainProbes()
}

// downward returns a variable that is taken from the container's own resources. A
// limit that is not set would be the node's allocatable, which is not known.
func (m member) downward(ref *corev1.ResourceFieldSelector) (value string, known bool) {
	if ref == nil || cmp.Or(ref.ContainerName, m.Name) != m.Name {
		return "", false
	}
	list, name, _ := strings.Cut(ref.Resource, ".")
	q, divisor := amount(m.spec.Resources.Requests, corev1.ResourceName(name)), float64(cmp.Or(ref.Divisor.MilliValue(), 1000))
	if list == "limits" {
		q = m.limitOf(corev1.ResourceName(name))
	}
	return fmt.Sprintf("%.0f", math.Ceil(float64(q.MilliValue())/divisor)), list == "requests" || !q.IsZero()
}

// score follows pkg/kubelet/qos/policy.go, as it is from 1.32.
func (m member) score(capacity int64) metric.Value {
	request := m.spec.Resources.Requests.Memory().Value()
	if m.Role == "sidecar" {
		smallest := slices.MinFunc(m.pod.Spec.Containers, func(a, b corev1.Container) int {
			return a.Resources.Requests.Memory().Cmp(*b.Resources.Requests.Memory())
		})
		request = max(request, smallest.Resources.Requests.Memory().Value())
	}
	// What the pod requests beyond its containers is shared among them.
	if whole := m.pod.Spec.Resources; whole != nil && !whole.Requests.Memory().IsZero() {
		parts := totals.AggregateContainerRequests(m.pod.Pod, totals.PodResourcesOptions{})
		request += (whole.Requests.Memory().Value() - parts.Memory().Value()) / int64(len(containersOf(m.pod.Pod)))
	}
	switch {
	case m.pod.class == model.Guaranteed || m.pod.Spec.PriorityClassName == "system-node-critical":
		return metric.Num(model.GuaranteedScore)
	case m.pod.class == model.BestEffort:
		return metric.Num(1000)
	case capacity == 0 && request != 0:
		return metric.Value{}
	}
	return metric.Num(model.BurstableScore(request, max(capacity, 1)))
}
