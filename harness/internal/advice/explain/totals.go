package explain

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	corev1 "k8s.io/api/core/v1"
	totals "k8s.io/component-helpers/resource"

	"github.com/cgrouplab/cgrouplab/harness/internal/manifest"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
)

// A demand is what a workload asks of its namespace and of the nodes.
type demand struct {
	manifest.Scale
	namespace *manifest.Namespace
	// These are for one pod. A limit is 0 if a container has none.
	requests, limits amount
	// quotas holds those that count the pod, and charges what it counts as.
	quotas     []*manifest.Quota
	charges    corev1.ResourceList
	isAdmitted bool
}

// An amount has CPU in thousandths, and memory in bytes.
type amount struct{ cpu, memory float64 }

func amountOf(list corev1.ResourceList) amount {
	return amount{float64(list.Cpu().MilliValue()), float64(list.Memory().Value())}
}

func (w *Workload) addDemand(p *manifest.Pod, requests corev1.ResourceList, node Node) {
	limits := totals.PodLimits(p.Pod, totals.PodResourcesOptions{UseStatusResources: true})
	d := &demand{
		Scale: p.Scale, namespace: p.Rules, requests: amountOf(requests), limits: amountOf(limits),
		isAdmitted: p.IsAdmitted,
	}
	if d.IsOccasional {
		d.Stated = 0
	}
	for _, c := range w.containers {
		if c.Role != "init" && c.MemoryMax == metric.Unlimited {
			d.limits.memory = 0
		}
		if c.Role != "init" && c.Quota == metric.Unlimited {
			d.limits.cpu = 0
		}
	}
	if !w.isRejected() {
		d.quotas = quotasOf(p, w.QoS)
	}
	if d.quotas != nil {
		d.charges = chargesOf(requests, limits)
	}
	w.demand = d
	w.checkFitsANode(p, node)
}

// Totals are the sums of the pods of one namespace.
type Totals struct {
	Stated        Total `json:"stated"`
	RollingUpdate Total `json:"rolling_update"`
	// Autoscaled has each autoscaler at its maximum, and a pod of each CronJob.
	Autoscaled Total `json:"autoscaled"`

	name, from string
}

// A Total is a sum at one time. A limit is unlimited if any container lacks it.
type Total struct {
	Pods          int64        `json:"pods"`
	CPURequest    metric.Value `json:"cpu_request_m"`
	MemoryRequest metric.Value `json:"memory_request"`
	CPULimit      metric.Value `json:"cpu_limit_m"`
	MemoryLimit   metric.Value `json:"memory_limit"`
	// No fewer nodes than LeastNodes can hold the pods, and EnoughNodes can. Both are absent if a pod fits no node.
	LeastNodes  int64 `json:"least_nodes,omitempty"`
	EnoughNodes int64 `json:"enough_nodes,omitempty"`
}

// addTotals sums each namespace, and holds it to its quotas.
func (e *Explanation) addTotals() {
	var order []*manifest.Namespace
	members := map[*manifest.Namespace][]*Workload{}
	for _, w := range e.workloads {
		if w.demand != nil {
			ns := w.demand.namespace
			if members[ns] == nil {
				order = append(order, ns)
			}
			members[ns] = append(members[ns], w)
		}
	}
	hasSeveralGroups := slices.ContainsFunc(order, func(ns *manifest.Namespace) bool {
		return ns.Group != order[0].Group
	})
	for _, ns := range order {
		all := members[ns]
		t := &Totals{
			Stated:        sum(all, e.node, func(s manifest.Scale) int64 { return s.Stated }),
			RollingUpdate: sum(all, e.node, func(s manifest.Scale) int64 { return s.Stated + s.Surge }),
			Autoscaled:    sum(all, e.node, func(s manifest.Scale) int64 { return s.Most }),
			name:          cmp.Or(ns.Name, "(not named)"),
		}
		if hasSeveralGroups {
			t.from = cmp.Or(all[0].RenderedFrom, filepath.Dir(all[0].at.File))
		}
		for _, w := range all {
			w.Totals = t
		}
		if e.totals = append(e.totals, t); ns.Quotas != nil {
			checkQuotas(all)
		}
	}
}

func sum(workloads []*Workload, node Node, podsOf func(manifest.Scale) int64) (t Total) {
	var requests, limits amount
	var lacksCPU, lacksMemory bool
	for _, w := range workloads {
		d, pods := w.demand, podsOf(w.demand.Scale)
		t.Pods += pods
		requests, limits = requests.plus(d.requests, pods), limits.plus(d.limits, pods)
		lacksCPU = lacksCPU || pods > 0 && d.limits.cpu == 0
		lacksMemory = lacksMemory || pods > 0 && d.limits.memory == 0
	}
	t.CPURequest, t.MemoryRequest = metric.Num(requests.cpu), metric.Num(requests.memory)
	t.CPULimit, t.MemoryLimit = metric.Num(limits.cpu), metric.Num(limits.memory)
	if lacksCPU {
		t.CPULimit = metric.Unlimited
	}
	if lacksMemory {
		t.MemoryLimit = metric.Unlimited
	}
	if node.isSized() {
		t.LeastNodes, t.EnoughNodes = countNodes(workloads, node, podsOf)
	}
	return t
}

func (a amount) plus(b amount, times int64) amount {
	return amount{a.cpu + b.cpu*float64(times), a.memory + b.memory*float64(times)}
}

// maxNamespaces is the most that get rows, unless the style is Full.
const maxNamespaces = 5

// totalRows returns the table of totals, and how many namespaces it leaves out. It is empty for a single pod.
func (e *Explanation) totalRows(full bool) (rows [][]string, left int) {
	shown := slices.Clone(e.totals)
	if len(shown) == 1 && max(shown[0].RollingUpdate.Pods, shown[0].Autoscaled.Pods) < 2 {
		return nil, 0
	}
	if !full && len(shown) > maxNamespaces {
		slices.SortStableFunc(shown, func(a, b *Totals) int {
			return cmp.Compare(b.Stated.MemoryRequest.Float(), a.Stated.MemoryRequest.Float())
		})
		shown, left = shown[:maxNamespaces], len(shown)-maxNamespaces
	}
	rows = [][]string{{"Namespace", "When", "Pods", "CPU request/limit", "Memory request/limit", "Nodes"}}
	for _, t := range shown {
		name := t.name
		if t.from != "" {
			name += " in " + t.from
		}
		rows = append(rows, t.Stated.row(name, "as stated"))
		if t.RollingUpdate != t.Stated {
			rows = append(rows, t.RollingUpdate.row("", "rolling update"))
		}
		if t.Autoscaled != t.Stated {
			rows = append(rows, t.Autoscaled.row("", "at most"))
		}
	}
	return withoutEmptyColumns(rows), left
}

func (t Total) row(name, when string) []string {
	cpus := func(v metric.Value) string {
		if v == metric.Unlimited {
			return v.String()
		}
		return fmt.Sprint(v.Float() / 1000)
	}
	size := func(v metric.Value) string { return render.Human(v, metric.Bytes, false) }
	nodes := ""
	if t.EnoughNodes > t.LeastNodes {
		nodes = fmt.Sprint(t.LeastNodes, " to ", t.EnoughNodes)
	} else if t.LeastNodes > 0 {
		nodes = fmt.Sprint(t.LeastNodes)
	}
	return []string{
		name, when, fmt.Sprint(t.Pods), cpus(t.CPURequest) + " / " + cpus(t.CPULimit),
		size(t.MemoryRequest) + " / " + size(t.MemoryLimit), nodes,
	}
}
