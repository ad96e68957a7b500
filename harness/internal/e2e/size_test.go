//go:build integration

package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// sized is what size prints as JSON.
type sized struct {
	Runs     int
	Runtime  string
	Records  string
	Lab      string   `json:"lab_yaml"`
	LeftOut  []string `json:"left_out"`
	Flags    []string `json:"docker_flags"`
	Proposal struct {
		Limit float64 `json:"memory_limit"`
		Heap  float64
		// These are the requests.
		MilliCPU int `json:"cpu_request_m"`
		Memory   int `json:"memory_request"`
	}
	Margin struct {
		Fatal  float64 `json:"fatal_limit"`
		Failed float64 `json:"failed_limit"`
	}
	Goal struct {
		Met      bool
		MilliCPU int `json:"cpu_limit_m"`
	}
	Growth result.Growth
	Proof  result.Score
	Curve  []result.Point
}

func size(t *testing.T, dir string, args ...string) (found sized) {
	t.Helper()
	run := in(t, dir, append([]string{"size", "--format=json"}, args...)...)
	t.Log(run.Stderr)
	if err := json.Unmarshal([]byte(run.Want(t, 0).Stdout), &found); err != nil {
		t.Fatal(err)
	}
	return found
}

func TestTheGuardOfAServerCatchesAProgramThatHasGrown(t *testing.T) {
	dir := project(t, nil)
	// The wide headroom lets the shortest load rule out growth.
	size(t, dir, "./cmd/api", "--url=http://app:8080/search", "--warm-up=1s", "--duration=1s", "--only=memory",
		"--headroom=50%", "--prove=1", "--save=api.lab.yaml")
	in(t, dir, "run", "./api.lab.yaml", "--case=proposal", "--repeat=1").Want(t, 0, "1 pass")

	grown := "package main\n\nimport \"bytes\"\n\nfunc init() { index = bytes.Repeat(index, 4) }\n"
	if err := os.WriteFile(filepath.Join(dir, "cmd/api/grown.go"), []byte(grown), 0o666); err != nil {
		t.Fatal(err)
	}
	if run := in(t, dir, "run", "./api.lab.yaml", "--case=proposal", "--repeat=1"); run.Code == 0 ||
		!strings.Contains(run.Stdout, "oom-killed") {
		t.Errorf("exit code %d\n%s", run.Code, run.Stdout)
	}
}

func TestSizeFindsAKnownSize(t *testing.T) {
	const truth = 100 << 20
	dir := t.TempDir()
	found := size(t, dir, "memhog", "--", "-max=100MiB", "-every=20ms", "-hold=500ms")
	off := found.Proposal.Limit / (1.15 * truth)
	if off < 1 || off > 1.1 || found.Proof != (result.Score{K: 5, N: 5}) {
		t.Errorf("got %+v", found)
	}
	for _, p := range found.Curve {
		if p.Failure.Died() && float64(p.MemoryLimit) > found.Margin.Fatal {
			t.Errorf("it died under %d, above the fatal limit of %.0f", p.MemoryLimit, found.Margin.Fatal)
		}
	}
	in(t, dir, "report", found.Records).Want(t, 0, "5 of 5  proposal", "oom-killed")
	in(t, dir, "report", found.Records, "--format=svg").Want(t, 0, "under each limit", ">proposal<", ">goal<")
}

// A thread that spins for 500 ms gets 250 ms of CPU time only from a limit of about half a CPU.
func TestSizeFindsTheCPULimitThatMeetsAGoal(t *testing.T) {
	found := size(t, t.TempDir(), "cpuspin", "--goal=cpu_ms > 250", "--prove=2", "--", "-threads=1", "-for=500ms")
	if !found.Goal.Met || found.Goal.MilliCPU < 400 || found.Goal.MilliCPU > 750 {
		t.Errorf("got %+v", found)
	}
	if n := slices.IndexFunc(found.Curve, func(p result.Point) bool { return p.Phase == result.ProofPhase }); n > 20 {
		t.Errorf("%d runs came before the proof", n)
	}
	in(t, t.TempDir(), "size", "cpuspin", "--goal=cpu_ms > 900", "--", "-threads=1", "-for=500ms").
		Want(t, 1, "no limit meets the goal")
}

func TestSizeOfOneContainerOfALab(t *testing.T) {
	dir := project(t, map[string]string{"two.yaml": `version: 1
name: two
cases:
  - name: a
    workload: memhog
    limits: {memory: 256m}
    containers:
      large: {args: [-max=100MiB, -every=20ms, -hold=300ms]}
      small: {args: [-max=30MiB, -every=100ms, -hold=300ms]}
    expect: none
`})
	found := size(t, dir, "two.yaml", "--container=small", "--only=memory", "--prove=1", "--save=guard.yaml")
	if mebibytes := found.Proposal.Limit / (1 << 20); mebibytes < 34 || mebibytes > 45 {
		t.Errorf("got %+v", found)
	}
	in(t, dir, "run", "guard.yaml", "--repeat=1").Want(t, 0, "1 pass")
}

func TestSizeWarnsInPlaceOfGuessing(t *testing.T) {
	dir := project(t, map[string]string{"leak.yaml": "version: 1\nname: leak\ncases:\n" +
		`  - {name: a, package: ./cmd/api, limits: {memory: 256m}, expect: none,
     steps: [{load: {url: "http://app:8080/leak", rate: 13, duration: 2s}}]}`})
	for text, args := range map[string][]string{
		"got no load": {"./cmd/api", "--timeout=2s"}, "still growing": {"leak.yaml"},
		"still at work": {"cpuspin", "--timeout=1s", "--", "-for=1m"},
	} {
		run := in(t, dir, append([]string{"size"}, args...)...).Want(t, 3, text)
		if strings.Contains(run.Stdout, "resources:") {
			t.Errorf("it proposed:\n%s", run.Stdout)
		}
	}
	in(t, dir, "size", "memhog", "--memory=32m").Want(t, 1, "OOM-killed even under 32 MiB")
}

func TestALoadStopsAtItsFirstError(t *testing.T) {
	dir := project(t, map[string]string{"stop.yaml": `version: 1
name: stop
cases:
  - name: a
    package: ./cmd/api
    steps:
      - load: {url: "http://app:8080/flaky", rate: 10, duration: 30s, stop-on-error: true}
        expect: [errors > 290, elapsed_ms < 15000]
`})
	in(t, dir, "run", "stop.yaml").Want(t, 0, "1 pass")
}

const apiManifest = `apiVersion: apps/v1
kind: Deployment
metadata: {name: shop}
spec:
  template:
    spec:
      containers:
        - name: api
          image: cgrouplab/health
          args: [-slow-start=1s]
          ports: [{name: http, containerPort: 8080}]
          startupProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 2, failureThreshold: 6}
          resources:
            limits: {memory: 64Mi}
`

func TestVerifyHoldsAManifestToItsStart(t *testing.T) {
	cgrouplab(t, "images", "load", "health").Want(t, 0)
	dir := project(t, map[string]string{"deploy.yaml": apiManifest})
	in(t, dir, "size", "deploy.yaml#api", "--url=http://api:8080/readyz", "--url=http://api:8080/sleep?ms=1",
		"--warm-up=0s", "--duration=1s", "--verify", "--ready-within=500ms").
		Want(t, 1, "the limits do not hold", "ready_ms < 500")
}
