package cluster

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
)

// A lag is the time in which a container is known to have ended or restarted, but what its node has reported is still
// from before that. The API reports a change at once, while the node is sampled at intervals.
type lag struct {
	active     bool
	start, end time.Duration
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

// lagging reports whether a name is of a value from a node, and its container has had a lag at any time since a time.
func (s *state) lagging(name string, since time.Duration) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	ref, found := s.findRead(name)
	if !found {
		return false
	}
	args := paddedArgs(ref[0])
	p := s.pods[args[0]]
	if ref[0].Name != "pod" || p == nil || metric.IsFromAPI(ref[1].Name) {
		return false
	}
	l := p.lags[cmp.Or(args[1], p.Spec.Containers[0].Name)]
	return l.active || l.end > since
}
