package why

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/lookup"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// A pod holds the evidence on one pod.
type pod struct {
	*corev1.Pod
	cluster *cluster
	events  eventList
}

func (c *cluster) newPod(object *corev1.Pod) *pod {
	// A StatefulSet gives a new pod the name of the old one. The taint controller's events have no UID.
	events := c.events[objectKey{"Pod", object.Namespace, object.Name}].keep(func(e *event) bool {
		uid := e.object().UID
		return uid == object.UID || (uid == "" || object.UID == "") && !e.last().Before(object.CreationTimestamp.Time)
	})
	return &pod{object, c, events}
}

// A podContainer is one container of a pod.
type podContainer struct {
	*pod
	spec   *corev1.Container
	status corev1.ContainerStatus
	mask   func(string) string
}

func allStatuses(pod *corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
}

// lastEnd returns how a container last ended, or nil.
func lastEnd(status corev1.ContainerStatus) *corev1.ContainerStateTerminated {
	return cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated)
}

// endedContainers leaves out the init containers that have done their work.
func endedContainers(pod *corev1.Pod) []corev1.ContainerStatus {
	return slices.DeleteFunc(allStatuses(pod), func(s corev1.ContainerStatus) bool {
		return lastEnd(s) == nil || isFinishedInit(pod, s)
	})
}

func isFinishedInit(pod *corev1.Pod, status corev1.ContainerStatus) bool {
	end := status.State.Terminated
	return end != nil && end.Reason == "Completed" && status.RestartCount == 0 &&
		slices.ContainsFunc(pod.Spec.InitContainers, func(c corev1.Container) bool {
			return c.Name == status.Name && c.RestartPolicy == nil
		})
}

func (p *pod) answers() []Answer {
	var answers []Answer
	statuses := allStatuses(p.Pod)
	for _, spec := range slices.Concat(p.Spec.InitContainers, p.Spec.Containers) {
		c := podContainer{pod: p, spec: &spec, mask: lookup.PodMasker(&spec)}
		if i := slices.IndexFunc(statuses, func(s corev1.ContainerStatus) bool { return s.Name == spec.Name }); i >= 0 {
			c.status = statuses[i]
		}
		if !isFinishedInit(p.Pod, c.status) ||
			p.cluster.kernel.kills[c.subject(lastEnd(c.status).ContainerID).id] != nil {
			answers = append(answers, c.answer())
		}
	}
	return answers
}

func (c podContainer) name() string { return c.Name + "/" + c.spec.Name }

// subject describes one start of the container, each of which has an ID such as containerd://DIGITS.
func (c podContainer) subject(containerID string) *subject {
	_, id, _ := strings.Cut(containerID, "://")
	words := slices.Concat([]string{c.spec.Image}, c.spec.Command, c.spec.Args)
	for _, v := range c.spec.Env {
		words = append(words, v.Name)
	}
	return &subject{
		name: c.name(), id: id, limit: c.limit(), podUID: cmp.Or(string(c.UID), c.Name),
		sharesLimit: c.limit() > 0 && !c.hasTighterPodLimit(), isJVM: suggestsJVM(words...), mask: c.mask,
	}
}

func (c podContainer) answer() Answer {
	a := Answer{Container: c.name(), Namespace: c.Namespace, Pod: c.Name}
	var last ending
	total := int(c.status.RestartCount)
	previous, current := c.status.LastTerminationState.Terminated, c.status.State.Terminated
	for _, end := range []*corev1.ContainerStateTerminated{previous, current} {
		if end != nil && (end == current || current == nil || end.ContainerID != current.ContainerID) {
			last = c.ending(end)
			a.History = append(a.History, c.judge(last, end))
		}
	}
	if a.History != nil && c.status.State.Running == nil {
		total++
	}
	a.Verdict, a.Now = c.verdict(a.History)
	if a.History != nil && (a.Cause != StartFailed || last.log.isExecError()) {
		a.Log = last.log.tail(c.mask)
	}
	a.isRoutine = a.Cause == Stopped && c.DeletionTimestamp != nil ||
		a.isPlainExit && c.Status.Phase == corev1.PodSucceeded && c.status.RestartCount == 0
	a.finish(total)
	c.countEarlierEnds(&a)
	a.Next, a.Unread = c.nextSteps(a.Verdict), c.unread(a.Verdict, last)
	return a
}

// verdict returns the latest thing that has happened to the container, and what has become of it since.
func (c podContainer) verdict(history []Verdict) (v Verdict, now string) {
	running, waiting := c.status.State.Running, c.status.State.Waiting
	if v, found := c.disruption(); found {
		if end := c.status.State.Terminated; end != nil {
			v.Evidence = append(v.Evidence, c.describeEnd(end))
			history[len(history)-1] = v
		} else if running != nil {
			now = "It has not ended yet."
		}
		return v, now
	}
	for _, find := range []func() (Verdict, bool){c.unschedulable, c.cannotStart, c.beingStopped, c.lostChild} {
		if v, found := find(); found {
			return v, ""
		}
	}
	if v, found := c.onSilentNode(); found && running != nil {
		return v, ""
	}
	switch {
	case history != nil && running != nil:
		return history[len(history)-1], "It was started again" + atTime(running.StartedAt.Time) + ", and is running."
	case history != nil && waiting != nil:
		return history[len(history)-1], "It is waiting for its next restart, in " + waiting.Reason + "."
	case history != nil:
		return history[len(history)-1], ""
	case c.status.RestartCount > 0 || c.Status.Phase == corev1.PodFailed && len(c.Spec.InitContainers) == 0:
		return Verdict{
			Cause: Unknown, Possible: inOrder(append(c.possibleProbes(), MemoryLimit, NodeOOM, Killed, Exited)),
			Summary:  fmt.Sprintf("%s has ended before, but its status no longer says how.", c.name()),
			Evidence: []Evidence{{nil, "status", fmt.Sprintf("its restart count is %d", c.status.RestartCount)}},
		}, ""
	case running != nil:
		return Verdict{
			Cause: None,
			Summary: fmt.Sprintf("Nothing has ended %s, which was started%s.", c.name(),
				atTime(running.StartedAt.Time)),
			Evidence: []Evidence{{known(running.StartedAt.Time), "status", "it was started, and has no restarts"}},
		}, ""
	}
	return c.notStarted(), ""
}

func (c podContainer) describeEnd(end *corev1.ContainerStateTerminated) Evidence {
	text := fmt.Sprintf("it ended with code %d and the reason %s", end.ExitCode, cmp.Or(end.Reason, "left out"))
	if end.Reason == reasonLost {
		text = "its state is " + reasonLost + ", whose code 137 only says that the kubelet lost track of it"
	}
	return Evidence{known(end.FinishedAt.Time), "status", text}
}

// reasonLost is what a kubelet reports of a container that it can no longer find.
const reasonLost = "ContainerStatusUnknown"

// ending gathers the evidence on one end of the container.
func (c podContainer) ending(end *corev1.ContainerStateTerminated) ending {
	e := ending{
		subject: c.subject(end.ContainerID), startedAt: end.StartedAt.Time, at: end.FinishedAt.Time,
		code: int(end.ExitCode), log: c.cluster.logs[end.ContainerID], evidence: []Evidence{c.describeEnd(end)},
	}
	if known(e.startedAt) != nil {
		e.evidence = slices.Insert(e.evidence, 0, Evidence{known(e.startedAt), "status", "it was started"})
	}
	// Under terminationMessagePolicy FallbackToLogsOnError, the message is the end of the log.
	if !e.log.isRead {
		for line := range strings.Lines(end.Message) {
			e.log.lines = append(e.log.lines, logLine{e.at, strings.TrimRight(line, "\r\n")})
		}
	}
	// Each start has a cgroup of its own, so a report needs no time. One that does not fit is of another zone.
	for _, kill := range c.cluster.kernel.kills[e.id] {
		if !isWithin(kill.at, e.startedAt.Add(-justBefore), e.at.Add(justBefore)) {
			kill.at = time.Time{}
		}
		e.kills = append(e.kills, kill)
	}
	e.noOOM = c.cluster.kernel.rulesOutKill(e, c.Spec.NodeName, time.Time{}) && e.kills == nil
	// The runtime gives this reason for an OOM kill of any process, at any time. With code 137, it takes a request from
	// the kubelet for something else to have ended the container.
	isFlagged := end.Reason == "OOMKilled"
	e.oomAtEnd, e.oomSometime = isFlagged && e.code == result.ExitKilled, isFlagged
	var ofNode, ofRequest []Evidence
	if e.hidesOOM, ofNode = c.mayHideChildKill(e, end.ContainerID); !isFlagged && !e.noOOM && e.kills == nil {
		e.evidence = append(e.evidence, ofNode...)
	}
	if e.limits, ofNode = c.possibleLimits(e); isFlagged && e.kills == nil {
		e.evidence = append(e.evidence, ofNode...)
	}
	e.request, e.mayBeAsked, ofRequest = c.request(e)
	e.evidence = append(e.evidence, ofRequest...)
	// A node that shuts down stops its containers, and reports that only after its next boot.
	if reboots := c.nodeEvents().where("Rebooted", "").keep(func(event *event) bool {
		return event.mayHaveHappenedIn(e.at.Add(-nearby), e.at.Add(10*time.Minute))
	}); reboots != nil {
		e.mayBeAsked, e.evidence = append(e.mayBeAsked, Stopped), append(e.evidence, reboots.evidence(c.mask)...)
	}
	return e
}

// judge first takes the reasons that are no end of a running program.
func (c podContainer) judge(e ending, end *corev1.ContainerStateTerminated) Verdict {
	switch end.Reason {
	case "StartError", "ContainerCannotRun":
		e.request = new(e.verdict(StartFailed, "The runtime could not start %s%s: %s.", c.mask(end.Message)))
	case reasonLost, "Unknown":
		e.code = noCode
		e.request = new(e.verdict(Unknown, "The kubelet lost track of %s%s, as it does when its node restarts."))
		e.request.Possible = inOrder([]Cause{NodePressure, StorageLimit, Stopped, Killed, Exited})
	}
	return e.judge()
}

// lostChild returns the verdict on a running container in which the kernel has killed a process.
func (c podContainer) lostChild() (Verdict, bool) {
	s := c.subject(c.status.ContainerID)
	kills := c.cluster.kernel.kills[s.id]
	if c.status.State.Running == nil || kills == nil {
		return Verdict{}, false
	}
	kill := kills[len(kills)-1]
	v := s.childKilled(kills, nil, kill.at)
	// The kernel's log may be newer than the status.
	if kill.endedContainer(s.id) {
		v = ending{subject: s, at: kill.at, kills: kills}.oomKilled([]Cause{s.causeOf(kill)})
		v.At = known(kill.at)
	}
	v.Evidence = []Evidence{kill.evidence(s.id)}
	return v, true
}

// countEarlierEnds gives causes to the ends that the status no longer has, from the counts of events and from the
// kernel's reports on the pod's earlier containers.
func (c podContainer) countEarlierEnds(a *Answer) {
	counts := map[Cause]int{}
	for _, p := range probes {
		counts[p.cause] = c.probeKills(p).count()
	}
	// Such a report does not say which of several containers it is about.
	if len(c.Spec.InitContainers)+len(c.Spec.Containers) == 1 {
		seen := map[string]bool{}
		for _, kill := range c.cluster.kernel.kills[string(c.UID)] {
			ids := idsIn(kill.cgroup)
			if s := c.subject("://" + ids[len(ids)-1]); kill.endedContainer(s.id) && !seen[s.id] {
				seen[s.id] = true
				counts[s.causeOf(kill)]++
			}
		}
	}
	unjudged := a.Ends[Unknown]
	for _, v := range a.History {
		if v.Cause == Unknown {
			unjudged--
		}
	}
	for _, row := range causes {
		if more := min(counts[row.Cause]-a.Ends[row.Cause], unjudged); more > 0 {
			a.Ends[row.Cause] += more
			a.Ends[Unknown] -= more
			unjudged -= more
		}
	}
	if a.Ends[Unknown] == 0 {
		delete(a.Ends, Unknown)
	}
}
