package lab

import (
	"cmp"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/cgrouplab/cgrouplab/harness/internal/suggest"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// A Document is YAML that Kubernetes validates.
type Document struct{ node *yaml.Node }

// DecodeYAML keeps the node, and fails if it cannot be written as JSON.
func (b *Document) DecodeYAML(n *yaml.Node) error {
	b.node = n
	_, err := b.JSON()
	return err
}

// JSON returns the document, which is {} if there is none.
func (b Document) JSON() ([]byte, error) {
	if b.node == nil {
		return []byte("{}"), nil
	}
	return yamltree.JSON(b.node)
}

// A Manifest is objects that are made and deleted together.
type Manifest struct {
	Name    string
	Objects []Object
	// StartedByStep says that it waits for a step to start it.
	StartedByStep bool
}

// An Object is one Kubernetes object.
type Object struct {
	Document
	File string
	// written is the object before the lab's variables were filled in. It is nil for one from a file of its own.
	written *yaml.Node
}

// Where returns the file and line of a field, such as "spec.containers[0].name",
// or of the nearest thing above it that is written.
func (o Object) Where(field string) string {
	return fmt.Sprintf("%s:%d", filepath.Base(o.File), yamltree.Nearest(o.node, field).Line)
}

// withName gives a name to an object that has none.
func withName(object, name *yaml.Node) *yaml.Node {
	if yamltree.Get(object, "metadata", "name") != nil || object.Kind != yaml.MappingNode {
		return object
	}
	named := merge(object, yamltree.Nest([]string{"metadata", "name"}, name))
	named.Line = object.Line
	return named
}

func (c *Case) buildManifests(spec caseSpec) error {
	k := c.Cluster
	for key, value := range yamltree.Pairs(yamltree.Get(spec.Node(), "manifests")) {
		if yamltree.IsNull(value) {
			continue
		}
		file, docs := c.Lab.File, []*yaml.Node{value}
		if value.Kind == yaml.ScalarNode {
			data, err := c.Lab.readFile(value.Value)
			if err != nil {
				return yamltree.At(value.Line, err)
			}
			file = filepath.Join(c.Lab.dir, value.Value)
			if docs, err = yamltree.Parse(data); err != nil || docs == nil {
				return yamltree.In(file, cmp.Or(err, yamltree.Errorf(1, "the file holds no object")))
			}
		}
		m := &Manifest{Name: key.Value}
		for _, doc := range docs {
			o := Object{Document: Document{withName(doc, key)}, File: file}
			if err := k.validateObject(o.node); err != nil {
				return yamltree.In(file, err)
			}
			isFromFile := value.Kind == yaml.ScalarNode
			c.Lab.outside = append(c.Lab.outside, secretsInObject(doc, isFromFile)...)
			if !isFromFile {
				o.written = withName(yamltree.Get(c.template, "manifests", key.Value), key)
			}
			m.Objects = append(m.Objects, o)
		}
		k.Manifests = append(k.Manifests, m)
	}
	return nil
}

// readFile reads a file in the lab's directory, and adds it to the lab's hash.
func (lab *Lab) readFile(name string) ([]byte, error) {
	root, name, err := openLabDir(lab.dir, name)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	if info, err := root.Stat(name); err != nil || !info.Mode().IsRegular() || info.Size() > maxFileSize {
		return nil, fmt.Errorf("%s is no file of up to %d MiB beside the lab; check its path", name, maxFileSize>>20)
	}
	data, err := fs.ReadFile(root.FS(), name)
	if !lab.hashed[name] {
		lab.hashed[name], lab.Hash = true, hash(append([]byte(lab.Hash), data...))
	}
	return data, err
}

// ContainerPaths lead to the lists of containers in the built-in kinds.
var ContainerPaths = [][]string{
	{"spec", "initContainers"}, {"spec", "containers"},
	{"spec", "template", "spec", "initContainers"}, {"spec", "template", "spec", "containers"},
	{"spec", "jobTemplate", "spec", "template", "spec", "initContainers"},
	{"spec", "jobTemplate", "spec", "template", "spec", "containers"},
}

// validateObject checks what has to be right before an object reaches the API.
func (k *Cluster) validateObject(doc *yaml.Node) error {
	if yamltree.Get(doc, "apiVersion") == nil || yamltree.Get(doc, "kind") == nil {
		return yamltree.Errorf(doc.Line, "this is no Kubernetes object; give it apiVersion and kind")
	}
	k.objectNames = append(k.objectNames, yamltree.Get(doc, "metadata", "name").Value)
	for _, path := range ContainerPaths {
		for _, container := range yamltree.Items(yamltree.Get(doc, path...)) {
			if image := yamltree.Get(container, "image"); image != nil {
				if err := k.useImage(image.Value); err != nil {
					return yamltree.At(image.Line, err)
				}
			}
		}
	}
	return nil
}

// requireKnown refuses a name that nothing in the case could have. A controller names its
// pods after itself.
func (k *Cluster) requireKnown(what, name string) error {
	for _, known := range k.objectNames {
		if name == known || strings.HasPrefix(name, known+"-") {
			return nil
		}
	}
	return suggest.Unknown(what, name, k.objectNames)
}
