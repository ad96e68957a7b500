package check

import (
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// ofApp compiles a condition whose names all belong to the container app.
func ofApp(t *testing.T, text string) *Expr {
	t.Helper()
	e := mustCompile(t, text)
	for _, read := range e.Reads {
		read.Container = "app"
	}
	return e
}

func TestAccountsFor(t *testing.T) {
	ending := result.Ending{Outcome: metric.OutcomeOOMKilled, ExitCode: metric.Num(137)}
	values := metric.Values{
		"outcome": metric.Str(metric.OutcomeOOMKilled), "exit_code": metric.Num(137), "signal": metric.Num(9),
		"oom_kills": metric.Num(1), "running": metric.Bool(false), "memory_peak": metric.Num(5),
	}
	for text, want := range map[string]bool{
		`outcome == "oom-killed"`:              true,
		`outcome != "completed"`:               true,
		`exit_code in [0, 137]`:                true,
		`signal == 9`:                          true,
		`oom_kills > 0`:                        true,
		`outcome != "failed"`:                  false,
		`oom_kills < 5`:                        false,
		`not running`:                          false,
		`memory_peak > 0`:                      false,
		`memory_peak > 0 || exit_code == 137`:  false, // the exit code is never read
		`memory_peak > 0 && exit_code >= -100`: false,
	} {
		if got := ofApp(t, text).AccountsFor([]string{"app"}, ending, values); got != want {
			t.Errorf("%s: got %t", text, got)
		}
	}
	if ofApp(t, "exit_code == 137").AccountsFor([]string{"other"}, ending, values) {
		t.Error("a check of one container accounted for another")
	}
}

func TestAPodsStatusAccountsForAChildsKillOnlyIfItShowsIt(t *testing.T) {
	for _, test := range []struct {
		name, seen string
		exitCode   int
		want       bool
	}{
		{metric.PodPhase, "Succeeded", 0, false},
		{metric.PodPhase, "Failed", 1, true},
		{metric.LastReason, "Completed", 0, false},
		{metric.LastReason, "OOMKilled", 0, true},
	} {
		e := ofApp(t, `stdout == "`+test.seen+`"`)
		e.Reads[0].Name, e.Reads[0].FromAPI = test.name, true
		ending := result.Ending{Outcome: metric.OutcomeChildOOMKilled, ExitCode: metric.Num(test.exitCode)}
		values := metric.Values{"stdout": metric.Str(test.seen)}
		if got := e.AccountsFor([]string{"app"}, ending, values); got != test.want {
			t.Errorf("%+v: got %t", test, got)
		}
	}
}

func TestNamingAChildsKillAccountsForIt(t *testing.T) {
	values := metric.Values{"outcome": metric.Str(metric.OutcomeChildOOMKilled)}
	for text, want := range map[string]bool{`outcome == "child-oom-killed"`: true, `outcome != "failed"`: false} {
		if got := ofApp(t, text).AccountsForOOMKills([]string{"app"}, values); got != want {
			t.Errorf("%s: got %t", text, got)
		}
	}
}

func TestExpectsRefusal(t *testing.T) {
	for text, want := range map[string]bool{
		`outcome == "refused"`:               true,
		`outcome in ["refused", "failed"]`:   true,
		`refusal contains "minimum"`:         true,
		`outcome != "failed"`:                false,
		`not (stderr contains "refused")`:    false,
		`stdout == "refused" || not running`: false,
	} {
		if e := ofApp(t, text); e.ExpectsRefusal("app") != want || e.ExpectsRefusal("other") {
			t.Errorf("%s: want %t for app, and false for any other", text, want)
		}
	}
}

func TestUsesUnlimited(t *testing.T) {
	for text, want := range map[string]bool{
		"memory_max < 0.9 * swap_max":             true,
		"memory_max / swap_max < 0.5":             true,
		"memory_max < swap_max - MiB":             true,
		"nr_periods < swap_max":                   true,
		"memory_max < swap_max":                   false,
		"swap_max == unlimited":                   false,
		"gomaxprocs < 0.9 * memory_max":           false,
		"swap_max == unlimited || swap_max/2 > 1": false,
	} {
		if got := mustCompile(t, text).UnlimitedOperand(seen) != ""; got != want {
			t.Errorf("%s: got %t", text, got)
		}
	}
}

func TestNeverTrue(t *testing.T) {
	for text, want := range map[string]string{
		`host.arch == "x86_64"`:                         "such as amd64",
		`"aarch64" == host.arch`:                        "such as amd64",
		`not (host.arch != "x86_64")`:                   "such as amd64",
		`host.runtime == "runC"`:                        `"runc"`,
		`runtime_at_least("Crun", "1.0")`:               `"crun"`,
		`go_at_least("1.250")`:                          "no version 1.250",
		`go_at_least("2.0")`:                            "no version 2.0",
		`go_version == "1.25"`:                          "use go_at_least",
		`running && host.arch == "x86_64"`:              "such as amd64",
		`host.arch == "x86_64" || host.arch == "amd64"`: "",
		`host.arch in ["x86_64", "amd64"]`:              "",
		`host.arch != "x86_64"`:                         "",
		`host.runtime == "my-own-runtime"`:              "",
		`not go_at_least("2.0")`:                        "",
		`go_at_least("1.30")`:                           "",
	} {
		if got := mustCompile(t, text).NeverTrue(nil); !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}
