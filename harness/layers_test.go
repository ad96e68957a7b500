package harness_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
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

// base lists the packages that every other may import.
var base = strings.Fields("await suggest yamltree proc cache doc")

// mayImport lists what each package may import. It may also import base, and whatever those on its list may import.
var mayImport = map[string]string{
	"await": "", "suggest": "", "yamltree": "", "proc": "", "cache": "", "doc": "",

	"metric":            "",
	"cgroup":            "metric",
	"model":             "cgroup",
	"limits":            "model",
	"limits/limitstest": "limits",
	"result":            "cgroup",
	"check":             "result model",
	"render":            "metric",
	"chart":             "render",
	"report":            "result chart",
	"claims":            "result render",
	"redact":            "metric",
	"manifest":          "limits redact",
	"explain":           "manifest render",
	"gocheck":           "model",

	"agent": "", "agent/load": "", "agent/nodestats": "", "agent/cgroupwrite": "", "agent/mux": "",
	"agent/nofile":       "",
	"agent/pid1":         "agent agent/nofile",
	"agent/cgrouphelper": "agent/cgroupwrite",
	"agent/cgroupread":   "agent",
	"agent/cgroupreader": "agent/cgroupread",
	"agent/loadgen":      "agent/load",
	"agent/node":         "agent/nodestats",
	"agent/guestagent":   "agent agent/mux",

	"lab":         "check manifest agent agent/load agent/cgroupwrite",
	"composecase": "lab",
	"size":        "backend",
	"imagecheck":  "backend",
	"session":     "",
	"toolchain":   "model",
	"image":       "toolchain session agent",
	"engine":      "limits image result",
	"reader":      "engine agent/cgroupread",
	"watch":       "reader lab observe render",
	"vm":          "engine agent/mux",
	"kube":        "vm agent/nodestats",
	"host":        "lab vm",

	"runtimes":          "agent result",
	"observe":           "runtimes",
	"loadgen":           "observe agent/load",
	"backend":           "lab observe image redact",
	"backend/container": "backend host loadgen reader",
	"backend/cluster":   "backend host loadgen kube",
	"backend/pod":       "backend host kube",
	"runner":            "backend host",

	"prebuild": "image lab",
	"labtest":  "backend reader",
	"cli": "composecase runner backend/container backend/cluster backend/pod report claims explain gocheck size " +
		"watch imagecheck",
	"e2e/testenv": "host",
}

// allowed reports whether a package may import another.
func allowed(from, to string) bool {
	if slices.Contains(base, from) {
		return from == "yamltree" && to == "suggest"
	}
	return slices.Contains(base, to) || slices.ContainsFunc(strings.Fields(mayImport[from]), func(next string) bool {
		return next == to || allowed(next, to)
	})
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
		if _, listed := mayImport[from]; !listed {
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
		if name, _ := shortName(path); slices.Contains([]string{"report", "render", "explain", "host", "vm"}, name) {
			t.Errorf("labtest depends on %s", name)
		}
	}
}
