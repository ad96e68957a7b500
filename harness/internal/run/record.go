package run

import (
	"os"
	"strings"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// blank returns a job's record with all that is known before it runs.
func (r *Runner) blank(job Job) *result.Record {
	c := job.Case
	var source result.Source
	if r.Source != nil {
		source = r.Source(c.Lab)
	}
	source.Title, source.About, source.Links, source.Hash = c.Lab.Title, c.Lab.About, c.Lab.Links, c.Lab.Hash
	source.Order, source.Axes, source.Host = c.Order, c.Axes, job.Asked.Text
	return &result.Record{
		Version: result.Version, RunID: r.Pool.Session.ID, StartedAt: time.Now().UTC().Truncate(time.Millisecond),
		Lab: c.Lab.Name, Case: c.Name, Params: c.Params,
		Host:     result.Host{Spec: job.Target.Host(), Engine: job.Target.Engine},
		Observed: result.Values{}, Checks: []result.Check{}, Source: source,
	}
}

// unrun returns the one record of a job that never started.
func (r *Runner) unrun(job Job, verdict result.Verdict, reason string) *result.Record {
	record := r.blank(job)
	record.Repeat, record.Verdict, record.Reason = 1, verdict, reason
	return record
}

func (r *Runner) emit(record *result.Record) error {
	record.Reason = r.scrub(record.Reason)
	scrubAll := func(values result.Values) {
		for name, v := range values {
			if v.Kind() == result.Text {
				values[name] = result.Str(r.scrub(v.String()))
			}
		}
	}
	scrubAll(record.Observed)
	for _, c := range record.Checks {
		scrubAll(c.Seen)
	}
	for i, event := range record.Timeline {
		record.Timeline[i].Output = r.scrub(event.Output)
	}
	for i, column := range record.Columns {
		if column.Value.Kind() == result.Text {
			record.Columns[i].Value = result.Str(r.scrub(column.Value.String()))
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.Emit(record)
}

// scrub takes the user's own paths out of a message, since records get published.
func (r *Runner) scrub(message string) string {
	message = strings.ReplaceAll(message, r.Pool.Cache.Dir, "$CGROUPLAB_CACHE")
	if home, err := os.UserHomeDir(); err == nil && len(home) > 1 {
		message = strings.ReplaceAll(message, home+"/", "$HOME/")
	}
	return message
}
