package cluster

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent/nodestats"
	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab/check"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/observe"
)

func TestTheNodeAndTheAPIEachLagUntilTheyCatchUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		web := check.Part{Name: "pod", Args: []string{"web"}}
		stdout, restarts := check.Ref{web, {Name: "stdout"}}, check.Ref{web, {Name: "restarts"}}
		spec := &lab.Cluster{Defaults: &lab.Container{}, Reads: []check.Ref{stdout, restarts}}
		s := newState(spec, cgroup.V2, observe.NewTimeline())
		s.nodes["node-1"] = &nodeState{samples: map[string][]metric.Value{}}

		fromAPI := func(restarts int32, endedID string) {
			id := "containerd://" + []string{"first", "second", "third"}[restarts]
			status := corev1.ContainerStatus{Name: "app", RestartCount: restarts, ContainerID: id}
			if endedID != "" {
				status.LastTerminationState.Terminated = &corev1.ContainerStateTerminated{ContainerID: endedID}
			}
			s.onPod(&corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{Name: "web"},
				Spec:       corev1.PodSpec{NodeName: "node-1", Containers: []corev1.Container{{Name: "app"}}},
				Status:     corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{status}},
			}, false)
		}
		fromNode := func(requestedAgo time.Duration, c nodestats.Container) {
			c.Pod, c.Name = "web", "app"
			response := nodestats.Response{Containers: []nodestats.Container{c}}
			s.onNodeStats("node-1", s.timeline.Now()-requestedAgo, response)
		}
		want := func(when string, lagging ...check.Ref) {
			t.Helper()
			for _, ref := range spec.Reads {
				want := slices.ContainsFunc(lagging, func(other check.Ref) bool {
					return other.String() == ref.String()
				})
				if got := s.lagging(ref.String(), s.timeline.Now()); got != want {
					t.Errorf("%s: lagging is %t for %s", when, got, ref)
				}
			}
			time.Sleep(time.Second)
		}

		fromAPI(0, "")
		want("after the first start")
		fromAPI(0, "containerd://first")
		want("after its end", stdout)
		fromNode(2*time.Second, nodestats.Container{ID: "first", Pid: 7})
		want("after a sample that was requested before the end", stdout)
		fromNode(0, nodestats.Container{ID: "first", MoreOutput: true})
		want("after a sample with a part of the output", stdout)
		beforeSample := s.timeline.Now() - time.Millisecond
		fromNode(0, nodestats.Container{ID: "first"})
		want("after a sample with the rest")
		if !s.lagging(stdout.String(), beforeSample) {
			t.Error("a snapshot from before that sample does not count as lagging")
		}
		fromAPI(0, "containerd://first")
		want("after a status with nothing new")
		fromAPI(1, "containerd://first")
		want("after the restart", stdout)
		fromNode(0, nodestats.Container{ID: "second", Pid: 8, MoreOutput: true})
		want("after a sample of the second start, which keeps printing", stdout)
		fromNode(0, nodestats.Container{ID: "second", Pid: 8})
		fromNode(0, nodestats.Container{ID: "first", MoreOutput: true})
		want("after more output of the first start")
		fromNode(0, nodestats.Container{ID: "second", MainPid: 8})
		want("after an end that only the node has reported", restarts)
		s.setNodeStopped("node-1", true)
		want("while the kubelet is stopped")
		s.setNodeStopped("node-1", false)
		fromAPI(1, "containerd://second")
		want("after an end that the node reported first")
		fromNode(0, nodestats.Container{ID: "third", Pid: 9})
		want("after a restart that only the node has reported", restarts)
		fromAPI(2, "containerd://second")
		want("after a restart that the node reported first")
		fromAPI(2, "containerd://third")
		want("after the end of a start that the node last saw running", stdout)
	})
}
