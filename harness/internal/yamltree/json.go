package yamltree

import (
	"encoding/json"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
)

// JSON returns a tree as JSON. Keys and timestamps stay the text that they are.
func JSON(n *yaml.Node) ([]byte, error) { return appendJSON(nil, n) }

func appendJSON(out []byte, n *yaml.Node) (_ []byte, err error) {
	if n.Kind == yaml.ScalarNode {
		var value any = n.Value
		if tag := n.ShortTag(); tag == "!!int" || tag == "!!float" || tag == "!!bool" || tag == "!!null" {
			if err := n.Decode(&value); err != nil {
				return nil, At(n.Line, err)
			}
		}
		text, err := json.Marshal(value)
		return append(out, text...), At(n.Line, err)
	}
	brackets := map[yaml.Kind]string{yaml.MappingNode: "{}", yaml.SequenceNode: "[]"}[n.Kind]
	out = append(out, brackets[0])
	for i, child := range n.Content {
		switch {
		case n.Kind == yaml.MappingNode && i%2 == 1:
			out = append(out, ':')
		case i > 0:
			out = append(out, ',')
		}
		if n.Kind == yaml.MappingNode && i%2 == 0 {
			child = Text(child.Value, child.Line)
		}
		if out, err = appendJSON(out, child); err != nil {
			return nil, err
		}
	}
	return append(out, brackets[1]), nil
}

// Nearest follows a path such as "spec.containers[0].env[NAME]" as far as it leads.
func Nearest(n *yaml.Node, path string) *yaml.Node {
	for _, key := range strings.FieldsFunc(path, func(r rune) bool { return strings.ContainsRune(".[]", r) }) {
		next := Get(n, key)
		if i, err := strconv.Atoi(key); err == nil && i >= 0 && i < len(Items(n)) {
			next = n.Content[i]
		}
		if next == nil {
			break
		}
		n = next
	}
	return n
}

// Items returns the entries of a list, and nothing for any other node.
func Items(n *yaml.Node) []*yaml.Node {
	if n == nil || n.Kind != yaml.SequenceNode {
		return nil
	}
	return n.Content
}
