package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/cgrouplab/cgrouplab/harness/internal/report"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
)

// wordingFlags are the flags with which a writer words a report.
type wordingFlags struct {
	report.Wording
	labels []string
	set    *pflag.FlagSet
}

func addWordingFlags(cmd *cobra.Command) *wordingFlags {
	f := &wordingFlags{set: pflag.NewFlagSet("wording", pflag.ContinueOnError)}
	f.set.SortFlags = false
	f.set.StringVar(&f.Title, "title", "", "show this `text` in place of the lab's title")
	f.set.StringArrayVar(&f.TableTitles, "table-title", nil, "show this `text` above a table; repeat it for the next")
	f.set.StringArrayVar(&f.Captions, "caption", nil,
		"add this `text` below the chart and the first table; repeat it for the next")
	f.set.StringArrayVar(&f.labels, "label", nil, "show a case or a column under other words: `NAME=TEXT`")
	f.set.StringSliceVar(&f.Columns, "columns", nil, "show these `columns`, or any other recorded values")
	f.set.StringSliceVar(&f.Order, "order", nil, "put these `cases` first, in this order")
	f.set.StringSliceVar(&f.Highlight, "highlight", nil, "make these `cases` stand out")
	f.set.StringSliceVar(&f.Units, "unit", nil, "show sizes or times in these `units`, such as MiB,ms")
	f.set.StringVar(&f.Relative, "relative", "", "add a column of ratios to this `case`")
	f.set.StringVar((*string)(&f.Chart), "chart", "",
		"the `kind` of chart: bars, line, grid, time, threads or timeline")
	f.set.StringVar((*string)(&f.Footer), "footer", string(report.ShortFooter),
		"the `length` of the footer: full, short or none")
	cmd.Flags().AddFlagSet(f.set)
	return f
}

// parse checks the flags. They are refused for output that is for programs, which would ignore them.
func (f *wordingFlags) parse(format render.Format, isClaims bool) (err error) {
	isForPrograms := slices.Contains([]render.Format{render.CSV, render.JSON, render.JUnit}, format)
	f.set.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed && (isForPrograms || isClaims) {
			err = fmt.Errorf("--%s words a table or a chart, and this output is neither; leave it out", flag.Name)
		}
	})
	if format == render.HTML && !f.set.Changed("footer") {
		f.Footer = report.FullFooter
	}
	f.Labels = map[string]string{}
	for _, pair := range f.labels {
		name, text, _ := strings.Cut(pair, "=")
		if f.Labels[name] = strings.TrimSpace(text); f.Labels[name] == "" {
			err = fmt.Errorf("--label is %q; write NAME=TEXT, where NAME is a case or a column", pair)
		}
	}
	return cmp.Or(err, f.Validate())
}
