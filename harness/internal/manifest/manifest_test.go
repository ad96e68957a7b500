package manifest

import (
	"strings"
	"testing"

	"gotest.tools/v3/assert"
)

func mustRead(t *testing.T, text string) []*Workload {
	t.Helper()
	f := Reader{}.Read(t.Context(), Source{"in", []byte(text)})[0]
	assert.NilError(t, f.Err)
	return f.Workloads
}

func mustFind(t *testing.T, workloads []*Workload, name string) *Container {
	t.Helper()
	c, err := Find(workloads, name)
	assert.NilError(t, err)
	return c
}

const namespace = `apiVersion: v1
kind: LimitRange
spec:
  limits: [{type: Container, default: {memory: 256Mi}, defaultRequest: {cpu: 50m}}]
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 1000}
---
{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: kata}, overhead: {podFixed: {memory: 120Mi}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop}
spec:
  template:
    spec:
      priorityClassName: high
      runtimeClassName: kata
      initContainers:
        - {name: migrate}
        - {name: proxy, restartPolicy: Always}
      containers:
        - name: api
          resources: {limits: {cpu: 1500m, memory: 64Mi}}
          env:
            - {name: GOGC, value: "50"}
            - {name: URL, value: "$(HOST)/x"}
            - {name: GOMAXPROCS, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
---
apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: Pod, metadata: {name: old, uid: u}, spec: {priorityClassName: x, containers: [{name: api}]}}
`

func TestAPodGetsTheDefaultsOfTheAPIServer(t *testing.T) {
	workloads := mustRead(t, namespace)
	for name, want := range map[string]map[string]string{
		// A limit is also the request, and comes before the LimitRange's default request.
		"shop/api": {
			"memory": "67108864", "memory-swap": "67108864", "cpu-quota": "150000", "cpu-period": "100000",
			"cpu-shares": "1536",
		},
		"migrate": {"memory": "268435456", "memory-swap": "268435456", "cpu-shares": "51"},
		"old":     {"cpu-shares": "2"}, // it has a uid, so it was admitted already
	} {
		flags, _ := mustFind(t, workloads, name).DockerFlags()
		assert.Equal(t, len(flags), len(want))
		for flag, value := range want {
			assert.Equal(t, flags.last(flag), value)
		}
	}
	shop, old := workloads[0], workloads[1]
	assert.Equal(t, shop.Pod.Priority, int64(1000))
	assert.Equal(t, shop.Pod.Spec.Overhead.Memory().Value(), int64(120<<20))
	assert.Equal(t, old.Pod.MissingPriorityClass, "PriorityClass x")
	assert.Equal(t, shop.Containers[0].Role+" "+shop.Containers[1].Role, "init sidecar")
}

func TestOnlyVariablesThatTheInputDecidesAreKnown(t *testing.T) {
	assert.DeepEqual(t, mustFind(t, mustRead(t, namespace), "shop/api").Env, map[string]Variable{
		"GOGC":       {Value: "50", Text: "50", Known: true, Position: Position{"in", 25}},
		"URL":        {Text: "$(HOST)/x", Position: Position{"in", 26}},
		"GOMAXPROCS": {Value: "2", Text: "2", Known: true, Position: Position{"in", 27}}, // the downward API rounds up
	})
}

func TestFindRefusesAnAmbiguousOrUnknownName(t *testing.T) {
	workloads := mustRead(t, namespace)
	_, err := Find(workloads, "api")
	assert.ErrorContains(t, err, "shop/api or old/api")
	_, err = Find(workloads, "shop/apy")
	assert.ErrorContains(t, err, "shop/api")
}

func TestComposeAndARunLineGiveTheSameLimits(t *testing.T) {
	for _, text := range []string{
		"docker run -d --name web -m 512m --memory-swap=-1 \\\n  --cpus 0.5 -c 512 --cpuset-cpus 0-1 " +
			"--oom-score-adj 500 -e GOGC=50 nginx",
		`services:
  base: {image: nginx, mem_limit: 1g, memswap_limit: -1, cpuset: 0-1, environment: [GOGC=50]}
  web:
    extends: base
    mem_limit: ${NOT_SET_ANYWHERE:-512m}
    cpu_shares: 512
    oom_score_adj: 500
    deploy: {resources: {limits: {cpus: "0.5", memory: 512m}}}
`,
	} {
		for _, saved := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")} {
			workloads := mustRead(t, saved)
			c := workloads[len(workloads)-1].Containers[0]
			for flag, want := range map[string]float64{
				"memory": 512 << 20, "memory-swap": -1, "cpus": 0.5, "cpu-shares": 512, "oom-score-adj": 500,
			} {
				assert.Equal(t, c.Engine.Number(flag), want, flag)
			}
			assert.Equal(t, c.Engine.Text("cpuset-cpus"), "0-1")
			assert.Equal(t, len(c.Engine.Flags), 6)
			assert.Equal(t, c.Env["GOGC"].Value, "50")
		}
	}
}

func TestBadInputNamesItsLine(t *testing.T) {
	const pod = "apiVersion: v1\nkind: Pod\nspec:\n  containers:\n    - name: a\n      "
	for text, want := range map[string]string{
		"":                                    "in:1: it is empty",
		"apiVersion: v1\nkind: Pod\nspec: {}": "in:1: the Pod  has no containers",
		pod + "resources: {limits: {memory: 1GB}}":           "in:6: ",
		pod + "livenessProbe: {periodSeconds: often}":        `periodSeconds is the string "often"`,
		pod + "{{- toYaml . }}\n      x: y":                  "in:6: \"{{- toYaml . }}\" is a template",
		"services:\n  a:\n    image: x\n    mem_limit: lots": `in:4: Compose refuses it: `,
		"services:\n  a:\n    image: x\n    mem_limt: 1g":    "mem_limit",
		// Compose takes the missing memory under deploy for 0, and so for a conflict.
		"services:\n  a: {image: x, mem_limit: 1g, deploy: {resources: {limits: {cpus: '1'}}}}": "distinct values",
		"docker run \\\n --cpus=-1 x": `in:2: cpus is "-1"`,
		"docker run --memroy 1g x":    "--memory",
	} {
		assert.ErrorContains(t, Reader{}.Read(t.Context(), Source{"in", []byte(text)})[0].Err, want)
	}
}
