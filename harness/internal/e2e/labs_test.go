//go:build integration

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
)

var coreLabs = []string{"limits", "oom", "throttle", "gomemlimit"}

func TestCoreLabsPassAndLeaveNoTrace(t *testing.T) {
	run := testenv.Finish(t,
		testenv.CommandWithoutEngines(t, append([]string{"run", "--host=local", "--fail-on-skip", both},
			coreLabs...)...)).Want(t, 0, "48 pass").WantNoCautions(t)
	wantNoTrace(t, run.Records[0].RunID)

	home, _ := os.UserHomeDir()
	for _, r := range run.Records {
		if line, _ := r.Line(); strings.Contains(string(line), home+"/") {
			t.Errorf("a record holds the home path: %s", line)
		}
	}
}

func TestALabFailsWhenAnExpectationIsWrong(t *testing.T) {
	for _, test := range []struct{ lab, only, right, wrong, seen string }{
		{"limits", "512m*", "memory_max == 536870912", "memory_max == 512000000", "memory_max = 536870912"},
		{"oom", "exits*", `outcome == "failed"`, `outcome == "oom-killed"`, `outcome = "failed"`},
		{"throttle", "no-quota", "nr_periods == 0", "nr_periods == 20", "nr_periods = 0"},
		{"gomemlimit", "limit", `outcome == "oom-killed"`, `outcome == "completed"`, `outcome = "oom-killed"`},
	} {
		text := shipped(t, test.lab)
		line := 1 + strings.Count(text[:strings.Index(text, test.right)], "\n")
		file := testenv.File(t, "wrong.yaml", strings.Replace(text, test.right, test.wrong, 1))
		cgrouplab(t, "run", file, "--case", test.only, both).
			Want(t, 1, "2 fail", fmt.Sprintf("wrong.yaml:%d: %s", line, test.wrong), "saw "+test.seen)
	}
}

func TestExitCodes(t *testing.T) {
	const passes = "  - {name: passes, expect: [exit_code == 0]}\n"
	const skips = "  - {name: skips, needs: {min_cpus: 4096}, expect: none}\n"
	const errs = "  - {name: errs, expect: [heap_peak != 1]}\n"
	for _, test := range []struct {
		cases, flag string
		code        int
		text        string
	}{
		{passes + skips, "--jobs=1", 0, "needs 4096 CPUs"},
		{passes + skips, "--fail-on-skip", 3, "1 skipped"},
		{skips, "--jobs=1", 3, "every case was skipped"},
		{passes + errs, "--jobs=1", 3, "heap_peak was not measured"},
		{errs + "  - {name: fails, expect: [exit_code == 1]}\n", "--jobs=1", 1, "1 fail, 1 error"},
		{"  - {name: moot, expect: [{check: running, when: host.cpus > 999}]}\n",
			"--jobs=1", 3, "none of its checks applies"},
	} {
		cgrouplab(t, "run", "--host=local", test.flag,
			testenv.Lab(t, "defaults: {workload: catcg}\ncases:\n"+test.cases)).Want(t, test.code, test.text)
	}
}

func TestAtLeastAddsASummaryThatCounts(t *testing.T) {
	// A container's ID ends in a digit 10 times of 16, so 40 repeats see both.
	file := testenv.Lab(t, `cases:
  - name: chance
    workload: catcg
    limits: {cgroupns: host}
    repeat: 40
    expect: [{check: 'cgroup_line matches "[0-9](\\.scope)?(/container)?$"', at_least: 1}]
`)
	run := cgrouplab(t, "run", file).Want(t, 0, "1 pass")
	last := run.Records[len(run.Records)-1]
	if len(run.Records) != 41 || !last.Summary || last.N != 40 || last.K == 0 || last.K == 40 {
		t.Errorf("%d records, the last with %+v", len(run.Records), last.Score)
	}
}
