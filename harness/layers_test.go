package harness_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/image"
)

const module = "github.com/cgrouplab/cgrouplab/"

func goList(t *testing.T, args ...string) []string {
	t.Helper()
	out, err := exec.Command("go", append([]string{"list"}, args...)...).Output()
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSpace(string(out)), "\n")
}

func TestWorkloadsAndAgentUseOnlyTheStandardLibrary(t *testing.T) {
	for _, path := range goList(t, "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}",
		"../images/...", "./internal/agent/pid1") {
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

// libraries are the packages that every other may import.
var libraries = strings.Fields("await cache proc suggest trend yamltree")

// mayImport lists what each folder may import directly, besides its own packages and the libraries. A name that ends in
// a slash stands for a whole folder.
var mayImport = map[string]string{
	"await": "", "cache": "", "proc": "", "suggest": "", "trend": "", "yamltree": "", "metric": "", "agent": "",

	"cgroup":   "metric",
	"redact":   "metric",
	"model":    "cgroup",
	"limits":   "model",
	"result":   "cgroup metric",
	"manifest": "limits model redact",

	"lab":    "agent agent/cgroupwrite agent/load cgroup limits manifest metric model redact result",
	"host":   "agent agent/mux agent/nodestats cgroup lab limits model result",
	"run":    "advice/tuning agent/ cgroup host/ lab lab/check limits metric model result",
	"report": "cgroup limits metric result",
	"advice": "agent/cgroupread agent/load cgroup host/engine host/kube host/session lab lab/check limits manifest " +
		"manifest/edit metric model redact report report/render result run/backend run/hostcgroups run/observe " +
		"run/runtimes",

	"cli": "advice/ agent/load host/ lab/ report/ run/ cgroup limits manifest metric model redact result",
	"labtest": "agent cgroup host/engine host/image host/toolchain lab/check limits metric result run/hostcgroups " +
		"run/observe",
	"e2e": "cache host/ result",
}

func folderOf(name string) string { return strings.Split(name, "/")[0] }

// allowed reports whether a package may import another.
func allowed(from, to string) bool {
	listed := strings.Fields(mayImport[folderOf(from)])
	return folderOf(from) == folderOf(to) || slices.Contains(libraries, to) || slices.Contains(listed, to) ||
		slices.Contains(listed, folderOf(to)+"/")
}

// shortName returns the name of a package under harness, and whether it is one.
func shortName(importPath string) (string, bool) {
	name, ok := strings.CutPrefix(importPath, module+"harness/")
	return strings.TrimPrefix(name, "internal/"), ok
}

func TestPackagesImportOnlyWhatTheyMay(t *testing.T) {
	for _, line := range goList(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`,
		"./cli", "./labtest", "./internal/...") {
		paths := strings.Fields(line)
		from, _ := shortName(paths[0])
		if _, listed := mayImport[folderOf(from)]; !listed {
			t.Errorf("add %s to mayImport", from)
		}
		for _, path := range paths[1:] {
			if to, ours := shortName(path); ours && !allowed(from, to) {
				t.Errorf("%s may not import %s", from, to)
			}
		}
	}
}

func TestLabtestStaysSmall(t *testing.T) {
	for _, path := range goList(t, "-deps", "./labtest") {
		name, _ := shortName(path)
		if slices.Contains([]string{"lab", "manifest", "report", "host", "host/vm"}, name) {
			t.Errorf("labtest depends on %s", name)
		}
	}
}

// The agents are built from embedded source, by the names of their directories.
func TestEachAgentIsEmbedded(t *testing.T) {
	for _, program := range []image.Program{
		image.Agent, image.CgroupHelper, image.CgroupReader, image.Loadgen, image.Node, image.GuestAgent,
	} {
		if _, err := cgrouplab.Source.ReadDir("harness/internal/agent/" + string(program)); err != nil {
			t.Error(err)
		}
	}
}
