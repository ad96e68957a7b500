package kube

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

	"github.com/cgrouplab/cgrouplab/harness/internal/check"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// look returns the value of each name that the case reads.
func (v *view) look() (result.Values, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	values, subjects := result.Values{}, map[string]result.Values{}
	for _, ref := range v.asked.Reads {
		subject := ref[:1].String()
		if subjects[subject] == nil {
			subjects[subject] = v.observe(ref[0])
		}
		if value := subjects[subject][ref[1:].String()]; !value.IsZero() {
			values[ref.String()] = value
		}
	}
	return values, v.err
}

// observe returns the values of a subject such as pod("web"), by the rest of their names.
func (v *view) observe(subject check.Part) result.Values {
	args := append(slices.Clone(subject.Args), "", "")
	switch subject.Name {
	case "pod":
		if p := v.pods[args[0]]; p != nil {
			values := v.ofContainer(p, args[1])
			maps.Copy(values, p.values())
			return values
		}
	case "pods":
		return v.ofPods(subject)
	case "node":
		return v.nodes[args[0]].values()
	case "endpoints":
		return result.Values{"": v.endpoints(args[0])}
	case "evicted":
		return result.Values{"": result.Strs(v.evicted)}
	case "go_version":
		return result.Values{"": v.goVersion()}
	}
	return result.Values{}
}

func (p *pod) values() result.Values {
	s := p.Status
	values := result.Values{
		"phase": result.Str(s.Phase), "reason": result.Str(s.Reason), "message": result.Str(s.Message), "qos": result.Str(s.QOSClass),
		"node": result.Str(p.Spec.NodeName), "ready": result.Bool(ready(p.Pod) && !p.deleted), "owner": result.Str(""),
		"terminating": result.Bool(p.DeletionTimestamp != nil && !p.deleted), "deleted": result.Bool(p.deleted),
	}
	if owner := metav1.GetControllerOf(p.Pod); owner != nil {
		values["owner"] = result.Str(owner.Kind)
	}
	var tolerations []string
	for _, t := range p.Spec.Tolerations {
		if tolerations = append(tolerations, t.Key+":"+string(t.Effect)); t.TolerationSeconds != nil {
			tolerations[len(tolerations)-1] += fmt.Sprintf(" for %ds", *t.TolerationSeconds)
		}
	}
	values["tolerations"] = result.Strs(tolerations)
	setConditions(values, result.PodConditions)
	for _, c := range s.Conditions {
		setCondition(values, string(c.Type), c.Status, c.Reason, c.Message)
	}
	return values
}

func setConditions(values result.Values, unset []string) {
	for _, kind := range unset {
		setCondition(values, kind, "", "", "")
	}
}

func setCondition(values result.Values, kind string, status corev1.ConditionStatus, reason, message string) {
	values["conditions."+kind], values["reasons."+kind] = result.Str(status), result.Str(strings.Trim(reason+": "+message, ": "))
}

func ready(p *corev1.Pod) bool {
	return slices.ContainsFunc(p.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// ofContainer returns the values of one of a pod's containers, or of its first.
func (v *view) ofContainer(p *pod, name string) result.Values {
	name = cmp.Or(name, p.Spec.Containers[0].Name)
	values := result.Values{}
	if !slices.ContainsFunc(slices.Concat(p.Spec.InitContainers, p.Spec.Containers), func(c corev1.Container) bool { return c.Name == name }) {
		return values
	}
	c := p.containers[name]
	if c != nil {
		values = c.Values()
		values["oom_score_adj"], _ = result.ParseNumber(c.facts["oom_score_adj"])
		if c.facts["cgroupns"] != "" {
			values["cgroupns"] = result.Str(c.facts["cgroupns"])
		}
	}
	status := p.status(name)
	values["running"], values["restarts"] = result.Bool(c != nil && c.pid != 0), result.Num(int(status.RestartCount))
	values["waiting"], values["last_reason"] = result.Str(""), result.Str("")
	if status.State.Waiting != nil {
		values["waiting"] = result.Str(status.State.Waiting.Reason)
	}
	last := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated)
	if last != nil {
		values["last_reason"], values["last_exit_code"] = result.Str(last.Reason), result.Num(int(last.ExitCode))
		values["engine_oom_killed"] = result.Bool(last.Reason == "OOMKilled")
	}
	if n := v.nodes[p.Spec.NodeName]; n != nil && c != nil && !n.lossy {
		values["oom_kills"] = result.Num(n.killsIn(c.ids...))
		latest := p.attempt(name, c.ids[len(c.ids)-1])
		if c.pid != 0 {
			values["outcome"] = result.Str(result.Running)
		} else if ending := latest.ending(p, n); ending.Outcome != "" {
			values["outcome"], values["exit_code"] = result.Str(ending.Outcome), ending.ExitCode
		} else {
			values["exit_code"] = ending.ExitCode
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

func (n *nodeView) killsIn(ids ...string) (count int) {
	for _, cgroup := range n.kills {
		if slices.ContainsFunc(ids, func(id string) bool { return strings.Contains(cgroup, id) }) {
			count++
		}
	}
	return count
}

func (n *nodeView) values() result.Values {
	values := result.Values{}
	if n.Node != nil {
		values["taints"], values["images"] = result.Strs(taints(n.Node)), result.Num(len(n.Status.Images))
		setConditions(values, result.NodeConditions)
		for _, c := range n.Status.Conditions {
			setCondition(values, string(c.Type), c.Status, c.Reason, c.Message)
		}
	}
	if a := n.census; a.Capacity > 0 {
		values["memory_capacity"], values["memory_available"], values["memory_free"] = result.Num(a.Capacity), result.Num(a.Available), result.Num(a.Free)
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

// endpoints counts those that are ready, of a service that has been given a slice.
func (v *view) endpoints(service string) (count result.Value) {
	for _, slice := range v.slices {
		if slice.Labels[discoveryv1.LabelServiceName] != service {
			continue
		}
		count = result.Num(count.Float())
		for _, e := range slice.Endpoints {
			if e.Conditions.Ready == nil || *e.Conditions.Ready {
				count = result.Num(count.Float() + 1)
			}
		}
	}
	return count
}

// goVersion returns the version that all containers which report one agree on.
func (v *view) goVersion() (agreed result.Value) {
	for _, p := range v.pods {
		for _, c := range p.containers {
			version := c.Values()["go_version"]
			if agreed = cmp.Or(agreed, version); !version.IsZero() && version != agreed {
				return result.Value{}
			}
		}
	}
	return agreed
}

// stale is for what a node tells. What the API says is watched, and so is fresh.
func (v *view) stale(name string, since time.Duration) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	i := slices.IndexFunc(v.asked.Reads, func(ref check.Ref) bool { return ref.String() == name })
	if i < 0 {
		return false
	}
	ref := v.asked.Reads[i]
	switch args, rest := append(slices.Clone(ref[0].Args), "", ""), ref[1:].String(); {
	case ref[0].Name == "node":
		return strings.HasPrefix(rest, "memory_") && v.nodes[args[0]].heard < since
	case ref[0].Name == "pod" && v.pods[args[0]] != nil:
		p := v.pods[args[0]]
		c := p.containers[cmp.Or(args[1], p.Spec.Containers[0].Name)]
		return c != nil && rest != "oom_kills" && c.Stale(rest, since)
	}
	return false
}
