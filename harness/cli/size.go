package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/finding"
	"github.com/cgrouplab/cgrouplab/harness/internal/advice/size"
	"github.com/cgrouplab/cgrouplab/harness/internal/host"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/redact"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/backend"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/runner"
)

// maxProofs is the most runs that --prove may ask for.
const maxProofs = 100

// sizeFlags are the flags of size that no other command has.
type sizeFlags struct {
	load               loadFlags
	goals              []string
	proofs             int
	only               string
	service, container string
	headroomText, save string
	readyWithin        time.Duration
	verify, write      bool
	ignored            *finding.Ignored
}

// flagsChosenBySize are the flags of try that size refuses.
var flagsChosenBySize = []string{
	"cpu-quota", "cpu-period", "cpu-shares", "memory-swap", "memory-reservation", "cgroup-conf", "go-trace",
}

func (a *app) sizeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "size [flags] PACKAGE|IMAGE|LAB|FILE#CONTAINER [-- ARGS]",
		Short: "Find the requests and limits that a program needs, and prove them",
		Long: `Find the requests and limits that a program needs.

This searches for the lowest memory limit at which the program meets its goal,
adds headroom, and proves the proposal in fresh runs. By default the goal is no
errors, no kill, and no clear slowdown. With --goal, it also searches for the
lowest CPU limit. Swap is off in all runs. FILE is a Kubernetes manifest or a
Compose file. If you give a lab file, its steps are the load.`,
		Example: "  cgrouplab size ./cmd/api --url http://app:8080/search --rate 211 --goal 'p99_ms < 25'\n" +
			"  cgrouplab size redis:7 --load-command 'redis-benchmark -q -t set,get'\n" +
			"  cgrouplab size compose.yaml#api --requests requests.txt --write --save api.lab.yaml\n" +
			"  cgrouplab size deploy.yaml#api --url http://api:8080/ --verify\n" +
			"  cgrouplab size ./my-lab.yaml --case busy",
		Args: targetArgs,
	}
	f, caseOptions := addHostFlags(cmd, addFormat(cmd, finding.Formats...)), addCaseFlags(cmd)
	s, flags := &sizeFlags{ignored: addIgnore(cmd)}, cmd.Flags()
	s.load.add(flags)
	flags.StringArrayVar(&s.goals, "goal", nil, "a `check` that has to hold, such as 'p99_ms < 25'; may be repeated")
	flags.IntVar(&s.proofs, "prove", 5, "`number` of runs in a row that the proposal has to pass")
	flags.StringVar(&s.only, "only", "", "give `memory` to skip the runs under a CPU limit")
	flags.StringVar(&s.service, "service", "", "`name` of the service of a Compose file to size")
	flags.StringVar(&s.container, "container", "", "`name` of the container of a lab to size")
	flags.StringVar(&s.headroomText, "headroom", "15%", "what to add to the lowest limit that meets the goal")
	flags.StringVar(&s.save, "save", "", "write the lab that guards the result to this new `file`")
	flags.DurationVar(&s.readyWithin, "ready-within", 0, "how soon it has to be ready (default what its probes allow)")
	flags.BoolVar(&s.verify, "verify", false, "search for nothing, and test the limits in the file or in the flags")
	flags.BoolVar(&s.write, "write", false, "put the proposal into the manifest or the Compose file")
	for _, name := range flagsChosenBySize {
		flags.Lookup(name).Hidden = true
	}
	flags.Lookup("memory").Usage = "memory limit of the first run (default 2g) or, with --verify, the one to test"
	flags.Lookup("cpus").Usage = "with --verify, the CPU limit to test"
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		search, err := s.parse(cmd)
		if err = errors.Join(err, f.parse(cmd)); err != nil {
			return err
		}
		if len(f.hosts) > 1 || len(f.engines) > 1 || f.hosts[0].Kube != (host.Kube{}) {
			return errors.New("size measures in one place; give one --engine, and one --host that is no cluster")
		}
		target, err := s.readTarget(cmd, f, caseOptions, args)
		if err != nil {
			return err
		}
		if err := s.aim(search, target); err != nil {
			return err
		}
		return a.size(cmd.Context(), f, search, target, s)
	}
	return cmd
}

// aim completes a search with its target, and returns why it cannot start or could not be written.
func (s *sizeFlags) aim(search *size.Search, target sizeTarget) error {
	search.Case, search.Container, search.UnreadVariables = target.spec, target.container, target.unreadVariables
	search.ReadyWithin = cmp.Or(s.readyWithin, target.readyWithin)
	if target.place != nil {
		search.Present = new(target.place.Present)
	}
	switch err := search.Validate(); {
	case err != nil || !s.write:
		return err
	case target.place == nil:
		return errors.New("--write needs a file to write to; give a manifest or a Compose file, as FILE#CONTAINER")
	}
	return target.place.Check()
}

// requireBuilt returns an error for an image that Compose has yet to build. It is never pulled, as a registry's image
// of that name would be a stranger's.
func requireBuilt(ctx context.Context, pool *host.Pool, f *runFlags, target sizeTarget) error {
	for _, image := range slices.Sorted(maps.Keys(target.built)) {
		e, err := pool.Local(ctx, strings.Join(f.engines, ""))
		if err != nil {
			return inconclusive(err)
		}
		if _, err := e.Image(ctx, image); err != nil {
			return fmt.Errorf("%s: the service %s has not been built; run %s", target.place.File, target.built[image],
				shellescape.QuoteCommand([]string{e.Name(), "compose", "-f", target.place.File, "build",
					target.built[image]}))
		}
	}
	return nil
}

// parse returns the search that the flags describe, but for its case.
func (s *sizeFlags) parse(cmd *cobra.Command) (*size.Search, error) {
	headroom, err := parsePercent("headroom", s.headroomText)
	switch {
	case err != nil:
		return nil, err
	case s.proofs < 1 || s.proofs > maxProofs:
		return nil, fmt.Errorf("--prove is %d; give a number of runs from 1 to %d", s.proofs, maxProofs)
	case s.verify && s.write:
		return nil, errors.New("--verify proposes nothing to write; leave out one of --verify and --write")
	case cmd.Flags().Changed("cpus") && !s.verify:
		return nil, errors.New("size chooses --cpus itself; leave it out, or add --verify to test it")
	case s.readyWithin < 0:
		return nil, fmt.Errorf("--ready-within is %v; give a time such as 10s", s.readyWithin)
	case cmd.Flags().Changed("only") && s.only != "memory":
		return nil, fmt.Errorf("--only is %q; give --only memory, or leave it out", s.only)
	}
	for _, name := range flagsChosenBySize {
		if cmd.Flags().Changed(name) {
			return nil, fmt.Errorf("size chooses --%s itself; leave it out", name)
		}
	}
	if _, err := os.Lstat(s.save); err == nil {
		return nil, fmt.Errorf("--save: %s exists; remove it, or name another file", s.save)
	}
	if _, err := os.Stat(filepath.Dir(s.save)); err != nil {
		return nil, fmt.Errorf("--save: %w", err)
	}
	search := &size.Search{Goals: s.goals, Headroom: headroom, Proofs: s.proofs, OnlyMemory: s.only != "",
		Verify: s.verify}
	return search, s.load.validate(cmd.Flags())
}

func (a *app) size(ctx context.Context, f *runFlags, search *size.Search, target sizeTarget, s *sizeFlags) error {
	if _, _, err := size.GuardText([]lab.Builder{search.Case.Builder()}, nil, search.Case, s.save); err != nil {
		return err
	}
	for _, text := range target.leftOut {
		a.console.printf("left out: %s", text)
	}
	out := size.Report{LeftOut: target.leftOut}
	var searchErr, writeErr error
	err := a.withRunner(ctx, false, func(pool *host.Pool, r *runner.Runner) error {
		if err := requireBuilt(ctx, pool, f, target); err != nil {
			return err
		}
		if err := backend.CompilePackages(ctx, pool.Builder, []*lab.Case{search.Case}); err != nil {
			return err
		}
		log, err := f.openLog(pool)
		if err != nil {
			return err
		}
		defer log.Close()
		r.Source = func(*lab.Lab) result.Source { return result.Source{Cgrouplab: version()} }
		search.RunCase = func(ctx context.Context, c lab.Builder, short size.Shortcuts) (*result.Record, error) {
			r.IsEnough, r.EarlyEnd = short.IsEnough, short.EarlyEnd
			return runOneCase(ctx, r, "size", c, f.hosts, f.engines)
		}
		search.Lengthened = func(from, to time.Duration) {
			a.console.printf("%.0f s of load have not ruled out growth, so it goes on to %.0f s", from.Seconds(),
				to.Seconds())
		}
		masker := a.newMasker(search.Case.Lab, pool.Cache)
		search.Finished = func(record *result.Record, left time.Duration) error {
			a.console.printf("%s", progressLine(record, left))
			return log.Append(redact.Copy(masker, record))
		}
		found, err := search.Run(ctx)
		out.Result, searchErr = redact.Copy(masker, found), masker.Error(err)
		// After an error, as when the CPU limit could not be tested, only a part of the proposal is proven.
		if s.write && err == nil && found.HeapIsUnproven {
			writeErr = errors.New(
				"--write: the limit is not proven for a heap that has filled, so nothing was written; " +
					"take the heap flag out of the command, the start script or its variable, and run this again")
		} else if s.write && err == nil {
			out.Diff, writeErr = target.place.Write(found.Proposal.Resources)
			out.Diff = redact.Copy(masker, out.Diff)
		}
		out.Records = log.Path()
		a.console.printf("the records are in %s", log.Path())
		return inconclusive(ctx.Err())
	})
	if err != nil {
		return err
	}
	isFailure := errors.As(searchErr, new(size.FailureError))
	switch {
	case out.Proposal != nil && target.place != nil && target.place.Service != "":
		out.ComposeKeys = out.Proposal.ComposeKeys()
	case out.Proposal != nil:
	case s.verify && isFailure:
		searchErr = fmt.Errorf("the limits do not hold: %w", searchErr)
	case s.verify:
		searchErr = fmt.Errorf("could not tell whether the limits hold: %w", searchErr)
	default:
		searchErr = fmt.Errorf("no proposal: %w", searchErr)
	}
	if writeErr != nil {
		out.Diff, searchErr = "", writeErr
	}
	if len(out.Curve) > 0 {
		out.Findings = s.ignored.Filter(out.NotChecked())
		if err := a.showSize(f.format.Format, search, out, s.save); err != nil {
			return inconclusive(errors.Join(err, searchErr))
		}
	}
	if isFailure {
		return exitError{exitFailed, searchErr}
	}
	return inconclusive(searchErr)
}

func progressLine(r *result.Record, left time.Duration) string {
	state := string(r.Verdict)
	if p := r.Point; p != nil {
		state = cmp.Or(string(p.Failure), "met")
		if p.Busy {
			state += ", host busy"
		}
	}
	line := fmt.Sprintf("%-34s %-24s", r.Case, state)
	if left >= time.Second {
		line += fmt.Sprintf(" about %v left", left.Round(time.Second))
	}
	return strings.TrimSpace(line)
}

func (a *app) showSize(format render.Format, search *size.Search, out size.Report, save string) error {
	var err error
	if p := out.Proposal; p != nil {
		out.Resources, out.Flags = p.PodKeys(), p.Flags()
		var variables []string
		out.Lab, variables, err = size.GuardText(out.Guard, out.GuardColumns, search.Case, save)
		if err == nil && save != "" {
			err = os.WriteFile(save, []byte(out.Lab), 0o666)
		}
		if len(variables) > 0 {
			a.console.printf("the lab holds no value for %s; to run it, give each with -e or --env-file",
				render.List(variables))
		}
	}
	if format == render.JSON {
		return errors.Join(err, show(a, format, []size.Report{out}, nil, nil))
	}

	return errors.Join(err, out.Write(a.stdout, format, a.style, search.Headroom, save))
}
