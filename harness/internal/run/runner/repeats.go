package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/cgrouplab/cgrouplab/harness/internal/await"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab/check"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/backend"
)

// A run is retried if a hypervisor stole too much CPU time during it. The attempts span about a minute, because a
// burst of steal time can last that long.
const (
	maxAttempts = 4
	retryDelay  = 15 * time.Second
)

// A jobState is a prepared job, with the state that it keeps from one repeat to the next.
type jobState struct {
	Job
	backend backend.Backend
	// summary and remaining are used for a case that has at_least.
	summary   check.Summary
	remaining int

	// baselines are the jobs that this one's checks compare it with.
	baselines []*jobState
	// latest and latestValues are from this job's last run, for the jobs that have it as a baseline.
	latest       *result.Record
	latestValues metric.Values
}

// runRepeats runs every job's first repeat, then every second, and so on, so that a drift in the host's speed affects
// all cases alike.
func (r *Runner) runRepeats(ctx context.Context, jobs []*jobState, parallel int) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallel)
	for repeat := 1; len(jobs) > 0 && ctx.Err() == nil; repeat++ {
		for _, job := range jobs {
			group.Go(func() error { return r.runRepeat(ctx, job, repeat) })
		}
		jobs = slices.DeleteFunc(slices.Clone(jobs), func(job *jobState) bool { return job.Case.Repeat == repeat })
	}
	return group.Wait()
}

// runRepeat runs one repeat and emits its record.
func (r *Runner) runRepeat(ctx context.Context, job *jobState, repeat int) error {
	unlock, err := r.Hosts.LockCPU(ctx, job.Case.Needs.Alone)
	if err != nil {
		return err
	}
	defer unlock()
	if r.Started != nil {
		r.Started(job.Job)
	}
	record := r.runWithRetries(ctx, job, repeat)
	if ctx.Err() != nil {
		return ctx.Err() // an interrupted run has no result to record
	}
	if err := r.emit(record); err != nil {
		return err
	}
	if record.Provisional {
		return r.addToSummary(job, record)
	}
	return nil
}

// addToSummary counts a repeat of a case that has at_least, and emits the summary after the last one.
func (r *Runner) addToSummary(job *jobState, record *result.Record) error {
	r.mu.Lock()
	job.summary.Add(record)
	job.remaining--
	last := job.remaining == 0
	r.mu.Unlock()
	if !last {
		return nil
	}
	summary := r.newRecord(job.Job)
	summary.Host = record.Host
	job.summary.Fill(summary)
	return r.emit(summary)
}

// runWithRetries returns the record of one repeat. A run that a hypervisor has disturbed is retried whether its checks
// passed or failed, so that retries do not bias the results. The exception is a run in which something died.
func (r *Runner) runWithRetries(ctx context.Context, job *jobState, repeat int) *result.Record {
	for attempt := 1; ; attempt++ {
		record := r.runAttempt(ctx, job, repeat)
		record.Retries = attempt - 1
		contention, _ := errors.AsType[backend.ContentionError](record.Err)
		canRetry := contention.Transient && attempt < maxAttempts && !errors.As(record.Err, new(deathError))
		if !canRetry || r.IsEnough != nil && r.IsEnough(record) {
			return record
		}
		r.Log.Info(fmt.Sprintf("the hypervisor took %.2f CPUs during %s, so it runs again in %v",
			contention.Stolen, job.Case.ID(), retryDelay))
		if await.Closed(ctx.Done(), retryDelay) {
			return record
		}
	}
}

// runAttempt runs the case once, unless one of its baselines has no result to compare with.
func (r *Runner) runAttempt(ctx context.Context, job *jobState, repeat int) *result.Record {
	if job.Case.Needs.Alone {
		r.Hosts.RemoveRetained(ctx)
	}
	record := r.newRecord(job.Job)
	record.Repeat, record.Host, record.Provisional = repeat, job.backend.Host(), job.Case.HasQuorum

	baselines := map[string]metric.Values{}
	for _, baseline := range job.baselines {
		if v := baseline.latest.Verdict; v == result.Skip || v == result.Error {
			record.Verdict, record.Busy = v, baseline.latest.Busy && (record.Verdict == "" || record.Busy)
			record.Reason = fmt.Sprintf("its baseline %s ended in %s: %s",
				baseline.Case.Name, v, baseline.latest.Reason)
		}
		baselines[baseline.Case.Name] = baseline.latestValues
	}
	var values metric.Values
	if record.Verdict == "" {
		values = r.runCase(ctx, job, baselines, record)
	}
	// Cases that are compared run one at a time, so these fields need no lock.
	if len(job.Case.CompareGroup) > 1 {
		job.latest, job.latestValues = record, metric.Values{}
		backend.AddQualified(job.latestValues, lab.Base, values)
	}
	return record
}
