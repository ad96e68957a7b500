//go:build integration

package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// explained returns what explain says of each container, for a host.
func explained(t *testing.T, input string, h result.Host, flags ...string) (containers []metric.Values) {
	t.Helper()
	version, _, _ := strings.Cut(h.RuntimeVersion, "+")
	args := []string{
		"explain", testenv.File(t, "input", input), "--format=json", "--cgroup=" + string(h.Cgroup),
		"--runtime=" + h.Runtime + "@" + version, "--driver=" + cmp.Or(h.Driver, "cgroupfs"),
	}
	for line := range strings.Lines(testenv.Finish(t,
		testenv.CommandWithoutEngines(t, append(args, flags...)...)).Want(t, 0).Stdout) {
		var fields map[string]json.RawMessage
		if err := json.Unmarshal([]byte(line), &fields); err != nil {
			t.Fatal(err)
		}
		values := metric.Values{}
		for name, raw := range fields {
			var v metric.Value
			if v.UnmarshalJSON(raw) == nil {
				values[name] = v
			}
		}
		containers = append(containers, values)
	}
	return containers
}

// compared lists the values that both explain and a run give on a cgroup version.
func compared(cgroup string) []string {
	return []string{
		"memory_max", "swap_max", "cpu_quota_us", "cpu_period_us", "oom_score_adj",
		map[string]string{"v1": "cpu_shares", "v2": "cpu_weight"}[cgroup],
	}
}

func pick(random *rand.Rand, choices ...string) string { return choices[random.IntN(len(choices))] }

func TestExplainAgreesWithTheEngines(t *testing.T) { compareRunLines(t, 40, "--host=local") }

func compareRunLines(t *testing.T, count int, host string) {
	random, text := rand.New(rand.NewPCG(8, 1)), "defaults: {workload: catcg, expect: none}\ncases:\n"
	for i := range count {
		bytes := 32<<20 + random.IntN(1<<30)
		memory := fmt.Sprint("memory: ",
			pick(random, fmt.Sprint(bytes), fmt.Sprint(bytes>>10, "k"), fmt.Sprint(bytes>>20, "M")), ", ")
		text += fmt.Sprintf("  - {name: c%d, limits: {%s%s%s}}\n", i,
			pick(random, "", memory, memory+"memory-swap: -1, ", fmt.Sprintf("%smemory-swap: %d, ", memory,
				bytes+random.IntN(1<<28)), "memory: 0.5g, memory-swap: 512m, "),
			pick(random, "", fmt.Sprintf("cpus: %.3f, ", 0.2+0.8*random.Float64()), "cpus: 0.57, ",
				fmt.Sprintf("cpu-quota: %d, cpu-period: %d, ", 50000+random.IntN(1e6), 10000+random.IntN(1e5))),
			pick(random, "", fmt.Sprint("cpu-shares: ", 2+random.IntN(1<<random.IntN(18)))))
	}
	for _, r := range cgrouplab(t, "run", both, host, testenv.Lab(t, text)).Want(t, 0,
		fmt.Sprint(2*count, " observed")).Records {
		said := explained(t, r.Containers[0].Command, r.Host)[0]
		for _, name := range compared(string(r.Host.Cgroup)) {
			// Under podman, or a crun before 1.9, a container inherits its score.
			isOldCrun := r.Host.Runtime == "crun" && strings.HasPrefix(r.Host.RuntimeVersion, "1.8.")
			unknown := name == "oom_score_adj" && (r.Host.Engine == "podman" || isOldCrun)
			if said[name].IsZero() != unknown || !unknown && said[name] != r.Observed[name] {
				t.Errorf("%s: %s is %v, and explain says %v",
					r.Containers[0].Command, name, r.Observed[name], said[name])
			}
		}
	}
}

func TestExplainIntoAPipeThatCloses(t *testing.T) {
	file := testenv.File(t, "pods.yaml", strings.Repeat("---\nkind: Pod\nspec: {containers: [{name: a}]}\n", 2000))
	cmd := exec.Command("bash", "-o", "pipefail", "-c", `"$0" explain --full "$1" | head -n 1`, testenv.Binary, file)
	if run := testenv.Finish(t, cmd).Want(t, 0, "Pod"); run.Stderr != "" {
		t.Error(run.Stderr)
	}
}

func TestLimitsFromReachTheKernel(t *testing.T) {
	dir := project(t, map[string]string{
		"pod.yaml": `kind: Pod
spec:
  volumes: [{name: v, emptyDir: {medium: Memory, sizeLimit: 150Mi}}, {name: w, emptyDir: {medium: Memory, sizeLimit: 25Mi}}]
  containers:
    - name: store
      volumeMounts: [{name: v, mountPath: /dev/shm}, {name: w, mountPath: /work}]
      resources: {limits: {memory: 200Mi}}
`,
		"compose.yaml": `services:
  store: {image: a, mem_limit: 100m, mem_reservation: 50m, pids_limit: 40, cpuset: "0", ulimits: {nofile: 500, nproc: 1000}, blkio_config: {weight: 50}}
`,
		"lab.yaml": `version: 1
name: from
defaults: {workload: memhog, limits-from: "pod.yaml#store"}
cases:
  - {name: shm, args: [-file=/dev/shm/a, -max=90MiB, -every=1ms], expect: [outcome == "completed", shm_size == 150*MiB]}
  - {name: tmpfs, args: [-file=/work/a, -max=90MiB, -every=1ms], expect: [outcome == "failed", allocated == 20*MiB]}
  - name: compose
    workload: catcg
    limits-from: "compose.yaml#store"
    expect:
      - memory_max == 100*MiB && pids_max == 40 && cpuset_cpus == "0" && nofile == 500
      # Linux 7.3 drops a reservation on v1, as the limits lab shows.
      - {check: memory_reservation == 50*MiB, when: host.cgroup == "v2" || !kernel_at_least("7.3")}
`,
	})
	in(t, dir, "run", both, "lab.yaml").Want(t, 0, "6 pass", "limits-from leaves out blkio-weight")
}
