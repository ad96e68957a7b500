package run

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/check"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// carryOut runs a case once, and fills in its record.
func carryOut(ctx context.Context, s *site, c *lab.Case, record *result.Record) {
	epoch := time.Now()
	asked := c.Containers[0]
	b := &box{site: s, asked: asked, timeout: c.Timeout, timed: c.Needs.Alone, watch: newWatch(asked.Watched(), epoch, asked.FileReads())}
	defer b.remove(ctx)

	var err error
	if gone := s.broken.Load(); gone != nil {
		err = *gone
	} else if b.program, err = s.program(ctx, asked); err == nil {
		err = b.start(ctx)
	}
	if err == nil && b.ended != nil {
		select {
		case <-b.ended:
			err = b.watch.failure()
		case <-ctx.Done():
			return
		}
	}
	if err != nil {
		err = s.diagnose(ctx, err)
	} else {
		err = tooBusy([]*box{b})
	}

	record.ElapsedMS = milliseconds(time.Since(epoch)).Float()
	record.Containers = []result.Container{b.evidence()}
	record.Observed = b.watch.values()
	values := maps.Clone(record.Observed)
	delete(record.Observed, "stdout")
	delete(record.Observed, "stderr")
	maps.Copy(values, record.Host.Values())
	maps.Copy(values, c.ParamValues())
	for _, column := range c.Columns {
		record.Columns = append(record.Columns, column.Eval(values))
	}
	if err != nil {
		record.Verdict, record.Reason = result.Error, fmt.Sprint(err)
		return
	}
	for _, e := range c.Expect {
		record.Checks = append(record.Checks, e.Judge(values))
	}
	record.Verdict = result.Observed
	if len(c.Expect) > 0 {
		record.Verdict, record.Reason = check.Overall(record.Checks)
	}
}
