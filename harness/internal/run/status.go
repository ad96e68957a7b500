package run

import (
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent"
	"github.com/cgrouplab/cgrouplab/harness/internal/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// A life is what is known of how one start of a container began and ended.
type life struct {
	refusal string
	started bool
	// stopped says that a step asked the container to stop, or saw it refused.
	stopped bool
	// The harness killed it from outside, at its deadline or in a stop.
	overdue, forced bool
	inspected       bool // state is the engine's word
	blind           bool // there may have been an OOM kill that nobody could tell of
	exit            *exit
	state           engine.State
	endedAt         time.Duration
}

// An exit is the workload's end as the agent saw it.
type exit struct {
	status agent.Status
	cause  string
}

func (l life) ended() bool { return l.refusal != "" || l.state.Ended || l.exit != nil }

// fill adds the life's observations to the kernel's.
func (l life) fill(values metric.Values, ending result.Ending) {
	if l.refusal != "" {
		clear(values)
		values["refusal"] = metric.Str(l.refusal)
	}
	values["running"] = metric.Bool(l.started && !l.ended())
	// Between the workload's end and the container's, what the engine said is out of date.
	if l.refusal == "" && l.inspected && (l.exit == nil || l.state.Ended) {
		values["engine_oom_killed"], values["engine_memory_max"] = metric.Bool(l.state.OOMKilled), metric.Unlimited
		if l.state.Memory > 0 {
			values["engine_memory_max"] = metric.Num(l.state.Memory)
		}
	}
	if values["running"].True() {
		values["outcome"] = metric.Str(metric.OutcomeRunning)
	}
	if ending.Outcome != "" {
		values["outcome"] = metric.Str(ending.Outcome)
	}
	if !ending.ExitCode.IsZero() {
		values["exit_code"] = ending.ExitCode
	}
	if l.refusal == "" && l.exit != nil {
		values["signal"] = metric.Num(l.exit.status.Signal())
	}
}

// ending returns how the container ended, or the zero Ending if it has not.
func (l life) ending(g *gauge, watched bool) result.Ending {
	switch {
	case !l.ended():
		return result.Ending{}
	case l.refusal != "":
		return result.Ending{Outcome: metric.OutcomeRefused, Refusal: l.refusal, At: l.endedAt, Intended: l.stopped}
	}
	evidence := l.exitByEngine(g, watched)
	if l.exit != nil {
		evidence = l.exit.evidence(g)
	}
	outcome := evidence.Outcome()
	byOOMKiller := outcome == metric.OutcomeOOMKilled || outcome == metric.OutcomeChildOOMKilled
	return result.Ending{Outcome: outcome, ExitCode: metric.Num(evidence.Code), At: l.endedAt, Intended: l.stopped && !byOOMKiller}
}

// evidence uses the wait status and the kernel's count of kills, and ignores the engine's OOM flag.
func (e exit) evidence(g *gauge) result.Exit {
	return result.Exit{
		Code: e.status.ExitCode(), Signal: metric.Num(e.status.Signal()),
		OOMKills: g.values(true)["oom_kills"], OOMVictim: metric.Bool(g.fatalKill()),
		TimedOut: e.cause == agent.CauseTimeout, Forced: e.cause == agent.CauseForced,
	}
}

// exitByEngine is for an end that no agent reported, because there was none or it was killed too. The engine's
// OOM flag does not say which process was the victim.
func (l life) exitByEngine(g *gauge, watched bool) result.Exit {
	evidence := result.Exit{Code: l.state.ExitCode, TimedOut: l.overdue, Forced: l.forced}
	switch {
	case l.state.OOMKilled && g.survived > 0:
		evidence.OOMKills = metric.Num(1) // the flag may be from the kill that the workload outlived
	case l.state.OOMKilled:
		evidence.OOMKills, evidence.OOMVictim = metric.Num(1), metric.Bool(true)
	case !watched && !l.blind:
		evidence.OOMKills = metric.Num(0)
	}
	return evidence
}
