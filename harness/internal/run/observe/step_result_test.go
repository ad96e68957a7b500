package observe

import (
	"maps"
	"slices"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
)

func TestALoadWithoutLatenciesKeepsItsCounts(t *testing.T) {
	one := metric.Num(1)
	got := StepResult{
		Values:  metric.Values{"requests": one, "errors": one, "p50_ms": one, "p99_ms": one, "max_ms": one},
		Samples: map[string][]metric.Value{"p50_ms": {one}},
	}.WithoutLatencies()
	if !slices.Equal(slices.Sorted(maps.Keys(got.Values)), []string{"errors", "requests"}) || got.Samples != nil {
		t.Errorf("got %+v", got)
	}
}
