package explain

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
	corev1 "k8s.io/api/core/v1"
	totals "k8s.io/component-helpers/resource"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/finding"
	"github.com/cgrouplab/cgrouplab/harness/internal/manifest"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// This file follows the API server's validation of resources, in pkg/apis/core/validation, and its LimitRanger, in
// plugin/pkg/admission/limitranger.

// rejections holds the rules after which the API server does not take a pod.
var rejections = []finding.Name{finding.RequestAboveLimit, finding.OutOfRange, finding.MissingForQuota}

// checkAdmission checks a container and, with the first one, its pod.
func (m podContainer) checkAdmission() {
	if m.Pod.IsAdmitted {
		return
	}
	own := yamltree.Nearest(m.Source, "resources")
	m.checkRequests(m.Spec.Resources, own)
	m.checkLimitRanges(corev1.LimitTypeContainer, m.Spec.Resources, own)
	m.checkRequiredByQuotas(own)
	whole := m.Pod.Spec.Resources
	for _, name := range qosResources {
		if whole == nil || m.Role != "" { // an init container's limit may be above the pod's
			break
		}
		limit := manifest.Quantity(m.Spec.Resources.Limits, name)
		if most, has := whole.Limits[name]; has && limit.Cmp(most) > 0 {
			m.warn(finding.OutOfRange, yamltree.LineOf(own, "limits."+string(name)), "bring it within that",
				"%s of %s is beyond the pod's limit of %s, so the API rejects the pod", limit, name, &most)
		}
	}
	if m.Role == "" && m.Name == m.Pod.Spec.Containers[0].Name {
		m.checkWholePod()
	}
}

func (m podContainer) checkWholePod() {
	whole, source := m.Pod.Spec.Resources, yamltree.Get(m.Pod.Source, "resources")
	if m.Pod.HasDroppedResources {
		m.warn(finding.PodResourcesDropped, source.Line, "set them on the containers, or give --kubernetes 1.34",
			"Kubernetes %s drops the pod's own resources, unless the feature gate PodLevelResources is on",
			m.Pod.Kubernetes.Minor())
	}
	if whole == nil {
		source = yamltree.Nearest(m.Source, "resources")
	} else {
		m.checkRequests(*whole, source)
		parts := totals.AggregateContainerRequests(m.Pod.Pod, totals.PodResourcesOptions{})
		for _, name := range namesIn(whole.Requests) {
			request, sum := manifest.Quantity(whole.Requests, name), manifest.Quantity(parts, name)
			switch line := yamltree.LineOf(source, "requests."+string(name)); {
			case !totals.IsSupportedPodLevelResource(name):
				m.warn(finding.OutOfRange, line, "set it on a container",
					"a pod cannot have %s of its own, so the API rejects it", name)
			case request.Cmp(*sum) < 0:
				m.warn(finding.OutOfRange, line, "raise the pod's request to "+sum.String(),
					"the pod requests %s of %s, and its containers request %s, so the API rejects it", request, name,
					sum)
			}
		}
	}
	options := totals.PodResourcesOptions{ExcludeOverhead: true}
	m.checkLimitRanges(corev1.LimitTypePod, corev1.ResourceRequirements{
		Requests: totals.PodRequests(m.Pod.Pod, options), Limits: totals.PodLimits(m.Pod.Pod, options),
	}, source)
}

func (c *Container) checkRequests(r corev1.ResourceRequirements, source *yaml.Node) {
	for _, name := range namesIn(r.Requests) {
		request, line := r.Requests[name], yamltree.LineOf(source, "requests."+string(name))
		switch limit, has := r.Limits[name]; {
		case has && request.Cmp(limit) > 0:
			if c.limitOf == nil {
				c.limitOf = map[finding.Place]finding.Place{}
			}
			limitLine := yamltree.LineOf(source, "limits."+string(name))
			c.limitOf[finding.Place{File: c.File, Line: line}] = finding.Place{File: c.File, Line: limitLine}
			c.warn(finding.RequestAboveLimit, line, "lower the request, or raise the limit",
				"the %s request of %s is above the limit of %s, so the API rejects the pod", name, &request, &limit)
		case !mayOvercommit(name) && (!has || request.Cmp(limit) != 0):
			c.warn(finding.OutOfRange, line, "give it a limit of "+request.String(),
				"a request for %s needs an equal limit, so the API rejects the pod", name)
		}
	}
}

// mayOvercommit is false for huge pages, and for an extended resource such as a GPU.
func mayOvercommit(name corev1.ResourceName) bool {
	text := string(name)
	return !strings.HasPrefix(text, corev1.ResourceHugePagesPrefix) &&
		(!strings.Contains(text, "/") || strings.Contains(text, corev1.ResourceDefaultNamespacePrefix))
}

func (m podContainer) checkLimitRanges(of corev1.LimitType, r corev1.ResourceRequirements, source *yaml.Node) {
	lists := map[string]corev1.ResourceList{"request": r.Requests, "limit": r.Limits}
	subject, scope := "it", ""
	if of == corev1.LimitTypePod {
		subject, scope = "the pod", " for a whole pod"
	}
	// A min needs a request, and a max needs a limit.
	checkBounds := func(bounds corev1.ResourceList, key, needed, other string, outside int) {
		for _, name := range namesIn(bounds) {
			bound := fmt.Sprintf("the LimitRange's %s of %s%s", key, manifest.Quantity(bounds, name), scope)
			for _, list := range []string{needed, other} {
				line := yamltree.LineOf(source, list+"s."+string(name))
				if value, has := lists[list][name]; has && value.Cmp(bounds[name]) == outside {
					m.warn(finding.OutOfRange, line, "bring it within that",
						"%s of %s is beyond %s, so the API rejects the pod", &value, name, bound)
					break
				} else if !has && list == needed {
					m.warn(finding.OutOfRange, line, "give it one",
						"%s has no %s %s, which %s requires, so the API rejects the pod", subject, name, list, bound)
				}
			}
		}
	}
	for _, item := range m.Pod.Rules.LimitRanges {
		if item.Type != of {
			continue
		}
		checkBounds(item.Min, "min", "request", "limit", -1)
		checkBounds(item.Max, "max", "limit", "request", +1)
		for _, name := range namesIn(item.MaxLimitRequestRatio) {
			most := manifest.Quantity(item.MaxLimitRequestRatio, name)
			request, limit := manifest.Quantity(r.Requests, name), manifest.Quantity(r.Limits, name)
			line := yamltree.LineOf(source, "limits."+string(name))
			switch ratio := float64(limit.MilliValue()) / float64(request.MilliValue()); {
			case request.IsZero() || limit.IsZero():
				m.warn(finding.OutOfRange, line, "give it both",
					"%s lacks a %s request or limit, which the LimitRange's maxLimitRequestRatio%s requires, so the "+
						"API rejects the pod", subject, name, scope)
			case ratio*1000 > float64(most.MilliValue()):
				m.warn(finding.OutOfRange, line, "raise the request, or lower the limit",
					"the %s limit of %s is %.3g times the request of %s, and the LimitRange allows %g%s, so the API "+
						"rejects the pod", name, limit, ratio, request, most.AsApproximateFloat64(), scope)
			}
		}
	}
}

func (w *Workload) isRejected() bool {
	return slices.ContainsFunc(findingsOf(w), func(f finding.Finding) bool {
		return slices.Contains(rejections,
			f.Rule)
	})
}
