package report

import (
	"strings"
	"testing"

	"gotest.tools/v3/golden"

	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
)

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
