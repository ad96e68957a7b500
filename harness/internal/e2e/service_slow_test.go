//go:build integration && slow

package e2e

import (
	"testing"
)

func TestAPackageUnderLoadInAVM(t *testing.T) {
	in(t, serviceProject(t), "run", both, "--host=vm:v2", "labs/service.yaml").Want(t, 0, "2 pass")
}

func TestTheLatencyLab(t *testing.T) {
	cgrouplab(t, "run", "latency", "--host=local", "--host=vm:v2", "--case=*v2").Want(t, 0, "1 pass")
	cgrouplab(t, "run", "latency", "--host=local", both).Want(t, 0, "8 pass").WantNoCautions(t)
}
