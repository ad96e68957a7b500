package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab/check"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/backend"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/observe"
)

// A caseRun is one run of a case in its sandbox. It collects the results of the checks as the run goes on.
type caseRun struct {
	spec     *lab.Case
	sandbox  backend.Sandbox
	timeline *observe.Timeline
	log      *slog.Logger
	earlyEnd backend.EarlyEnd

	// fixed holds the values that no longer change: the host's facts, the matrix values, and the named steps so far.
	fixed metric.Values
	// baselines holds the values of each case that checks compare with, by its name.
	baselines map[string]metric.Values
	// stepValues holds the named steps' values as a record keeps them.
	stepValues metric.Values

	checks   []result.Check
	cautions []string
	// hardFailures holds the index of each check that failed whatever the host's speed.
	hardFailures []int
	// accounted is the set of abnormal container endings that some check expects. killsAccounted is the set of
	// containers whose OOM kills some check expects.
	accounted      map[endingID]bool
	killsAccounted map[string]bool
}

// runCase runs a case once and fills in its record. It returns every value that the case's checks could read, for the
// cases that have it as their baseline.
func (r *Runner) runCase(
	ctx context.Context, job *jobState, baselines map[string]metric.Values, record *result.Record,
) metric.Values {
	c, log := job.Case, r.Log.With("case", job.Case.ID(), "repeat", record.Repeat)
	sandbox, err := job.backend.NewSandbox(ctx, c)
	if err != nil {
		setVerdict(record, c, nil, err)
		return nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer sandbox.Close(ctx)
	validator, validates := sandbox.(backend.Validator)
	if validates {
		stop := context.AfterFunc(validator.Context(), cancel)
		defer stop()
	}
	run := &caseRun{
		spec:           c,
		sandbox:        sandbox,
		timeline:       sandbox.Timeline(),
		log:            log,
		earlyEnd:       r.EarlyEnd,
		fixed:          sandbox.Host().Values(),
		baselines:      baselines,
		stepValues:     metric.Values{},
		accounted:      map[endingID]bool{},
		killsAccounted: map[string]bool{},
	}
	maps.Copy(run.fixed, c.ParamValues())

	log.Debug("start case")
	finished, err := run.execute(ctx)
	var values metric.Values
	var snapshotErr error
	if finished && err == nil {
		values, snapshotErr = run.snapshot(ctx, nil)
	} else { // no check will read these values, and the host may be unable to take another sample
		values, snapshotErr = sandbox.Snapshot()
	}
	maps.Copy(run.fixed, sandbox.Host().Values())
	if finished && err == nil && snapshotErr == nil {
		err = run.checkFinalValues(values)
	}
	if !errors.As(err, new(backend.SkipError)) {
		err = cmp.Or(snapshotErr, run.checkProgramsRan(), err)
		if validates {
			err = validator.Validate(ctx, run.checks, err)
		}
	}
	if backend.IsBusyHost(err) {
		err = run.judgeOnBusyHost(err, values, finished)
	}
	run.fillRecord(record, values)
	setVerdict(record, c, run.checks, err)
	log.Debug("finish case", "verdict", record.Verdict)
	return run.withFixed(values, "")
}

// execute starts the sandbox, and runs the case's steps or waits for its containers. If a step's check fails, the
// remaining steps are not run and finished is false.
func (r *caseRun) execute(ctx context.Context) (finished bool, err error) {
	if err := r.sandbox.Start(ctx); err != nil {
		return false, err
	}
	if err := r.checkRefusalsAtStart(); err != nil {
		return false, err
	}
	if r.spec.Steps == nil {
		return true, r.sandbox.Wait(ctx)
	}
	sandbox, ok := r.sandbox.(backend.StepRunner)
	if !ok {
		return false, backend.SkipError("this host cannot run steps")
	}
	remaining := r.spec.Timeout - r.timeline.Now()
	stepsCtx, cancel := context.WithTimeoutCause(ctx, remaining, timeoutError{"case", r.spec.Timeout})
	defer cancel()
	steps := &stepRunner{caseRun: r, sandbox: sandbox, awaited: map[string]bool{}}
	finished, err = steps.runSteps(stepsCtx)
	if err != nil {
		return false, err
	}
	return finished, sandbox.Sample(ctx)
}

// laggedBehind says, after the name of a value, why it cannot be judged.
const laggedBehind = "lagged behind the container's last end, restart or output"

// snapshot returns the latest metrics. While any of them is lagging, it takes another sample. Around a step, it does
// not wait for a value of the API that nothing reads, since a container may be restarted meanwhile.
func (r *caseRun) snapshot(ctx context.Context, step *lab.Step) (metric.Values, error) {
	// This is enough to read the 50 MiB of logs that a kubelet keeps for a container that has ended.
	const maxLag, pause = time.Minute, 50 * time.Millisecond
	for start := r.timeline.Now(); ; time.Sleep(pause) {
		snapshotAt := r.timeline.Now()
		values, err := r.sandbox.Snapshot()
		sandbox, canLag := r.sandbox.(backend.LagReporter)
		if err != nil || !canLag {
			return values, err
		}
		names := slices.Sorted(maps.Keys(values))
		i := slices.IndexFunc(names, func(name string) bool {
			m, _ := metric.Describe(name)
			isUnread := step != nil && metric.IsFromAPI(m.Name) && !r.spec.ReadsAfter(step, name)
			return !isUnread && sandbox.Lagging(name, snapshotAt)
		})
		if i < 0 {
			return values, nil
		}
		if snapshotAt-start > maxLag {
			return values, fmt.Errorf("%s %s for %v; run it again, or have the program print less",
				names[i], laggedBehind, maxLag)
		}
		if err := sandbox.Sample(ctx); err != nil {
			return values, err
		}
	}
}

// checkFinalValues evaluates the case's own expect list, and then reports endings that no check expects.
func (r *caseRun) checkFinalValues(values metric.Values) error {
	for _, e := range r.spec.Expect {
		r.addCheck(e, r.evaluate(e, values), values)
	}
	if verdict, _ := check.RunVerdict(r.checks); verdict == result.Skip && !r.spec.NoChecks {
		return nil
	}
	return r.reportUnexpectedEndings(values)
}

func (r *caseRun) evaluate(e check.Expectation, values metric.Values) result.Check {
	return e.Evaluate(r.withFixed(values, e.Baseline))
}

// withFixed returns values together with the fixed ones, and with those of a baseline if one is named.
func (r *caseRun) withFixed(values metric.Values, baseline string) metric.Values {
	all := maps.Clone(r.fixed)
	maps.Copy(all, values)
	maps.Copy(all, r.baselines[baseline])
	return all
}

// addCheck records the result of an expectation that was evaluated on values, and notes which endings it accounts for.
// One that held only because a limit is unlimited is an error.
func (r *caseRun) addCheck(e check.Expectation, checked result.Check, values metric.Values) {
	values = r.withFixed(values, e.Baseline)
	for _, expr := range e.DecidingExprs(values) {
		r.markAccounted(expr, values)
		if limit := expr.UnlimitedOperand(values); limit != "" {
			setErrorIfHeld(&checked, "%s", lab.UnlimitedAdvice(limit))
		}
	}
	if checked.Verdict == result.Fail && e.AtLeast == 0 && !r.dependsOnSpeed(e, checked, values) {
		r.hardFailures = append(r.hardFailures, len(r.checks))
	}
	r.checks = append(r.checks, checked)
}

// fillRecord adds everything but the checks and the verdict to the record.
func (r *caseRun) fillRecord(record *result.Record, values metric.Values) {
	record.Host = r.sandbox.Host()
	record.ElapsedMS = metric.Millis(r.timeline.Now()).Float()
	for _, caution := range r.spec.Cautions {
		record.Cautions = append(record.Cautions, fmt.Sprintf("line %d: %s", caution.Line, caution.Text))
	}
	record.Cautions = append(record.Cautions, r.cautions...)

	maps.Copy(record.Observed, values)
	maps.Copy(record.Observed, r.stepValues)
	// A record holds each container's output once, under that container.
	maps.DeleteFunc(record.Observed, func(name string, _ metric.Value) bool {
		last := name[strings.LastIndex(name, ".")+1:]
		return last == metric.Stdout || last == metric.Stderr || metric.IsHighest(name)
	})
	r.sandbox.FillRecord(record)
	if len(r.spec.Steps) > 0 || len(r.spec.Containers) != 1 {
		record.Timeline = r.timeline.Events()
	}

	// A column can read base.NAME only if the case has exactly one baseline.
	baseline := ""
	if len(r.spec.Baselines) == 1 {
		baseline = r.spec.Baselines[0].Name
	}
	values = r.withFixed(values, baseline)
	for _, column := range r.spec.Columns {
		cell := column.Eval(values)
		cell.Value = observe.Shorten(cell.Value)
		record.Columns = append(record.Columns, cell)
	}
}
