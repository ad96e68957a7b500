//go:build integration

package bench

import (
	"testing"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
)

// BenchmarkWarmCluster times a case from its start until its pod runs: first on a
// new cluster, and then on the one that the case before it has left.
func BenchmarkWarmCluster(b *testing.B) {
	file := testenv.Lab(b, `cases:
  - name: a
    cluster: {}
    manifests: {web: {apiVersion: v1, kind: Pod, spec: {containers: [{name: a, image: memhog, args: [-max=1m, -hold=1m]}]}}}
    steps: [{wait: pod("web").running}]
`)
	var cold, warm []time.Duration
	for range 3 {
		records := testenv.Finish(b, testenv.CommandWithoutEngines(b, "run", file, "--repeat=3")).Want(b, 0).Records
		cold = append(cold, records[1].StartedAt.Sub(records[0].StartedAt))
		warm = append(warm, records[2].StartedAt.Sub(records[1].StartedAt))
	}
	ratio(b, "cold", warm, cold, 0.5)
}
