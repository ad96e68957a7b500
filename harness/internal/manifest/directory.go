package manifest

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

var (
	extensions = []string{".yaml", ".yml", ".json"}
	// Other people's files are in these directories.
	skippedDirectories = []string{"node_modules", "vendor"}

	// These recognise a file even if it does not parse, so that a broken one is reported and not passed over.
	hasKind         = regexp.MustCompile(`(?m)^kind\s*:|"kind"\s*:`)
	hasAPIVersion   = regexp.MustCompile(`\bapiVersion"?\s*:|\bcontainers"?\s*:`)
	hasComposeName  = regexp.MustCompile(`(?i)(^|[-_.])compose([-_.].*)?\.ya?ml$`)
	hasServices     = regexp.MustCompile(`(?m)^services\s*:`)
	isKustomization = regexp.MustCompile(`^kustomization\.ya?ml$`)
)

// ReadDirectory reads the manifests and Compose files in a directory and below it. The objects of one directory are
// taken to be applied together. It also returns how many YAML and JSON files were of neither kind.
func (r Reader) ReadDirectory(ctx context.Context, dir string) (files []*File, others int) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return []*File{{Name: dir, Err: err}}, 0
	}
	files, taken := r.readDefaultProject(ctx, dir)
	var sources []Source
	var subdirectories []string
	kustomization := ""
	for _, entry := range entries {
		name, path := entry.Name(), filepath.Join(dir, entry.Name())
		switch {
		case strings.HasPrefix(name, ".") || slices.Contains(skippedDirectories, name) || taken[path]:
		case entry.IsDir():
			subdirectories = append(subdirectories, path)
		case isKustomization.MatchString(name):
			kustomization = path
		case slices.Contains(extensions, strings.ToLower(filepath.Ext(name))) && isFile(path):
			source, err := ReadSource(path)
			switch {
			case err != nil:
				files = append(files, &File{Name: path, Err: err})
			case isManifest(source):
				sources = append(sources, source)
			default:
				others++
			}
		}
	}
	files = append(files, r.Read(ctx, sources...)...)
	if kustomization != "" {
		files = append(files, &File{Name: kustomization, Notes: []string{
			"Its patches and generators are not applied. To include them, pipe kustomize build into explain -.",
		}})
	}
	for _, path := range subdirectories {
		below, n := r.ReadDirectory(ctx, path)
		files, others = append(files, below...), others+n
	}
	return files, others
}

// readDefaultProject reads what docker compose would in a directory. It returns the paths of all files that took part.
func (r Reader) readDefaultProject(ctx context.Context, dir string) ([]*File, map[string]bool) {
	taken := map[string]bool{}
	var sources []Source
	for _, path := range defaultComposeFiles(dir) {
		taken[path] = true
		source, err := ReadSource(path)
		if err != nil {
			return []*File{{Name: path, Err: err}}, taken
		}
		sources = append(sources, source)
	}
	if sources == nil {
		return nil, taken
	}
	p := newProject(sources...)
	f := r.readProject(ctx, p)
	for path := range p.trees {
		taken[path] = true
	}
	return []*File{f}, taken
}

// isManifest tells Kubernetes and Compose files from the other YAML and JSON in a repository.
func isManifest(source Source) bool {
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
