package harness_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/limits"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
)

// wantDocumented fails for each name that a page of the manual does not have in a code span.
func wantDocumented(t *testing.T, page string, names []string) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("..", "docs", page))
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range names {
		if !regexp.MustCompile("`(limits\\.|[\\w\"().]*\\.)?" + regexp.QuoteMeta(name) + "`").Match(text) {
			t.Errorf("docs/%s does not mention `%s`", page, name)
		}
	}
}

func TestEveryLimitIsDocumented(t *testing.T) {
	for _, limit := range limits.Table {
		if limit.ByHarness {
			wantDocumented(t, "steps.md", []string{limit.Name})
		} else {
			wantDocumented(t, "labs.md", []string{limit.Name})
		}
	}
}

func TestEveryMetricIsDocumented(t *testing.T) {
	for page, metrics := range map[string][]metric.Metric{
		"observations.md": slices.Concat(metric.ContainerMetrics, metric.CgroupMetrics, metric.WorkloadMetrics,
			metric.HostMetrics),
		"steps.md":      slices.Concat(metric.StepMetrics, metric.StatusMetrics, metric.LoadMetrics),
		"kubernetes.md": slices.Concat(metric.PodMetrics, metric.SelectorMetrics, metric.NodeMetrics),
	} {
		var names []string
		for _, m := range metrics {
			names = append(names, m.Name)
		}
		wantDocumented(t, page, names)
	}
}
