package watch

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/finding"
	"github.com/cgrouplab/cgrouplab/harness/internal/agent/cgroupread"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab/check"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// A Target is one watched container.
type Target struct {
	// Existing is what its engine last said of it.
	engine.Existing
	samples
	engine *engine.Engine
	// unreadable says why its cgroup could not be read, from the first time that it could not.
	unreadable string
	// restarted and removed say what has happened to it during the window.
	restarted, removed bool
	// ends holds its ends that the engine still has events for.
	ends []engine.End
}

func (t *Target) isReadable() bool { return t.Running && t.unreadable == "" }

func (t *Target) add(sample cgroupread.Sample) error {
	if t.unreadable = sample.Unreadable; t.unreadable != "" {
		return nil
	}
	return t.samples.add(sample)
}

// refresh asks the engine about the container at the end of the window.
func (t *Target) refresh(ctx context.Context) error {
	for deadline := time.Now().Add(2 * time.Second); ; time.Sleep(100 * time.Millisecond) {
		now, err := t.engine.Describe(ctx, t.ID)
		if errors.Is(err, engine.ErrNoContainer) {
			t.removed, t.Running = true, false
			return nil
		}
		if err != nil {
			return err
		}
		// An engine learns of an exit a moment after the cgroup is gone.
		if t.count > 0 && t.unreadable != "" && now.Running && now.Pid == t.Pid && time.Now().Before(deadline) {
			continue
		}
		t.restarted, t.Existing = !now.StartedAt.Equal(t.StartedAt), now
		if t.restarted || t.Restarts > 0 || t.Ended {
			t.ends, _ = t.engine.Ends(ctx, t.ID) // without events, how it ended stays unknown
		}
		return nil
	}
}

// wasReadThroughout reports whether the samples cover the whole window.
func (t *Target) wasReadThroughout() bool { return t.count > 0 && t.isReadable() && !t.restarted }

// values returns what is known of the container. A cgroup that is gone has no values, since its last sample would not
// show what ended it.
func (t *Target) values() metric.Values {
	values := metric.Values{metric.Running: metric.Bool(t.Running && !t.Paused)}
	if t.wasReadThroughout() {
		maps.Copy(values, t.samples.values())
	}
	if t.removed {
		return values
	}
	values[metric.Restarts], values[metric.EngineMemoryMax] = metric.Num(t.Restarts), t.engineLimit().Value
	if t.engine.Info.ReportsOOMKills() {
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

// columns are those of the table of watched containers.
var columns = []string{
	metric.Outcome, metric.WorkingSet, metric.MemoryMax, metric.CPUMS, metric.ThrottledMS,
	metric.SinceStart + metric.OOMKills,
}

// A Watched is the record of one container, and its findings.
type Watched struct {
	*result.Record
	findings []finding.Finding
}

func (t *Target) conclude(checks check.List, ignored finding.Ignored, startedAt time.Time) Watched {
	container := t.observer.Record()
	container.Request.Image, container.ImageDigest = t.Image, t.ImageID
	r := &result.Record{
		Version: result.Version, StartedAt: startedAt.UTC().Truncate(time.Millisecond), Lab: "watch", Case: t.Name,
		Repeat: 1, Params: map[string]string{}, Host: t.engine.Info.Host, Verdict: result.Observed,
		Observed: t.values(), Containers: []result.Container{container},
		ElapsedMS: metric.Millis(time.Since(startedAt)).Float(),
	}
	for _, name := range columns {
		m, _ := metric.Describe(name)
		r.Columns = append(r.Columns, result.Column{
			Heading: m.Heading, Expr: name, Unit: m.Unit, Value: r.Observed[name], Exact: m.Type == metric.Exact,
		})
	}
	w := window{Values: r.Host.Values()}
	maps.Copy(w.Values, r.Observed)
	maps.DeleteFunc(r.Observed, func(name string, _ metric.Value) bool { return metric.IsHighest(name) })
	if t.wasReadThroughout() {
		w.parents, w.highestUsage, w.changes = t.parents(), t.highestUsage, t.changes
	}

	findings := ignored.Filter(slices.Concat(t.stateFindings(), t.earlierEnds(), w.findings()))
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
	return Watched{r, findings}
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
