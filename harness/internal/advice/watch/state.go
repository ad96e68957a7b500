package watch

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/finding"
	"github.com/cgrouplab/cgrouplab/harness/internal/advice/why"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// clause returns one of why's sentences as a finding's evidence.
func clause(v why.Verdict) string { return strings.TrimSuffix(v.Summary, ".") }

func (t *Target) lastEnd() why.Verdict {
	if len(t.ends) == 0 {
		return t.answer.Verdict
	}
	return t.ends[len(t.ends)-1]
}

// oomFinding returns the finding for an end that was an OOM kill.
func (t *Target) oomFinding(end why.Verdict, text string) finding.Finding {
	f := finding.OOMKilled.New("%s", text).WithEvidence("%s", clause(end))
	switch end.Cause {
	case why.ParentLimit:
		return f.WithFix("raise the memory limit of its pod or its parent cgroup")
	case why.NodeOOM:
		return f.WithFix("make the containers on its machine fit that machine's memory")
	}
	return f.WithFix("%s", window{inPod: t.inPod}.raiseMemory(t.engineLimit()))
}

// earlierEnds returns the findings for a container that has been restarted.
func (t *Target) earlierEnds() []finding.Finding {
	earlier := t.ends
	if !t.Running && earlier != nil {
		earlier = earlier[:len(earlier)-1]
	}
	var found []finding.Finding
	kills := slices.DeleteFunc(slices.Clone(earlier), func(end why.Verdict) bool { return !end.IsOOMKill() })
	if len(kills) > 0 && (t.Running || !t.lastEnd().IsOOMKill()) {
		found = one(t.oomFinding(kills[len(kills)-1], "the kernel has OOM-killed it, and it was started again"))
		if len(t.ends) > 1 {
			found[0].Evidence += fmt.Sprintf(". Of its %d known ends, an OOM kill caused %d", len(t.ends), len(kills))
		}
	}
	if t.Restarts == 0 {
		return found
	}
	f := finding.Restarts.New("it has been restarted, and the kernel's counters cover only its latest start").
		WithEvidence("its restart count is %d", t.Restarts)
	if end := t.lastEnd(); found == nil && t.Running && !t.restarted && end.Summary != "" {
		f.Evidence += ". " + clause(end)
	}
	return append(found, f)
}

func (t *Target) engineLimit() metric.Bound {
	if t.Memory <= 0 {
		return metric.Bound{Value: metric.Unlimited}
	}
	return metric.Bound{Value: metric.Num(t.Memory)}
}

// stateFindings returns a finding for a container that was paused, or whose cgroup did not last through the window.
func (t *Target) stateFindings() []finding.Finding {
	const lost = "its counters and its peak were lost with its cgroup"
	end := t.lastEnd()
	withEnd := func(f finding.Finding) []finding.Finding {
		if end.Summary == "" {
			return one(f.WithEvidence(lost))
		}
		return one(f.WithEvidence("%s %s", end.Summary, strings.TrimSuffix(finding.Sentence(lost), ".")))
	}
	switch {
	case !t.Running && end.IsOOMKill():
		f := t.oomFinding(end, "it has ended, because the kernel OOM-killed it")
		if count := len(t.endsInWindow()); count > 1 {
			f.Evidence += ". It ended " + render.Plural(count, "time") + " in the window"
		}
		return one(f)
	case t.removed:
		return withEnd(finding.Ended.New("it was removed during the window"))
	case t.restarted && t.Running && (t.ends == nil || end.IsOOMKill()):
		return one(finding.Restarted.New("it was started during the window").
			WithEvidence("its counters do not cover the whole window"))
	case t.restarted && t.Running:
		return withEnd(finding.Restarted.New("it was started again during the window"))
	case t.Paused:
		return one(finding.Paused.New("it is paused").WithEvidence("its processes are frozen"))
	case t.Running && t.frozen > 0:
		return one(finding.Paused.New("it was paused for a part of the window").
			WithEvidence("its processes were frozen in %d of %d samples", t.frozen, t.count))
	case t.Running && t.unreadable != "":
		return one(finding.NotChecked.New("its cgroup cannot be read: %s", t.unreadable))
	case t.Running:
		return nil
	case !t.Ended:
		return one(finding.NotStarted.New("it has not been started").
			WithEvidence("%s", cmp.Or(clause(end), "it has no cgroup")))
	}
	return withEnd(finding.Ended.New("it has ended"))
}

// outcome returns how a container ended, or "" if that is not known. It does not go by the OOM flag alone, which can
// be left over from a child's kill.
func (t *Target) outcome() string {
	switch end := t.answer.Verdict; {
	case end.IsOOMKill():
		return metric.OutcomeOOMKilled
	case t.ExitCode == result.ExitKilled && (end.Cause == why.Killed || end.Cause == why.StopTimeout):
		return metric.OutcomeKilled
	case end.Cause == why.ChildOOM:
		return metric.OutcomeChildOOMKilled
	}
	exit := result.Exit{Code: t.ExitCode}
	if t.reportsOOMKills || t.inPod && t.answer.Cause == why.Exited {
		exit.OOMKills = metric.Num(0)
		if t.OOMKilled {
			exit.OOMKills = metric.Num(1)
		}
	}
	return exit.Outcome()
}
