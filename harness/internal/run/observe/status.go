package observe

import (
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// status is what is known of how one start of a container began and ended.
type status struct {
	started bool
	// refusal is the engine's or the kernel's message, if it rejected a limit.
	refusal string
	// exit is the workload's exit as the agent reported it, or nil.
	exit *agentExit
	// engine is the state that the engine last reported. It is valid only if inspected is set.
	engine    EngineState
	inspected bool
	endedAt   time.Duration

	// These are set by the Observer's Mark methods.
	intended, timedOut, forced, oomUnknown bool
}

type agentExit struct {
	status agent.Status
	cause  string
}

func (s status) ended() bool   { return s.refusal != "" || s.engine.Ended || s.exit != nil }
func (s status) running() bool { return s.started && !s.ended() }

// fill adds the metrics of the container's start and end to values. A refused container has no others.
func (s status) fill(values metric.Values, ending result.Ending) {
	if s.refusal != "" {
		clear(values)
		values[metric.Refusal] = metric.Str(s.refusal)
	}
	values[metric.Running] = metric.Bool(s.running())
	if s.running() {
		values[metric.Outcome] = metric.Str(metric.OutcomeRunning)
	}
	if ending.Outcome != "" {
		values[metric.Outcome] = metric.Str(ending.Outcome)
	}
	if !ending.ExitCode.IsZero() {
		values[metric.ExitCode] = ending.ExitCode
	}
	if s.refusal != "" {
		return
	}
	if s.exit != nil {
		values[metric.Signal] = metric.Num(s.exit.status.Signal())
	}
	// Between the workload's end and the container's, what the engine last said is out of date.
	if s.inspected && (s.exit == nil || s.engine.Ended) {
		values[metric.EngineOOMKilled] = metric.Bool(s.engine.OOMKilled)
		values[metric.EngineMemoryMax] = metric.Unlimited
		if s.engine.Memory > 0 {
			values[metric.EngineMemoryMax] = metric.Num(s.engine.Memory)
		}
	}
}

// ending returns how the container ended, or the zero Ending if it has not.
func (s status) ending(stats *cgroupStats, hasAgent bool) result.Ending {
	if !s.ended() {
		return result.Ending{}
	}
	if s.refusal != "" {
		return result.Ending{Outcome: metric.OutcomeRefused, Refusal: s.refusal, At: s.endedAt, Intended: s.intended}
	}
	exit := s.exitFromEngine(stats, hasAgent)
	if s.exit != nil {
		exit = s.exitFromAgent(stats)
	}
	outcome := exit.Outcome()
	// An OOM kill is never intended, even if it happens during a stop step.
	oomKill := outcome == metric.OutcomeOOMKilled || outcome == metric.OutcomeChildOOMKilled
	return result.Ending{
		Outcome: outcome, ExitCode: metric.Num(exit.Code), At: s.endedAt, Intended: s.intended && !oomKill,
	}
}

// exitFromAgent uses the wait status and the kernel's count of kills. It ignores the engine's OOM flag.
func (s status) exitFromAgent(stats *cgroupStats) result.Exit {
	return result.Exit{
		Code:      s.exit.status.ExitCode(),
		Signal:    metric.Num(s.exit.status.Signal()),
		OOMKills:  stats.values(true)[metric.OOMKills],
		OOMVictim: metric.Bool(stats.lastKillWasFatal()),
		TimedOut:  s.exit.cause == agent.CauseTimeout,
		Forced:    s.exit.cause == agent.CauseForced,
	}
}

// exitFromEngine is for an end that no agent reported, because there was none or it was killed too. The engine's OOM
// flag does not say which process was the victim.
func (s status) exitFromEngine(stats *cgroupStats, hasAgent bool) result.Exit {
	exit := result.Exit{Code: s.engine.ExitCode, TimedOut: s.timedOut, Forced: s.forced}
	switch {
	case s.engine.OOMKilled && stats.killsSurvived > 0:
		exit.OOMKills = metric.Num(1) // the flag may be from a kill that the workload outlived
	case s.engine.OOMKilled:
		exit.OOMKills, exit.OOMVictim = metric.Num(1), metric.Bool(true)
	case !hasAgent && !s.oomUnknown:
		exit.OOMKills = metric.Num(0)
	}
	return exit
}
