package yamltree

import (
	"encoding"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/cgrouplab/cgrouplab/harness/internal/suggest"
)

// A Decoder is a type that decodes itself, because it has more than one shape in YAML.
type Decoder interface{ DecodeYAML(*yaml.Node) error }

// Position is embedded in a struct to remember the node that the struct came from.
type Position struct{ node *yaml.Node }

func (o *Position) setPosition(n *yaml.Node) { o.node = n }

// Line returns the line of the value at path, or else that of the whole.
func (o Position) Line(path ...string) int {
	switch n := Get(o.node, path...); {
	case n != nil:
		return n.Line
	case o.node != nil:
		return o.node.Line
	}
	return 0
}

// Has reports whether the struct's node gives a key a value other than null.
func (o Position) Has(key string) bool {
	n := Get(o.node, key)
	return n != nil && !IsNull(n)
}

// Decode fills a value from a tree. Structs are filled under the keys in their json tags. The YAML library's own
// decoding would turn 1.20 into 1.2, and could not suggest a key.
func Decode[T any](n *yaml.Node, into *T) error { return decodeValue(n, reflect.ValueOf(into).Elem()) }

func decodeValue(n *yaml.Node, v reflect.Value) error {
	if IsNull(n) {
		if n.Value == "" {
			return Errorf(n.Line, "a value is missing; give one, or write null to leave it unset")
		}
		return nil
	}
	if v.Kind() == reflect.Pointer {
		v.Set(reflect.New(v.Type().Elem()))
		v = v.Elem()
	}
	switch target := v.Addr().Interface().(type) {
	case Decoder:
		return At(n.Line, target.DecodeYAML(n))
	case encoding.TextUnmarshaler:
		if err := RequireKind(n, yaml.ScalarNode); err != nil {
			return err
		}
		return At(n.Line, target.UnmarshalText([]byte(n.Value)))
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
	if err := RequireKind(n, yaml.MappingNode); err != nil {
		return err
	}
	if o, ok := v.Addr().Interface().(interface{ setPosition(*yaml.Node) }); ok {
		o.setPosition(n)
	}
	var keys []string
	fields := map[string][]int{}
	for _, f := range reflect.VisibleFields(v.Type()) {
		if key, _, _ := strings.Cut(f.Tag.Get("json"), ","); key != "" && key != "-" {
			keys, fields[key] = append(keys, key), f.Index
		}
	}
	for key, value := range Pairs(n) {
		if fields[key.Value] == nil {
			return At(key.Line, suggest.Unknown("key", key.Value, keys))
		}
		if err := decodeValue(value, v.FieldByIndex(fields[key.Value])); err != nil {
			return err
		}
	}
	return nil
}

func decodeMap(n *yaml.Node, v reflect.Value) error {
	v.Set(reflect.MakeMap(v.Type()))
	for key, value := range Pairs(n) {
		element := reflect.New(v.Type().Elem()).Elem()
		if err := decodeValue(value, element); err != nil {
			return err
		}
		if !IsNull(value) {
			v.SetMapIndex(reflect.ValueOf(key.Value), element)
		}
	}
	return RequireKind(n, yaml.MappingNode)
}

func decodeList(n *yaml.Node, v reflect.Value) error {
	if err := RequireKind(n, yaml.SequenceNode); err != nil {
		return err
	}
	v.Set(reflect.MakeSlice(v.Type(), len(n.Content), len(n.Content)))
	for i, item := range n.Content {
		if IsNull(item) {
			return Errorf(item.Line, "the list has an empty entry; remove it, or quote it if it is text")
		}
		if err := decodeValue(item, v.Index(i)); err != nil {
			return err
		}
	}
	return nil
}

func decodeScalar(n *yaml.Node, v reflect.Value) error {
	if err := RequireKind(n, yaml.ScalarNode); err != nil {
		return err
	}
	switch v.Kind() {
	case reflect.Bool:
		b, err := strconv.ParseBool(n.Value)
		if err != nil {
			return Errorf(n.Line, "%q is not true or false", n.Value)
		}
		v.SetBool(b)
	case reflect.Int, reflect.Int64:
		i, err := strconv.ParseInt(n.Value, 10, 64)
		if err != nil {
			return Errorf(n.Line, "%q is not a whole number", n.Value)
		}
		v.SetInt(i)
	default:
		v.SetString(n.Value)
	}
	return nil
}

var kindNames = map[yaml.Kind]string{
	yaml.ScalarNode: "a single value", yaml.SequenceNode: "a list", yaml.MappingNode: "a map",
}

// RequireKind returns an error unless the node is of that kind and has no tag of its own.
func RequireKind(n *yaml.Node, kind yaml.Kind) error {
	// YAML reads "! running" and "!running" as tags, and would drop the negation.
	if n.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(n.ShortTag(), "!!") || n.Tag == "!" {
		return Errorf(n.Line, "YAML takes the leading %s for a tag; put the whole value in quotes", n.Tag)
	}
	if n.Kind == kind {
		return nil
	}
	found := kindNames[n.Kind]
	if n.Kind == yaml.ScalarNode {
		found = fmt.Sprintf("%.80q", n.Value)
	}
	return Errorf(n.Line, "found %s where %s belongs", found, kindNames[kind])
}

// A List is a list that may be written as its one entry.
type List []string

// DecodeYAML reads a list, or its only entry.
func (l *List) DecodeYAML(n *yaml.Node) error { return Decode(AsList(n), (*[]string)(l)) }

// AsList returns a single value as a list of one, and any other node as it is.
func AsList(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.ScalarNode {
		return &yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{n}}
	}
	return n
}

// DecodeFields decodes a struct by its fields, even if it is a Decoder. Such a type's DecodeYAML may call it.
func DecodeFields[T any](n *yaml.Node, into *T) error {
	return decodeStruct(n, reflect.ValueOf(into).Elem())
}

// Node returns the node that the struct was decoded from, or nil.
func (o Position) Node() *yaml.Node { return o.node }
