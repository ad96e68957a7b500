package why

import (
	"math"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// This file finds out whose limit an OOM kill was at, if the kernel's report is missing.

// limit returns the container's memory limit, or 0. After a resize, the status has the one that is in force.
func (c podContainer) limit() int64 {
	if c.spec.Resources.Limits.Memory().IsZero() {
		return 0
	}
	if r := c.status.Resources; r != nil && !r.Limits.Memory().IsZero() {
		return r.Limits.Memory().Value()
	}
	return c.spec.Resources.Limits.Memory().Value()
}

// noLimit is more than any node has, and small enough to be added up.
const noLimit = math.MaxInt64 >> 20

// limitsOf returns a pod's own memory limit, and the sum of those of its containers that run together.
func limitsOf(pod *corev1.Pod) (own, sum int64) {
	orNone := func(limits corev1.ResourceList) int64 {
		if limits.Memory().IsZero() {
			return noLimit
		}
		return min(limits.Memory().Value(), noLimit)
	}
	for i, c := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
		if i < len(pod.Spec.Containers) || c.RestartPolicy != nil {
			sum = min(sum+orNone(c.Resources.Limits), noLimit)
		}
	}
	if pod.Spec.Resources == nil {
		return noLimit, sum
	}
	return orNone(pod.Spec.Resources.Limits), sum
}

// hasTighterPodLimit reports whether the pod can reach a limit before any of its containers does.
func (p *pod) hasTighterPodLimit() bool {
	own, sum := limitsOf(p.Pod)
	return own < sum
}

func (c *cluster) sumLimits() {
	c.sumOfLimits = map[string]int64{}
	for _, pod := range c.pods {
		c.sumOfLimits[pod.Spec.NodeName] += min(limitsOf(pod))
	}
}

// nearby is the time around an end in which a shortage on the node may have caused it.
const nearby = 2 * time.Minute

// possibleLimits returns the causes that an OOM kill can have, and the evidence from the node.
func (c podContainer) possibleLimits(e ending) ([]Cause, []Evidence) {
	var possible []Cause
	if c.limit() > 0 {
		possible = append(possible, MemoryLimit)
	}
	if c.hasTighterPodLimit() {
		possible = append(possible, ParentLimit)
	}
	shortages := c.nodeEvents().keep(func(event *event) bool {
		// The node problem detector passes on the kernel's line as OOMKilling.
		isShortage := event.Reason == "OOMKilling" && machineWideKill.MatchString(event.text()) ||
			slices.Contains([]string{"SystemOOM", "EvictionThresholdMet", "NodeHasInsufficientMemory"}, event.Reason)
		return isShortage && event.mayHaveHappenedIn(e.at.Add(-nearby), e.at.Add(nearby))
	})
	evidence := shortages.evidence(c.mask)
	if slices.ContainsFunc(shortages, func(event *event) bool { return c.isVictim(event, e.at) }) {
		return []Cause{NodeOOM}, evidence
	}
	if possible == nil {
		return []Cause{NodeOOM}, append(evidence, Evidence{nil, "spec", "neither it nor its pod has a memory limit"})
	}
	reason, hadRoom := c.nodeHadRoom(e.at)
	if reason != "" && (shortages == nil || !hadRoom) {
		evidence = append(evidence, Evidence{known(e.at), "node", reason})
	}
	if shortages != nil || !hadRoom {
		possible = append(possible, NodeOOM)
	}
	return possible, evidence
}

// mayHideChildKill reports whether an ordinary exit may have followed an OOM kill that the status does not show.
// containerd mostly loses one that comes just before an exit; see containerd/containerd#8893. On cgroup v2 a kubelet
// has the whole container killed, which gives code 137. The log is no help: a parent can fail with any error, or none.
func (c podContainer) mayHideChildKill(e ending, containerID string) (bool, []Evidence) {
	nodeKills := c.nodeEvents().where("SystemOOM", "").keep(func(event *event) bool {
		return event.mayHaveHappenedIn(e.at.Add(-nearby), e.at.Add(justBefore))
	})
	switch mayRunOut := c.limit() > 0 || c.hasTighterPodLimit() || nodeKills != nil; {
	case !mayRunOut || !strings.HasPrefix(containerID, "containerd://") || e.code == result.ExitKilled:
		return false, nil
	case c.nodeHasV2():
		return false, []Evidence{{nil, "node", "its kubelet needs cgroup v2 by default, where an OOM kill gives 137"}}
	}
	return true, nodeKills.evidence(c.mask)
}

// nodeHasV2 reports whether the pod's kubelet is one that refuses cgroup v1 by default, and has not reported it. No
// field of a node gives its cgroup version.
func (p *pod) nodeHasV2() bool {
	node := p.cluster.nodes[p.Spec.NodeName]
	if node == nil || p.nodeEvents().where("CgroupV1", "") != nil {
		return false
	}
	// Kubernetes supports v2 from Linux 5.8.
	if kernel, err := version.ParseGeneric(node.Status.NodeInfo.KernelVersion); err == nil &&
		kernel.LessThan(version.MajorMinor(5, 8)) {
		return false
	}
	kubelet, err := version.ParseGeneric(node.Status.NodeInfo.KubeletVersion)
	return err == nil && kubelet.AtLeast(version.MajorMinor(1, 35))
}

func (p *pod) nodeEvents() eventList { return p.cluster.events[objectKey{"Node", "", p.Spec.NodeName}] }

var systemOOMVictim = regexp.MustCompile(`victim process: (.+), pid: `)

// isVictim reports whether a SystemOOM event names the container's program, at the time of its end.
func (c podContainer) isVictim(e *event, at time.Time) bool {
	m := systemOOMVictim.FindStringSubmatch(e.text())
	if m == nil || !e.happenedIn(at.Add(-justBefore), at.Add(justBefore)) {
		return false
	}
	// The kernel keeps 15 characters of a program's name.
	words := strings.Fields(strings.Join(slices.Concat([]string{c.spec.Image}, c.spec.Command, c.spec.Args), " "))
	return slices.ContainsFunc(words, func(word string) bool { return strings.HasPrefix(path.Base(word), m[1]) })
}

// nodeHadRoom reports whether the evidence speaks against a shortage on the node at a time, and says what does.
func (c podContainer) nodeHadRoom(at time.Time) (reason string, hadRoom bool) {
	allocatable, pressure := int64(noLimit), (*corev1.NodeCondition)(nil)
	if node := c.cluster.nodes[c.Spec.NodeName]; node != nil {
		pressure = nodeCondition(node, corev1.NodeMemoryPressure)
		if memory := node.Status.Allocatable.Memory(); !memory.IsZero() {
			allocatable = memory.Value()
		}
	}
	switch {
	case slices.ContainsFunc(c.cluster.kernel.machineWide, func(kill time.Time) bool {
		return kill.IsZero() || isWithin(kill, at.Add(-nearby), at.Add(nearby))
	}):
		return "its kernel's log has a kill for lack of memory on the whole node, without the victim's cgroup", false
	case c.limit() >= allocatable:
		return "it has only " + render.Size(allocatable) + " for pods, which is below the container's limit", false
	case pressure != nil && pressure.Status == corev1.ConditionTrue && pressure.LastTransitionTime.Time.Before(at):
		return "it has been under memory pressure since before the end", false
	case c.cluster.hasNodeEvents && c.cluster.hasEventsAt(at):
		return "its events show no shortage of memory at that time", true
	case c.Status.QOSClass == corev1.PodQOSGuaranteed:
		return "the pod is Guaranteed, so on a node without memory the kernel would kill it last", true
	// The condition misses a sudden shortage, so it counts only if these pods cannot cause one by themselves.
	case pressure != nil && pressure.Status == corev1.ConditionFalse &&
		pressure.LastTransitionTime.Time.Before(at.Add(-nearby)) &&
		c.cluster.sumOfLimits[c.Spec.NodeName] < allocatable:
		return "its MemoryPressure condition was False at that time", true
	}
	return "", false
}

func nodeCondition(node *corev1.Node, kind corev1.NodeConditionType) *corev1.NodeCondition {
	for _, condition := range node.Status.Conditions {
		if condition.Type == kind {
			return &condition
		}
	}
	return nil
}
