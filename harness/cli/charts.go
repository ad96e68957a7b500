package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/cgrouplab/cgrouplab/harness/internal/report"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/chart"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
)

// chartFiles holds charts by their paths until all of a command's input has been accepted.
type chartFiles map[string][]byte

// saver returns a function that puts charts in a directory. The links start with the directory as the user wrote it.
func (files chartFiles) saver(dir string, locate func(string) string) report.SaveChart {
	return func(name string, svg []byte) (string, error) {
		file := filepath.Join(locate(dir), name)
		if other, taken := files[file]; taken && !bytes.Equal(other, svg) {
			return "", usageError(fmt.Errorf(
				"another block writes a different chart to %s; give one of them another --charts directory", file))
		}
		switch old, err := os.ReadFile(file); {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return "", usageError(fmt.Errorf("%w; choose another --charts directory", err))
		case !chart.IsSVG(old):
			return "", usageError(fmt.Errorf(
				"%s is not a chart that cgrouplab wrote; move it, or choose another --charts directory", file))
		}
		files[file] = svg
		link := url.URL{Path: path.Join(filepath.ToSlash(dir), name)}
		return strings.NewReplacer("(", "%28", ")", "%29", "&", "%26").Replace(link.String()), nil
	}
}

// stale returns the charts whose files are missing or differ. A checkout may have changed their line endings.
func (files chartFiles) stale() []string {
	var stale []string
	for _, file := range slices.Sorted(maps.Keys(files)) {
		old, _ := os.ReadFile(file) // a file that cannot be read is stale
		if !bytes.Equal(bytes.ReplaceAll(old, []byte("\r\n"), []byte("\n")), files[file]) {
			stale = append(stale, file)
		}
	}
	return stale
}

// save writes the charts that are stale, and returns their paths.
func (files chartFiles) save() ([]string, error) {
	stale := files.stale()
	for _, file := range stale {
		if err := requireWritable(file); err != nil {
			return nil, err
		}
	}
	for _, file := range stale {
		if err := os.MkdirAll(filepath.Dir(file), 0o777); err != nil {
			return nil, err
		}
		if err := renameio.WriteFile(file, files[file], 0o666, renameio.WithTempDir(filepath.Dir(file))); err != nil {
			return nil, err
		}
	}
	return stale, nil
}

// A destination is where report and diff write: standard output, or a block of a Markdown file.
type destination struct {
	out   io.Writer
	style render.Style
	// locate turns a path in the arguments into one that can be opened.
	locate func(string) string
	// block collects the charts of a Markdown file, which are saved with it. It is nil for standard output.
	block chartFiles
}

// formats returns those of a command's formats that suit the destination, with the default first.
func (d destination) formats(all ...render.Format) []render.Format {
	if d.block == nil {
		return slices.Concat(all, report.ChartFormats)
	}
	others := slices.DeleteFunc(slices.Clone(all), func(f render.Format) bool {
		return f == render.Markdown || f == render.HTML || f == render.JUnit
	})
	return append([]render.Format{render.Markdown}, others...)
}

func addCharts(cmd *cobra.Command) *string {
	return cmd.Flags().String("charts", "", "with --format markdown, write charts to this `directory` and link them")
}

// validate refuses flags that would leave the user without a chart that they can use.
func (d destination) validate(cmd *cobra.Command, format render.Format, chartsDir string) error {
	switch {
	case cmd.Flags().Changed("charts") && chartsDir == "":
		return errors.New("--charts is empty; name a directory, such as charts")
	case chartsDir != "" && format != render.Markdown:
		return errors.New("--charts links charts from Markdown; add --format markdown, or use --format svg alone")
	case format == render.PNG && interactive(d.out):
		return errors.New("a PNG image cannot be shown in a terminal; redirect it to a file, as in > chart.png")
	}
	return nil
}

// withCharts calls write with a function that saves charts, or with nil if no directory was given.
func (d destination) withCharts(dir string, write func(report.SaveChart) error) error {
	switch {
	case dir == "":
		return write(nil)
	case d.block != nil:
		return write(d.block.saver(dir, d.locate))
	}
	files := chartFiles{}
	if err := write(files.saver(dir, d.locate)); err != nil {
		return err
	}
	_, err := files.save()
	return inconclusive(err)
}
