package yamltree

import (
	"cmp"
	"slices"

	"go.yaml.in/yaml/v4"
)

// Block returns a node as kubectl would print it: in block style, with sorted keys, and without comments, anchors or
// null values. It breaks no line, so a secret in the text can still be found.
func Block(n *yaml.Node) string {
	text, _ := yaml.Dump(plain(n), yaml.WithIndent(2), yaml.WithLineWidth(-1)) // every parsed node can be written
	return string(text)
}

func plain(n *yaml.Node) *yaml.Node {
	out := &yaml.Node{Kind: n.Kind, Tag: n.Tag, Value: n.Value, Style: n.Style &^ yaml.FlowStyle}
	if n.Kind != yaml.MappingNode {
		for _, item := range n.Content {
			out.Content = append(out.Content, plain(item))
		}
		return out
	}
	pairs := slices.Collect(slices.Chunk(n.Content, 2))
	slices.SortFunc(pairs, func(a, b []*yaml.Node) int { return cmp.Compare(a[0].Value, b[0].Value) })
	for _, pair := range pairs {
		if !IsNull(pair[1]) {
			out.Content = append(out.Content, plain(pair[0]), plain(pair[1]))
		}
	}
	return out
}
