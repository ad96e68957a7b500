//go:build integration && slow

package e2e

import (
	"strings"
	"testing"
)

func TestAPackageUnderLoadInAVM(t *testing.T) {
	in(t, serviceProject(t), "run", both, "--host=vm:v2", "labs/service.yaml").Want(t, 0, "2 pass")
}

func TestTheLatencyLab(t *testing.T) {
	cgrouplab(t, "run", "latency", "--host=local", "--host=vm:v2", "--case=*v2").Want(t, 0, "1 pass")
	cgrouplab(t, "run", "latency", "--host=local", both).Want(t, 0, "8 pass").WantNoCautions(t)
}

// Starting one container after another keeps the engine at work for the whole run.
func TestStartingLoadCommandsIsTheCasesOwnWork(t *testing.T) {
	steps := strings.Repeat("      - load: {image: SHELL, command: [bash, -c, ':']}\n", 8)
	runWithShell(t, "cases:\n  - name: many\n    workload: health\n    expect: [cpu_ms < 500]\n    steps:\n"+steps).
		Want(t, 0, "All 2 runs passed")
}
