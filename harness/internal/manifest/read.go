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
	var files []*File
	cluster := newObjects()
	for _, source := range sources {
		f := &File{Name: source.Name}
		files = append(files, f)
		f.Err = yamltree.In(f.Name, r.read(ctx, source, f, cluster))
	}
	cluster.readWorkloads()
	return files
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
