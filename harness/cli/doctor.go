package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cgrouplab/cgrouplab/harness/internal/host"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/image"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/session"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/vm"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/report"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/runner"
)

// A diagnosis is the state of one thing that cgrouplab depends on.
type diagnosis struct {
	Name   string `json:"name"`
	OK     bool   `json:"ok"`
	Detail string `json:"detail"`
}

func diagnose(name, detail string, err error) diagnosis {
	if err != nil {
		detail = strings.Join(strings.Fields(err.Error()), " ")
	}
	return diagnosis{name, err == nil, detail}
}

func (a *app) doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Show what this machine can run, and how to get the rest",
		Long: "Show what this machine can run, and how to get the rest. It runs one container\non each engine, and " +
			"exits with 3 if none of them works.",
		Args: cobra.NoArgs,
	}
	format := addFormat(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx := cmd.Context()
		return a.withRunner(ctx, false, func(pool *host.Pool, r *runner.Runner) error {
			var found []diagnosis
			for _, name := range engine.Names {
				detail, err := checkEngine(ctx, r, name)
				found = append(found, diagnose(name, detail, err))
			}
			usable := slices.ContainsFunc(found, func(d diagnosis) bool { return d.OK })
			found = append(found, checkGo(ctx, pool), checkVMs(ctx, pool), checkCache(pool))
			err := show(a, format.Format, found, []string{"What", "State", "Detail"}, func(d diagnosis) []string {
				if d.OK {
					return []string{d.Name, "ok", d.Detail}
				}
				return []string{d.Name, "no", d.Detail}
			})
			if err == nil && !usable {
				return inconclusive(errors.New("no engine works here"))
			}
			return err
		})
	}
	return cmd
}

// checkEngine has an engine run a container, since one that answers may still be unable to.
func checkEngine(ctx context.Context, r *runner.Runner, name string) (string, error) {
	var probe lab.Builder
	probe.SetName("probe")
	probe.SetProgram("catcg")
	probe.SetLimit("memory", "64m")
	probe.AddChecks("memory_max == 64*MiB")
	record, err := runOneCase(ctx, r, "doctor", probe, []host.Spec{{Text: host.Local}}, []string{name})
	if err != nil {
		return "", err
	}
	if record.Verdict != result.Pass {
		return "", errors.New(record.Reason)
	}
	return report.DescribeHost(&record.Host), nil
}

func checkGo(ctx context.Context, pool *host.Pool) diagnosis {
	onPath, err := pool.Builder.Tools.Go(ctx, "")
	var others []string
	for _, g := range pool.Builder.Tools.Installed(ctx) {
		if g.Name != onPath.Name {
			others = append(others, g.Name)
		}
	}
	detail := onPath.Name + " on the PATH"
	if err != nil && image.PrebuiltGo() != "" {
		err = fmt.Errorf("not on the PATH; the workloads are prebuilt with Go %s, so you need it only for a package "+
			"or another version of Go", image.PrebuiltGo())
	}
	slices.Sort(others)
	if others != nil {
		detail += "; also " + strings.Join(slices.Compact(others), ", ")
	}
	return diagnose("go", detail, err)
}

func checkVMs(ctx context.Context, pool *host.Pool) diagnosis {
	spec := vm.Spec{}.WithDefaults()
	version, err := vm.QEMU(ctx, spec)
	if why := vm.WhyEmulated(pool.Cache, spec); why != "" {
		return diagnose("guests", version+"; emulated, because "+why, err)
	}
	return diagnose("guests", version+"; with hardware acceleration, if a VM boots on it", err)
}

func checkCache(pool *host.Pool) diagnosis {
	leftovers, err := session.Stale(pool.Cache)
	if err == nil && len(leftovers) > 0 {
		err = errors.New(render.Plural(len(leftovers), "run") + " left things behind; cgrouplab clean removes them")
	}
	return diagnose("cache", pool.Cache.Dir, err)
}
