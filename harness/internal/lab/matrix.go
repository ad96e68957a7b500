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

func (m *matrix) decode(n *yaml.Node) error {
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
	return want(n, yaml.MappingNode)
}

// path splits the axis's key at its dots, but not those in the name of a
// variable or a file.
func (a axis) path() []string {
	path := strings.Split(a.key, ".")
	if i := slices.IndexFunc(path, func(key string) bool { return slices.Contains([]string{"env", "cgroup-conf", "files", "header"}, key) }); i >= 0 && i < len(path)-1 {
		return append(path[:i+1], strings.Join(path[i+1:], "."))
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

// sources are the keys that say what a container runs. It has only one.
var sources = []string{"workload", "image", "package"}

// merge returns base overlaid by top, and changes neither: maps merge, expect
// lists add up, and anything else is replaced.
func merge(base, top *yaml.Node) *yaml.Node {
	if base == nil || base.Kind != yaml.MappingNode || top.Kind != yaml.MappingNode {
		return top
	}
	out := *top
	out.Content = nil
	newSource := slices.ContainsFunc(sources, func(key string) bool { return yamltree.Get(top, key) != nil })
	for key, value := range yamltree.Pairs(base) {
		over := yamltree.Get(top, key.Value)
		switch {
		case over == nil && newSource && slices.Contains(sources, key.Value):
			continue
		case over == nil:
		case key.Value == "expect" && value.Kind == yaml.SequenceNode && over.Kind == yaml.SequenceNode:
			sum := *over
			sum.Content = slices.Concat(value.Content, over.Content)
			value = &sum
		default:
			value = merge(value, over)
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
