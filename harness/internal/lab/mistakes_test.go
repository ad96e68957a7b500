package lab

import (
	"fmt"
	"strings"
	"testing"
)

func TestMistakesThatAreFoundBeforeARun(t *testing.T) {
	const two = "containers: {a: {}, b: {}}\n"
	for keys, want := range map[string]string{
		"expect: [memory_peak < 0.9 * memory_max]": "when: memory_max != unlimited",

		"expect: [running && cpu_ms < cpu_quota_us]": "cpu_quota_us is unlimited",

		"limits: {memory: 64m}\nexpect: [memory_peak < 0.9 * memory_max]":                   "",
		"expect: [memory_max == unlimited || memory_peak < memory_max]":                     "",
		"expect: [{check: memory_peak < memory_max, when: memory_max < unlimited}]":         "",
		"steps: [{start: app}]\nexpect: [oom_kills == 0]":                                   "{hold: running, for: 2s}",
		"steps: [{wait: running}]\nexpect: [oom_kills == 0]":                                "just after the start",
		"steps: [{start: app, expect: [memory_peak < GiB]}, {hold: running, for: 1s}]":      "just after the start",
		"steps: [{wait: running == true && memory_max > 0}]\nexpect: [oom_kills == 0]":      "just after the start",
		"steps: [{wait: memory_max > 0}]\nexpect: [oom_kills == 0]":                         "just after the start",
		"args: [sh, -c, 'app --password *** run']\nexpect: none":                            "*** stands for a secret",
		"args: [mysql, '-p***']\nexpect: none":                                              "*** stands for a secret",
		"steps: [{wait: not running}]\nexpect: [oom_kills == 0]":                            "",
		"steps: [{start: app}]\nexpect: [memory_max == unlimited]":                          "",
		two + "steps: [{hold: a.running, for: 1s}, {start: b}]\nexpect: [a.oom_kills == 0]": "",
		two + "steps: [{hold: a.running, for: 1s}, {start: b}]\nexpect: [b.oom_kills == 0]": "hold: b.running",
		"env: {TOKEN: '***'}\nexpect: none":                                                 "*** stands for a secret",
		"env: {URL: 'postgres://u:***@db'}\nexpect: none":                                   "*** stands for a secret",
		"args: [echo, '*** starting ***']\nexpect: none":                                    "",
	} {
		err := mustParse(t, inCase(keys), Options{}).Cases[0].Mistake()
		if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s\ngot %v, want %q", keys, err, want)
		}
	}
}
