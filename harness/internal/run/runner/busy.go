package runner

import (
	"maps"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/lab/check"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/trend"
)

// dependsOnSpeed reports whether a check that has failed on these values might have held on a faster host.
func (r *caseRun) dependsOnSpeed(e check.Expectation, checked result.Check, values metric.Values) bool {
	return slices.ContainsFunc(e.Check.Reads, func(read *check.Read) bool {
		name := read.Ref.String()
		seen, wasRead := checked.Seen[name]
		switch {
		case !wasRead || read.Ref[0].Name == "host" || read.Ref[0].Name == "params":
			return false
		case read.Container == "" || read.TimingSensitive || read.Unit == metric.Milliseconds:
			return true
		case read.TracksGrowth:
			// A slow host can keep growth too low, and makes its trend less certain.
			return !failsOnCertainGrowth(e, checked, values)
		case read.Accumulates():
			// A slow host can keep a count too low, but what was counted did happen.
			without := maps.Clone(values)
			without[name] = metric.Num(0)
			v, _, _ := e.Check.Eval(without)
			return seen.Float() == 0 || !v.True()
		case read.Type != metric.Exact:
			return true
		case read.DescribesEnd():
			status := statusOf(r.sandbox.Statuses(), read.Container)
			return status.Running || len(status.Endings) == 0 || lastEnding(status).Intended ||
				lastEnding(status).Outcome == metric.OutcomeTimedOut
		}
		return false
	})
}

// failsOnCertainGrowth reports whether a check fails even at the lower end of each trend, and holds without growth.
func failsOnCertainGrowth(e check.Expectation, checked result.Check, values metric.Values) bool {
	certain, without := maps.Clone(values), maps.Clone(values)
	for _, read := range e.Check.Reads {
		if name := read.Ref.String(); read.TracksGrowth && !checked.Seen[name].IsZero() {
			without[name] = metric.Num(0)
			rate := strings.TrimSuffix(name, "_bound")
			if bound := values[rate+"_bound"]; !bound.IsZero() {
				certain[name] = metric.Num(trend.Growth{Rate: values[rate].Float(), Bound: bound.Float()}.Least())
			}
		}
	}
	ifCertain, _, _ := e.Check.Eval(certain)
	ifWithout, _, _ := e.Check.Eval(without)
	return ifCertain == metric.Bool(false) && ifWithout.True()
}

// A deathError is the error of a run on a busy host in which a container or a process died. Such a run is not retried,
// because the next attempt might not show the death again.
type deathError struct {
	death string
	busy  error
}

func (e deathError) Error() string { return e.death + ", and " + e.busy.Error() }
func (e deathError) Unwrap() error { return e.busy }

// judgeOnBusyHost returns the error of a run on a host that was too busy, or nil if the run has failed all the same.
func (r *caseRun) judgeOnBusyHost(busy error, values metric.Values, finished bool) error {
	if !finished {
		r.addBrokenBoundsOnKills(values)
	}
	if r.keepHardFailures(busy) {
		return nil
	}
	// If every check was made and held, the case expects whatever died.
	worst, _ := check.Worst(r.checks)
	verdict, _ := check.RunVerdict(r.checks)
	allHeld := worst != result.Fail && worst != result.Error && verdict != result.Skip
	isExpected := finished && !r.spec.NoChecks && allHeld
	if death := r.describeDeath(values); death != "" && !isExpected {
		return deathError{death, busy}
	}
	return busy
}

// addBrokenBoundsOnKills is for a run whose steps stopped early. Its final checks are not made, but one that allows
// fewer OOM kills than there have been would have failed whatever the other steps did.
func (r *caseRun) addBrokenBoundsOnKills(values metric.Values) {
	for _, e := range r.spec.Expect {
		if isBrokenBoundOnKills(e, values) {
			r.addCheck(e, r.evaluate(e, values), values)
		}
	}
}

// isBrokenBoundOnKills reports whether a check always applies, reads only one count of OOM kills, and holds for no
// kills but not for this many or more.
func isBrokenBoundOnKills(e check.Expectation, values metric.Values) bool {
	if len(e.Exprs()) > 1 || len(e.Check.Reads) != 1 || e.Check.Reads[0].Name != metric.OOMKills {
		return false
	}
	name := e.Check.Reads[0].Ref.String()
	holdsFor := func(kills float64) bool {
		v, _, _ := e.Check.Eval(metric.Values{name: metric.Num(kills)})
		return v.True()
	}
	const mostLaterKills = 1000
	for later := range mostLaterKills {
		if holdsFor(values[name].Float() + float64(later)) {
			return false
		}
	}
	return holdsFor(0)
}

// describeDeath says which container crashed or lost a process to the OOM killer, or returns "". A timeout does not
// count, since a slow host can cause one.
func (r *caseRun) describeDeath(values metric.Values) string {
	for _, status := range r.sandbox.Statuses() {
		for _, ending := range status.Endings {
			if ending.Unexpected() && ending.Outcome != metric.OutcomeTimedOut {
				return describeEnding(status, ending)
			}
		}
		if r.hadOOMKill(status, values) {
			return describeOOMKill(status)
		}
	}
	return ""
}

// keepHardFailures is for a run on a host that was too busy. If a check has failed on evidence that does not depend on
// the host's speed, such as an OOM kill, the run has failed all the same. Any other failure becomes an error. It
// reports whether there was such a check.
func (r *caseRun) keepHardFailures(busy error) bool {
	if len(r.hardFailures) == 0 {
		return false
	}
	for i := range r.checks {
		if r.checks[i].Verdict == result.Fail && !slices.Contains(r.hardFailures, i) {
			r.checks[i].Verdict, r.checks[i].Reason = result.Error, busy.Error()
		}
	}
	r.cautions = append(r.cautions, "its timings cannot be trusted, because "+busy.Error())
	return true
}
