//go:build integration

package bench

import (
	"math"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
)

// BenchmarkLoad sends 2,000 requests a second to a server that answers after 10 ms.
func BenchmarkLoad(b *testing.B) {
	const delay = 10
	file := testenv.Lab(b, `cases:
  - name: a
    workload: health
    repeat: 5
    steps:
      - load: {url: "http://app:8080/sleep?ms=10", rate: 2000, duration: 1s}
      - {load: {url: "http://app:8080/sleep?ms=10", rate: 2000, duration: 5s}, name: busy, expect: [requests == 10000]}
`)
	records := testenv.Finish(b, testenv.Command(b, "run", file)).Want(b, 0).Records
	of := func(name string) float64 {
		var values []float64
		for _, r := range records {
			values = append(values, r.Observed["busy."+name].Float())
		}
		return median(values)
	}
	atMost(b, "ms-late", of("late_ms"), 2)
	for _, p := range []string{"p50", "p90", "p99"} {
		atMost(b, "ms-off-"+p, math.Abs(of(p+"_ms")-delay), 2)
	}
}
