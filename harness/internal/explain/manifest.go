package explain

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	kjson "sigs.k8s.io/json"

	"github.com/cgrouplab/cgrouplab/harness/internal/model"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

var (
	template = []string{"spec", "template", "spec"}
	// specPaths lead from each kind to its pod's spec.
	specPaths = map[string][]string{
		"Pod": {"spec"}, "Deployment": template, "StatefulSet": template, "DaemonSet": template, "ReplicaSet": template,
		"ReplicationController": template, "Job": template, "CronJob": append([]string{"spec", "jobTemplate"}, template...),
	}
	// Other groups have kinds of the same names.
	ownGroups = regexp.MustCompile(`^((apps|batch|extensions)/)?v\w+$`)
)

// A bundle is the objects of one input that bear on its pods.
type bundle struct {
	workloads []object
	ranges    map[string][]corev1.LimitRangeItem // by namespace
	// priorities holds the default one under "".
	priorities map[string]int64
}

type object struct {
	*yaml.Node
	kind string
}

func (o object) namespace() string { return cmp.Or(textOf(o.Node, "metadata", "namespace"), "default") }

func readManifests(docs []*yaml.Node, node Node) (workloads []*Workload, err error) {
	b := bundle{
		ranges:     map[string][]corev1.LimitRangeItem{},
		priorities: map[string]int64{"": 0, "system-cluster-critical": model.CriticalPriority, "system-node-critical": model.CriticalPriority + 1000},
	}
	for _, doc := range docs {
		if err := b.add(object{doc, textOf(doc, "kind")}); err != nil {
			return nil, err
		}
	}
	for _, o := range b.workloads {
		w, err := b.explain(o, node)
		if err != nil {
			return nil, err
		}
		workloads = append(workloads, w)
	}
	return workloads, rank(workloads, node.Usage)
}

func (b *bundle) add(o object) (err error) {
	switch itemKind, isList := strings.CutSuffix(o.kind, "List"); {
	case o.kind == "":
		return yamltree.Errorf(o.Line, "%s begins no Kubernetes object, Compose file or docker run line; an object has apiVersion and kind", firstWords(o.Node))
	case isList:
		for _, item := range yamltree.Items(yamltree.Get(o.Node, "items")) {
			err = cmp.Or(err, b.add(object{item, cmp.Or(textOf(item, "kind"), itemKind)}))
		}
	case o.kind == "PriorityClass":
		value, err := strconv.ParseInt(textOf(o.Node, "value"), 10, 32)
		if err != nil {
			return yamltree.Errorf(lineOf(o.Node, "value"), "the priority %q is not a whole number", textOf(o.Node, "value"))
		}
		if b.priorities[textOf(o.Node, "metadata", "name")] = value; textOf(o.Node, "globalDefault") == "true" {
			b.priorities[""] = value
		}
	case !ownGroups.MatchString(cmp.Or(textOf(o.Node, "apiVersion"), "v1")):
	case o.kind == "LimitRange" && yamltree.Get(o.Node, "spec") != nil:
		var spec corev1.LimitRangeSpec
		_, err = decode(yamltree.Get(o.Node, "spec"), &spec)
		b.ranges[o.namespace()] = append(b.ranges[o.namespace()], spec.Limits...)
	case specPaths[o.kind] != nil:
		b.workloads = append(b.workloads, o)
	default:
		for kind := range specPaths {
			if strings.EqualFold(kind, o.kind) {
				return yamltree.Errorf(lineOf(o.Node, "kind"), "the API knows no kind %q; write %s", o.kind, kind)
			}
		}
	}
	return err
}

func firstWords(n *yaml.Node) string {
	for n.Kind != yaml.ScalarNode && len(n.Content) > 0 {
		n = n.Content[0]
	}
	return fmt.Sprintf("%.40q", n.Value)
}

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
		return nil, yamltree.Errorf(cmp.Or(found, n).Line, "%s is the %s %s, and has to be of type %s; correct it, or render the file if it is a template",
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
	tags := map[reflect.Kind]string{reflect.String: "!!str", reflect.Int32: "!!int", reflect.Int64: "!!int", reflect.Bool: "!!bool", reflect.Slice: "!!seq"}
	if n.ShortTag() == cmp.Or(tags[want], "!!map") {
		return nil
	}
	return n
}

var (
	resourceLists = []string{"requests", "limits", "overhead", "default", "defaultRequest", "min", "max", "maxLimitRequestRatio"}
	embedded      = regexp.MustCompile(`^([A-Z]|$)`)
	// The library would work through any exponent.
	vast = regexp.MustCompile(`[eE][+-]?\d{3}|.{40}`)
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
		case listed && key.Value != strings.ToLower(key.Value) && !strings.ContainsAny(key.Value, "/-"):
			err = yamltree.Errorf(key.Line, "the API knows no resource %q; write %s", key.Value, strings.ToLower(key.Value))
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
	if !vast.MatchString(text) {
		if q, err = resource.ParseQuantity(text); err == nil && q.Sign() >= 0 && q.CmpInt64(1<<50) <= 0 {
			return q, nil
		}
	}
	return q, fmt.Errorf("%.80q is not a quantity from 0 to 1Pi; write one such as 500m or 128Mi, or render the file if it is a template", text)
}
