package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cgrouplab/cgrouplab/harness/internal/claims"
	"github.com/cgrouplab/cgrouplab/harness/internal/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/report"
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

// read calls each for the chosen records. That there is none is an error.
func (a *app) read(f *recordFlags, paths []string, each func(*result.Record) error) error {
	matches, chosen := result.Matcher(f.glob), 0
	among := func(names []string, name string) bool { return len(names) == 0 || slices.Contains(names, name) }
	seen := map[string]bool{}
	reader := result.Reader{Stdin: a.stdin, Warn: a.console.printf}
	err := reader.Read(paths, func(r *result.Record) error {
		seen["--lab "+r.Lab], seen["--engine "+r.Host.Engine] = true, true
		if !among(f.labs, r.Lab) || !among(f.engines, r.Host.Engine) ||
			f.cgroup != "" && f.cgroup != string(r.Host.Cgroup) || !matches(r.Lab, r.Case, report.ID(r)) {
			return nil
		}
		chosen++
		return inconclusive(each(r))
	})
	// A misspelt name would have less compared than was asked.
	for flag, names := range map[string][]string{"--lab ": f.labs, "--engine ": f.engines} {
		for _, name := range names {
			if err == nil && !seen[flag+name] {
				return fmt.Errorf("no record in %s matches %s; correct it, or leave it out",
					strings.Join(paths, ", "), flag+name)
			}
		}
	}
	if err == nil && chosen == 0 {
		return fmt.Errorf("no record in %s matches --lab, --case, --engine and --cgroup; choose fewer",
			strings.Join(paths, ", "))
	}
	return err
}

// reportCommand writes to out, in the first of the formats by default. Locate
// turns an argument into a path.
func (a *app) reportCommand(
	out io.Writer, style render.Style, formats []render.Format, locate func(string) string,
) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "report RESULTS...",
		Short: "Turn stored records into tables, a page or a transcript",
		Long: `Turn stored records into tables, a page or a transcript. RESULTS are files of
records, directories of them, or - for standard input; several are merged.`,
		Example: "  cgrouplab report results/oom.jsonl --format markdown\n  cgrouplab report shard-1 shard-2 " +
			"--format html > report.html",
		Args: cobra.MinimumNArgs(1),
	}
	format, f := addFormat(cmd, formats...), addRecordFlags(cmd)
	cmd.Flags().BoolVar(&style.Bare, "bare", false, "leave out each lab's title and text")
	claimsFile := cmd.Flags().String("claims", "",
		"in place of tables, set the claims in this `file` beside their cases, as Markdown")
	cmd.RunE = func(_ *cobra.Command, args []string) (err error) {
		for i, arg := range args {
			args[i] = locate(arg)
		}
		var w recordWriter = report.NewWriter(out, format.Format, style)
		if *claimsFile != "" {
			if cmd.Flags().Changed("format") && format.Format != render.Markdown {
				return errors.New("--claims writes Markdown; leave --format out")
			}
			if w, err = claims.Open(locate(*claimsFile), out); err != nil {
				return err
			}
		}
		if err := a.read(f, args, w.Write); err != nil {
			return err
		}
		return inconclusive(w.Close())
	}
	return cmd
}

func (a *app) diffCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff A B",
		Short: "Compare two sets of records",
		Long: `Compare two sets of records. It exits with 1 for a changed verdict, a changed exact
value, a significant change in a column of the lab's table, or a case that fails
in B and is not in A. It exits with 3 if no case is in both.`,
		Example: "  cgrouplab diff results/runs/before results/runs/after",
		Args:    cobra.ExactArgs(2),
	}
	format, f := addFormat(cmd, render.Text, render.Markdown, render.JSON), addRecordFlags(cmd)
	strict := cmd.Flags().Bool("strict", false,
		"also exit with 1 for a new caution, or a change in the use of a resource outside the lab's table")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		var before, after report.Side
		if err := errors.Join(a.read(f, args[:1], before.Add), a.read(f, args[1:], after.Add)); err != nil {
			return err
		}
		diff := report.Compare(&before, &after)
		switch err := diff.Write(a.stdout, format.Format, a.style); {
		case diff.Changed() || *strict && (diff.ResourcesChanged() || diff.NewCautions()):
			return exitError{exitFailed, err}
		case diff.Paired == 0:
			return inconclusive(errors.New("no case is on both sides, so nothing was compared"))
		default:
			return inconclusive(err)
		}
	}
	return cmd
}
