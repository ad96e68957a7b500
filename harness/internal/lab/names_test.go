package lab

import (
	"strings"
	"testing"
)

// A lab that was written before these metrics existed has to keep opening.
func TestANewerMetricsNameCanStillNameAStepOrAContainer(t *testing.T) {
	mustParse(t, `version: 1
name: old
cases:
  - name: a
    workload: memhog
    containers: {shmem: {}}
    steps: [{wait: shmem.running, name: dirty}, {wait: shmem.running, name: value}]
    expect: [dirty.shmem.dirty > dirty.cpu_ms, dirty > value.shmem.shmem]
`, Options{})
}

func TestUlimitsThatALabMayNotSet(t *testing.T) {
	for ulimit, want := range map[string]string{"rtprio=99": "take the CPU", "nofile=20": "write nofile=20:128"} {
		text := "version: 1\nname: x\n" +
			"cases: [{name: a, workload: catcg, expect: none, limits: {ulimit: " + ulimit + "}}]"
		if _, err := Parse("x.yaml", []byte(text), Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", ulimit, err)
		}
	}
}
