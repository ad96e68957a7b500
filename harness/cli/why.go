package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/lookup"
	"github.com/cgrouplab/cgrouplab/harness/internal/advice/why"
	"github.com/cgrouplab/cgrouplab/harness/internal/host"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab/composecase"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
)

func (a *app) whyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "why [CONTAINER | KIND/NAME | FILE | -]...",
		Short: "Say who killed a container or a pod, or what keeps it from starting",
		Long: `Say who ended a container or a pod, when, and at what limit, and what to do next.
This only reads. Without a name, it lists all that died on your engines or, with
-n, in a namespace. A file holds what kubectl get or docker inspect printed.

The exit code is 0 for an answer, 2 for an unknown name, and 3 if the evidence
leaves several causes.`,
		Example: "  cgrouplab why web\n  cgrouplab why deploy/api -n prod\n  cgrouplab why -n prod\n" +
			"  kubectl get pods,nodes,events -o yaml | cgrouplab why -",
	}
	format, place, flags := addFormat(cmd), addPlaceFlags(cmd), cmd.Flags()
	kernelLogs := flags.StringArray("kernel-log", nil, "a `file` with the output of journalctl -k or dmesg; repeatable")
	full := flags.Bool("full", false, "give the evidence for each container, however many there are")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		kernel, err := a.readKernelLogs(*kernelLogs, args)
		if err != nil {
			return err
		}
		names := slices.DeleteFunc(slices.Clone(args), isEvidenceFile)
		var answers []why.Answer
		if len(names) < len(args) {
			answers, err = a.askFiles(args, names, place, kernel)
		} else {
			answers, err = a.askLive(cmd.Context(), names, place, kernel)
		}
		if err != nil {
			return err
		}
		style := a.style
		style.Full = *full
		if format.Format == render.JSON {
			err = show(a, render.JSON, answers, nil, nil)
		} else {
			err = why.Write(a.stdout, style, answers, len(names) == 0)
		}
		// A reader such as head may stop early, which changes nothing of the result.
		if err != nil && !errors.Is(err, syscall.EPIPE) {
			return inconclusive(err)
		}
		if why.HasUnknown(answers, len(names) == 0) {
			return exitError{exitInconclusive, nil}
		}
		return nil
	}
	return cmd
}

// isEvidenceFile reports whether an argument names a file, and not a container that happens to have a file's name.
func isEvidenceFile(arg string) bool {
	extension := strings.ToLower(filepath.Ext(arg))
	if slices.Contains([]string{".yaml", ".yml", ".json", ".txt"}, extension) {
		return !composecase.IsCompose(arg)
	}
	info, err := os.Stat(arg)
	return arg == "-" || strings.Contains(arg, "/") && !lookup.IsRef(arg) && err == nil && !info.IsDir()
}

func (a *app) readEvidence(name string) (label string, data []byte, err error) {
	if label, data, err = a.readFileOrStdin(name, why.MaxSaved); errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("there is no file %s; check its name", name)
	}
	return label, data, err
}

// readKernelLogs returns nil if there are no files.
func (a *app) readKernelLogs(files, args []string) (*why.KernelLog, error) {
	if slices.Contains(files, "-") && slices.Contains(args, "-") {
		return nil, errors.New("standard input cannot hold both the evidence and --kernel-log; put one in a file")
	}
	var all *why.KernelLog
	for _, file := range files {
		name, data, err := a.readEvidence(file)
		if err != nil {
			return nil, fmt.Errorf("--kernel-log: %w", err)
		}
		log, err := why.ParseKernelLog(name, data, time.Now())
		if err != nil {
			return nil, err
		}
		all = log.With(all)
	}
	return all, nil
}

func (a *app) askFiles(args, names []string, place *placeFlags, kernel *why.KernelLog) ([]why.Answer, error) {
	if place.engines != nil || place.Context != "" || place.Kubeconfig != "" {
		return nil, errors.New("saved evidence is read without an engine or a cluster; leave out --engine, --context " +
			"and --kubeconfig")
	}
	var saved why.Saved
	for _, arg := range args {
		if slices.Contains(names, arg) {
			continue
		}
		name, data, err := a.readEvidence(arg)
		if err == nil {
			err = saved.Add(name, data)
		}
		if err != nil {
			return nil, err
		}
	}
	return saved.Answers(names, place.Namespace, kernel)
}

func (a *app) askLive(
	ctx context.Context, names []string, place *placeFlags, kernel *why.KernelLog,
) (answers []why.Answer, err error) {
	scope, refs, err := place.openCluster(names)
	if err != nil {
		return nil, err
	}
	if scope != nil {
		answers, err = why.AskCluster(ctx, scope, refs, kernel)
		return answers, lookupError(err)
	}
	err = a.withPool(ctx, false, func(pool *host.Pool) error {
		// podman takes a while to start its service, so it is asked only about what Docker does not have.
		if place.engines == nil && len(names) > 0 {
			if docker, err := pool.UsersEngines(ctx, []string{engine.Docker}); err == nil {
				if found, err := lookup.Named(ctx, docker, names...); err == nil {
					answers = why.AskEngines(ctx, found.Containers, kernel)
					return nil
				}
			}
		}
		engines, err := pool.UsersEngines(ctx, place.engines)
		if err == nil {
			answers, err = why.AskByName(ctx, engines, names, kernel)
		}
		return lookupError(err)
	})
	return answers, err
}
