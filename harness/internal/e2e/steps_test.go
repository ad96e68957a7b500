//go:build integration

package e2e

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

func TestFieldLabsOnTheLocalEngines(t *testing.T) {
	cgrouplab(t, "run", "exit-137", "live-update", "pids", "exec-oom", "gc-thrash",
		"--host=local", "--fail-on-skip", both).Want(t, 0, "40 pass").WantNoCautions(t)
}

// The multi-gen LRU is either on or off on this machine, so one of the cases goes to a VM.
func TestThePageCacheLab(t *testing.T) {
	run := cgrouplab(t, "run", "page-cache", "--fail-on-skip", both).Want(t, 0, "8 pass").WantNoCautions(t)
	for _, r := range run.Records {
		if strings.HasPrefix(r.Case, "read-twice") && *r.Host.MGLRU != strings.HasSuffix(r.Case, "LRU") {
			t.Errorf("%s ran on %+v", r.Case, r.Host)
		}
	}
}

// sequence uses every verb, parents that nest, cgroup-conf and a comparison.
const sequence = `defaults: {workload: memhog, args: [-max=10MiB, -hold=5m], timeout: 3m}
cases:
  - {name: plain, steps: [{wait: allocated > 0, name: up}]}
  - name: sequence
    parents: {outer: {memory: 256m}, inner: {cgroup-parent: outer, cpus: 0.5}}
    containers:
      first: {limits: {cgroup-parent: inner, cgroup-conf: {pids.max: 77}}, capture: {got: 'allocated (\d+) MiB'}}
      late: {limits: {cgroup-parent: outer}}
    steps:
      - wait: first.allocated > 0
        expect: [not late.running, first.pids_max == 77, first.memory_max == unlimited, outer.memory_max == 256*MiB, inner.cpu_quota_us == 50000]
      - {start: late, always: first.running}
      - {wait: late.allocated > 0 && outer.memory_anon > inner.memory_anon + 9*MiB, timeout: 1m} # memory.stat may lag
      - update: {inner: {cpus: 1}, first: {cpu-period: 50000, cpu-quota: 40000}}
        expect: [inner.cpu_quota_us == 100000, first.cpu_quota_us == 40000]
      - update: {inner: {cpu-period: 80000}, outer: {memory-swap: 512m, pids-limit: 0}}
        expect: [inner.cpu_quota_us == 100000, inner.cpu_period_us == 80000, outer.swap_max == 256*MiB, outer.pids_max == unlimited]
      - {exec: {first: [/memhog, -max=3MiB]}, expect: [output == "allocated 3 MiB\n", first.reported.got == 3, first.allocated == 10*MiB, first.reported.allocated == 3*MiB]}
      - {exec: {first: [/missing]}, expect: [not ok, status == 127]}
      - {stop: late, name: down, expect: [late.outcome == "completed"]}
      - start: late
      - {hold: late.running && first.allocated == 10*MiB, for: 1s, name: calm}
    expect:
      - calm.first.duration_ms >= 1000 && calm.first.duration_ms < first.duration_ms && calm.at_ms > down.at_ms
      - late.duration_ms > down.late.duration_ms + 1000
      - {check: first.allocated == base.up.allocated, against: plain}
`

func TestSteps(t *testing.T) {
	run := cgrouplab(t, "run", both, "--case=sequence", "--format=html", testenv.Lab(t, sequence)).Want(t, 0, "4 pass",
		"stroke-dasharray:1.5,2.5", "8. stop late")
	wantNoTrace(t, run.Records[0].RunID)
}

func TestStepsThatGoWrong(t *testing.T) {
	for _, test := range []struct {
		keys  string
		code  int
		texts []string
	}{
		{"steps: [{wait: allocated > 0}, {wait: allocated > GiB, timeout: 500ms}, {stop: app}]", 1,
			[]string{
				"still false at the step's timeout of 500ms", "saw allocated = 1048576", "1. wait allocated > 0: pass",
				"2. wait allocated > GiB: fail",
			}},
		{"timeout: 2s, steps: [{wait: not running}]", 1, []string{"the case's timeout of 2s"}},
		{"steps: [{wait: heap > 0, timeout: 500ms}]", 3, []string{"heap was not measured"}},
		{"args: [-max=1m, -hold=500ms], steps: [{hold: running, for: 30s}]", 1, []string{"saw running = false"}},
		{"steps: [{wait: allocated > 0}, {stop: app, always: running}]", 1, []string{"saw running = false"}},
		{"steps: [{wait: allocated > 0}, {hold: gomaxprocs > 0, for: 300ms}]",
			3, []string{"gomaxprocs was not measured afresh"}},
		{"steps: [{update: {app: {cpuset-cpus: '4000'}}}], expect: [running]", 1, []string{"saw ok = false"}},
		{"steps: [{stop: app}], expect: [{check: running, when: host.cpus > 999}]",
			3, []string{"none of its checks applies"}},
		{"steps: [{wait: allocated > 0}], expect: [{check: running, when: host.cpus > 999}]",
			3, []string{"none of its checks applies"}},
		{"repeat: 2, steps: [{stop: app}], expect: [{check: running, when: host.cpus > 999, at_least: 1}]",
			3, []string{"every case was skipped"}},
		{"steps: [{wait: allocated > 0}, {stop: app}, {hold: working_set < GiB, for: 300ms}]",
			3, []string{"app ended (completed, exit code 0)", "before the step"}},
		{"limits: {cpuset-cpus: '4000'}, steps: [{wait: not running}]",
			3, []string{"app was refused, and no check expects that"}},
		{"steps: [{wait: allocated > 0}, {exec: {app: [/memhog, -max=1m, -hold=2s]}, timeout: 1s}]",
			3, []string{"timeout of 1s ran out"}},
		{"limits: {memory: 32m, memory-swap: 32m}, args: [-every=1ms], steps: [{wait: 'not running && " +
			"engine_memory_max == 1', timeout: 2s}]", 1, []string{"engine_memory_max = 33554432"}},
		{"limits: {cgroup-conf: {memory.high: 1G, memory.swappiness: 1}}, expect: [running]",
			3, []string{"1 skip", "cgroups have no memory."}},
		{"parents: {p: {pids-limit: 99}}, limits: {cgroup-parent: p}, steps: [{stop: app}], expect: " +
			"[p.pids_denied == 0]", 3, []string{"p.pids_denied was not measured"}},
		{"limits: {cgroup-conf: {pids.max: many}}, expect: [outcome == 'refused', refusal contains 'pids.max']",
			0, []string{"1 pass"}},
	} {
		file := testenv.Lab(t,
			"defaults: {workload: memhog, args: [-max=1m, -hold=5m]}\ncases: [{name: a, "+test.keys+"}]\n")
		run := cgrouplab(t, "run", "--host=local", file).Want(t, test.code, test.texts...)
		if strings.Contains(run.Stdout, "3. stop") {
			t.Errorf("a step ran after one had failed:\n%s", run.Stdout)
		}
	}
}

func TestAHoldSeesEveryReport(t *testing.T) {
	cgrouplab(t, "run", testenv.Lab(t, `cases:
  - name: blip
    image: `+testenv.ImageOf(t, "example/blip:1", nil, testenv.Programs(t, "sh", "sleep")...)+`
    args: [sh, -c, "echo cgrouplab: x=0; sleep 1; printf 'cgrouplab: x=1\\ncgrouplab: x=0\\n'; sleep 30"]
    steps: [{wait: reported.x == 0}, {hold: reported.x == 0, for: 20s}]
`)).Want(t, 1, "saw reported.x = 1")
}

func TestACheckSeesAllOfAStepsOutputOrNone(t *testing.T) {
	image := testenv.ImageOf(t, "example/talker:1", nil, testenv.Programs(t, "seq", "sleep")...)
	dir := project(t, map[string]string{"lab.yaml": `version: 1
name: long
cases:
  - name: exec
    image: ` + image + `
    args: [sleep, "60"]
    steps:
      - {exec: {app: [seq, "20000"]}, name: long, expect: [output contains "10000"]}
      - {exec: {app: [seq, "400000"]}, name: longer}
    expect: [long.output contains "10000", not (longer.output contains "200000")]
  - name: get
    package: ./cmd/api
    steps:
      - {get: "http://app:8080/page?bytes=1048576", name: long, expect: [output endsWith "!"]}
      - {get: "http://app:8080/page?bytes=1048577", name: longer}
    expect: [long.output endsWith "!", not (longer.output contains "!")]
`})
	for _, r := range in(t, dir, "run", "lab.yaml").Want(t, 3, "2 error").Records {
		for _, c := range r.Checks {
			if (c.Verdict == result.Pass) == strings.Contains(c.Check, "longer") {
				t.Errorf("%s: %s gave %s", r.Case, c.Check, c.Verdict)
			}
		}
		if line, _ := r.Line(); len(line) > 200<<10 || !strings.Contains(r.Reason, "longer.output was not measured") {
			t.Errorf("%s: a record of %d bytes says %q", r.Case, len(line), r.Reason)
		}
	}
}

func TestACaseSharesTheErrorOfTheOneItIsAgainst(t *testing.T) {
	cgrouplab(t, "run", testenv.Lab(t, `defaults: {workload: catcg}
cases:
  - {name: b, expect: [{check: exit_code == base.exit_code, against: a}]}
  - {name: a, expect: [heap > 0]}
`)).Want(t, 3, "2 error", "its baseline a")
}

func TestKeepLeavesThingsUpUntilClean(t *testing.T) {
	file := testenv.Lab(t, `cases:
  - {name: a, workload: memhog, args: [-max=1m, -hold=5m], parents: {p: {cpus: 1}}, limits: {cgroup-parent: p}, steps: [{wait: allocated > 0}]}
`)
	eachEngine(t, func(t *testing.T, name string) {
		run := testenv.Finish(t, testenv.CommandWithoutEngines(t, "run", "--keep", "--engine", name, file)).Want(t, 0)
		id := run.Records[0].RunID
		look := exec.Command("sh", "-c", regexp.MustCompile(name+` --.* ps .*`).FindString(run.Stderr))
		out, err := look.CombinedOutput()
		if err != nil || strings.Count(string(out), " Up ") != 2 || len(parents(id)) == 0 {
			t.Errorf("%s gave %v, with the cgroups %q:\n%s", look, err, parents(id), out)
		}
		cgrouplab(t, "clean").Want(t, 0)
		wantNoTrace(t, id)
	})
}

func parents(runID string) []string {
	pattern := "cgrouplab_" + strings.ReplaceAll(runID, "-", "_") + "*"
	v1, _ := filepath.Glob("/sys/fs/cgroup/*/" + pattern)
	v2, _ := filepath.Glob("/sys/fs/cgroup/" + pattern)
	return append(v1, v2...)
}
