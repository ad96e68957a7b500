package lab

import (
	"encoding"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/cgrouplab/cgrouplab/harness/internal/suggest"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// The types of the lab format are filled by reflection, under the keys in their
// json tags, from which the JSON Schema is made too. The YAML library's own
// decoding would turn 1.20 into 1.2 and could not suggest a key.

// A nodeDecoder is a type with more than one shape in YAML.
type nodeDecoder interface{ decode(*yaml.Node) error }

// origin, embedded in a struct, remembers the node that the struct came from.
type origin struct{ node *yaml.Node }

func (o *origin) setOrigin(n *yaml.Node) { o.node = n }

// line returns the line of the value at path, or else that of the whole.
func (o origin) line(path ...string) int {
	switch n := yamltree.Get(o.node, path...); {
	case n != nil:
		return n.Line
	case o.node != nil:
		return o.node.Line
	}
	return 0
}

func (o origin) has(key string) bool {
	n := yamltree.Get(o.node, key)
	return n != nil && !yamltree.IsNull(n)
}

func decode[T any](n *yaml.Node, into *T) error { return decodeValue(n, reflect.ValueOf(into).Elem()) }

func decodeValue(n *yaml.Node, v reflect.Value) error {
	if yamltree.IsNull(n) {
		if n.Value == "" {
			return yamltree.Errorf(n.Line, "a value is missing; give one, or write null to leave it unset")
		}
		return nil
	}
	if v.Kind() == reflect.Pointer {
		v.Set(reflect.New(v.Type().Elem()))
		v = v.Elem()
	}
	switch target := v.Addr().Interface().(type) {
	case nodeDecoder:
		return yamltree.At(n.Line, target.decode(n))
	case encoding.TextUnmarshaler:
		if err := want(n, yaml.ScalarNode); err != nil {
			return err
		}
		return yamltree.At(n.Line, target.UnmarshalText([]byte(n.Value)))
	}
	switch v.Kind() {
	case reflect.Struct:
		return decodeStruct(n, v)
	case reflect.Map:
		return decodeMap(n, v)
	case reflect.Slice:
		return decodeList(n, v)
	}
	return decodeScalar(n, v)
}

func decodeStruct(n *yaml.Node, v reflect.Value) error {
	if err := want(n, yaml.MappingNode); err != nil {
		return err
	}
	if o, ok := v.Addr().Interface().(interface{ setOrigin(*yaml.Node) }); ok {
		o.setOrigin(n)
	}
	var keys []string
	fields := map[string][]int{}
	for _, f := range reflect.VisibleFields(v.Type()) {
		if key, _, _ := strings.Cut(f.Tag.Get("json"), ","); key != "" && key != "-" {
			keys, fields[key] = append(keys, key), f.Index
		}
	}
	for key, value := range yamltree.Pairs(n) {
		if fields[key.Value] == nil {
			return yamltree.At(key.Line, suggest.Unknown("key", key.Value, keys))
		}
		if err := decodeValue(value, v.FieldByIndex(fields[key.Value])); err != nil {
			return err
		}
	}
	return nil
}

func decodeMap(n *yaml.Node, v reflect.Value) error {
	v.Set(reflect.MakeMap(v.Type()))
	for key, value := range yamltree.Pairs(n) {
		element := reflect.New(v.Type().Elem()).Elem()
		if err := decodeValue(value, element); err != nil {
			return err
		}
		if !yamltree.IsNull(value) {
			v.SetMapIndex(reflect.ValueOf(key.Value), element)
		}
	}
	return want(n, yaml.MappingNode)
}

func decodeList(n *yaml.Node, v reflect.Value) error {
	if err := want(n, yaml.SequenceNode); err != nil {
		return err
	}
	v.Set(reflect.MakeSlice(v.Type(), len(n.Content), len(n.Content)))
	for i, item := range n.Content {
		if yamltree.IsNull(item) {
			return yamltree.Errorf(item.Line, "the list has an empty entry; remove it, or quote it if it is text")
		}
		if err := decodeValue(item, v.Index(i)); err != nil {
			return err
		}
	}
	return nil
}

func decodeScalar(n *yaml.Node, v reflect.Value) error {
	if err := want(n, yaml.ScalarNode); err != nil {
		return err
	}
	switch v.Kind() {
	case reflect.Bool:
		b, err := strconv.ParseBool(n.Value)
		if err != nil {
			return yamltree.Errorf(n.Line, "%q is not true or false", n.Value)
		}
		v.SetBool(b)
	case reflect.Int, reflect.Int64:
		i, err := strconv.ParseInt(n.Value, 10, 64)
		if err != nil {
			return yamltree.Errorf(n.Line, "%q is not a whole number", n.Value)
		}
		v.SetInt(i)
	default:
		v.SetString(n.Value)
	}
	return nil
}

var shapes = map[yaml.Kind]string{yaml.ScalarNode: "a single value", yaml.SequenceNode: "a list", yaml.MappingNode: "a map"}

func want(n *yaml.Node, kind yaml.Kind) error {
	// YAML reads "! running" and "!running" as tags, and would drop the negation.
	if n.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(n.ShortTag(), "!!") || n.Tag == "!" {
		return yamltree.Errorf(n.Line, "YAML takes the leading %s for a tag; put the whole value in quotes", n.Tag)
	}
	if n.Kind == kind {
		return nil
	}
	found := shapes[n.Kind]
	if n.Kind == yaml.ScalarNode {
		found = fmt.Sprintf("%.80q", n.Value)
	}
	return yamltree.Errorf(n.Line, "found %s where %s belongs", found, shapes[kind])
}

// A List is a list that may be written as its one entry.
type List []string

func (l *List) decode(n *yaml.Node) error { return decode(asList(n), (*[]string)(l)) }

func asList(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.ScalarNode {
		return &yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{n}}
	}
	return n
}
