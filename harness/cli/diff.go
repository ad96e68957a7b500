package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/cgrouplab/cgrouplab/harness/internal/report"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/diff"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
)

func (a *app) diffCommand(to destination) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff A B",
		Short: "Compare two sets of records",
		Long: `Compare two sets of records, such as those from before and after a change.

It exits with 1 if a verdict or an exact value has changed, or if a case that is
only in B fails. It also exits with 1 if memory, CPU time, latency or throttling
has got worse by the threshold, or if another column of the lab's table has
changed by that much. It exits with 3 if there are too few repeats to tell, or
if nothing could be compared.`,
		Example: "  cgrouplab diff before after\n  cgrouplab diff before after --format markdown --charts charts",
		Args:    cobra.ExactArgs(2),
	}
	format := addFormat(cmd, to.formats(render.Text, render.Markdown, render.JSON)...)
	f, charts := addRecordFlags(cmd), addCharts(cmd)
	thresholdText := cmd.Flags().String("threshold", "10%", "the smallest change of a noisy value that counts")
	strict := cmd.Flags().Bool("strict", false, "also exit with 1 for a new caution")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		threshold, err := parsePercent("threshold", *thresholdText)
		if err := errors.Join(err, to.validate(cmd, format.Format, *charts)); err != nil {
			return err
		}
		var before, after diff.Side
		err = errors.Join(a.read(f, []string{to.locate(args[0])}, &before),
			a.read(f, []string{to.locate(args[1])}, &after))
		if err != nil {
			return err
		}
		d := diff.Compare(&before, &after, threshold)
		if *charts != "" {
			err := to.withCharts(*charts, func(save report.SaveChart) error { return d.WriteImage(to.out, save) })
			if err != nil {
				return inconclusive(err)
			}
		}
		changed := d.Answer() == diff.Changed || *strict && d.NewCautions()
		isInPage := to.block != nil // there, a change or a doubt is what the block is meant to show
		switch err := d.Write(to.out, format.Format, to.style); {
		case changed && !isInPage:
			return exitError{exitFailed, err}
		case !changed && !d.ComparedAny():
			return inconclusive(errors.New("no case ran on both sides, so nothing was compared"))
		case d.Answer() == diff.Undecided && !isInPage:
			return exitError{exitInconclusive, err}
		default:
			return inconclusive(err)
		}
	}
	return cmd
}
