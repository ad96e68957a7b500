//go:build integration

package e2e

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/docker/go-units"
	"github.com/opencontainers/cgroups"
	"github.com/opencontainers/cgroups/manager"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
)

// makeParent makes a cgroup with one limit, such as memory=64m, and returns the flag that puts a container in it.
func makeParent(t *testing.T, limit string) (flag string, remove func() error) {
	config := &cgroups.Cgroup{
		Path:      fmt.Sprint("/cgrouplab-test-", testenv.Pool.Session.ID, "-", testenv.Pool.Session.NextID()),
		Resources: &cgroups.Resources{SkipDevices: true},
	}
	if name, value, _ := strings.Cut(limit, "="); name == "memory" {
		config.Memory = testenv.Must(units.RAMInBytes(value))(t)
		config.MemorySwap = config.Memory
	} else {
		config.CpuQuota = int64(100000 * testenv.Must(strconv.ParseFloat(value, 64))(t))
	}
	parent := testenv.Must(manager.New(config))(t)
	testenv.Must(0, errors.Join(parent.Apply(-1), parent.Set(config.Resources)))(t)
	return "--cgroup-parent=" + config.Path + " ", parent.Destroy
}

// raiseParent raises the memory limit of a cgroup that makeParent has made to 256 MiB.
func raiseParent(t *testing.T, flag string) {
	config := &cgroups.Cgroup{
		Path:      strings.TrimSpace(strings.TrimPrefix(flag, "--cgroup-parent=")),
		Resources: &cgroups.Resources{SkipDevices: true, Memory: 256 << 20, MemorySwap: 256 << 20},
	}
	testenv.Must(0, testenv.Must(manager.New(config))(t).Set(config.Resources))(t)
}
