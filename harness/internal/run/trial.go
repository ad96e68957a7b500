package run

import (
	"cmp"
	"context"
	"errors"
	"maps"

	"github.com/cgrouplab/cgrouplab/harness/internal/check"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// carryOut runs a case once and fills in its record. Bases holds the values of
// the cases that it is against, and it returns its own, as they would read them.
func carryOut(ctx context.Context, s *site, c *lab.Case, bases map[string]result.Values, record *result.Record) result.Values {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.alive, cancel)()
	clock := newClock()
	sc := newScene(s, c, clock)
	defer sc.close(ctx)
	st := &story{stage: sc, clock: clock, known: record.Host.Values(), bases: bases, kept: result.Values{}}
	maps.Copy(st.known, c.ParamValues())

	finished, err := play(ctx, sc, st, c)
	values, watchErr := sc.look()
	if _, skipped := errors.AsType[unfit](err); err != nil && !skipped || watchErr != nil {
		err = s.diagnose(ctx, cmp.Or(err, watchErr))
	} else if err == nil {
		err = tooBusy(sc.boxes)
	}
	if finished && err == nil {
		for _, e := range c.Expect {
			st.checks = append(st.checks, st.judge(e, values))
		}
	}

	maps.Copy(values, st.kept)
	record.ElapsedMS, record.Containers, record.Observed = milliseconds(clock.Now()).Float(), sc.evidence(), sc.recorded(values)
	if len(c.Steps) > 0 || len(c.Containers) > 1 {
		record.Timeline = clock.timeline()
	}
	all := st.complete(values, "")
	shown := all
	if len(c.Bases) == 1 {
		shown = st.complete(values, c.Bases[0].Name)
	}
	for _, column := range c.Columns {
		record.Columns = append(record.Columns, column.Eval(shown))
	}
	conclude(record, c, st.checks, err)

	asBase := result.Values{}
	for name, v := range all {
		asBase[lab.Base+"."+name] = v
	}
	return asBase
}

// play sets the scene and runs the case to its end. It reports whether it got there.
func play(ctx context.Context, sc *scene, st *story, c *lab.Case) (finished bool, err error) {
	if err := sc.site.broken(); err != nil {
		return false, err
	}
	if err := sc.open(ctx, c); err != nil {
		return false, err
	}
	if c.Steps == nil {
		finished, err = true, sc.await(ctx)
	} else {
		bounded, cancel := context.WithDeadlineCause(ctx, sc.clock.epoch.Add(c.Timeout), errTimeout{"case", c.Timeout})
		defer cancel()
		finished, err = st.tell(bounded, c.Steps)
	}
	if err == nil {
		err = sc.refresh(ctx)
	}
	return finished, err
}

// conclude gives a record its verdict. If the run cannot be trusted, neither can
// the checks that were made on the way.
func conclude(record *result.Record, c *lab.Case, checks []result.Check, err error) {
	if reason, skipped := errors.AsType[unfit](err); skipped {
		record.Verdict, record.Reason = result.Skip, string(reason)
		return
	}
	if err != nil {
		record.Verdict, record.Reason = result.Error, err.Error()
		return
	}
	record.Checks = append(record.Checks, checks...)
	record.Verdict, record.Reason = check.Conclude(checks)
	if c.Unjudged && (record.Verdict == result.Pass || record.Verdict == result.Skip) {
		record.Verdict, record.Reason = result.Observed, ""
	}
}
