package why

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/lookup"
)

// This file finds what has ended a whole pod. The messages are those of pkg/kubelet/eviction.

func (p *pod) condition(kind corev1.PodConditionType, status corev1.ConditionStatus) *corev1.PodCondition {
	for _, condition := range p.Status.Conditions {
		if condition.Type == kind && condition.Status == status {
			return &condition
		}
	}
	return nil
}

const evictedThroughAPI = "Pod %s was evicted%s through the API, as a drain or an autoscaler does."

// disruptions gives the cause and the sentence for a reason in a pod's status, in its DisruptionTarget condition or in
// an event.
var disruptions = map[string]struct {
	cause  Cause
	format string
}{
	"PreemptionByScheduler":  {Preempted, "The scheduler deleted pod %s%s, to make room for one of higher priority."},
	"Preempted":              {Preempted, "The scheduler deleted pod %s%s, to make room for one of higher priority."},
	"Preempting":             {Preempted, "The kubelet ended pod %s%s, to make room for a critical pod."},
	"DeletionByTaintManager": {Taint, "Pod %s was deleted%s, because it does not tolerate a taint on its node."},
	"TaintManagerEviction":   {Taint, "Pod %s was deleted%s, because it does not tolerate a taint on its node."},
	"EvictionByEvictionAPI":  {APIEviction, evictedThroughAPI},
	"EvictedByVPA":           {APIEviction, evictedThroughAPI},
	"DeletionByPodGC":        {Stopped, "Pod %s was deleted%s, because its node is gone."},
	"DeadlineExceeded":       {Stopped, "The kubelet stopped pod %s%s, at the end of its activeDeadlineSeconds."},
	"Terminated":             {Stopped, "The kubelet stopped pod %s%s, because its node was shutting down."},
	"NodeShutdown":           {Stopped, "The kubelet refused pod %s%s, because its node was shutting down."},
}

var (
	lowResource   = regexp.MustCompile(`The node was low on resource: (\S+)\.(?: Threshold quantity: (\S+),)?`)
	nodePressure  = regexp.MustCompile(`The node had condition: \[?([\w ]+)`)
	storageLimits = regexp.MustCompile(
		`(?:ephemeral storage limit|total limit of containers|exceeds the limit) "?(\w+)`)
)

// disruptionOf returns the verdict for a reason and its message, and whether they stand for the end of a pod.
func disruptionOf(pod, reason, message string, at time.Time) (Verdict, bool) {
	v := Verdict{At: known(at)}
	sentence := func(format string, args ...any) string {
		return fmt.Sprintf(format, append([]any{pod, atTime(at)}, args...)...)
	}
	isEviction := reason == "Evicted" || reason == corev1.PodReasonTerminationByKubelet
	low, pressure := lowResource.FindStringSubmatch(message), nodePressure.FindStringSubmatch(message)
	storage := storageLimits.FindStringSubmatch(message)
	row, isListed := disruptions[reason]
	switch {
	case isEviction && low != nil && low[2] != "":
		v.Cause, v.resource = NodePressure, low[1]
		v.Summary = sentence("The kubelet evicted pod %s%s, because its node had less than %s of %s left.", low[2],
			low[1])
	case isEviction && low != nil:
		v.Cause, v.resource = NodePressure, low[1]
		v.Summary = sentence("The kubelet evicted pod %s%s, because its node was low on %s.", low[1])
	case isEviction && pressure != nil:
		v.Cause, v.Summary = NodePressure, sentence("The kubelet refused pod %s%s, because its node had %s.",
			pressure[1])
	case isEviction && storage != nil:
		v.Cause = StorageLimit
		v.Summary = sentence("The kubelet evicted pod %s%s, at its limit of %s on local storage.", storage[1])
	case reason == "Evicted" && strings.HasPrefix(message, "Evicted pod"): // by Karpenter
		v.Cause, v.Summary = APIEviction, sentence(evictedThroughAPI)
	case isListed && !strings.HasPrefix(message, "Cancelling"):
		v.Cause, v.Summary = row.cause, sentence(row.format)
	case strings.HasPrefix(reason, "OutOf") || strings.HasPrefix(message, "Pod was rejected"):
		v.Cause, v.Summary = StartFailed, sentence("The kubelet refused pod %s%s, with the reason %s.", reason)
	default:
		return v, false
	}
	return v, true
}

// disruption returns the verdict on a pod that has been evicted, preempted or refused.
func (c podContainer) disruption() (Verdict, bool) {
	events := disruptiveEvents(c.Name, c.events)
	var at time.Time
	if end := c.status.State.Terminated; end != nil {
		at = end.FinishedAt.Time
	}
	if events != nil {
		at = events.latest().last()
	}
	evidence := events.evidence(c.mask)
	type statement struct{ reason, message string }
	statements := []statement{{c.Status.Reason, c.Status.Message}}

	// A controller sets the condition before it deletes the pod, and may then fail to.
	isOver := c.DeletionTimestamp != nil || c.Status.Phase == corev1.PodFailed || c.Status.Phase == corev1.PodSucceeded
	if target := c.condition(corev1.DisruptionTarget, corev1.ConditionTrue); target != nil && isOver {
		if events == nil {
			at = target.LastTransitionTime.Time
		}
		statements = append(statements, statement{target.Reason, target.Message})
		evidence = append(evidence, Evidence{
			known(target.LastTransitionTime.Time), "status", "it has the condition DisruptionTarget: " + target.Reason,
		})
	}
	// The kubelet sends the event of an eviction first, and sets the status once the pod has ended.
	if last := events.latest(); last != nil && (isOver || last.Reason == "Evicted") {
		statements = append(statements, statement{last.Reason, last.text()})
	}
	if c.Status.Reason != "" && events == nil {
		evidence = append(evidence, Evidence{known(at), "status", c.Status.Reason + ": " + c.mask(c.Status.Message)})
	}
	for _, s := range statements {
		if v, found := disruptionOf(c.Name, s.reason, s.message, at); found {
			v.Evidence = append(evidence, c.describeNode(v.Cause)...)
			return v, true
		}
	}
	if c.Status.Reason != "Evicted" {
		return Verdict{}, false
	}
	return Verdict{
		Cause: Unknown, At: known(at), Possible: []Cause{NodePressure, StorageLimit}, Evidence: evidence,
		Summary: fmt.Sprintf("The kubelet evicted pod %s%s, and its message does not say why.", c.Name, atTime(at)),
	}, true
}

func disruptiveEvents(pod string, all eventList) eventList {
	return all.keep(func(e *event) bool {
		_, found := disruptionOf(pod, e.Reason, e.text(), e.last())
		return found
	})
}

// describeNode returns the taints or the conditions of the pod's node that bear on a cause.
func (p *pod) describeNode(cause Cause) []Evidence {
	node := p.cluster.nodes[p.Spec.NodeName]
	if node == nil {
		return nil
	}
	var evidence []Evidence
	for _, taint := range node.Spec.Taints {
		if cause == Taint && taint.Effect == corev1.TaintEffectNoExecute {
			evidence = append(evidence, Evidence{nil, "node", node.Name + " has the taint " + taint.ToString()})
		}
	}
	for _, c := range node.Status.Conditions {
		if cause == NodePressure && c.Status == corev1.ConditionTrue && strings.HasSuffix(string(c.Type), "Pressure") {
			evidence = append(evidence,
				Evidence{known(c.LastTransitionTime.Time), "node",
					fmt.Sprintf("%s has had %s since", node.Name, c.Type)})
		}
	}
	return evidence
}

// onSilentNode returns the verdict on a container whose node has stopped reporting, so that its status is stale.
func (c podContainer) onSilentNode() (Verdict, bool) {
	var since time.Time
	if node := c.cluster.nodes[c.Spec.NodeName]; node != nil {
		if ready := nodeCondition(node, corev1.NodeReady); ready != nil && ready.Status != corev1.ConditionTrue {
			since = ready.LastTransitionTime.Time
		}
	} else if c.condition(corev1.PodReady, corev1.ConditionFalse) != nil &&
		c.condition(corev1.ContainersReady, corev1.ConditionTrue) != nil && c.Spec.ReadinessGates == nil {
		// Only the node controller marks a pod as not ready while its containers are.
		since = c.condition(corev1.PodReady, corev1.ConditionFalse).LastTransitionTime.Time
	}
	return Verdict{
		Cause: Unknown, At: known(since), Possible: inOrder([]Cause{NodeOOM, Killed, None}),
		Summary: fmt.Sprintf("The node of %s stopped being Ready%s, so nobody knows whether it is still running.",
			c.name(), atTime(since)),
		Evidence: []Evidence{{known(since), "node", c.Spec.NodeName + " is not Ready"}},
	}, !since.IsZero()
}

// deletedPod answers for a pod of which only events are left.
func (c *cluster) deletedPod(key objectKey) Answer {
	all := c.events[key]
	uid := all.keep(func(e *event) bool { return e.object().UID != "" }).latest()
	all = all.keep(func(e *event) bool { return e.object().UID == "" || e.object().UID == uid.object().UID })
	mask := lookup.Masker(nil, nil)
	a := Answer{Container: key.name, Namespace: key.namespace, Pod: key.name, Now: "It no longer exists."}
	if events := disruptiveEvents(key.name, all); events != nil {
		last := events.latest()
		a.Verdict, _ = disruptionOf(key.name, last.Reason, last.text(), last.last())
	} else {
		at := cmp.Or(all.where("Killing", "Stopping").latest(), &event{}).last()
		a.Verdict = Verdict{
			Cause: Unknown, At: known(at), Possible: []Cause{APIEviction, StopTimeout, Stopped},
			Summary: fmt.Sprintf("Pod %s was deleted%s, and its events do not say by whom.", key.name, atTime(at)),
		}
		a.Unread = []Step{{Text: "The API server's audit log says who deleted or evicted a pod."}}
	}
	if c.isSaved {
		a.Now = "The saved evidence has only its events."
	}
	a.Evidence = all.evidence(mask)
	a.finish(0)
	gone := podContainer{pod: &pod{Pod: &corev1.Pod{}, cluster: c}, spec: &corev1.Container{}, mask: mask}
	gone.Name, gone.Namespace = key.name, key.namespace
	a.Next = gone.nextSteps(a.Verdict)
	return a
}

// failedJob answers for a Job whose controller has given up, and has deleted its pods.
func (c *cluster) failedJob(key objectKey) []Answer {
	ref := lookup.Ref{Kind: "job", Name: key.name}
	ends := c.events[key].keep(func(e *event) bool {
		return key.kind == "Job" && (e.Reason == "DeadlineExceeded" || e.Reason == "BackoffLimitExceeded")
	})
	hasPod := func(pod *corev1.Pod) bool { return pod.Namespace == key.namespace && ref.Selects(pod) }
	if ends == nil || slices.ContainsFunc(c.pods, hasPod) {
		return nil
	}
	at := ends.latest().last()
	a := Answer{Container: ref.String(), Namespace: key.namespace, Verdict: Verdict{
		Cause: Stopped, At: known(at), Evidence: c.events[key].evidence(lookup.Masker(nil, nil)),
		Summary: fmt.Sprintf("The Job controller stopped %s%s, at the end of its activeDeadlineSeconds.", ref,
			atTime(at)),
	}}
	if ends.latest().Reason == "BackoffLimitExceeded" {
		a.Cause, a.Possible = Unknown, inOrder([]Cause{MemoryLimit, NodeOOM, StartFailed, Killed, Exited})
		a.Summary = fmt.Sprintf("The Job controller gave up on %s%s, and its failed pods are gone.", ref, atTime(at))
		a.Unread = []Step{{Text: "With restartPolicy: Never, a Job keeps its failed pods."}}
	}
	return []Answer{a}
}
