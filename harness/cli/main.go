// Package cli is cgrouplab's command line.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"sync/atomic"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/cgrouplab/cgrouplab/harness/internal/cache"
	"github.com/cgrouplab/cgrouplab/harness/internal/host"
	"github.com/cgrouplab/cgrouplab/harness/internal/image"
	"github.com/cgrouplab/cgrouplab/harness/internal/report"
	"github.com/cgrouplab/cgrouplab/harness/internal/toolchain"
)

// The exit codes. A signal gives 128 plus its number.
const (
	exitOK      = 0
	exitFailed  = 1
	exitUsage   = 2
	exitUnknown = 3
)

// An exit is an error with its exit code. Any other error is one of usage.
type exit struct {
	code int
	err  error // nil if all has been said
}

func (e exit) Error() string { return fmt.Sprint(e.err) }

// unknown marks an error that came after the input was accepted.
func unknown(err error) error {
	if _, coded := errors.AsType[exit](err); err == nil || coded {
		return err
	}
	return exit{exitUnknown, err}
}

// An app is what every command works with.
type app struct {
	stdin   io.Reader
	stdout  io.Writer
	style   report.Style
	console *console
}

// Main runs the command that args name, and returns its exit code.
func Main(args []string, stdin io.Reader, stdout, stderr io.Writer) (code int) {
	a := &app{stdin: stdin, stdout: stdout, style: report.Style{Colour: interactive(stdout)}, console: newConsole(stderr)}
	ctx, interrupted := a.trap()
	defer func() {
		// Go would exit with 2, which promises that nothing was started.
		if p := recover(); p != nil {
			a.console.say("cgrouplab: panic: %v\n%s", p, debug.Stack())
			code = exitUnknown
		}
		if sig := interrupted(); sig != 0 {
			code = 128 + int(sig)
		}
	}()

	root := a.root()
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	err := root.ExecuteContext(ctx)
	if err == nil {
		return exitOK
	}
	coded, ok := errors.AsType[exit](err)
	if !ok {
		coded = exit{exitUsage, err}
	}
	if coded.err != nil && ctx.Err() == nil {
		a.console.say("cgrouplab: %v", coded.err)
	}
	return coded.code
}

// trap returns a context that ends at the first signal; a second one ends the
// process. The function stops trapping, and returns the signal if there was one.
func (a *app) trap() (context.Context, func() syscall.Signal) {
	ctx, cancel := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	// With SIGPIPE trapped, a closed pipe is an error that leaves time to clean up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	var got atomic.Int32
	go func() {
		select {
		case sig := <-signals:
			number, _ := sig.(syscall.Signal)
			got.Store(int32(number))
			cancel()
			a.console.say("%v: cleaning up", sig)
		case <-ctx.Done():
		}
		signal.Stop(signals)
	}()
	return ctx, func() syscall.Signal {
		cancel()
		return syscall.Signal(got.Load())
	}
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "cgrouplab",
		Short: "Settle questions about container resource limits by experiment",
		Long: `cgrouplab runs small workloads under real container engines, records what the
kernel did, and checks that against what a lab expects.

Exit codes: 0 passed, 1 a check failed, 2 bad usage or input, 3 could not tell.`,
		Example:       "  cgrouplab run oom\n  cgrouplab try --memory 64m --memory-swap 64m memhog",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	root.AddCommand(
		a.runCommand(), a.tryCommand(), a.sizeCommand(), a.checkGoCommand(), a.explainCommand(),
		a.listCommand(), a.lintCommand(),
		a.reportCommand(a.stdout, a.style, report.Formats, filepath.Clean), a.diffCommand(), a.docCommand(), a.schemaCommand(),
		a.doctorCommand(), a.cleanCommand(), a.imagesCommand(), a.vmCommand(), a.versionCommand(), holdCommand(),
	)
	return root
}

// group returns a command that only holds others, and refuses any other word.
func group(use, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		return fmt.Errorf("%s needs a subcommand; see %s --help", use, cmd.CommandPath())
	}}
	cmd.AddCommand(commands...)
	return cmd
}

func (a *app) builder() (*image.Builder, error) {
	c, err := cache.Open(a.console.say)
	return &image.Builder{Cache: c, Tools: &toolchain.Finder{Cache: c}}, err
}

// withPool runs work in a session, and then removes whatever it left.
func (a *app) withPool(ctx context.Context, keep bool, work func(*host.Pool) error) error {
	builder, err := a.builder()
	if err != nil {
		return err
	}
	session, err := builder.Cache.Begin()
	if err != nil {
		return unknown(err)
	}
	pool := &host.Pool{Cache: builder.Cache, Session: session, Builder: builder, Keep: keep}
	defer func() {
		if err := pool.Close(ctx); err != nil {
			a.console.say("some things could not be removed, so run cgrouplab clean: %v", err)
		}
	}()
	return work(pool)
}
