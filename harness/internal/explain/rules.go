package explain

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	totals "k8s.io/component-helpers/resource"

	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// check adds the warnings that only a pod's container can have. Unknown holds the
// pod's fields that the API does not know, and path leads to the container's.
func (m member) check(unknown []string, path string) {
	for _, name := range classed {
		m.checkSpellings(name, yamltree.Get(m.node, "resources"), "requests", "limits")
		m.checkRequest(name, m.spec.Resources, m.node)
		m.checkBounds(name)
		// What is the whole pod's is told with its first container.
		if whole := m.pod.Spec.Resources; whole != nil && m.Name == m.pod.Spec.Containers[0].Name {
			m.checkSpellings(name, yamltree.Get(m.pod.written, "resources"), "requests", "limits")
			m.checkRequest(name, *whole, m.pod.written)
		}
	}
	// Other fields may be those of a newer Kubernetes.
	for _, field := range unknown {
		if own, ok := strings.CutPrefix(field, path+"."); ok && aboutResources.MatchString(own) {
			m.warn("unknown-field", lineOf(m.node, own), "k8s-qos", "write it as resources, with requests and limits under that",
				"%s is no field of a container, so it sets nothing, or the API rejects it", own)
		}
	}
	m.checkClass()
	m.checkVolumes()
}

var (
	aboutResources = regexp.MustCompile(`(?i)^(res\w*r\w*ce|limit|request|memory|cpu)`)
	digits         = regexp.MustCompile(`^[\d.]+`)
)

func (m member) checkSpellings(name corev1.ResourceName, resources *yaml.Node, lists ...string) {
	for _, list := range lists {
		if written := yamltree.Get(resources, list, string(name)); written != nil && !yamltree.IsNull(written) {
			m.checkSpelling(name, strings.TrimSpace(written.Value), written.Line)
		}
	}
}

// checkBounds holds the container against its pod's limit and its LimitRanges.
func (m member) checkBounds(name corev1.ResourceName) {
	limit, request := amount(m.spec.Resources.Limits, name), amount(m.spec.Resources.Requests, name)
	outside := func(list string, value *resource.Quantity, bounds corev1.ResourceList, side int, whose string) {
		if bound, has := bounds[name]; has && value.Cmp(bound) == side {
			m.warn("out-of-range", lineOf(m.node, "resources."+list+"."+string(name)), "k8s-mistakes", "bring it within that",
				"%s of %s is beyond %s of %s, so the API rejects the pod", value, name, whose, &bound)
		}
	}
	if whole := m.pod.Spec.Resources; whole != nil {
		outside("limits", limit, whole.Limits, +1, "the pod's limit")
	}
	for _, r := range m.pod.ranges {
		if r.Type == corev1.LimitTypeContainer {
			m.checkSpellings(name, r.written, "default", "defaultRequest")
			outside("limits", limit, r.Max, +1, "the LimitRange's max")
			outside("requests", request, r.Min, -1, "the LimitRange's min")
		}
	}
}

func (m member) checkSpelling(name corev1.ResourceName, text string, line int) {
	q, _ := ParseQuantity(text) // it has been decoded
	number := digits.FindString(text)
	switch unit := strings.TrimPrefix(text, number); {
	case q.IsZero():
	case name == corev1.ResourceMemory && q.Value() < 1<<20:
		m.warn("mistyped-quantity", line, "k8s-mistakes", "write "+number+"Mi, if that was meant",
			"%s of memory is %v bytes, in which no container starts", text, q.AsApproximateFloat64())
	case name == corev1.ResourceCPU && q.Value() >= 100 && unit != "m":
		m.warn("mistyped-quantity", line, "k8s-scheduling", "write "+number+"m, if that was meant",
			"%s of CPU is %d whole CPUs, which as a request few nodes can fit, and as a limit is none", text, q.Value())
	}
}

func (m member) checkRequest(name corev1.ResourceName, r corev1.ResourceRequirements, written *yaml.Node) {
	if limit, has := r.Limits[name]; has && amount(r.Requests, name).Cmp(limit) > 0 {
		m.warn("request-above-limit", lineOf(written, "resources.requests."+string(name)), "k8s-mistakes", "lower the request, or raise the limit",
			"the %s request of %s is above the limit of %s, so the API rejects the pod", name, amount(r.Requests, name), &limit)
	}
}

// checkClass blames a helper, where the pod's main container is Guaranteed.
func (m member) checkClass() {
	flaw := flawOf(m.spec.Resources)
	fit := func(c corev1.Container) bool { return flawOf(c.Resources) == "" }
	if flaw != "" && slices.ContainsFunc(m.pod.Spec.Containers, fit) && !totals.IsPodLevelResourcesSet(m.pod.Pod) {
		m.warn("costs-guaranteed", m.Line, "k8s-qos", "give it CPU and memory limits, and no lower requests",
			"%s %s, which costs the whole pod its Guaranteed class, and every container its OOM score of -997", m.Name, flaw)
	}
}

func (m member) checkVolumes() {
	for i, v := range m.pod.Spec.Volumes {
		mounted := slices.ContainsFunc(m.spec.VolumeMounts, func(mount corev1.VolumeMount) bool { return mount.Name == v.Name && !mount.ReadOnly })
		if dir := v.EmptyDir; mounted && m.limit > 0 && dir != nil && dir.Medium == corev1.StorageMediumMemory &&
			(dir.SizeLimit == nil || dir.SizeLimit.IsZero() || dir.SizeLimit.Value() >= m.limit) {
			m.warn("emptydir-outgrows", lineOf(m.pod.written, fmt.Sprintf("volumes[%d].emptyDir", i)), "k8s-oom", "give it a sizeLimit well below the memory limit",
				"the emptyDir %s is memory, and can fill the limit of %s; its pages outlive the OOM kill, so restarts die too", v.Name, m.Name)
		}
	}
}
