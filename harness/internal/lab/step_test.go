package lab

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestBadStepsNameTheirLine(t *testing.T) {
	const two = "containers: {a: {}, b: {}}\n"
	const second = "  - {name: b, workload: catcg, expect: [{check: base.running, against: a}]"
	testBadLabs(t, []badLab{
		{inCase("steps:\n  - stop: ap"), `7: unknown container "ap"; did you mean "app"`},
		{inCase("steps:\n  - update: {db: {cpus: 1}}"), `7: unknown container "db"`},
		{inCase("steps:\n  - {stop: app, wait: running}"), "7: both stop and wait"},
		{inCase("steps:\n  - {name: x}"), "7: no verb"},
		{inCase("steps:\n  - hold: running"), "7: a hold needs for"},
		{inCase("steps:\n  - {wait: running, for: 1s}"), "7: only a hold takes for"},
		{inCase("steps:\n  - {hold: running, for: 2m}"), "7: the case's timeout is 1m"},
		{inCase("steps:\n  - stop: app"), "4: has no checks"},
		{inCase("steps:\n  - stop: app\n  - start: app"), "7: start it first"},
		{inCase("steps:\n  - update: {app: {cgroupns: host}}"), "7: an update cannot set cgroupns"},
		{inCase("init: false\nsteps:\n  - exec: {app: [x]}"), "8: init: false"},
		{inCase("steps:\n  - wait: later.ok\n  - {stop: app, name: later}"), "7: has not ended"},
		{inCase("steps:\n  - {wait: running, name: host}"), "7: means something else"},
		{inCase("steps:\n  - {wait: running, name: app}"), "7: two things named"},
		{inCase(two + "expect: [cpu_ms > 0]"), "7: say whose cpu_ms"},
		{inCase("containers: {my-app: {}}\nexpect: none"), `6: could not read the name "my-app"`},
		{inCase("parents:\n  p: {cgroup-parent: q}\n  q: {cgroup-parent: p}\nexpect: none"), "7: form a cycle"},
		{inCase("limits: {cgroup-parent: /system.slice}\nexpect: none"), "6: one of the case's parents"},
		{inCase("parents: {p: {}}\nexpect: [p.running]"), `7: unknown observation "running"`},
		{inCase("limits: {cgroup-conf: {cgroup.procs: 1}}\nexpect: none"), `6: unknown cgroup file "cgroup.procs"`},
		{inCase("limits: {cgroup-conf: {../memory.max: 1}}\nexpect: none"), "6: unknown cgroup file"},
		{inCase(`capture: {n: '\d+'}` + "\nexpect: none"), "6: has 0 groups"},
		{inCase("containers: {web: {limits: {cpus: 1}}}\nmatrix: {limits.cpus: [1, 2]}\nexpect: none"),
			"6: every container sets limits.cpus"},
		{inCase("expect: [base.running]"), "6: add against"},
		{inCase("expect: [{check: base.running, against: nobody}]"), `6: unknown case "nobody"`},
		{inCase("expect: [{check: base.running, against: a}]"), "6: cycle"},
		{inCase("expect: [{check: base.running, against: b}]") + second + "}\n", "6: cycle: a, b, a"},
		{inCase("expect: none") + second + ", repeat: 2}\n", "7: the same repeat"},
		{inCase("expect: none\nneeds: {cgroup: v1}") + second + ", needs: {cgroup: v2}}\n", "8: the same needs.cgroup"},
	})
}

func TestBadServicesNameTheirLine(t *testing.T) {
	const load = "steps:\n  - {load: {url: \"http://app/\", "
	testBadLabs(t, []badLab{
		{inCase("steps:\n  - get: http://other:80/"), "7: only to the case's own containers"},
		{inCase("steps:\n  - get: app:8080"), "7: is not a URL"},
		{inCase("steps:\n  - get: http://app:99999/"), "7: from 1 to 65535"},
		{inCase(load + "rate: 1}}"), "7: needs url, rate and duration"},
		{inCase(load + "rate: 0, duration: 1s}}"), "7: the rate is 0"},
		{inCase(load + "rate: 1, duration: 2m}}"), "7: the case's timeout is 1m"},
		{inCase(load + "rate: 1, duration: 1s, header: {A B: c}}}"), "7: cannot be sent"},
		{inCase(load + "rate: 1, duration: 1s}, expect: [value == 200]}"), "7: only of a step that measures it"},
		{inCase("files: {/a: ../lab/lab.go}\nexpect: none"), "6: not beside the lab"},
		{inCase("files: {/a: missing}\nexpect: none"), "6: cannot be copied"},
		{inCase("files: {/.cgrouplab/agent: lab.go}\nexpect: none"), "6: outside /proc"},
	})
}

func TestALinkCannotLeadOutOfTheLabsDirectory(t *testing.T) {
	dir := t.TempDir()
	if err := os.Symlink("/etc/hostname", filepath.Join(dir, "link")); err != nil {
		t.Fatal(err)
	}
	for _, from := range []string{"link", "."} {
		_, err := Parse(filepath.Join(dir, "lab.yaml"),
			[]byte(inCase("files: {/a: "+from+"}\nexpect: none")), Options{})
		if err == nil || !strings.Contains(err.Error(), "escapes") {
			t.Errorf("%s: got %v", from, err)
		}
	}
}
