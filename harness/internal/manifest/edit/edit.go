// Package edit changes values in the text of a YAML file, and leaves every other byte as it is.
package edit

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

const bom = "\ufeff"

// A File is a YAML file, and one mapping in it that is to be changed.
type File struct {
	// text has no byte order mark.
	text   string
	hasBOM bool
	// document and path lead to the mapping. A step of a path is a key, or an index in a list.
	document int
	path     []string
}

func parse(text string) (documents []*yaml.Node, err error) {
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, err
		}
		documents = append(documents, document.Content[0])
	}
}

// Open returns the file with the one mapping for which isWanted holds. It is given the mapping's path.
func Open(data []byte, isWanted func(path []string, mapping *yaml.Node) bool) (*File, error) {
	f := &File{text: string(bytes.TrimPrefix(data, []byte(bom))), hasBOM: bytes.HasPrefix(data, []byte(bom))}
	if strings.ContainsRune(f.text, 0) {
		return nil, errors.New("it is not saved as UTF-8")
	}
	documents, err := parse(f.text)
	if err != nil {
		return nil, err
	}
	found := 0
	var walk func(document int, path []string, n *yaml.Node)
	walk = func(document int, path []string, n *yaml.Node) {
		if n.Kind == yaml.MappingNode && isWanted(path, n) {
			f.document, f.path = document, slices.Clone(path)
			found++
		}
		for i, child := range n.Content {
			if n.Kind == yaml.SequenceNode {
				walk(document, append(path, strconv.Itoa(i)), child)
			} else if i%2 == 1 {
				walk(document, append(path, n.Content[i-1].Value), child)
			}
		}
	}
	for i, document := range documents {
		walk(i, nil, document)
	}
	if found != 1 {
		return nil, errors.New("it is not written out in exactly one place of this file")
	}
	return f, nil
}

// Bytes returns the file with its changes.
func (f *File) Bytes() []byte {
	if f.hasBOM {
		return []byte(bom + f.text)
	}
	return []byte(f.text)
}

// child returns the key, if the parent is a mapping, and the value at one step of a path. It follows no alias.
func child(parent *yaml.Node, step string) (key, value *yaml.Node) {
	for i, n := range parent.Content {
		if parent.Kind == yaml.SequenceNode && strconv.Itoa(i) == step {
			return nil, n
		}
		if parent.Kind == yaml.MappingNode && i%2 == 0 && n.Value == step {
			return n, parent.Content[i+1]
		}
	}
	return nil, nil
}

// Get returns the node that is written at a path below the mapping, or nil.
func (f *File) Get(path ...string) *yaml.Node {
	documents, _ := parse(f.text) // every change is parsed before it is kept
	n := documents[f.document]
	for _, step := range slices.Concat(f.path, path) {
		if _, n = child(n, step); n == nil {
			return nil
		}
	}
	return n
}

// Set gives a text to the scalar at a path, and adds the keys that lead to it.
func (f *File) Set(value string, path ...string) error {
	return f.change(path, &yaml.Node{Kind: yaml.ScalarNode, Value: value, Tag: "!!str"}, false)
}

// SetNumber is Set for a value that needs no quotes, as it may be read as a number.
func (f *File) SetNumber(value string, path ...string) error {
	return f.change(path, &yaml.Node{Kind: yaml.ScalarNode, Value: value}, false)
}

// Append adds an item to the list at a path, and adds the list if there is none.
func (f *File) Append(item *yaml.Node, path ...string) error { return f.change(path, item, true) }

func (f *File) change(below []string, value *yaml.Node, isItem bool) error {
	documents, _ := parse(f.text) // every change is parsed before it is kept
	path := slices.Concat(f.path, below)
	// n becomes the last node of the path that exists, under key, and path the steps that are left.
	var key *yaml.Node
	n, inFlow := documents[f.document], false
	for ; ; path = path[1:] {
		if err := requireUnshared(documents, n); err != nil {
			return err
		}
		if len(path) == 0 {
			break
		}
		nextKey, next := child(n, path[0])
		if next == nil {
			break
		}
		key, n, inFlow = nextKey, next, inFlow || n.Style&yaml.FlowStyle != 0
	}
	if err := requireNotInherited(n, path); err != nil {
		return err
	}
	if isItem {
		value = &yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{value}}
	}
	value = yamltree.Nest(path, value)
	changed, err := text(f.text).put(key, n, value, inFlow)
	if err != nil {
		return yamltree.At(n.Line, err)
	}
	// The text has to mean what the same change to the tree does.
	if value.Kind == yaml.ScalarNode || yamltree.IsNull(n) {
		*n = *value
	} else {
		n.Content = append(n.Content, value.Content...)
	}
	after, err := parse(changed)
	if err != nil || !reflect.DeepEqual(meaningOf(documents...), meaningOf(after...)) {
		return yamltree.Errorf(n.Line, "%s is written in a way that cannot be changed safely", strings.Join(below, "."))
	}
	f.text = changed
	return nil
}

// meaningOf returns every text below some nodes with its path, whatever their style and the order of their keys.
func meaningOf(nodes ...*yaml.Node) map[string]string {
	all := map[string]string{}
	var walk func(path string, n *yaml.Node)
	walk = func(path string, n *yaml.Node) {
		all[path] = fmt.Sprint(n.Kind, len(n.Content), n.Value)
		for i, child := range n.Content {
			if n.Kind == yaml.SequenceNode {
				walk(fmt.Sprint(path, "/", i), child)
			} else if i%2 == 1 {
				walk(path+"/"+strconv.Quote(n.Content[i-1].Value), child)
			}
		}
	}
	walk("", &yaml.Node{Kind: yaml.SequenceNode, Content: nodes})
	return all
}

// requireUnshared returns an error if a change to a node would also show somewhere else.
func requireUnshared(documents []*yaml.Node, n *yaml.Node) error {
	if n.Kind == yaml.AliasNode {
		return yamltree.Errorf(n.Line, "it takes *%s from line %d, which others may share", n.Value, n.Alias.Line)
	}
	var usesIt func(*yaml.Node) bool
	usesIt = func(other *yaml.Node) bool { return other.Alias == n || slices.ContainsFunc(other.Content, usesIt) }
	if n.Anchor != "" && slices.ContainsFunc(documents, usesIt) {
		return yamltree.Errorf(n.Line, "others share the anchor &%s", n.Anchor)
	}
	return nil
}

// requireNotInherited returns an error if a new key would hide one that a mapping gets through a merge key.
func requireNotInherited(n *yaml.Node, missing []string) error {
	var gives func(*yaml.Node) bool
	gives = func(source *yaml.Node) bool {
		if source.Kind == yaml.AliasNode {
			return gives(source.Alias)
		}
		if source.Kind == yaml.SequenceNode {
			return slices.ContainsFunc(source.Content, gives)
		}
		_, own := child(source, missing[0])
		_, merged := child(source, "<<")
		return own != nil || merged != nil && gives(merged)
	}
	if key, merged := child(n, "<<"); merged != nil && len(missing) > 0 && gives(merged) {
		return yamltree.Errorf(key.Line, "it takes %s from an anchor, which others may share", missing[0])
	}
	return nil
}
