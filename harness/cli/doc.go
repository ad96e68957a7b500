package cli

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/google/shlex"
	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/cgrouplab/cgrouplab/harness/internal/report/doc"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

func (a *app) docCommand() *cobra.Command {
	update := &cobra.Command{
		Use:   "update FILE.md...",
		Short: "Fill the marked blocks of Markdown files with tables and charts",
		Long: `Fill the marked blocks of Markdown files from stored records. Mark a block like this:

  <!-- cgrouplab results/oom.jsonl --charts charts -->
  <!-- /cgrouplab -->

The first line takes the arguments of report, or the word diff and its arguments.
Paths are relative to the Markdown file. No lab is run, and the text outside the
blocks does not change.`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error { return a.updatePages(args) },
	}
	check := &cobra.Command{
		Use:   "check FILE.md...",
		Short: "Exit with 1 if a marked block or its chart is out of date",
		Args:  cobra.MinimumNArgs(1),
		RunE:  func(_ *cobra.Command, args []string) error { return a.checkPages(args) },
	}
	return group("doc", "Keep the tables and charts in Markdown files up to date", update, check)
}

func (a *app) updatePages(names []string) error {
	pages, charts, err := a.renderPages(names)
	if err != nil {
		return err
	}
	for _, p := range pages {
		if err := errors.Join(requireWritable(p.name), p.requireUnchanged()); err != nil {
			return inconclusive(err)
		}
	}
	written, err := charts.save()
	if err != nil {
		return inconclusive(err)
	}
	for _, file := range written {
		a.console.printf("%s: updated", file)
	}
	for _, p := range pages {
		if err := p.save(); err != nil {
			return inconclusive(err)
		}
		a.console.printf("%s: updated %s", p.name, render.Plural(len(p.stale), "block"))
	}
	return nil
}

func (a *app) checkPages(names []string) error {
	pages, charts, err := a.renderPages(names)
	if err != nil {
		return err
	}
	for _, p := range pages {
		for _, line := range p.stale {
			fmt.Fprintf(a.stdout, "%s:%d: the block is stale; run cgrouplab doc update %[1]s\n", p.name, line)
		}
	}
	staleCharts := charts.stale()
	for _, file := range staleCharts {
		fmt.Fprintf(a.stdout, "%s: the chart is stale; run cgrouplab doc update %s\n", file, strings.Join(names, " "))
	}
	if pages != nil || staleCharts != nil {
		return exitError{code: exitFailed}
	}
	return nil
}

// A stalePage is a Markdown file, and what it ought to hold.
type stalePage struct {
	name            string
	source, updated []byte
	stale           []int
}

// renderPages returns the pages that are stale, and the charts of all. It writes nothing, so that a fault in one file
// changes none.
func (a *app) renderPages(names []string) (pages []stalePage, charts chartFiles, err error) {
	charts = chartFiles{}
	for _, name := range names {
		source, err := yamltree.ReadFile(name, doc.MaxSize)
		if err != nil {
			return nil, nil, err
		}
		updated, stale, err := doc.Update(name, source, func(args string) (string, error) {
			return a.renderBlock(filepath.Dir(name), args, charts)
		})
		if err != nil {
			return nil, nil, err
		}
		isRepeated := slices.ContainsFunc(pages, func(p stalePage) bool { return isSameFile(p.name, name) })
		if stale != nil && !isRepeated {
			pages = append(pages, stalePage{name, source, updated, stale})
		}
	}
	return pages, charts, nil
}

// renderBlock runs report or diff with a marker's arguments.
func (a *app) renderBlock(dir, line string, charts chartFiles) (string, error) {
	args, err := shlex.Split(line)
	if err != nil {
		return "", fmt.Errorf("the marker's arguments: %w", err)
	}
	var out strings.Builder
	to := destination{out: &out, block: charts, locate: func(path string) string {
		if filepath.IsAbs(path) {
			return path
		}
		return filepath.Join(dir, path)
	}}
	cmd, isDiff := a.reportCommand(to), false
	// Results that are themselves called diff keep their meaning.
	if _, err := os.Stat(to.locate("diff")); err != nil && len(args) > 0 && args[0] == "diff" {
		cmd, args, isDiff = a.diffCommand(to), args[1:], true
	}
	trackRepeatedFlags(cmd)
	if err := errors.Join(cmd.ParseFlags(args), checkRepeatedFlags(cmd)); err != nil {
		return "", err
	}
	switch n := cmd.Flags().NArg(); {
	case isDiff && n != 2:
		return "", errors.New("diff compares two sets of records; name both after it")
	case n == 0:
		return "", errors.New("the marker names no results; put a file or directory of records after cgrouplab")
	}
	err = cmd.RunE(cmd, cmd.Flags().Args())
	if coded, ok := errors.AsType[exitError](err); ok && coded.code == exitUsage {
		return "", coded.err // so that the message can get the marker's line
	} else if err != nil {
		return "", err
	}
	switch format := cmd.Flag("format").Value.String(); render.Format(format) {
	case render.Markdown:
		return out.String(), nil
	case render.Transcript:
		return render.Fence("console", out.String()), nil
	default:
		return render.Fence(format, out.String()), nil
	}
}

// save replaces the file in one step, behind any link to it, and keeps its mode.
func (p stalePage) save() error {
	target, err := filepath.EvalSymlinks(p.name)
	if err != nil {
		return err
	}
	file, err := renameio.NewPendingFile(target, renameio.WithExistingPermissions(),
		renameio.WithTempDir(filepath.Dir(target)))
	if err != nil {
		return err
	}
	defer file.Cleanup()
	_, err = file.Write(p.updated)
	// The slow part comes first, so that the file is compared at the last moment.
	if err := errors.Join(err, file.Sync(), p.requireUnchanged()); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}

// requireUnchanged returns an error if someone has saved the file since it was read.
func (p stalePage) requireUnchanged() error {
	now, err := yamltree.ReadFile(p.name, doc.MaxSize)
	if err == nil && !bytes.Equal(now, p.source) {
		return fmt.Errorf("%s was changed while its blocks were being filled, so it is left as it is; run it again",
			p.name)
	}
	return err
}

// requireWritable returns an error for a read-only file. Replacing it would succeed, since that writes to its
// directory.
func requireWritable(name string) error {
	info, err := os.Stat(name)
	if err == nil && (info.Mode()&0o222 == 0 || unix.Access(name, unix.W_OK) != nil) {
		return usageError(fmt.Errorf("%s is read-only, so it is left as it is; make it writable, as with chmod u+w",
			name))
	}
	return nil
}

func isSameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}
