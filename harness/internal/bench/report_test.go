//go:build integration

package bench

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// manyRecords writes n real records of the oom lab again, ten for each of n/10 cases.
func manyRecords(b *testing.B, n int) string {
	var samples []*result.Record
	err := new(result.Reader).Read([]string{filepath.Join(testenv.Root, "results", "oom.jsonl")},
		func(r *result.Record) error {
			samples = append(samples, r)
			return nil
		})
	if err != nil {
		b.Fatal(err)
	}
	file := testenv.Must(os.Create(filepath.Join(b.TempDir(), result.FileName)))(b)
	defer file.Close()
	w := bufio.NewWriter(file)
	defer w.Flush()
	for i := range n {
		r := *samples[i/10%len(samples)]
		r.Case, r.Repeat, r.Source.Order = fmt.Sprint(r.Case, "-", i/10), i%10+1, i/10
		testenv.Must(w.Write(testenv.Must(r.Line())(b)))(b)
	}
	return file.Name()
}

func BenchmarkReport(b *testing.B) {
	few, many := manyRecords(b, 10_000), manyRecords(b, 100_000)
	for _, format := range []string{"markdown", "html", "csv"} {
		b.Run(format, func(b *testing.B) {
			var peak float64
			times := race(1, harness(b, &peak, "report", many, "--format", format),
				harness(b, &peak, "report", few, "--format", format))
			ratio(b, "10000", times[0], times[1], 11)
			atMost(b, "MiB", peak, 300)
		})
	}
}

// decodeAll returns a contender that decodes each line of a file with encoding/json, and does nothing with it.
func decodeAll[T any](b *testing.B, name string) func() {
	return func() {
		file := testenv.Must(os.Open(name))(b)
		defer file.Close()
		lines := bufio.NewScanner(file)
		lines.Buffer(nil, 1<<20)
		for lines.Scan() {
			if err := json.Unmarshal(lines.Bytes(), new(T)); err != nil {
				b.Fatal(err)
			}
		}
		if err := lines.Err(); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkReportAgainstDecoding(b *testing.B) {
	many := manyRecords(b, 100_000)
	times := race(3, harness(b, new(float64), "report", many, "--format", "markdown"),
		decodeAll[result.Record](b, many), decodeAll[map[string]any](b, many))
	ratio(b, "records", times[0], times[1], 1.2)
	ratio(b, "maps", times[0], times[2], 1.2)
}
