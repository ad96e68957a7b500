package explain

import (
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	totals "k8s.io/component-helpers/resource"

	"github.com/cgrouplab/cgrouplab/harness/internal/manifest"
	"github.com/cgrouplab/cgrouplab/harness/internal/model"
)

// The two resources that decide a class.
var qosResources = []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory}

// qosClass returns a pod's QoS class, and the reason for it; see
// pkg/apis/core/v1/helper/qos/qos.go.
func qosClass(p *manifest.Pod) (class, reason string) {
	pod := p.Pod
	if hasEmptyResources(p) {
		return model.BestEffort, "the pod's own resources are empty, and they decide"
	}
	deciding, whose := manifest.AllContainers(pod), "every container's"
	if totals.IsPodLevelResourcesSet(pod) {
		deciding, whose = []*corev1.Container{{Name: "the pod", Resources: *pod.Spec.Resources}}, "the pod's own"
	}
	anySet := false
	for _, c := range deciding {
		if flaw := notGuaranteedReason(c.Resources); flaw != "" {
			reason = cmp.Or(reason, c.Name+" "+flaw)
		}
		for _, name := range qosResources {
			anySet = anySet || manifest.Quantity(c.Resources.Requests, name).Sign() > 0 ||
				manifest.Quantity(c.Resources.Limits, name).Sign() > 0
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

// hasEmptyResources reports whether a pod has resources of its own that name neither CPU nor memory. From Kubernetes
// 1.34 to 1.36 those hide its containers' (kubernetes/kubernetes#135082). A status shows if its cluster does otherwise.
func hasEmptyResources(p *manifest.Pod) bool {
	if p.Spec.Resources == nil || totals.IsPodLevelResourcesSet(p.Pod) {
		return false
	}
	return p.Status.QOSClass == corev1.PodQOSBestEffort ||
		p.Status.QOSClass == "" && !p.Kubernetes.AtLeast(model.PodResourcesFixed)
}

// notGuaranteedReason says what keeps some resources from being Guaranteed, or returns "".
func notGuaranteedReason(r corev1.ResourceRequirements) string {
	for _, name := range qosResources {
		switch request, limit := manifest.Quantity(r.Requests, name), manifest.Quantity(r.Limits, name); {
		case limit.IsZero():
			return fmt.Sprintf("has no %s limit", name)
		case request.MilliValue() != limit.MilliValue():
			return fmt.Sprintf("has a %s request of %s and a limit of %s", name, request, limit)
		}
	}
	return ""
}
