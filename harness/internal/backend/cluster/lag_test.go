package cluster

import (
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent/nodestats"
	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/check"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/observe"
)

func TestANodesValuesLagFromAnEndOrARestartUntilTheNextSample(t *testing.T) {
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
		want := func(when string, want bool) {
			t.Helper()
			if got := s.lagging(stdout.String(), s.timeline.Now()); got != want {
				t.Errorf("%s: got %t, want %t", when, got, want)
			}
			if s.lagging(restarts.String(), 0) {
				t.Errorf("%s: a value from the API is lagging", when)
			}
			time.Sleep(time.Second)
		}

		fromAPI(0, "")
		want("after the first start", false)
		fromAPI(0, "containerd://first")
		want("after its end", true)
		fromNode(2*time.Second, nodestats.Container{ID: "first", Pid: 7})
		want("after a sample that was requested before the end", true)
		fromNode(0, nodestats.Container{ID: "first", MoreOutput: true})
		want("after a sample with a part of the output", true)
		beforeSample := s.timeline.Now() - time.Millisecond
		fromNode(0, nodestats.Container{ID: "first"})
		want("after a sample with the rest", false)
		if !s.lagging(stdout.String(), beforeSample) {
			t.Error("a snapshot from before that sample does not count as lagging")
		}
		fromAPI(0, "containerd://first")
		want("after a status with nothing new", false)
		fromAPI(1, "containerd://first")
		want("after the restart", true)
		fromNode(0, nodestats.Container{ID: "second", Pid: 8, MoreOutput: true})
		want("after a sample of the second start, which keeps printing", false)
		fromNode(0, nodestats.Container{ID: "first", MoreOutput: true})
		want("after more output of the first start", false)
		fromNode(0, nodestats.Container{ID: "second"})
		fromAPI(1, "containerd://second")
		want("after an end that the node reported first", false)
		fromNode(0, nodestats.Container{ID: "third", Pid: 9})
		fromAPI(2, "containerd://second")
		want("after a restart that the node reported first", false)
		fromAPI(2, "containerd://third")
		want("after the end of a start that the node last saw running", true)
	})
}
