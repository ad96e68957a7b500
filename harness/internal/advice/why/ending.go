package why

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// A subject is the container that an answer is about.
type subject struct {
	// name is how a sentence names it, and id is how the kernel does.
	name, id string
	// limit is its own memory limit, or 0.
	limit int64
	// podUID is set for a container of a pod. sharesLimit says that the pod's cgroup only repeats the container's
	// limit.
	podUID      string
	sharesLimit bool
	isJVM       bool
	mask        func(string) string
}

// noCode stands for an exit code that is not known.
const noCode = -1

// An ending is the evidence on one end of a container.
type ending struct {
	*subject
	startedAt, at time.Time
	code          int
	log           containerLog
	evidence      []Evidence

	// kills holds the kernel's reports for this start. mayBeOlder says that they may belong to another start.
	kills      []oomKill
	mayBeOlder bool
	// oomAtEnd says that the runtime reported an OOM kill with this end, and oomEarlier that it did so well before.
	// oomSometime is for a report without a time.
	oomAtEnd, oomEarlier, oomSometime bool
	// hidesOOM says that the runtime may not have reported one, and noOOM that the kernel's log shows there was none.
	hidesOOM, noOOM bool
	// limits holds the causes that an OOM kill could have, if the kernel's report is missing.
	limits []Cause

	// request is set if someone is known to have stopped or killed it. Otherwise, mayBeAsked holds the causes that
	// missing events leave open.
	request    *Verdict
	mayBeAsked []Cause
}

// justBefore is how long a container may take to end after the event that ends it.
const justBefore = 5 * time.Second

// judge returns the cause, with the evidence.
func (e ending) judge() Verdict {
	v := e.decide()
	v.At, v.Evidence = known(e.at), slices.Concat(v.Evidence, e.evidence)
	if e.code != noCode {
		v.ExitCode = &e.code
	}
	for _, kill := range e.kills[max(len(e.kills)-3, 0):] {
		v.Evidence = append(v.Evidence, kill.evidence(e.id))
	}
	if line, found := e.log.lastHeapError(); found {
		v.Evidence = append(v.Evidence, Evidence{known(line.at), "log", render.Truncate(e.mask(line.text), shownWidth)})
	}
	return v
}

func (e ending) decide() Verdict {
	isSIGKILL := e.code == result.ExitKilled
	switch kill, hasKill := e.lastKill(); {
	case hasKill && !e.mayBeOlder && kill.endedContainer(e.id) && (isSIGKILL || e.code == noCode):
		return e.oomKilled([]Cause{e.causeOf(kill)})
	case e.request != nil:
		return *e.request
	case e.code == noCode:
		return e.unknown(slices.Concat([]Cause{Exited, Killed}, e.mayBeAsked, e.possibleLimits()))
	case isSIGKILL:
		return e.decideSIGKILL()
	}
	return e.decideExit()
}

func (e ending) lastKill() (oomKill, bool) {
	if len(e.kills) == 0 {
		return oomKill{}, false
	}
	return e.kills[len(e.kills)-1], true
}

// hasOOMAtEnd reports whether the runtime or the kernel puts an OOM kill just before the end.
func (e ending) hasOOMAtEnd() bool {
	kill, found := e.lastKill()
	isNear := found && !e.mayBeOlder && !kill.at.IsZero() && e.at.Sub(kill.at) < justBefore
	return e.oomAtEnd || isNear || e.hasOOMSometime() && e.at.Sub(e.startedAt) < justBefore
}

// hasOOMSometime reports whether there was an OOM kill in this start, at a time that is not known.
func (e ending) hasOOMSometime() bool {
	if kill, found := e.lastKill(); found && !e.mayBeOlder {
		return kill.at.IsZero() && !e.oomEarlier
	}
	return e.oomSometime
}

// possibleLimits returns the causes that an OOM kill in this start can have.
func (e ending) possibleLimits() []Cause {
	kill, found := e.lastKill()
	switch {
	case e.noOOM && !e.hasOOMAtEnd() && !e.oomSometime:
		return nil
	case !found:
		return e.limits
	case !e.mayBeOlder:
		return []Cause{e.causeOf(kill)}
	}
	var all []Cause
	for _, kill := range e.kills {
		all = append(all, e.causeOf(kill))
	}
	return inOrder(all)
}

// causeOf says whose limit the kernel's report names.
func (s *subject) causeOf(kill oomKill) Cause {
	switch isPods := isCgroupOf(kill.limitOf, s.podUID); {
	case slices.Contains(idsIn(kill.limitOf), s.id), isPods && s.sharesLimit:
		return MemoryLimit
	case kill.limitOf == "" || s.podUID != "" && !isPods && strings.Contains(kill.limitOf, "kubepods"):
		return NodeOOM // kubepods holds all of a node's pods
	}
	return ParentLimit
}

// decideSIGKILL judges exit code 137, which a program can also choose, or pass on from a child.
func (e ending) decideSIGKILL() Verdict {
	if !e.hasOOMAtEnd() {
		return e.unknown(slices.Concat([]Cause{Exited, Killed}, e.mayBeAsked, e.possibleLimits()))
	}
	if len(e.mayBeAsked) > 0 {
		return e.unknown(slices.Concat(e.possibleLimits(), e.mayBeAsked))
	}
	return e.oomKilled(e.possibleLimits())
}

// heapErrorAge is how long a runtime may take to exit after it has said that its heap is full.
const heapErrorAge = 10 * time.Second

// The exit codes of signals: those that someone sends to end a program, and those of a crash. As a container's first
// process, Node ends with any of the last kind when its heap is full.
var (
	sentSignals  = map[int]string{129: "SIGHUP", 130: "SIGINT", 131: "SIGQUIT", 143: "SIGTERM"}
	crashSignals = map[int]string{
		132: "SIGILL", 133: "SIGTRAP", 134: "SIGABRT", 135: "SIGBUS", 136: "SIGFPE", 139: "SIGSEGV",
	}
)

// decideExit judges any other exit code.
func (e ending) decideExit() Verdict {
	line, hasHeapError := e.log.lastHeapError()
	isFailure := e.code != 0 && sentSignals[e.code] == ""
	hadOOM := e.hasOOMSometime() || e.oomEarlier || len(e.kills) > 0 && !e.mayBeOlder
	switch {
	case isFailure && hasHeapError && e.at.Sub(line.at) < heapErrorAge:
		return e.verdict(HeapExhausted, "The runtime of %s ran out of heap, and ended%s with code %d.", e.code)
	case isFailure && e.log.isExecError():
		return e.verdict(StartFailed, "The runtime could not run the program of %s%s: %s.", e.mask(e.log.lines[0].text))
	}

	// A child's OOM kill is the cause if the exit followed it, or if there is no failure besides.
	possible, mayBeHidden := []Cause{Exited}, false
	switch {
	case e.hasOOMAtEnd() || hadOOM && e.code == 0:
		possible = []Cause{ChildOOM}
	// A runtime can lose an OOM event that comes just before an exit, and the log then shows what it has missed.
	case e.hasOOMSometime() || e.log.mentionsAKill() && !e.noOOM && !hadOOM:
		possible = append(possible, ChildOOM)
	case e.hidesOOM && !e.noOOM && !hadOOM:
		possible, mayBeHidden = append(possible, ChildOOM), true
	}
	for _, cause := range e.mayBeAsked {
		if cause != StopTimeout {
			possible = append(possible, cause)
		}
	}
	if sentSignals[e.code] != "" {
		possible = append(possible, Killed)
	}
	if !e.log.isRead && (e.isJVM && (e.code == 1 || e.code == 3) || slices.Contains([]int{133, 134, 139}, e.code)) {
		possible = append(possible, HeapExhausted)
	}
	exit := fmt.Sprintf("%s exited%s with code %d", e.name, atTime(e.at), e.code)
	byItself := fmt.Sprintf("%s exited by itself%s with code %d", e.name, atTime(e.at), e.code)
	if signal := crashSignals[e.code]; signal != "" {
		exit = fmt.Sprintf("%s crashed%s with code %d, which stands for %s", e.name, atTime(e.at), e.code, signal)
		byItself = exit
	}
	switch {
	case mayBeHidden && len(possible) == 2:
		return Verdict{
			Cause: Unknown, Possible: inOrder(possible), isPlainExit: true,
			Summary: exit + ", and only the kernel's log can show whether one of its processes had just been " +
				"OOM-killed.",
		}
	case len(possible) > 1:
		return e.unknown(possible)
	case possible[0] == ChildOOM:
		v := e.childKilled(e.kills, e.limits, time.Time{})
		v.Summary = strings.TrimSuffix(v.Summary, ".") + ", and " + exit + "."
		return v
	case hadOOM:
		const earlier = ", some time after the kernel had OOM-killed one of its processes."
		return Verdict{Cause: Exited, Summary: exit + earlier}
	}
	return Verdict{Cause: Exited, Summary: byItself + ".", isPlainExit: true}
}

// verdict returns a Verdict whose sentence takes the container's name, the time, and then any other arguments.
func (e ending) verdict(cause Cause, format string, args ...any) Verdict {
	return Verdict{Cause: cause, Summary: fmt.Sprintf(format, append([]any{e.name, atTime(e.at)}, args...)...)}
}

func (e ending) unknown(possible []Cause) Verdict {
	v := e.verdict(Unknown, "The evidence does not show what ended %s%s.")
	if e.code != noCode {
		v = e.verdict(Unknown, "The evidence does not show what ended %s%s, with exit code %d.", e.code)
	}
	v.Possible = inOrder(possible)
	return v
}

// oomKilled returns the verdict on an OOM kill that can have some causes.
func (e ending) oomKilled(possible []Cause) Verdict {
	kill, _ := e.lastKill()
	if len(possible) == 1 {
		v := e.verdict(possible[0], "The kernel OOM-killed %s%s, %s.", e.describeLimit(possible[0], kill))
		v.limit = kill.limit
		return v
	}
	var choices []string
	for _, cause := range inOrder(possible) {
		choices = append(choices, e.describeLimit(cause, oomKill{}))
	}
	v := e.verdict(Unknown, "The kernel OOM-killed %s%s, but the evidence does not show whether %s.",
		strings.Join(choices, " or "))
	v.Possible = inOrder(possible)
	return v
}

// childKilled returns the verdict on an OOM kill that the container outlived.
func (s *subject) childKilled(kills []oomKill, limits []Cause, at time.Time) Verdict {
	victim, limit := "a process", ""
	v := Verdict{Cause: ChildOOM, At: known(at)}
	if len(kills) > 0 {
		kill := kills[len(kills)-1]
		victim, limit, v.limit = "the process "+kill.process, ", "+s.describeLimit(s.causeOf(kill), kill), kill.limit
	} else if len(limits) == 1 {
		limit = ", " + s.describeLimit(limits[0], oomKill{})
	}
	v.Summary = fmt.Sprintf("The kernel OOM-killed %s in %s%s%s.", victim, s.name, atTime(at), limit)
	return v
}

func (s *subject) describeLimit(cause Cause, kill oomKill) string {
	of := func(bytes int64) string {
		if bytes <= 0 {
			return ""
		}
		return " of " + render.Size(bytes)
	}
	switch {
	case cause == MemoryLimit && kill.limit > 0:
		return "at its own memory limit" + of(kill.limit)
	case cause == MemoryLimit:
		return "at its own memory limit" + of(s.limit)
	case cause == ParentLimit && s.podUID != "":
		return "at its pod's memory limit" + of(kill.limit)
	case cause == ParentLimit:
		return "at its parent cgroup's memory limit" + of(kill.limit)
	case s.podUID != "":
		return "because its node ran out of memory"
	}
	return "because the machine ran out of memory"
}
