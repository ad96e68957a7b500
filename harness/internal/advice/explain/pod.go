package explain

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	totals "k8s.io/component-helpers/resource"

	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/manifest"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/model"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// A podContainer is a container of a pod, while it is being explained.
type podContainer struct {
	*Container
	*manifest.PodContainer
	// class is the pod's QoS class.
	class string
}

// predictPod fills in what is said of a pod as a whole, and returns the requests that the scheduler counts.
func (w *Workload) predictPod(p *manifest.Pod) corev1.ResourceList {
	w.QoS, w.QoSReason = qosClass(p)
	w.Kubernetes = p.Kubernetes.Minor()
	if whole := p.Spec.Resources; whole != nil {
		w.Requests, w.Limits = quantitiesOf(whole.Requests), quantitiesOf(whole.Limits)
	}
	// During a resize, the scheduler counts the greater of spec and status.
	requests := totals.PodRequests(p.Pod, totals.PodResourcesOptions{UseStatusResources: true})
	if p.MissingRuntimeClass == "" {
		w.MilliCPU, w.Memory = metric.Num(requests.Cpu().MilliValue()), metric.Num(requests.Memory().Value())
	}
	w.static = p.Static
	w.missingClass = cmp.Or(p.MissingPriorityClass, p.MissingRuntimeClass)
	w.usage = model.PodUsage{Request: requests.Memory().Value(), Priority: p.Priority}
	return requests
}

// predict fills in the values of the container's cgroup, and the times of its probes.
func (m podContainer) predict(node Node) {
	memory, quota, shares := m.KubeletLimits()
	m.memoryLimit, m.MemoryMax = memory, roundToPages(memory)
	m.memoryRequest = m.Spec.Resources.Requests.Memory().Value()
	// On v1, swap is limited only together with memory.
	m.SwapMax = node.onEitherVersion(func(version cgroup.Version) metric.Value {
		if version == cgroup.V1 && memory == 0 {
			return metric.Unlimited
		}
		return metric.Num(0)
	})
	m.cpuAt = manifest.Position{File: m.File, Line: yamltree.LineOf(m.Source, "resources.limits.cpu")}
	for name, q := range m.Spec.Resources.Limits {
		if !slices.Contains(qosResources, name) {
			m.addOtherLimit("limits."+string(name), q.String())
		}
	}
	for _, v := range m.MemoryVolumes() {
		if v.SizeLimit > 0 {
			m.addOtherLimit("emptyDir in memory", v.MountPath+" up to "+render.Size(v.SizeLimit))
		} else {
			m.addOtherLimit("emptyDir in memory", v.MountPath)
		}
	}
	m.Quota, m.Period, m.Shares = metric.Unlimited, metric.Num(model.Period), metric.Num(shares)
	if quota > 0 {
		m.Quota = metric.Num(quota)
	}
	m.OOMScoreAdj = m.oomScoreAdj(node.Memory)
	m.Requests, m.Limits = quantitiesOf(m.Spec.Resources.Requests), quantitiesOf(m.Spec.Resources.Limits)
	if node.Cgroup != cgroup.V1 {
		m.OOMGroup = metric.Num(1)
	}
	// See guaranteedCPUs in pkg/kubelet/cm/cpumanager/policy_static.go.
	cpu := m.Spec.Resources.Requests.Cpu()
	if m.class == model.Guaranteed && cpu.MilliValue()%1000 == 0 && !totals.IsPodLevelResourcesSet(m.Pod.Pod) {
		m.ExclusiveCPUs = cpu.Value()
	}
	m.explainProbes()
}

// oomScoreAdj follows pkg/kubelet/qos/policy.go, as it is from Kubernetes 1.32.
func (m podContainer) oomScoreAdj(capacity int64) metric.Value {
	request := m.Spec.Resources.Requests.Memory().Value()
	if m.Role == "sidecar" {
		smallest := slices.MinFunc(m.Pod.Spec.Containers, func(a, b corev1.Container) int {
			return a.Resources.Requests.Memory().Cmp(*b.Resources.Requests.Memory())
		})
		request = max(request, smallest.Resources.Requests.Memory().Value())
	}
	// What the pod requests beyond its containers is shared among them.
	if whole := m.Pod.Spec.Resources; whole != nil && !whole.Requests.Memory().IsZero() {
		parts := totals.AggregateContainerRequests(m.Pod.Pod, totals.PodResourcesOptions{})
		request += (whole.Requests.Memory().Value() - parts.Memory().Value()) / int64(
			len(manifest.AllContainers(m.Pod.Pod)))
	}
	switch {
	case m.class == model.Guaranteed || m.Pod.Spec.PriorityClassName == "system-node-critical":
		return metric.Num(model.GuaranteedScore)
	case m.class == model.BestEffort:
		return metric.Num(1000)
	case capacity == 0 && request != 0:
		return metric.Value{}
	}
	return metric.Num(model.BurstableScore(request, max(capacity, 1)))
}
