package limits

import (
	"errors"
	"strconv"

	"github.com/docker/go-units"
	"go.yaml.in/yaml/v4"

	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// A Notation is the way in which a number is written.
type Notation uint8

// The notations.
const (
	Whole Notation = iota
	Fraction
	Bytes // with a unit, such as 512m
)

// A Range holds the numbers that an engine's command line takes for a limit.
type Range struct {
	Notation    Notation
	Least, Most float64
	// Example says what to write.
	Example string
}

var sizeRange = &Range{Bytes, 0, 1 << 50, "a size such as 512m or 2g"}

// Parse returns the number in a text, and whether it is in the range.
func (r *Range) Parse(text string) (float64, bool) {
	n, err := strconv.ParseFloat(text, 64)
	switch {
	case r.Notation == Bytes && text != "-1":
		var bytes int64
		bytes, err = units.RAMInBytes(text)
		n = float64(bytes)
	case r.Notation == Whole:
		_, err = strconv.ParseInt(text, 10, 64)
	}
	return n, err == nil && n >= r.Least && n <= r.Most
}

// FromFlags returns the limits that flags of docker run give, by their names, as a lab would read them.
func FromFlags(flags map[string][]string) (Limits, error) {
	node := &yaml.Node{Kind: yaml.MappingNode}
	for name, values := range flags {
		value := &yaml.Node{Kind: yaml.ScalarNode, Value: values[len(values)-1]}
		if limit, _ := Find(name); limit.Form == List {
			value = &yaml.Node{Kind: yaml.SequenceNode}
			for _, text := range values {
				value.Content = append(value.Content, yamltree.Text(text, 0))
			}
		}
		node.Content = append(node.Content, yamltree.Text(name, 0), value)
	}
	var l Limits
	err := yamltree.Decode(node, &l)
	if err == nil {
		err = l.Validate()
	}
	if located, ok := errors.AsType[*yamltree.Error](err); ok {
		err = located.Err
	}
	return l, err
}
