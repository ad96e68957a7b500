package manifest

import (
	"bytes"
	"cmp"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// This file finds the line from which Kustomize took a value: the last among the resource and its patches that has the
// same value at the same path.

// A sourceDocument is a resource or a patch of an overlay.
type sourceDocument struct {
	*yaml.Node
	file string
	// kind and name are those of the objects that it is for. Either is "" if a patch is for any.
	kind, name string
	isPatch    bool
	ignores    []string
}

// A patch is an entry of a kustomization. It has a file, or its text is inline.
type patch struct {
	file           string
	inline, target *yaml.Node
}

func (o *overlay) patches() []patch {
	var all []patch
	for _, key := range []string{"patchesStrategicMerge", "patches", "patchesJson6902"} {
		for _, item := range yamltree.Items(yamltree.Get(o.node, key)) {
			p := patch{inline: yamltree.Get(item, "patch"), target: yamltree.Get(item, "target")}
			if strings.Contains(item.Value, "\n") {
				p.inline = item
			} else if p.inline == nil {
				p.file = filepath.Join(o.dir, cmp.Or(item.Value, textOf(item, "path")))
			}
			all = append(all, p)
		}
	}
	return all
}

// sourcesOf returns an overlay's own resources and patches, and keeps their files from being read by themselves.
func (in *Input) sourcesOf(o *overlay) []sourceDocument {
	if sources, isRead := in.sources[o.file]; isRead {
		return sources
	}
	var sources []sourceDocument
	for _, file := range o.resources {
		in.take(file)
		sources = append(sources, readSourceDocuments(file)...)
	}
	sources = append(sources, o.generatedConfigMaps()...)
	for _, p := range o.patches() {
		docs := readSourceDocuments(p.file)
		if p.inline != nil {
			docs = []sourceDocument{newSourceDocument(parseEmbedded(p.inline), o.file)}
		}
		for _, doc := range docs {
			if doc.isPatch = true; p.target != nil {
				doc.kind, doc.name = textOf(p.target, "kind"), textOf(p.target, "name")
			}
			// A target can be a regular expression.
			if strings.ContainsAny(doc.kind+doc.name, "*|(") {
				doc.kind, doc.name = "", ""
			}
			sources = append(sources, doc.withOperationsAsTrees()...)
		}
	}
	in.sources[o.file] = sources
	return sources
}

func newSourceDocument(n *yaml.Node, file string) sourceDocument {
	return sourceDocument{Node: n, file: file, kind: textOf(n, "kind"), name: textOf(n, "metadata", "name")}
}

// readSourceDocuments leaves out what cannot bear on a pod. Kustomize has read the file, so it has no errors.
func readSourceDocuments(file string) []sourceDocument {
	source, _ := ReadSource(file)
	var all []sourceDocument
	for _, d := range splitDocuments(source.Data) {
		kind, _ := topLevel(d.text, "kind")
		if kind == "CustomResourceDefinition" || specPaths[kind] == nil && !slices.Contains(affectsPods, kind) &&
			kind != "" && !bytes.Contains(d.text, []byte("containers")) && !bytes.Contains(d.text, []byte("memory")) &&
			!bytes.Contains(d.text, []byte("cpu")) {
			continue
		}
		docs, _ := d.parse(new(yamltree.Parser))
		for _, n := range docs {
			doc := newSourceDocument(n, file)
			doc.ignores, _ = ignoresIn(d) // without a reason, a comment turns nothing off
			all = append(all, doc)
		}
	}
	return all
}

// withOperationsAsTrees turns each operation of a JSON patch into a tree that has its value at its path.
func (d sourceDocument) withOperationsAsTrees() []sourceDocument {
	if d.Node == nil || d.Kind != yaml.SequenceNode {
		return []sourceDocument{d}
	}
	var trees []sourceDocument
	for _, operation := range d.Content {
		n := yamltree.Get(operation, "value")
		for _, key := range slices.Backward(strings.Split(textOf(operation, "path"), "/")[1:]) {
			if _, err := strconv.Atoi(key); n != nil && (err == nil || key == "-") {
				n = &yaml.Node{Kind: yaml.SequenceNode, Line: n.Line, Content: []*yaml.Node{n}}
			} else if n != nil {
				n = yamltree.Nest([]string{strings.NewReplacer("~1", "/", "~0", "~").Replace(key)}, n)
			}
		}
		d.Node = n
		trees = append(trees, d)
	}
	return trees
}

// generatedConfigMaps returns a document for each variable of a configMapGenerator.
func (o *overlay) generatedConfigMaps() []sourceDocument {
	var all []sourceDocument
	for _, generator := range yamltree.Items(yamltree.Get(o.node, "configMapGenerator")) {
		add := func(pair string, at Position) {
			name, value, _ := strings.Cut(strings.TrimSpace(pair), "=")
			for _, text := range []string{value, strings.Trim(value, `"'`)} {
				all = append(all, sourceDocument{
					Node: yamltree.Nest([]string{"data", name}, yamltree.Text(text, at.Line)), file: at.File,
					kind: "ConfigMap", name: textOf(generator, "name"), isPatch: true,
				})
			}
		}
		for _, literal := range yamltree.Items(yamltree.Get(generator, "literals")) {
			add(literal.Value, Position{o.file, literal.Line})
		}
		for _, file := range yamltree.Items(yamltree.Get(generator, "envs")) {
			source, _ := ReadSource(filepath.Join(o.dir, file.Value)) // Kustomize has read it
			for i, line := range strings.Split(string(source.Data), "\n") {
				add(line, Position{source.Name, i + 1})
			}
		}
	}
	return all
}

// markFromSources gives each node of an object its origin, or else the overlay's place. It returns the rules that the
// comments in the object's sources turn off.
func (o *origins) markFromSources(n *yaml.Node, sources []sourceDocument, overlay Position) (ignores []string) {
	kind, name := textOf(n, "kind"), textOf(n, "metadata", "name")
	// An overlay can add a prefix and a suffix, so the object comes from the resource with the longest name in its own.
	sources = slices.DeleteFunc(slices.Clone(sources), func(d sourceDocument) bool {
		return d.Node == nil || d.kind != kind && (d.kind != "" || !d.isPatch) || !strings.Contains(name, d.name)
	})
	original := ""
	for _, d := range sources {
		if !d.isPatch && len(d.name) > len(original) {
			original = d.name
		}
	}
	sources = slices.DeleteFunc(sources, func(d sourceDocument) bool {
		return d.name != original && (!d.isPatch || d.name != "" && !strings.Contains(d.name, original))
	})
	for _, d := range sources {
		ignores = append(ignores, d.ignores...)
	}
	o.mark(n, sources, overlay)
	return ignores
}

// mark is given, of each source, the node at the same path.
func (o *origins) mark(n *yaml.Node, sources []sourceDocument, overlay Position) {
	at := overlay
	for _, d := range sources {
		if n.Kind == yaml.ScalarNode && d.Value == n.Value || n.Kind != yaml.ScalarNode && at == overlay {
			at = Position{d.file, d.Line}
		}
	}
	n.Line = o.add(at)
	for key, value := range yamltree.Pairs(n) {
		var below []sourceDocument
		for _, d := range sources {
			if d.Node = yamltree.Get(d.Node, key.Value); d.Node != nil {
				below = append(below, d)
			}
		}
		o.mark(value, below, overlay)
		key.Line = value.Line
	}
	for _, item := range yamltree.Items(n) {
		var below []sourceDocument
		for _, d := range sources {
			for _, d.Node = range yamltree.Items(d.Node) {
				if name := textOf(d.Node, "name"); (name == "" || name == textOf(item, "name")) &&
					d.Value == item.Value {
					below = append(below, d)
				}
			}
		}
		o.mark(item, below, overlay)
	}
}
