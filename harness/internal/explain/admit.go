package explain

import (
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	totals "k8s.io/component-helpers/resource"

	"github.com/cgrouplab/cgrouplab/harness/internal/model"
)

// The two resources that decide a class.
var classed = []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory}

// admit fills in what the API server would, in its order: a request from its limit,
// and then both from the namespace's LimitRanges.
func admit(pod *corev1.Pod, ranges []limitRange) {
	for _, c := range containersOf(pod) {
		fill(&c.Resources.Requests, c.Resources.Limits)
	}
	if whole := pod.Spec.Resources; whole != nil && len(whole.Limits) > 0 {
		fill(&whole.Requests, totals.AggregateContainerRequests(pod, totals.PodResourcesOptions{}), whole.Limits)
	}
	for _, r := range ranges {
		for _, c := range containersOf(pod) {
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

// containersOf returns a pod's containers, the init containers first.
func containersOf(pod *corev1.Pod) (all []*corev1.Container) {
	for _, list := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range list {
			all = append(all, &list[i])
		}
	}
	return all
}

// classOf returns a pod's QoS class, and the reason for it; see
// pkg/apis/core/v1/helper/qos/qos.go.
func classOf(pod *corev1.Pod) (class, reason string) {
	deciding, whose := containersOf(pod), "every container's"
	if totals.IsPodLevelResourcesSet(pod) {
		deciding, whose = []*corev1.Container{{Name: "the pod", Resources: *pod.Spec.Resources}}, "the pod's own"
	}
	anySet := false
	for _, c := range deciding {
		if flaw := flawOf(c.Resources); flaw != "" {
			reason = cmp.Or(reason, c.Name+" "+flaw)
		}
		for _, name := range classed {
			anySet = anySet || amount(c.Resources.Requests, name).Sign() > 0 || amount(c.Resources.Limits, name).Sign() > 0
		}
	}
	switch {
	case !anySet:
		return model.BestEffort, "nothing has a CPU or memory request or limit"
	case reason == "":
		return model.Guaranteed, whose + " CPU and memory requests equal their limits"
	}
	return model.Burstable, reason
}

// flawOf says what keeps some resources from being Guaranteed, or returns "".
func flawOf(r corev1.ResourceRequirements) string {
	for _, name := range classed {
		switch request, limit := amount(r.Requests, name), amount(r.Limits, name); {
		case limit.IsZero():
			return fmt.Sprintf("has no %s limit", name)
		case request.MilliValue() != limit.MilliValue():
			return fmt.Sprintf("has a %s request of %s and a limit of %s", name, request, limit)
		}
	}
	return ""
}

func amount(list corev1.ResourceList, name corev1.ResourceName) *resource.Quantity {
	return list.Name(name, resource.DecimalSI)
}
