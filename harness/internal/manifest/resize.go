package manifest

import (
	"slices"

	"go.yaml.in/yaml/v4"
	corev1 "k8s.io/api/core/v1"

	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// readStatus takes from a pod's status what says which resources are in force. It ignores the rest, which a tool may
// have cut or changed.
func (p *Pod) readStatus(status *yaml.Node) error {
	p.Status.QOSClass = corev1.PodQOSClass(textOf(status, "qosClass"))
	for _, condition := range yamltree.Items(yamltree.Get(status, "conditions")) {
		p.Status.Conditions = append(p.Status.Conditions, corev1.PodCondition{
			Type: corev1.PodConditionType(textOf(condition, "type")), Reason: textOf(condition, "reason"),
		})
	}
	for _, container := range slices.Concat(yamltree.Items(yamltree.Get(status, "initContainerStatuses")),
		yamltree.Items(yamltree.Get(status, "containerStatuses"))) {
		source := yamltree.Get(container, "resources")
		if source == nil || len(source.Content) == 0 {
			continue
		}
		s := corev1.ContainerStatus{Name: textOf(container, "name"), Resources: &corev1.ResourceRequirements{}}
		if _, err := decode(source, s.Resources); err != nil {
			return err
		}
		if allocated := yamltree.Get(container, "allocatedResources"); allocated != nil {
			if _, err := decode(allocated, &s.AllocatedResources); err != nil {
				return err
			}
		}
		p.Status.ContainerStatuses = append(p.Status.ContainerStatuses, s)
	}
	return nil
}

// InForce returns the container with the resources that its status gives, and whether those differ from its spec.
// They do while a resize is pending or in progress.
func (c *PodContainer) InForce() (inForce *PodContainer, resizing bool) {
	statuses := c.Pod.Status.ContainerStatuses
	i := slices.IndexFunc(statuses, func(s corev1.ContainerStatus) bool { return s.Name == c.Spec.Name })
	if i < 0 {
		return c, false
	}
	actual := *c
	actual.Spec = c.Spec.DeepCopy()
	actual.Spec.Resources = *statuses[i].Resources
	values := func(c *PodContainer) [4]int64 {
		memory, quota, shares := c.KubeletLimits()
		return [4]int64{memory, quota, shares, c.Spec.Resources.Requests.Memory().Value()}
	}
	return &actual, values(&actual) != values(c)
}
