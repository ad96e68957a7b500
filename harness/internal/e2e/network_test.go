//go:build integration

package e2e

import (
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
)

// bashImage returns an image whose bash can connect to a name and a port, as /dev/tcp/NAME/PORT.
func bashImage(t *testing.T) string {
	t.Helper()
	return testenv.ImageOf(t, "cgrouplab.test/network:1", []string{"sleep", "300"},
		testenv.Programs(t, "bash", "cat", "sleep", "getent", "id", "/bin/sh")...)
}

// runWithShell runs a lab on both engines, with SHELL standing for bashImage, and checks that it leaves nothing.
func runWithShell(t *testing.T, text string) testenv.Run {
	t.Helper()
	run := cgrouplab(t, "run", both, testenv.Lab(t, strings.ReplaceAll(text, "SHELL", `"`+bashImage(t)+`"`)))
	if len(run.Records) > 0 {
		wantNoTrace(t, run.Records[0].RunID)
	}
	return run
}

func TestNetworkJoinsContainersAndHasNoRouteOut(t *testing.T) {
	runWithShell(t, `
cases:
  - name: shared
    network: true
    containers:
      hog: {workload: memhog, limits: {memory: 32m, memory-swap: 32m}}
      web: {workload: health, aliases: [my-web.internal]}
      client: {image: SHELL}
    steps:
      - wait: hog.outcome == "oom-killed"
      - start: web
      - {get: "http://my-web.internal:8080/readyz", expect: [status == 200]}
      - exec: {client: [bash, -c, ": </dev/tcp/web/8080 && : </dev/tcp/my-web.internal/8080"]}
      - {exec: {client: [bash, -c, 'getent hosts web $HOSTNAME']}, expect: ['output startsWith "127.0.0.1"']}
      - exec: {client: [cat, /proc/net/route]}
        expect: ['output matches "^(Iface[^\\n]*\\n)?$"']
      - exec: {client: [cat, /proc/net/dev]}
        expect: ['output contains "lo:"', 'not (output matches "(eth|veth|tap|en)\\w*:")']
      - stop: web
      - {exec: {client: [bash, -c, ": </dev/tcp/web/8080"]}, expect: [not ok, output contains "refused"]}
      - start: web
      - {get: "http://web:8080/readyz", expect: [status == 200]}
      - exec: {client: [bash, -c, ": </dev/tcp/web/8080"]}
  - name: default
    containers: {web: {workload: health}, client: {image: SHELL}}
    steps:
      - {get: "http://web:8080/readyz", expect: [status == 200]}
      - {exec: {client: [getent, hosts, localhost]}, expect: [ok]}
      - {exec: {client: [getent, hosts, web]}, expect: [not ok]}
      - {exec: {client: [bash, -c, ": </dev/tcp/127.0.0.1/8080"]}, expect: [not ok, output contains "refused"]}
`).Want(t, 0, "All 4 runs passed")
}

func TestHealthyWaitsForTheCheck(t *testing.T) {
	runWithShell(t, `
defaults: {image: SHELL, limits: {tmpfs: "/state:mode=1777"}, healthcheck: [cat, /state/ready]}
cases:
  - name: late
    args: [bash, -c, "sleep 2; echo yes >/state/ready; sleep 300"]
    steps: [{healthy: app, expect: [at_ms > 2000, 'output == "yes\n"']}]
  - name: never
    steps: [{healthy: app, timeout: 2s, expect: [not ok, output contains "No such file"]}]
  - name: ends
    args: [bash, -c, "sleep 0.5; echo last words; exit 3"]
    steps: [{healthy: app, expect: [not ok, output contains "last words", exit_code == 3, elapsed_ms < 10000]}]
`).Want(t, 0, "All 6 runs passed")

	runWithShell(t, "cases: [{name: none, image: SHELL, steps: [{healthy: app, expect: [not ok]}]}]").
		Want(t, 3, "has no HEALTHCHECK")
}

func TestHealthyRunsTheImagesCheck(t *testing.T) {
	image := probeImage(t)("healthy-step", v1.Config{
		Cmd:         []string{"/opt/app/probe", "serve"},
		Healthcheck: &v1.HealthConfig{Test: []string{"CMD", "/opt/app/probe", "health"}},
	})
	run := cgrouplab(t, "run", both, testenv.Lab(t, "defaults: {image: "+image+`}
cases:
  - {name: a, steps: [{hold: memory_peak < 30*MiB, for: 1s}, {healthy: app, expect: [memory_peak > 40*MiB]}]}
`)).Want(t, 0, "All 2 runs passed")
	for _, r := range run.Records {
		if warnings := r.Containers[0].Warnings; warnings != nil {
			t.Errorf("%s warns: %q", r.Host.Engine, warnings)
		}
	}
}

func TestUserAndWorkdir(t *testing.T) {
	runWithShell(t, `
defaults: {image: SHELL, args: [bash, -c, "echo $(id -u):$(id -g) $PWD"]}
cases:
  - {name: control, expect: ['stdout startsWith "65534:"', 'stdout endsWith " /\n"']}
  - {name: given, user: "1234:99", workdir: /new, expect: ['stdout == "1234:99 /new\n"']}
`).Want(t, 0, "All 4 runs passed")
}
