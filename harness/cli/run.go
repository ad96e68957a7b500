package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cgrouplab/cgrouplab/harness/internal/host"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/redact"
	"github.com/cgrouplab/cgrouplab/harness/internal/report"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/backend"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/runner"
)

func (a *app) runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [LAB | FILE | DIR]...",
		Short: "Run labs and print their tables",
		Long: `Run labs, print their tables and store their records.

Name a shipped lab, such as oom, or give the path of a lab file or a directory.
A path must have a slash or an extension. Without arguments, this runs every
shipped lab that needs no cluster and pulls no image.`,
		Example:           "  cgrouplab run oom --engine docker,podman\n  cgrouplab run ./my-lab.yaml --repeat 10",
		ValidArgsFunction: cobra.FixedCompletions(lab.Shipped(), cobra.ShellCompDirectiveDefault),
	}
	f, style := addRunFlags(cmd), a.style
	addFull(cmd, &style.Full)
	env := addEnvFlags(cmd.Flags(), "give a value to a variable that a lab declares")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := f.parse(cmd); err != nil {
			return err
		}
		bare := len(args) == 0
		if bare {
			args = lab.Shipped()
		}
		labs, err := env.readLabs(args, f.options)
		if err != nil {
			return err
		}
		if bare {
			labs = slices.DeleteFunc(labs, func(l *lab.Lab) bool { return !l.NeedsNoClusterOrPull() })
		}
		return a.runLabs(cmd.Context(), f, labs, report.NewWriter(a.stdout, f.format.Format, style),
			func(l *lab.Lab) []string {
				name := l.Name
				if !l.Shipped {
					name = "./" + publicPath(l.File)
				}
				words := append([]string{"run", name}, f.repeatArgs()...)
				for _, variable := range l.Variables() {
					words = append(words, "-e", variable)
				}
				return words
			})
	}
	return cmd
}

// publicPath returns a path as a record may hold it: from the working directory,
// or else only its last name.
func publicPath(path string) string {
	wd, _ := os.Getwd()
	abs, _ := filepath.Abs(path)
	if rel, err := filepath.Rel(wd, abs); err == nil && filepath.IsLocal(rel) && wd != "/" {
		return rel
	}
	return filepath.Base(path)
}

// A recordWriter takes records as they are made.
type recordWriter interface {
	Write(*result.Record) error
	Close() error
}

// runLabs runs labs, stores their records and writes them to out. Args returns
// the arguments that would run a lab again.
func (a *app) runLabs(
	ctx context.Context, f *runFlags, labs []*lab.Lab, out recordWriter, args func(*lab.Lab) []string,
) error {
	cases, err := runner.Select(labs, f.glob)
	if err != nil {
		return err
	}
	cases = f.shard.Of(cases)
	if len(cases) == 0 {
		a.console.printf("there are fewer cases than shards, and shard %s has none", f.shardText)
		return nil
	}
	a.noteFlagsWithoutEffect(f, cases)
	for _, h := range f.hosts {
		i := slices.IndexFunc(cases, func(c *lab.Case) bool { return c.Cluster != nil })
		if i >= 0 && h.Kube != (host.Kube{}) {
			return fmt.Errorf("%s may cause node pressure, or drain or change a node, so it is refused on %s; it "+
				"runs on a cluster of its own with --host auto", cases[i].ID(), h.Text)
		}
	}
	return a.withRunner(ctx, f.keep && !f.dryRun, func(pool *host.Pool, caseRunner *runner.Runner) error {
		if !f.dryRun {
			if err := backend.CompilePackages(ctx, pool.Builder, cases); err != nil {
				return err
			}
		}
		maskers := map[string]*redact.Masker{}
		for _, l := range labs {
			maskers[l.Name] = a.newMasker(l, pool.Cache)
		}
		caseRunner.Parallel = f.jobs
		caseRunner.Started = func(job runner.Job) { a.console.started(job.Case.Lab.Name + "/" + job.Case.Name) }
		jobs, err := caseRunner.Plan(ctx, cases, f.hosts, f.engines)
		if err != nil {
			return inconclusive(err)
		}
		if f.dryRun {
			return a.showPlan(f.format.Format, jobs, maskers)
		}
		log, err := f.openLog(pool)
		if err != nil {
			return err
		}
		start := time.Now()
		caseRunner.Source = func(l *lab.Lab) result.Source {
			return result.Source{File: publicPath(l.File), Args: args(l), Go: f.goTexts, Cgrouplab: version()}
		}
		caseRunner.Emit = func(r *result.Record) error {
			r = redact.Copy(maskers[r.Lab], r)
			if err := log.add(r); err != nil {
				return err
			}
			a.console.finished(r)
			return out.Write(r)
		}
		stop := a.console.track(runner.CountRuns(jobs))
		err = caseRunner.Run(ctx, jobs)
		stop()
		err = errors.Join(err, out.Close(), log.Close())
		counts := cmp.Or(log.tally.String(), "nothing ran")
		if log.cautions > 0 {
			counts += ", with " + render.Plural(log.cautions, "caution") + ","
		}
		a.console.printf("\n%s in %v; the records are in %s", counts, time.Since(start).Round(100*time.Millisecond),
			log.Path())
		return log.exitCode(f, err)
	})
}

// noteFlagsWithoutEffect says if --go or --engine applies to none of the cases. That is no error, because one command
// line may serve many labs.
func (a *app) noteFlagsWithoutEffect(f *runFlags, cases []*lab.Case) {
	takesGo := func(c *lab.Case) bool { return slices.Contains(f.options.Go, lab.GoVersion(c.Params["go"])) }
	if f.options.Go != nil && !slices.ContainsFunc(cases, takesGo) {
		a.console.printf("--go has no effect, because each case runs an image or sets its own go")
	}
	usesEngine := slices.ContainsFunc(cases, func(c *lab.Case) bool { return c.Cluster == nil }) &&
		slices.ContainsFunc(f.hosts, func(h host.Spec) bool { return h.Kube == host.Kube{} })
	if f.engines != nil && !usesEngine {
		a.console.printf("--engine has no effect, because each case runs on a cluster")
	}
}

// exitCode returns the exit of a run, which err may have cut short.
func (l *runLog) exitCode(f *runFlags, err error) error {
	switch tally, cautions := l.tally, l.cautions; {
	case tally[result.Fail] > 0:
		return exitError{exitFailed, err}
	case err != nil || tally[result.Error] > 0:
		return exitError{exitInconclusive, err}
	case tally.Ran() == 0:
		return exitError{exitInconclusive, errors.New("every case was skipped, so nothing was shown")}
	case f.strict && cautions > 0:
		return exitError{exitInconclusive, fmt.Errorf("%s under --strict", render.Plural(cautions, "caution"))}
	case f.failOnSkip && tally[result.Skip] > 0:
		return exitError{exitInconclusive, fmt.Errorf("%d skipped under --fail-on-skip", tally[result.Skip])}
	}
	return nil
}

func (a *app) showPlan(format render.Format, jobs []runner.Job, maskers map[string]*redact.Masker) error {
	type planned struct {
		Lab    string            `json:"lab"`
		Case   string            `json:"case"`
		Params map[string]string `json:"params"`
		Host   string            `json:"host"`
		Node   string            `json:"node,omitempty"`
		Engine string            `json:"engine"`
		Repeat int               `json:"repeats"`
		Alone  bool              `json:"alone"`
		Skip   string            `json:"skip,omitempty"`
		Error  string            `json:"error,omitempty"`
		id     string
	}
	var plan []planned
	for _, job := range jobs {
		c, masker := job.Case, maskers[job.Case.Lab.Name]
		if mistake := c.Mistake(); mistake != nil {
			job.EngineError = masker.Text(mistake.Error())
		}
		params := redact.Copy(masker, c.Params)
		id := report.ID(&result.Record{Lab: c.Lab.Name, Case: c.Name, Params: params,
			Source: result.Source{Axes: c.Axes}})
		plan = append(plan, planned{
			c.Lab.Name, c.Name, params, job.Target.Host(), job.Target.Node, job.Target.Engine, c.Repeat,
			c.Needs.Alone, job.SkipReason, job.EngineError, id,
		})
	}
	err := show(a, format, plan, []string{"Case", "Host", "Engine", "Plan"}, func(p planned) []string {
		what := render.Plural(p.Repeat, "run")
		if p.Alone {
			what += ", alone"
		}
		if p.Skip != "" {
			what = "skip: " + p.Skip
		}
		if p.Error != "" {
			what = "error: " + p.Error
		}
		return []string{p.id, strings.TrimSpace(p.Host + " " + p.Node), p.Engine, what}
	})
	if err == nil && slices.ContainsFunc(plan, func(p planned) bool { return p.Error != "" }) {
		return exitError{code: exitInconclusive}
	}
	return err
}
