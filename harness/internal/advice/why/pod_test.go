package why

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
)

const uid = "11111111-2222-3333-4444-555555555555"

func stamp(at float64) string { return second(at).Format(time.RFC3339) }

// A savedPod is a pod whose container ran from second 0 to second 60. Its texts hold further keys.
type savedPod struct {
	metadata, spec, container, status string
	reason                            string
	code                              int
}

func (p savedPod) String() string {
	return fmt.Sprintf(`---
{kind: Pod, metadata: {name: web, namespace: prod, uid: %s, %s},
 spec: {nodeName: node-1, terminationGracePeriodSeconds: 30, containers: [{name: app, image: example/api, %s}], %s},
 status: {%s, containerStatuses: [{name: app, state: {terminated:
  {reason: %s, exitCode: %d, containerID: "containerd://%s", startedAt: %q, finishedAt: %q}}}]}}
`, uid, p.metadata, p.container, p.spec, cmp.Or(p.status, "phase: Failed"), p.reason, p.code, id, stamp(0), stamp(60))
}

func podEvent(first, last float64, count int, reason, message string) string {
	return fmt.Sprintf(`---
{kind: Event, metadata: {namespace: prod}, reason: %s, message: %q, count: %d, firstTimestamp: %q, lastTimestamp: %q,
 involvedObject: {kind: Pod, name: web, namespace: prod, uid: %s, fieldPath: "spec.containers{app}"}}
`, reason, message, count, stamp(first), stamp(last), uid)
}

func nodeEvent(at float64, reason, message string) string {
	return fmt.Sprintf(`---
{kind: Event, metadata: {namespace: default}, reason: %s, note: %q, eventTime: %q,
  regarding: {kind: Node, name: node-1}}
`, reason, message, stamp(at))
}

func node(pressure string) string {
	return fmt.Sprintf(`---
{kind: Node, metadata: {name: node-1}, status: {allocatable: {memory: 1Gi},
 conditions: [{type: MemoryPressure, status: %q, lastTransitionTime: %q}]}}
`, pressure, stamp(-1000))
}

func answersFor(t *testing.T, evidence, kernel string, names ...string) []Answer {
	t.Helper()
	var saved Saved
	if err := saved.Add("saved.yaml", []byte(evidence)); err != nil {
		t.Fatal(err)
	}
	var log *KernelLog
	if kernel != "" {
		log = parseKernel(t, kernel)
	}
	answers, err := saved.Answers(names, "", log)
	if err != nil {
		t.Fatal(err)
	}
	return answers
}

func TestTheCausesOfAPod(t *testing.T) {
	const limit, probe = "resources: {limits: {memory: 64Mi}}, ",
		"livenessProbe: {periodSeconds: 10, failureThreshold: 3}, "
	const failedProbe = "Container app failed liveness probe, will be restarted"
	oom := func(container string) string {
		return savedPod{container: container, reason: "OOMKilled", code: 137}.String()
	}
	exited := func(container string, code int) string {
		return savedPod{container: container, reason: "Error", code: code}.String()
	}
	deleted := func(at float64, code int, status string) string {
		return savedPod{
			metadata: fmt.Sprintf("deletionTimestamp: %q, deletionGracePeriodSeconds: 30", stamp(at+30)),
			reason:   "Error", code: code, status: status,
		}.String()
	}
	evicted := func(message string) string {
		return savedPod{reason: reasonLost, code: 137, status: fmt.Sprintf(
			"phase: Failed, reason: Evicted, message: %q", message)}.String()
	}
	disrupted := func(reason string) string {
		return `phase: Failed, conditions: [{type: DisruptionTarget, status: "True", reason: ` + reason + "}]"
	}
	started, quietNode := podEvent(0, 0, 1, "Started", "Started container app"), nodeEvent(-900, "NodeReady", "")
	kubelet := func(version string) string {
		return strings.Replace(node("False"), "status: {", "status: {nodeInfo: {kubeletVersion: "+version+"}, ", 1)
	}
	saying := func(line string) string {
		return strings.Replace(exited(limit, 1), "exitCode:", fmt.Sprintf("message: %q, exitCode:", line), 1) + started
	}
	neverRestarted := savedPod{spec: "restartPolicy: Never", container: probe, reason: "Error", code: 2}.String() +
		podEvent(59, 59, 1, "Killing", "Stopping container app")
	podCgroup := "/kubepods.slice/kubepods-pod" + strings.ReplaceAll(uid, "-", "_") + ".slice"
	own := podCgroup + "/cri-containerd-" + id + ".scope"
	for _, test := range []struct{ name, evidence, kernel, want string }{
		{"the reason alone", oom(limit), "", "unknown [memory-limit node-oom]"},
		{"and a quiet node", oom(limit) + started + quietNode, "", "memory-limit"},
		{"and a node with room", oom(limit) + node("False"), "", "memory-limit"},
		{"and a node under pressure", oom(limit) + quietNode + node("True"), "", "unknown [memory-limit node-oom]"},
		{"a limit above the node's", oom("resources: {limits: {memory: 2Gi}}") + quietNode + node("False"), "",
			"unknown [memory-limit node-oom]"},
		{"no limit", oom(""), "", "node-oom"},
		{"an exit without a word", exited(limit, 1) + started + kubelet("v1.34.3"), "", "unknown [child-oom exited]"},
		{"on a node that has cgroup v2", exited(limit, 1) + started + kubelet("v1.35.0-eks-1"), "", "exited"},
		{"without a limit", exited("", 1) + started, "", "exited"},
		{"unless its node ran out", exited("", 1) + nodeEvent(60, "SystemOOM", "victim process: sort, pid: 7"), "",
			"unknown [child-oom exited]"},
		{"with its node's log", exited(limit, 1), journal(-9, "booted") + journal(99, "later"), "exited"},
		{"on a kernel without v2", exited(limit, 1) + kubelet("v1.35.0, kernelVersion: 4.18.0-553.el8"), "",
			"unknown [child-oom exited]"},
		{"under CRI-O", strings.Replace(exited(limit, 1), "containerd:", "cri-o:", 1) + started, "", "exited"},
		{"on a node that still has v1", exited(limit, 1) + kubelet("v1.35.0") + nodeEvent(-900, "CgroupV1", ""), "",
			"unknown [child-oom exited]"},
		{"an error that a child's end can cause", saying("AssertionError"), "", "unknown [child-oom exited]"},
		{"a log that tells of a kill", saying("Worker (pid:7) was sent SIGKILL!") + kubelet("v1.35.0"), "",
			"unknown [child-oom exited]"},
		{"its name in SystemOOM", oom(limit) + nodeEvent(60, "SystemOOM",
			"System OOM encountered, victim process: api, pid: 7"), "", "node-oom"},
		{"another's", oom(limit) + nodeEvent(60, "SystemOOM", "System OOM encountered, victim process: db, pid: 7"), "",
			"unknown [memory-limit node-oom]"},
		{"the problem detector's event", oom(limit) + nodeEvent(60, "OOMKilling", "Out of memory: Killed process 7"),
			"",
			"unknown [memory-limit node-oom]"},
		{"and one at a limit", oom(limit) + nodeEvent(60, "OOMKilling",
			"Memory cgroup out of memory: Killed process 7"),
			"", "memory-limit"},
		{"a kill without its cgroup", oom(limit) + quietNode, "[5.5] Out of memory: Kill process 7 (api) score 999\n",
			"unknown [memory-limit node-oom]"},
		{"a probe under restartPolicy Never", neverRestarted + podEvent(40, 59, 3, "Unhealthy",
			"Liveness probe failed"),
			"", "liveness-probe"},
		{"deleted again by its kubelet", savedPod{metadata: fmt.Sprintf("deletionTimestamp: %q", stamp(62)),
			reason: "Error", code: 137}.String(), "", "unknown [node-oom stop-timeout stopped killed exited]"},
		{"Karpenter", podEvent(0, 0, 1, "Evicted", "Evicted pod: Underutilized"), "", "api-eviction"},
		{"before a reboot", exited("", 0) + started + nodeEvent(150, "Rebooted", "Node node-1 has been rebooted"), "",
			"unknown [stopped exited]"},
		{"the pod's cgroup repeats its limit", oom(limit), journal(60, report(own, podCgroup, 100)...), "memory-limit"},
		{"all pods together", oom(limit) + quietNode, journal(60, report(own, "/kubepods.slice", 100)...), "node-oom"},
		{"the pod's limit", savedPod{spec: "resources: {limits: {memory: 32Mi}}", reason: "OOMKilled",
			code: 137}.String() + quietNode, "", "parent-limit"},
		{"a lost OOM event", exited(limit, 137) + started, stamped("[5.5]", report(own, own, 100)), "memory-limit"},
		{"137 alone", exited(limit, 137) + started + quietNode, "", "unknown [memory-limit killed exited]"},
		{"a child, then a probe", oom(limit+probe) + podEvent(30, 30, 1, "Killing", failedProbe), "", "liveness-probe"},
		{"the same without events", oom(limit+probe) + node("False"), "", "unknown [memory-limit liveness-probe]"},
		{"a probe's kill of an earlier start", exited(probe, 1) + podEvent(-9, -9, 1, "Killing", failedProbe), "",
			"exited"},
		{"of which the kubelet may have dropped more", exited(probe, 1) + podEvent(-900, -9, 30, "Killing",
			failedProbe), "", "unknown [liveness-probe exited]"},
		{"events that have expired", exited(probe, 0) + nodeEvent(9000, "NodeReady", ""), "",
			"unknown [liveness-probe exited]"},
		{"too soon for the probe", exited("livenessProbe: {initialDelaySeconds: 90}", 1), "", "exited"},
		{"a child", savedPod{container: limit, reason: "OOMKilled"}.String(), "", "child-oom"},
		{"a child at some time, and a crash", savedPod{container: limit, reason: "OOMKilled", code: 1}.String(), "",
			"unknown [child-oom exited]"},
		{"an abort without its log", exited("", 134), "", "unknown [heap-exhausted exited]"},
		{"deleted", deleted(59, 143, ""), "", "stopped"},
		{"deleted, and too slow", deleted(30, 137, ""), "", "stop-timeout"},
		{"deleted after a crash", deleted(90, 2, ""), "", "exited"},
		{"drained", deleted(30, 137, disrupted("EvictionByEvictionAPI")), "", "api-eviction"},
		{"a drain that never deleted it", strings.Replace(exited("", 2), "phase: Failed",
			strings.Replace(disrupted("EvictionByEvictionAPI"), "Failed", "Running", 1), 1), "", "exited"},
		{"tainted", deleted(59, 0, disrupted("DeletionByTaintManager")), "", "taint"},
		{"evicted", evicted(
			"The node was low on resource: ephemeral-storage. Threshold quantity: 1Gi, available: 9Mi. "), "",
			"node-pressure"},
		{"evicted, with its real end", savedPod{reason: "Error", code: 137,
			status: `phase: Failed, reason: Evicted, message: "The node was low on resource: memory. "`}.String(), "",
			"node-pressure"},
		{"refused", evicted("Pod was rejected: The node had condition: [DiskPressure]. "), "", "node-pressure"},
		{"its own storage", evicted(`Container app exceeded its local ephemeral storage limit "1Gi". `), "", "storage-limit"},
		{"only an event is left", podEvent(0, 0, 1, "Preempted", "Preempted by pod 7 on node node-1"), "", "preempted"},
		{"a taint that went away", podEvent(0, 0, 1, "TaintManagerEviction", "Cancelling deletion of Pod prod/web"), "",
			"unknown [api-eviction stop-timeout stopped]"},
	} {
		a := answersFor(t, test.evidence, test.kernel, "pod/web")[0]
		if got := describe(a.Verdict); !sameWords(got, test.want) || len(a.Evidence) == 0 {
			t.Errorf("%s: got %s, want %s: %+v", test.name, got, test.want, a)
		}
		if a.Cause == Unknown && len(a.Unread) == 0 {
			t.Errorf("%s: it does not say what is missing", test.name)
		}
	}
}

func TestACompletedJobIsNoTroubleOfItsNamespace(t *testing.T) {
	done := savedPod{container: "resources: {limits: {memory: 64Mi}}", status: "phase: Succeeded", reason: "Completed"}
	answers := answersFor(t, done.String()+strings.Replace(done.String(), "name: web", "name: other", 1), "")
	if len(answers) != 2 || HasUnknown(answers, true) || !HasUnknown(answers, false) {
		t.Errorf("got %+v", answers)
	}
	retried := strings.Replace(done.String(), "state:", "restartCount: 3, state:", 1)
	if a := answersFor(t, retried, "")[0]; a.isRoutine {
		t.Errorf("after three restarts, got %+v", a)
	}
}

func TestAFinishedInitContainerThatLostAChild(t *testing.T) {
	init := strings.NewReplacer("containers:", "containers: [{name: main}], initContainers:",
		"containerStatuses:", "initContainerStatuses:").
		Replace(savedPod{status: "phase: Running", reason: "Completed"}.String())
	cgroup := "/kubepods/pod" + uid + "/" + id
	if got := answersFor(t, init, journal(30, report(cgroup, cgroup, 101)...)); len(got) != 2 ||
		got[0].Cause != ChildOOM {
		t.Errorf("got %+v", got)
	}
}

func FuzzSaved(f *testing.F) {
	f.Add(savedPod{reason: "OOMKilled", code: 137}.String() + node("True") + podEvent(0, 9, 3, "Evicted", "a"))
	f.Add(`[{"Id": "a", "State": {"ExitCode": 137, "StartedAt": "2026-03-04T12:00:00Z"}, "HostConfig": {}}]`)
	f.Fuzz(func(t *testing.T, text string) {
		var saved Saved
		if saved.Add("saved.yaml", []byte(text)) != nil {
			return
		}
		answers, _ := saved.Answers(nil, "", nil)
		for _, a := range answers {
			if a.Cause.meaning() == "" || a.Summary == "" {
				t.Errorf("got %+v", a)
			}
		}
		_ = Write(io.Discard, render.Style{Full: true}, answers, true)
	})
}

func TestAJobWhosePodsAreGone(t *testing.T) {
	for reason, want := range map[string]Cause{"DeadlineExceeded": Stopped, "BackoffLimitExceeded": Unknown} {
		evidence := strings.Replace(podEvent(0, 0, 1, reason, ""), "kind: Pod", "kind: Job", 1)
		if got := answersFor(t, evidence, "", "job/web"); len(got) != 1 || got[0].Cause != want {
			t.Errorf("%s: got %+v", reason, got)
		}
	}
}
