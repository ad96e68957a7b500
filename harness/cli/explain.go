package cli

import (
	"cmp"
	"errors"
	"fmt"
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
)

// nodeFlags describe where explained containers will run.
type nodeFlags struct {
	explain.Node
	memory, runtime string
	usage           map[string]string
}

// gateFlags say what makes explain fail.
type gateFlags struct {
	strict, updatesBaseline bool
	baseline                string
}

func (a *app) explainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain [flags] FILE|DIRECTORY|-...",
		Short: "Say what a manifest's requests and limits will become, and what will go wrong",
		Long: `Say what the requests and limits in Kubernetes manifests, Kustomize overlays, Helm
charts, Compose files or docker run lines will become, and what will go wrong. It needs
no cluster and no engine. Its options can also stand in .cgrouplab.yaml.`,
		Example: "  cgrouplab explain deploy.yaml --cgroup v2 --node-memory 16Gi --node-cpus 8\n" +
			"  cgrouplab explain charts/api --values prod.yaml --strict\n" +
			"  cgrouplab explain -f compose.yaml -f compose.prod.yaml\n" +
			"  cgrouplab explain . --format github --strict --baseline baseline.jsonl",
	}
	format, ignore := addFormat(cmd, finding.Formats...), addIgnore(cmd)
	f, in, flags := &nodeFlags{}, &inputFlags{}, cmd.Flags()
	flags.StringArrayVarP(&in.composeFiles, "file", "f", nil, "a Compose `file`; several are merged, as in Compose")
	flags.StringArrayVar(&in.Profiles, "profile", nil, "a Compose `profile` to enable, or '*' for all")
	flags.StringArrayVar(&in.Values, "values", nil, "a `file` of values for Helm charts; can be repeated")
	flags.StringArrayVar(&in.excluded, "exclude", nil, "leave out the paths that match this `pattern`; can be repeated")
	flags.StringVar(&in.kubernetes, "kubernetes", model.DefaultKubernetes.Minor(), fmt.Sprintf(
		"the `version` of Kubernetes, from %s to %s", model.OldestKubernetes.Minor(), model.NewestKubernetes.Minor()))
	flags.StringVar((*string)(&f.Cgroup), "cgroup", "", "the node's cgroup `version`: v1 or v2")
	flags.StringVar((*string)(&f.Driver), "driver", "", "the node's cgroup `driver`: systemd or cgroupfs")
	flags.StringVar(&f.memory, "node-memory", "", "the node's capacity, as a `quantity` such as 16Gi")
	flags.IntVar(&f.CPUs, "node-cpus", 0, "the node's CPUs")
	flags.StringVar(&f.runtime, "runtime", "", "the node's runtime, such as runc@1.3.2, which decides cpu.weight")
	flags.StringToStringVar(&f.usage, "usage", nil,
		"the memory that pods use, as `NAME=QUANTITY,...`, to put them in their order of eviction")
	full := flags.Bool("full", false, "show every value of every container, and every note")
	gate := &gateFlags{}
	flags.BoolVar(&gate.strict, "strict", false,
		"exit with 1 if there is an error or a warning, or with 3 if a file could not be checked")
	flags.StringVar(&gate.baseline, "baseline", "", "leave out the findings that are in this `file`")
	flags.BoolVar(&gate.updatesBaseline, "update-baseline", false,
		"write the present findings to the file of --baseline")
	checkIgnored := cmd.PreRunE
	cmd.PreRunE = func(cmd *cobra.Command, args []string) error {
		if err := in.readOptionsFile(cmd.Flags(), args); err != nil {
			return err
		}
		return cmp.Or(checkIgnored(cmd, args), f.parse(cmd))
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		input, err := a.openInput(cmd.Context(), in, args)
		if err != nil {
			return err
		}
		newExplanation := explain.NewSummary
		if *full || format.Format == render.JSON {
			newExplanation = explain.New
		}
		e, err := newExplanation(input, f.Node)
		if err != nil {
			return err
		}
		if in.optionsFile != "" {
			e.AddNote("The options in %s apply.", in.optionsFile)
		}
		e.Ignore(*ignore)
		if err := gate.applyBaseline(e); err != nil {
			return err
		}
		style := a.style
		style.Full, style.Width = *full, terminalWidth(a.stdout)
		// A reader such as head may stop early, which changes nothing of the result.
		if err := e.Write(a.stdout, format.Format, style); err != nil && !errors.Is(err, syscall.EPIPE) {
			return inconclusive(err)
		}
		if format.Format == render.JSON || format.Format == render.GitHub {
			for _, note := range e.Notes(*full) {
				a.console.printf("%s", render.Printable(note))
			}
		}
		return gate.verdict(e)
	}
	return cmd
}

func (g *gateFlags) applyBaseline(e *explain.Explanation) error {
	switch {
	case g.baseline == "" && g.updatesBaseline:
		return errors.New("--update-baseline needs a file; add --baseline FILE")
	case g.baseline == "":
		return nil
	case g.updatesBaseline:
		if err := e.Err(); err != nil { // the findings would be incomplete
			return err
		}
		if err := e.WriteBaseline(g.baseline); err != nil {
			return err
		}
	}
	baseline, err := explain.ReadBaseline(g.baseline)
	if err == nil {
		e.Subtract(baseline)
	}
	return err
}

func (g *gateFlags) verdict(e *explain.Explanation) error {
	switch err := e.Err(); {
	case err != nil:
		return err
	case g.strict && e.Warnings() > 0:
		return exitError{exitFailed, fmt.Errorf("--strict fails on %s", render.Plural(e.Warnings(), "finding"))}
	case e.Unchecked() > 0 && (g.strict || e.IsEmpty()):
		return inconclusive(fmt.Errorf("%s could not be checked; to accept that, use --exclude or --baseline",
			render.Plural(e.Unchecked(), "file")))
	}
	return nil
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
