package cluster

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/cgrouplab/cgrouplab/harness/internal/lab/check"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/observe"
)

// startError is the reason that containerd gives when the runtime could not run a container's program.
const startError = "StartError"

// An attempt is one start of a container, as its node and the API describe it.
type attempt struct {
	id string
	// mainPid is its first process, or 0 if the node never saw that.
	mainPid int
	// terminated is nil until the API says that it has ended.
	terminated *corev1.ContainerStateTerminated
	// endedAt is when the node or the API first reported the end, or 0.
	endedAt time.Duration
}

// attempt returns a start of one of the pod's containers, and adds it if it is new.
func (p *pod) attempt(container, id string) *attempt {
	for _, a := range p.attempts[container] {
		if a.id == id {
			return a
		}
	}
	a := &attempt{id: id}
	p.attempts[container] = append(p.attempts[container], a)
	return a
}

// attemptIDs returns the IDs of all the starts of a container, including those that only the API has reported.
func (p *pod) attemptIDs(container string) (ids []string) {
	for _, a := range p.attempts[container] {
		ids = append(ids, a.id)
	}
	return ids
}

// failedToStart reports whether a container's last start failed, and its node has seen no later one. A node never sees
// a start that fails, so whatever it has reported is then of an earlier start.
func (p *pod) failedToStart(name string) bool {
	status, c := p.status(name), p.containers[name]
	last := lastTermination(status)
	if last == nil || last.Reason != startError {
		return false
	}
	if c == nil || p.attempt(name, c.ids[len(c.ids)-1]).terminated != nil {
		return true
	}
	// The API has not reported the end of the start that the node saw last, so that start may be the later one.
	return c.pid == 0 && last.ContainerID == status.ContainerID
}

// updateTerminations records the container terminations in the pod's status.
func (p *pod) updateTerminations(now time.Duration) {
	for _, s := range slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses) {
		for _, end := range []*corev1.ContainerStateTerminated{s.LastTerminationState.Terminated, s.State.Terminated} {
			if end == nil || end.ContainerID == "" {
				continue
			}
			a := p.attempt(s.Name, runtimeID(end.ContainerID))
			a.terminated = end
			a.markEnded(now)
		}
	}
	if p.endedAt == 0 && ended(p.Pod) {
		p.endedAt = now
	}
}

// lastTermination returns the end of a container's latest start that has ended, or nil.
func lastTermination(status corev1.ContainerStatus) *corev1.ContainerStateTerminated {
	return cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated)
}

// runtimeID returns the ID under which a node knows a container, given the API's, such as containerd://ID.
func runtimeID(apiID string) string {
	_, id, _ := strings.Cut(apiID, "://")
	return id
}

func (a *attempt) markEnded(now time.Duration) {
	if a.endedAt == 0 {
		a.endedAt = max(now, 1)
	}
}

// ending describes an attempt that has ended. The kernel's log says whether its first process was an OOM victim:
// an earlier kill and exit code 137 do not, since a child may have been the victim and an eviction the end.
func (a *attempt) ending(p *pod, n *nodeState) result.Ending {
	if a.terminated == nil || n == nil {
		return result.Ending{At: a.endedAt}
	}
	exit := result.Exit{Code: int(a.terminated.ExitCode)}
	if a.terminated.Reason == startError { // any OOM victim was the runtime, and not a child of the program
		return result.Ending{Outcome: metric.OutcomeFailed, ExitCode: metric.Num(exit.Code), At: a.endedAt}
	}
	if !n.mayMissKills {
		exit.OOMKills = metric.Num(n.killsIn(a.id))
	}
	stoppedByKubelet := p.DeletionTimestamp != nil || p.deleted || p.eviction != ""
	switch {
	case a.mainPid != 0:
		exit.OOMVictim = metric.Bool(slices.Contains(n.victims, a.mainPid))
	case a.terminated.Reason == "OOMKilled" && !stoppedByKubelet:
		exit.OOMVictim = metric.Bool(true) // it lived too briefly for a probe to have ended it
	}
	return result.Ending{Outcome: exit.Outcome(), ExitCode: metric.Num(exit.Code), At: a.endedAt}
}

func (s *state) statuses() []observe.Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	var statuses []observe.Status
	for _, podName := range slices.Sorted(maps.Keys(s.pods)) {
		p := s.pods[podName]
		n := s.nodes[p.Spec.NodeName]
		for _, name := range slices.Sorted(maps.Keys(p.attempts)) {
			c := p.containers[name]
			status := observe.Status{Names: []string{podName + "/" + name}, Running: c != nil && c.pid != 0}
			if name == p.Spec.Containers[0].Name {
				status.Names = append(status.Names, podName)
			}
			// A controller could make another pod of the same name.
			hasController := p.OwnerReferences != nil
			polledSinceEnd := n != nil && n.lastSeen > p.endedAt+pollInterval && !p.lags[name].active
			status.Final = !status.Running && p.endedAt > 0 && !hasController && polledSinceEnd
			for _, a := range p.attempts[name] {
				endedUnexpectedly := false
				if a.endedAt > 0 {
					ending := a.ending(p, n)
					ending.Intended = ending.Outcome != metric.OutcomeOOMKilled && s.expectsEnd(p)
					status.Endings = append(status.Endings, ending)
					endedUnexpectedly = ending.Unexpected()
				}
				// A check has to account for an unexpected ending, and that covers the attempt's kills.
				if n != nil && n.killsIn(a.id) > 0 && !endedUnexpectedly {
					status.HadOOMKill = true
				}
			}
			statuses = append(statuses, status)
		}
	}
	return statuses
}

// expectsEnd reports whether the end of a pod's containers is part of the case, though no check may name the pod:
// it was deleted, or it was evicted or restarted and the case counts evictions or restarts.
func (s *state) expectsEnd(p *pod) bool {
	if p.deleted || p.DeletionTimestamp != nil {
		return true
	}
	return slices.ContainsFunc(s.spec.Reads, func(ref check.Ref) bool {
		if ref[0].Name == "pods" && ref.Last().Name == metric.Restarted {
			selector, _ := labels.Parse(ref[0].Args[0]) // the lab has been validated
			return selector.Matches(labels.Set(p.Labels))
		}
		return ref[0].Name == "evicted" && p.eviction != ""
	})
}
