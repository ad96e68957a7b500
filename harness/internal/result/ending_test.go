package result

import (
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
)

func TestExitOutcome(t *testing.T) {
	none, one, yes, no := metric.Num(0), metric.Num(1), metric.Bool(true), metric.Bool(false)
	for _, test := range []struct {
		name string
		exit Exit
		want string
	}{
		{"clean exit", Exit{Signal: none, OOMKills: none}, metric.OutcomeCompleted},
		{"its own code", Exit{Code: 3, Signal: none, OOMKills: none}, metric.OutcomeFailed},
		{"its own 137", Exit{Code: 137, Signal: none, OOMKills: none}, metric.OutcomeFailed},
		{"SIGSEGV", Exit{Code: 139, Signal: metric.Num(11), OOMKills: none}, metric.OutcomeKilled},
		{"victim of the OOM killer", Exit{Code: 137, OOMKills: one, OOMVictim: yes}, metric.OutcomeOOMKilled},
		{"a child was the victim, then an eviction",
			Exit{Code: 137, OOMKills: one, OOMVictim: no}, metric.OutcomeChildOOMKilled},
		{"a child was the victim, then a clean exit", Exit{OOMKills: one, OOMVictim: no}, metric.OutcomeChildOOMKilled},
		{"an OOM kill whose victim is unknown", Exit{Code: 137, OOMKills: one}, ""},
		{"SIGKILL without a count of kills", Exit{Code: 137, Signal: metric.Num(9)}, ""},
		{"137 without a wait status", Exit{Code: 137, OOMKills: none}, ""},
		{"0 without a wait status or a count", Exit{}, ""},
		{"forced stop", Exit{Code: 137, Forced: true}, metric.OutcomeKilled},
		{"forced stop after an OOM kill", Exit{Code: 137, Forced: true, OOMKills: one, OOMVictim: yes},
			metric.OutcomeChildOOMKilled},
		{"timeout after an OOM kill", Exit{Code: 137, TimedOut: true, OOMKills: one, OOMVictim: yes},
			metric.OutcomeTimedOut},
		{"clean exit just at the timeout", Exit{TimedOut: true, Signal: none, OOMKills: none}, metric.OutcomeCompleted},
	} {
		if got := test.exit.Outcome(); got != test.want {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}
