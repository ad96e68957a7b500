package watch

import (
	"fmt"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/finding"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// An ending is what the engine's events show of how a container last ended with SIGKILL.
type ending uint8

const (
	notKnown ending = iota
	oomKilled
	killedBySomeone
)

// lastEnding does not go by the OOM flag alone. Docker sets that for any OOM event, such as a child's, and podman never
// clears it.
func (t *Target) lastEnding() ending {
	if t.ExitCode != result.ExitKilled || len(t.ends) == 0 {
		return notKnown
	}
	switch last := t.ends[len(t.ends)-1]; {
	case last.WasKilled:
		return killedBySomeone
	case last.HadOOM || t.engine.Name() == engine.Podman && t.OOMKilled && t.engine.Info.ReportsOOMKills():
		return oomKilled
	}
	return notKnown
}

// earlierEnds returns a finding for a container that has been restarted, which names its OOM kills if the engine can.
func (t *Target) earlierEnds() []finding.Finding {
	if t.Restarts == 0 && !t.restarted {
		return nil
	}
	kills, sigkills := 0, 0
	for _, end := range t.ends {
		if end.ExitCode == fmt.Sprint(result.ExitKilled) && !end.WasKilled {
			sigkills++
			if end.HadOOM {
				kills++
			}
		}
	}
	var found []finding.Finding
	if kills > 0 {
		found = one(finding.OOMKilled.New("the kernel has OOM-killed it, and the engine has started it again").
			WithEvidence("the engine has events for %s, and an OOM kill caused %d of them",
				render.Plural(len(t.ends), "end"), kills).
			WithFix("%s", raiseMemory(t.engineLimit())))
	}
	if t.Restarts == 0 {
		return found
	}
	f := finding.Restarts.New("the engine has restarted it, and the kernel's counters cover only its latest start").
		WithEvidence("its restart count is %d", t.Restarts)
	if sigkills > kills {
		f.Evidence += fmt.Sprintf(", and it ended with code 137 in %s that may have been OOM kills",
			render.Plural(sigkills-kills, "case"))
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
	var f finding.Finding
	switch {
	case t.removed:
		f = finding.Ended.New("it was removed during the window, so the engine knows nothing more of it")
	case t.restarted:
		f = finding.Restarted.New("it was started again during the window")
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
		return one(finding.NotStarted.New("it has not been started").WithEvidence("it has no cgroup"))
	default:
		f = t.describeEnd()
	}
	return one(f.WithEvidence("its counters and its peak were lost with its cgroup"))
}

func (t *Target) describeEnd() finding.Finding {
	switch ending := t.lastEnding(); {
	case ending == oomKilled:
		return finding.OOMKilled.New("it has ended, because the kernel OOM-killed it").
			WithFix("%s", raiseMemory(t.engineLimit()))
	case ending == killedBySomeone && t.OOMKilled:
		return finding.Ended.New("it was killed through the engine, and the engine's OOM flag is from an earlier kill")
	case ending == killedBySomeone:
		return finding.Ended.New("it was killed through the engine")
	case t.OOMKilled && t.ExitCode == result.ExitKilled:
		return finding.Ended.New("it has ended, and the kernel OOM-killed a process in it at some time, but the " +
			"engine's events do not show whether that was what ended it")
	case t.OOMKilled:
		return finding.Ended.New("it has ended, and the engine says that the kernel OOM-killed a process in it")
	case t.ExitCode != result.ExitKilled:
		return finding.Ended.New("it has ended")
	case !t.engine.Info.ReportsOOMKills():
		return finding.Ended.New("it has ended, and this version of podman cannot say whether an OOM kill was the " +
			"cause")
	}
	return finding.Ended.New("it has ended, and the engine saw no OOM kill, though engines sometimes miss one")
}

// outcome returns how a container ended, or "" if that is not known.
func (t *Target) outcome() string {
	switch t.lastEnding() {
	case oomKilled:
		return metric.OutcomeOOMKilled
	case killedBySomeone:
		return metric.OutcomeKilled
	}
	exit := result.Exit{Code: t.ExitCode}
	if t.engine.Info.ReportsOOMKills() {
		exit.OOMKills = metric.Num(0)
		if t.OOMKilled {
			exit.OOMKills = metric.Num(1)
		}
	}
	return exit.Outcome()
}
