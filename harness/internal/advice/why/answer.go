// Package why says who ended a container or a pod, from the evidence that is left. It changes nothing.
//
//  1. The evidence is gathered from an engine (engine.go), a cluster (cluster.go) or saved files (saved.go), and from
//     the kernel's log (kernel.go).
//  2. container.go and pod.go turn it into one ending for each time that a container ended.
//  3. ending.go judges each ending. It names a cause only if the evidence leaves no other.
//  4. next.go adds what to do about it, and write.go prints the answers.
package why

import (
	"slices"
	"time"
)

// A Cause is what ended a container, or keeps it from starting.
type Cause string

// The causes.
const (
	MemoryLimit   Cause = "memory-limit"
	ChildOOM      Cause = "child-oom"
	ParentLimit   Cause = "parent-limit"
	NodeOOM       Cause = "node-oom"
	HeapExhausted Cause = "heap-exhausted"
	NodePressure  Cause = "node-pressure"
	StorageLimit  Cause = "storage-limit"
	APIEviction   Cause = "api-eviction"
	Preempted     Cause = "preempted"
	Taint         Cause = "taint"
	LivenessProbe Cause = "liveness-probe"
	StartupProbe  Cause = "startup-probe"
	StopTimeout   Cause = "stop-timeout"
	Stopped       Cause = "stopped"
	Killed        Cause = "killed"
	Exited        Cause = "exited"
	StartFailed   Cause = "start-failed"
	Unschedulable Cause = "unschedulable"
	None          Cause = "none"
	Unknown       Cause = "unknown"
)

// causes lists the causes in the order in which they are shown, each with its meaning.
var causes = []struct {
	Cause
	meaning string
}{
	{MemoryLimit, "an OOM kill at its own memory limit"},
	{ChildOOM, "an OOM kill of one of its processes, which it outlived"},
	{ParentLimit, "an OOM kill at the memory limit of its pod or its parent cgroup"},
	{NodeOOM, "an OOM kill because the machine ran out of memory"},
	{HeapExhausted, "its runtime ran out of heap"},
	{NodePressure, "an eviction because its node was short of a resource"},
	{StorageLimit, "an eviction at its own limit on local storage"},
	{APIEviction, "an eviction through the API, as by a drain"},
	{Preempted, "preemption by a pod of higher priority"},
	{Taint, "deletion because of a taint on its node"},
	{LivenessProbe, "a failed liveness probe"},
	{StartupProbe, "a failed startup probe"},
	{StopTimeout, "SIGKILL after it was asked to stop and did not"},
	{Stopped, "a request to stop, which it followed"},
	{Killed, "a signal that someone sent"},
	{Exited, "an exit or a crash of the program itself"},
	{StartFailed, "a failure to start"},
	{Unschedulable, "no node fits it"},
	{Unknown, "the evidence leaves several causes"},
	{None, "nothing has ended it"},
}

func (c Cause) meaning() string {
	for _, row := range causes {
		if row.Cause == c {
			return row.meaning
		}
	}
	return ""
}

// inOrder returns some causes once each, in the order of the table.
func inOrder(some []Cause) []Cause {
	var ordered []Cause
	for _, row := range causes {
		if slices.Contains(some, row.Cause) {
			ordered = append(ordered, row.Cause)
		}
	}
	return ordered
}

// A Verdict is the cause of one end.
type Verdict struct {
	Cause Cause `json:"cause"`
	// At is nil if the time is not known, or if nothing has happened.
	At *time.Time `json:"at"`
	// Summary is the answer in one sentence.
	Summary string `json:"summary"`
	// Possible holds the causes that remain, if the Cause is Unknown.
	Possible []Cause    `json:"possible,omitempty"`
	ExitCode *int       `json:"exit_code,omitempty"`
	Evidence []Evidence `json:"evidence"`

	// limit is the memory limit that the kernel reported, or 0.
	limit int64
	// resource is what a node was short of.
	resource string
	// isPlainExit says that the program exited, and that nothing points to another cause, even if one remains.
	isPlainExit bool
}

// IsOOMKill reports whether the kernel's OOM killer ended the container, at whichever limit.
func (v Verdict) IsOOMKill() bool {
	isOther := func(c Cause) bool { return c != MemoryLimit && c != ParentLimit && c != NodeOOM }
	return !isOther(v.Cause) || len(v.Possible) > 0 && !slices.ContainsFunc(v.Possible, isOther)
}

// Evidence is one thing that a source says.
type Evidence struct {
	At     *time.Time `json:"at"`
	Source string     `json:"source"`
	Text   string     `json:"text"`
}

// An Answer is what is known of one container. Its Verdict is that of the latest end.
type Answer struct {
	// Container is POD/CONTAINER for a container of a pod, and only the pod if that no longer exists.
	Container string `json:"container"`
	Namespace string `json:"namespace,omitempty"`
	Pod       string `json:"pod,omitempty"`
	Verdict
	// Now says what has become of it since.
	Now string `json:"now,omitempty"`
	// Ends counts the ends by cause, if there were several.
	Ends map[Cause]int `json:"ends,omitempty"`
	Log  []string      `json:"log,omitempty"`
	Next []Step        `json:"next,omitempty"`
	// Unread holds the evidence that was not read, and how to get it.
	Unread []Step `json:"unread,omitempty"`

	// History holds each end whose time is known, the latest last.
	History []Verdict `json:"-"`
	// isRoutine marks an end that a list of what died leaves out, such as that of a job which completed.
	isRoutine bool
}

// A Step is a sentence, and a command to paste if there is one.
type Step struct {
	Text    string `json:"text"`
	Command string `json:"command,omitempty"`
}

// finish puts the evidence in order of time, and counts the ends. Of total ends, those outside the history are unknown.
func (a *Answer) finish(total int) {
	a.Evidence = append([]Evidence{}, a.Evidence...)
	slices.SortStableFunc(a.Evidence, func(x, y Evidence) int { return timeOf(x.At).Compare(timeOf(y.At)) })
	if max(total, len(a.History)) < 2 {
		return
	}
	a.Ends = map[Cause]int{}
	for _, v := range a.History {
		a.Ends[v.Cause]++
	}
	if total > len(a.History) {
		a.Ends[Unknown] += total - len(a.History)
	}
}

// known returns a time in UTC, or nil for one that was never set. A runtime gives 1970 for that.
func known(at time.Time) *time.Time {
	if at.Unix() <= 0 {
		return nil
	}
	return new(at.UTC())
}

func timeOf(at *time.Time) time.Time {
	if at == nil {
		return time.Time{}
	}
	return *at
}

// atTime returns the words for a time, with a space before them, or "" if it is not known.
func atTime(at time.Time) string {
	if known(at) == nil {
		return ""
	}
	return " at " + at.UTC().Format(time.DateTime) + " UTC"
}

// isWithin reports whether a time lies between two others, or on one of them.
func isWithin(at, from, to time.Time) bool { return !at.Before(from) && !at.After(to) }
