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
