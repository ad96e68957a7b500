package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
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
