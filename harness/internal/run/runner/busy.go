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
