package manifest

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/manifest/helm"
	"github.com/cgrouplab/cgrouplab/harness/internal/manifest/kustomize"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

var (
	extensions = []string{".yaml", ".yml", ".json"}
	// Other people's files are in these directories.
	skippedDirectories = []string{"node_modules", "vendor"}

	// These recognise a file even if it does not parse, so that a broken one is reported and not passed over.
	hasKind        = regexp.MustCompile(`(?m)^kind\s*:|"kind"\s*:`)
	hasAPIVersion  = regexp.MustCompile(`\bapiVersion"?\s*:|\bcontainers"?\s*:`)
	hasComposeName = regexp.MustCompile(`(?i)(^|[-_.])compose([-_.].*)?\.ya?ml$`)
	hasServices    = regexp.MustCompile(`(?m)^services\s*:`)
)

// A tree is what a directory and those below it hold.
type tree struct {
	// directories holds those that are outside any chart, each with the files that may be manifests.
	directories      []directory
	overlays, charts []string
}

type directory struct {
	path  string
	files []string
}

// IsProjectFile reports whether a file stands for its directory, as a kustomization and a chart's own file do.
func IsProjectFile(path string) bool {
	return kustomize.IsKustomization(path) || filepath.Base(path) == helm.ChartFile
}

// addTrees reads the directories that the user has named.
func (in *Input) addTrees(ctx context.Context, dirs []string) {
	trees := make([]tree, len(dirs))
	var overlays, charts []string
	for i, dir := range dirs {
		in.walk(dir, &trees[i])
		overlays, charts = append(overlays, trees[i].overlays...), append(charts, trees[i].charts...)
	}
	if charts == nil && in.Values != nil {
		in.Files = append(in.Files, &File{Name: in.Values[0], Err: errors.New("--values is for a chart, and there is " +
			"none; name its directory")})
	}
	rendered := in.renderCharts(ctx, charts)
	in.addOverlays(overlays)
	for _, c := range rendered() {
		in.addChart(c)
	}
	for i, t := range trees {
		before, others := len(in.Files), 0
		for _, dir := range t.directories {
			others += in.addDirectory(ctx, dir)
		}
		switch {
		case len(in.Files) == before && t.overlays == nil && t.charts == nil:
			in.Files = append(in.Files, &File{Name: dirs[i],
				Err: fmt.Errorf("%s has no manifest or Compose file", dirs[i])})
		case others == 1:
			in.addNote(dirs[i], "Skipped 1 other YAML or JSON file.")
		case others > 1:
			in.addNote(dirs[i], fmt.Sprintf("Skipped %d other YAML or JSON files.", others))
		}
	}
}

func (in *Input) addNote(path, note string) {
	in.Files = append(in.Files, &File{Name: path, Notes: []string{note}})
}

func (in *Input) isExcluded(path string) bool { return in.IsExcluded != nil && in.IsExcluded(path) }

// chartDirectories are those of a chart that only helm can read.
var chartDirectories = []string{"templates", "charts", "crds", "ci", "files", "tests"}

func (in *Input) walk(dir string, t *tree) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		in.Files = append(in.Files, &File{Name: dir, Err: err})
		return
	}
	isChart := helm.IsChart(dir)
	if isChart && !in.isExcluded(filepath.Join(dir, helm.ChartFile)) {
		t.charts = append(t.charts, dir)
	}
	if file := kustomize.FileIn(dir); file != "" && !in.isExcluded(file) {
		t.overlays = append(t.overlays, dir)
	}
	here := len(t.directories)
	t.directories = append(t.directories, directory{path: dir})
	for _, entry := range entries {
		name, path := entry.Name(), filepath.Join(dir, entry.Name())
		switch {
		case strings.HasPrefix(name, ".") || slices.Contains(skippedDirectories, name) || in.isExcluded(path):
		case IsProjectFile(path) || isChart && slices.Contains(chartDirectories, name):
		case entry.IsDir():
			in.walk(path, t)
		case entry.Type() == fs.ModeSymlink && isDirectory(path):
			in.addNote(path, "This link to a directory is not followed. To explain it, name it too.")
		case slices.Contains(extensions, strings.ToLower(filepath.Ext(name))) && isFile(path):
			t.directories[here].files = append(t.directories[here].files, path)
		}
	}
}

// addDirectory reads the manifests, Compose files and values in a directory. It returns how many YAML and JSON files
// were of no such kind.
func (in *Input) addDirectory(ctx context.Context, dir directory) (others int) {
	in.addDefaultProject(ctx, dir.path)
	var sources []Source
	for _, path := range dir.files {
		if in.wasTaken(path) {
			continue
		}
		switch source, err := ReadSource(path); {
		case err != nil:
			in.Files = append(in.Files, &File{Name: path, Err: err})
		case hasValuesName.MatchString(filepath.Base(path)) && !isObject(source.Data):
			in.addValues(path, false)
		case isManifest(source):
			sources = append(sources, source)
		default:
			others++
		}
	}
	in.addFiles(ctx, sources, true)
	return others
}

// isObject reports whether a text begins like a Kubernetes object, without parsing it.
func isObject(data []byte) bool {
	_, hasKind := topLevel(data, "kind")
	_, hasVersion := topLevel(data, "apiVersion")
	return hasKind && hasVersion
}

// addDefaultProject reads what docker compose would in a directory, unless another project has included all of that.
func (in *Input) addDefaultProject(ctx context.Context, dir string) {
	paths := defaultComposeFiles(dir)
	if !slices.ContainsFunc(paths, func(path string) bool { return !in.wasTaken(path) && !in.isExcluded(path) }) {
		return
	}
	var sources []Source
	for _, path := range paths {
		source, err := ReadSource(path)
		if err != nil {
			in.take(path)
			in.Files = append(in.Files, &File{Name: path, Err: err})
			return
		}
		sources = append(sources, source)
	}
	p := newProject(sources...)
	f := in.readProject(ctx, p)
	if len(paths) > 1 {
		f.Notes = append(f.Notes, "As in Compose, it is merged with "+strings.Join(paths[1:], " and ")+".")
	}
	in.Files = append(in.Files, f)
	for _, path := range paths {
		in.markIncluded(p, path)
	}
}

// markIncluded marks a file of a project and all that it includes. A file that is only extended is not marked, because
// the project may leave some of its services out.
func (in *Input) markIncluded(p *project, path string) {
	if in.wasTaken(path) {
		return
	}
	in.take(path)
	for _, doc := range p.trees[path] {
		for _, included := range includedBy(doc, path) {
			in.markIncluded(p, included)
		}
	}
}

// isManifest tells Kubernetes and Compose files from the other YAML and JSON in a repository.
func isManifest(source Source) bool {
	if isObject(source.Data) {
		return true
	}
	docs, err := parse(source.Data)
	if err != nil {
		return hasKind.Match(source.Data) && hasAPIVersion.Match(source.Data) || hasServices.Match(source.Data) ||
			hasComposeName.MatchString(filepath.Base(source.Name))
	}
	for _, doc := range docs {
		if textOf(doc, "kind") != "" && (textOf(doc, "apiVersion") != "" || yamltree.Get(doc, "spec") != nil) {
			return true
		}
		// A chart's values may have services too, but there an image is a map.
		for _, service := range yamltree.Pairs(yamltree.Get(doc, "services")) {
			if textOf(service, "image") != "" || yamltree.Get(service, "build") != nil {
				return true
			}
		}
	}
	return len(docs) > 0 && hasComposeName.MatchString(filepath.Base(source.Name))
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

func isDirectory(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
