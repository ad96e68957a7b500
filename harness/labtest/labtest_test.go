//go:build integration

package labtest_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/moby/moby/api/types/container"
	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/wait"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
	"github.com/cgrouplab/cgrouplab/harness/labtest"
)

func TestMain(m *testing.M) {
	testenv.Main(m, testenv.ForTestcontainers, func() error {
		return exec.Command(testenv.Binary, "images", "load", "memhog", "--engine=docker").Run()
	})
}

func TestAsNobodyOnAReadOnlyRoot(t *testing.T) {
	ctr, err := testcontainers.Run(t.Context(), "cgrouplab/memhog", testcontainers.WithCmd("-max=1MiB", "-exit=137"),
		testcontainers.WithWaitStrategy(wait.ForExit()),
		testcontainers.WithConfigModifier(func(c *container.Config) { c.User = "65534" }),
		testcontainers.WithHostConfigModifier(func(h *container.HostConfig) {
			h.ReadonlyRootfs = true
			h.Memory = 64 << 20
		}),
		labtest.WithLimits("--pids-limit=50"))
	testcontainers.CleanupContainer(t, ctr)
	if err != nil {
		t.Fatal(err)
	}
	if err := labtest.Check(t.Context(), ctr, `outcome == "failed"`, "exit_code == 137", "pids_max == 50",
		"memory_max == 64*MiB"); err != nil {
		t.Error(err)
	}
	for check, want := range map[string]string{
		`not (stdout contains "x")`: "stdout was not measured",
		"memory_mxa > 0":            "memory_max",
		"1 < 2":                     "tests nothing",
	} {
		wantError(t, labtest.Check(t.Context(), ctr, check), want)
	}
	wantError(t, labtest.Check(t.Context(), ctr), "no checks")
}

func TestSharedMemoryUlimitsAndTheDisk(t *testing.T) {
	ctr, err := testcontainers.Run(t.Context(), "cgrouplab/memhog",
		testcontainers.WithCmd("-file=/tmp/file", "-max=4MiB", "-write=direct"),
		testcontainers.WithWaitStrategy(wait.ForExit()),
		labtest.WithLimits("--shm-size=8m", "--ulimit=nofile=100:200", "--ulimit=core=0", "--device-write-bps=4mb"))
	testcontainers.CleanupContainer(t, ctr)
	if err != nil {
		t.Fatal(err)
	}
	if err := labtest.Check(t.Context(), ctr, "shm_size == 8*MiB", "nofile == 100", "io_write_bps_max == 4*MiB",
		"io_write_bytes >= 4*MiB"); err != nil {
		t.Error(err)
	}
}

func TestMisuse(t *testing.T) {
	for flag, want := range map[string]string{
		"--memory=64Mi": "Docker spells it 64m", "--privileged": "is not --NAME=VALUE",
	} {
		_, err := testcontainers.Run(t.Context(), "cgrouplab/memhog", labtest.WithLimits(flag))
		wantError(t, err, want)
	}
	ctr := testenv.Must(testcontainers.Run(t.Context(), "cgrouplab/memhog", testcontainers.WithCmd("-max=1MiB")))(t)
	testcontainers.CleanupContainer(t, ctr)
	wantError(t, labtest.Check(t.Context(), ctr, "oom_kills == 0"), "started WithLimits")
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error with %q", err, text)
	}
}
