package lab

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/cgrouplab/cgrouplab/harness/internal/limits"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// A Draft is a case that a command puts together, key by dotted key. It becomes
// a lab by way of a lab's text, so that it is held to the same rules as a file.
// A copy can be changed without changing the original.
type Draft struct {
	node *yaml.Node
	// Dir is where its paths begin.
	Dir string
}

// Draft returns what the case runs and does, without its name and its checks.
func (c *Case) Draft() Draft {
	d := Draft{node: c.keys.Node(), Dir: c.Lab.dir}
	d.Unset("name", "matrix", "repeat", "expect")
	return d
}

// Set gives a key a value.
func (d *Draft) Set(key, value string) {
	d.set(key, &yaml.Node{Kind: yaml.ScalarNode, Value: value, Style: quoting(value)})
}

// quoting keeps YAML from taking a text for null.
func quoting(value string) yaml.Style {
	if value == "" || yamltree.IsNull(&yaml.Node{Kind: yaml.ScalarNode, Value: value}) {
		return yaml.DoubleQuotedStyle
	}
	return 0
}

// SetList gives a key a list of values.
func (d *Draft) SetList(key string, values []string) {
	list := &yaml.Node{Kind: yaml.SequenceNode}
	for _, value := range values {
		list.Content = append(list.Content, yamltree.Text(value, 0))
	}
	d.set(key, list)
}

// SetDrafts gives a key a list of maps.
func (d *Draft) SetDrafts(key string, items ...Draft) {
	list := &yaml.Node{Kind: yaml.SequenceNode}
	for _, item := range items {
		list.Content = append(list.Content, item.node)
	}
	d.set(key, list)
}

// Drafts returns the maps in a key's list.
func (d Draft) Drafts(key string) (items []Draft) {
	if list := yamltree.Get(d.node, key); list != nil {
		for _, item := range list.Content {
			items = append(items, Draft{node: item})
		}
	}
	return items
}

// Has reports whether the draft gives a key.
func (d Draft) Has(key string) bool { return yamltree.Get(d.node, key) != nil }

// Overlay sets the keys of another draft.
func (d *Draft) Overlay(top Draft) { d.node = mergeCase(d.node, top.node) }

// Map returns the draft with each value changed, given the key that it is under.
func (d Draft) Map(change func(key, value string) string) Draft {
	var walk func(key string, n *yaml.Node) *yaml.Node
	walk = func(key string, n *yaml.Node) *yaml.Node {
		if n.Kind == yaml.ScalarNode {
			if text := change(key, n.Value); text != n.Value {
				return yamltree.Text(text, n.Line)
			}
			return n
		}
		out := *n
		out.Content = slices.Clone(n.Content)
		for i, child := range n.Content {
			if n.Kind == yaml.SequenceNode {
				out.Content[i] = walk(key, child)
			} else if i%2 == 1 {
				out.Content[i] = walk(n.Content[i-1].Value, child)
			}
		}
		return &out
	}
	d.node = walk("", d.node)
	return d
}

// Unset removes keys.
func (d *Draft) Unset(keys ...string) {
	for _, key := range keys {
		d.node = yamltree.Without(d.node, axis{key: key}.path()...)
	}
}

func (d *Draft) set(key string, value *yaml.Node) {
	d.node = mergeCase(d.node, yamltree.Nest(axis{key: key}.path(), value))
}

// Text returns the file of a lab of the cases.
func Text(name string, drafts ...Draft) ([]byte, error) {
	var whole Draft
	whole.Set("version", fmt.Sprint(formatVersion))
	whole.Set("name", name)
	whole.SetDrafts("cases", drafts...)
	return yaml.Dump(whole.node, yaml.WithLineWidth(-1))
}

// FromDrafts returns a lab of the cases. Its errors name no file, as there is none.
func FromDrafts(name string, options Options, drafts ...Draft) (*Lab, error) {
	text, err := Text(name, drafts...)
	if err != nil {
		return nil, err
	}
	lab, err := Parse(filepath.Join(drafts[0].Dir, name), text, options)
	if placed, ok := errors.AsType[*yamltree.Error](err); ok {
		return nil, placed.Err
	}
	return lab, err
}

// SetLimit sets a limit from the values of its flag.
func (d *Draft) SetLimit(name string, values ...string) {
	switch limit, _ := limits.Find(name); limit.Form {
	case limits.List:
		d.SetList("limits."+name, values)
	case limits.Pairs:
		for _, pair := range values {
			key, value, _ := strings.Cut(pair, "=")
			d.Set("limits."+name+"."+key, value)
		}
	default:
		d.Set("limits."+name, values[len(values)-1])
	}
}
