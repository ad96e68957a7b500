package manifest

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	totals "k8s.io/component-helpers/resource"

	"github.com/cgrouplab/cgrouplab/harness/internal/model"
)

// admit applies the API server's defaults in its order: first a request from its limit, and then both from the
// namespace's LimitRanges. The pod's own resources get theirs before the LimitRanges up to Kubernetes 1.36, and after
// them from 1.37.
func admit(pod *corev1.Pod, ranges []LimitRange, version model.Version) {
	for _, c := range AllContainers(pod) {
		fill(&c.Resources.Requests, c.Resources.Limits)
	}
	whole, isFixed := pod.Spec.Resources, version.AtLeast(model.PodResourcesFixed)
	if whole != nil && len(whole.Limits) > 0 && !isFixed {
		defaultPodRequests(pod)
	}
	for _, r := range ranges {
		for _, c := range AllContainers(pod) {
			if r.Type == corev1.LimitTypeContainer {
				fill(&c.Resources.Limits, r.Default, r.Max)
				fill(&c.Resources.Requests, r.DefaultRequest, r.Default, r.Max, r.Min)
			}
		}
	}
	if whole != nil && len(whole.Limits)+len(whole.Requests) > 0 && isFixed {
		defaultPodRequests(pod)
		defaultPodLimits(pod)
	}
}

func defaultPodRequests(pod *corev1.Pod) {
	parts := totals.AggregateContainerRequests(pod, totals.PodResourcesOptions{})
	maps.DeleteFunc(parts, func(name corev1.ResourceName, _ resource.Quantity) bool {
		return name != corev1.ResourceCPU && name != corev1.ResourceMemory
	})
	fill(&pod.Spec.Resources.Requests, parts, pod.Spec.Resources.Limits)
}

// defaultPodLimits gives a pod a limit for each resource that all its containers limit; see DefaultPodLevelResources
// in pkg/api/pod/util.go.
func defaultPodLimits(pod *corev1.Pod) {
	whole, parts := pod.Spec.Resources, totals.AggregateContainerLimits(pod, totals.PodResourcesOptions{})
	for name, request := range whole.Requests {
		if slices.ContainsFunc(AllContainers(pod), func(c *corev1.Container) bool {
			_, has := c.Resources.Limits[name]
			return !has
		}) {
			continue
		}
		limit := parts[name]
		if request.Cmp(limit) > 0 {
			limit = request
		}
		fill(&whole.Limits, corev1.ResourceList{name: limit})
	}
}

// fill gives a list what it lacks, from the first of the others that has it.
func fill(list *corev1.ResourceList, others ...corev1.ResourceList) {
	if *list == nil {
		*list = corev1.ResourceList{}
	}
	for _, other := range others {
		for name, q := range other {
			if _, has := (*list)[name]; !has {
				(*list)[name] = q
			}
		}
	}
}

// AllContainers returns a pod's containers, the init containers first.
func AllContainers(pod *corev1.Pod) (all []*corev1.Container) {
	for _, list := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range list {
			all = append(all, &list[i])
		}
	}
	return all
}

// Quantity returns a resource's quantity in a list, or 0.
func Quantity(list corev1.ResourceList, name corev1.ResourceName) *resource.Quantity {
	return list.Name(name, resource.DecimalSI)
}
