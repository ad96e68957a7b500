package report

import (
	"strings"
	"testing"

	"gotest.tools/v3/golden"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// frozenRecords returns the sample records of format version 1. They hold every verdict, a summary, steps, a load
// and a cluster.
func frozenRecords(t *testing.T) []*result.Record {
	t.Helper()
	var records []*result.Record
	reader := result.Reader{Warn: t.Errorf}
	files := []string{"../result/testdata/v1-services.jsonl", "../result/testdata/v1.jsonl"}
	err := reader.Read(files, func(r *result.Record) error {
		records = append(records, r)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return records
}

// To accept a change in the output, run go test with -update and read the difference.
func TestEveryFormatMatchesItsGoldenFile(t *testing.T) {
	for _, format := range Formats {
		golden.Assert(t, renderReport(t, format, frozenRecords(t)), string(format)+".golden")
	}
}

func TestDetailMatchesItsGoldenFile(t *testing.T) {
	var out strings.Builder
	detail := NewDetail(&out, render.Style{})
	for _, r := range frozenRecords(t) {
		if r.Lab == "throttle" || r.Case == "observes" {
			_ = detail.Write(r) // Close reports any error
		}
	}
	if err := detail.Close(); err != nil {
		t.Fatal(err)
	}
	golden.Assert(t, out.String(), "detail.golden")
}

func TestDiffMatchesItsGoldenFiles(t *testing.T) {
	after := frozenRecords(t)[1:]
	for _, r := range after {
		r.Host.Kernel = "7.0"
		if r.Lab == "throttle" {
			r.Verdict, r.Observed["memory_max"] = result.Fail, metric.Num(1<<30)
		}
	}
	d, _ := compare(t, frozenRecords(t), after)
	for _, format := range []render.Format{render.Text, render.Markdown, render.JSON} {
		var out strings.Builder
		if err := d.Write(&out, format, render.Style{}); err != nil {
			t.Fatal(err)
		}
		golden.Assert(t, out.String(), "diff-"+string(format)+".golden")
	}
}
