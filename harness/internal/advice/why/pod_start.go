package why

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/lookup"
)

// This file finds what keeps a container from starting.

// quote returns a message of Kubernetes as the end of a sentence.
func quote(message string) string {
	return strings.TrimRight(strings.Join(strings.Fields(message), " "), ".") + "."
}

func (c podContainer) unschedulable() (Verdict, bool) {
	scheduled := c.condition(corev1.PodScheduled, corev1.ConditionFalse)
	if scheduled == nil {
		return Verdict{}, false
	}
	at := scheduled.LastTransitionTime.Time
	message := cmp.Or(scheduled.Message, scheduled.Reason)
	// What follows is about preemption, and mostly repeats the rest.
	reasons, _, _ := strings.Cut(message, " preemption: ")
	reasons, _, _ = strings.Cut(reasons, " no new claims")
	return Verdict{
		Cause: Unschedulable, At: known(at),
		Summary:  fmt.Sprintf("The scheduler found no node for pod %s%s: %s", c.Name, atTime(at), quote(reasons)),
		Evidence: []Evidence{{known(at), "status", "its condition PodScheduled is False: " + message}},
	}, true
}

// The reasons for which a container waits after a failure to start it, and those of the events of such a failure.
var (
	failedWaiting = strings.Fields(`ErrImagePull ImagePullBackOff ErrImageNeverPull InvalidImageName ImageInspectError
		RegistryUnavailable SignatureValidationFailed CreateContainerConfigError CreateContainerError RunContainerError
		PreStartHookError PostStartHookError`)
	failedEvents = strings.Fields(`Failed FailedMount FailedAttachVolume FailedMapVolume FailedCreatePodSandBox
		FailedCreatePodContainer NetworkNotReady`)
)

func (c podContainer) cannotStart() (Verdict, bool) {
	waiting := c.status.State.Waiting
	if waiting == nil {
		return Verdict{}, false
	}
	events := c.events.keep(func(e *event) bool {
		return slices.Contains(failedEvents, e.Reason) && (e.object().FieldPath == "" || e.isAbout(c.spec.Name))
	})
	v := Verdict{Cause: StartFailed, Evidence: events.evidence(c.mask)}
	last := cmp.Or(events.latest(), &event{})
	message := last.text()
	isCreating := c.status.RestartCount == 0 && lastEnd(c.status) == nil && len(c.events.where("Started", "")) == 0
	switch {
	case slices.Contains(failedWaiting, waiting.Reason):
		message = cmp.Or(waiting.Message, waiting.Reason)
		v.Evidence = append(v.Evidence, Evidence{known(last.last()), "status", "it is waiting, in " + waiting.Reason})
	case events == nil || !isCreating || c.events.latest().last().After(last.last()):
		return Verdict{}, false
	}
	v.At = known(last.last())
	v.Summary = fmt.Sprintf("The kubelet could not start %s%s: %s", c.name(), atTime(last.last()),
		quote(c.mask(message)))
	return v, true
}

// notStarted returns the verdict on a container that has never run, without a known reason.
func (c podContainer) notStarted() Verdict {
	reason := "Pending"
	if waiting := c.status.State.Waiting; waiting != nil {
		reason = waiting.Reason
	}
	v := Verdict{Cause: None, Evidence: []Evidence{{nil, "status", "it is waiting, in " + reason}}}
	switch {
	case slices.ContainsFunc(c.Status.InitContainerStatuses, func(s corev1.ContainerStatus) bool {
		return s.Name != c.spec.Name && (s.State.Running != nil || lastEnd(s) != nil) && !s.Ready
	}):
		v.Summary = c.name() + " has not started, because an init container has not finished."
	case c.Status.Phase == "":
		v.Cause, v.Possible, v.Evidence = Unknown, []Cause{Exited, None}, nil
		v.Summary = fmt.Sprintf("Pod %s has no status, so it is a manifest and not what a cluster returned.", c.Name)
	case c.cluster.eventsFrom.IsZero():
		v.Cause, v.Possible = Unknown, []Cause{StartFailed, None}
		v.Summary = c.name() + " has not started, and only its events would say whether something keeps it back."
	default:
		v.Summary = c.name() + " has not started yet, and its events show no failure."
	}
	return v
}

// failedCreate answers for a controller whose latest try to create a pod was refused, as a quota does.
func (c *cluster) failedCreate(key objectKey) []Answer {
	tries := c.events[key].keep(func(e *event) bool {
		return e.Reason == "FailedCreate" || e.Reason == "SuccessfulCreate"
	})
	last := tries.latest()
	if last == nil || last.Reason != "FailedCreate" {
		return nil
	}
	mask, name := lookup.Masker(nil, nil), strings.ToLower(key.kind)+"/"+key.name
	a := Answer{Container: name, Namespace: key.namespace, Verdict: Verdict{
		Cause: StartFailed, At: known(last.last()), Evidence: tries.evidence(mask),
		Summary: fmt.Sprintf("The API server refused a pod of %s%s: %s", name, atTime(last.last()),
			quote(mask(last.text()))),
	}}
	a.Next = []Step{{"See what the namespace allows:", c.kubectl(key.namespace, "describe", "quota,limitrange")}}
	return []Answer{a}
}
