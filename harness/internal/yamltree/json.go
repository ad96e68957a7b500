package yamltree

import (
	"encoding/json"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
)

// JSON returns a tree as JSON for Kubernetes. A key whose value is null is left out,
// and keys and timestamps stay the text that they are.
func JSON(n *yaml.Node) ([]byte, error) { return appendJSON(nil, n) }

func appendJSON(out []byte, n *yaml.Node) (_ []byte, err error) {
	if n.Kind == yaml.ScalarNode {
		var value any = n.Value
		if tag := n.ShortTag(); tag == "!!int" || tag == "!!float" || tag == "!!bool" || tag == "!!null" {
			if err := n.Decode(&value); err != nil {
				return nil, At(n.Line, err)
			}
		}
		if flag, ok := oldFlags[strings.ToLower(n.Value)]; ok && n.Style == 0 {
			value = flag
		}
		text, err := json.Marshal(value)
		return append(out, text...), At(n.Line, err)
	}
	if n.Kind == yaml.SequenceNode {
		out = append(out, '[')
		for _, item := range n.Content {
			if out, err = appendJSON(separated(out), item); err != nil {
				return nil, err
			}
		}
		return append(out, ']'), nil
	}
	out = append(out, '{')
	for key, value := range Pairs(n) {
		if !IsNull(value) {
			name, _ := json.Marshal(key.Value) // any text can be
			if out, err = appendJSON(append(append(separated(out), name...), ':'), value); err != nil {
				return nil, err
			}
		}
	}
	return append(out, '}'), nil
}

func separated(out []byte) []byte {
	if last := out[len(out)-1]; last == '[' || last == '{' {
		return out
	}
	return append(out, ',')
}

// oldFlags are the words that YAML 1.1, and so kubectl, takes for true and false.
var oldFlags = map[string]bool{"yes": true, "on": true, "no": false, "off": false}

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

// LineOf returns the line of the value at a path, or of the nearest one above it that exists.
func LineOf(n *yaml.Node, path string) int { return Nearest(n, path).Line }
