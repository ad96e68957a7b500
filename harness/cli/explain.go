package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/explain"
	"github.com/cgrouplab/cgrouplab/harness/internal/advice/finding"
	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/manifest"
	"github.com/cgrouplab/cgrouplab/harness/internal/model"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/suggest"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// nodeFlags describe where explained containers will run.
type nodeFlags struct {
	explain.Node
	memory, runtime string
	usage           map[string]string
}

// inputFlags say how explain reads its inputs.
type inputFlags struct {
	manifest.Reader
	composeFiles []string
}

func (a *app) explainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain [flags] FILE|DIRECTORY|-...",
		Short: "Say what a manifest's requests and limits will become, and what will go wrong",
		Long: `Say what the requests and limits in Kubernetes manifests, Compose files or docker
run lines will become, and what will go wrong. It needs no cluster and no engine.`,
		Example: "  cgrouplab explain deploy.yaml --cgroup v2 --node-memory 16Gi --node-cpus 8\n" +
			"  helm template . | cgrouplab explain - --strict\n" +
			"  cgrouplab explain -f compose.yaml -f compose.prod.yaml\n" +
			"  cgrouplab explain . --format github",
	}
	format, ignore := addFormat(cmd, finding.Formats...), addIgnore(cmd)
	f, in, flags := &nodeFlags{}, &inputFlags{}, cmd.Flags()
	flags.StringArrayVarP(&in.composeFiles, "file", "f", nil, "a Compose `file`; several are merged, as in Compose")
	flags.StringArrayVar(&in.Profiles, "profile", nil, "a Compose `profile` to enable, or '*' for all")
	flags.StringVar((*string)(&f.Cgroup), "cgroup", "", "the node's cgroup `version`: v1 or v2")
	flags.StringVar((*string)(&f.Driver), "driver", "", "the node's cgroup `driver`: systemd or cgroupfs")
	flags.StringVar(&f.memory, "node-memory", "", "the node's capacity, as a `quantity` such as 16Gi")
	flags.IntVar(&f.CPUs, "node-cpus", 0, "the node's CPUs")
	flags.StringVar(&f.runtime, "runtime", "", "the node's runtime, such as runc@1.3.2, which decides cpu.weight")
	flags.StringToStringVar(&f.usage, "usage", nil,
		"the memory that pods use, as `NAME=QUANTITY,...`, to put them in their order of eviction")
	full := flags.Bool("full", false, "show every value of every container, however many there are")
	strict := flags.Bool("strict", false, "exit with 1 if there is an error or a warning")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := f.parse(cmd); err != nil {
			return err
		}
		files, err := a.readInputs(cmd.Context(), in, args)
		if err != nil {
			return err
		}
		e, err := explain.New(files, f.Node)
		if err != nil {
			return err
		}
		e.Ignore(*ignore)
		style := a.style
		style.Full = *full
		// A reader such as head may stop early, which changes nothing of the result.
		if err := e.Write(a.stdout, format.Format, style); err != nil && !errors.Is(err, syscall.EPIPE) {
			return inconclusive(err)
		}
		if format.Format == render.JSON || format.Format == render.GitHub {
			for _, note := range e.Notes() {
				a.console.printf("%s", render.Printable(note))
			}
		}
		if err := e.Err(); err != nil || !*strict || e.Warnings() == 0 {
			return err
		}
		return exitError{exitFailed, fmt.Errorf("--strict fails on %s", render.Plural(e.Warnings(), "finding"))}
	}
	return cmd
}

// readInputs reads the files that are named, each directory, and the Compose project that -f gives. A file that cannot
// be read is among the results, with its error.
func (a *app) readInputs(ctx context.Context, in *inputFlags, args []string) ([]*manifest.File, error) {
	if len(args)+len(in.composeFiles) == 0 {
		return nil, errors.New("name a file or a directory to explain, or - for standard input")
	}
	var files []*manifest.File
	var sources []manifest.Source
	var directories []string
	for _, name := range args {
		if info, err := os.Stat(name); err == nil && info.IsDir() && name != "-" {
			directories = append(directories, name)
		} else if source, err := a.readSource(name); err != nil {
			files = append(files, &manifest.File{Name: name, Err: err})
		} else {
			sources = append(sources, source)
		}
	}
	files = append(in.ReadAll(ctx, sources, directories), files...)

	sources = nil
	for _, name := range in.composeFiles {
		source, err := a.readSource(name)
		if err != nil {
			return append(files, &manifest.File{Name: name, Err: err}), nil
		}
		sources = append(sources, source)
	}
	if sources != nil {
		files = append(files, in.ReadProject(ctx, sources...))
	}
	return files, nil
}

func (a *app) readSource(name string) (manifest.Source, error) {
	if name != "-" {
		return manifest.ReadSource(name)
	}
	data, err := yamltree.ReadAll("stdin", a.stdin, manifest.MaxSize)
	return manifest.Source{Name: "stdin", Data: data}, err
}

func (f *nodeFlags) parse(cmd *cobra.Command) error {
	driver := cmp.Or(f.Driver, explain.Cgroupfs)
	if err := suggest.OneOf("driver", driver, explain.Systemd, explain.Cgroupfs); err != nil {
		return err
	}
	if err := suggest.OneOf("cgroup", cmp.Or(f.Cgroup, cgroup.V1), cgroup.Versions...); err != nil {
		return err
	}
	if cmd.Flags().Changed("node-cpus") && f.CPUs < 1 {
		return fmt.Errorf("--node-cpus is %d; give a number above 0", f.CPUs)
	}
	if cmd.Flags().Changed("node-memory") {
		q, err := manifest.ParseQuantity(f.memory)
		f.Memory = q.Value()
		if err != nil || f.Memory < 1<<20 {
			return fmt.Errorf("--node-memory is %q; write a quantity such as 16Gi", f.memory)
		}
	}
	if f.runtime != "" {
		name, version, pinned := strings.Cut(f.runtime, "@")
		if model.ValidateRuntime(f.runtime) != nil || !pinned {
			return fmt.Errorf("--runtime is %q; write runc or crun with its version, such as runc@1.3.2", f.runtime)
		}
		f.Runtime = name
		f.RuntimeVersion, _ = model.ParseVersion(version) // it has just been checked
	}
	f.Usage = map[string]int64{}
	for name, text := range f.usage {
		q, err := manifest.ParseQuantity(text)
		f.Usage[name] = q.Value()
		if err != nil || q.MilliValue()%1000 != 0 {
			return fmt.Errorf("--usage has %s=%s; write a quantity such as 300Mi", name, text)
		}
	}
	return nil
}
