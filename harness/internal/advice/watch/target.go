package watch

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent/cgroupread"
	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab/check"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/observe"
)

// A Target is one watched container.
type Target struct {
	// Existing is what its engine last said of it.
	engine.Existing

	engine   *engine.Engine
	observer *observe.Observer
	// details holds the limits of its parents and of its first process.
	details metric.Values
	// unreadable says why its cgroup could not be read, from the first time that it could not.
	unreadable string
	sampled    bool
	// restarted and removed say what has happened to it during the window.
	restarted, removed bool
}

func (t *Target) isReadable() bool { return t.Running && t.unreadable == "" }

func (t *Target) add(sample cgroupread.Sample) error {
	if t.unreadable = sample.Unreadable; t.unreadable != "" {
		return nil
	}
	if sample.Limits != nil {
		t.details = tightestLimits(t.engine.Info.Host.Cgroup, sample.Parents)
		for name, text := range sample.Limits {
			t.details[name], _ = metric.ParseNumber(text)
		}
	}
	t.sampled = true
	return t.observer.AddSample(sample.Files)
}

// tightestLimits returns the lowest of each limit among some parent cgroups.
func tightestLimits(version cgroup.Version, parents []map[string]string) metric.Values {
	tightest := metric.Values{}
	lower := func(a, b metric.Value) bool { return !a.IsZero() && (b.IsZero() || a.Float() < b.Float()) }
	for _, files := range parents {
		values, _ := cgroup.Parse(version, files) // a value that cannot be read stays unmeasured
		for _, name := range []string{metric.MemoryMax, metric.PidsMax} {
			if lower(values[name], tightest[metric.OfParent+name]) {
				tightest[metric.OfParent+name] = values[name]
			}
		}
		if lower(values.CPULimit(""), tightest.CPULimit(metric.OfParent)) {
			tightest[metric.OfParent+metric.CPUQuotaUS] = values[metric.CPUQuotaUS]
			tightest[metric.OfParent+metric.CPUPeriodUS] = values[metric.CPUPeriodUS]
		}
	}
	return tightest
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
		if t.sampled && t.unreadable != "" && now.Running && now.Pid == t.Pid && time.Now().Before(deadline) {
			continue
		}
		t.restarted, t.Existing = !now.StartedAt.Equal(t.StartedAt), now
		return nil
	}
}

// wasReadThroughout reports whether the samples cover the whole window.
func (t *Target) wasReadThroughout() bool { return t.sampled && t.isReadable() && !t.restarted }

// values returns what is known of the container. A cgroup that is gone has no values, since its last sample would not
// show what ended it.
func (t *Target) values() metric.Values {
	values := metric.Values{metric.Running: metric.Bool(t.Running && !t.Paused)}
	if t.wasReadThroughout() {
		maps.Copy(values, t.observer.Values())
		maps.Copy(values, t.details)
		for name, total := range t.observer.Totals() {
			values[metric.SinceStart+name] = total
		}
	}
	if t.removed {
		return values
	}
	values[metric.Restarts] = metric.Num(t.Restarts)
	values[metric.EngineMemoryMax] = metric.Unlimited
	if t.Memory > 0 {
		values[metric.EngineMemoryMax] = metric.Num(t.Memory)
	}
	exit := result.Exit{Code: t.ExitCode}
	if t.engine.Info.ReportsOOMKills() {
		values[metric.EngineOOMKilled] = metric.Bool(t.OOMKilled)
		exit.OOMKills = metric.Num(0)
		if t.OOMKilled {
			exit.OOMKills, exit.OOMVictim = metric.Num(1), metric.Bool(true)
		}
	}
	switch {
	case t.Paused:
	case t.Running:
		values[metric.Outcome] = metric.Str(metric.OutcomeRunning)
	case t.Ended:
		values[metric.ExitCode] = metric.Num(t.ExitCode)
		if outcome := exit.Outcome(); outcome != "" {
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

func (t *Target) record(checks check.List, startedAt time.Time) *result.Record {
	container := t.observer.Record()
	container.Request.Image, container.ImageDigest = t.Image, t.ImageID
	r := &result.Record{
		Version: result.Version, StartedAt: startedAt.UTC().Truncate(time.Millisecond), Lab: "watch", Case: t.Name,
		Repeat: 1, Params: map[string]string{}, Host: t.engine.Info.Host, Verdict: result.Observed,
		Observed: t.values(), Checks: []result.Check{}, Containers: []result.Container{container},
		ElapsedMS: metric.Millis(time.Since(startedAt)).Float(),
	}
	for _, name := range columns {
		m, _ := metric.Describe(name)
		r.Columns = append(r.Columns, result.Column{
			Heading: m.Heading, Expr: name, Unit: m.Unit, Value: r.Observed[name], Exact: m.Type == metric.Exact,
		})
	}
	r.Findings = append(t.stateFindings(), findings(r.Observed)...)

	values := r.Host.Values()
	maps.Copy(values, r.Observed)
	r.Checks = checks.Evaluate(values)
	maps.DeleteFunc(r.Observed, func(name string, _ metric.Value) bool { return metric.IsHighest(name) })
	if caution := t.whyChecksShowLittle(r.Observed); caution != "" && len(checks) > 0 {
		r.Cautions = append(r.Cautions, caution)
	}
	switch {
	case len(checks) > 0:
		r.Verdict, r.Reason = check.RunVerdict(r.Checks)
	case t.Running && !t.restarted && t.unreadable != "":
		r.Verdict, r.Reason = result.Error, "its cgroup cannot be read: "+t.unreadable
	}
	return r
}

// whyChecksShowLittle returns a caution if the window could not have shown the container at work.
func (t *Target) whyChecksShowLittle(v metric.Values) string {
	periodMS := v[metric.CPUPeriodUS].Float() / 1000
	switch {
	case t.Paused:
		return "the container is paused, so its counters cannot rise"
	case v[metric.UnderOOM].Float() > 0:
		return "the container is stopped at its memory limit, so its counters cannot rise"
	case v.Bound(metric.CPUQuotaUS).IsSet() && v[metric.DurationMS].Float() < throttledPeriods*periodMS:
		return "the window is shorter than two CPU periods, so it can miss throttling; raise --for"
	}
	return ""
}

// stateFindings returns a finding for a container that is paused, or whose cgroup did not last through the window.
func (t *Target) stateFindings() []result.Finding {
	const lost = "Its counters and its peak were lost with its cgroup."
	finding := result.Finding{Rule: "ended", Lab: "exit-137", Evidence: lost}
	switch {
	case t.removed:
		finding.Text = "It was removed during the window, so the engine knows nothing more of it."
	case t.restarted:
		finding.Rule, finding.Text = "restarted", "It was started again during the window."
	case t.Paused:
		finding = result.Finding{Rule: "paused", Text: "It is paused.", Evidence: "Its processes are frozen."}
	case t.Running:
		return nil
	case !t.Ended:
		finding = result.Finding{Rule: "not-started", Text: "It has not been started.", Evidence: "It has no cgroup."}
	case t.OOMKilled:
		finding.Text = "It has ended, and the engine says that the kernel OOM-killed a process in it."
		finding.Lab = "oom"
	case t.ExitCode != result.ExitKilled:
		finding.Text, finding.Lab = "It has ended.", ""
	case !t.engine.Info.ReportsOOMKills():
		finding.Text = "It has ended, and this version of podman cannot say whether an OOM kill was the cause."
	default:
		finding.Text = "It has ended, and the engine saw no OOM kill. Engines sometimes miss one."
	}
	return []result.Finding{finding}
}
