package check

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

func testScope(ref Ref) (metric.Metric, error) {
	if ref[0].Name == "file" {
		return metric.Metric{Name: "file", Kind: metric.Text}, nil
	}
	o, ok := metric.Find(strings.TrimPrefix(ref.String(), "host."), metric.ContainerMetrics, metric.CgroupMetrics,
		metric.WorkloadMetrics, metric.HostMetrics)
	if ok {
		return o, nil
	}
	return metric.Metric{}, fmt.Errorf("unknown %s", ref)
}

var seen = metric.Values{
	"memory_max":           metric.Num(64 << 20),
	"swap_max":             metric.Unlimited,
	"nr_periods":           metric.Num(0),
	"nr_throttled":         metric.Num(0),
	"outcome":              metric.Str("completed"),
	"running":              metric.Bool(false),
	"go_version":           metric.Str("1.25.8"),
	"gomaxprocs":           metric.Num(4),
	"num_cpu":              metric.Num(4),
	"host.runtime":         metric.Str("runc"),
	"host.runtime_version": metric.Str("1.4.1"),
	`file("cpu.max")`:      metric.Str("max 100000"),
	`file("memory.max")`:   metric.Str("max"),
	`file("pids.max")`:     metric.Str("32"),
}

func mustCompile(t *testing.T, text string) *Expr {
	t.Helper()
	e, err := Condition(text, testScope)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func TestEval(t *testing.T) {
	for text, want := range map[string]string{
		`memory_max == 64*MiB`:                    "true",
		`memory_max in [50*MiB, 64*MiB]`:          "true",
		`gomaxprocs not in [1, 4]`:                "false",
		`memory_max % 4096 == 0`:                  "true",
		`swap_max == unlimited && swap_max > GiB`: "true",
		`not running && outcome != "killed"`:      "true",
		`max(gomaxprocs, 9) / 2 == 4.5`:           "true",
		`go_at_least("1.9")`:                      "true",
		`go_at_least("1.25.10")`:                  "false",
		`runtime_at_least("crun", "1.0")`:         "false",
		`weight_of(512) == 59`:                    "true",
		`file("cpu.max") == "max 100000"`:         "true",
		`file("memory.max") == unlimited`:         "true",
		`file("pids.max") > 31`:                   "true",

		`cpu_weight != 512`:               "cpu_weight was not measured",
		`!(cpu_weight == 512)`:            "cpu_weight was not measured",
		`file("cpu.max") != 5`:            "wrong type",
		`nr_throttled / nr_periods != 1`:  "division by zero",
		`gomaxprocs / nr_periods > 2`:     "division by zero",
		`swap_max - unlimited != 0`:       "no result",
		`nr_periods * swap_max != 0`:      "no result",
		`engine_at_least("1") || running`: "host.engine_version was not measured",
	} {
		v, _, err := mustCompile(t, text).Eval(seen)
		got := v.String()
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestCompileRefuses(t *testing.T) {
	for text, want := range map[string]string{
		`host.cgrop != "v2"`:            "unknown host.cgrop",
		`memory_max == 64Mi`:            "write a size as 64*MiB",
		`cpu_shares != nil`:             "nil",
		`go_version >= "1.25"`:          "go_at_least",
		`outcome != "oomkilled"`:        `did you mean "oom-killed"`,
		`host.cgroup in ["v1", "v3"]`:   `"v3"`,
		`exit_code != "137"`:            "mismatched types",
		`exit_code not in ["137"]`:      "mixes up",
		`outcome * 2 > 1`:               "mismatched types",
		`memory_max`:                    "not true or false",
		`go_at_least(1.25)`:             "quoted text",
		`go_at_least("1.x")`:            "not a version",
		`now() != memory_max`:           "unknown now()",
		`exit_code in 0..100000000`:     "not supported",
		`let x = 1; x == exit_code`:     "supported",
		`memory_max = 1`:                "unexpected token",
		`(running ? 1 : "a") != "nope"`: "branches",
	} {
		if _, err := Condition(text, testScope); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestKnownBugPassesOnlyInItsShape(t *testing.T) {
	for _, test := range []struct {
		check, when, instead string
		want                 result.Verdict
		reason               string
	}{
		{"gomaxprocs == 2", "!running", "gomaxprocs == num_cpu", result.KnownBug, ""},
		{"gomaxprocs == 2", "!running", "gomaxprocs == 3", result.Fail, "nor is this the shape"},
		{"gomaxprocs == 4", "!running", "gomaxprocs == 3", result.Fail, "no longer reproduces"},
		{"gomaxprocs == 4", "!running", "gomaxprocs == num_cpu", result.Error, "cannot tell them apart"},
		{"gomaxprocs == 2", "running", "gomaxprocs == num_cpu", result.Fail, ""},
		{"gomaxprocs == 4", "running", "gomaxprocs == num_cpu", result.Pass, ""},
		{"gomaxprocs == 4", "cpu_weight > 1", "gomaxprocs == 3", result.Error, "not measured"},
	} {
		e := Expectation{
			Check: mustCompile(t, test.check),
			Bug:   &KnownBug{"a/b#1", mustCompile(t, test.when), mustCompile(t, test.instead)},
		}
		if got := e.Evaluate(seen); got.Verdict != test.want || !strings.Contains(got.Reason, test.reason) {
			t.Errorf("%+v: got %s, %q", test, got.Verdict, got.Reason)
		}
	}
}

func TestARunWithNoCheckThatAppliesIsSkipped(t *testing.T) {
	e := Expectation{Check: mustCompile(t, "gomaxprocs == 4"), When: mustCompile(t, "running")}
	if verdict, _ := Worst([]result.Check{e.Evaluate(seen)}); verdict != result.Skip {
		t.Errorf("got %s", verdict)
	}
	e.When = mustCompile(t, "cpu_weight > 1")
	if verdict, _ := Worst([]result.Check{e.Evaluate(seen)}); verdict != result.Error {
		t.Errorf("with a condition that was not measured, got %s", verdict)
	}
}

func TestSummary(t *testing.T) {
	// A letter for each repeat: the lenient check passes, fails or is unmeasured;
	// the strict one fails; or the run breaks before any check.
	for runs, want := range map[string]result.Verdict{
		"ppp": result.Pass, "pfp": result.Pass, "pff": result.Fail,
		"ppu": result.Error, "pps": result.Fail, "ppb": result.Error, "bbb": result.Error,
	} {
		var s Summary
		for _, run := range runs {
			lenient := result.Check{
				Check:   "a",
				Line:    1,
				AtLeast: 2,
				Verdict: map[rune]result.Verdict{'p': "pass", 's': "pass", 'f': "fail", 'u': "error"}[run],
			}
			strict := result.Check{Check: "b", Line: 2, Verdict: result.Pass}
			if run == 's' {
				strict.Verdict = result.Fail
			}
			r := &result.Record{Verdict: result.Error, Reason: "broke"}
			if run != 'b' {
				r.Checks = []result.Check{lenient, strict}
				r.Verdict, r.Reason = Worst(r.Checks)
			}
			s.Add(r)
		}
		var summary result.Record
		s.Fill(&summary)
		if summary.Verdict != want || summary.K != strings.Count(runs, "p") || summary.N != 3 {
			t.Errorf("%s: got %s, %d of %d; want %s", runs, summary.Verdict, summary.K, summary.N, want)
		}
	}
}

func TestACheckWrittenTwiceDoesNotCountDouble(t *testing.T) {
	var s Summary
	for _, verdict := range []result.Verdict{result.Pass, result.Fail} {
		c := result.Check{Check: "a", Line: 1, AtLeast: 2, Verdict: verdict}
		s.Add(&result.Record{Verdict: verdict, Checks: []result.Check{c, c}})
	}
	var summary result.Record
	s.Fill(&summary)
	if summary.Verdict != result.Fail {
		t.Errorf("got %s", summary.Verdict)
	}
}

func FuzzCompile(f *testing.F) {
	f.Add(`memory_max / 2 % 3 == weight_of(1) && file("a.b") in ["x"]`)
	f.Add(`host["cgroup"] == "v1" ? running : go_at_least("1")`)
	f.Fuzz(func(t *testing.T, text string) {
		e, err := Condition(text, testScope)
		if err != nil {
			return
		}
		// Whatever an expression reads, it gives no answer without it.
		if _, read, err := e.Eval(metric.Values{}); err == nil && len(read) > 0 {
			t.Errorf("%s was judged on %v", text, read)
		}
	})
}

func TestAnAcceptedActionAloneIsNoPass(t *testing.T) {
	accepted := result.Check{Verdict: result.Pass, Implied: true}
	waited := result.Check{Verdict: result.Pass, Condition: true}
	for _, checks := range [][]result.Check{{accepted}, {accepted, waited, {Verdict: result.Skip}}} {
		if verdict, _ := RunVerdict(checks); verdict != result.Skip {
			t.Errorf("%v gives %s, want skip", checks, verdict)
		}
	}
}
