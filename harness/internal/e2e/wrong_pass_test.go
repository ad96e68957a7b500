//go:build integration

package e2e

import (
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// A verdictTest is a case of memhog, with its verdict and a text that its reason must contain.
type verdictTest struct {
	keys    string
	verdict result.Verdict
	reason  string
}

// runVerdictTests runs the tests as one lab on both engines.
func runVerdictTests(t *testing.T, tests map[string]verdictTest, flags ...string) testenv.Run {
	t.Helper()
	text := "defaults: {workload: memhog, timeout: 40s}\ncases:\n"
	for name, test := range tests {
		text += "  - {name: " + name + ", " + test.keys + "}\n"
	}
	run := cgrouplab(t, append([]string{"run", both, testenv.Lab(t, text)}, flags...)...)
	runs := map[string]int{}
	for _, r := range run.Records {
		runs[r.Case]++
		if r.Host.Engine == "" { // it was not started on either
			runs[r.Case]++
		}
	}
	for name := range tests {
		if runs[name] != 2 {
			t.Fatalf("got %d records of %s\n%s", runs[name], name, run.Stderr)
		}
	}
	for _, r := range run.Records {
		want := tests[r.Case]
		if r.Verdict != want.verdict || !strings.Contains(r.Reason, want.reason) {
			t.Errorf("%s on %s: got %s, %q", r.Case, r.Host.Engine, r.Verdict, r.Reason)
		}
		if r.ElapsedMS > 30_000 {
			t.Errorf("%s on %s ran to its timeout", r.Case, r.Host.Engine)
		}
	}
	return run.WantNoCautions(t)
}

func TestACaseThatTestedNothingDoesNotPass(t *testing.T) {
	const small, rejected = "limits: {memory: 24m, memory-swap: 24m}", "limits: {cpus: 1, cpu-quota: 50000}"
	runVerdictTests(t, map[string]verdictTest{
		"killed-in-a-hold": {
			keys:    small + ", args: [-every=300ms], steps: [{hold: memory_usage < 25*MiB, for: 35s}]",
			verdict: result.Error, reason: "app ended (oom-killed, exit code 137)",
		},
		"completed-in-a-hold": {
			keys:    "args: [-max=1m], steps: [{hold: oom_kills == 0, for: 35s}]",
			verdict: result.Error, reason: "app ended (completed, exit code 0)",
		},
		"ended-under-an-always": {
			keys: "containers: {a: {args: [-max=1m, -hold=2s, -exit=4]}, b: {args: [-max=1m, -hold=5m]}}, " +
				"steps: [{hold: b.running, for: 35s, always: a.oom_kills == 0}]",
			verdict: result.Error, reason: "a ended (failed, exit code 4)",
		},
		"wait-after-the-end": {
			keys:    "args: [-max=1m], steps: [{wait: allocated > GiB}]",
			verdict: result.Fail, reason: "can no longer come true, because app ended (completed",
		},
		"peak-before-a-restart": {
			keys: "args: [-max=50MiB, -every=400ms, -hold=5m], expect: [memory_peak < 45*MiB || working_set_peak " +
				"< 45*MiB], " +
				"steps: [{start: app}, {wait: allocated == 50*MiB}, {stop: app}, {start: app}, {stop: app}]",
			verdict: result.Fail, reason: "saw memory_peak",
		},
		"refused-alone": {
			keys:    rejected + `, expect: ['outcome != "killed"']`,
			verdict: result.Error, reason: "app was refused, and no check expects that: ",
		},
		"refused-neighbour": {
			keys:    "args: [-max=1m], containers: {a: {}, b: {" + rejected + `}}, expect: ['a.outcome != "refused"']`,
			verdict: result.Error, reason: "b was refused",
		},
		"refusal-expected-elsewhere": {
			keys:    rejected + `, expect: [not running, {check: 'outcome == "refused"', when: host.cpus > 999}]`,
			verdict: result.Error, reason: "app was refused",
		},
		"refusal-only-guarded-against": {
			keys:    rejected + `, expect: [not running, {check: oom_kills == 0, when: 'outcome != "refused"'}]`,
			verdict: result.Error, reason: "app was refused",
		},
		"mistyped-flag": {
			keys:    "args: [-mxa=1m], expect: [oom_kills == 0]",
			verdict: result.Error,
			reason:  "rejected its arguments, so it ran no experiment: flag provided but not defined: -mxa",
		},
		"mistyped-flag-in-an-exec": {
			keys:    "args: [-max=1m, -hold=5m], steps: [{exec: {app: [/memhog, -step=0]}, expect: [not ok]}]",
			verdict: result.Error, reason: "-step must be above 0",
		},
		"help": {
			keys:    "args: [-help], expect: [exit_code == 0]",
			verdict: result.Error,
			reason:  "rejected its arguments",
		},
	})
}

func TestADoubtfulPassIsAnError(t *testing.T) {
	tests := map[string]verdictTest{
		"out-of-time": {
			keys:   "args: [-max=1m, -hold=5m], timeout: 1s, expect: [oom_kills == 0]",
			reason: "app ended (timed-out",
		},
		"neighbour": {
			keys:   "containers: {a: {args: [-max=1m]}, b: {args: [-max=1m, -exit=5]}}, expect: [a.exit_code == 0]",
			reason: "b ended (failed, exit code 5)",
		},
		"share": {
			keys:   "args: [-max=1m], expect: [memory_peak < 0.9 * memory_max]",
			reason: "memory_max is unlimited",
		},
		"no-limit": {
			keys: "args: [-max=1m], expect: [memory_peak < memory_max || running]", reason: "memory_max is unlimited",
		},
		"137-by-timeout": {
			keys:   "args: [-max=1m, -hold=5m], timeout: 1s, expect: [exit_code == 137]",
			reason: "app ended (timed-out",
		},
		"held-after-the-end": {
			keys:   `args: [-max=1m], steps: [{hold: 'outcome != "oom-killed"', for: 2s}]`,
			reason: "before the step did",
		},
		"no-such-command": {
			keys:   "args: [-max=1m, -hold=5m], steps: [{exec: {app: [/memhogg]}, expect: [not ok]}]",
			reason: "not found",
		},
		"no-such-page": {
			keys:   "workload: health, steps: [{get: 'http://app:8080/redyz', expect: [not ok]}]",
			reason: "404",
		},
		"no-wait": {
			keys:   "args: [-max=1m, -hold=5m], steps: [{update: {app: {cpus: 1}}}], expect: [oom_kills == 0]",
			reason: "first add a step",
		},
		"no-such-page-under-load": {
			keys: "workload: health, steps: [{load: {url: 'http://app:8080/x', rate: 9, duration: 1s}, expect: " +
				"[not ok]}]",
			reason: "add status == 404",
		},
		"throttled-by-a-parent": {
			keys: "workload: cpuspin, args: [-threads=1, -for=500ms], parents: {team: {cpus: 0.3}}, " +
				"limits: {cgroup-parent: team}, expect: [nr_throttled == 0]",
			reason: "add the check team.nr_throttled > 0",
		},
		"never-true": {
			keys:   `args: [-max=1m], expect: [not running, {check: running, when: 'host.runtime == "runC"'}]`,
			reason: `"runc"`,
		},
	}
	for name, test := range tests {
		test.verdict = result.Error
		tests[name] = test
	}
	runVerdictTests(t, tests).Want(t, 3)
	cgrouplab(t, "try", "--strict", "memhog", "--", "-max=1m", "-exit=1").Want(t, 3, "app ended (failed")
}

func TestAnEndingThatIsAccountedForPassesUnderStrict(t *testing.T) {
	tests := map[string]verdictTest{
		"by-its-code":  {keys: "args: [-max=1m, -exit=5], expect: ['exit_code in [0, 5]']"},
		"by-its-kills": {keys: "limits: {memory: 24m, memory-swap: 24m}, expect: [oom_kills > 0]"},
		"by-a-stop": {
			keys: "args: [-max=1m, -hold=5m, -ignore-term], limits: {stop-timeout: 0}, steps: [{wait: allocated > " +
				"0}, {stop: app, always: oom_kills == 0}]",
		},
		"by-a-wait": {
			keys: "args: [-max=1m, -hold=1s], steps: [{wait: not running, always: oom_kills == 0}, {hold: not " +
				"running, for: 100ms}]",
		},
		"as-the-wait-ends": {
			keys: "limits: {memory: 24m, memory-swap: 24m}, steps: [{wait: oom_kills > 0, always: memory_max > 0}], " +
				"expect: [oom_kills > 0]",
		},
		"by-its-status": {keys: "args: [-max=1m, -hold=5m], steps: [{exec: {app: [/memhogg]}, expect: [status == " +
			"127]}]"},
		"by-a-bad-gomemlimit": {
			keys: `env: {GOMEMLIMIT: 400Mi}, expect: [exit_code == 2, stderr contains "malformed GOMEMLIMIT", oom_kills == 0]`,
		},
		"by-a-refusal": {keys: "limits: {cpus: 1, cpu-quota: 50000}, expect: [len(refusal) > 0]"},
		"by-its-start": {keys: "limits: {cpus: 1, cpu-quota: 50000}, steps: [{start: app, expect: [not ok]}]"},
	}
	for name, test := range tests {
		test.verdict = result.Pass
		tests[name] = test
	}
	runVerdictTests(t, tests, "--strict").Want(t, 0)
}

func TestWhatAShellDoesBetweenTwoReadings(t *testing.T) {
	image := "image: " + testenv.ImageOf(t, "example/spike:1", nil, testenv.Programs(t, "sh", "sleep", "dd")...)
	// A buffer of 24 MiB lives for some milliseconds, so a reading seldom sees it.
	spike := image + `, args: [sh, -c, "sleep 0.5; dd if=/dev/zero of=/dev/null bs=24M count=1; sleep 1"], `
	run := cgrouplab(t, "run", both, "--repeat=3", testenv.Lab(t, `cases:
  - {name: hold, `+spike+`steps: [{hold: memory_usage < 20*MiB, for: 1s}]}
  - {name: peak, `+spike+`expect: [working_set_peak < 20*MiB]}
  - {name: mistyped, `+image+`, args: [sh, -c, "slep 1"], expect: ['outcome != "completed"']}
  - {name: roomy, `+spike+`expect: [working_set_peak < 40*MiB]}
  - name: cache
    workload: memhog
    args: [-file=/tmp/file, -max=100MiB]
    limits: {memory: 64m, memory-swap: 64m}
    expect: [working_set_peak < 32*MiB, memory_peak > 60*MiB]
`))
	for _, r := range run.Records {
		if want := r.Case == "roomy" || r.Case == "cache"; (r.Verdict == result.Pass) != want {
			t.Errorf("%s on %s: got %s, %s", r.Case, r.Host.Engine, r.Verdict, r.Reason)
		}
	}
	if len(run.Records) != 30 {
		t.Errorf("got %d records\n%s", len(run.Records), run.Stderr)
	}
}
