package cluster

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/cgrouplab/cgrouplab/harness/internal/lab/check"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
)

// A lag is a time in which one source of a container's values is known to be behind another. The API reports a change
// at once, but only when the kubelet has noticed it, while the node is sampled at intervals. So either can be first.
type lag struct {
	active     bool
	start, end time.Duration
}

// update begins or ends the lag.
func (l *lag) update(active bool, now time.Duration) {
	if l.active && !active {
		l.end = now
	}
	l.active = active
}

// activeSince reports whether there has been a lag at any time since a time.
func (l lag) activeSince(since time.Duration) bool { return l.active || l.end > since }

// updateAPILags notes for each container whether its node has reported a start or an end that the API still lacks. A
// kubelet that a step has stopped reports nothing more, and then what the API says is itself the thing to observe.
func (s *state) updateAPILags(p *pod) {
	isReported := !p.deleted && !ended(p.Pod) && !s.stoppedNodes[p.Spec.NodeName]
	for name, c := range p.containers {
		latest := p.attempt(name, c.ids[len(c.ids)-1])
		startUnknown := runtimeID(p.status(name).ContainerID) != latest.id
		c.apiLag.update(isReported && latest.terminated == nil && (startUnknown || latest.endedAt > 0),
			s.timeline.Now())
	}
}

// setNodeStopped says whether a step has stopped a node's kubelet or its container runtime.
func (s *state) setNodeStopped(node string, stopped bool) {
	s.update(func() {
		s.stoppedNodes[node] = stopped
		for _, p := range s.pods {
			s.updateAPILags(p)
		}
	})
}

func (p *pod) beginLag(container string, now time.Duration) {
	p.lags[container] = lag{active: true, start: now}
}

// endLags is called when a sample of the pod's node has arrived. It ends the lags that began before the sample was
// requested. The kubelet links a start's log before it reports that start to the API, so the sample includes it.
func (p *pod) endLags(requestedAt, now time.Duration) {
	for container, l := range p.lags {
		if l.active && l.start < requestedAt {
			p.lags[container] = lag{start: l.start, end: now}
		}
	}
}

// beginLags begins a lag for each end or restart that is new in the pod's latest status, unless the node has already
// reported it.
func (p *pod) beginLags(latest *corev1.Pod, now time.Duration) {
	for _, after := range slices.Concat(latest.Status.InitContainerStatuses, latest.Status.ContainerStatuses) {
		var before corev1.ContainerStatus
		if p.Pod != nil {
			before = p.status(after.Name)
		}
		c := p.containers[after.Name]
		unseenRestart := after.RestartCount != before.RestartCount && !c.hasStarted(after.ContainerID)
		unseenEnd := lastEndedID(after) != lastEndedID(before) && !c.hasEnded(lastEndedID(after))
		if unseenRestart || unseenEnd {
			p.beginLag(after.Name, now)
		}
	}
}

// hasStarted reports whether the node has reported a start, which is given by its ID in the API. c may be nil.
func (c *container) hasStarted(apiID string) bool {
	return c != nil && slices.Contains(c.ids, runtimeID(apiID))
}

// hasEnded reports whether the node has reported the end of a start. c may be nil.
func (c *container) hasEnded(apiID string) bool {
	return c.hasStarted(apiID) && (c.pid == 0 || runtimeID(apiID) != c.ids[len(c.ids)-1])
}

// lastEndedID returns the API's ID of a container's latest start that has ended, or "".
func lastEndedID(status corev1.ContainerStatus) string {
	if last := lastTermination(status); last != nil {
		return last.ContainerID
	}
	return ""
}

// lagging reports whether the source of a pod's value has been behind the other at any time since a time.
func (s *state) lagging(name string, since time.Duration) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	ref, found := s.findRead(name)
	if !found {
		return false
	}
	args := paddedArgs(ref[0])
	p := s.pods[args[0]]
	if ref[0].Name != "pod" || p == nil {
		return false
	}
	containerName := cmp.Or(args[1], p.Spec.Containers[0].Name)
	c := p.containers[containerName]
	if metric.IsFromAPI(ref[1].Name) {
		return c != nil && c.apiLag.activeSince(since) && s.readsFromNode(p.Name)
	}
	return p.lags[containerName].activeSince(since) || c != nil && isFromOutput(ref[1].Name) &&
		c.outputLag.activeSince(since)
}

// readsFromNode reports whether the case reads any value of a pod that comes from its node. If it does not, all that it
// knows of the pod is of one age.
func (s *state) readsFromNode(pod string) bool {
	return slices.ContainsFunc(s.spec.Reads, func(ref check.Ref) bool {
		return ref[0].Name == "pod" && ref[0].Args[0] == pod && !metric.IsFromAPI(ref[1].Name)
	})
}

// isFromOutput reports whether the name after pod(NAME) is of a value that the program prints.
func isFromOutput(name string) bool {
	_, isReported := metric.Find(name, metric.WorkloadMetrics)
	return isReported || name == "reported" || name == metric.Stdout || name == metric.Stderr
}
