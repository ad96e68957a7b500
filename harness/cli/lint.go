package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// A lintResult is a lab that is fit to run, or one error in a file.
type lintResult struct {
	File     string       `json:"file"`
	Lab      string       `json:"lab,omitempty"`
	Cases    int          `json:"case_count,omitempty"`
	Line     int          `json:"line,omitempty"`
	Error    string       `json:"error,omitempty"`
	Cautions []lab.Remark `json:"cautions,omitempty"`
}

func (a *app) lintCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "lint FILE...", Short: "Check lab files without running them", Args: cobra.MinimumNArgs(1),
	}
	format := addFormat(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		var shown []lintResult
		var failed error
		for _, arg := range args {
			for _, r := range lint(arg) {
				if r.Error != "" {
					failed = exitError{code: exitUsage}
				}
				if format.Format != render.JSON {
					a.printLintMessages(r)
				}
				if format.Format == render.JSON || r.Error == "" {
					shown = append(shown, r)
				}
			}
		}
		if shown == nil {
			return failed
		}
		return errors.Join(failed,
			show(a, format.Format, shown, []string{"File", "Lab", "Result"}, func(r lintResult) []string {
				text := "ok, " + render.Plural(r.Cases, "case")
				if r.Cautions != nil {
					text += ", " + render.Plural(len(r.Cautions), "caution")
				}
				return []string{r.File, r.Lab, text}
			}))
	}
	return cmd
}

// lint checks the labs that one argument names.
func lint(arg string) []lintResult {
	var results []lintResult
	labs, err := lab.Read([]string{arg}, lab.Options{AllowUnset: true})
	for _, l := range labs {
		mistakes := l.Mistakes()
		for _, mistake := range mistakes {
			results = append(results, lintResult{File: l.File, Lab: l.Name, Line: mistake.Line, Error: mistake.Text})
		}
		if mistakes == nil {
			results = append(results, lintResult{File: l.File, Lab: l.Name, Cases: len(l.Cases),
				Cautions: l.Cautions()})
		}
	}
	if placed, ok := errors.AsType[*yamltree.Error](err); ok {
		return append(results, lintResult{File: placed.File, Line: placed.Line, Error: placed.Err.Error()})
	}
	if err != nil {
		return append(results, lintResult{File: arg, Error: err.Error()})
	}
	return results
}

func (a *app) printLintMessages(r lintResult) {
	for _, caution := range r.Cautions {
		a.console.printf("%s:%d: caution: %s", r.File, caution.Line, caution.Text)
	}
	switch {
	case r.Line > 0:
		a.console.printf("%s:%d: %s", r.File, r.Line, r.Error)
	case r.Error != "":
		a.console.printf("%s", r.Error)
	}
}
