package yamltree

import (
	"iter"

	"go.yaml.in/yaml/v4"
)

// Pairs yields the keys and values of a mapping, and nothing for any other node.
func Pairs(n *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		if n == nil || n.Kind != yaml.MappingNode {
			return
		}
		for i := 0; i < len(n.Content); i += 2 {
			if !yield(n.Content[i], n.Content[i+1]) {
				return
			}
		}
	}
}

// Get follows a path of keys from a mapping, and returns nil if it leads nowhere.
func Get(n *yaml.Node, path ...string) *yaml.Node {
	if len(path) == 0 {
		return n
	}
	for key, value := range Pairs(n) {
		if key.Value == path[0] {
			return Get(value, path[1:]...)
		}
	}
	return nil
}

// IsNull reports whether a node is null, be it spelt out or left empty.
func IsNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

// Text returns a scalar that stands at a line.
func Text(value string, line int) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value, Line: line}
}

// Nest returns mappings that lead along path to value.
func Nest(path []string, value *yaml.Node) *yaml.Node {
	if len(path) == 0 {
		return value
	}
	return &yaml.Node{
		Kind:    yaml.MappingNode,
		Line:    value.Line,
		Content: []*yaml.Node{Text(path[0], value.Line), Nest(path[1:], value)},
	}
}

// Without returns a mapping without the key at path, and does not change it.
func Without(n *yaml.Node, path ...string) *yaml.Node {
	if Get(n, path...) == nil {
		return n
	}
	out := *n
	out.Content = nil
	for key, value := range Pairs(n) {
		switch {
		case key.Value != path[0]:
			out.Content = append(out.Content, key, value)
		case len(path) > 1:
			out.Content = append(out.Content, key, Without(value, path[1:]...))
		}
	}
	return &out
}
