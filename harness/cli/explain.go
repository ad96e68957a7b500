package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/explain"
	"github.com/cgrouplab/cgrouplab/harness/internal/manifest"
	"github.com/cgrouplab/cgrouplab/harness/internal/model"
	"github.com/cgrouplab/cgrouplab/harness/internal/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/suggest"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// nodeFlags describe where explained containers will run.
type nodeFlags struct {
	explain.Node
	memory, runtime string
	usage           map[string]string
}

func (a *app) explainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain FILE|-",
		Short: "Say what a manifest's requests and limits will become, and what will go wrong",
		Long: `Say what the requests and limits in Kubernetes manifests, a Compose file or a docker
run line will become, and what will go wrong. It needs no cluster and no engine.`,
		Example: "  cgrouplab explain deploy.yaml --cgroup v2 --node-memory 16Gi --node-cpus 8\n  helm template . | " +
			"cgrouplab explain - --strict",
		Args: cobra.ExactArgs(1),
	}
	f, format, flags := &nodeFlags{}, addFormat(cmd, render.Text, render.Markdown, render.JSON), cmd.Flags()
	flags.StringVar((*string)(&f.Cgroup), "cgroup", "", "the node's cgroup `version`: v1 or v2")
	flags.StringVar(&f.memory, "node-memory", "", "the node's capacity, as a `quantity` such as 16Gi")
	flags.IntVar(&f.CPUs, "node-cpus", 0, "the node's CPUs")
	flags.StringVar(&f.runtime, "runtime", "", "the node's runtime, such as runc@1.3.2, which decides cpu.weight")
	flags.StringToStringVar(&f.usage, "usage", nil,
		"the memory that pods use, as `NAME=QUANTITY,...`, to put them in their order of eviction")
	strict := flags.Bool("strict", false, "exit with 1 if there is a warning")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := f.parse(cmd); err != nil {
			return err
		}
		name, read := args[0], yamltree.ReadFile
		if name == "-" {
			name, read = "stdin", func(name string, limit int64) ([]byte, error) {
				return yamltree.ReadAll(name, a.stdin, limit)
			}
		}
		data, err := read(name, manifest.MaxSize)
		if err != nil {
			return err
		}
		e, err := explain.Read(name, data, f.Node)
		if err != nil {
			return err
		}
		if err := e.Write(a.stdout, format.Format, a.style); err != nil || !*strict || e.Warnings() == 0 {
			return inconclusive(err)
		}
		return exitError{exitFailed, fmt.Errorf("%s under --strict", plural(e.Warnings(), "warning"))}
	}
	return cmd
}

func (f *nodeFlags) parse(cmd *cobra.Command) error {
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
