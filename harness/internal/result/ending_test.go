package result

import "testing"

func TestExitOutcome(t *testing.T) {
	none, one, yes, no := Num(0), Num(1), Bool(true), Bool(false)
	for _, test := range []struct {
		name string
		exit Exit
		want string
	}{
		{"clean exit", Exit{Signal: none, OOMKills: none}, Completed},
		{"its own code", Exit{Code: 3, Signal: none, OOMKills: none}, Failed},
		{"its own 137", Exit{Code: 137, Signal: none, OOMKills: none}, Failed},
		{"SIGSEGV", Exit{Code: 139, Signal: Num(11), OOMKills: none}, Killed},
		{"victim of the OOM killer", Exit{Code: 137, OOMKills: one, OOMVictim: yes}, OOMKilled},
		{"a child was the victim, then an eviction", Exit{Code: 137, OOMKills: one, OOMVictim: no}, ChildOOMKilled},
		{"a child was the victim, then a clean exit", Exit{OOMKills: one, OOMVictim: no}, ChildOOMKilled},
		{"an OOM kill whose victim is unknown", Exit{Code: 137, OOMKills: one}, ""},
		{"SIGKILL without a count of kills", Exit{Code: 137, Signal: Num(9)}, ""},
		{"137 without a wait status", Exit{Code: 137, OOMKills: none}, ""},
		{"0 without a wait status or a count", Exit{}, ""},
		{"forced stop", Exit{Code: 137, Forced: true}, Killed},
		{"forced stop after an OOM kill", Exit{Code: 137, Forced: true, OOMKills: one, OOMVictim: yes}, ChildOOMKilled},
		{"timeout after an OOM kill", Exit{Code: 137, TimedOut: true, OOMKills: one, OOMVictim: yes}, TimedOut},
		{"clean exit just at the timeout", Exit{TimedOut: true, Signal: none, OOMKills: none}, Completed},
	} {
		if got := test.exit.Outcome(); got != test.want {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}
