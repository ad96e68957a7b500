package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/finding"
	"github.com/cgrouplab/cgrouplab/harness/internal/advice/gocheck"
	"github.com/cgrouplab/cgrouplab/harness/internal/advice/tuning"
	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/host"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/limits"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/backend"
	"github.com/cgrouplab/cgrouplab/harness/internal/suggest"
)

// goCheck is check-go's flags.
type goCheck struct {
	cgroup                  cgroup.Version
	limitText, path, engine string
	limits                  tuning.Limits
	envFlags                *envFlags
	env                     []string
}

func (a *app) checkGoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check-go BINARY|IMAGE",
		Short: "Say which GOMAXPROCS a Go program will choose under a CPU limit",
		Long: "Say which GOMAXPROCS a Go program will choose under a CPU limit, from its build\ninformation. " +
			"Nothing is run. The exit code is 1 if it will miss the limit.",
		Example: "  cgrouplab check-go ./bin/api\n  cgrouplab check-go --cpus 2 --node-cpus 64 --cgroup v2 " +
			"example/api:1.4",
		Args: cobra.ExactArgs(1),
	}
	g, format, ignore, flags := &goCheck{}, addFormat(cmd, finding.Formats...), addIgnore(cmd), cmd.Flags()
	flags.StringVar(&g.limitText, "cpus", "1", "the CPU limit; 0 for none")
	flags.IntVar(&g.limits.NodeCPUs, "node-cpus", 16, "the CPUs that the container may run on")
	flags.StringVar((*string)(&g.cgroup), "cgroup", "", "look only at v1 or v2")
	flags.StringVar(&g.path, "path", "", "the program in the image (default: its entry point)")
	g.envFlags = addEnvFlags(flags, "set a variable")
	flags.StringVar(&g.engine, "engine", "",
		"the engine that holds the image: docker or podman (default: the one that you have)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := g.parse(); err != nil {
			return err
		}
		cells, err := a.checkGo(cmd.Context(), g, args[0])
		if err != nil {
			return err
		}
		cells = slices.DeleteFunc(cells, func(c gocheck.Cell) bool { return cmp.Or(g.cgroup, c.Cgroup) != c.Cgroup })
		for i := range cells {
			cells[i].Findings = ignore.Filter(cells[i].Findings)
		}
		if format.Format == render.JSON {
			err = show(a, format.Format, cells, nil, nil)
		} else {
			err = inconclusive(gocheck.Write(a.stdout, format.Format, a.style, cells, g.limits))
		}
		if err != nil || !slices.ContainsFunc(gocheck.Findings(cells), finding.Finding.Fails) {
			return err
		}
		return exitError{code: exitFailed}
	}
	return cmd
}

func (g *goCheck) parse() error {
	var limit limits.CPUs
	if err := limit.UnmarshalText([]byte(g.limitText)); err != nil {
		return fmt.Errorf("--cpus: %w", err)
	}
	g.limits.CPUs = float64(limit.Nano()) / 1e9
	if g.limits.NodeCPUs < 1 {
		return fmt.Errorf("--node-cpus is %d; give a number above 0", g.limits.NodeCPUs)
	}
	if err := suggest.OneOf("cgroup", cmp.Or(g.cgroup, cgroup.V1), cgroup.Versions...); err != nil {
		return err
	}
	written, outside, err := g.envFlags.read()
	if err != nil {
		return err
	}
	g.env = slices.Concat(backend.Environ(outside), backend.Environ(written))
	return suggest.OneOf("engine", cmp.Or(g.engine, engine.Docker), engine.Names...)
}

func (a *app) checkGo(ctx context.Context, g *goCheck, target string) (cells []gocheck.Cell, err error) {
	if info, err := os.Stat(target); err == nil && !info.IsDir() || isPackage(target) {
		if g.path+g.engine != "" {
			return nil, fmt.Errorf("%s is a file, and --path and --engine are for an image; leave them out", target)
		}
		binary, err := os.Open(target)
		if err != nil {
			return nil, err
		}
		defer binary.Close()
		return gocheck.Check(target, binary, g.env, g.limits)
	}
	err = a.withPool(ctx, false, func(pool *host.Pool) error {
		e, err := pool.Local(ctx, g.engine)
		if err != nil {
			return inconclusive(fmt.Errorf("%s is no file, and to read an image: %w", target, err))
		}
		img, err := e.EnsurePulled(ctx, target, engine.AnyArch)
		if err != nil {
			return fmt.Errorf("%s is no file, and %w", target, err)
		}
		name := cmp.Or(slices.Concat([]string{g.path}, img.Entrypoint, img.Cmd)...)
		if name == "" {
			return fmt.Errorf("%s has no entry point; name the program with --path", target)
		}
		binary, err := os.CreateTemp(pool.Session.Dir, "program")
		if err != nil {
			return inconclusive(err)
		}
		defer binary.Close()
		if err = e.Extract(ctx, img, name, pool.Session.Labels(time.Now()), binary); err == nil {
			cells, err = gocheck.Check(name+" in "+target, binary, slices.Concat(img.Env, g.env), g.limits)
		}
		return err
	})
	return cells, err
}
