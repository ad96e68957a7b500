package kube

import (
	"cmp"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// tell puts a subject's state on the timeline, if that is news. An empty state is
// the usual one, or the subject's end.
func (v *view) tell(subject, state, text string) {
	if v.states[subject] != state {
		v.states[subject] = state
		v.clock.Shift(subject, state, text)
	}
}

func (v *view) tellPod(p *pod) {
	subject, state := "pod "+p.Name, stateOf(p)
	text := subject + ": " + cmp.Or(state, "deleted")
	switch {
	case state == "Starting":
		text += " on " + p.Spec.NodeName
	case state == "Evicted" && p.counted:
		text += ": " + strings.TrimSpace(p.eviction)
	case state == p.Status.Reason && p.Status.Message != "":
		text += ": " + strings.TrimSpace(p.Status.Message)
	}
	v.tell(subject, state, text)
}

// stateOf sums a pod up in a word or two, much as kubectl get does.
func stateOf(p *pod) string {
	first := p.status(p.Spec.Containers[0].Name)
	state := "Not ready"
	switch {
	case p.deleted:
		return ""
	case p.DeletionTimestamp != nil:
		return "Terminating"
	case p.counted:
		return "Evicted"
	case ended(p.Pod):
		return cmp.Or(p.Status.Reason, string(p.Status.Phase))
	case p.Spec.NodeName == "":
		return "Pending"
	case first.State.Terminated != nil:
		state = first.State.Terminated.Reason
	case first.State.Waiting != nil && first.State.Waiting.Reason != "ContainerCreating" && first.State.Waiting.Reason != "PodInitializing":
		state = first.State.Waiting.Reason
	case p.Status.Phase == corev1.PodPending:
		return "Starting"
	case ready(p.Pod):
		state = "Ready"
	}
	if first.RestartCount > 0 {
		state += fmt.Sprint(", restart ", first.RestartCount)
	}
	return state
}

func (v *view) tellNode(n *corev1.Node) {
	for _, c := range n.Status.Conditions {
		subject, state := n.Name+" "+string(c.Type), string(c.Status)
		if (c.Type == corev1.NodeReady) == (c.Status == corev1.ConditionTrue) && c.Status != corev1.ConditionUnknown {
			state = ""
		}
		// When a kubelet falls silent, all its conditions turn Unknown with Ready.
		if c.Type == corev1.NodeReady || c.Status != corev1.ConditionUnknown {
			v.tell(subject, state, subject+" is "+string(c.Status))
		}
	}
	prefix, held := n.Name+" taint ", map[string]bool{}
	for _, taint := range taints(n) {
		subject := prefix + strings.TrimPrefix(taint, "node.kubernetes.io/")
		held[subject] = true
		v.tell(subject, "set", subject+" is set")
	}
	for subject := range v.states {
		if strings.HasPrefix(subject, prefix) && !held[subject] {
			v.tell(subject, "", subject+" is gone")
		}
	}
}

func (v *view) tellKills(cgroups []string) {
	news := nodeView{kills: cgroups}
	for name, p := range v.pods {
		for own, c := range p.containers {
			if news.killsIn(c.ids...) > 0 {
				v.clock.Note("the kernel killed a process in " + name + "/" + own)
			}
		}
	}
}
