package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cgrouplab/cgrouplab/harness/internal/backend"
	"github.com/cgrouplab/cgrouplab/harness/internal/host"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/runner"
	"github.com/cgrouplab/cgrouplab/harness/internal/size"
)

// sizeFlags are the flags of size that no other command has.
type sizeFlags struct {
	url, method, body  string
	headers            []string
	rate               int
	duration, warmUp   time.Duration
	headroomText, save string
}

// flagsChosenBySize are the flags of try that size refuses.
var flagsChosenBySize = []string{
	"cpus", "cpu-quota", "cpu-period", "cpu-shares", "memory-swap", "memory-reservation", "cgroup-conf", "go-trace",
}

func (a *app) sizeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "size [flags] PACKAGE|IMAGE|LAB [-- ARGS]",
		Short: "Find the requests and limits that a program needs, and prove them",
		Long: `Find the requests and limits that a program needs.

This measures the program under load, proposes requests and limits, and runs the
proposal. It then searches for the limit at which the program dies. It makes at
most ten runs, all with swap off. If you give a lab file, its steps are the load.`,
		Example: "  cgrouplab size ./cmd/api --url http://app:8080/search --rate 211 --save api.lab.yaml\n  " +
			"cgrouplab size ./my-lab.yaml --case busy",
		Args: targetArgs,
	}
	f, caseOptions, s, flags := addHostFlags(cmd, addFormat(cmd)), addCaseFlags(cmd), &sizeFlags{}, cmd.Flags()
	flags.StringVar(&s.url, "url", "", "send load to this `URL`, such as http://app:8080/")
	flags.IntVar(&s.rate, "rate", 97, "requests in a second")
	flags.DurationVar(&s.duration, "duration", 12*time.Second, "length of the load that is measured")
	flags.DurationVar(&s.warmUp, "warm-up", 3*time.Second, "length of the load that comes before the measured load")
	flags.StringVar(&s.method, "method", "", "HTTP method (default GET)")
	flags.StringArrayVar(&s.headers, "header", nil, "a header of each request: `NAME: VALUE`")
	flags.StringVar(&s.body, "body", "", "body of each request")
	flags.StringVar(&s.headroomText, "headroom", "15%", "what to add to the measured use")
	flags.StringVar(&s.save, "save", "", "write the lab that guards the result to this new `file`")
	for _, name := range flagsChosenBySize {
		flags.Lookup(name).Hidden = true
	}
	flags.Lookup("memory").Usage = "memory limit of the first run (default 2g)"
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		headroom, err := s.parse()
		if err = errors.Join(err, f.parse(cmd)); err != nil {
			return err
		}
		if len(f.hosts) > 1 || len(f.engines) > 1 || f.hosts[0].Kube != (host.Kube{}) {
			return errors.New("size measures in one place; give one --engine, and one --host that is no cluster")
		}
		c, err := s.selectCase(cmd, f, caseOptions, args)
		if err != nil {
			return err
		}
		return a.size(cmd.Context(), f, &size.Search{Case: c, Headroom: headroom}, s.save)
	}
	return cmd
}

func (s *sizeFlags) parse() (headroom float64, err error) {
	percent, err := strconv.ParseFloat(strings.TrimSuffix(s.headroomText, "%"), 64)
	if err != nil || !(percent == 0 || percent >= 1 && percent <= 1000) {
		return 0, fmt.Errorf("--headroom is %q; give 0, or a percentage from 1 to 1000, such as 15%%", s.headroomText)
	}
	if _, err := os.Lstat(s.save); err == nil {
		return 0, fmt.Errorf("--save: %s exists; remove it, or name another file", s.save)
	}
	if _, err := os.Stat(filepath.Dir(s.save)); err != nil {
		return 0, fmt.Errorf("--save: %w", err)
	}
	return percent / 100, nil
}

// selectCase returns the one case that the command line describes.
func (s *sizeFlags) selectCase(
	cmd *cobra.Command, f *runFlags, caseOptions *caseFlags, args []string,
) (*lab.Case, error) {
	builder, words := caseOptions.builder(args[0], args[1:])
	for _, name := range []string{"rate", "duration", "warm-up", "method", "header", "body"} {
		if cmd.Flags().Changed(name) && s.url == "" {
			return nil, fmt.Errorf("--%s describes the load that --url names; give that too or, for a lab, change "+
				"its load step", name)
		}
	}
	for _, name := range flagsChosenBySize {
		if cmd.Flags().Changed(name) {
			return nil, fmt.Errorf("size chooses --%s itself; leave it out", name)
		}
	}
	if slices.ContainsFunc(caseOptions.env, func(variable string) bool {
		return strings.HasPrefix(variable+"=", "GOMEMLIMIT=")
	}) {
		return nil, errors.New("size chooses GOMEMLIMIT itself; leave it out")
	}
	var labs []*lab.Lab
	var err error
	switch ext := strings.ToLower(filepath.Ext(args[0])); {
	case ext != ".yaml" && ext != ".yml" && !slices.Contains(lab.Shipped(), args[0]) ||
		lab.SourceKey(args[0]) == "workload":
		builder.SetName(publicTarget(args[0]))
		builder.SetNoChecks()
		s.addLoad(&builder, cmd.Flags().Changed("timeout"))
		l, draftErr := lab.Build("size", f.options, builder)
		labs, err = []*lab.Lab{l}, draftErr
	case len(words) > 0 || len(args) > 1 || s.url != "":
		err = errors.New("a lab says itself what to run and how to load it; put those flags and arguments in the lab")
	default:
		labs, err = lab.Read(args, f.options)
	}
	if err != nil {
		return nil, err
	}
	cases, err := runner.Select(labs, f.glob)
	if err != nil {
		return nil, err
	}
	cases = slices.DeleteFunc(cases, func(c *lab.Case) bool {
		return !result.Matcher(f.glob)(c.Lab.Name, c.Name, c.ID())
	})
	if len(cases) > 1 {
		return nil, fmt.Errorf("size takes one case, and there are %d; choose with --case, as in --case %q",
			len(cases), cases[0].ID())
	}
	return cases[0], size.Validate(cases[0])
}

func (s *sizeFlags) addLoad(b *lab.Builder, hasTimeout bool) {
	if s.url == "" {
		return
	}
	// The program's own localhost is where the load arrives.
	if u, err := url.Parse(s.url); err == nil && (u.Hostname() == "localhost" || u.Hostname() == "127.0.0.1") {
		s.url = strings.Replace(s.url, u.Hostname(), lab.DefaultContainer, 1)
	}
	options := lab.LoadOptions{URL: s.url, Rate: s.rate, Method: s.method, Body: s.body, Headers: s.headers}
	measured := lab.LoadStep(options, s.duration)
	measured.SetName("busy")
	if s.warmUp == 0 {
		b.SetSteps(measured)
	} else {
		b.SetSteps(lab.LoadStep(options, s.warmUp), measured)
	}
	if !hasTimeout {
		b.SetTimeout(s.warmUp + s.duration + time.Minute)
	}
}

func (a *app) size(ctx context.Context, f *runFlags, search *size.Search, save string) error {
	if _, err := regressionLabText(search.Case.Builder(), search.Case, save); err != nil {
		return err
	}
	var found size.Result
	err := a.withRunner(ctx, false, func(pool *host.Pool, r *runner.Runner) error {
		if err := backend.CompilePackages(ctx, pool.Builder, []*lab.Case{search.Case}); err != nil {
			return err
		}
		log, err := f.openLog(pool)
		if err != nil {
			return err
		}
		defer log.Close()
		r.Source = func(*lab.Lab) result.Source { return result.Source{Cgrouplab: version()} }
		search.RunCase = func(ctx context.Context, c lab.Builder) (*result.Record, error) {
			record, err := runOneCase(ctx, r, "size", c, f.hosts, f.engines)
			if err != nil {
				return nil, err
			}
			a.console.printf("%-16s %s", record.Case,
				cmp.Or(record.Observed[metric.Outcome].String(), string(record.Verdict)))
			return record, log.Append(record)
		}
		found, err = search.Run(ctx)
		a.console.printf("the records are in %s\n", log.Path())
		if _, failed := errors.AsType[size.FailureError](err); failed {
			return exitError{exitFailed, err}
		}
		return inconclusive(err)
	})
	if err != nil {
		return err
	}
	return a.showSize(f.format.Format, search, found, save)
}
