package diff

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// Each stored container lab has several runs of every case on one host, and nothing changed between them.
func TestTwoSingleRunsOfAShippedLabShowNoChange(t *testing.T) {
	files, _ := filepath.Glob("../../../../results/*.jsonl") // the pattern is valid
	files = slices.DeleteFunc(files, func(file string) bool { return strings.HasPrefix(filepath.Base(file), "k8s-") })
	if len(files) < 28 {
		t.Fatalf("there are records of only %d container labs", len(files))
	}
	answers := map[Answer]int{}
	for _, file := range files {
		runs := map[int][]*result.Record{}
		err := new(result.Reader).Read([]string{file}, func(r *result.Record) error {
			if !r.Summary {
				r.Progress = nil // or each side would count as a command that stopped early
				runs[r.Repeat] = append(runs[r.Repeat], r)
			}
			return nil
		})
		if err != nil || runs[2] == nil {
			t.Errorf("%s has no second run: %v", file, err)
		}
		for a := 1; runs[a] != nil; a++ {
			for b := 1; runs[b] != nil; b++ {
				if a == b {
					continue
				}
				d, text := compare(t, runs[a], runs[b])
				if answers[d.Answer()]++; d.Answer() == Changed {
					t.Errorf("%s, run %d against run %d:\n%s", file, a, b, text)
				}
			}
		}
	}
	t.Logf("%d labs: %v", len(files), answers)
}
