package manifest

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"

	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/cgrouplab/cgrouplab/harness/internal/model"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// A Source is the text of a file.
type Source struct {
	Name string
	Data []byte
}

// A Reader reads inputs of any kind.
type Reader struct {
	// Profiles are the Compose profiles to enable, in place of those of COMPOSE_PROFILES.
	Profiles []string
	// Kubernetes is the version whose defaults a pod gets. It is model.DefaultKubernetes if it is zero.
	Kubernetes model.Version
	// Values are files of values for Helm charts.
	Values []string
	// IsExcluded, if set, reports whether to leave out a file or a directory that is found in another.
	IsExcluded func(path string) bool
}

// Read returns a File for each source. The Kubernetes objects among them are taken to be applied together, so that a
// LimitRange or a ConfigMap in one file applies to the pods of another.
func (r Reader) Read(ctx context.Context, sources ...Source) []*File {
	in := r.Open(ctx, sources, nil)
	in.Visit(func(f *File, w *Workload) { f.Workloads = append(f.Workloads, w) })
	return in.Files
}

// An Input is all the files that are read in one go.
type Input struct {
	Reader
	Files []*File
	// Directories are those that the user has named.
	Directories []string
	// groups holds the objects that are applied together, and configMaps the ConfigMaps of every group.
	groups     []*objects
	configMaps configMaps
	// isTaken holds the path of each file that has been read as a part of a Compose project or of an overlay.
	isTaken map[string]bool
	origins origins
	// sources holds the parsed files of overlays, and comments the rules that comments turn off in any file.
	sources  map[string][]sourceDocument
	comments map[string]map[int][]string
}

// Open finds what some sources and directories hold, builds the overlays and renders the charts. The objects of each
// directory, overlay and chart are taken to be applied together. A ConfigMap that is not among them may come from any
// other input.
func (r Reader) Open(ctx context.Context, sources []Source, directories []string) *Input {
	r.Kubernetes = cmp.Or(r.Kubernetes, model.DefaultKubernetes)
	in := &Input{
		Reader: r, configMaps: configMaps{}, isTaken: map[string]bool{}, sources: map[string][]sourceDocument{},
		comments: map[string]map[int][]string{}, Directories: directories,
	}
	in.addFiles(ctx, sources, false)
	in.addTrees(ctx, directories)
	return in
}

// Visit reads each workload, and passes it on. It keeps none, so that a large input needs little memory. The files
// have their errors and their notes only afterwards.
func (in *Input) Visit(visit func(*File, *Workload)) {
	for _, f := range in.Files {
		read := f.Workloads
		f.Workloads = nil
		for _, w := range read {
			visit(f, w)
		}
	}
	for _, group := range in.groups {
		group.readWorkloads(visit)
	}
	in.noteUnusedRules()
	for _, f := range in.Files {
		in.origins.resolveErrors(f.Err)
	}
}

// Covers reports whether a path is one of the input's files, or within one of its directories.
func (in *Input) Covers(path string) bool {
	inside := filepath.Join(path, "x")
	return slices.ContainsFunc(in.Directories, func(dir string) bool { return isWithin(inside, dir) }) ||
		slices.ContainsFunc(in.Files, func(f *File) bool { return isWithin(inside, f.Name) })
}

func (in *Input) newGroup() *objects {
	group := newObjects(in)
	in.groups = append(in.groups, group)
	return group
}

func (in *Input) addFiles(ctx context.Context, sources []Source, areFound bool) {
	if len(sources) == 0 {
		return
	}
	group := in.newGroup()
	for _, source := range sources {
		f := &File{Name: source.Name, Form: Manifest, isFound: areFound}
		in.Files = append(in.Files, f)
		f.Err = yamltree.In(f.Name, in.read(ctx, source, f, group))
	}
}

func (in *Input) read(ctx context.Context, source Source, f *File, cluster *objects) error {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), source.Data)
	if err != nil {
		return err
	}
	if isRunLine(data) {
		f.Form = RunLines
		f.Workloads, err = readRunLines(f.Name, string(data))
		return err
	}
	if _, isKubernetes := topLevel(data, "kind"); !isKubernetes {
		switch docs, err := parse(data); {
		case err != nil && !f.isFound:
			return err
		case err != nil:
		case len(docs) == 0:
			return yamltree.Errorf(1, "it is empty; give Kubernetes manifests, a Compose file or a docker run line")
		case isCompose(docs[0]):
			*f = *in.readProject(ctx, newProject(Source{f.Name, data}))
			return f.Err
		}
	}
	for _, doc := range splitDocuments(data) {
		if err := cluster.addDocument(pending{document: doc, file: f}); err != nil {
			return err
		}
	}
	return nil
}

// ReadProject merges Compose files, as docker compose does with several -f.
func (r Reader) ReadProject(ctx context.Context, sources ...Source) *File {
	return r.readProject(ctx, newProject(sources...))
}

// ReadSource reads a file from disk, unless it is larger than MaxSize.
func ReadSource(name string) (Source, error) {
	data, err := yamltree.ReadFile(name, MaxSize)
	return Source{name, data}, err
}

func isCompose(doc *yaml.Node) bool {
	has := func(key string) bool { return yamltree.Get(doc, key) != nil }
	return !has("kind") && (has("services") || has("include"))
}
