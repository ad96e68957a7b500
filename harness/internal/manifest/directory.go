package manifest

import (
	"context"
	"fmt"
	"io/fs"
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

// addTree reads a directory that the user has named.
func (in *input) addTree(ctx context.Context, dir string) {
	before := len(in.files)
	switch others := in.addDirectory(ctx, dir); {
	case len(in.files) == before:
		in.files = append(in.files, &File{Name: dir, Err: fmt.Errorf("%s has no manifest or Compose file", dir)})
	case others == 1:
		in.addNote(dir, "Skipped 1 other YAML or JSON file.")
	case others > 1:
		in.addNote(dir, fmt.Sprintf("Skipped %d other YAML or JSON files.", others))
	}
}

func (in *input) addNote(path, note string) {
	in.files = append(in.files, &File{Name: path, Notes: []string{note}})
}

// addDirectory reads the manifests and Compose files in a directory and below it. It returns how many YAML and JSON
// files were of neither kind.
func (in *input) addDirectory(ctx context.Context, dir string) (others int) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		in.files = append(in.files, &File{Name: dir, Err: err})
		return 0
	}
	in.addDefaultProject(ctx, dir)
	var sources []Source
	var subdirectories []string
	for _, entry := range entries {
		name, path := entry.Name(), filepath.Join(dir, entry.Name())
		switch {
		case strings.HasPrefix(name, ".") || slices.Contains(skippedDirectories, name) || in.inProject[path]:
		case entry.IsDir():
			subdirectories = append(subdirectories, path)
		case entry.Type() == fs.ModeSymlink && isDirectory(path):
			in.addNote(path, "This link to a directory is not followed. To explain it, name it too.")
		case isKustomization.MatchString(name):
			in.addNote(path,
				"Its patches and generators are not applied. To include them, pipe kustomize build into explain -.")
		case slices.Contains(extensions, strings.ToLower(filepath.Ext(name))) && isFile(path):
			source, err := ReadSource(path)
			switch {
			case err != nil:
				in.files = append(in.files, &File{Name: path, Err: err})
			case isManifest(source):
				sources = append(sources, source)
			default:
				others++
			}
		}
	}
	in.addFiles(ctx, sources)
	for _, path := range subdirectories {
		others += in.addDirectory(ctx, path)
	}
	return others
}

// addDefaultProject reads what docker compose would in a directory, unless another project has included all of that.
func (in *input) addDefaultProject(ctx context.Context, dir string) {
	paths := defaultComposeFiles(dir)
	if !slices.ContainsFunc(paths, func(path string) bool { return !in.inProject[path] }) {
		return
	}
	var sources []Source
	for _, path := range paths {
		source, err := ReadSource(path)
		if err != nil {
			in.inProject[path] = true
			in.files = append(in.files, &File{Name: path, Err: err})
			return
		}
		sources = append(sources, source)
	}
	p := newProject(sources...)
	f := in.readProject(ctx, p)
	if len(paths) > 1 {
		f.Notes = append(f.Notes, "As in Compose, it is merged with "+strings.Join(paths[1:], " and ")+".")
	}
	in.files = append(in.files, f)
	for _, path := range paths {
		in.markIncluded(p, path)
	}
}

// markIncluded marks a file of a project and all that it includes. A file that is only extended is not marked, because
// the project may leave some of its services out.
func (in *input) markIncluded(p *project, path string) {
	if in.inProject[path] {
		return
	}
	in.inProject[path] = true
	for _, doc := range p.trees[path] {
		for _, included := range includedBy(doc, path) {
			in.markIncluded(p, included)
		}
	}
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

func isDirectory(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
