package redact

import (
	"os"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// Record masks a case's secrets wherever they appear in its record. It also replaces the paths of the cache and of the
// user's home directory with variables.
func Record(record *result.Record, c *lab.Case, cacheDir string) {
	var pairs []string
	for _, secret := range secretsOf(c) {
		pairs = append(pairs, secret, Mask)
	}
	if cacheDir != "" {
		pairs = append(pairs, cacheDir, "$CGROUPLAB_CACHE")
	}
	if home, err := os.UserHomeDir(); err == nil && len(home) > 1 {
		pairs = append(pairs, home+"/", "$HOME/")
	}
	redactor{strings.NewReplacer(pairs...)}.record(record)
}

type redactor struct{ *strings.Replacer }

func (r redactor) record(record *result.Record) {
	record.Source.Args = r.list(record.Source.Args)
	record.Reason = r.Replace(record.Reason)
	record.Cautions = r.list(record.Cautions)
	r.values(record.Observed)
	for i := range record.Checks {
		c := &record.Checks[i]
		c.Check, c.Reason = r.Replace(c.Check), r.Replace(c.Reason)
		r.values(c.Seen)
	}
	for i := range record.Timeline {
		e := &record.Timeline[i]
		e.Text, e.Output = r.Replace(e.Text), r.Replace(e.Output)
	}
	for i := range record.Columns {
		record.Columns[i].Value = r.value(record.Columns[i].Value)
	}
	for i := range record.Containers {
		c := &record.Containers[i]
		c.Command, c.Output = r.Replace(c.Command), r.Replace(c.Output)
		c.Request.Entrypoint, c.Request.Args = r.list(c.Request.Entrypoint), r.list(c.Request.Args)
		for name, text := range c.Request.Env {
			c.Request.Env[name] = r.Replace(text)
		}
	}
}

func (r redactor) list(texts []string) []string {
	texts = slices.Clone(texts)
	for i, text := range texts {
		texts[i] = r.Replace(text)
	}
	return texts
}

func (r redactor) value(v metric.Value) metric.Value {
	if v.Kind() == metric.Text {
		return metric.Str(r.Replace(v.String()))
	}
	return v
}

func (r redactor) values(values metric.Values) {
	for name, v := range values {
		values[name] = r.value(v)
	}
}
