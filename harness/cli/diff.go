package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/cgrouplab/cgrouplab/harness/internal/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/report"
)

func (a *app) diffCommand(to destination) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff A B",
		Short: "Compare two sets of records",
		Long: `Compare two sets of records, such as those from before and after a change.

It exits with 1 if a verdict or an exact value has changed, if a column of the
lab's table has changed significantly, or if a case that is only in B fails.
It exits with 3 if no case is in both sets.`,
		Example: "  cgrouplab diff before after\n  cgrouplab diff before after --format markdown --charts charts",
		Args:    cobra.ExactArgs(2),
	}
	format := addFormat(cmd, to.formats(render.Text, render.Markdown, render.JSON)...)
	f, charts := addRecordFlags(cmd), addCharts(cmd)
	strict := cmd.Flags().Bool("strict", false,
		"also exit with 1 for a new caution, or a change in the use of a resource outside the lab's table")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if err := to.validate(cmd, format.Format, *charts); err != nil {
			return err
		}
		var before, after report.Side
		err := errors.Join(a.read(f, []string{to.locate(args[0])}, before.Add),
			a.read(f, []string{to.locate(args[1])}, after.Add))
		if err != nil {
			return err
		}
		diff := report.Compare(&before, &after)
		if *charts != "" {
			err := to.withCharts(*charts, func(save report.SaveChart) error { return diff.WriteImage(to.out, save) })
			if err != nil {
				return inconclusive(err)
			}
		}
		changed := diff.Changed() || *strict && (diff.ResourcesChanged() || diff.NewCautions())
		switch err := diff.Write(to.out, format.Format, to.style); {
		case changed && to.block == nil: // in a page, a change is what the block is there to show
			return exitError{exitFailed, err}
		case diff.Paired == 0:
			return inconclusive(errors.New("no case is on both sides, so nothing was compared"))
		default:
			return inconclusive(err)
		}
	}
	return cmd
}
