package explain

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	totals "k8s.io/component-helpers/resource"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/finding"
	"github.com/cgrouplab/cgrouplab/harness/internal/manifest"
	"github.com/cgrouplab/cgrouplab/harness/internal/model"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// This file follows the quotas on pods, in pkg/quota/v1/evaluator/core/pods.go.

// quotasOf returns the quotas of a pod's namespace whose scopes it is in.
func quotasOf(p *manifest.Pod, class string) (quotas []*manifest.Quota) {
	for i := range p.Rules.Quotas {
		q := &p.Rules.Quotas[i]
		var scopes []corev1.ScopedResourceSelectorRequirement
		for _, scope := range q.Scopes {
			scopes = append(scopes, corev1.ScopedResourceSelectorRequirement{ScopeName: scope})
		}
		if q.ScopeSelector != nil {
			scopes = append(scopes, q.ScopeSelector.MatchExpressions...)
		}
		isOutside := func(s corev1.ScopedResourceSelectorRequirement) bool { return !isInScope(p.Pod, class, s) }
		if !slices.ContainsFunc(scopes, isOutside) {
			quotas = append(quotas, q)
		}
	}
	return quotas
}

func isInScope(pod *corev1.Pod, class string, scope corev1.ScopedResourceSelectorRequirement) bool {
	switch priority := pod.Spec.PriorityClassName; scope.ScopeName {
	case corev1.ResourceQuotaScopeTerminating:
		return pod.Spec.ActiveDeadlineSeconds != nil
	case corev1.ResourceQuotaScopeNotTerminating:
		return pod.Spec.ActiveDeadlineSeconds == nil
	case corev1.ResourceQuotaScopeBestEffort:
		return class == model.BestEffort
	case corev1.ResourceQuotaScopeNotBestEffort:
		return class != model.BestEffort
	case corev1.ResourceQuotaScopeCrossNamespacePodAffinity:
		return slices.ContainsFunc(affinityTerms(pod), func(t corev1.PodAffinityTerm) bool {
			return len(t.Namespaces) > 0 || t.NamespaceSelector != nil
		})
	case corev1.ResourceQuotaScopePriorityClass:
		switch isListed := priority != "" && slices.Contains(scope.Values, priority); scope.Operator {
		case corev1.ScopeSelectorOpIn:
			return isListed
		case corev1.ScopeSelectorOpNotIn:
			return !isListed
		case corev1.ScopeSelectorOpDoesNotExist:
			return priority == ""
		}
		return priority != ""
	}
	return false // the other scopes are for volume claims
}

func affinityTerms(pod *corev1.Pod) (terms []corev1.PodAffinityTerm) {
	affinity := cmp.Or(pod.Spec.Affinity, &corev1.Affinity{})
	for _, a := range []*corev1.PodAffinity{affinity.PodAffinity, (*corev1.PodAffinity)(affinity.PodAntiAffinity)} {
		if a != nil {
			terms = append(terms, a.RequiredDuringSchedulingIgnoredDuringExecution...)
			for _, weighted := range a.PreferredDuringSchedulingIgnoredDuringExecution {
				terms = append(terms, weighted.PodAffinityTerm)
			}
		}
	}
	return terms
}

// chargesOf returns what some requests and limits count as, by the names that a quota has for them.
func chargesOf(requests, limits corev1.ResourceList) corev1.ResourceList {
	one := *resource.NewQuantity(1, resource.DecimalSI)
	charges := corev1.ResourceList{corev1.ResourcePods: one, "count/pods": one}
	for name, q := range requests {
		charges["requests."+name] = q
		if !strings.Contains(string(name), "/") {
			charges[name] = q
		}
	}
	for name, q := range limits {
		if mayOvercommit(name) {
			charges["limits."+name] = q
		}
	}
	return charges
}

// checkRequiredByQuotas checks that the container gives each CPU and memory value that a quota counts.
func (m podContainer) checkRequiredByQuotas(source *yaml.Node) {
	if totals.IsPodLevelResourcesSet(m.Pod.Pod) {
		return
	}
	for _, q := range quotasOf(m.Pod, m.class) {
		given := chargesOf(m.Spec.Resources.Requests, m.Spec.Resources.Limits)
		var missing []string
		for _, name := range namesIn(q.Hard) {
			plain := strings.TrimPrefix(strings.TrimPrefix(string(name), "requests."), "limits.")
			if _, has := given[name]; !has && slices.Contains(qosResources, corev1.ResourceName(plain)) {
				missing = append(missing, string(name))
			}
		}
		if missing != nil {
			m.warn(finding.MissingForQuota, source.Line, "give those values, or add a LimitRange with defaults",
				"the quota %s counts %s, which this container does not give, so the API rejects the pod",
				q.Name, strings.Join(missing, ", "))
		}
	}
}

// A ledger holds what some pods use of each quota, in thousandths.
type ledger map[*manifest.Quota]map[corev1.ResourceName]float64

func (l ledger) add(d *demand, pods int64) {
	for _, q := range d.quotas {
		if l[q] == nil {
			l[q] = map[corev1.ResourceName]float64{}
		}
		for name := range q.Hard {
			l[q][name] += float64(pods) * thousandths(d.charges, name)
		}
	}
}

func thousandths(list corev1.ResourceList, name corev1.ResourceName) float64 {
	q := manifest.Quantity(list, name)
	if q.Value() > resource.MaxMilliValue {
		return float64(q.Value()) * 1000
	}
	return float64(q.MilliValue())
}

// room returns how many of some more pods fit. If not all do, it also returns the quota and the resource that run out.
func (l ledger) room(d *demand, wanted int64) (fit int64, full *manifest.Quota, short corev1.ResourceName) {
	fit = wanted
	for _, q := range d.quotas {
		for _, name := range namesIn(q.Hard) {
			each, left := thousandths(d.charges, name), thousandths(q.Hard, name)-l[q][name]
			if each > 0 && each*float64(fit) > left {
				fit, full, short = max(int64(left/each), 0), q, name
			}
		}
	}
	return fit, full, short
}

// checkQuotas admits the pods of a namespace in their order. If all fit, it checks that each workload can grow.
func checkQuotas(workloads []*Workload) {
	wanted, admitted, allFit := ledger{}, ledger{}, true
	for _, w := range workloads {
		wanted.add(w.demand, w.demand.Stated)
	}
	for _, w := range workloads {
		fit, full, short := admitted.room(w.demand, w.demand.Stated)
		admitted.add(w.demand, fit)
		if full != nil && !w.demand.isAdmitted {
			allFit = false
			w.warnOfQuota(finding.OverQuota, full, short, "raise the quota, or lower the replicas or their resources",
				"the pods need more than the quota %s allows (%s), so the API rejects some of them",
				full.Name, excess(full, wanted[full]))
		}
	}
	for _, w := range workloads {
		d := w.demand
		if fit, full, short := admitted.room(d, d.Most-d.Stated); allFit && full != nil && d.IsOccasional {
			w.warnOfQuota(finding.QuotaStopsGrowth, full, short, "raise the quota",
				"the quota %s has no %s left for the pod of %s, so its jobs cannot start", full.Name, short, w.Name)
		} else if allFit && full != nil {
			w.warnOfQuota(finding.QuotaStopsGrowth, full, short, "raise the quota, or lower the autoscaler's maximum",
				"the quota %s on %s stops %s at %d pods, and its autoscaler may ask for %d",
				full.Name, short, w.Name, d.Stated+fit, d.Most)
		}
		// An update that may stop an old pod first goes on, only more slowly.
		if _, full, short := admitted.room(d, min(d.Surge, 1)); allFit && full != nil && d.Unavailable == 0 {
			w.warnOfQuota(finding.QuotaStopsGrowth, full, short, "raise the quota, or set maxUnavailable to 1",
				"the quota %s has no %s left for one more pod of %s, so its rolling update never begins",
				full.Name, short, w.Name)
		}
	}
}

func (w *Workload) warnOfQuota(
	rule finding.Name, q *manifest.Quota, name corev1.ResourceName, fix, format string, args ...any,
) {
	at := manifest.Position{File: q.File, Line: yamltree.Get(q.Source, "hard", string(name)).Line}
	if rule == finding.OverQuota { // one finding stands for all the resources
		at.Line = yamltree.LineOf(q.Source, "hard")
	}
	w.mainContainer().warnAt(rule, at, fix, format, args...)
}

// excess lists what is above a quota, as in "pods: 23 of 10".
func excess(q *manifest.Quota, used map[corev1.ResourceName]float64) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(used)) {
		if hard := q.Hard[name]; used[name] > thousandths(q.Hard, name) {
			sum := resource.NewQuantity(int64(used[name]/1000), hard.Format)
			if strings.HasSuffix(string(name), "cpu") {
				sum = resource.NewMilliQuantity(int64(used[name]), resource.DecimalSI)
			}
			parts = append(parts, fmt.Sprintf("%s: %s of %s", name, sum, &hard))
		}
	}
	return strings.Join(parts, ", ")
}
