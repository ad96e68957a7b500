package cli

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/limits"
	"github.com/cgrouplab/cgrouplab/harness/internal/redact"
	"github.com/cgrouplab/cgrouplab/harness/internal/report"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
)

// caseFlags describe a case on the command line.
type caseFlags struct {
	set *pflag.FlagSet
	env *envFlags
}

func newCaseFlags() *caseFlags {
	f := &caseFlags{set: pflag.NewFlagSet("case", pflag.ContinueOnError)}
	f.set.SortFlags = false
	return f
}

// addImageFlags adds the flags that say how to start an image.
func (f *caseFlags) addImageFlags() {
	f.env = addEnvFlags(f.set, "set a variable")
	f.set.String("entrypoint", "", "run this `PROGRAM` in place of the image's ENTRYPOINT and CMD")
	f.set.StringArray("file", nil, "copy a file or directory of the working directory in: `PATH:TARGET`")
}

func addCaseFlags(cmd *cobra.Command) *caseFlags {
	f := newCaseFlags()
	for _, limit := range limits.Table {
		switch {
		case limit.LabOnly:
		case limit.Form == limits.Single:
			f.set.StringP(limit.Name, limit.Short, "", limit.Usage)
		case limit.Form == limits.Switch:
			f.set.BoolP(limit.Name, limit.Short, false, limit.Usage)
		default:
			f.set.StringArrayP(limit.Name, limit.Short, nil, limit.Usage)
		}
	}
	f.addImageFlags()
	f.set.StringSlice("tags", nil, "build tags of a package")
	f.set.Bool("go-trace", true, "read GOMAXPROCS and the heap of your own program from the Go runtime's trace")
	f.set.Bool("init", true, "watch the cgroup from an agent that runs as PID 1")
	f.set.Bool("healthcheck", false, "run the image's HEALTHCHECK, as docker run does")
	f.set.String("timeout", "60s", "kill the program after this long")
	f.set.String("go-mod", "", "go line of the workload's module")
	cmd.Flags().AddFlagSet(f.set)
	return f
}

// builder returns the case that the flags describe, and the flags again as words.
func (f *caseFlags) builder(target string, args []string) (d lab.Builder, words []string, err error) {
	d.SetProgram(target)
	if lab.SourceKey(target) != "workload" {
		d.SetGoTrace()
	}
	if len(args) > 0 {
		d.SetArgs(args)
	}
	words, err = f.applyTo(&d)
	return d, words, err
}

// applyTo adds what the flags describe to a case, and returns the flags again as words.
func (f *caseFlags) applyTo(d *lab.Builder) (words []string, err error) {
	err = f.env.setIn(d)
	f.set.SortFlags = true // so that the words do not depend on the order in the help
	f.set.VisitAll(func(flag *pflag.Flag) {
		if !flag.Changed {
			return
		}
		values := []string{flag.Value.String()}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		for _, value := range values {
			// Without its value, a variable is taken from whoever repeats the command.
			if name, text, _ := strings.Cut(value, "="); flag.Name == "env" && redact.Guess(name, text) != nil {
				value = name
			}
			if flag.Name == "env-file" {
				value = publicPath(value)
			}
			words = append(words, "--"+flag.Name+"="+value)
		}
		switch flag.Name {
		case "env", "env-file":
		case "entrypoint":
			d.SetEntrypoint(values)
		case "tags":
			d.SetTags(values)
		case "file":
			for _, pair := range values {
				from, to, _ := strings.Cut(pair, ":")
				d.SetFile(to, from)
			}
		case "init", "timeout", "go-mod", "go-trace", "healthcheck":
			d.SetFromFlag(flag.Name, values[0])
		default:
			d.SetLimit(flag.Name, values...)
		}
	})
	return words, err
}

// publicTarget returns what to run as a record may hold it.
func publicTarget(target string) string {
	if filepath.IsAbs(target) {
		return "./" + publicPath(target)
	}
	return target
}

// targetArgs accepts one word, and after "--" any number.
func targetArgs(cmd *cobra.Command, args []string) error {
	before := cmd.ArgsLenAtDash()
	if before < 0 {
		before = len(args)
	}
	if before != 1 {
		return fmt.Errorf("name one thing to run, and put its arguments after --; see %s --help", cmd.CommandPath())
	}
	return nil
}

func (a *app) tryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "try [flags] WORKLOAD|PACKAGE|IMAGE [-- ARGS]",
		Short: "Run one container under limits, and show what the kernel did",
		Example: "  cgrouplab try --memory 64m --memory-swap 64m memhog\n  cgrouplab try --cpus 0.5 " +
			"cpuspin -- -threads=2",
		Args:              targetArgs,
		ValidArgsFunction: cobra.FixedCompletions(lab.Workloads(), cobra.ShellCompDirectiveDefault),
	}
	f, caseOptions := addRunFlags(cmd), addCaseFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := f.parse(cmd); err != nil {
			return err
		}
		builder, words, err := caseOptions.builder(args[0], args[1:])
		if err != nil {
			return err
		}
		builder.SetName(publicTarget(args[0]))
		builder.SetNoChecks()
		l, err := lab.Build("try", f.options, builder)
		if err != nil {
			return err
		}
		words = slices.Concat([]string{"try"}, words, f.repeatArgs(), []string{publicTarget(args[0])})
		if len(args) > 1 {
			words = slices.Concat(words, []string{"--"}, args[1:])
		}
		var out recordWriter = report.NewWriter(a.stdout, f.format.Format, a.style)
		if f.format.Format == render.Text {
			out = report.NewDetail(a.stdout, a.style)
		}
		return a.runLabs(cmd.Context(), f, []*lab.Lab{l}, out, func(*lab.Lab) []string { return words })
	}
	return cmd
}
