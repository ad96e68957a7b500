package explain

import (
	"slices"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/model"
)

func custom(kind, spec string) string {
	return "apiVersion: example.test/v1\nkind: " + kind + "\nmetadata: {name: x}\nspec:\n  " + spec + "\n"
}

func TestAPodTemplateIsFoundInAnyKind(t *testing.T) {
	const mistyped = "{containers: [{name: web, image: web, resources: {limits: {memory: 64m}}}]}"
	want(t, withApp("")+"---\n"+custom("Rollout", "template: {spec: "+mistyped+"}"), v1,
		"kind:Pod", "kind:Rollout,pod_spec_path:spec.template.spec", "rule:mistyped-quantity,line:13")
	want(t, "apiVersion: serving.knative.dev/v1\nkind: Service\nspec: {template: {spec: {containerConcurrency: 1, "+
		"containers: [{image: web, resources: {limits: {memory: 64Mi}}}]}}}", v1,
		"container:containers[0]", "memory_max:67108864", "warnings:[]")
	want(t, custom("Training", "roles: [{template: {spec: "+mistyped+"}}, {podSpec: "+mistyped+"}]"), v1,
		"spec.roles[0].template.spec", "spec.roles[1].podSpec")
	want(t, "apiVersion: batch.example.test/v1\nkind: Job\nspec: {tasks: [{template: {spec: "+mistyped+"}}]}", v1,
		"rule:mistyped-quantity")
	want(t, "apiVersion: v1\nkind: PodTemplate\ntemplate: {spec: "+mistyped+"}", v1, "rule:mistyped-quantity")
	want(t, custom("AllowList", "template: {spec: "+mistyped+"}"), v1, "rule:mistyped-quantity")
}

func TestResourcesWithoutAPodTemplateAreLeftToTheOperator(t *testing.T) {
	want(t, custom("Database", "replica: {resources: {requests: {memory: 2Gi}, limits: {memory: 1Gi, cpu: 500}}}"), v1,
		"decided_by_operator:true", "container:spec.replica.resources", "limits.memory:[1Gi]",
		"rule:request-above-limit,line:5", "rule:mistyped-quantity", "!memory_max", "!qos")
	// Here the containers are only sidecars, and the resources are not the pod's.
	want(t, custom("Monitor", "resources: {limits: {memory: 1Gi}}\n  containers: [{name: proxy, image: proxy}]"), v1,
		"decided_by_operator:true", "!qos")
}

func TestACustomResourceThatCannotBeReadDoesNotHideTheRest(t *testing.T) {
	for _, spec := range []string{
		"resources: {limits: {memory: 1GB}}",
		"template: {spec: {containers: [{name: a, resources: {limits: {memory: lots}}}]}}",
	} {
		want(t, withApp("")+"---\n"+custom("Thing", spec), v1, "kind:Pod", "rule:unreadable,line:13")
	}
	unfilled := custom("Thing", "template: {spec: {containers: [{name: a, resources: {limits: {memory: $SIZE}}}]}}")
	if e, err := read(t, "in", withApp("")+"---\n"+unfilled, v1); err != nil || e.Unchecked() != 1 || e.Warnings() > 0 {
		t.Errorf("a placeholder gives %v, %q", err, e.Notes(true))
	}
	policy := "apiVersion: kyverno.io/v1\nkind: ClusterPolicy\nspec: {pattern: {spec: {containers: [{name: '*', " +
		"resources: {limits: {memory: '?*'}}}]}}}"
	want(t, withApp("")+"---\n"+policy, v1, "!ClusterPolicy", "warnings:[]")
}

func TestSkippedObjectsAreCounted(t *testing.T) {
	const claim = "---\nkind: PersistentVolumeClaim\nspec: {resources: {requests: {storage: 1Gi}}}\n"
	e, err := read(t, "in", withApp("")+claim+claim+"---\n"+custom("Queue", "replicas: 3"), v1)
	const note = "Skipped 3 objects without a pod template or resources: 2 PersistentVolumeClaim, 1 Queue."
	if err != nil || !slices.Contains(e.Notes(false), note) {
		t.Errorf("got %q, %v", e.Notes(false), err)
	}
}

func TestVariablesComeFromConfigMaps(t *testing.T) {
	const configMap = "kind: ConfigMap\nmetadata: {name: tuning}\ndata: {GOMEMLIMIT: 90Mi, PROCS: '3'}\n---\n"
	want(t, configMap+withApp("envFrom: [{configMapRef: {name: tuning}}]"), v1,
		"rule:gomemlimit-unreadable,line:3", "gomaxprocs_by_go:{1.24:8")
	want(t, configMap+withApp("envFrom: [{configMapRef: {name: tuning}}]\nenv: [{name: GOMEMLIMIT, value: 90MiB}]"), v1,
		"warnings:[]")
	want(t, configMap+withApp("envFrom: [{prefix: GOMAX, configMapRef: {name: tuning}}]"), v1, "1.24:3", "warnings:[]")
	want(t, configMap+withApp("env: [{name: GOMAXPROCS, valueFrom: {configMapKeyRef: {name: tuning, key: PROCS}}}]"),
		v1, "1.24:3")
	want(t, strings.Replace(configMap, "tuning}", "tuning, namespace: a}", 1)+
		strings.Replace(withApp("envFrom: [{configMapRef: {name: tuning}}]"), "name: p", "namespace: b", 1), v1,
		"warnings:[]", "!gomaxprocs_by_go")
}

func TestAnEmptyResourcesKeyMakesAPodBestEffort(t *testing.T) {
	pod := withApp("resources: {limits: {cpu: 1, memory: 64Mi}}")
	for _, empty := range []string{"{}", "{limits: {}}"} {
		want(t, pod+"  resources: "+empty, v1, "qos:BestEffort", "memory_max:67108864", "oom_score_adj:1000",
			"rule:empty-pod-resources,line:8")
	}
	want(t, pod+"  resources: {}\nstatus: {qosClass: Guaranteed}", v1, "qos:Guaranteed", "!empty-pod-resources")
	want(t, pod+"  resources:", v1, "qos:Guaranteed")
	want(t, withApp("")+"  resources: {}", v1, "warnings:[]")
}

func TestDuringAResizeTheStatusIsInForce(t *testing.T) {
	resizing := func(spec, status, condition string) string {
		return withApp("resources: {limits: {cpu: 1, memory: "+spec+"}}") + "status:\n  conditions: [" + condition +
			"]\n  containerStatuses: [{name: app, resources: {requests: {cpu: 1, memory: " + status + "}, " +
			"limits: {cpu: 1, memory: " + status + "}}}]"
	}
	want(t, resizing("1Mi", "2Mi", ""), v1, "pod_memory_request:2097152", "resizing:true,memory_max:2097152")
	want(t, resizing("3Mi", "2Mi", ""), v1, "pod_memory_request:3145728", "memory_max:2097152")
	want(t, resizing("3Mi", "2Mi", "{type: PodResizePending, reason: Infeasible}"), v1, "pod_memory_request:2097152")
	want(t, resizing("2Mi", "2Mi", ""), v1, "!resizing")
}

func TestTheSystemdDriverRoundsTheQuota(t *testing.T) {
	pod := withApp("resources: {limits: {cpu: 125m}}")
	on := func(driver Driver, runtime string, version ...int) Node {
		node := Node{Cgroup: cgroup.V2, Driver: driver, Runtime: runtime}
		copy(node.RuntimeVersion[:], version)
		return node
	}
	want(t, pod, on(Systemd, "runc", 1, 3, 2), "cpu_quota_us:13000")
	want(t, pod, on(Systemd, "runc", 1, 3, 1), "cpu_quota_us:12500")
	want(t, pod, on(Cgroupfs, "runc", 1, 4), "cpu_quota_us:12500")
	want(t, pod, on(Systemd, ""), "!cpu_quota_us")
	want(t, withApp("resources: {limits: {cpu: 250m}}"), on(Systemd, ""), "cpu_quota_us:25000")
	if got := model.SystemdQuota(1234, 50_000); got != 1500 {
		t.Errorf("2.468%% of a period of 50 ms becomes %d", got)
	}
}

func TestAPodsOtherLimitsAreShown(t *testing.T) {
	want(t, podOf("volumes: [{name: v, emptyDir: {medium: Memory, sizeLimit: 8Mi}}]\ncontainers: [{name: app, "+
		"volumeMounts: [{name: v, mountPath: /v}], resources: {limits: {ephemeral-storage: 1Gi, a.test/gpu: 1}}}]"), v1,
		"emptyDir in memory:[/v up to 8 MiB]", "limits.ephemeral-storage:[1Gi]", "limits.a.test/gpu:[1]")
}
