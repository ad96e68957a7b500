// Package reporttest has the records and assertions that the tests of reports and diffs share.
package reporttest

import (
	"encoding/xml"
	"errors"
	"io"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// Host is the host of every Record.
var Host = result.Host{
	Spec: "local", Cgroup: "v2", Engine: "docker", EngineVersion: "28.0", Kernel: "6.1", CPUs: 4, Arch: "amd64",
	Runtime: "runc", RuntimeVersion: "1.2", Driver: "systemd",
}

// Record returns one run of a case.
func Record(name string, verdict result.Verdict, columns ...result.Column) *result.Record {
	return &result.Record{
		Version: 1, Lab: "lab", Case: name, Repeat: 1, Host: Host, Verdict: verdict, Columns: columns,
		Source: result.Source{File: "lab.yaml", Args: []string{"run", "./lab.yaml"}, Host: "auto"},
	}
}

// Noisy returns a column of CPU time.
func Noisy(n float64) result.Column {
	return result.Column{Heading: "Time", Expr: "cpu_ms", Unit: metric.Milliseconds, Value: metric.Num(n)}
}

// Exact returns a column whose value does not vary by chance.
func Exact(name string, v metric.Value) result.Column {
	return result.Column{Heading: name, Expr: name, Value: v, Exact: true}
}

// WantLines compares lines whatever their padding.
func WantLines(t *testing.T, got string, lines ...string) {
	t.Helper()
	for _, line := range lines {
		if !strings.Contains(strings.Join(strings.Fields(got), " "), line) {
			t.Errorf("no %q in\n%s", line, got)
		}
	}
}

// FrozenRecords returns the sample records of format version 1. They hold every verdict, a summary, steps, a load
// and a cluster.
func FrozenRecords(t *testing.T) []*result.Record {
	t.Helper()
	var records []*result.Record
	reader := result.Reader{Warn: t.Errorf}
	_, self, _, _ := runtime.Caller(0)
	dir := filepath.Join(self, "../../../result/testdata")
	files := []string{filepath.Join(dir, "v1-services.jsonl"), filepath.Join(dir, "v1.jsonl")}
	err := reader.Read(files, func(r *result.Record) error {
		records = append(records, r)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return records
}

// SVGTexts returns the texts that a chart draws, and fails if it is not valid XML.
func SVGTexts(t *testing.T, svg string) string {
	t.Helper()
	var texts []string
	decoder, inText := xml.NewDecoder(strings.NewReader(svg)), false
	for {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return strings.Join(texts, " ")
		} else if err != nil {
			t.Fatalf("%v in\n%s", err, svg)
		}
		switch token := token.(type) {
		case xml.StartElement:
			inText = token.Name.Local == "text"
			if !slices.Contains(strings.Fields("svg title style g path text defs use"), token.Name.Local) {
				t.Errorf("the chart has a %s", token.Name.Local)
			}
		case xml.EndElement:
			inText = false
		case xml.CharData:
			if inText {
				texts = append(texts, string(token))
			}
		}
	}
}

// Repeats returns n records of one case, the first k of which are changed by edit.
func Repeats(k, n int, edit func(*result.Record)) []*result.Record {
	var records []*result.Record
	for i := range n {
		r := Record("a", result.Pass)
		r.Repeat, r.Containers = i+1, []result.Container{{Name: "app", ImageDigest: "sha256:1111"}}
		r.Observed = metric.Values{"outcome": metric.Str("completed"), "working_set_peak": metric.Num(100<<20 + i)}
		if i < k {
			edit(r)
		}
		records = append(records, r)
	}
	return records
}

// Memory returns a column of peak memory.
func Memory(mib float64) result.Column {
	return result.Column{Heading: "Peak", Expr: "memory_peak", Unit: metric.Bytes, Value: metric.Num(mib * (1 << 20))}
}

// Outcome returns a column of how a container ended.
func Outcome(text string) result.Column { return Exact("outcome", metric.Str(text)) }

// WantNone fails if any of the texts is there.
func WantNone(t *testing.T, got string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if strings.Contains(strings.Join(strings.Fields(got), " "), text) {
			t.Errorf("%q in\n%s", text, got)
		}
	}
}

// MatrixRecords returns the runs of a lab with a matrix.
func MatrixRecords() (records []*result.Record) {
	for _, version := range []string{"1.25", "1.26"} {
		for _, namespace := range []string{"host", "private"} {
			r := Record("one-cpu", result.Pass, Exact("go_version", metric.Str(version+".8")),
				Exact("cgroupns", metric.Str(namespace)),
				Exact("quota", metric.Num(1)), Exact("gomaxprocs", metric.Num(2)))
			r.Params = map[string]string{"go": version, "limits.cgroupns": namespace}
			r.Source.Axes = []string{"go", "limits.cgroupns"}
			r.Source.Order = len(records)
			r.Observed = metric.Values{"go_version": r.Columns[0].Value, "memory_max": metric.Num(67108864)}
			records = append(records, r)
		}
	}
	records[0].Verdict, records[0].Columns[3].Value = result.KnownBug, metric.Num(4)
	records[0].Checks = []result.Check{{Verdict: result.KnownBug, Issue: "golang/go#76390"}}
	skipped := Record("elsewhere", result.Skip)
	skipped.Reason = "needs 8 CPUs"
	return append(records, skipped)
}
