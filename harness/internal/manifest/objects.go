package manifest

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
	corev1 "k8s.io/api/core/v1"

	"github.com/cgrouplab/cgrouplab/harness/internal/model"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

var (
	template = []string{"spec", "template", "spec"}
	// specPaths lead from each kind to its pod's spec.
	specPaths = map[string][]string{
		"Pod":                   {"spec"},
		"Deployment":            template,
		"StatefulSet":           template,
		"DaemonSet":             template,
		"ReplicaSet":            template,
		"ReplicationController": template,
		"Job":                   template,
		"CronJob":               append([]string{"spec", "jobTemplate"}, template...),
	}
	// Other groups have kinds of the same names.
	ownGroups = regexp.MustCompile(`^((apps|batch|extensions)/)?v\w+$`)
)

// objects holds the objects of one input that affect its pods.
type objects struct {
	workloads []object
	ranges    map[string][]LimitRange        // by namespace
	overheads map[string]corev1.ResourceList // by RuntimeClass
	// priorities holds the default one under "".
	priorities map[string]int64
}

type object struct {
	*yaml.Node
	kind string
}

// A LimitRange is one item of a LimitRange, with what it was written as.
type LimitRange struct {
	corev1.LimitRangeItem
	Source *yaml.Node
}

func (o object) namespace() string { return textOf(o.Node, "metadata", "namespace") }

// rangesFor returns the LimitRanges of an object's namespace. An object without a namespace is assumed to be in the
// same one as the others.
func (b *objects) rangesFor(o object) ([]LimitRange, error) {
	if o.namespace() != "" {
		return slices.Concat(b.ranges[o.namespace()], b.ranges[""]), nil
	}
	if len(b.ranges) > 1 {
		return nil, yamltree.Errorf(o.Line,
			"this %s names no namespace, and there are LimitRanges for several; give it one", o.kind)
	}
	return slices.Concat(slices.Collect(maps.Values(b.ranges))...), nil
}

func readManifests(docs []*yaml.Node) (workloads []*Workload, err error) {
	b := objects{
		ranges: map[string][]LimitRange{}, overheads: map[string]corev1.ResourceList{},
		priorities: map[string]int64{
			"":                        0,
			"system-cluster-critical": model.CriticalPriority,
			"system-node-critical":    model.CriticalPriority + 1000,
		},
	}
	for _, doc := range docs {
		if err := b.add(object{doc, textOf(doc, "kind")}); err != nil {
			return nil, err
		}
	}
	for _, o := range b.workloads {
		w, err := b.workload(o)
		if err != nil {
			return nil, err
		}
		workloads = append(workloads, w)
	}
	return workloads, nil
}

func (b *objects) add(o object) (err error) {
	switch itemKind, isList := strings.CutSuffix(o.kind, "List"); {
	case o.kind == "":
		return yamltree.Errorf(o.Line, "%s begins no Kubernetes object, Compose file or docker run line; an object "+
			"has apiVersion and kind", firstWords(o.Node))
	case isList:
		for _, item := range yamltree.Items(yamltree.Get(o.Node, "items")) {
			err = cmp.Or(err, b.add(object{item, cmp.Or(textOf(item, "kind"), itemKind)}))
		}
	case o.kind == "PriorityClass":
		value, err := strconv.ParseInt(textOf(o.Node, "value"), 10, 32)
		if err != nil {
			return yamltree.Errorf(yamltree.LineOf(o.Node, "value"), "the priority %q is not a whole number",
				textOf(o.Node, "value"))
		}
		b.priorities[textOf(o.Node, "metadata", "name")] = value
		if textOf(o.Node, "globalDefault") == "true" {
			b.priorities[""] = value
		}
	case o.kind == "RuntimeClass":
		var overhead struct {
			PodFixed corev1.ResourceList `json:"podFixed"`
		}
		if source := yamltree.Get(o.Node, "overhead"); source != nil {
			_, err = decode(source, &overhead)
		}
		b.overheads[textOf(o.Node, "metadata", "name")] = overhead.PodFixed
	case !ownGroups.MatchString(cmp.Or(textOf(o.Node, "apiVersion"), "v1")):
	case o.kind == "LimitRange" && yamltree.Get(o.Node, "spec") != nil:
		var spec corev1.LimitRangeSpec
		_, err = decode(yamltree.Get(o.Node, "spec"), &spec)
		for i, item := range spec.Limits {
			b.ranges[o.namespace()] = append(b.ranges[o.namespace()],
				LimitRange{item, yamltree.Nearest(o.Node, fmt.Sprintf("spec.limits[%d]", i))})
		}
	case specPaths[o.kind] != nil:
		b.workloads = append(b.workloads, o)
	default:
		for kind := range specPaths {
			if strings.EqualFold(kind, o.kind) {
				return yamltree.Errorf(yamltree.LineOf(o.Node, "kind"), "the API knows no kind %q; write %s",
					o.kind, kind)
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
