package manifest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
	"k8s.io/apimachinery/pkg/api/resource"
	kjson "sigs.k8s.io/json"

	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// decode reads a tree as the API server does, and returns the fields that it does
// not know.
func decode[T any](n *yaml.Node, into *T) (unknown []string, err error) {
	if err := checkQuantities(n, ""); err != nil {
		return nil, err
	}
	data, err := yamltree.JSON(n)
	if err != nil {
		return nil, err
	}
	strict, err := kjson.UnmarshalStrict(data, into, kjson.DisallowUnknownFields)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		found := find(n, strings.Split(wrong.Field, "."), wrong.Type.Kind())
		return nil, yamltree.Errorf(cmp.Or(found, n).Line,
			"%s is the %s %s, and has to be of type %s; correct it, or render the file if it is a template",
			cmp.Or(wrong.Field, "the spec"), wrong.Value, firstWords(cmp.Or(found, n)), wrong.Type)
	}
	for _, e := range strict {
		if field, ok := errors.AsType[kjson.FieldError](e); ok {
			unknown = append(unknown, field.FieldPath())
		}
	}
	return unknown, yamltree.At(n.Line, err)
}

// find returns the value of the wrong type at a path, which lacks the places in
// lists and may name embedded structs.
func find(n *yaml.Node, path []string, want reflect.Kind) *yaml.Node {
	if n.Kind == yaml.SequenceNode && (len(path) > 0 || want != reflect.Slice) {
		for _, item := range n.Content {
			if found := find(item, path, want); found != nil {
				return found
			}
		}
		return nil
	}
	if len(path) > 0 {
		if next := yamltree.Get(n, path[0]); next != nil || embedded.MatchString(path[0]) {
			return find(cmp.Or(next, n), path[1:], want)
		}
		return nil
	}
	tags := map[reflect.Kind]string{
		reflect.String: "!!str",
		reflect.Int32:  "!!int",
		reflect.Int64:  "!!int",
		reflect.Bool:   "!!bool",
		reflect.Slice:  "!!seq",
	}
	if n.ShortTag() == cmp.Or(tags[want], "!!map") {
		return nil
	}
	return n
}

var (
	resourceLists = []string{
		"requests", "limits", "overhead", "podFixed", "default", "defaultRequest", "min", "max", "maxLimitRequestRatio",
	}
	resourceName = regexp.MustCompile(`^(cpu|memory|(ephemeral-)?storage|hugepages-.*|.*/.*)$`)
	embedded     = regexp.MustCompile(`^([A-Z]|$)`)
	// The library would work through any exponent.
	tooLarge = regexp.MustCompile(`[eE][+-]?\d{3}|.{40}`)
)

// checkQuantities names the line of a bad one, which decoding would not.
func checkQuantities(n *yaml.Node, under string) error {
	for _, item := range yamltree.Items(n) {
		if err := checkQuantities(item, ""); err != nil {
			return err
		}
	}
	for key, value := range yamltree.Pairs(n) {
		err := checkQuantities(value, key.Value)
		switch listed := slices.Contains(resourceLists, under); {
		case err != nil || under == "nodeSelector" || yamltree.IsNull(value):
		case listed && !resourceName.MatchString(key.Value):
			err = yamltree.Errorf(key.Line, "the API knows no resource %q; write cpu, memory or ephemeral-storage",
				key.Value)
		case key.Value == "value" && strings.HasPrefix(textOf(n, "name"), "GO") && strings.Contains(value.Value, "{{"):
			err = yamltree.Errorf(value.Line, "%.80q is a template; render it first, as with helm template",
				value.Value)
		case listed || key.Value == "sizeLimit" || key.Value == "divisor":
			_, err = ParseQuantity(strings.TrimSpace(value.Value))
			err = yamltree.At(value.Line, err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// ParseQuantity reads a Kubernetes quantity from 0 to a pebibyte.
func ParseQuantity(text string) (q resource.Quantity, err error) {
	if !tooLarge.MatchString(text) {
		if q, err = resource.ParseQuantity(text); err == nil && q.Sign() >= 0 && q.CmpInt64(1<<50) <= 0 {
			return q, nil
		}
	}
	return q, fmt.Errorf("%.80q is not a quantity from 0 to 1Pi; write one such as 500m or 128Mi, or render the file "+
		"if it is a template", text)
}
