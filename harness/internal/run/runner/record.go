package runner

import (
	"errors"
	"maps"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab/check"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/backend"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/observe"
)

// newRecord returns a job's record with all that is known before it runs.
func (r *Runner) newRecord(job Job) *result.Record {
	c := job.Case
	var source result.Source
	if r.Source != nil {
		source = r.Source(c.Lab)
	}
	source.Title, source.About, source.Links, source.Hash = c.Lab.Title, c.Lab.About, c.Lab.Links, c.Lab.Hash
	source.Tables, source.Chart, source.Label, source.Highlight = c.Lab.Tables, c.Lab.Chart, c.Label, c.Highlight
	source.Order, source.Axes, source.Host = c.Order, c.Axes, job.HostSpec.Text
	record := &result.Record{
		Version:   result.Version,
		RunID:     r.RunID,
		StartedAt: time.Now().UTC().Truncate(time.Millisecond),
		Lab:       c.Lab.Name,
		Case:      c.Name,
		Params:    map[string]string{},
		Host:      result.Host{Spec: job.Target.Host(), Engine: job.Target.Engine, Node: job.Target.Node},
		Observed:  metric.Values{},
		Checks:    []result.Check{},
		Source:    source,
	}
	maps.Copy(record.Params, c.Params)
	return record
}

// notRunRecord returns the only record of a job that an error has kept from starting.
func (r *Runner) notRunRecord(job Job, err error) *result.Record {
	record := r.newRecord(job)
	record.Repeat = 1
	setVerdict(record, job.Case, nil, err)
	return record
}

// setVerdict gives a record its verdict. If an error means that the run cannot be trusted, neither can the checks that
// were made on the way, so they are dropped.
func setVerdict(record *result.Record, c *lab.Case, checks []result.Check, err error) {
	if reason, skipped := errors.AsType[backend.SkipError](err); skipped {
		record.Verdict, record.Reason = result.Skip, string(reason)
		return
	}
	if err != nil {
		record.Verdict, record.Reason, record.Err, record.Untrusted = result.Error, err.Error(), err, checks
		record.Busy = backend.IsBusyHost(err)
		return
	}
	for _, checked := range checks {
		for name, v := range checked.Seen {
			checked.Seen[name] = observe.Shorten(v)
		}
	}
	record.Checks = append(record.Checks, checks...)
	record.Verdict, record.Reason = check.RunVerdict(checks)
	if c.NoChecks && (record.Verdict == result.Pass || record.Verdict == result.Skip) {
		record.Verdict, record.Reason = result.Observed, ""
	}
}

func (r *Runner) emit(record *result.Record) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	// Records after one that was lost would hide that the command stopped early.
	if r.emitErr != nil {
		return r.emitErr
	}
	if !record.Summary && r.progress.Of > 1 {
		r.progress.N++
		record.Progress = new(r.progress)
	}
	r.emitErr = r.Emit(record)
	return r.emitErr
}
