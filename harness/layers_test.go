package harness_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/cgrouplab/cgrouplab/"

// layers is the order in which data moves. A package may import only those of
// earlier layers, and those before it in its own.
var layers = [][]string{
	{"suggest", "yamltree", "cache", "proc"},
	{"cgroup", "model"},
	{"agent", "result"},
	{"report", "doc", "check", "gocheck", "claims", "explain"},
	{"lab"}, {"size"}, {"toolchain"}, {"image"}, {"engine"}, {"vm"}, {"host"}, {"run"}, {"kube"}, {"cli", "labtest"},
	{"rig", "e2e", "bench"},
}

func goList(t *testing.T, args ...string) []string {
	t.Helper()
	out, err := exec.Command("go", append([]string{"list"}, args...)...).Output()
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSpace(string(out)), "\n")
}

func layerName(path string) string {
	name, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(path, module+"harness/"), "internal/"), "/")
	return name
}

func TestPackagesImportOnlyLeftwards(t *testing.T) {
	order := slices.Concat(layers...)
	for _, line := range goList(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./cli", "./labtest", "./internal/...") {
		paths := strings.Fields(line)
		from := layerName(paths[0])
		if !slices.Contains(order, from) {
			t.Errorf("%s is in no layer", from)
		}
		for _, path := range paths[1:] {
			to := layerName(path)
			switch {
			case !strings.HasPrefix(path, module+"harness/"):
			case slices.Index(order, to) > slices.Index(order, from):
				t.Errorf("%s imports %s, which comes after it", from, to)
			case from == "report" && to != "result":
				t.Errorf("report imports %s, and may read only records", to)
			}
		}
	}
}

func TestWorkloadsAndAgentUseOnlyTheStandardLibrary(t *testing.T) {
	for _, path := range goList(t, "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}", "../images/...", "./internal/agent/pid1") {
		if !strings.HasPrefix(path, module) {
			t.Errorf("they import %s", path)
		}
	}
}

func TestTheBinaryHoldsNeitherTestcontainersNorVegeta(t *testing.T) {
	for _, path := range goList(t, "-deps", "../cmd/cgrouplab") {
		if strings.Contains(path, "testcontainers") || strings.Contains(path, "vegeta") {
			t.Errorf("it imports %s", path)
		}
	}
}
