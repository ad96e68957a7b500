//go:build integration

package e2e

import (
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
)

// repository unpacks testdata/repository.txtar, and returns a function that runs a script there.
func repository(t *testing.T) func(script string) testenv.Run {
	testenv.UseRenderers(t)
	dir := t.TempDir()
	testenv.Must(0, txtar.Write(testenv.Must(txtar.ParseFile("testdata/repository.txtar"))(t), dir))(t)
	return func(script string) testenv.Run { return typed(t, dir, script) }
}

func TestExplainRendersAsTheToolsDo(t *testing.T) {
	run := repository(t)
	places := regexp.MustCompile(`"(file|rendered_from)":"[^"]*",|"line":\d+,`)
	for ours, theirs := range map[string]string{
		"prod":                      "kustomize build prod",
		"chart":                     "helm template chart --kube-version 1.34.0",
		"chart --values large.yaml": "helm template chart --kube-version 1.34.0 --values large.yaml",
	} {
		got := run("cgrouplab explain --format json "+ours).Want(t, 0, `"memory_max":`).Stdout
		want := run(theirs+" | cgrouplab explain --format json -").Want(t, 0).Stdout
		if got, want := places.ReplaceAllString(got, ""), places.ReplaceAllString(want, ""); got != want {
			t.Errorf("explain %s gives\n%s\nand %s gives\n%s", ours, got, theirs, want)
		}
	}
}

func TestAChartsFindingsAreAtTheLinesToEdit(t *testing.T) {
	run := repository(t)
	run("cgrouplab explain chart --strict").Want(t, 0, "Read 1 chart, with 1 container.")
	run("cgrouplab explain chart --values large.yaml --strict").
		Want(t, 1, "large.yaml:2: error: -Xmx2g", "It affects chart.")
	run("cp -r chart both; cp large.yaml both/values-prod.yaml; cgrouplab explain both --strict").
		Want(t, 1, "both/values-prod.yaml:2: error: -Xmx2g")
	got := run("cgrouplab explain chart --values mistyped.yaml").Want(t, 0, "mistyped.yaml:2: error: 512m of memory")
	if strings.Count(got.Stdout, "[mistyped-quantity]") != 1 {
		t.Errorf("want it once in\n%s", got.Stdout)
	}
}

func TestAChartThatDoesNotRenderIsNeverClean(t *testing.T) {
	run := repository(t)
	run("cgrouplab explain incomplete --strict").Want(t, 3, "a dependency is missing")
	run("cgrouplab explain endless").Want(t, 2, "endless/Chart.yaml:1: helm rendered it for more than")
}
