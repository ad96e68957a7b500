//go:build integration

package e2e

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
)

func TestCommandLoadReachesItsTarget(t *testing.T) {
	run := runWithShell(t, `
defaults: {workload: health}
cases:
  - name: figures
    steps:
      - name: bench
        load:
          image: SHELL
          env: {TOKEN: hunter2hunter2}
          command: [bash, -ec, ': </dev/tcp/app/8080; : </dev/tcp/localhost/8080; echo tps=12.5 $TOKEN; echo p99=3 >&2']
          capture: {tps: 'tps=([\d.]+)', p99_ms: 'p99=(\d+)', absent: 'absent=(\d+)'}
        expect: [tps == 12.5, output contains "p99=3"]
      - load: {image: SHELL, port: 8080, command: [bash, -c, "echo broken; exit 4"]}
        expect: [not ok, 'output == "broken\n"']
    expect: [bench.p99_ms == 3]
  - name: shared-network
    network: true
    containers: {web: {}, other: {image: SHELL}}
    steps:
      - load: {target: other, port: 8080, command: [bash, -c, ": </dev/tcp/web/8080"]}
        expect: [ok]
`).Want(t, 0, "All 4 runs passed")
	for _, record := range run.Records {
		if value, measured := record.Observed["bench.absent"]; measured {
			t.Errorf("a capture that did not match is %v", value)
		}
		if text := testenv.Must(json.Marshal(record))(t); strings.Contains(string(text), "hunter2") {
			t.Errorf("the record holds the secret: %s", text)
		}
	}
}

// The command keeps every CPU busy, so the run would end in error if that counted as other work.
func TestCommandLoadIsOutsideTheCgroupButTheCasesOwnWork(t *testing.T) {
	runWithShell(t, `
cases:
  - name: busy
    workload: health
    steps:
      - load:
          image: SHELL
          command: [bash, -c, 'for i in {1..16}; do while ((SECONDS < 5)); do :; done & done; wait']
        expect: [elapsed_ms > 3000, cpu_ms < 500]
`).Want(t, 0, "All 2 runs passed")
}

func TestCommandLoadEndsWithItsTarget(t *testing.T) {
	runWithShell(t, `
cases:
  - name: killed
    workload: health
    network: true
    containers: {web: {}, job: {image: SHELL, args: [bash, -c, "sleep 4; echo last words; exit 3"]}}
    steps:
      - load: {target: job, port: 8080, command: [sleep, "300"]}
        expect: [not ok, output contains "last words", job.exit_code == 3, elapsed_ms < 10000]
`).Want(t, 0, "All 2 runs passed")
}

func TestCommandLoadThatDidNotHappenNeverPasses(t *testing.T) {
	run := runWithShell(t, `
defaults: {workload: health}
cases:
  - name: not-found
    steps: [{load: {command: [nonesuch]}, expect: [not ok]}]
  - name: wrong-port
    steps: [{load: {image: SHELL, command: [id], port: 81}, timeout: 2s, expect: [not ok]}]
  - name: only-anothers-port
    network: true
    containers: {web: {}, idle: {image: SHELL}}
    steps:
      - get: http://web:8080/readyz
      - start: idle
      - {load: {target: idle, command: [id]}, timeout: 2s, expect: [ok]}
  - name: no-match
    steps: [{load: {image: SHELL, command: [id], capture: {p99_ms: 'p99=(\d+)'}}, expect: [p99_ms < 5]}]
  - name: failed-without-errors
    steps:
      - load: {image: SHELL, command: [bash, -c, "echo 0; exit 1"], capture: {errors: '(\d+)'}}
        expect: [errors == 0]
`)
	want := map[string]string{
		"not-found": "nonesuch", "wrong-port": "port 81 of app did not open", "no-match": "p99_ms",
		"only-anothers-port": "idle listens on no port", "failed-without-errors": "ok",
	}
	if len(run.Records) != 2*len(want) {
		t.Fatalf("there are %d records\n%s", len(run.Records), run.Stderr)
	}
	for _, record := range run.Records {
		if record.Verdict == "pass" || !strings.Contains(record.Reason, want[record.Case]) {
			t.Errorf("%s on %s: %s: %s", record.Case, record.Host.Engine, record.Verdict, record.Reason)
		}
	}
}
