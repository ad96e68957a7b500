package run

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/cache"
	"github.com/cgrouplab/cgrouplab/harness/internal/check"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// The tries at one repeat span about a minute, as a burst of stolen time may.
const (
	mostTries    = 4
	betweenTries = 15 * time.Second
)

// A series is the repeats of one job.
type series struct {
	Job
	site    Site
	summary check.Summary
	left    int
	// latest is its last run, and asBase that run's values, for the cases that are against it.
	latest *result.Record
	asBase metric.Values
	bases  []*series
}

func (r *Runner) runOnce(ctx context.Context, s *series, repeat int) error {
	end, err := cache.Turn(ctx, s.Case.Needs.Alone)
	if err != nil {
		return err
	}
	defer end()
	if r.Started != nil {
		r.Started(s.Job)
	}

	record := r.measure(ctx, s, repeat)
	if ctx.Err() != nil {
		return ctx.Err() // a run that was cut short has shown nothing
	}
	if err := r.emit(s.Case, record); err != nil || !record.Provisional {
		return err
	}

	r.mu.Lock()
	s.summary.Add(record)
	s.left--
	last := s.left == 0
	r.mu.Unlock()
	if !last {
		return nil
	}
	summary := r.blank(s.Job)
	summary.Host = record.Host
	s.summary.Fill(summary)
	return r.emit(s.Case, summary)
}

// measure returns the record of one repeat. A run that a hypervisor has spoilt is
// made again whatever its checks said, so this favours no verdict.
func (r *Runner) measure(ctx context.Context, s *series, repeat int) *result.Record {
	var retries []string
	for try := 1; ; try++ {
		if s.Case.Needs.Alone {
			r.kept.quiet(ctx)
		}
		record := r.blank(s.Job)
		record.Repeat, record.Host, record.Provisional = repeat, s.site.Host(), s.Case.Summarised
		busy, spoilt := errors.AsType[errBusy](s.next(ctx, record))
		record.Cautions = append(record.Cautions, retries...)
		if !spoilt || !busy.passing() || try == mostTries {
			return record
		}
		r.Pool.Cache.Say("the hypervisor took %.1f CPUs during %s, so it runs again in %v", busy.stolen, s.Case.ID(), betweenTries)
		retries = []string{fmt.Sprintf("the host was disturbed by its hypervisor, so the run was made again; this is try %d", try+1)}
		if closesWithin(ctx.Done(), betweenTries) {
			return record
		}
	}
}

// next runs the case once more, unless one that it is against has shown nothing.
// The error is the record's reason not to trust the run.
func (s *series) next(ctx context.Context, record *result.Record) (err error) {
	bases := map[string]metric.Values{}
	for _, base := range s.bases {
		if v := base.latest.Verdict; v == result.Skip || v == result.Error {
			record.Verdict, record.Reason = v, fmt.Sprintf("it is against %s, which ended in %s: %s", base.Case.Name, v, base.latest.Reason)
		}
		bases[base.Case.Name] = base.asBase
	}
	var values metric.Values
	if record.Verdict == "" {
		values, err = carryOut(ctx, s.site, s.Case, bases, record)
	}
	if len(s.Case.Troupe) > 1 { // and so it runs alone
		s.latest, s.asBase = record, values
	}
	return err
}
