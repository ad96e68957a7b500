//go:build integration && slow

package e2e

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
)

func TestExplainAgreesWithTheEnginesOnV2(t *testing.T) { compareRunLines(t, 12, "--host=vm:v2") }

func TestExplainAgreesWithTheSystemdDriver(t *testing.T) {
	for _, runtime := range []string{"runc", "runc@1.4.1", "crun"} {
		t.Run(runtime, func(t *testing.T) { compareRunLines(t, 6, "--host=vm:v2,driver=systemd,runtime="+runtime) })
	}
}

// A madePod is a generated pod, and those of its containers that come to run.
type madePod struct {
	name, manifest string
	running        []string
}

// makePod keeps its requests small enough for eight such pods to fit one node.
func makePod(random *rand.Rand, name string) madePod {
	resources := func() string {
		cpu, memory := 1+random.IntN(100), 32<<20+random.IntN(32<<20)
		quantity := pick(random, fmt.Sprint(memory), fmt.Sprint(memory>>20, "Mi"), fmt.Sprint(memory/1e6, "M"),
			fmt.Sprintf("%.3fGi", float64(memory)/(1<<30)))
		limits := pick(random, "", "memory: 100M", fmt.Sprintf("cpu: %dm", 300+random.IntN(3000)),
			fmt.Sprintf("cpu: 1.5, memory: %d", 70<<20+random.IntN(1<<30)))
		requests := fmt.Sprintf("cpu: %dm", cpu)
		if !strings.Contains(limits, "cpu") {
			requests = pick(random, "", requests)
		}
		if strings.Contains(limits, "memory") || random.IntN(2) == 0 {
			requests = strings.TrimPrefix(requests+", memory: "+quantity, ", ")
		}
		return fmt.Sprintf("{requests: {%s}, limits: {%s}}", requests, limits)
	}
	container := func(name, resources, more string) string {
		return fmt.Sprintf("{name: %s, image: memhog, args: [-max=1m, -hold=9m], resources: %s%s}",
			name, resources, more)
	}
	whole := fmt.Sprintf("{limits: {cpu: %dm, memory: %dMi}}", 150+random.IntN(100), 40+random.IntN(60))
	p, spec := madePod{name: name, running: []string{"app"}}, "containers: ["+container("app", resources(), "")+"]"
	switch random.IntN(9) {
	case 7:
		spec = "resources: {}, containers: [" + container("app", whole, "") + "]"
	case 0:
		spec = "containers: [" + container("app", pick(random, "{}", whole), "") + "]"
	case 1:
		spec = "containers: [" + container("app", whole, "") + "]"
	case 2:
		p.running = []string{"side", "app"}
		spec = spec + ", initContainers: [" + container("side", resources(), ", restartPolicy: Always") + "]"
	case 3:
		p.running = []string{"init"}
		spec = "containers: [" + container("app", whole, "") + "], initContainers: [" + container("init",
			pick(random, whole, resources()), "") + "]"
	case 4:
		p.running = []string{"app", "second"}
		spec = "containers: [" + container("app", resources(), "") + ", " + container("second", resources(), "") + "]"
	case 5:
		spec = "resources: " + whole + ", containers: [" + container("app",
			pick(random, "{}", "{requests: {cpu: 50m}}", "{requests: {memory: 20Mi}}"), "") + "]"
	case 6:
		spec += ", priorityClassName: " + pick(random, "system-node-critical", "system-cluster-critical")
	}
	p.manifest = fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: {%s}}", name, spec)
	return p
}

func TestExplainAgreesWithTheKubelet(t *testing.T) {
	const batches, each = 5, 8
	const limitRange = "{apiVersion: v1, kind: LimitRange, spec: {limits: [{type: Container, default: {cpu: 700m, " +
		"memory: 90M}, defaultRequest: {cpu: 33m}}]}}"
	random := rand.New(rand.NewPCG(8, 2))
	pods := map[string][]madePod{}
	text := "defaults: {cluster: {}, timeout: 5m, expect: none}\ncases:\n"
	for batch := range batches {
		name := fmt.Sprint("batch", batch)
		text += "  - name: " + name + "\n    manifests:\n"
		if batch == 0 {
			text += "      defaults: " + limitRange + "\n"
		}
		// A value is recorded if the case reads it, and this reads each.
		reads := []string{`node("node-1").memory_capacity > 0`}
		for i := range each {
			p := makePod(random, fmt.Sprint("p", i))
			pods[name], text = append(pods[name], p), text+"      "+p.name+": "+p.manifest+"\n"
			for _, c := range p.running {
				of := fmt.Sprintf("pod(%q, %q).", p.name, c)
				reads = append(reads, fmt.Sprintf(`%sallocated > 0 && (%[1]sqos != "Burstable" || true || %[1]s%s > 0)`,
					of, strings.Join(append(compared("v1"), "cpu_weight"), " + "+of)))
			}
		}
		text += "    steps: [{wait: '" + strings.Join(reads, "'}, {wait: '") + "'}]\n"
	}

	values := 0
	for _, r := range cgrouplab(t, "run", "--host=vm:v1", "--host=vm:v2", testenv.Lab(t, text)).Want(t, 0,
		"10 observed").Records {
		input := ""
		if r.Case == "batch0" {
			input = limitRange
		}
		for _, p := range pods[r.Case] {
			input += "\n---\n" + p.manifest
		}
		for _, said := range explained(t, input, r.Host,
			"--node-memory="+r.Observed[`node("node-1").memory_capacity`].String()) {
			of := fmt.Sprintf("pod(%q, %q).", said["workload"], said["container"])
			for _, name := range append(compared(string(r.Host.Cgroup)), "qos") {
				if seen := r.Observed[of+name]; !r.Observed[of+"allocated"].IsZero() {
					values++
					if seen.IsZero() || seen != said[name] {
						t.Errorf("%s on %s: %s%s is %v, and explain says %v\n%s", r.Case, r.Host.Cgroup, of, name, seen,
							said[name], strings.Split(input, "\n")[int(said["line"].Float())-1])
					}
				}
			}
		}
	}
	t.Logf("compared %d values", values)
	if values < 2*7*batches*each {
		t.Fail()
	}
}

// The node has two CPUs, so the kubelet never makes this resize, and the spec and the status stay apart.
func TestExplainFollowsAResizeOnAKubelet(t *testing.T) {
	r := cgrouplab(t, "run", testenv.Lab(t, `cases:
  - name: infeasible
    cluster: {}
    timeout: 3m
    manifests:
      web: {apiVersion: v1, kind: Pod, spec: {containers: [{name: app, image: memhog, args: [-max=1m, -hold=9m],
        resources: {limits: {cpu: 300m, memory: 64Mi}}}]}}
    steps:
      - wait: pod("web").ready && pod("web").cpu_quota_us == 30000
      - kubectl: >-
          patch pod web --subresource=resize --patch='{"spec": {"containers": [{"name": "app", "resources":
          {"requests": {"cpu": "9", "memory": "96Mi"}, "limits": {"cpu": "9", "memory": "96Mi"}}}]}}'
      - wait: pod("web").reasons.PodResizePending contains "Infeasible"
      - {kubectl: get pod web --output=json, name: got}
    expect: [got.output contains "96Mi", pod("web").cpu_quota_us == 30000, pod("web").memory_max == 64*MiB]
`)).Want(t, 0, "1 pass").Records[0]
	said := explained(t, r.Observed["got.output"].String(), r.Host)[0]
	inForce := map[string]float64{"cpu_quota_us": 30000, "memory_max": 64 << 20, "pod_cpu_request_m": 300}
	for name, want := range inForce {
		if said[name].Float() != want {
			t.Errorf("explain says that %s is %v, want %v", name, said[name], want)
		}
	}
}
