package explain

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/manifest"
	"github.com/cgrouplab/cgrouplab/harness/internal/model"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
)

func objectOf(kind, spec string) string {
	return fmt.Sprintf("---\n{kind: %s, metadata: {name: x}, spec: {%s}}\n", kind, spec)
}

// replicated returns a workload whose pods request one CPU and 1 GiB.
func replicated(kind, spec string) string {
	return objectOf(kind,
		spec+", template: {spec: {containers: [{name: a, resources: {limits: {cpu: 1, memory: 1Gi}}}]}}")
}

func TestLimitRanges(t *testing.T) {
	pod := withApp("resources: {requests: {cpu: 100m}, limits: {cpu: 2}}")
	for item, text := range map[string]string{
		"type: Container, maxLimitRequestRatio: {cpu: 19}":   "20 times the request of 100m",
		"type: Container, maxLimitRequestRatio: {cpu: 20}":   "!out-of-range",
		"type: Container, maxLimitRequestRatio: {memory: 2}": "lacks a memory request or limit",
		"type: Pod, max: {cpu: 1}":                           "beyond the LimitRange's max of 1 for a whole pod",
		"type: Pod, max: {memory: 1Gi}":                      "the pod has no memory limit",
		"type: Pod, min: {cpu: 100m}":                        "!out-of-range",
	} {
		want(t, pod+objectOf("LimitRange", "limits: [{"+item+"}]"), Node{}, text)
	}
}

func TestAPodsOwnResources(t *testing.T) {
	want(t, podOf("resources: {requests: {cpu: 1}}\ncontainers: [{name: a, resources: {requests: {cpu: 2}}}]"), Node{},
		"the pod requests 1 of cpu, and its containers request 2")
	want(t, podOf("resources: {limits: {cpu: 1}}\ncontainers: [{name: a}]\n"+
		"initContainers: [{name: i, resources: {requests: {cpu: 1}, limits: {cpu: 2}}}]"), Node{}, "!out-of-range")

	const app = "\ncontainers: [{name: a, resources: {limits: {cpu: 1, memory: 1Gi}}}]"
	for _, test := range []struct {
		minor           int
		resources, text string
	}{
		{33, "requests: {cpu: 1, memory: 1Gi}", "pod-resources-dropped"},
		{36, "requests: {cpu: 1, memory: 1Gi}", `"qos":"Burstable"`},
		{37, "requests: {cpu: 1, memory: 1Gi}", `"qos":"Guaranteed"`},
		{33, "", `"qos":"Guaranteed"`},
		{36, "", `"qos":"BestEffort"`},
		{37, "", `"qos":"Guaranteed"`},
	} {
		source := manifest.Source{Name: "in", Data: []byte(podOf("resources: {" + test.resources + "}" + app))}
		reader := manifest.Reader{Kubernetes: model.Version{1, test.minor}}
		e, _ := New(reader.Open(t.Context(), []manifest.Source{source}, nil), Node{})
		var out strings.Builder
		if _ = e.Write(&out, render.JSON, render.Style{}); !strings.Contains(out.String(), test.text) {
			t.Errorf("%+v: got %s", test, &out)
		}
	}
}

func TestQuotas(t *testing.T) {
	quota := func(spec string) string { return objectOf("ResourceQuota", spec) }
	three := replicated("Deployment", "replicas: 3")
	autoscaler := objectOf("HorizontalPodAutoscaler", "maxReplicas: 9, scaleTargetRef: {kind: Deployment, name: x}")
	want(t, three+quota("hard: {pods: 2, limits.memory: 2Gi, cpu: 3}"), Node{},
		"(limits.memory: 3Gi of 2Gi, pods: 3 of 2)")
	want(t, three+quota("hard: {pods: 2}, scopes: [Terminating]"), Node{}, "warnings:[]")
	want(t, three+quota("hard: {cpu: 3}"), Node{}, "!over-quota", "its rolling update never begins")
	want(t, three+quota("hard: {cpu: 4}"), Node{}, "warnings:[]")
	want(t, replicated("Deployment", "replicas: 4")+quota("hard: {cpu: 4}"), Node{}, "warnings:[]")
	want(t, three+autoscaler+quota("hard: {cpu: 5500m}"), Node{}, "stops x at 5 pods, and its autoscaler may ask for 9",
		"stated:{pods:3,cpu_request_m:3000,memory_request:3221225472", "rolling_update:{pods:4,", "autoscaled:{pods:9,")
	want(t, withApp("image: a")+quota("hard: {limits.cpu: 1}"), Node{}, "missing-for-quota")
}

func TestNodes(t *testing.T) {
	node := Node{CPUs: 4, Memory: 16 << 30}
	eight := replicated("StatefulSet", "replicas: 8")
	want(t, eight, node, "least_nodes:2,enough_nodes:2")
	want(t, eight+replicated("DaemonSet", "minReadySeconds: 0"), node, "least_nodes:3,enough_nodes:3")
	want(t, replicated("StatefulSet", "replicas: 2000000000"), node, "least_nodes:500000000,")
	want(t, withApp("resources: {requests: {cpu: 4001m}}"), node, "line:7,consequence:the pod requests 4.001 CPUs",
		"!least_nodes")
	want(t, withApp("resources: {requests: {cpu: 4}}"), node, "!fits-no-node", "least_nodes:1,")
}

// fitsOn tries every way to put pods on some nodes.
func fitsOn(pods, free []amount) bool {
	if len(pods) == 0 {
		return true
	}
	for i, before := range free {
		if free[i] = before.plus(pods[0], -1); min(free[i].cpu, free[i].memory) >= 0 && fitsOn(pods[1:], free) {
			return true
		}
		free[i] = before
	}
	return false
}

func TestTheNumberOfNodesAgainstASearch(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	nodes := func(count int64) (free []amount) {
		for range count {
			free = append(free, amount{4000, 8})
		}
		return free
	}
	for range 300 {
		var workloads []*Workload
		var pods []amount
		for range 1 + random.IntN(3) {
			d := &demand{requests: amount{float64(random.IntN(7) * 500), float64(random.IntN(7))}}
			d.Stated = 1 + random.Int64N(2)
			workloads, pods = append(workloads, &Workload{demand: d}),
				append(pods, []amount{d.requests, d.requests}[:d.Stated]...)
		}
		least, enough := countNodes(workloads, Node{CPUs: 4, Memory: 8},
			func(s manifest.Scale) int64 { return s.Stated })
		if fitsOn(pods, nodes(least-1)) || !fitsOn(pods, nodes(enough)) {
			t.Errorf("%v: got %d to %d", pods, least, enough)
		}
	}
}

func TestSettingsBesideResources(t *testing.T) {
	const limit = "resources: {limits: {memory: 1Gi}}, "
	for _, spec := range []string{
		"values: {app: {" + limit + "env: {JAVA_TOOL_OPTIONS: -Xmx2g}}}",
		"values: {" + limit + "searchJavaOpts: -Xmx2g}",
		`source: {helm: {values: "{` + limit + `extraEnv: [{name: JAVA_OPTS, value: -Xmx2g}]}"}}`,
		limit + "jvmOptions: {-Xmx: 2g}",
		limit + "podTemplate: {spec: {containers: [{name: a, env: [{name: JAVA_OPTS, value: -Xmx2g}]}]}}",
	} {
		want(t, objectOf("Custom", spec), Node{}, "heap-too-large", "!qos", "!unlimited")
		want(t, objectOf("Custom", strings.Replace(spec, "2g", "512m", 1)), Node{}, "warnings:[]")
	}
	want(t, objectOf("Custom",
		"podTemplate: {spec: {containers: [{name: a, env: [{name: JAVA_OPTS, value: -Xmx2g}]}]}}"),
		Node{}, "warnings:[]", "not held against a limit", "!qos", "!unlimited")
	want(t, objectOf("Custom", `resources: {limits: {memory: "${SIZE:=512m}"}}`), Node{}, "mistyped-quantity")
}
