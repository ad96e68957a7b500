package run

import (
	"os"
	"slices"
	"strings"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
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
	record := &result.Record{
		Version: result.Version, RunID: r.Pool.Session.ID, StartedAt: time.Now().UTC().Truncate(time.Millisecond),
		Lab: c.Lab.Name, Case: c.Name, Params: map[string]string{},
		Host:     result.Host{Spec: job.Target.Host(), Engine: job.Target.Engine, Node: job.Target.Node},
		Observed: metric.Values{}, Checks: []result.Check{}, Source: source,
	}
	for key, value := range c.Params {
		record.Params[key] = masked(key, value)
	}
	return record
}

// unrun returns the one record of a job that never started.
func (r *Runner) unrun(job Job, verdict result.Verdict, reason string) *result.Record {
	record := r.blank(job)
	record.Repeat, record.Verdict, record.Reason = 1, verdict, reason
	return record
}

func (r *Runner) emit(c *lab.Case, record *result.Record) error {
	scrub(record, r.scrubber(c))
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.Emit(record)
}

// scrubber takes secrets and the user's own paths out of a text, since records
// get published.
func (r *Runner) scrubber(c *lab.Case) *strings.Replacer {
	var pairs []string
	for _, secret := range secretsOf(c) {
		pairs = append(pairs, secret, Mask)
	}
	pairs = append(pairs, r.Pool.Cache.Dir, "$CGROUPLAB_CACHE")
	if home, err := os.UserHomeDir(); err == nil && len(home) > 1 {
		pairs = append(pairs, home+"/", "$HOME/")
	}
	return strings.NewReplacer(pairs...)
}

func scrub(record *result.Record, scrubber *strings.Replacer) {
	texts := func(all ...*string) {
		for _, text := range all {
			*text = scrubber.Replace(*text)
		}
	}
	list := func(all []string) {
		for i := range all {
			texts(&all[i])
		}
	}
	value := func(v metric.Value) metric.Value {
		if v.Kind() == metric.Text {
			return metric.Str(scrubber.Replace(v.String()))
		}
		return v
	}
	values := func(all metric.Values) {
		for name, v := range all {
			all[name] = value(v)
		}
	}

	record.Source.Args = slices.Clone(record.Source.Args)
	list(record.Source.Args)
	texts(&record.Reason)
	list(record.Cautions)
	values(record.Observed)
	for i := range record.Checks {
		texts(&record.Checks[i].Check, &record.Checks[i].Reason)
		values(record.Checks[i].Seen)
	}
	for i := range record.Timeline {
		texts(&record.Timeline[i].Text, &record.Timeline[i].Output)
	}
	for i, column := range record.Columns {
		record.Columns[i].Value = value(column.Value)
	}
	for i, c := range record.Containers {
		texts(&record.Containers[i].Command, &record.Containers[i].Output)
		list(c.Request.Args)
		for name, text := range c.Request.Env {
			c.Request.Env[name] = scrubber.Replace(text)
		}
	}
}
