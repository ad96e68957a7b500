package manifest

import (
	"context"

	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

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
}

// Read returns a File for each source. The Kubernetes objects among them are taken to be applied together, so that a
// LimitRange or a ConfigMap in one file applies to the pods of another.
func (r Reader) Read(ctx context.Context, sources ...Source) []*File {
	return r.ReadAll(ctx, sources, nil)
}

// ReadAll is Read, and also reads the manifests and Compose files in directories and below them. The objects of each
// directory are taken to be applied together. A ConfigMap that is not among them may come from any other input.
func (r Reader) ReadAll(ctx context.Context, sources []Source, directories []string) []*File {
	in := &input{Reader: r, configMaps: configMaps{}, inProject: map[string]bool{}}
	in.addFiles(ctx, sources)
	for _, dir := range directories {
		in.addTree(ctx, dir)
	}
	for _, group := range in.groups {
		group.readWorkloads()
	}
	return in.files
}

// An input is all the files that are read in one go.
type input struct {
	Reader
	files []*File
	// groups holds the objects that are applied together, and configMaps the ConfigMaps of every group.
	groups     []*objects
	configMaps configMaps
	// inProject holds the paths of the Compose files that have been read as a part of a project.
	inProject map[string]bool
}

func (in *input) addFiles(ctx context.Context, sources []Source) {
	group := newObjects(in.configMaps)
	in.groups = append(in.groups, group)
	for _, source := range sources {
		f := &File{Name: source.Name}
		in.files = append(in.files, f)
		f.Err = yamltree.In(f.Name, in.read(ctx, source, f, group))
	}
}

func (r Reader) read(ctx context.Context, source Source, f *File, cluster *objects) error {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), source.Data)
	if err != nil {
		return err
	}
	if isRunLine(data) {
		f.Workloads, err = readRunLines(f.Name, string(data))
		return err
	}
	docs, err := parse(data)
	switch {
	case err != nil:
		return err
	case len(docs) == 0:
		return yamltree.Errorf(1, "it is empty; give Kubernetes manifests, a Compose file or a docker run line")
	case isCompose(docs[0]):
		*f = *r.readProject(ctx, newProject(Source{f.Name, data}))
		return f.Err
	}
	return cluster.addAll(f, docs)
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
