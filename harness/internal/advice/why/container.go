package why

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/moby/moby/api/types/events"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/lookup"
	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// A container holds the evidence on a container of Docker or podman.
type container struct {
	engine.Existing
	// info describes its engine. Saved evidence has only the engine's name.
	info   engine.Info
	events []engine.Event
	kernel *KernelLog
	// lines holds the end of its log, which is whole from logFrom on. logErr says why there is none.
	lines   []logLine
	logFrom time.Time
	logErr  error
	// liveKills is the count of OOM kills in its cgroup, if it is running and that can be read.
	liveKills metric.Value
	// stoppedByUser is the mark that podman 5 gives a container which someone has stopped or killed, until its next
	// start. It is nil if that is not known.
	stoppedByUser *bool
	// isRemoved says that only its events are left, and isSaved that only its description was given.
	isRemoved, isSaved bool
}

func (c *container) isPodmans() bool { return c.info.Host.Engine == engine.Podman }

func (c *container) subject() *subject {
	words := append([]string{c.Image, c.Path}, c.Args...)
	for _, pair := range c.Env {
		name, _, _ := strings.Cut(pair, "=")
		words = append(words, name)
	}
	return &subject{
		name: c.Name, id: c.ID, limit: c.Memory, isJVM: suggestsJVM(words...), mask: lookup.Masker(c.Env, c.Args),
	}
}

func (c *container) answer() Answer {
	s := c.subject()
	a := Answer{Container: c.Name}
	starts := c.starts()
	var last ending
	for i, start := range starts {
		if start.hasEnded {
			last = c.ending(s, starts, i)
			a.History = append(a.History, last.judge())
		}
	}
	child, hasLostChild := c.lostChild(s, starts)
	switch {
	case !c.Running && c.Error != "":
		a.Verdict = Verdict{
			Cause: StartFailed, Summary: fmt.Sprintf("The engine could not start %s: %s.", c.Name, s.mask(c.Error)),
			Evidence: []Evidence{c.evidence(time.Time{}, "its state has the exit code %d and that error", c.ExitCode)},
		}
	case hasLostChild:
		a.Verdict, a.Now = child, "It is still running."
		a.Log = containerLog{lines: c.lines}.tail(s.mask)
	case a.History != nil:
		a.Verdict, a.Now, a.Log = a.History[len(a.History)-1], c.describeNow(), last.log.tail(s.mask)
		a.isRoutine = a.Cause == Stopped || a.isPlainExit && last.code == 0 && c.Restarts == 0
	default:
		a.Verdict = c.neverEnded()
	}
	total := c.Restarts
	if c.Ended && !c.Restarting {
		total++
	}
	a.finish(total)
	a.Next, a.Unread = c.nextSteps(s, a.Verdict), c.unread(a.Verdict, starts)
	return a
}

func (c *container) evidence(at time.Time, format string, args ...any) Evidence {
	return Evidence{known(at), c.info.Host.Engine, fmt.Sprintf(format, args...)}
}

func (c *container) describeNow() string {
	switch {
	case c.isRemoved:
		return "It has been removed."
	case c.Running:
		return "It was started again" + atTime(c.StartedAt) + ", and is running."
	case c.Restarting:
		return "It is waiting for its next restart."
	}
	return ""
}

func (c *container) neverEnded() Verdict {
	all := start{events: c.events}
	switch {
	case c.Running:
		return Verdict{
			Cause: None, Summary: fmt.Sprintf("Nothing has ended %s, which was started%s.", c.Name,
				atTime(c.StartedAt)),
			Evidence: []Evidence{c.evidence(c.StartedAt, "it was started, and has not ended since")},
		}
	// podman 4 keeps no error, but it cleans up only after a start.
	case c.isPodmans() && len(all.eventsOf("cleanup")) > 0:
		at := all.eventsOf("cleanup")[0].At
		return Verdict{
			Cause: StartFailed, At: known(at),
			Summary:  fmt.Sprintf("The engine could not start %s%s, and has not kept the error.", c.Name, atTime(at)),
			Evidence: []Evidence{c.evidence(at, "it was cleaned up after a start, but has never run")},
		}
	case c.isPodmans() && len(all.eventsOf(events.ActionCreate)) == 0:
		return Verdict{
			Cause: Unknown, Possible: []Cause{StartFailed, None},
			Summary:  c.Name + " has never run, and the engine does not say whether anyone tried to start it.",
			Evidence: []Evidence{c.evidence(time.Time{}, "it has no time of start, and no error")},
		}
	}
	return Verdict{
		Cause: None, Summary: c.Name + " has been created, and nobody has started it.",
		Evidence: []Evidence{c.evidence(time.Time{}, "it has no time of start, and no error")},
	}
}

// ending gathers the evidence on the end of one of the container's starts.
func (c *container) ending(s *subject, starts []start, i int) ending {
	this := starts[i]
	isLatest := i == len(starts)-1
	e := ending{subject: s, startedAt: this.at, at: this.endedAt, code: this.code, limits: c.possibleLimits()}
	// An engine logs a line or an event a moment after the fact.
	until := e.at.Add(time.Second)
	if !isLatest && starts[i+1].at.Before(until) {
		until = starts[i+1].at
	}
	if c.logErr == nil && !c.logFrom.After(e.at.Add(-heapErrorAge)) {
		from := time.Time{}
		if i > 0 {
			from = starts[i-1].endedAt
		} else if !this.isFirst {
			from = this.at
		}
		e.log = containerLog{linesBetween(c.lines, from, until), true}
	}

	e.evidence = c.describeEvents(this)
	// Docker clears its flag at each start, and podman never does.
	hasFlag := c.OOMKilled && (isLatest && !c.isPodmans() || c.hasOneStart(starts))
	if this.hasEvents {
		e.request, e.mayBeAsked = c.requestIn(e, this, isLatest)
		for _, event := range this.eventsOf(events.ActionOOM) {
			e.oomAtEnd = e.at.Sub(event.At) < justBefore
			e.oomEarlier = !e.oomAtEnd
		}
		e.oomSometime = hasFlag && !e.oomAtEnd && !e.oomEarlier
	} else {
		e.oomSometime = hasFlag
		// A restart policy does not restart a container that someone has stopped or killed.
		if !c.Restarting {
			e.mayBeAsked = []Cause{Stopped, StopTimeout, Killed}
		}
	}
	// Without a report from the runtime, the kill may be of the one kind that it is not told of.
	if !e.oomAtEnd && !e.oomEarlier && !e.oomSometime && !slices.Contains(e.limits, NodeOOM) {
		e.limits = append(e.limits, NodeOOM)
	}
	if c.OOMKilled && isLatest {
		e.evidence = append(e.evidence, c.evidence(e.at, "its OOMKilled flag is set, which a child's kill does too"))
	}
	e.hidesOOM = c.isPodmans() && (c.isSaved || !c.info.ReportsOOMKills() || c.OOMKilled && !hasFlag)
	e.kills, e.mayBeOlder = c.killsIn(e, latestReport(starts, i), c.hasOneStart(starts) || hasFlag, e.oomAtEnd)
	var explained time.Time
	for j, earlier := range starts[:i] {
		if earlier.code == result.ExitKilled {
			explained = latestReport(starts, j)
		}
	}
	e.noOOM = c.kernel.rulesOutKill(e, "", explained)
	return e
}

// latestReport returns until when a kernel's report can be about one of the starts. A journal dates a line when it
// reads it, which on a busy machine is seconds after the end. Until the next start, there is no other process to kill.
func latestReport(starts []start, i int) time.Time {
	latest := starts[i].endedAt.Add(15 * time.Second)
	if i+1 < len(starts) {
		return earlierOf(latest, starts[i+1].at)
	}
	return latest
}

func laterOf(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func (c *container) hasOneStart(starts []start) bool { return len(starts) == 1 && starts[0].isFirst }

// killsIn returns the kernel's reports for one start. All starts of a container have the same cgroup, so it takes a
// time to tell them apart. A log may have no times, or those of another zone. Its reports then count only if the
// engine shows that the last is of this start, or that this start ended with an OOM event.
func (c *container) killsIn(e ending, until time.Time, hasLastKill, hasEvent bool) (kills []oomKill, mayBeOlder bool) {
	from := e.startedAt
	if from.IsZero() {
		from = e.at.Add(-justBefore)
	}
	all := c.kernel.kills[c.ID]
	for _, kill := range all {
		if isWithin(kill.at, from, until) {
			kills = append(kills, kill)
		}
	}
	if kills != nil || len(all) == 0 || !hasLastKill && !hasEvent {
		return kills, false
	}
	kills = slices.Clone(all)
	for i := range kills {
		kills[i].at = time.Time{}
	}
	if hasLastKill {
		return kills[len(kills)-1:], false
	}
	return kills, true
}

// possibleLimits returns the causes that an OOM event can have.
func (c *container) possibleLimits() []Cause {
	var possible []Cause
	if c.Memory > 0 || c.isRemoved {
		possible = append(possible, MemoryLimit)
	}
	if c.CgroupParent != "" || c.Memory <= 0 {
		possible = append(possible, ParentLimit)
	}
	// On cgroup v1, the kernel tells a runtime only of an OOM at a cgroup's limit.
	if c.info.Host.Cgroup != cgroup.V1 || c.isPodmans() {
		possible = append(possible, NodeOOM)
	}
	return possible
}

// lostChild returns the verdict on a running container in which the kernel has killed a process.
func (c *container) lostChild(s *subject, starts []start) (Verdict, bool) {
	if !c.Running || c.liveKills == metric.Num(0) {
		return Verdict{}, false
	}
	var evidence []Evidence
	var at time.Time
	// Under a parent's limit, or with the OOM killer off, there can be an event without a kill in this container.
	if c.CgroupParent == "" && !c.OOMKillDisable {
		for _, event := range starts[len(starts)-1].eventsOf(events.ActionOOM) {
			at, evidence = event.At, []Evidence{c.evidence(event.At, "an OOM event")}
		}
		if c.OOMKilled && (!c.isPodmans() || c.hasOneStart(starts)) {
			evidence = append(evidence, c.evidence(at, "its OOMKilled flag is set"))
		}
	}
	if count := int(c.liveKills.Float()); count > 0 {
		evidence = append(evidence, Evidence{nil, "cgroup", "it counts " + render.Plural(count, "OOM kill")})
	}
	hasLastKill := evidence != nil || c.FinishedAt.IsZero()
	kills, _ := c.killsIn(ending{startedAt: c.StartedAt}, c.StartedAt.AddDate(100, 0, 0), hasLastKill, false)
	for _, kill := range kills[max(len(kills)-3, 0):] {
		at, evidence = laterOf(at, kill.at), append(evidence, kill.evidence(c.ID))
	}
	v := s.childKilled(kills, c.possibleLimits(), at)
	v.Evidence = evidence
	return v, evidence != nil
}
