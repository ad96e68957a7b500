package check

import (
	"maps"
	"slices"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// endObservations are the observations that say whether or how a container, or its pod, has ended.
var endObservations = []string{
	metric.Running, metric.Outcome, metric.ExitCode, metric.Signal, metric.Refusal,
	metric.PodPhase, metric.PodReason, metric.Restarts, metric.Waiting, metric.LastReason, metric.LastExitCode,
	metric.Deleted,
}

// cleanExit holds what the observations of an ending are for a container that has completed.
var cleanExit = metric.Values{
	metric.Outcome: metric.Str(metric.OutcomeCompleted), metric.ExitCode: metric.Num(0), metric.Signal: metric.Num(0),
	metric.OOMKills: metric.Num(0), metric.EngineOOMKilled: metric.Bool(false),
}

// IsAboutEnd reports whether the expression asks if a container has ended, or how. A container in a pod may have
// two names.
func (e *Expr) IsAboutEnd(names []string) bool {
	return slices.ContainsFunc(e.Reads, func(r *Read) bool {
		return slices.Contains(names, r.Container) && !r.Fixed && r.DescribesEnd()
	})
}

// DescribesEnd reports whether the observation says whether or how a container has ended.
func (r *Read) DescribesEnd() bool { return slices.Contains(endObservations, r.Name) }

// ExpectsRefusal reports whether the expression reads a container's refusal, or compares its outcome with "refused".
func (e *Expr) ExpectsRefusal(container string) bool {
	return slices.ContainsFunc(e.Reads, func(r *Read) bool {
		comparesOutcome := r.Name == metric.Outcome && slices.Contains(r.Compared, metric.OutcomeRefused)
		return r.Container == container && (r.Name == metric.Refusal || comparesOutcome)
	})
}

// AccountsFor reports whether the expression, evaluated on these values, takes a container's ending into account.
// It does if it names what it saw of the ending, as exit_code in [0, 137] does, or if a clean exit would have
// changed its result, as with oom_kills > 0. An expression such as outcome != "oom-killed" does not account for
// a failure, since it cannot tell that from success.
func (e *Expr) AccountsFor(names []string, ending result.Ending, values metric.Values) bool {
	// Exit code 137 is also the OOM killer's, so only the outcome shows that the author expected a timeout.
	if ending.Outcome == metric.OutcomeTimedOut {
		return e.namesOutcome(names, metric.OutcomeTimedOut)
	}
	actual, seen, _ := e.Eval(values)
	ifClean := maps.Clone(values)
	for _, r := range e.Reads {
		key := r.Ref.String()
		if seen[key].IsZero() || !slices.Contains(names, r.Container) {
			continue
		}
		if r.FromAPI && r.DescribesEnd() && (!ending.HidesOOMKill() || seen[key].String() == "OOMKilled") {
			return true
		}
		if !indicates(r.Name, seen[key], ending) {
			continue
		}
		if r.Name == metric.Refusal || slices.Contains(r.Compared, seen[key].String()) {
			return true
		}
		ifClean[key] = cleanExit[r.Name]
	}
	otherwise, _, _ := e.Eval(ifClean)
	return otherwise != actual && ending.Outcome != metric.OutcomeRefused
}

// indicates reports whether an observation's value is a sign of this ending, and not of a clean exit or another start.
func indicates(name string, v metric.Value, ending result.Ending) bool {
	switch name {
	case metric.Outcome:
		return v.String() == ending.Outcome
	case metric.Refusal:
		return ending.Outcome == metric.OutcomeRefused
	case metric.ExitCode:
		return v.Float() != 0 && v == ending.ExitCode
	case metric.Signal:
		return v.Float() != 0 && v.Float()+128 == ending.ExitCode.Float()
	case metric.OOMKills, metric.EngineOOMKilled:
		return v.Float() > 0 &&
			(ending.Outcome == metric.OutcomeOOMKilled || ending.Outcome == metric.OutcomeChildOOMKilled)
	}
	return false
}

// Anticipates reports whether the expression allows for this very ending: it asks whether the container is running,
// or names the ending's outcome or exit code.
func (e *Expr) Anticipates(names []string, ending result.Ending) bool {
	return e.namesOutcome(names, ending.Outcome) || slices.ContainsFunc(e.Reads, func(r *Read) bool {
		namesCode := r.Name == metric.ExitCode && slices.Contains(r.Compared, ending.ExitCode.String())
		return slices.Contains(names, r.Container) && (r.Name == metric.Running || r.FromAPI || namesCode)
	})
}

func (e *Expr) namesOutcome(names []string, outcome string) bool {
	return slices.ContainsFunc(e.Reads, func(r *Read) bool {
		return slices.Contains(names, r.Container) && r.Name == metric.Outcome && slices.Contains(r.Compared, outcome)
	})
}

// NamesExitCode reports whether the expression compares a container's exit code with this very number.
func (e *Expr) NamesExitCode(names []string, code metric.Value) bool {
	return slices.ContainsFunc(e.Reads, func(r *Read) bool {
		isCode := r.Name == metric.ExitCode || r.Name == metric.LastExitCode
		return isCode && slices.Contains(names, r.Container) && slices.Contains(r.Compared, code.String())
	})
}

// AccountsForOOMKills reports whether the expression, evaluated on these values, takes the OOM kills in a container
// into account. It does if it sets a bound on them, names their number, or names the outcome that they led to.
func (e *Expr) AccountsForOOMKills(names []string, values metric.Values) bool {
	_, seen, _ := e.Eval(values)
	return slices.ContainsFunc(e.Reads, func(r *Read) bool {
		countsKills := r.Name == metric.OOMKills || r.Name == metric.EngineOOMKilled
		v := seen[r.Ref.String()]
		namesOutcome := v.String() == metric.OutcomeChildOOMKilled && slices.Contains(r.Compared, v.String())
		return slices.Contains(names, r.Container) && (countsKills && v.Float() > 0 || namesOutcome)
	})
}
