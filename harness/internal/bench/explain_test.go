//go:build integration

package bench

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
)

func BenchmarkExplain(b *testing.B) {
	explain := func(workloads int) func() {
		var text strings.Builder
		for i := range workloads {
			fmt.Fprintf(&text, `---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web-%d}
spec:
  template:
    spec:
      initContainers: [{name: proxy, restartPolicy: Always}]
      containers:
        - name: app
          env: [{name: GOMEMLIMIT, value: 512Mi}]
          resources: {limits: {cpu: 500m, memory: 1Gi}}
          readinessProbe: {httpGet: {path: /readyz, port: 80}}
`, i)
		}
		file := testenv.File(b, "all.yaml", text.String())
		return func() {
			cmd := testenv.CommandWithoutEngines(b, "explain", file)
			cmd.Stdout = io.Discard
			testenv.Finish(b, cmd).Want(b, 0)
		}
	}
	times := race(5, explain(10_000), explain(1_000), explain(1))
	b.Logf("one workload takes %v", times[2])
	ratio(b, "1000", times[0], times[1], 11)
}
