//go:build integration

package bench

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
)

func deployments(count int) string {
	var text strings.Builder
	for i := range count {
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
	return text.String()
}

func BenchmarkExplain(b *testing.B) {
	explain := func(workloads int) func() {
		file := testenv.File(b, "all.yaml", deployments(workloads))
		return func() {
			cmd := testenv.CommandWithoutEngines(b, "explain", file)
			cmd.Stdout = io.Discard
			testenv.Finish(b, cmd).Want(b, 0)
		}
	}
	times := race(5, explain(10_000), explain(1_000), explain(1))
	b.Logf("one workload takes %v", median(times[2]))
	ratio(b, "1000", times[0], times[1], 11)
}

func BenchmarkExplainFiftyThousand(b *testing.B) {
	var peak float64
	many, few := testenv.File(b, "many.yaml", deployments(50_000)), testenv.File(b, "few.yaml", deployments(5_000))
	times := race(5, harness(b, &peak, "explain", many), harness(b, new(float64), "explain", few))
	atMost(b, "MiB", peak, 400)
	ratio(b, "5000", times[0], times[1], 11)
}

// BenchmarkExplainARepository has 20 overlays of one base, and 20 charts.
func BenchmarkExplainARepository(b *testing.B) {
	testenv.UseRenderers(b)
	dir := b.TempDir()
	files := fstest.MapFS{
		"base/kustomization.yaml": {Data: []byte("resources: [all.yaml]")},
		"base/all.yaml":           {Data: []byte(deployments(10))},
	}
	for i := range 20 {
		for name, text := range map[string]string{
			"overlay-%d/kustomization.yaml": fmt.Sprintf("{namespace: team-%d, resources: [../base]}", i),
			"chart-%d/Chart.yaml":           "{apiVersion: v2, name: web, version: 1.0.0}",
			"chart-%d/values.yaml":          "memory: 1Gi",
			"chart-%d/templates/all.yaml":   strings.ReplaceAll(deployments(10), "1Gi", "{{ .Values.memory }} "),
		} {
			files[fmt.Sprintf(name, i)] = &fstest.MapFile{Data: []byte(text)}
		}
	}
	testenv.Must(0, os.CopyFS(dir, files))(b)
	times := race(3, func() {
		testenv.Finish(b, testenv.CommandWithoutEngines(b, "explain", dir)).Want(b, 0, "with 800 containers")
	}, func() {
		loop := exec.Command("sh", "-ec",
			`for d in overlay-*; do kustomize build $d; done; for d in chart-*; do helm template $d; done`)
		loop.Dir = dir
		testenv.Must(0, loop.Run())(b)
	})
	ratio(b, "shell-loop", times[0], times[1], 1)
}
