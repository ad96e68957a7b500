package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/watch"
	"github.com/cgrouplab/cgrouplab/harness/internal/host"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/report"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/hostcgroups"
)

const (
	minWindow = 100 * time.Millisecond
	maxWindow = 24 * time.Hour
)

// watchFlags are the flags of watch. It shares some with the commands that run cases.
type watchFlags struct {
	runFlags
	window time.Duration
	checks []string
	full   bool
}

func (a *app) watchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "watch [CONTAINER]...",
		Short: "Show what the kernel is doing to containers that are already running",
		Long: `Observe containers that someone else started, and say what their limits do to
them. Without a name, this watches all that are running. It changes nothing in
them. Counters are for the window, and since_start.NAME holds their totals.`,
		Example: "  cgrouplab watch\n  cgrouplab watch web --for 1m --check 'nr_throttled == 0' " +
			"--check 'since_start.oom_kills == 0'",
	}
	formats := append(slices.Clone(report.Formats), render.GitHub)
	f, flags := &watchFlags{runFlags: runFlags{format: addFormat(cmd, formats...)}}, cmd.Flags()
	ignore := addIgnore(cmd)
	addEngines(cmd, &f.engines)
	flags.Lookup("engine").Usage = "look only on docker, or only on podman"
	flags.DurationVar(&f.window, "for", 10*time.Second, "watch for this long")
	flags.StringArrayVar(&f.checks, "check", nil, "an `expression` that has to hold for each container; repeatable")
	flags.BoolVar(&f.strict, "strict", false, "exit with 3 if any check has a caution")
	flags.BoolVar(&f.full, "full", false, "describe each container, however many there are")
	f.addOut(cmd)
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		if f.window < minWindow || f.window > maxWindow {
			return fmt.Errorf("--for is %v; give a duration from %v to 24h", f.window, minWindow)
		}
		engines, enginesErr := parseEngines(f.engines)
		checks, err := watch.ParseChecks(f.checks)
		if err := errors.Join(enginesErr, err); err != nil {
			return err
		}
		ctx := cmd.Context()
		return a.withPool(ctx, false, func(pool *host.Pool) error {
			found, err := pool.UsersEngines(ctx, engines)
			if err != nil {
				return inconclusive(err)
			}
			targets, err := watch.Find(ctx, found, names)
			if errors.As(err, new(watch.UnknownError)) {
				return usageError(err)
			}
			if err == nil {
				err = a.watch(ctx, pool, f, &watch.Watcher{Targets: targets, Checks: checks, Ignored: *ignore})
			}
			return inconclusive(err)
		})
	}
	return cmd
}

func (a *app) watch(ctx context.Context, pool *host.Pool, f *watchFlags, w *watch.Watcher) error {
	log, err := f.openLog(pool)
	if err != nil {
		return usageError(err)
	}
	defer log.Close()
	w.NewReader = func(e *engine.Engine) *hostcgroups.Reader {
		lifetime := f.window + 2*e.Timeout
		return &hostcgroups.Reader{
			Engine: e, Builder: pool.Builder, Lifetime: lifetime, Labels: pool.Session.Labels(time.Now().Add(lifetime)),
		}
	}
	view := &liveView{console: a.console}
	if a.console.live {
		w.Sampled = func(values []metric.Values) { view.draw(w.Targets, values) }
	}
	a.console.printf("watching %s for %v", render.Plural(len(w.Targets), "container"), f.window)
	records, err := w.Run(ctx, f.window)
	view.erase()
	if err != nil {
		return err
	}
	for i, r := range records {
		r.RunID = pool.Session.ID
		r.Source = result.Source{
			File: "--check", Host: host.Auto, Order: i, Args: f.args(w), Cgrouplab: version(),
			Title: "Containers that were already running", Chart: &result.Chart{Type: result.TimeChart},
		}
		if err := log.add(r.Record); err != nil {
			return err
		}
	}
	style := a.style
	style.Full = f.full
	err = watch.Write(a.stdout, f.format.Format, style, records)
	for _, r := range records {
		if r.Verdict != result.Observed {
			a.console.finished(r.Record)
		}
	}
	a.console.printf("\n%s; the records are in %s", log.tally, log.Path())
	return log.exitCode(&f.runFlags, err)
}

// args returns the arguments that would watch the same containers again.
func (f *watchFlags) args(w *watch.Watcher) []string {
	args := []string{"watch", "--for=" + f.window.String()}
	for _, check := range f.checks {
		args = append(args, "--check", check)
	}
	for _, rule := range w.Ignored {
		args = append(args, "--ignore", string(rule))
	}
	for _, t := range w.Targets {
		args = append(args, t.Name)
	}
	return args
}

// A liveView redraws a table in place on a terminal.
type liveView struct {
	console *console
	lines   int
}

func (v *liveView) draw(targets []*watch.Target, values []metric.Values) {
	names := make([]string, len(targets))
	for i, t := range targets {
		names[i] = t.Name
	}
	var table bytes.Buffer
	_ = render.WriteGrid(&table, render.Style{Color: true}, watch.Grid(names, values)) // a buffer cannot fail
	lines := strings.SplitAfter(strings.TrimSuffix(table.String(), "\n"), "\n")
	// The cursor cannot go back up to a line that has scrolled away.
	if f, ok := v.console.out.(*os.File); ok {
		if _, height, err := term.GetSize(int(f.Fd())); err == nil && height > 2 {
			lines = lines[:min(len(lines), height-2)]
		}
	}
	const noWrap, wrap = "\x1b[?7l", "\x1b[?7h"
	v.console.print(v.eraseCodes() + noWrap + strings.TrimSuffix(strings.Join(lines, ""), "\n") + wrap + "\n")
	v.lines = len(lines)
}

func (v *liveView) eraseCodes() string {
	if v.lines == 0 {
		return ""
	}
	return fmt.Sprintf("\x1b[%dA\x1b[J", v.lines)
}

func (v *liveView) erase() { v.console.print(v.eraseCodes()) }
