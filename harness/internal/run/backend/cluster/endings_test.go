package cluster

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
)

func TestAPodIsOOMKilledOnlyIfItsMainProcessWasTheVictim(t *testing.T) {
	for _, test := range []struct {
		name             string
		mainPid, victim  int
		eviction, reason string
		want             string
	}{
		{"the main process", 10, 10, "", "OOMKilled", metric.OutcomeOOMKilled},
		{"a child, and then an eviction", 10, 11, "low on memory", "OOMKilled", metric.OutcomeChildOOMKilled},
		{"a child, and then a failed probe", 10, 11, "", "Error", metric.OutcomeChildOOMKilled},
		{"a process too brief to be seen", 0, 10, "", "OOMKilled", metric.OutcomeOOMKilled},
		{"an unseen process, and an eviction", 0, 10, "low on memory", "OOMKilled", ""},
	} {
		a := attempt{
			id:         "abc",
			mainPid:    test.mainPid,
			terminated: &corev1.ContainerStateTerminated{ExitCode: 137, Reason: test.reason},
		}
		n := &nodeState{kills: []string{"/kubepods/abc"}, victims: []int{test.victim}}
		if got := a.ending(&pod{Pod: &corev1.Pod{}, eviction: test.eviction}, n).Outcome; got != test.want {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}
