package podcase

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
)

const pod = `apiVersion: v1
kind: Pod
metadata: {name: shop}
spec:
  securityContext: {runAsUser: 7}
  volumes: [{name: scratch, emptyDir: {medium: Memory}}, {name: config, configMap: {name: c}}]
  containers:
    - name: api
      image: shop:1
      command: [serve]
      args: ["--port=$(PORT)"]
      env: [{name: PORT, value: "81"}, {name: TOKEN, valueFrom: {secretKeyRef: {name: s, key: k}}}]
      ports: [{name: http, containerPort: 81}]
      resources: {limits: {memory: 64Mi}}
      volumeMounts: [{name: scratch, mountPath: /scratch}, {name: config, mountPath: /config}]
      livenessProbe: {tcpSocket: {port: http}, initialDelaySeconds: 5}
      readinessProbe: {httpGet: {path: /ready, port: http}}
    - {name: proxy, image: proxy, resources: {limits: {memory: 16Mi}}}
`

func load(t *testing.T, container string) (*Case, error) {
	file := filepath.Join(t.TempDir(), "pod.yaml")
	if err := os.WriteFile(file, []byte(pod), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(t.Context(), file, container, nil)
}

func TestAContainerRunsAsItsManifestSays(t *testing.T) {
	c, err := load(t, "api")
	if err != nil {
		t.Fatal(err)
	}
	c.SetName("a")
	c.SetNoChecks()
	l, err := lab.Build("test", lab.Options{}, c.Builder)
	if err != nil {
		t.Fatal(err)
	}
	own, steps := l.Cases[0].Containers[0], l.Cases[0].Steps
	got := fmt.Sprintln(own.Image, own.OwnCommand(), own.Env, own.User, own.Limits.Flags(), steps[0].Text,
		steps[1].Text)
	want := "shop:1 [serve --port=81] map[PORT:81] 7:0 [--tmpfs=/scratch:exec,mode=777,size=83886080] " +
		"ready tcp://app:81 ready http://app:81/ready\n"
	// The third failure of the liveness probe can come two periods of 10 s after its first.
	if got != want || c.ReadyWithin != 25*time.Second {
		t.Errorf("got %sand %v", got, c.ReadyWithin)
	}
	for _, text := range []string{"with -e: TOKEN", "/config is not mounted", "other containers are not started"} {
		if !strings.Contains(strings.Join(c.LeftOut, "\n"), text) {
			t.Errorf("%q lacks %s", c.LeftOut, text)
		}
	}
}

func TestOneOfSeveralContainersHasToBeNamed(t *testing.T) {
	if _, err := load(t, ""); !strings.Contains(fmt.Sprint(err), "shop/api, shop/proxy") {
		t.Errorf("got %v", err)
	}
}
