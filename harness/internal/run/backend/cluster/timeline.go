package cluster

import (
	"cmp"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// recordTransition adds a subject's state to the timeline if it has changed. An empty state means that the subject is
// back to normal, or gone.
func (s *state) recordTransition(subject, state, text string) {
	if s.states[subject] != state {
		s.states[subject] = state
		s.timeline.Transition(subject, state, text)
	}
}

func (s *state) recordPodEvent(p *pod) {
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
	s.recordTransition(subject, state, text)
}

// stateOf describes a pod in a word or two, much as kubectl get does.
func stateOf(p *pod) string {
	first := p.status(p.Spec.Containers[0].Name)
	waiting := first.State.Waiting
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
	case waiting != nil && waiting.Reason != "ContainerCreating" && waiting.Reason != "PodInitializing":
		state = waiting.Reason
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

func (s *state) recordNodeEvents(n *corev1.Node) {
	for _, c := range n.Status.Conditions {
		subject, state := n.Name+" "+string(c.Type), string(c.Status)
		if (c.Type == corev1.NodeReady) == (c.Status == corev1.ConditionTrue) && c.Status != corev1.ConditionUnknown {
			state = ""
		}
		// When a kubelet stops reporting, all the node's conditions become Unknown along with Ready.
		if c.Type == corev1.NodeReady || c.Status != corev1.ConditionUnknown {
			s.recordTransition(subject, state, subject+" is "+string(c.Status))
		}
	}
	prefix, present := n.Name+" taint ", map[string]bool{}
	for _, taint := range taints(n) {
		subject := prefix + strings.TrimPrefix(taint, "node.kubernetes.io/")
		present[subject] = true
		s.recordTransition(subject, "set", subject+" is set")
	}
	for subject := range s.states {
		if strings.HasPrefix(subject, prefix) && !present[subject] {
			s.recordTransition(subject, "", subject+" is gone")
		}
	}
}

func (s *state) recordKills(cgroups []string) {
	added := nodeState{kills: cgroups}
	for name, p := range s.pods {
		for own := range p.attempts {
			if added.killsIn(p.attemptIDs(own)...) > 0 {
				s.timeline.Event("the kernel killed a process in " + name + "/" + own)
			}
		}
	}
}
