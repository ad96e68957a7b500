package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

func (a *app) listCommand() *cobra.Command {
	type entry struct {
		Name  string   `json:"name"`
		Title string   `json:"title"`
		Cases []string `json:"cases"`
	}
	cmd := &cobra.Command{Use: "list", Short: "List the shipped labs", Args: cobra.NoArgs}
	format := addFormat(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		labs, err := lab.Read(lab.Shipped(), lab.Options{})
		if err != nil {
			return err
		}
		var entries []entry
		for _, l := range labs {
			e := entry{Name: l.Name, Title: l.Title}
			for _, c := range l.Cases {
				e.Cases = append(e.Cases, c.ID())
			}
			entries = append(entries, e)
		}
		return show(a, format.Format, entries, []string{"Lab", "Cases", "Claim"}, func(e entry) []string {
			return []string{e.Name, fmt.Sprint(len(e.Cases)), e.Title}
		})
	}
	return cmd
}

func (a *app) showCommand() *cobra.Command {
	return &cobra.Command{
		Use:       "show LAB",
		Short:     "Print a shipped lab, to read it or to start your own from it",
		Example:   "  cgrouplab show oom > my-lab.yaml",
		Args:      cobra.ExactArgs(1),
		ValidArgs: lab.Shipped(),
		RunE: func(_ *cobra.Command, args []string) error {
			text, err := lab.ShippedText(args[0])
			if err != nil {
				return err
			}
			_, err = a.stdout.Write(text)
			return inconclusive(err)
		},
	}
}

func (a *app) lintCommand() *cobra.Command {
	type finding struct {
		File     string        `json:"file"`
		Lab      string        `json:"lab,omitempty"`
		Cases    int           `json:"case_count,omitempty"`
		Line     int           `json:"line,omitempty"`
		Error    string        `json:"error,omitempty"`
		Cautions []lab.Caution `json:"cautions,omitempty"`
	}
	cmd := &cobra.Command{
		Use: "lint FILE...", Short: "Check lab files without running them", Args: cobra.MinimumNArgs(1),
	}
	format := addFormat(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		var findings []finding
		var failed error
		for _, arg := range args {
			labs, err := lab.Read([]string{arg}, lab.Options{})
			for _, l := range labs {
				findings = append(findings, finding{
					File: l.File, Lab: l.Name, Cases: len(l.Cases), Cautions: l.Cautions(),
				})
				for _, caution := range l.Cautions() {
					if format.Format != render.JSON {
						a.console.printf("%s:%d: caution: %s", l.File, caution.Line, caution.Text)
					}
				}
			}
			if err == nil {
				continue
			}
			failed = exitError{code: exitUsage}
			f := finding{File: arg, Error: err.Error()}
			if placed, ok := errors.AsType[*yamltree.Error](err); ok {
				f = finding{File: placed.File, Line: placed.Line, Error: placed.Err.Error()}
			}
			if format.Format == render.JSON {
				findings = append(findings, f)
			} else {
				a.console.printf("%v", err)
			}
		}
		if findings == nil {
			return failed
		}
		return errors.Join(failed,
			show(a, format.Format, findings, []string{"File", "Lab", "Result"}, func(f finding) []string {
				text := "ok, " + render.Plural(f.Cases, "case")
				if f.Cautions != nil {
					text += ", " + render.Plural(len(f.Cautions), "caution")
				}
				return []string{f.File, f.Lab, text}
			}))
	}
	return cmd
}

func (a *app) schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use: "schema", Short: "Print the JSON Schema of a lab file, for editors", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			schema, err := lab.Schema()
			if err == nil {
				_, err = a.stdout.Write(schema)
			}
			return inconclusive(err)
		},
	}
}
