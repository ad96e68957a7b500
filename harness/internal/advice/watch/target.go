package watch

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/finding"
	"github.com/cgrouplab/cgrouplab/harness/internal/advice/why"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab/check"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// A Target is one watched container.
type Target struct {
	// Existing is what its engine or its pod's status last said of it.
	engine.Existing
	host                   result.Host
	inPod, reportsOOMKills bool
	sizeCommand            string

	// samples are of its latest start, earlier holds the series of its starts before that, and usage covers them all.
	samples
	earlier []series
	usage   usage
	// unreadable says why its cgroup could not be read.
	unreadable string

	// restarted and removed say what has happened to it during the window.
	restarted, removed bool
	// since is its last start or end before the window. ends holds each end that why has explained, and answer is the
	// latest of why's answers.
	since  time.Time
	ends   []why.Verdict
	answer why.Answer
}

func newTarget(c engine.Existing, host result.Host) *Target {
	t := &Target{Existing: c, host: host, since: c.StartedAt}
	if c.FinishedAt.After(t.since) {
		t.since = c.FinishedAt
	}
	return t
}

func (t *Target) isReadable() bool { return t.Running && t.unreadable == "" }

// maxCharted is the most starts of a container whose samples are kept for its chart.
const maxCharted = 50

// update takes in the container's new state. A new start has a new cgroup.
func (t *Target) update(now engine.Existing) {
	if !now.StartedAt.Equal(t.StartedAt) && !now.StartedAt.IsZero() {
		if t.count > 0 {
			t.earlier = append(t.earlier[max(len(t.earlier)-maxCharted, 0):], t.observer.Record().Samples)
		}
		t.restarted, t.samples, t.unreadable = true, samples{}, ""
	}
	t.Existing, t.removed = now, false
}

func (t *Target) addAnswer(answer why.Answer) {
	t.answer = answer
	for _, end := range answer.History {
		t.addEnd(end)
	}
}

// addEnd keeps what is known of an end, even after its evidence has expired. The time of its event is a moment later
// than that in the container's state.
func (t *Target) addEnd(end why.Verdict) {
	if end.At == nil {
		return
	}
	i := slices.IndexFunc(t.ends, func(other why.Verdict) bool { return other.At.Sub(*end.At).Abs() < sameEnd })
	switch {
	case i < 0:
		t.ends = append(t.ends, end)
	case t.ends[i].Cause == why.Unknown && !t.ends[i].IsOOMKill():
		t.ends[i] = end
	}
}

// sameEnd is less than an engine needs to start a container again.
const sameEnd = 200 * time.Millisecond

func (t *Target) endsInWindow() []why.Verdict {
	return slices.DeleteFunc(slices.Clone(t.ends), func(end why.Verdict) bool { return end.At.Sub(t.since) < sameEnd })
}

// wasReadThroughout reports whether the samples cover the whole window.
func (t *Target) wasReadThroughout() bool { return t.count > 0 && t.isReadable() && !t.restarted }

// values returns what is known of the container. A cgroup that is gone has no values, since its last sample would not
// show what ended it.
func (t *Target) values() metric.Values {
	values := metric.Values{metric.Running: metric.Bool(t.Running && !t.Paused)}
	if t.wasReadThroughout() {
		maps.Copy(values, t.samples.values(t.host.Cgroup))
	}
	if t.removed {
		return values
	}
	values[metric.Restarts], values[metric.EngineMemoryMax] = metric.Num(t.Restarts), t.engineLimit().Value
	if t.reportsOOMKills {
		values[metric.EngineOOMKilled] = metric.Bool(t.OOMKilled)
	}
	switch {
	case t.Paused:
	case t.Running:
		values[metric.Outcome] = metric.Str(metric.OutcomeRunning)
	case t.Ended:
		values[metric.ExitCode] = metric.Num(t.ExitCode)
		if outcome := t.outcome(); outcome != "" {
			values[metric.Outcome] = metric.Str(outcome)
		}
	}
	return values
}

// record returns what a record keeps of the container, with the samples of all its starts.
func (t *Target) record(startedAt time.Time) result.Container {
	container := result.Container{Name: t.Name}
	if t.count > 0 {
		container = t.observer.Record()
	}
	container.Request.Image, container.ImageDigest = t.Image, t.ImageID
	container.Samples = join(append(t.earlier, container.Samples))
	for _, end := range t.endsInWindow() {
		at := min(max(end.At.Sub(startedAt), 0), time.Since(startedAt)) // its host may have another time
		container.Ends = append(container.Ends, result.End{
			AtMS: metric.Millis(at).Float(), Cause: string(end.Cause), IsOOMKill: end.IsOOMKill(),
		})
	}
	return container
}

// A series holds the samples of each metric, as a record does.
type series = map[string][]metric.Value

// join puts the series of several starts one after another, with a gap on either side of each restart.
func join(starts []series) series {
	starts = slices.DeleteFunc(slices.Clone(starts), func(s series) bool { return s == nil })
	if len(starts) == 0 {
		return nil
	}
	joined := maps.Clone(starts[0])
	for _, next := range starts[1:] {
		before := joined[metric.AtMS]
		for name, values := range joined {
			more := next[name]
			if more == nil {
				more = make([]metric.Value, len(next[metric.AtMS]))
			}
			joined[name] = slices.Concat(values, make([]metric.Value, 2), more)
		}
		joined[metric.AtMS][len(before)] = before[len(before)-1]
		joined[metric.AtMS][len(before)+1] = next[metric.AtMS][0]
	}
	return joined
}

// columns are those of the table of watched containers.
var columns = []string{
	metric.Outcome, metric.WorkingSet, metric.MemoryMax, metric.CPUMS, metric.ThrottledMS,
	metric.SinceStart + metric.OOMKills,
}

// A Watched is the record of one container, with its findings and how well its limits fit.
type Watched struct {
	*result.Record
	findings []finding.Finding
	row      gridRow
	fit      fit
}

func (t *Target) conclude(checks check.List, ignored finding.Ignored, startedAt time.Time) Watched {
	r := &result.Record{
		Version: result.Version, StartedAt: startedAt.UTC().Truncate(time.Millisecond), Lab: "watch", Case: t.Name,
		Repeat: 1, Params: map[string]string{}, Host: t.host, Verdict: result.Observed,
		Observed: t.values(), Containers: []result.Container{t.record(startedAt)},
		ElapsedMS: metric.Millis(time.Since(startedAt)).Float(),
	}
	for _, name := range columns {
		m, _ := metric.Describe(name)
		r.Columns = append(r.Columns, result.Column{
			Heading: m.Heading, Expr: name, Unit: m.Unit, Value: r.Observed[name], Exact: m.Type == metric.Exact,
		})
	}
	w := window{Values: r.Host.Values(), inPod: t.inPod}
	maps.Copy(w.Values, r.Observed)
	maps.DeleteFunc(r.Observed, func(name string, _ metric.Value) bool { return metric.IsHighest(name) })
	// The findings are also about a start that covers only a part of the window.
	seen := window{Values: maps.Clone(w.Values), inPod: t.inPod}
	if t.count > 0 && t.isReadable() {
		maps.Copy(seen.Values, withMemoryParts(t.samples.values(t.host.Cgroup)))
		seen.parents, seen.highestUsage, seen.changes = t.parents(), t.highestUsage, t.changes
		seen.series, w.parents = t.observer.Record().Samples, seen.parents
	}

	all := slices.Concat(t.stateFindings(), t.earlierEnds(), seen.findings())
	findings := ignored.Filter(all)
	for i, f := range findings {
		findings[i].Subject = t.Name
		stored := result.Finding{
			Rule: string(f.Rule), Severity: string(f.Severity), Text: finding.Sentence(f.Text),
			Evidence: finding.Sentence(f.Evidence), Lab: f.Lab,
		}
		if f.Fix != "" {
			stored.Fix = "Fix: " + f.Fix + "."
		}
		r.Findings = append(r.Findings, stored)
	}

	r.Checks = checks.Evaluate(w.Values)
	for i, e := range checks {
		if reason := t.whyItShowsNothing(e, w); reason != "" && r.Checks[i].Held() {
			r.Checks[i].Verdict, r.Checks[i].Reason = result.Error, reason
		}
	}
	switch {
	case len(checks) > 0:
		r.Verdict, r.Reason = check.RunVerdict(r.Checks)
	case t.Running && !t.restarted && t.unreadable != "":
		r.Verdict, r.Reason = result.Error, "its cgroup cannot be read: "+t.unreadable
	}
	return Watched{r, findings, t.gridRow(), t.fit(all)}
}

// whyItShowsNothing says why a check on a counter or a peak could hold although the container is in trouble, or returns
// "". It does not hold that against a check which needs the counter to rise.
func (t *Target) whyItShowsNothing(e check.Expectation, w window) string {
	for _, read := range e.Check.Reads {
		name := read.Ref.String()
		higher := maps.Clone(w.Values)
		higher[name] = metric.Num(math.MaxInt64)
		if !read.Accumulates() || e.Evaluate(higher).Held() {
			continue
		}
		isTotal := strings.HasPrefix(name, metric.SinceStart) || name == metric.MemoryPeak
		isThrottling := name == metric.NrThrottled || name == metric.ThrottledMS
		periodMS := w.Values[metric.CPUPeriodUS].Float() / 1000
		switch {
		case isTotal && t.Restarts > 0:
			return fmt.Sprintf("the engine has restarted the container, which reset %s; its restart count is %d", name,
				t.Restarts)
		case isTotal:
		case t.Paused || t.frozen > 0:
			return "the container was paused in the window, when " + name + " could not rise; watch it again"
		case w.Values[metric.UnderOOM].Float() > 0:
			return "the container is stopped at its memory limit, so " + name + " cannot rise"
		case isThrottling && w.Bound(metric.CPUQuotaUS).IsSet() &&
			w.Values[metric.DurationMS].Float() < throttledPeriods*periodMS:
			return "the window is shorter than two CPU periods, so it can miss throttling; raise --for"
		case isThrottling && w.Values[name].Float() == 0 && slices.ContainsFunc(w.parents, wasThrottled):
			return "a parent cgroup was throttled in the window, which " + name + " does not count"
		}
	}
	return ""
}

func wasThrottled(v metric.Values) bool { return v[metric.NrThrottled].Float() > 0 }
