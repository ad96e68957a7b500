//go:build integration && slow

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/backend/pod"
)

func TestTheKubernetesLabs(t *testing.T) {
	for _, name := range lab.Shipped() {
		if strings.HasPrefix(name, "k8s-") {
			t.Run(name, func(t *testing.T) { cgrouplab(t, "run", name, "--fail-on-skip", "--strict").Want(t, 0) })
		}
	}
}

func TestKubernetesLabsOnCgroupV1(t *testing.T) {
	cgrouplab(t, "run", "k8s-limits", "k8s-oom", "--host=vm:v1").Want(t, 0, "8 pass, 2 skip")
}

func TestWhatGoesWrongOnACluster(t *testing.T) {
	dir := project(t, map[string]string{
		"bad.yaml": "apiVersion: v1\nkind: Pod\nspec:\n  containers:\n    - name: a\n      image: memhog\n      " +
			"resources:\n        limits: {memory: 1Mi}\n        requests: {memory: 2Mi}\n",
		"lab.yaml": `version: 1
name: wrong
defaults: {cluster: {}, timeout: 2m}
cases:
  - {name: rejected, manifests: {bad: bad.yaml}, expect: [len(evicted) == 0]}
  - name: misspelt
    manifests: {bad: {apiVersion: v1, kind: Pod, spec: {containers: [{name: a, image: memhog,
      resource: {}}]}}}
    steps: [{start: bad}]
    expect: [len(evicted) == 0]
  - {name: no-match, steps: [{wait: 'pods("app=wbe").count == 0'}]}
  - name: own-package
    package: ./cmd/api
    manifests: {api: {apiVersion: v1, kind: Pod, spec: {containers: [{name: a, image: app}]}}}
    steps:
      - {load: {url: "http://api:8080/search", rate: 7, duration: 3s}, expect: [errors == 0, p50_ms > 0, pod("api").cpu_ms > 0]}
      - {kubectl: logs api, expect: [ok, output contains "plain"]}
      - kubectl: run late --image=catcg --restart=Never
      - wait: pod("late").phase == "Succeeded"
    expect: [pod("api").gomaxprocs == 2, pod("late").stdout contains "memory"]
  - {name: no-steps, manifests: {job: {apiVersion: v1, kind: Pod, spec: {restartPolicy: Never, containers: [{name: a, image: memhog, args: [-max=1m, -exit=3]}]}}}, expect: [pod("job").outcome == "completed"]}
  - {name: bad-flag, cluster: {flags: {kube-scheduler: {no-such-period: 1s}}}, expect: [len(evicted) == 0]}
  - {name: bad-key, cluster: {kubelet: {evictionHrad: {}}}, expect: [len(evicted) == 0]}
  - {name: bad-value, cluster: {kubelet: {evictionHard: {memory.available: lots}}}, expect: [len(evicted) == 0]}
`})
	run := in(t, dir, "run", "lab.yaml").Want(t, 1, "1 pass, 2 fail, 5 error", "bad.yaml:9: the API rejects this",
		"lab.yaml:8: the API rejects this",
		`"app=wbe" matched no pod`, `outcome = "failed"`, "unknown flag: --no-such-period",
		"evictionHrad", "the kubelet of node-1 is not ready")
	wantNoTrace(t, run.Records[0].RunID)
}

// The kubelet reads the annotation again at each start, so the restart has a command that does not exist.
func TestAPodThatFailsToRestartHasNoOutput(t *testing.T) {
	file := testenv.Lab(t, `defaults: {cluster: {}, timeout: 1m}
cases:
  - name: a
    manifests:
      web:
        apiVersion: v1
        kind: Pod
        metadata: {annotations: {program: /memhog}}
        spec:
          containers:
            - name: a
              image: memhog
              command: [$(PROGRAM), -max=1m, -hold=5s]
              env: [{name: PROGRAM, valueFrom: {fieldRef: {fieldPath: "metadata.annotations['program']"}}}]
    steps:
      - wait: pod("web").stdout contains "allocated"
      - kubectl: annotate --overwrite pod web program=/missing
      - {wait: pod("web").last_reason == "StartError", expect: [pod("web").last_exit_code == 128]}
    expect: [pod("web").stdout contains "allocated"]
`)
	cgrouplab(t, "run", file).Want(t, 3, `pod("web").stdout was not measured`)
}

func TestAPodThatOutlivesAnOOMKillDoesNotPass(t *testing.T) {
	file := testenv.Lab(t, `defaults:
  cluster: {kubelet: {singleProcessOOMKill: true}}
  timeout: 2m
  manifests:
    web:
      apiVersion: v1
      kind: Pod
      spec: {containers: [&a {name: a, image: memhog, args: [-child, -hold=5m], resources: {limits: {memory: 64Mi}}}]}
  steps:
    - &killed {wait: 'pod("web").stdout contains "the parent lives on"'}
    - {hold: 'pod("web").phase == "Running"', for: 3s}
cases:
  - {name: unexpected, expect: [pod("web").restarts == 0]}
  - {name: expected, expect: [pod("web").restarts == 0, pod("web").oom_kills > 0]}
  - name: unexpected-then-deleted
    steps: [*killed, {stop: web}, {wait: pod("web").deleted}]
    expect: [pod("web").restarts == 0]
  - name: unexpected-then-completed
    manifests: &brief
      web: {apiVersion: v1, kind: Pod, spec: {restartPolicy: Never, containers: [{<<: *a, args: [-child, -hold=1s]}]}}
    steps: &succeeds [{wait: 'pod("web").phase == "Succeeded"'}]
    expect: [pod("web").restarts == 0]
  - name: expected-then-completed
    manifests: *brief
    steps: *succeeds
    expect: [pod("web").outcome == "child-oom-killed"]
`)
	run := cgrouplab(t, "run", file).Want(t, 3, "2 pass, 3 error", "was OOM-killed",
		"ended (child-oom-killed, exit code 0)", `add the check pod("web", "a").oom_kills > 0`)
	for _, r := range run.Records {
		if (r.Verdict == "pass") != strings.HasPrefix(r.Case, "expected") {
			t.Errorf("the case %s ended in %s", r.Case, r.Verdict)
		}
	}
}

// A wait that took the first start's outcome for the second's would end while the second is running. There are many
// pods, because the API reports only some restarts before the node's next sample.
func TestARestartIsNotSeenWithTheOutcomeOfTheStartBeforeIt(t *testing.T) {
	const pods = 10
	var manifests, steps strings.Builder
	for i := range pods {
		fmt.Fprintf(&manifests, `
      web%d: {apiVersion: v1, kind: Pod, spec: {containers: [{name: a, image: memhog, args: [-max=1m, -hold=3s]}]}}`, i)
		fmt.Fprintf(&steps, `
      - start: web%[1]d
      - wait: pod("web%[1]d").restarts == 1 && pod("web%[1]d").outcome == "completed"
        expect: [pod("web%[1]d").outcome == "completed"]
      - stop: web%[1]d`, i)
	}
	file := testenv.Lab(t, "defaults: {cluster: {}, timeout: 6m}\ncases:\n  - name: a\n    manifests:"+
		manifests.String()+"\n    steps:"+steps.String()+"\n")
	cgrouplab(t, "run", file).Want(t, 0)
}

func TestAnInterruptedClusterLeavesNothing(t *testing.T) {
	file := testenv.Lab(t, "defaults: {cluster: {}, timeout: 5m}\ncases:\n  - {name: a, expect: [len(evicted) == 0], "+
		"steps: [{kubectl: version}]}\n  - {name: b, steps: [{wait: len(evicted) > 0}]}\n")
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		cmd := testenv.CommandWithoutEngines(t, "run", file)
		wait := testenv.Start(t, cmd)
		id := firstRecord(t, cmd)
		_ = cmd.Process.Signal(signal)
		wait()
		if signal == syscall.SIGKILL {
			cgrouplab(t, "clean").Want(t, 0)
		}
		wantNoTrace(t, id)
	}
}

// TestTheUsersCluster has a kept ephemeral cluster play the user's own. Its case
// is there to give the nodes their images, as they can reach no registry.
func TestTheUsersCluster(t *testing.T) {
	kept := cgrouplab(t, "run", "--keep", "--host=vm:v1,cpus=4", testenv.Lab(t, `cases:
  - name: up
    cluster: {nodes: 2}
    go: "1.25"
    steps: [{kubectl: run a --image=cpuspin --dry-run=client}, {kubectl: run b --image=memhog --dry-run=client}, {kubectl: label node node-2 pool=web}]
    expect: [len(evicted) == 0]
`)).Want(t, 0)
	defer cgrouplab(t, "clean")
	line := regexp.MustCompile(`(\S+) --kubeconfig (\S+)`).FindStringSubmatch(kept.Stderr)
	kubectl := os.ExpandEnv(line[1])
	t.Setenv("KUBECONFIG", os.ExpandEnv(line[2]))
	namespaces := func() int {
		return strings.Count(string(testenv.Must(exec.Command(kubectl, "get", "namespaces",
			"--field-selector=status.phase=Active").Output())(t)), "cgrouplab-")
	}

	t.Log(cgrouplab(t, "run", "nodes", "--host=kube:cgrouplab").Want(t, 0, "2 known-bug", "node-1", "node-2").Stdout)
	const web = "--host=kube:cgrouplab,selector=pool=web"
	cgrouplab(t, "run", "oom", "--go=1.25", web).Want(t, 0, "4 pass")
	cgrouplab(t, "try", "memhog", web).Want(t, 3, "could cause node pressure")
	where, image := push(t, "cpuspin", "--go=1.25")
	cgrouplab(t, "run", "nodes", web+",registry="+where).Want(t, 3, "cannot get the image "+image)
	if n := namespaces(); n != 0 {
		t.Errorf("%d namespaces are left", n)
	}

	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		cmd := testenv.CommandWithoutEngines(t, "try", "cpuspin", "--go=1.25", "--cpus=0.1", web, "--", "-for=1m")
		wait := testenv.Start(t, cmd)
		until(t, "it has a namespace", func() bool { return namespaces() > 0 })
		_ = cmd.Process.Signal(signal)
		wait()
		if signal == syscall.SIGINT && namespaces() > 0 {
			t.Error("an interrupt leaves the namespace")
		}
	}
	// The command would take the kept cluster away too.
	if err := pod.Clean(t.Context(), testenv.Pool.Cache); err != nil || namespaces() > 0 {
		t.Errorf("cleaning leaves the namespace: %v", err)
	}
	cgrouplab(t, "clean")
	wantNoTrace(t, kept.Records[0].RunID)
}

func TestTheManualsCluster(t *testing.T) {
	cgrouplab(t, "run", testenv.File(t, "example.yaml", blocks(t, "docs/kubernetes.md", "yaml")[0])).Want(t,
		0, "1 pass")
}
