package explain

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
	corev1 "k8s.io/api/core/v1"
	totals "k8s.io/component-helpers/resource"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/finding"
	"github.com/cgrouplab/cgrouplab/harness/internal/advice/tuning"
	"github.com/cgrouplab/cgrouplab/harness/internal/manifest"
	"github.com/cgrouplab/cgrouplab/harness/internal/model"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// check adds the warnings that only a pod's container can have.
func (m podContainer) check() {
	for _, name := range qosResources {
		m.checkSpellings(name, m.File, yamltree.Get(m.Source, "resources"), "requests", "limits")
		for _, r := range m.Pod.Rules.LimitRanges {
			if r.Type == corev1.LimitTypeContainer && !m.Pod.IsAdmitted {
				m.checkSpellings(name, r.File, r.Source, "default", "defaultRequest")
			}
		}
		// Warnings about the whole pod go with its first container.
		if whole := m.Pod.Spec.Resources; whole != nil && m.Name == m.Pod.Spec.Containers[0].Name {
			m.checkSpellings(name, m.File, yamltree.Get(m.Pod.Source, "resources"), "requests", "limits")
		}
	}
	// Other fields may be those of a newer Kubernetes.
	for _, field := range m.Pod.UnknownFields {
		if own, ok := strings.CutPrefix(field, m.Path+"."); ok && aboutResources.MatchString(own) {
			m.warn(finding.UnknownField, yamltree.LineOf(m.Source, own),
				"write it as resources, with requests and limits under that",
				"%s is no field of a container, so it sets nothing, or the API rejects it", own)
		}
	}
	m.checkAdmission()
	m.checkClass()
	m.checkVolumes()
}

var (
	aboutResources = regexp.MustCompile(`(?i)^(res\w*r\w*ce|limit|request|memory|cpu)`)
	digits         = regexp.MustCompile(`^[\d.]+`)
)

func (c *Container) checkSpellings(name corev1.ResourceName, file string, resources *yaml.Node, lists ...string) {
	for _, list := range lists {
		if source := yamltree.Get(resources, list, string(name)); source != nil && !yamltree.IsNull(source) {
			c.checkSpelling(name, strings.TrimSpace(source.Value), manifest.Position{File: file, Line: source.Line})
		}
	}
}

func (c *Container) checkSpelling(name corev1.ResourceName, text string, at manifest.Position) {
	q, _ := manifest.ParseQuantity(text) // it has been decoded
	number := digits.FindString(text)
	switch unit := strings.TrimPrefix(text, number); {
	case q.IsZero():
	case name == corev1.ResourceMemory && q.Value() < 1<<20:
		c.warnAt(finding.MistypedQuantity, at, "write "+number+"Mi, if that was meant",
			"%s of memory is %v bytes, in which no container starts", text, q.AsApproximateFloat64())
	case name == corev1.ResourceCPU && q.Value() >= 100 && unit != "m":
		c.warnAt(finding.MistypedQuantity, at, "write "+number+"m, if that was meant",
			"%s of CPU is %d whole CPUs, which as a request few nodes can fit, and as a limit is none", text, q.Value())
	}
}

// checkClass warns about a sidecar or init container that stops a pod from being Guaranteed.
func (m podContainer) checkClass() {
	if hasEmptyResources(m.Pod) {
		m.checkEmptyResources()
		return
	}
	reason := notGuaranteedReason(m.Spec.Resources)
	fit := func(c corev1.Container) bool { return notGuaranteedReason(c.Resources) == "" }
	if reason != "" && slices.ContainsFunc(m.Pod.Spec.Containers, fit) && !totals.IsPodLevelResourcesSet(m.Pod.Pod) {
		m.warn(finding.CostsGuaranteed, m.Line, "give it CPU and memory limits, and no lower requests",
			"%s %s, which costs the whole pod its Guaranteed class, and every container its OOM score of -997",
			m.Name, reason)
	}
}

// checkEmptyResources warns, with the pod's first container, if it would have a higher class without them.
func (m podContainer) checkEmptyResources() {
	without := *m.Pod
	without.Pod = m.Pod.DeepCopy()
	without.Spec.Resources = nil
	if class, _ := qosClass(&without); class != model.BestEffort && m.Name == m.Pod.Spec.Containers[0].Name {
		m.warn(finding.EmptyPodResources, yamltree.LineOf(m.Pod.Source, "resources"), "remove that key",
			"the pod's own resources are empty, which in Kubernetes 1.34 to 1.36 makes it BestEffort in place of %s, "+
				"with an OOM score of 1000 (kubernetes/kubernetes#135082)", class)
	}
}

func (m podContainer) checkVolumes() {
	seen := map[string]bool{}
	for _, v := range m.MemoryVolumes() {
		if v.ReadOnly || seen[v.Name] || m.memoryLimit == 0 {
			continue
		}
		seen[v.Name] = true
		if v.SizeLimit > 0 && v.SizeLimit < m.memoryLimit {
			at := finding.Place{File: m.File, Line: v.Line}
			m.Budget.Parts = append(m.Budget.Parts, tuning.Files("in the emptyDir "+v.Name, v.SizeLimit, at))
		} else {
			m.warn(finding.EmptyDirOutgrows, v.Line, fmt.Sprintf("give it sizeLimit: %dMi", max(m.memoryLimit>>22, 1)),
				"the emptyDir %s is memory, and can fill the limit of %s; its pages outlive the OOM kill, so "+
					"restarts die too", v.Name, m.Name)
		}
	}
}

func (c *Container) adviseOnNoLimit(lacksRequest bool) {
	if lacksRequest {
		c.warn(finding.NoMemoryLimit, c.Line, "run cgrouplab size, and set both",
			"it has no memory request or limit, so the scheduler keeps no memory for it, and it is among the first "+
				"to be evicted")
	} else {
		c.warn(finding.NoMemoryLimit, c.Line, "run cgrouplab size, and set a limit",
			"it has no memory limit, so a leak in it can use up the machine's memory")
	}
}
