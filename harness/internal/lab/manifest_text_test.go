package lab

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/redact"
)

func TestAManifestsTextHoldsNoSecret(t *testing.T) {
	dir := t.TempDir()
	const file = `apiVersion: v1
kind: Pod
metadata: {name: outside}
spec: {containers: [{name: app, image: memhog, env: [{name: SK, value: LEAK1}, {name: GOMEMLIMIT, value: 48MiB}]}]}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {x: LEAK2}}`
	if err := os.WriteFile(filepath.Join(dir, "pod.yaml"), []byte(file), 0o666); err != nil {
		t.Fatal(err)
	}
	l, err := Parse(filepath.Join(dir, "lab.yaml"), []byte(`version: 1
name: a
variables: [GIVEN]
cases:
  - name: a
    cluster: {}
    steps: [{wait: pod("web").running}]
    expect: none
    manifests:
      outside: pod.yaml
      secret: {apiVersion: v1, kind: Secret, stringData: {x: LEAK3}}
      list: {apiVersion: v1, kind: List, items: [{kind: Secret, data: {x: LEAK}}, {kind: Other, spec: {password: LEAK}}]}
      config: {apiVersion: v1, kind: ConfigMap, data: {password: LEAK4, mode: fast}}
      web: &web # a comment
        kind: Pod
        apiVersion: v1
        spec:
          containers:
            - {name: app, image: memhog, args: [$(GIVEN), --password, LEAK5], env: [{name: API_TOKEN, value: LEAK6}]}
`), Options{Variables: map[string]string{"GIVEN": "LEAK7 and more"}})
	if err != nil {
		t.Fatal(err)
	}
	var text string
	for _, m := range l.Cases[0].Cluster.Manifests {
		text += m.Text()
	}
	for _, want := range []string{
		"apiVersion: v1\nkind: Pod\nmetadata:\n  name: web\nspec:\n  containers:\n", "- $(GIVEN)\n", "See pod.yaml.\n",
		"mode: fast\n",
	} {
		if !strings.Contains(text, want) || strings.Contains(text, "LEAK") {
			t.Fatalf("want %q and no secret in\n%s", want, text)
		}
	}
	const event = "probe failed: LEAK1 LEAK2 LEAK3 48MiB"
	if got := redact.New(l.Secrets()).Text(event); got != "probe failed: $(SK) $(x) $(x) 48MiB" {
		t.Errorf("an event would be stored as %q", got)
	}
	// The cluster still gets the real values.
	if sent, _ := l.Cases[0].Cluster.Manifests[1].Objects[0].JSON(); !strings.Contains(string(sent), "LEAK3") {
		t.Errorf("the cluster would get %s", sent)
	}
}
