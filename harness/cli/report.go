package cli

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cgrouplab/cgrouplab/harness/internal/report"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/claims"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// recordFlags choose among stored records.
type recordFlags struct {
	labs, engines []string
	glob, cgroup  string
}

func addRecordFlags(cmd *cobra.Command) *recordFlags {
	f := &recordFlags{}
	cmd.Flags().StringSliceVar(&f.labs, "lab", nil, "only the records of these `labs`")
	cmd.Flags().StringVar(&f.glob, "case", "", "only the cases whose NAME or LAB/NAME matches this `glob`")
	cmd.Flags().StringSliceVar(&f.engines, "engine", nil, "only the records of these `engines`")
	cmd.Flags().StringVar(&f.cgroup, "cgroup", "", "only the records of this cgroup `version`: v1 or v2")
	return f
}

// A recordChooser takes the records that the flags choose, and is told of the others.
type recordChooser interface {
	Write(*result.Record) error
	LeaveOut(*result.Record)
}

// read passes on the stored records. That none is chosen is an error.
func (a *app) read(f *recordFlags, paths []string, to recordChooser) error {
	matches, chosen := result.Matcher(f.glob), 0
	among := func(names []string, name string) bool { return len(names) == 0 || slices.Contains(names, name) }
	// seen holds the values that each flag could have had.
	seen := map[string]map[string]bool{"lab": {}, "engine": {}, "cgroup": {}, "case": {}}
	matchedCase := false
	reader := result.Reader{Stdin: a.stdin, Warn: a.console.printf}
	err := reader.Read(paths, func(r *result.Record) error {
		seen["lab"][r.Lab], seen["engine"][r.Host.Engine] = true, true
		seen["cgroup"][string(r.Host.Cgroup)], seen["case"][r.Case] = true, true
		isCase := matches(r.Lab, r.Case, report.ID(r))
		matchedCase = matchedCase || isCase
		if !among(f.labs, r.Lab) || !among(f.engines, r.Host.Engine) ||
			f.cgroup != "" && f.cgroup != string(r.Host.Cgroup) || !isCase {
			to.LeaveOut(r)
			return nil
		}
		chosen++
		return inconclusive(to.Write(r))
	})
	// A misspelt name would have less compared than was asked.
	asked := map[string][]string{"lab": f.labs, "engine": f.engines, "cgroup": strings.Fields(f.cgroup)}
	if !matchedCase && f.glob != "" {
		asked["case"] = []string{f.glob}
	}
	for _, flag := range slices.Sorted(maps.Keys(asked)) {
		delete(seen[flag], "")
		for _, name := range asked[flag] {
			if err == nil && !seen[flag][name] {
				return fmt.Errorf("no record in %s matches --%s %s; choose from %s, or leave it out",
					strings.Join(paths, ", "), flag, name, render.Names(slices.Sorted(maps.Keys(seen[flag]))))
			}
		}
	}
	if err == nil && chosen == 0 {
		return fmt.Errorf("no record in %s matches --lab, --case, --engine and --cgroup; choose fewer",
			strings.Join(paths, ", "))
	}
	return err
}

func (a *app) reportCommand(to destination) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "report RESULTS...",
		Short: "Make tables and charts from stored records",
		Long: `Make tables and charts from stored records. Each of RESULTS is a file of records,
a directory of such files, or - for standard input. Several are merged.`,
		Example: "  cgrouplab report results/oom.jsonl --format markdown --charts charts\n" +
			"  cgrouplab report results/oom.jsonl --format png > oom.png\n" +
			"  cgrouplab report shard-1 shard-2 --format html > report.html",
		Args: cobra.MinimumNArgs(1),
	}
	format, f, charts := addFormat(cmd, to.formats(report.Formats...)...), addRecordFlags(cmd), addCharts(cmd)
	cmd.Flags().BoolVar(&to.style.Bare, "bare", false, "leave out each lab's title and text")
	addFull(cmd, &to.style.Full)
	wording := addWordingFlags(cmd)
	claimsFile := cmd.Flags().String("claims", "",
		"in place of tables, list the claims in this `file` with the cases that test them, as Markdown")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		for i, arg := range args {
			args[i] = to.locate(arg)
		}
		if err := wording.parse(format.Format, *claimsFile != ""); err != nil {
			return err
		}
		if f.glob != "" {
			wording.Filter = []string{"--case", f.glob}
		}
		if *claimsFile != "" {
			if cmd.Flags().Changed("format") && format.Format != render.Markdown || *charts != "" {
				return errors.New("--claims writes Markdown without charts; leave --format and --charts out")
			}
			page, err := claims.Open(to.locate(*claimsFile), to.out)
			if err != nil {
				return err
			}
			return a.writeRecords(f, args, page)
		}
		if err := to.validate(cmd, format.Format, *charts); err != nil {
			return err
		}
		return to.withCharts(*charts, func(save report.SaveChart) error {
			w := report.NewWriter(to.out, format.Format, to.style)
			w.SetWording(wording.Wording)
			if save != nil {
				w.LinkCharts(save)
			}
			return a.writeRecords(f, args, w)
		})
	}
	return cmd
}

func addFull(cmd *cobra.Command, full *bool) {
	cmd.Flags().BoolVar(full, "full", false, "show a row for each case on each host, and every detail of the hosts")
}

func (a *app) writeRecords(f *recordFlags, paths []string, w interface {
	recordChooser
	io.Closer
},
) error {
	if err := a.read(f, paths, w); err != nil {
		return err
	}
	err := w.Close()
	if errors.Is(err, report.ErrSeveralLabs) || errors.As(err, new(report.WordingError)) {
		return err
	}
	return inconclusive(err)
}
