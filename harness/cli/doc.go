package cli

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/google/shlex"
	"github.com/spf13/cobra"

	"github.com/cgrouplab/cgrouplab/harness/internal/doc"
	"github.com/cgrouplab/cgrouplab/harness/internal/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

func (a *app) docCommand() *cobra.Command {
	update := &cobra.Command{
		Use:   "update FILE.md...",
		Short: "Fill the marked blocks of Markdown files from stored records",
		Long: `Fill the marked blocks of Markdown files from stored records. A block lies between

  <!-- cgrouplab RESULTS [report's flags] -->
  <!-- /cgrouplab -->

where RESULTS is relative to the file. Nothing is run, and no other byte changes.`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			pages, err := a.stalePages(args)
			for _, p := range pages {
				if err := p.save(); err != nil {
					return inconclusive(err)
				}
				a.console.printf("%s: updated %s", p.name, plural(len(p.stale), "block"))
			}
			return err
		},
	}
	check := &cobra.Command{
		Use:   "check FILE.md...",
		Short: "Exit with 1 if a marked block is stale",
		Args:  cobra.MinimumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			pages, err := a.stalePages(args)
			for _, p := range pages {
				for _, line := range p.stale {
					fmt.Fprintf(a.stdout, "%s:%d: the block is stale; run cgrouplab doc update %[1]s\n", p.name, line)
				}
				err = exitError{code: exitFailed}
			}
			return err
		},
	}
	return group("doc", "Keep the tables in Markdown files up to date", update, check)
}

// A stalePage is a Markdown file, and what it ought to hold.
type stalePage struct {
	name    string
	updated []byte
	stale   []int
}

// stalePages renders every file before any is written: one fault changes none.
func (a *app) stalePages(names []string) (pages []stalePage, err error) {
	for _, name := range names {
		source, err := yamltree.ReadFile(name, doc.MaxSize)
		if err != nil {
			return nil, err
		}
		updated, stale, err := doc.Update(name, source, func(args string) (string, error) {
			return a.renderBlock(filepath.Dir(name), args)
		})
		if err != nil {
			return nil, err
		}
		if stale != nil {
			pages = append(pages, stalePage{name, updated, stale})
		}
	}
	return pages, nil
}

// renderBlock runs report with a marker's arguments.
func (a *app) renderBlock(dir, line string) (string, error) {
	args, err := shlex.Split(line)
	if err != nil {
		return "", fmt.Errorf("the marker's arguments: %w", err)
	}
	var out strings.Builder
	formats := []render.Format{render.Markdown, render.Text, render.Transcript, render.CSV, render.JSON}
	cmd := a.reportCommand(&out, render.Style{}, formats, func(path string) string {
		if filepath.IsAbs(path) {
			return path
		}
		return filepath.Join(dir, path)
	})
	if err := cmd.ParseFlags(args); err != nil {
		return "", err
	}
	if cmd.Flags().NArg() == 0 {
		return "", errors.New("the marker names no results; put a file or directory of records after cgrouplab")
	}
	if err := cmd.RunE(cmd, cmd.Flags().Args()); err != nil {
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
	return renameio.WriteFile(target, p.updated, 0o666, renameio.WithExistingPermissions(),
		renameio.WithTempDir(filepath.Dir(target)))
}
