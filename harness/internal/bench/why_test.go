//go:build integration

package bench

import (
	"fmt"
	"io"
	"os/exec"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
)

func BenchmarkWhy(b *testing.B) {
	shell := func(script string) func() {
		return func() {
			cmd := exec.Command("sh", "-ec", script)
			cmd.Env = testenv.Command(b).Env
			testenv.Must(cmd.Output())(b)
		}
	}
	testenv.Finish(b, testenv.Command(b, "images", "load", "memhog", "--engine=docker")).Want(b, 0)
	shell("docker run --network=none --name=dead --memory=32m --memory-swap=32m cgrouplab/memhog || sleep 1")()
	b.Cleanup(shell("docker rm dead"))
	times := race(15,
		func() { testenv.Finish(b, testenv.Command(b, "why", "dead")).Want(b, 0, "OOM-killed dead") },
		shell("docker inspect dead; docker events --since=1 --until=0s --filter=container=dead; docker logs dead"))
	ratio(b, "docker", times[0], times[1], 2)
}

// savedPod is a pod that has been OOM-killed, and its event, as items of a list. They take a number and a node.
const savedPod = `- apiVersion: v1
  kind: Pod
  metadata: {name: web-%[1]d, namespace: default, uid: uid-%[1]d}
  spec:
    nodeName: node-%[2]d
    containers:
    - name: app
      image: example/web:1
      env: [{name: DATABASE_URL, value: "postgres://web:made-up@db/web"}]
      resources: {limits: {memory: 64Mi}}
  status:
    phase: Running
    containerStatuses:
    - name: app
      restartCount: 3
      state: {running: {startedAt: "2026-03-04T12:01:10Z"}}
      lastState:
        terminated: {reason: OOMKilled, exitCode: 137, startedAt: "2026-03-04T12:00:00Z", finishedAt: "2026-03-04T12:01:00Z"}
- apiVersion: v1
  kind: Event
  metadata: {name: web-%[1]d.1, namespace: default}
  involvedObject: {kind: Pod, name: web-%[1]d, namespace: default, uid: uid-%[1]d}
  reason: Scheduled
  lastTimestamp: "2026-03-04T11:59:00Z"
`

func BenchmarkWhyOnSavedPods(b *testing.B) {
	ask := func(pods int) func() {
		var text strings.Builder
		for i := range pods {
			fmt.Fprintf(&text, savedPod, i, i/50)
		}
		file := testenv.File(b, "saved.yaml", "kind: List\nitems:\n"+text.String())
		return func() {
			cmd := testenv.CommandWithoutEngines(b, "why", file)
			cmd.Stdout = io.Discard
			testenv.Finish(b, cmd).Want(b, 0)
		}
	}
	times := race(5, ask(5000), ask(500))
	ratio(b, "500", times[0], times[1], 11)
}
