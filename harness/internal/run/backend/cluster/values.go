package cluster

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	totals "k8s.io/component-helpers/resource"

	"github.com/cgrouplab/cgrouplab/harness/internal/lab/check"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
)

// snapshot returns the value of each name that the case reads.
func (s *state) snapshot() (metric.Values, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	values, subjects := metric.Values{}, map[string]metric.Values{}
	for _, ref := range s.spec.Reads {
		subject := ref[:1].String()
		if subjects[subject] == nil {
			subjects[subject] = s.subjectValues(ref[0])
		}
		name := ref[1:].String()
		if value := subjects[subject][name]; !value.IsZero() {
			values[ref.String()] = value
		}
		if highest := subjects[subject][metric.Highest(name)]; !highest.IsZero() {
			values[metric.Highest(ref.String())] = highest
		}
	}
	return values, s.err
}

// findRead returns the reference with a given name, among those that the case reads.
func (s *state) findRead(name string) (ref check.Ref, found bool) {
	i := slices.IndexFunc(s.spec.Reads, func(ref check.Ref) bool { return ref.String() == name })
	if i < 0 {
		return nil, false
	}
	return s.spec.Reads[i], true
}

// paddedArgs returns at least two arguments of a subject such as pod("web"). One that was left out is "".
func paddedArgs(subject check.Part) []string { return append(slices.Clone(subject.Args), "", "") }

// subjectValues returns the values of a subject such as pod("web"), by the rest of their names.
func (s *state) subjectValues(subject check.Part) metric.Values {
	args := paddedArgs(subject)
	switch subject.Name {
	case "pod":
		if p := s.pods[args[0]]; p != nil {
			values := s.containerValues(p, args[1])
			maps.Copy(values, p.values())
			if i := slices.Index(s.evicted, p.Name); i >= 0 {
				values[metric.EvictionOrder] = metric.Num(i + 1)
			}
			return values
		}
	case "pods":
		return s.selectorValues(subject)
	case "node":
		return s.nodes[args[0]].values()
	case "endpoints":
		return metric.Values{"": s.endpoints(args[0])}
	case "evicted":
		return metric.Values{"": metric.Strs(s.evicted)}
	case metric.GoVersion:
		return metric.Values{"": s.goVersion()}
	}
	return metric.Values{}
}

func (p *pod) values() metric.Values {
	s := p.Status
	values := metric.Values{
		metric.PodPhase:    metric.Str(s.Phase),
		metric.PodReason:   metric.Str(s.Reason),
		metric.PodMessage:  metric.Str(s.Message),
		metric.QoS:         metric.Str(s.QOSClass),
		metric.PodNode:     metric.Str(p.Spec.NodeName),
		metric.Ready:       metric.Bool(ready(p.Pod) && !p.deleted),
		metric.PodOwner:    metric.Str(""),
		metric.Terminating: metric.Bool(p.DeletionTimestamp != nil && !p.deleted),
		metric.Deleted:     metric.Bool(p.deleted),
	}
	if p.Spec.Priority != nil {
		values[metric.Priority] = metric.Num(int(*p.Spec.Priority))
	}
	requests := totals.PodRequests(p.Pod, totals.PodResourcesOptions{})
	values[metric.MemoryRequest] = metric.Num(requests.Memory().Value())
	if owner := metav1.GetControllerOf(p.Pod); owner != nil {
		values[metric.PodOwner] = metric.Str(owner.Kind)
	}
	var tolerations []string
	for _, t := range p.Spec.Tolerations {
		tolerations = append(tolerations, t.Key+":"+string(t.Effect))
		if t.TolerationSeconds != nil {
			tolerations[len(tolerations)-1] += fmt.Sprintf(" for %ds", *t.TolerationSeconds)
		}
	}
	values[metric.Tolerations] = metric.Strs(tolerations)
	setConditions(values, metric.PodConditions)
	for _, c := range s.Conditions {
		setCondition(values, string(c.Type), c.Status, c.Reason, c.Message)
	}
	return values
}

func setConditions(values metric.Values, unset []string) {
	for _, kind := range unset {
		setCondition(values, kind, "", "", "")
	}
}

func setCondition(values metric.Values, kind string, status corev1.ConditionStatus, reason, message string) {
	values["conditions."+kind] = metric.Str(status)
	values["reasons."+kind] = metric.Str(strings.Trim(reason+": "+message, ": "))
}

func ready(p *corev1.Pod) bool {
	return slices.ContainsFunc(p.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// containerValues returns the values of one of a pod's containers, or of its first.
func (s *state) containerValues(p *pod, name string) metric.Values {
	name = cmp.Or(name, p.Spec.Containers[0].Name)
	values := metric.Values{}
	declared := slices.Concat(p.Spec.InitContainers, p.Spec.Containers)
	if !slices.ContainsFunc(declared, func(c corev1.Container) bool { return c.Name == name }) {
		return values
	}
	c, status := p.containers[name], p.status(name)
	failedToStart := p.failedToStart(name)
	if failedToStart {
		c = nil
	}
	if c != nil {
		values = c.Values()
		values[metric.OOMScoreAdj], _ = metric.ParseNumber(c.info["oom_score_adj"])
		if c.info["cgroupns"] != "" {
			values[metric.CgroupNS] = metric.Str(c.info["cgroupns"])
		}
	}
	values[metric.Running] = metric.Bool(c != nil && c.pid != 0)
	values[metric.Restarts] = metric.Num(int(status.RestartCount))
	values[metric.Waiting], values[metric.LastReason] = metric.Str(""), metric.Str("")
	if status.State.Waiting != nil {
		values[metric.Waiting] = metric.Str(status.State.Waiting.Reason)
	}
	last := lastTermination(status)
	if last != nil {
		values[metric.LastReason], values[metric.LastExitCode] = metric.Str(last.Reason), metric.Num(int(last.ExitCode))
		values[metric.EngineOOMKilled] = metric.Bool(last.Reason == "OOMKilled")
	}
	n := s.nodes[p.Spec.NodeName]
	killsKnown := n != nil && !n.mayMissKills
	if killsKnown && (c != nil || failedToStart) {
		values[metric.OOMKills] = metric.Num(n.killsIn(p.attemptIDs(name)...))
	}
	if killsKnown && c != nil {
		latest := p.attempt(name, c.ids[len(c.ids)-1])
		if c.pid != 0 {
			values[metric.Outcome] = metric.Str(metric.OutcomeRunning)
		} else if ending := latest.ending(p, n); ending.Outcome != "" {
			values[metric.Outcome], values[metric.ExitCode] = metric.Str(ending.Outcome), ending.ExitCode
		} else {
			values[metric.ExitCode] = ending.ExitCode
		}
	}
	return values
}

func (p *pod) status(name string) corev1.ContainerStatus {
	for _, s := range slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses) {
		if s.Name == name {
			return s
		}
	}
	return corev1.ContainerStatus{}
}

func (n *nodeState) killsIn(ids ...string) (count int) {
	for _, cgroup := range n.kills {
		if slices.ContainsFunc(ids, func(id string) bool { return strings.Contains(cgroup, id) }) {
			count++
		}
	}
	return count
}

func (n *nodeState) values() metric.Values {
	values := metric.Values{}
	if n.Node != nil {
		values[metric.NodeTaints] = metric.Strs(taints(n.Node))
		values[metric.NodeImages] = metric.Num(len(n.Status.Images))
		setConditions(values, metric.NodeConditions)
		for _, c := range n.Status.Conditions {
			setCondition(values, string(c.Type), c.Status, c.Reason, c.Message)
		}
	}
	if a := n.stats; a.Capacity > 0 {
		values[metric.MemoryCapacity] = metric.Num(a.Capacity)
		values[metric.MemoryAvailable] = metric.Num(a.Available)
		values[metric.MemoryFree] = metric.Num(a.Free)
	}
	return values
}

func taints(n *corev1.Node) (all []string) {
	for _, t := range n.Spec.Taints {
		all = append(all, t.Key+":"+string(t.Effect))
	}
	slices.Sort(all)
	return all
}

// endpoints counts a service's ready endpoints. It has no value until the service has an EndpointSlice.
func (s *state) endpoints(service string) (count metric.Value) {
	for _, slice := range s.slices {
		if slice.Labels[discoveryv1.LabelServiceName] != service {
			continue
		}
		count = metric.Num(count.Float())
		for _, e := range slice.Endpoints {
			if e.Conditions.Ready == nil || *e.Conditions.Ready {
				count = metric.Num(count.Float() + 1)
			}
		}
	}
	return count
}

// goVersion returns the version that all containers which report one agree on.
func (s *state) goVersion() (agreed metric.Value) {
	for _, p := range s.pods {
		for _, c := range p.containers {
			version := c.Values()[metric.GoVersion]
			agreed = cmp.Or(agreed, version)
			if !version.IsZero() && version != agreed {
				return metric.Value{}
			}
		}
	}
	return agreed
}

// stale applies only to values from a node. Values from the API come from a watch, so they are always current.
func (s *state) stale(name string, since time.Duration) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	ref, found := s.findRead(name)
	if !found {
		return false
	}
	args := paddedArgs(ref[0])
	rest := ref[1:].String()
	switch {
	case ref[0].Name == "node":
		return strings.HasPrefix(rest, "memory_") && s.nodes[args[0]].lastSeen < since
	case ref[0].Name == "pod" && s.pods[args[0]] != nil:
		p := s.pods[args[0]]
		c := p.containers[cmp.Or(args[1], p.Spec.Containers[0].Name)]
		return c != nil && rest != metric.OOMKills && c.Stale(rest, since, 0)
	}
	return false
}
