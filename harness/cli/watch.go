package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/lookup"
	"github.com/cgrouplab/cgrouplab/harness/internal/advice/watch"
	"github.com/cgrouplab/cgrouplab/harness/internal/host"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/report"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/hostcgroups"
)

const minWindow = 100 * time.Millisecond

// watchFlags are the flags of watch. It shares some with the commands that run cases.
type watchFlags struct {
	runFlags
	place  *placeFlags
	window time.Duration
	checks []string
	full   bool
	// names are the arguments.
	names []string
}

func (a *app) watchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "watch [CONTAINER | COMPOSE-FILE | PROJECT | SERVICE | KIND/NAME]...",
		Short: "Show what the kernel is doing to containers and pods that are already running",
		Long: `Observe containers or pods that someone else started, and say what their limits
do to them. Without a name, this watches all that are running on your engines or,
with -n, in a namespace. It changes nothing in them. Counters are for the window,
and since_start.NAME holds their totals.`,
		Example: "  cgrouplab watch\n  cgrouplab watch compose.yaml --for 0\n" +
			"  cgrouplab watch deploy/api -n prod --for 5m\n" +
			"  cgrouplab watch web --for 1m --check 'nr_throttled == 0' --check 'since_start.oom_kills == 0'",
	}
	formats := append(slices.Clone(report.Formats), render.GitHub)
	f, flags := &watchFlags{runFlags: runFlags{format: addFormat(cmd, formats...)}}, cmd.Flags()
	ignore := addIgnore(cmd)
	f.place = addPlaceFlags(cmd)
	flags.DurationVar(&f.window, "for", 10*time.Second, "watch for this long, or with 0 until Ctrl-C")
	flags.StringArrayVar(&f.checks, "check", nil, "an `expression` that has to hold for each container; repeatable")
	flags.BoolVar(&f.strict, "strict", false, "exit with 3 if any check has a caution")
	flags.BoolVar(&f.full, "full", false, "describe each container, however many there are")
	f.addOut(cmd)
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		if f.window != 0 && f.window < minWindow || f.window > watch.MaxWindow {
			return fmt.Errorf("--for is %v; give a duration from %v to 24h, or 0 to watch until Ctrl-C", f.window,
				minWindow)
		}
		scope, refs, placeErr := f.place.openCluster(names)
		checks, err := watch.ParseChecks(f.checks)
		if err := errors.Join(placeErr, err); err != nil {
			return err
		}
		ctx, w := cmd.Context(), &watch.Watcher{Checks: checks, Ignored: *ignore}
		f.names = names
		return a.withPool(ctx, false, func(pool *host.Pool) error {
			if scope != nil {
				w.Sources = make([]watch.Source, 1)
				w.Sources[0], err = watch.OnCluster(ctx, scope, refs)
			} else {
				w.Sources, err = f.engineSources(ctx, pool)
			}
			if err != nil {
				return lookupError(err)
			}
			return inconclusive(a.watch(ctx, pool, f, w))
		})
	}
	return cmd
}

func (f *watchFlags) engineSources(ctx context.Context, pool *host.Pool) ([]watch.Source, error) {
	engines, err := pool.UsersEngines(ctx, f.place.engines)
	if err != nil {
		return nil, err
	}
	var selection lookup.Selection
	if len(f.names) > 0 {
		selection, err = lookup.Named(ctx, engines, f.names...)
	} else {
		selection.Containers, err = lookup.All(ctx, engines, false)
	}
	if err == nil && selection.Containers == nil {
		err = errors.New("no container is running; cgrouplab why says what ended those that have")
	}
	return watch.OnEngines(selection, func(e *engine.Engine) *hostcgroups.Reader {
		lifetime := cmp.Or(f.window, watch.MaxWindow) + 2*e.Timeout
		return &hostcgroups.Reader{
			Engine: e, Builder: pool.Builder, Lifetime: lifetime, Labels: pool.Session.Labels(time.Now().Add(lifetime)),
		}
	}), err
}

func (a *app) watch(ctx context.Context, pool *host.Pool, f *watchFlags, w *watch.Watcher) error {
	log, err := f.openLog(pool)
	if err != nil {
		return usageError(err)
	}
	defer log.Close()
	view := &liveView{console: a.console}
	if a.console.live {
		w.Sampled = view.draw
	}
	length := fmt.Sprint("for ", f.window)
	if a.expectsInterrupt = f.window == 0; a.expectsInterrupt {
		length = "until Ctrl-C"
	} else if f.place.isCluster {
		length += ", and until the kubelet's next refresh after that"
	}
	w.Began = func() { a.console.printf("watching %s %s", render.Plural(len(w.Targets()), "container"), length) }
	records, err := w.Run(ctx, f.window)
	view.erase()
	if err != nil {
		return err
	}
	for i, r := range records {
		r.RunID = pool.Session.ID
		r.Source = result.Source{
			File: "--check", Host: host.Auto, Order: i, Args: f.args(w), Cgrouplab: version(),
			Title: "Containers that were already running",
			Chart: &result.Chart{Type: result.TimeChart, OwnScales: true},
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
	if f.place.Namespace != "" {
		args = append(args, "--namespace", f.place.Namespace)
	}
	if f.place.AllNamespaces {
		args = append(args, "--all-namespaces")
	}
	if f.place.Context != "" {
		args = append(args, "--context", f.place.Context)
	}
	return append(args, f.names...)
}

// A liveView redraws a table in place on a terminal.
type liveView struct {
	console *console
	lines   int
}

func (v *liveView) draw(rows [][]string) {
	var table bytes.Buffer
	_ = render.WriteGrid(&table, render.Style{Color: true}, rows) // a buffer cannot fail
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
