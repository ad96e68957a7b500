package lab

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestLimitsFrom(t *testing.T) {
	dir := t.TempDir()
	const manifest = `kind: Pod
metadata: {name: web}
spec:
  containers:
    - {name: api, resources: {requests: {cpu: 25m}, limits: {cpu: 100m, memory: 64Mi}}, env: [{name: GOGC, value: "50"}, {name: KEY, valueFrom: {secretKeyRef: {key: k}}}]}
    - {name: other, env: [{name: GOMEMLIMIT, valueFrom: {configMapKeyRef: {key: k}}}]}
`
	if err := os.WriteFile(filepath.Join(dir, "web.yaml"), []byte(manifest), 0o666); err != nil {
		t.Fatal(err)
	}
	for spec, want := range map[string]string{
		"web.yaml#api": "[--memory=67108864 --memory-swap=67108864 --cpu-period=100000 --cpu-quota=10000 " +
			"--cpu-shares=25] map[GOGC:50]",
		"web.yaml#web/api\nlimits: {memory: 32m, cpus: 2}": "[--memory=32m --memory-swap=32m --cpus=2 --cpu-shares=25]",
		"web.yaml#other": "6: web.yaml#other takes GOMEMLIMIT from elsewhere",
		"web.yaml#other\nenv: {GOMEMLIMIT: 1GiB}": "[--cpu-shares=2] map[GOMEMLIMIT:1GiB]",
		"web.yaml#web": `6: unknown container "web"`,
		"web.yaml":     "6: \"web.yaml\" is not FILE#CONTAINER",
	} {
		l, err := Parse(filepath.Join(dir, "lab.yaml"),
			[]byte(inCase("limits-from: "+spec+"\nexpect: none")), Options{})
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(l.Cases[0].Containers[0].Limits.Flags(), l.Cases[0].Containers[0].Env)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s gives %s, want %s", spec, got, want)
		}
	}
}

func TestLimitsFromSaysWhatItLeavesOut(t *testing.T) {
	t.Setenv("TOKEN", "from this machine")
	dir := t.TempDir()
	for name, text := range map[string]string{
		"pod.yaml": `kind: Pod
spec:
  volumes:
    - {name: shm, emptyDir: {medium: Memory, sizeLimit: 32Mi}}
    - {name: work, emptyDir: {medium: Memory}}
  containers:
    - name: db
      volumeMounts: [{name: shm, mountPath: /dev/shm}, {name: work, mountPath: /work}]
      resources: {limits: {memory: 64Mi, ephemeral-storage: 1Gi}}
      env: [{name: KEY, valueFrom: {secretKeyRef: {key: k}}}]
`,
		"sidecar.yaml": `kind: Pod
spec:
  volumes: [{name: work, emptyDir: {medium: Memory}}]
  containers:
    - name: db
      volumeMounts: [{name: work, mountPath: /work}]
      resources: {limits: {memory: 64Mi, ephemeral-storage: 1Gi}}
    - {name: unlimited}
`,
		"compose.yaml": `services:
  db:
    image: db
    mem_limit: 64m
    pids_limit: 20
    cpuset: "0"
    tmpfs: /work
    ulimits: {nofile: 300}
    oom_score_adj: -9
    blkio_config: {weight: 50}
    environment: {MODE: fast, STOLEN: $TOKEN, GOMAXPROCS: "${PROCS:-2}"}
`,
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	const pod = "[--memory=67108864 --memory-swap=67108864 --cpu-shares=2 --shm-size=33554432 " +
		"--tmpfs=/work:exec,mode=777,size=67108864] "
	for spec, want := range map[string]string{
		"sidecar.yaml#db": "[--memory=67108864 --memory-swap=67108864 --cpu-shares=2 " +
			"--tmpfs=/work:exec,mode=777] map[] limits-from leaves out the limit on ephemeral-storage",
		"pod.yaml#db": pod + "map[] limits-from leaves out the limit on ephemeral-storage, " +
			"the variable KEY",
		"pod.yaml#db\nenv: {KEY: a}": pod + "map[KEY:a] limits-from leaves out the limit on ephemeral-storage",
		"compose.yaml#db": "[--memory=64m --cpuset-cpus=0 --pids-limit=20 --ulimit=nofile=300 --tmpfs=/work] " +
			"map[GOMAXPROCS:2 MODE:fast] limits-from leaves out blkio-weight, oom-score-adj, the variable STOLEN",
	} {
		text := inCase("limits-from: " + spec + "\nexpect: none")
		l, err := Parse(filepath.Join(dir, "lab.yaml"), []byte(text), Options{})
		if err != nil {
			t.Fatal(err)
		}
		c := l.Cases[0].Containers[0]
		if got := fmt.Sprintf("%v %v %s", c.Limits.Flags(), c.Env, l.Cautions()[0].Text); got != want {
			t.Errorf("%s gives\n%s, want\n%s", spec, got, want)
		}
	}
}
