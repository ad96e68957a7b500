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

	"github.com/cgrouplab/cgrouplab/harness/internal/manifest"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// check adds the warnings that only a pod's container can have.
func (m podContainer) check() {
	for _, name := range qosResources {
		m.checkSpellings(name, yamltree.Get(m.Source, "resources"), "requests", "limits")
		m.checkRequest(name, m.Spec.Resources, m.Source)
		m.checkBounds(name)
		// Warnings about the whole pod go with its first container.
		if whole := m.Pod.Spec.Resources; whole != nil && m.Name == m.Pod.Spec.Containers[0].Name {
			m.checkSpellings(name, yamltree.Get(m.Pod.Source, "resources"), "requests", "limits")
			m.checkRequest(name, *whole, m.Pod.Source)
		}
	}
	// Other fields may be those of a newer Kubernetes.
	for _, field := range m.Pod.UnknownFields {
		if own, ok := strings.CutPrefix(field, m.Path+"."); ok && aboutResources.MatchString(own) {
			m.warn("unknown-field", yamltree.LineOf(m.Source, own), "k8s-qos",
				"write it as resources, with requests and limits under that",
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

func (m podContainer) checkSpellings(name corev1.ResourceName, resources *yaml.Node, lists ...string) {
	for _, list := range lists {
		if source := yamltree.Get(resources, list, string(name)); source != nil && !yamltree.IsNull(source) {
			m.checkSpelling(name, strings.TrimSpace(source.Value), source.Line)
		}
	}
}

// checkBounds holds the container against its pod's limit and its LimitRanges.
func (m podContainer) checkBounds(name corev1.ResourceName) {
	limit := manifest.Quantity(m.Spec.Resources.Limits, name)
	request := manifest.Quantity(m.Spec.Resources.Requests, name)
	outside := func(list string, value *resource.Quantity, bounds corev1.ResourceList, side int, whose string) {
		if bound, has := bounds[name]; has && value.Cmp(bound) == side {
			m.warn("out-of-range", yamltree.LineOf(m.Source, "resources."+list+"."+string(name)), "k8s-mistakes",
				"bring it within that",
				"%s of %s is beyond %s of %s, so the API rejects the pod", value, name, whose, &bound)
		}
	}
	if whole := m.Pod.Spec.Resources; whole != nil {
		outside("limits", limit, whole.Limits, +1, "the pod's limit")
	}
	for _, r := range m.Pod.LimitRanges {
		if r.Type == corev1.LimitTypeContainer {
			m.checkSpellings(name, r.Source, "default", "defaultRequest")
			outside("limits", limit, r.Max, +1, "the LimitRange's max")
			outside("requests", request, r.Min, -1, "the LimitRange's min")
		}
	}
}

func (m podContainer) checkSpelling(name corev1.ResourceName, text string, line int) {
	q, _ := manifest.ParseQuantity(text) // it has been decoded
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

func (m podContainer) checkRequest(name corev1.ResourceName, r corev1.ResourceRequirements, source *yaml.Node) {
	if limit, has := r.Limits[name]; has && manifest.Quantity(r.Requests, name).Cmp(limit) > 0 {
		m.warn("request-above-limit", yamltree.LineOf(source, "resources.requests."+string(name)), "k8s-mistakes",
			"lower the request, or raise the limit",
			"the %s request of %s is above the limit of %s, so the API rejects the pod",
			name, manifest.Quantity(r.Requests, name), &limit)
	}
}

// checkClass warns about a sidecar or init container that stops a pod from being Guaranteed.
func (m podContainer) checkClass() {
	reason := notGuaranteedReason(m.Spec.Resources)
	fit := func(c corev1.Container) bool { return notGuaranteedReason(c.Resources) == "" }
	if reason != "" && slices.ContainsFunc(m.Pod.Spec.Containers, fit) && !totals.IsPodLevelResourcesSet(m.Pod.Pod) {
		m.warn("costs-guaranteed", m.Line, "k8s-qos", "give it CPU and memory limits, and no lower requests",
			"%s %s, which costs the whole pod its Guaranteed class, and every container its OOM score of -997",
			m.Name, reason)
	}
}

func (m podContainer) checkVolumes() {
	for i, v := range m.Pod.Spec.Volumes {
		mounted := slices.ContainsFunc(m.Spec.VolumeMounts, func(mount corev1.VolumeMount) bool {
			return mount.Name == v.Name && !mount.ReadOnly
		})
		if dir := v.EmptyDir; mounted && m.memoryLimit > 0 && dir != nil && dir.Medium == corev1.StorageMediumMemory &&
			(dir.SizeLimit == nil || dir.SizeLimit.IsZero() || dir.SizeLimit.Value() >= m.memoryLimit) {
			m.warn("emptydir-outgrows", yamltree.LineOf(m.Pod.Source, fmt.Sprintf("volumes[%d].emptyDir", i)),
				"k8s-oom", "give it a sizeLimit well below the memory limit",
				"the emptyDir %s is memory, and can fill the limit of %s; its pages outlive the OOM kill, so "+
					"restarts die too", v.Name, m.Name)
		}
	}
}
