//go:build integration

package e2e

import (
	"fmt"
	"math/rand/v2"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A generator makes pods and the rules of their namespaces, from few enough values that they often meet a bound.
type generator struct{ *rand.Rand }

// ladders holds the values of each resource, from the least.
var ladders = map[corev1.ResourceName][]string{
	corev1.ResourceCPU:              {"0", "50m", "100m", "250m", "500m", "1", "1500m", "2", "4", "8"},
	corev1.ResourceMemory:           {"0", "32Mi", "64Mi", "100M", "128Mi", "256Mi", "512Mi", "1Gi", "2Gi", "8Gi"},
	corev1.ResourceEphemeralStorage: {"0", "1Gi", "1Gi", "2Gi", "2Gi", "3Gi", "4Gi", "5Gi", "6Gi", "9Gi"},
}

var ladderNames = []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage}

const gpu = "example.test/gpu"

func (g generator) percent(n int) bool { return g.IntN(100) < n }

// put sets a resource to a step of its ladder, with some chance.
func (g generator) put(list *corev1.ResourceList, name corev1.ResourceName, step, chance int) {
	if name == corev1.ResourceEphemeralStorage {
		chance /= 4
	}
	if g.percent(chance) {
		if *list == nil {
			*list = corev1.ResourceList{}
		}
		(*list)[name] = resource.MustParse(ladders[name][min(max(step, 0), 9)])
	}
}

func (g generator) resources(names []corev1.ResourceName, lowest int) (r corev1.ResourceRequirements) {
	isEven := g.percent(30)
	for _, name := range names {
		step := lowest + g.IntN(5)
		if g.percent(3) {
			step = 0
		}
		g.put(&r.Requests, name, step, 60)
		if isEven {
			g.put(&r.Limits, name, step, 100)
		} else {
			g.put(&r.Limits, name, step+[]int{-1, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 3}[g.IntN(12)], 60)
		}
	}
	return r
}

func (g generator) container(name string, isBare bool) corev1.Container {
	c := corev1.Container{Name: name, Image: "app"}
	if !isBare && g.percent(85) {
		c.Resources = g.resources(ladderNames, 1)
	}
	if c.Resources.Limits != nil && g.percent(5) {
		c.Resources.Limits[gpu] = resource.MustParse("1")
	}
	if c.Resources.Requests != nil && g.percent(1) {
		c.Resources.Requests[gpu] = resource.MustParse("1")
	}
	return c
}

func (g generator) pod(meta metav1.ObjectMeta) *corev1.Pod {
	pod := &corev1.Pod{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, ObjectMeta: meta}
	spec, isBare := &pod.Spec, g.percent(12)
	for i := range 1 + g.IntN(5)/3 {
		spec.Containers = append(spec.Containers, g.container(fmt.Sprint("app", i), isBare))
	}
	for i := range []int{0, 0, 0, 1, 1, 2}[g.IntN(6)] {
		c := g.container(fmt.Sprint("init", i), isBare)
		if g.percent(50) {
			c.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		}
		spec.InitContainers = append(spec.InitContainers, c)
	}
	if g.percent(30) {
		spec.Resources = new(g.resources(ladderNames[:2], 5))
	}
	if g.percent(20) {
		spec.ActiveDeadlineSeconds = new(int64(60))
	}
	if g.percent(10) {
		spec.RuntimeClassName = new("sandbox")
	}
	if g.percent(10) {
		spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
				{TopologyKey: "zone", Namespaces: []string{"other"}[:g.IntN(2)]},
			},
		}}
	}
	spec.PriorityClassName = []string{"", "", "high", "low"}[g.IntN(4)]
	return pod
}

func (g generator) limitRange(meta metav1.ObjectMeta) *corev1.LimitRange {
	container := corev1.LimitRangeItem{Type: corev1.LimitTypeContainer}
	pod := corev1.LimitRangeItem{Type: corev1.LimitTypePod}
	for _, name := range ladderNames {
		g.put(&container.Min, name, 1+g.IntN(2), 25)
		g.put(&container.DefaultRequest, name, 2+g.IntN(2), 40)
		g.put(&container.Default, name, 4+g.IntN(3), 40)
		g.put(&container.Max, name, 6+g.IntN(3), 30)
		g.put(&pod.Min, name, 1+g.IntN(3), 12)
		g.put(&pod.Max, name, 7+g.IntN(3), 12)
	}
	for _, item := range []*corev1.LimitRangeItem{&container, &pod} {
		if name := ladderNames[g.IntN(2)]; g.percent(15) { // the ratio may not be above that of max and min
			item.MaxLimitRequestRatio = corev1.ResourceList{name: resource.MustParse([]string{"2", "2.5",
				"4"}[g.IntN(3)])}
		}
	}
	return &corev1.LimitRange{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "LimitRange"}, ObjectMeta: meta,
		Spec: corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{container, pod}},
	}
}

func (g generator) quota(meta metav1.ObjectMeta) *corev1.ResourceQuota {
	q := &corev1.ResourceQuota{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ResourceQuota"}, ObjectMeta: meta}
	q.Spec.Hard = corev1.ResourceList{corev1.ResourcePods: *resource.NewQuantity(g.Int64N(6), resource.DecimalSI)}
	hard := [][2]string{
		{"cpu", "2"}, {"requests.cpu", "1500m"}, {"limits.cpu", "4"}, {"memory", "512Mi"}, {"requests.memory", "1Gi"},
		{"limits.memory", "2Gi"},
	}
	switch choice := g.IntN(10); choice {
	case 0:
		q.Spec.Scopes, hard = []corev1.ResourceQuotaScope{corev1.ResourceQuotaScopeBestEffort}, nil
	case 1, 2, 3, 4:
		q.Spec.Scopes = []corev1.ResourceQuotaScope{
			"NotBestEffort", "Terminating", "NotTerminating", "CrossNamespacePodAffinity",
		}[choice-1 : choice]
	case 5, 6:
		selector := corev1.ScopedResourceSelectorRequirement{ScopeName: corev1.ResourceQuotaScopePriorityClass}
		selector.Operator = []corev1.ScopeSelectorOperator{"In", "NotIn", "Exists", "DoesNotExist"}[g.IntN(4)]
		if selector.Operator == "In" || selector.Operator == "NotIn" {
			selector.Values = []string{"high"}
		}
		q.Spec.ScopeSelector =
			&corev1.ScopeSelector{MatchExpressions: []corev1.ScopedResourceSelectorRequirement{selector}}
	default:
		hard = append(hard, [][2]string{
			{"count/pods", "3"}, {"requests." + gpu, "0"}, {"requests.ephemeral-storage", "3Gi"},
			{"limits.ephemeral-storage", "4Gi"},
		}...)
	}
	for _, pair := range hard {
		if g.percent(20) {
			q.Spec.Hard[corev1.ResourceName(pair[0])] = resource.MustParse(pair[1])
		}
	}
	return q
}
