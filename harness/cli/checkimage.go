package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/finding"
	"github.com/cgrouplab/cgrouplab/harness/internal/advice/imagecheck"
	"github.com/cgrouplab/cgrouplab/harness/internal/host"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/limits"
	"github.com/cgrouplab/cgrouplab/harness/internal/redact"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/runner"
	"github.com/cgrouplab/cgrouplab/harness/internal/suggest"
)

// checkImageFlags are the flags of check-image.
type checkImageFlags struct {
	cpus, memory, engine string
	duration             time.Duration
}

func (a *app) checkImageCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check-image [flags] IMAGE [-- ARGS]",
		Short: "Run an image, and say whether its programs see their CPU and memory limits",
		Long: `Run an image, and say whether its programs see their CPU and memory limits.

For a runtime or a server that it knows, this adds up the heaps and caches of its
processes, and counts its workers. For any other program, it compares the
processes and threads that start with and without the CPU limit. Only the limits that you give are
checked; if you give neither, they are 1 CPU and 256m.

The exit code is 1 if a limit is missed, and 3 if the runs could not tell.`,
		Example: "  cgrouplab check-image example/api:1.4 --cpus 1 --memory 512m\n" +
			"  cgrouplab check-image node:20 -- node -e 'setInterval(() => {}, 1000)'",
		Args: targetArgs,
	}
	f, format, ignore, flags := &checkImageFlags{}, addFormat(cmd, finding.Formats...), addIgnore(cmd), cmd.Flags()
	flags.StringVar(&f.cpus, "cpus", "", "the CPU limit to check")
	flags.StringVarP(&f.memory, "memory", "m", "", "the memory limit to check")
	image := newCaseFlags()
	image.addImageFlags()
	flags.AddFlagSet(image.set)
	flags.DurationVar(&f.duration, "duration", 5*time.Second, "how long the image has to start its programs")
	flags.StringVar(&f.engine, "engine", "", "docker or podman (default: the one that you have)")
	complete(cmd, "engine", engine.Names...)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := f.validate(args[0]); err != nil {
			return err
		}
		builder, _, err := image.builder(args[0], args[1:])
		if err != nil {
			return err
		}
		check := &imagecheck.Check{Case: builder, CPUs: f.cpus, Memory: f.memory, Duration: f.duration}
		if f.cpus == "" && f.memory == "" {
			check.CPUs, check.Memory = "1", "256m"
		}
		l, err := lab.Build("check-image", lab.Options{}, check.LimitedCase())
		if err != nil {
			return err
		}
		rows, err := a.checkImage(cmd.Context(), l, check, strings.Fields(f.engine))
		if err != nil {
			return err
		}
		if imagecheck.Ignore(rows, *ignore); format.Format == render.JSON {
			err = show(a, format.Format, rows, nil, nil)
		} else {
			err = inconclusive(imagecheck.Write(a.stdout, format.Format, a.style, rows))
		}
		if err != nil {
			return err
		}
		switch imagecheck.Overall(rows) {
		case imagecheck.Kept:
			return nil
		case imagecheck.Missed:
			return exitError{code: exitFailed}
		}
		return exitError{code: exitInconclusive}
	}
	return cmd
}

func (f *checkImageFlags) validate(image string) error {
	if key := lab.SourceKey(image); key != "image" {
		return fmt.Errorf("%s is a %s, and check-image takes an image; use try or check-go", image, key)
	}
	var cpus limits.CPUs
	if f.cpus != "" && (cpus.UnmarshalText([]byte(f.cpus)) != nil || cpus.Nano() <= 0) {
		return fmt.Errorf("--cpus is %q; give a number above 0, such as 0.5", f.cpus)
	}
	var memory limits.Size
	if f.memory != "" && (memory.UnmarshalText([]byte(f.memory)) != nil || memory.Bytes <= 0) {
		return fmt.Errorf("--memory is %q; give a size above 0, such as 256m", f.memory)
	}
	if f.duration < time.Second {
		return fmt.Errorf("--duration is %v; give at least 1s", f.duration)
	}
	return suggest.OneOf("engine", cmp.Or(f.engine, engine.Docker), engine.Names...)
}

func (a *app) checkImage(
	ctx context.Context, l *lab.Lab, check *imagecheck.Check, engines []string,
) ([]imagecheck.Row, error) {
	local, err := host.ParseSpec(host.Local)
	if err != nil {
		return nil, err
	}
	var rows []imagecheck.Row
	err = a.withRunner(ctx, false, func(pool *host.Pool, r *runner.Runner) error {
		r.Source = func(*lab.Lab) result.Source { return result.Source{Cgrouplab: version()} }
		check.RunCase = func(ctx context.Context, c lab.Builder) (*result.Record, error) {
			record, err := runOneCase(ctx, r, "check-image", c, []host.Spec{local}, engines)
			if err != nil {
				return nil, err
			}
			// Nothing here is a measure of time, so a busy host does no harm.
			if !record.Busy && (record.Verdict == result.Error || record.Verdict == result.Skip) {
				return nil, errors.New(record.Reason)
			}
			a.console.printf("ran: %s", record.Case)
			return record, nil
		}
		masker := a.newMasker(l, pool.Cache)
		rows, err = check.Run(ctx)
		rows = redact.Copy(masker, rows)
		return inconclusive(masker.Error(err))
	})
	return rows, err
}
