package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/cgrouplab/cgrouplab/harness/internal/check"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// carryOut runs a case once and fills in its record. Bases holds the values of
// the cases that it is against, and it returns its own, as they would read them.
// The error is the record's reason not to trust the run.
func carryOut(ctx context.Context, s Site, c *lab.Case, bases map[string]metric.Values, record *result.Record) (metric.Values, error) {
	stage, err := s.Stage(ctx, c)
	if err != nil {
		conclude(record, c, nil, err)
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(stage.Alive(), cancel)()
	defer stage.Close(ctx)

	clock := stage.Clock()
	st := &story{stage: stage, clock: clock, known: stage.Host().Values(), bases: bases, kept: metric.Values{}, accounted: map[endingID]bool{}}
	maps.Copy(st.known, c.ParamValues())
	finished, err := play(ctx, st, c)
	values, watchErr := stage.Look()
	// Some of a node's facts are known only once a pod has run there.
	record.Host = stage.Host()
	maps.Copy(st.known, record.Host.Values())
	if finished && err == nil {
		for _, e := range c.Expect {
			st.add(e, st.judge(e, values), values)
		}
		st.reviewHaste(c)
	}
	if err == nil && watchErr == nil {
		err = st.reviewEndings(c, finished)
	}
	for _, caution := range c.Cautions {
		record.Cautions = append(record.Cautions, fmt.Sprintf("line %d: %s", caution.Line, caution.Text))
	}
	record.Cautions = append(record.Cautions, st.cautions...)

	if _, skipped := errors.AsType[Unfit](err); !skipped {
		err = stage.Doubt(ctx, st.checks, cmp.Or(watchErr, err))
	}
	record.ElapsedMS = milliseconds(clock.Now()).Float()
	recorded := maps.Clone(values)
	maps.Copy(recorded, st.kept)
	stage.Record(record, recorded)
	if len(c.Steps) > 0 || len(c.Containers) != 1 {
		record.Timeline = clock.timeline()
	}
	all := st.complete(values, "")
	shown := all
	if len(c.Bases) == 1 {
		shown = st.complete(values, c.Bases[0].Name)
	}
	for _, column := range c.Columns {
		cell := column.Eval(shown)
		cell.Value = shortened(cell.Value)
		record.Columns = append(record.Columns, cell)
	}
	conclude(record, c, st.checks, err)

	asBase := metric.Values{}
	for name, v := range all {
		asBase[lab.Base+"."+name] = v
	}
	return asBase, err
}

// play sets the scene and runs the case to its end. It reports whether it got there.
func play(ctx context.Context, st *story, c *lab.Case) (finished bool, err error) {
	if err := st.stage.Open(ctx); err != nil {
		return false, err
	}
	// There is no point in running the steps without a container that they need.
	for _, status := range st.stage.Statuses() {
		for _, ending := range status.Endings {
			if ending.Outcome == metric.OutcomeRefused && !c.Unjudged && !c.ExpectsRefusal(status.Names[0]) {
				return false, unexpectedRefusal(status.Names[0], ending.Refusal)
			}
		}
	}
	if c.Steps == nil {
		finished, err = true, st.stage.Await(ctx)
	} else {
		bounded, cancel := context.WithDeadlineCause(ctx, st.clock.epoch.Add(c.Timeout), errTimeout{"case", c.Timeout})
		defer cancel()
		finished, err = st.tell(bounded, c.Steps)
	}
	if err == nil {
		err = st.stage.Refresh(ctx)
	}
	return finished, err
}

// conclude gives a record its verdict. If the run cannot be trusted, neither can
// the checks that were made on the way.
func conclude(record *result.Record, c *lab.Case, checks []result.Check, err error) {
	if reason, skipped := errors.AsType[Unfit](err); skipped {
		record.Verdict, record.Reason = result.Skip, string(reason)
		return
	}
	if err != nil {
		record.Verdict, record.Reason, record.Err = result.Error, err.Error(), err
		return
	}
	for _, c := range checks {
		for name, v := range c.Seen {
			c.Seen[name] = shortened(v)
		}
	}
	record.Checks = append(record.Checks, checks...)
	record.Verdict, record.Reason = check.Conclude(checks)
	if c.Unjudged && (record.Verdict == result.Pass || record.Verdict == result.Skip) {
		record.Verdict, record.Reason = result.Observed, ""
	}
}
