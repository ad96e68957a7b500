package lab

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// A matrix is its axes, in the order of the file.
type matrix []axis

type axis struct {
	key    string
	line   int
	values []*yaml.Node
}

func (m *matrix) DecodeYAML(n *yaml.Node) error {
	for key, values := range yamltree.Pairs(n) {
		if values.Kind != yaml.SequenceNode || len(values.Content) == 0 {
			return yamltree.Errorf(key.Line, "the axis %s needs a list of values, such as [a, b]", key.Value)
		}
		a := axis{key.Value, key.Line, values.Content}
		if top := a.path()[0]; top == "name" || top == "matrix" || top == "expect" {
			return yamltree.Errorf(key.Line, "%s cannot be an axis; write several cases instead", top)
		}
		seen := map[string]bool{}
		for _, value := range a.values {
			if seen[label(value)] {
				return yamltree.Errorf(value.Line, "the axis %s has %s twice; keep one", a.key, label(value))
			}
			seen[label(value)] = true
		}
		*m = append(*m, a)
	}
	return yamltree.RequireKind(n, yaml.MappingNode)
}

// path splits the axis's key at its dots, but not at those in the name of a variable, a file or a header.
func (a axis) path() []string {
	path := strings.Split(a.key, ".")
	for i, key := range path[:len(path)-1] {
		isName := i == 1 && (path[0] == "containers" || path[0] == "parents" || path[0] == "manifests")
		if !isName && slices.Contains([]string{"env", "cgroup-conf", "files", "header"}, key) {
			return append(path[:i+1], strings.Join(path[i+1:], "."))
		}
	}
	return path
}

// numeric reports whether checks read the axis's values as numbers.
func (a axis) numeric() bool {
	last := a.path()[len(a.path())-1]
	return last != "go" && last != "go-mod" && !slices.ContainsFunc(a.values, func(n *yaml.Node) bool {
		return n.ShortTag() != "!!int" && n.ShortTag() != "!!float"
	})
}

// with returns the matrix with more axes, which replace those of the same key.
func (m matrix) with(axes ...axis) matrix {
	m = slices.Clone(m)
	for _, a := range axes {
		if i := m.index(a.key); i >= 0 {
			m[i] = a
		} else {
			m = append(m, a)
		}
	}
	return m
}

func (m matrix) index(key string) int {
	return slices.IndexFunc(m, func(a axis) bool { return a.key == key })
}

// size returns the number of combinations, or maxCases+1 if that is less.
func (m matrix) size() int {
	size := 1
	for _, a := range m {
		size = min(size*len(a.values), maxCases+1)
	}
	return size
}

// combination returns a value for each axis. The last axis changes fastest.
func (m matrix) combination(n int) []*yaml.Node {
	values := make([]*yaml.Node, len(m))
	for i, a := range slices.Backward(m) {
		values[i] = a.values[n%len(a.values)]
		n /= len(a.values)
	}
	return values
}

// label returns a matrix value as records and tables show it.
func label(n *yaml.Node) string {
	var parts []string
	switch {
	case yamltree.IsNull(n):
		return "unset"
	case n.Kind == yaml.ScalarNode:
		return n.Value
	case n.Kind == yaml.SequenceNode:
		for _, item := range n.Content {
			parts = append(parts, label(item))
		}
	default:
		for key, value := range yamltree.Pairs(n) {
			parts = append(parts, key.Value+"="+label(value))
		}
	}
	if parts == nil {
		return "none"
	}
	return strings.Join(parts, " ")
}

// programKeys are the keys that say what a container runs. It has only one.
var programKeys = []string{"workload", "image", "package"}

// merge returns base overlaid by top, and changes neither. Maps merge, and anything else is replaced.
func merge(base, top *yaml.Node) *yaml.Node {
	return mergeMaps(base, top, func(_ string, base, top *yaml.Node) *yaml.Node { return merge(base, top) })
}

// mergeCase is merge for the keys of a case or of one of its containers. At that level, and at no other, expect
// lists add up, and a new workload, image or package replaces the old one.
func mergeCase(base, top *yaml.Node) *yaml.Node {
	givesSource := slices.ContainsFunc(programKeys, func(key string) bool {
		n := yamltree.Get(top, key)
		return n != nil && !yamltree.IsNull(n)
	})
	if givesSource && base != nil {
		for _, key := range programKeys {
			if yamltree.Get(top, key) == nil {
				base = yamltree.Without(base, key)
			}
		}
	}
	return mergeMaps(base, top, func(key string, base, top *yaml.Node) *yaml.Node {
		switch {
		case key == "expect" && base.Kind == yaml.SequenceNode && top.Kind == yaml.SequenceNode:
			sum := *top
			sum.Content = slices.Concat(base.Content, top.Content)
			return &sum
		case key == "containers":
			return mergeMaps(base, top, func(_ string, base, top *yaml.Node) *yaml.Node { return mergeCase(base, top) })
		}
		return merge(base, top)
	})
}

// mergeMaps merges one level of two maps, and calls resolve for each key that both have.
func mergeMaps(base, top *yaml.Node, resolve func(key string, base, top *yaml.Node) *yaml.Node) *yaml.Node {
	if base == nil || base.Kind != yaml.MappingNode || top.Kind != yaml.MappingNode {
		return top
	}
	out := *top
	out.Content = nil
	for key, value := range yamltree.Pairs(base) {
		if over := yamltree.Get(top, key.Value); over != nil {
			value = resolve(key.Value, value, over)
		}
		out.Content = append(out.Content, key, value)
	}
	for key, value := range yamltree.Pairs(top) {
		if yamltree.Get(base, key.Value) == nil {
			out.Content = append(out.Content, key, value)
		}
	}
	return &out
}
