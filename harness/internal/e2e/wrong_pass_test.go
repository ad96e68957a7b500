//go:build integration

package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// A verdictTest is a case of memhog, with its verdict and a text that its reason or its one caution must contain.
type verdictTest struct {
	keys            string
	verdict         result.Verdict
	reason, caution string
}

// runVerdictTests runs the tests as one lab on both engines.
func runVerdictTests(t *testing.T, tests map[string]verdictTest, flags ...string) testenv.Run {
	t.Helper()
	text := "defaults: {workload: memhog, timeout: 40s}\ncases:\n"
	for name, test := range tests {
		text += "  - {name: " + name + ", " + test.keys + "}\n"
	}
	run := cgrouplab(t, append([]string{"run", both, testenv.Lab(t, text)}, flags...)...)
	if len(run.Records) != 2*len(tests) {
		t.Fatalf("got %d records\n%s", len(run.Records), run.Stderr)
	}
	for _, r := range run.Records {
		want := tests[r.Case]
		cautioned := slices.ContainsFunc(r.Cautions, func(c string) bool { return strings.Contains(c, want.caution) })
		if r.Verdict != want.verdict || !strings.Contains(r.Reason, want.reason) || cautioned != (want.caution != "") {
			t.Errorf("%s on %s: got %s, %q, with the cautions %q",
				r.Case, r.Host.Engine, r.Verdict, r.Reason, r.Cautions)
		}
		if r.ElapsedMS > 30_000 {
			t.Errorf("%s on %s ran to its timeout", r.Case, r.Host.Engine)
		}
	}
	return run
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
			keys:    rejected + `, expect: [not running, {check: 'outcome == "refused"', when: host.emulated}]`,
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

func TestADoubtfulPassHasACaution(t *testing.T) {
	tests := map[string]verdictTest{
		"out-of-time": {
			keys:    "args: [-max=1m, -hold=5m], timeout: 1s, expect: [oom_kills == 0]",
			caution: "app ended (timed-out",
		},
		"neighbour": {
			keys:    "containers: {a: {args: [-max=1m]}, b: {args: [-max=1m, -exit=5]}}, expect: [a.exit_code == 0]",
			caution: "b ended (failed, exit code 5)",
		},
		"share": {
			keys:    "args: [-max=1m], expect: [memory_peak < 0.9 * memory_max]",
			caution: "a limit that is unlimited",
		},
		"no-limit": {
			keys: "args: [-max=1m], expect: [memory_peak < memory_max]", caution: "a limit that is unlimited",
		},
		"137-by-timeout": {
			keys:    "args: [-max=1m, -hold=5m], timeout: 1s, expect: [exit_code == 137]",
			caution: "app ended (timed-out",
		},
		"held-after-the-end": {
			keys:    `args: [-max=1m], steps: [{hold: 'outcome != "oom-killed"', for: 2s}]`,
			caution: "held, but app ended (completed",
		},
		"no-such-command": {
			keys:    "args: [-max=1m, -hold=5m], steps: [{exec: {app: [/memhogg]}, expect: [not ok]}]",
			caution: "not found",
		},
		"no-such-page": {
			keys:    "workload: health, steps: [{get: 'http://app:8080/redyz', expect: [not ok]}]",
			caution: "404",
		},
		"no-wait": {
			keys:    "args: [-max=1m, -hold=5m], steps: [{update: {app: {cpus: 1}}}], expect: [oom_kills == 0]",
			caution: "add a wait",
		},
		"never-true": {
			keys:    `args: [-max=1m], expect: [not running, {check: running, when: 'host.runtime == "runC"'}]`,
			caution: `"runc"`,
		},
	}
	for name, test := range tests {
		test.verdict = result.Pass
		tests[name] = test
	}
	runVerdictTests(t, tests).Want(t, 0, "20 pass, with 20 cautions")
	runVerdictTests(t, tests, "--strict").Want(t, 3, "20 cautions under --strict")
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
		"by-a-refusal": {keys: "limits: {cpus: 1, cpu-quota: 50000}, expect: [len(refusal) > 0]"},
		"by-its-start": {keys: "limits: {cpus: 1, cpu-quota: 50000}, steps: [{start: app, expect: [not ok]}]"},
	}
	for name, test := range tests {
		test.verdict = result.Pass
		tests[name] = test
	}
	runVerdictTests(t, tests, "--strict").Want(t, 0)
}
