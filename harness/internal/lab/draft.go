package lab

import (
	"fmt"
	"slices"

	"go.yaml.in/yaml/v4"

	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// A Draft is a case that a command puts together, key by dotted key. It becomes
// a lab by way of a lab's text, so that it is held to the same rules as a file.
type Draft struct{ node *yaml.Node }

// Set gives a key a value.
func (d *Draft) Set(key, value string) { d.set(key, yamltree.Text(value, 0)) }

// SetList gives a key a list of values.
func (d *Draft) SetList(key string, values []string) {
	list := &yaml.Node{Kind: yaml.SequenceNode}
	for _, value := range values {
		list.Content = append(list.Content, yamltree.Text(value, 0))
	}
	d.set(key, list)
}

func (d *Draft) set(key string, value *yaml.Node) {
	d.node = merge(d.node, yamltree.Nest(axis{key: key}.path(), value))
}

// SourceKey returns the key under which a case names target.
func SourceKey(target string) string {
	if slices.Contains(Workloads(), target) {
		return "workload"
	}
	return "image"
}

// FromDrafts returns a lab of the cases.
func FromDrafts(name string, options Options, drafts ...Draft) (*Lab, error) {
	var whole Draft
	whole.set("version", &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(formatVersion)})
	whole.Set("name", name)
	cases := &yaml.Node{Kind: yaml.SequenceNode}
	for _, d := range drafts {
		cases.Content = append(cases.Content, d.node)
	}
	whole.set("cases", cases)
	text, err := yaml.Dump(whole.node)
	if err != nil {
		return nil, err
	}
	return Parse(name, text, options)
}
