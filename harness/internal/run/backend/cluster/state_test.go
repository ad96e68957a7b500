package cluster

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent/nodestats"
	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/observe"
)

func TestABurstOfKillsCannotBeCounted(t *testing.T) {
	for apart, mayMissKills := range map[time.Duration]bool{100 * time.Millisecond: true, time.Second: false} {
		var n nodeState
		for range 12 {
			n.lastSeen += apart
			n.addKills([]string{"/kubepods/a"})
		}
		if n.mayMissKills != mayMissKills {
			t.Errorf("kills %v apart: mayMissKills is %t", apart, n.mayMissKills)
		}
	}
}

func TestARequestSaysWhyItsPodIsNotRunning(t *testing.T) {
	inPhase := func(phase corev1.PodPhase) *corev1.Pod { return &corev1.Pod{Status: corev1.PodStatus{Phase: phase}} }
	s := &state{pods: map[string]*pod{
		"done":    {Pod: inPhase(corev1.PodSucceeded)},
		"gone":    {Pod: inPhase(corev1.PodRunning), deleted: true},
		"waiting": {Pod: inPhase(corev1.PodPending)},
	}}
	for name, want := range map[string]string{
		"done": "ended in the phase Succeeded", "gone": "was deleted", "waiting": "was not running",
		"wbe": "no pod named wbe",
	} {
		if err := s.notRunningError(name); !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAStatusHasAKillThatNoCheckReads(t *testing.T) {
	for cgroupOfVictim, want := range map[string]bool{"/kubepods/first": true, "/kubepods/other": false} {
		s := newState(&lab.Cluster{Defaults: &lab.Container{}}, cgroup.V2, observe.NewTimeline())
		s.nodes["node-1"] = &nodeState{kills: []string{cgroupOfVictim}}
		s.pods["web"] = &pod{containers: map[string]*container{}, attempts: map[string][]*attempt{}, Pod: &corev1.Pod{
			Spec: corev1.PodSpec{NodeName: "node-1", Containers: []corev1.Container{{Name: "app"}}},
		}}
		if err := s.onContainer(s.pods["web"], nodestats.Container{Name: "app", ID: "first", Pid: 7}); err != nil {
			t.Fatal(err)
		}
		if got := s.statuses()[0]; got.HadOOMKill != want || !got.Running {
			t.Errorf("a kill in %s gives %+v", cgroupOfVictim, got)
		}
	}
}

func TestAFailedStartDoesNotKeepTheValuesOfTheStartBeforeIt(t *testing.T) {
	s := newState(&lab.Cluster{Defaults: &lab.Container{}}, cgroup.V2, observe.NewTimeline())
	s.nodes["node-1"] = &nodeState{kills: []string{"/kubepods/second"}}
	p := &pod{containers: map[string]*container{}, attempts: map[string][]*attempt{}, Pod: &corev1.Pod{
		Spec: corev1.PodSpec{NodeName: "node-1", Containers: []corev1.Container{{Name: "app"}}},
	}}
	fromNode := func(id string, pid int) {
		if err := s.onContainer(p, nodestats.Container{Name: "app", ID: id, Pid: pid, Stdout: id}); err != nil {
			t.Fatal(err)
		}
	}
	fromAPI := func(id, reason string, code int32) {
		end := &corev1.ContainerStateTerminated{ContainerID: "containerd://" + id, Reason: reason, ExitCode: code}
		p.Status.ContainerStatuses = []corev1.ContainerStatus{{
			Name: "app", ContainerID: end.ContainerID, LastTerminationState: corev1.ContainerState{Terminated: end},
		}}
		p.updateTerminations(time.Second)
	}
	want := func(when string, want map[string]string) {
		t.Helper()
		for name, text := range want {
			if got := s.containerValues(p, "")[name].String(); got != text {
				t.Errorf("%s: %s is %q, want %q", when, name, got, text)
			}
		}
	}

	fromNode("first", 0)
	fromAPI("first", "Completed", 0)
	want("after the first start", map[string]string{"stdout": "first", "exit_code": "0", "oom_kills": "0"})
	fromAPI("second", "StartError", 128)
	failed := map[string]string{"stdout": "", "outcome": "", "exit_code": "", "last_exit_code": "128", "oom_kills": "1"}
	want("after the failed start", failed)
	p.Status.ContainerStatuses[0].ContainerID = "containerd://third"
	want("when only the API knows of the third start", failed)
	fromAPI("second", "StartError", 128)
	fromNode("third", 7)
	want("when only the node knows of the third start", map[string]string{"stdout": "third", "outcome": "running"})

	clear(p.containers)
	clear(p.attempts)
	fromAPI("second", "StartError", 128)
	want("when no start has ever run", failed)
}
