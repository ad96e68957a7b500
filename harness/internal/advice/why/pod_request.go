package why

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// This file finds out whether the kubelet stopped a container. The texts are those of pkg/kubelet/kuberuntime and
// pkg/kubelet/prober.

// A probe is a kind of probe whose failure makes the kubelet stop a container.
type probe struct {
	cause Cause
	// word is in the message of a kill, and failed begins that of a single failure.
	word, failed string
	of           func(*corev1.Container) *corev1.Probe
}

var probes = []probe{
	{LivenessProbe, "liveness", "Liveness probe", func(c *corev1.Container) *corev1.Probe { return c.LivenessProbe }},
	{StartupProbe, "startup", "Startup probe", func(c *corev1.Container) *corev1.Probe { return c.StartupProbe }},
}

func (c podContainer) ownEvents() eventList {
	return c.events.keep(func(e *event) bool { return e.isAbout(c.spec.Name) })
}

func (c podContainer) probeKills(p probe) eventList {
	return c.ownEvents().where("Killing", "failed "+p.word+" probe")
}

func (c podContainer) probeFailures(p probe) eventList {
	return c.ownEvents().where("Unhealthy", p.failed)
}

func (c podContainer) possibleProbes() []Cause {
	var possible []Cause
	for _, p := range probes {
		if p.of(c.spec) != nil {
			possible = append(possible, p.cause)
		}
	}
	return possible
}

// earliestKill returns how long a container runs at least before a probe can have failed often enough.
func earliestKill(p *corev1.Probe) time.Duration {
	const rounding = 2 * time.Second // the times in a status are whole seconds
	seconds := p.InitialDelaySeconds + max(p.FailureThreshold-1, 0)*p.PeriodSeconds
	return time.Duration(seconds)*time.Second - rounding
}

// eventBurst is how many events about one pod a kubelet sends before it sends only one in five minutes.
const eventBurst = 25

// request returns the verdict if the kubelet is known to have stopped the container. Otherwise it returns the causes
// for which it may have.
func (c podContainer) request(e ending) (v *Verdict, possible []Cause, evidence []Evidence) {
	if deleted, found := c.deletedAt(); found && !e.at.Before(deleted) {
		v, possible := c.stoppedByDeletion(e, deleted)
		return v, possible, []Evidence{{known(deleted), "status", "the pod was deleted"}}
	}
	hasEvents, mayHaveDropped := c.cluster.hasEventsAt(e.at), c.events.count() >= eventBurst
	// The kubelet's own last deletion of a pod replaces the time of the first.
	if c.DeletionTimestamp != nil && seconds(c.DeletionGracePeriodSeconds) == 0 && !hasEvents {
		possible = []Cause{Stopped, StopTimeout}
	}
	// In the second of a start, a kill is that of the start before.
	from := e.startedAt.Add(time.Second)
	during := func(event *event) bool { return event.happenedIn(earlierOf(from, e.at), e.at) }
	for _, p := range probes {
		kills, failures := c.probeKills(p), c.probeFailures(p)
		mayBeThen := kills.keep(func(event *event) bool { return event.mayHaveHappenedIn(from, e.at) })
		switch spec := p.of(c.spec); {
		case spec != nil && e.at.Sub(e.startedAt) < earliestKill(spec):
		case kills.keep(during) != nil:
			return p.verdictOn(e), nil, append(failures.evidence(c.mask), kills.evidence(c.mask)...)
		case mayBeThen != nil || spec != nil && (!hasEvents || mayHaveDropped && len(kills)+len(failures) > 0):
			possible = append(possible, p.cause)
			evidence = slices.Concat(evidence, failures.evidence(c.mask), kills.evidence(c.mask))
		}
	}
	others := c.events.where("Killing", "").keep(func(event *event) bool {
		return during(event) && event.isAbout(c.spec.Name) && !strings.Contains(event.text(), " probe")
	})
	if hook := c.ownEvents().where("FailedPostStartHook", "").keep(during); hook != nil {
		verdict := e.verdict(StartFailed, "The kubelet stopped %s%s, because its postStart hook failed.")
		return &verdict, nil, hook.evidence(c.mask)
	}
	if others != nil {
		// A kubelet that will restart nothing stops the whole pod, and its event then does not name the probe.
		at := others.latest().last()
		for _, p := range probes {
			spec := p.of(c.spec)
			if spec == nil || c.Spec.RestartPolicy != corev1.RestartPolicyNever {
				continue
			}
			failures := c.probeFailures(p).keep(func(event *event) bool {
				return event.happenedIn(at.Add(-justBefore), e.at)
			})
			if failures.count() >= max(int(spec.FailureThreshold), 1) {
				return p.verdictOn(e), nil, append(failures.evidence(c.mask), others.evidence(c.mask)...)
			}
			possible = append(possible, p.cause) // the events of its failures may be late, or dropped
		}
		verdict := e.verdict(Stopped, "The kubelet stopped %s%s, and it exited with code %d.", e.code)
		if e.code == result.ExitKilled {
			verdict = e.verdict(StopTimeout,
				"The kubelet killed %s%s, because it was asked to stop and did not in time.")
		}
		if !e.oomAtEnd && possible == nil {
			return &verdict, nil, others.evidence(c.mask)
		}
		return nil, append(possible, verdict.Cause), others.evidence(c.mask)
	}
	return nil, append(possible, c.possibleEvictions(hasEvents)...), evidence
}

// possibleEvictions allows for an eviction that left no trace in the status, as one does if the pod then exits with 0.
func (c podContainer) possibleEvictions(hasEvents bool) []Cause {
	switch {
	case c.Status.Phase != corev1.PodSucceeded:
		return nil
	case c.Spec.RestartPolicy == corev1.RestartPolicyAlways: // such a pod never ends by itself
		return []Cause{StorageLimit, NodePressure, Stopped}
	case !hasEvents && c.hasStorageLimit():
		return []Cause{StorageLimit}
	}
	return nil
}

func (p *pod) hasStorageLimit() bool {
	return slices.ContainsFunc(p.Spec.Volumes, func(v corev1.Volume) bool {
		return v.EmptyDir != nil && v.EmptyDir.SizeLimit != nil
	}) || slices.ContainsFunc(p.Spec.Containers, func(c corev1.Container) bool {
		return !c.Resources.Limits.StorageEphemeral().IsZero()
	})
}

// deletedAt returns when the pod was deleted. Its deletionTimestamp is the end of its grace period.
func (p *pod) deletedAt() (time.Time, bool) {
	if p.DeletionTimestamp == nil {
		return time.Time{}, false
	}
	return p.DeletionTimestamp.Add(-seconds(p.DeletionGracePeriodSeconds)), true
}

func seconds(n *int64) time.Duration {
	if n == nil {
		return 0
	}
	return time.Duration(*n) * time.Second
}

func (c podContainer) stoppedByDeletion(e ending, deleted time.Time) (*Verdict, []Cause) {
	// Once its containers have ended, the kubelet deletes the pod again, with no grace period.
	grace := seconds(c.DeletionGracePeriodSeconds)
	if grace == 0 {
		grace = seconds(c.Spec.TerminationGracePeriodSeconds)
	}
	switch {
	case e.code != result.ExitKilled:
		return new(e.verdict(Stopped, "%s was stopped%s because its pod was deleted, and exited with code %d.",
			e.code)), nil
	case e.at.Sub(deleted) >= grace-time.Second:
		return new(e.verdict(StopTimeout, "The kubelet killed %s%s, because it had not stopped %s after its pod was "+
			"deleted.", describeSeconds(grace))), nil
	}
	return nil, []Cause{StopTimeout} // whoever deleted it may have given it less time
}

// beingStopped returns the verdict on a container that the kubelet has begun to stop.
func (c podContainer) beingStopped() (Verdict, bool) {
	running := c.status.State.Running
	if running == nil {
		return Verdict{}, false
	}
	if deleted, found := c.deletedAt(); found {
		return Verdict{
			Cause: Stopped, At: known(deleted), Evidence: []Evidence{{known(deleted), "status", "the pod was deleted"}},
			Summary: fmt.Sprintf("The pod of %s was deleted%s, and the container has not ended yet.", c.name(),
				atTime(deleted)),
		}, true
	}
	for _, p := range probes {
		if kills := c.probeKills(p); kills != nil && kills.latest().last().After(running.StartedAt.Time) {
			at := kills.latest().last()
			return Verdict{
				Cause: p.cause, At: known(at),
				Summary: fmt.Sprintf("The kubelet began to stop %s%s, because it failed its %s probe.", c.name(),
					atTime(at), p.word),
				Evidence: append(c.probeFailures(p).evidence(c.mask), kills.evidence(c.mask)...),
			}, true
		}
	}
	return Verdict{}, false
}

func (p probe) verdictOn(e ending) *Verdict {
	return new(e.verdict(p.cause, "The kubelet stopped %s%s, because it failed its %s probe.", p.word))
}
