package manifest

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	totals "k8s.io/component-helpers/resource"
)

// admit applies the API server's defaults in its order: first a request from its limit, and then both from the
// namespace's LimitRanges.
func admit(pod *corev1.Pod, ranges []LimitRange) {
	for _, c := range AllContainers(pod) {
		fill(&c.Resources.Requests, c.Resources.Limits)
	}
	if whole := pod.Spec.Resources; whole != nil && len(whole.Limits) > 0 {
		fill(&whole.Requests, totals.AggregateContainerRequests(pod, totals.PodResourcesOptions{}), whole.Limits)
	}
	for _, r := range ranges {
		for _, c := range AllContainers(pod) {
			if r.Type == corev1.LimitTypeContainer {
				fill(&c.Resources.Limits, r.Default, r.Max)
				fill(&c.Resources.Requests, r.DefaultRequest, r.Default, r.Max, r.Min)
			}
		}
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
