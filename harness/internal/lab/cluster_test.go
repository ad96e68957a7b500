package lab

import (
	"strings"
	"testing"
)

func TestBadClustersNameTheirLine(t *testing.T) {
	const pod = "manifests: {web: {apiVersion: v1, kind: Pod, spec: {containers: [{name: a, image: memhog}]}}}\n"
	in := func(spec string) string { return inCase("cluster: {}\n" + pod + spec) }
	kubectl := func(args string) string { return in("steps:\n  - kubectl: " + args) }
	testBadLabs(t, []badLab{
		{inCase(pod + "expect: none"), "6: manifests need a cluster"},
		{inCase("steps: [{kubectl: get pods}]"), "6: needs a cluster"},
		{inCase("cluster: {nodes: 3}\nexpect: none"), "6: give 1 or 2"},
		{inCase("cluster: {memory: 2g}\nexpect: none"), "6: a quantity such as 2Gi"},
		{inCase("cluster: {flags: {kube-apiserver: {audit-log-path: x}}}\nexpect: none"), "6: cannot be set"},
		{inCase("cluster: {}\nmanifests: {web: {kind: Pod}}\nexpect: none"), "7: apiVersion and kind"},
		{inCase("cluster: {}\nmanifests: {web: ../lab/lab.go}\nexpect: none"), "7: not beside the lab"},
		{inCase("cluster: {}\n" + strings.Replace(pod, "memhog", "nginx", 1) + "expect: none"),
			"7: nodes have no registry"},
		{in("limits: {cpus: 1}\nexpect: none"), "8: say it in the manifest"},
		{in("expect: [running]"), "8: cannot read running"},
		{in(`expect: [pod("wbe").ready]`), `8: unknown pod "wbe"`},
		{in(`expect: [pod("web").phase != "Evicted"]`), `8: unknown phase "Evicted"`},
		{in(`expect: [node("node-2").memory_free > 0]`), `8: unknown node "node-2"`},
		{in(`expect: [node("node-1").conditions.MemoryPresure != "True"]`), `8: did you mean "MemoryPressure"`},
		{in(`expect: [node("node-1").conditions.Ready != "false"]`), `8: unknown conditions.Ready "false"`},
		{in(`expect: [pods("a b").count == 0]`), "8: unable to parse"},
		{in(`expect: [evicted != "web"]`), "8: mismatched types"},
		{in("steps: [{stop: node-1/docker}]"), `8: unknown manifest "node-1/docker"`},
		{in("steps: [{get: 'http://example.com/'}]"), `8: unknown pod "example.com"`},
		{kubectl("cp web:/a /b"), `9: unknown kubectl verb "cp"`},
		{kubectl("get pods --kubeconfig=x"), "9: no flag that reads a file"},
		{kubectl("get pods -shttp://x"), "9: no flag that reads a file"},
		{kubectl("get pods -l -- --context x"), "9: no flag that reads a file"},
		{kubectl("create -f x"), "9: no flag that reads a file"},
		{kubectl("get pods -o go-template-file=x"), "9: reads a file"},
	})
}
