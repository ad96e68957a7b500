package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/finding"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
)

func (a *app) rulesCommand() *cobra.Command {
	var names []string
	for _, rule := range finding.Rules {
		names = append(names, string(rule.Name))
	}
	cmd := &cobra.Command{
		Use:       "rules [NAME]",
		Short:     "List the rules behind the findings, or explain one",
		Example:   "  cgrouplab rules\n  cgrouplab rules memory-budget",
		Args:      cobra.MaximumNArgs(1),
		ValidArgs: names,
	}
	format := addFormat(cmd, render.Text, render.Markdown, render.JSON)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		rules := finding.Rules
		if len(args) > 0 {
			rule, err := finding.Find(args[0])
			if err != nil {
				return err
			}
			rules = []finding.Rule{rule}
		}
		switch {
		case format.Format == render.JSON:
			return show(a, format.Format, rules, nil, nil)
		case len(args) > 0:
			return inconclusive(rules[0].WritePage(a.stdout, format.Format))
		}
		return inconclusive(finding.WriteList(a.stdout, format.Format, a.style))
	}
	return cmd
}

// addIgnore adds --ignore, and returns the rules that it names once the command has begun.
func addIgnore(cmd *cobra.Command) *finding.Ignored {
	names := cmd.Flags().StringSlice("ignore", nil, "leave out the findings of this `rule`; can be repeated")
	ignored := new(finding.Ignored)
	cmd.PreRunE = func(*cobra.Command, []string) (err error) {
		if *ignored, err = finding.Ignore(*names); err != nil {
			return fmt.Errorf("--ignore: %w", err)
		}
		return nil
	}
	return ignored
}
