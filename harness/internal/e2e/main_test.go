//go:build integration

// Package e2e tests the cgrouplab binary on real engines and kernels.
package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/engine"
)

const both = "--engine=docker,podman"

func TestMain(m *testing.M) { testenv.Main(m) }

func cgrouplab(t *testing.T, args ...string) testenv.Run {
	t.Helper()
	return testenv.Finish(t, testenv.Command(t, args...))
}

func eachEngine(t *testing.T, test func(t *testing.T, name string)) {
	for _, name := range engine.Names {
		t.Run(name, func(t *testing.T) { test(t, name) })
	}
}

// until waits for something that is bound to happen.
func until(t *testing.T, what string, happened func() bool) {
	t.Helper()
	for start := time.Now(); !happened(); time.Sleep(20 * time.Millisecond) {
		if time.Since(start) > 5*time.Minute {
			t.Fatalf("still waiting until %s", what)
		}
	}
}

// firstRecord waits until a command has stored a record, and returns its run's ID.
func firstRecord(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	until(t, "there is a record", func() bool { return len(testenv.Records(t, cmd)) > 0 })
	return testenv.Records(t, cmd)[0].RunID
}

func containers(t *testing.T, name, runID string) int {
	t.Helper()
	found, err := testenv.Engine(t, name).ListByLabel(t.Context(), "cgrouplab.run="+runID)
	if err != nil {
		t.Fatal(err)
	}
	return len(found)
}

// traces lists the files, cgroups, mounts and processes that bear a run's ID.
func traces(runID string) []string {
	var found []string
	for _, pattern := range []string{
		"/tmp/*", "/sys/fs/cgroup/*", "/sys/fs/cgroup/*/*", filepath.Join(testenv.Pool.Cache.Dir, "runs", "*"),
	} {
		matches, _ := filepath.Glob(pattern + runID + "*")
		found = append(found, matches...)
	}
	return append(append(found, parents(runID)...),
		mentioning(runID, "/proc/self/mountinfo", "/proc/[0-9]*/cmdline")...)
}

func mentioning(text string, patterns ...string) []string {
	var found []string
	for _, pattern := range patterns {
		files, _ := filepath.Glob(pattern)
		for _, file := range files {
			if data, _ := os.ReadFile(file); strings.Contains(string(data), text) {
				found = append(found, file)
			}
		}
	}
	return found
}

func wantNoTrace(t *testing.T, runID string) {
	t.Helper()
	if found := traces(runID); found != nil {
		t.Errorf("the run left %q", found)
	}
	for _, name := range engine.Names {
		if n := containers(t, name, runID); n > 0 {
			t.Errorf("the run left %d containers in %s", n, name)
		}
	}
}

// shipped returns the text of a shipped lab.
func shipped(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(testenv.Root, "labs", name+".yaml"))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}
