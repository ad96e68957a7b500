// Package cli is cgrouplab's command line.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"sync/atomic"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/cgrouplab/cgrouplab/harness/internal/cache"
	"github.com/cgrouplab/cgrouplab/harness/internal/host"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/image"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/session"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/toolchain"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
)

// The exit codes. A signal gives 128 plus its number.
const (
	exitOK           = 0
	exitFailed       = 1
	exitUsage        = 2
	exitInconclusive = 3
)

// An exitError is an error with its exit code. Any other error is one of usage.
type exitError struct {
	code int
	err  error // nil if all has been said
}

func (e exitError) Error() string { return fmt.Sprint(e.err) }

// inconclusive marks an error that came after the input was accepted.
func inconclusive(err error) error {
	if _, coded := errors.AsType[exitError](err); err == nil || coded {
		return err
	}
	return exitError{exitInconclusive, err}
}

// usageError marks an error as the input's fault, even where it is found late.
func usageError(err error) error { return exitError{exitUsage, err} }

// An app is what every command works with.
type app struct {
	stdin   io.Reader
	stdout  io.Writer
	style   render.Style
	console *console
	log     *slog.Logger
	verbose bool
	// expectsInterrupt is set by a command that runs until it is interrupted, and then has its own exit code.
	expectsInterrupt bool
}

// Main runs the command that args name, and returns its exit code.
func Main(args []string, stdin io.Reader, stdout, stderr io.Writer) (code int) {
	a := &app{
		stdin:   stdin,
		stdout:  stdout,
		style:   render.Style{Color: interactive(stdout)},
		console: newConsole(stderr),
	}
	a.log = newLogger(a.console, &a.verbose)
	ctx, interrupted := a.handleSignals()
	defer func() {
		// Go would exit with 2, which promises that nothing was started.
		if p := recover(); p != nil {
			a.console.printf("cgrouplab: panic: %v\n%s", p, debug.Stack())
			code = exitInconclusive
		}
		if sig := interrupted(); sig != 0 && !a.expectsInterrupt {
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
	coded, ok := errors.AsType[exitError](err)
	if !ok {
		coded = exitError{exitUsage, err}
	}
	if coded.err != nil && (ctx.Err() == nil || a.expectsInterrupt) {
		a.console.printf("cgrouplab: %v", coded.err)
	}
	return coded.code
}

// handleSignals returns a context that ends at the first signal; a second one ends the
// process. The function stops trapping, and returns the signal if there was one.
func (a *app) handleSignals() (context.Context, func() syscall.Signal) {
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
			a.console.printf("%v: cleaning up", sig)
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
		Long: `cgrouplab answers questions about container resource limits by experiment. It runs
small workloads under real container engines, records what the kernel did, and
checks that against what you expect. A lab is a YAML file with one such question.

The exit code is 0 if every case passed, 1 if a check failed, 2 if the command
line or the input was wrong, and 3 if cgrouplab could not tell.`,
		Example: "  cgrouplab list\n  cgrouplab run oom\n  cgrouplab show oom > my-lab.yaml\n" +
			"  cgrouplab try --memory 64m --memory-swap 64m memhog",
		Version:           version(),
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return checkRepeatedFlags(cmd) },
	}
	root.PersistentFlags().BoolVar(&a.verbose, "verbose", false, "print a debug log to standard error")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	stdout := destination{out: a.stdout, style: a.style, locate: filepath.Clean}
	addGroup(root, "Run an experiment", a.runCommand(), a.tryCommand(), a.listCommand(), a.showCommand(),
		a.lintCommand(), a.schemaCommand())
	addGroup(root, "Check your own manifest, image or container", a.whyCommand(), a.watchCommand(),
		a.explainCommand(), a.checkImageCommand(), a.checkGoCommand(), a.sizeCommand(), a.rulesCommand())
	addGroup(root, "Publish and compare results", a.reportCommand(stdout), a.diffCommand(stdout), a.docCommand())
	addGroup(root, "Look after this machine", a.doctorCommand(), a.cleanCommand(), a.imagesCommand(), a.vmCommand())
	root.AddCommand(a.versionCommand(), tunnelCommand())
	trackRepeatedFlags(root)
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
	c, err := cache.Open(a.log)
	return &image.Builder{Cache: c, Tools: &toolchain.Finder{Cache: c}}, err
}

// withPool runs work in a session, and then removes whatever it left.
func (a *app) withPool(ctx context.Context, keep bool, work func(*host.Pool) error) error {
	builder, err := a.builder()
	if err != nil {
		return err
	}
	sess, err := session.Begin(builder.Cache)
	if err != nil {
		return inconclusive(err)
	}
	pool := &host.Pool{Cache: builder.Cache, Session: sess, Builder: builder, Keep: keep}
	defer func() {
		if err := pool.Close(ctx); err != nil {
			a.console.printf("some things could not be removed, so run cgrouplab clean: %v", err)
		}
	}()
	return work(pool)
}
