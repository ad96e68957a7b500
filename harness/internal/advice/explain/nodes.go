package explain

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/finding"
	"github.com/cgrouplab/cgrouplab/harness/internal/manifest"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// maxPods is the default of a kubelet.
const maxPods = 110

func (n Node) isSized() bool { return n.CPUs > 0 && n.Memory > 0 }

func (w *Workload) checkFitsANode(p *manifest.Pod, node Node) {
	// The request to point at is the pod's own, or else the largest of its containers'.
	warn := func(name, request, capacity string, of func(amount) float64) {
		source, most := p.Source, -1.0
		for i, c := range p.Spec.Containers {
			if own := of(amountOf(c.Resources.Requests)); own > most && p.Spec.Resources == nil {
				source, most = yamltree.Nearest(p.Source, fmt.Sprintf("containers[%d]", i)), own
			}
		}
		w.mainContainer().warn(finding.FitsNoNode, yamltree.LineOf(source, "resources.requests."+name),
			"lower the request, or use larger nodes",
			"the pod requests %s, and a node has %s, so it stays Pending", request, capacity)
	}
	if cpu := w.demand.requests.cpu; node.CPUs > 0 && cpu > float64(node.CPUs)*1000 {
		warn("cpu", fmt.Sprint(cpu/1000, " CPUs"), fmt.Sprint(node.CPUs), func(a amount) float64 { return a.cpu })
	}
	if memory := w.demand.requests.memory; node.Memory > 0 && memory > float64(node.Memory) {
		warn("memory", render.Size(int64(memory))+" of memory", render.Size(node.Memory),
			func(a amount) float64 { return a.memory })
	}
}

// A batch is some nodes that have the same room left.
type batch struct {
	free         amount
	slots, nodes int64
}

// holds returns how many pods of a size fit one of the nodes.
func (b batch) holds(pod amount) int64 {
	n := float64(b.slots)
	if pod.cpu > 0 {
		n = min(n, b.free.cpu/pod.cpu)
	}
	if pod.memory > 0 {
		n = min(n, b.free.memory/pod.memory)
	}
	return max(int64(n), 0)
}

// with returns some of the nodes, after each has got some pods.
func (b batch) with(nodes int64, pod amount, each int64) batch {
	return batch{b.free.plus(pod, -each), b.slots - each, nodes}
}

// countNodes returns a number of nodes below which the pods cannot fit, and one on which they do. Both are 0 if some
// pod fits no node beside the DaemonSets. An exact answer would be bin packing.
func countNodes(workloads []*Workload, node Node, podsOf func(manifest.Scale) int64) (least, enough int64) {
	empty := batch{free: amount{float64(node.CPUs) * 1000, float64(node.Memory)}, slots: maxPods}
	bySize := map[amount]int64{}
	for _, w := range workloads {
		if d := w.demand; d.OnEachNode {
			empty = empty.with(0, d.requests, 1)
		} else if pods := podsOf(d.Scale); pods > 0 {
			bySize[d.requests] += pods
		}
	}
	if min(empty.free.cpu, empty.free.memory) < 0 {
		return 0, 0
	}
	share := func(a amount) float64 { return max(a.cpu/max(empty.free.cpu, 1), a.memory/max(empty.free.memory, 1)) }
	sizes := slices.SortedFunc(maps.Keys(bySize), func(a, b amount) int {
		return cmp.Or(cmp.Compare(share(b), share(a)), cmp.Compare(b.memory, a.memory), cmp.Compare(b.cpu, a.cpu))
	})
	var batches []batch
	var total amount
	var pods int64
	smallest := empty.free
	for _, size := range sizes {
		if empty.holds(size) == 0 {
			return 0, 0
		}
		total, pods = total.plus(size, bySize[size]), pods+bySize[size]
		// All the pods so far are at least as large as this.
		smallest = amount{min(smallest.cpu, size.cpu), min(smallest.memory, size.memory)}
		least = max(least, divideUp(pods, empty.holds(smallest)), divideUp(bySize[size], empty.holds(size)))
		batches = placeFirstFit(batches, empty, size, bySize[size])
	}
	for _, b := range batches {
		enough += b.nodes
	}
	return max(least, int64(math.Ceil(share(total))), 1), max(enough, 1)
}

func divideUp(a, b int64) int64 { return (a + b - 1) / b }

// placeFirstFit puts pods of one size on the first nodes that have room, and then on new ones.
func placeFirstFit(batches []batch, empty batch, pod amount, pods int64) []batch {
	for i := 0; pods > 0; i++ {
		if i == len(batches) {
			batches = append(batches, empty.with(divideUp(pods, empty.holds(pod)), pod, 0))
		}
		b := batches[i]
		each := min(b.holds(pod), pods)
		if each == 0 {
			continue
		}
		filled := min(b.nodes, pods/each)
		batches[i], pods = b.with(filled, pod, each), pods-filled*each
		if filled < b.nodes {
			batches = slices.Insert(batches, i+1, b.with(b.nodes-filled, pod, 0))
		}
	}
	return batches
}
