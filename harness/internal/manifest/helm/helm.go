// Package helm renders charts with the user's own helm. It downloads nothing, and runs no plugin.
package helm

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// ChartFile is the file that makes a directory a chart.
const ChartFile = "Chart.yaml"

// These bound the rendering of one chart.
const (
	timeLimit = 15 * time.Second
	maxOutput = 64 << 20
	maxDepth  = 8
)

// These are the causes when there is no helm, and when a chart renders without end.
var (
	ErrNotInstalled = errors.New("helm is not installed")
	ErrEndless      = fmt.Errorf("helm rendered it for more than %v or %d MiB; look for a loop in its templates",
		timeLimit, maxOutput>>20)
)

// A Chart is a directory with a Chart.yaml.
type Chart struct {
	Dir       string
	IsLibrary bool
	// local holds the directory of each dependency that is elsewhere on disk, by its name.
	local map[string]string
}

// Load reads what a chart says of itself. helm reports any mistake in that.
func Load(dir string) Chart {
	c := Chart{Dir: dir, local: map[string]string{}}
	for _, name := range []string{ChartFile, "requirements.yaml"} {
		data, _ := yamltree.ReadFile(filepath.Join(dir, name), maxOutput)
		docs, _ := (&yamltree.Parser{LastKeyWins: true}).Parse(data, 1)
		for _, doc := range docs {
			kind := yamltree.Get(doc, "type")
			c.IsLibrary = c.IsLibrary || kind != nil && kind.Value == "library"
			for _, dependency := range yamltree.Items(yamltree.Get(doc, "dependencies")) {
				name, repository := yamltree.Get(dependency, "name"), yamltree.Get(dependency, "repository")
				if name == nil || repository == nil || name.Value != filepath.Base(name.Value) {
					continue
				}
				packed, _ := filepath.Glob(filepath.Join(dir, "charts", name.Value+"-[0-9]*.tgz"))
				path, isLocal := strings.CutPrefix(repository.Value, "file://")
				if path = filepath.Join(dir, path); isLocal && packed == nil && IsChart(path) &&
					!IsChart(filepath.Join(dir, "charts", name.Value)) {
					c.local[name.Value] = path
				}
			}
		}
	}
	return c
}

// IsChart reports whether a directory is a chart.
func IsChart(dir string) bool {
	info, err := os.Stat(filepath.Join(dir, ChartFile))
	return err == nil && info.Mode().IsRegular()
}

// Dependencies returns the directory of each dependency that is on disk and not packed, by its name.
func (c Chart) Dependencies() map[string]string {
	all := maps.Clone(c.local)
	entries, _ := os.ReadDir(filepath.Join(c.Dir, "charts")) // most charts have none
	for _, entry := range entries {
		if dir := filepath.Join(c.Dir, "charts", entry.Name()); IsChart(dir) {
			all[entry.Name()] = dir
		}
	}
	return all
}

// link lays the chart out in a new directory, as helm dependency build would, but with links.
func (c Chart) link(into string, depth int) error {
	from, err := filepath.Abs(c.Dir)
	entries, readErr := os.ReadDir(from)
	if err := errors.Join(err, readErr, os.MkdirAll(filepath.Join(into, "charts"), 0o700)); err != nil {
		return err
	}
	if depth > maxDepth {
		return fmt.Errorf("its dependencies nest more than %d deep", maxDepth)
	}
	packed, _ := os.ReadDir(filepath.Join(from, "charts"))
	for dir, list := range map[string][]os.DirEntry{"": entries, "charts": packed} {
		for _, entry := range list {
			if name := filepath.Join(dir, entry.Name()); name != "charts" {
				err = errors.Join(err, os.Symlink(filepath.Join(from, name), filepath.Join(into, name)))
			}
		}
	}
	for name, dir := range c.local {
		if err == nil {
			err = Load(dir).link(filepath.Join(into, "charts", name), depth+1)
		}
	}
	return err
}

// A limitedBuffer ends a command once it has written too much.
type limitedBuffer struct {
	data []byte
	stop context.CancelCauseFunc
}

func (b *limitedBuffer) Write(data []byte) (int, error) {
	if len(b.data)+len(data) > maxOutput {
		b.stop(ErrEndless)
		return 0, ErrEndless
	}
	b.data = append(b.data, data...)
	return len(data), nil
}

var errorLine = regexp.MustCompile(`(?s)Error: (.*?)(\n\nUse --debug.*)?$`)

// Render returns what helm template prints for a version of Kubernetes, with the chart's own values and some files.
func (c Chart) Render(ctx context.Context, kubernetes string, values []string) ([]byte, error) {
	program, err := exec.LookPath("helm")
	if err != nil {
		return nil, ErrNotInstalled
	}
	work, err := os.MkdirTemp("", "cgrouplab-chart-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(work)
	dir, err := filepath.Abs(c.Dir) // helm would take a relative path for a chart of a repository
	if len(c.local) > 0 {
		dir = filepath.Join(work, "chart")
		err = c.link(dir, 0)
	}
	if err != nil {
		return nil, err
	}
	// A chart's schema can refer to others, which helm would download.
	args := []string{"template", dir, "--kube-version=" + kubernetes, "--skip-schema-validation"}
	for _, file := range values {
		absolute, _ := filepath.Abs(file) // that has just worked
		args = append(args, `--values="`+strings.ReplaceAll(absolute, `"`, `""`)+`"`)
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	defer time.AfterFunc(timeLimit, func() { stop(ErrEndless) }).Stop()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = append(os.Environ(), "HELM_PLUGINS="+filepath.Join(work, "none"),
		"KUBECONFIG="+filepath.Join(work, "none"),
		"HELM_NAMESPACE=default")
	stdout, stderr := &limitedBuffer{stop: stop}, &limitedBuffer{stop: stop}
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = stdout, stderr, time.Second
	switch err := cmd.Run(); {
	case err == nil:
		return stdout.data, nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case errorLine.Match(stderr.data):
		return nil, errors.New(string(bytes.ReplaceAll(errorLine.FindSubmatch(stderr.data)[1], []byte(dir),
			[]byte(c.Dir))))
	default:
		return nil, err
	}
}
