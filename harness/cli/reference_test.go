package cli

import (
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"gotest.tools/v3/golden"

	"github.com/cgrouplab/cgrouplab/harness/internal/limits"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
)

// wantPage compares a generated page of the manual with its file. make docs writes the file, with -update.
func wantPage(t *testing.T, name, text string) {
	t.Helper()
	path, err := filepath.Abs(filepath.Join(root, "docs", name))
	if err != nil {
		t.Fatal(err)
	}
	golden.Assert(t, "<!-- This page is generated from the code by make docs. -->\n\n"+text, path)
}

func writeRow(page io.Writer, cells ...string) {
	fmt.Fprintf(page, "| %s |\n", strings.Join(cells, " | "))
}

func codeSpans(texts ...string) string {
	if len(texts) == 0 {
		return ""
	}
	return "`" + strings.Join(texts, "`, `") + "`"
}

func TestReferenceOfFlags(t *testing.T) {
	var page strings.Builder
	page.WriteString("# Flags\n\nThese are the flags of each command, as `cgrouplab COMMAND --help` prints them. " +
		"Every command also takes `--verbose`.\n")
	writeFlags(&page, (&app{}).root())
	wantPage(t, "flags.md", page.String())
}

func writeFlags(page io.Writer, parent *cobra.Command) {
	for _, cmd := range parent.Commands() {
		if cmd.Hidden {
			continue
		}
		writeFlags(page, cmd)
		if !cmd.HasAvailableLocalFlags() {
			continue
		}
		fmt.Fprintf(page, "\n## %s\n\n%s.\n\n| Flag | Meaning | Default |\n|---|---|---|\n",
			strings.TrimPrefix(cmd.CommandPath(), "cgrouplab "), render.EscapeMarkdown(cmd.Short))
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			if !flag.Hidden {
				writeRow(page, flagCells(flag)...)
			}
		})
	}
}

func flagCells(flag *pflag.Flag) []string {
	value, usage := pflag.UnquoteUsage(flag)
	var names, defaults []string
	if flag.Shorthand != "" {
		names = append(names, "-"+flag.Shorthand)
	}
	names = append(names, strings.TrimSpace("--"+flag.Name+" "+strings.ReplaceAll(value, "|", `\|`)))
	if !slices.Contains([]string{"", "0", "0s", "false", "[]"}, flag.DefValue) {
		defaults = append(defaults, strings.Trim(flag.DefValue, "[]"))
	}
	return []string{codeSpans(names...), render.EscapeMarkdown(usage), codeSpans(defaults...)}
}

func TestReferenceOfLimitsAndFiles(t *testing.T) {
	var page strings.Builder
	page.WriteString("# Limits and cgroup files\n\n## Limits\n\nA limit has the same name in a lab, in `try` and in " +
		"`docker run`. The last column says whether an `update` step can change it.\n\n" +
		"| Limit | Meaning | Keys in a Compose file | Can be updated |\n|---|---|---|---|\n")
	for _, limit := range limits.Table {
		if limit.ByHarness {
			continue
		}
		updatable := "no"
		if limit.Updatable {
			updatable = "yes"
		}
		writeRow(&page, codeSpans(limit.Name), render.EscapeMarkdown(strings.ReplaceAll(limit.Usage, "`", "")),
			codeSpans(limit.ComposeKeys...), updatable)
	}
	page.WriteString("\n## Cgroup files\n\n" +
		"Each of these [observations](observations.md#the-cgroup) is read from a file " +
		"of the container's cgroup. A word after the file is the key in it.\n\n" +
		"| Observation | cgroup v1 | cgroup v2 |\n|---|---|---|\n")
	where := func(s metric.Source) string {
		if s.File == "" {
			return ""
		}
		return strings.Join(strings.Fields(codeSpans(s.File)+" "+s.Key+" "+strings.TrimSuffix(s.Prefix, "=")), " ")
	}
	for _, m := range metric.CgroupMetrics {
		if m.V1.File+m.V2.File != "" {
			writeRow(&page, codeSpans(m.Name), where(m.V1), where(m.V2))
		}
	}
	wantPage(t, "limits.md", page.String())
}
