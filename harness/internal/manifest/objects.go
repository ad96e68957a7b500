package manifest

import (
	"cmp"
	"errors"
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

// objects holds objects that are applied together, and so affect each other's pods.
type objects struct {
	// candidates are those that may run pods.
	candidates []object
	ranges     map[string][]LimitRange        // by namespace
	overheads  map[string]corev1.ResourceList // by RuntimeClass
	// priorities holds the default one under "".
	priorities map[string]int64
	// allConfigMaps also holds those that are elsewhere in the input.
	configMaps, allConfigMaps configMaps
}

type object struct {
	*yaml.Node
	kind string
	file *File
}

// A LimitRange is one item of a LimitRange, with what it was written as.
type LimitRange struct {
	corev1.LimitRangeItem
	Source *yaml.Node
	File   string
}

func (o object) name() string {
	return cmp.Or(textOf(o.Node, "metadata", "name"), textOf(o.Node, "metadata", "generateName"))
}

// isOwnWorkload reports whether the object is of one of Kubernetes' own kinds that run pods.
func (o object) isOwnWorkload() bool { return specPaths[o.kind] != nil && o.isOwn() }

func (o object) isOwn() bool {
	return ownGroups.MatchString(cmp.Or(textOf(o.Node, "apiVersion"), "v1"))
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

func newObjects(all configMaps) *objects {
	return &objects{
		ranges: map[string][]LimitRange{}, overheads: map[string]corev1.ResourceList{},
		configMaps: configMaps{}, allConfigMaps: all,
		priorities: map[string]int64{
			"":                        0,
			"system-cluster-critical": model.CriticalPriority,
			"system-node-critical":    model.CriticalPriority + 1000,
		},
	}
}

func (b *objects) addAll(f *File, docs []*yaml.Node) error {
	f.Skipped = map[string]int{}
	for _, doc := range docs {
		if err := b.add(object{doc, textOf(doc, "kind"), f}); err != nil {
			return err
		}
	}
	return nil
}

// readWorkloads gives each file its workloads, once all the objects that affect them are known.
func (b *objects) readWorkloads() {
	errs := map[*File][]error{}
	for _, o := range b.candidates {
		f := o.file
		switch {
		case f.Err != nil:
		case o.isOwnWorkload():
			w, err := b.workload(o, yamltree.Get(o.Node, specPaths[o.kind]...))
			if err != nil {
				errs[f] = append(errs[f], yamltree.In(f.Name, err))
			} else {
				f.Workloads = append(f.Workloads, w)
			}
		default:
			workloads := b.customWorkloads(o)
			f.Workloads = append(f.Workloads, workloads...)
			if workloads == nil {
				f.Skipped[o.kind]++
			}
		}
	}
	for f, list := range errs {
		f.Err = list[0]
		if len(list) > 1 {
			f.Err = errors.Join(list...)
		}
	}
}

func (b *objects) add(o object) (err error) {
	itemKind, isList := strings.CutSuffix(o.kind, "List")
	switch {
	case o.kind == "":
		return yamltree.Errorf(o.Line, "%s begins no Kubernetes object, Compose file or docker run line; an object "+
			"has apiVersion and kind, and a script has to begin with docker run", firstWords(o.Node))
	case isList && yamltree.Get(o.Node, "items") != nil:
		for _, item := range yamltree.Items(yamltree.Get(o.Node, "items")) {
			err = cmp.Or(err, b.add(object{item, cmp.Or(textOf(item, "kind"), itemKind), o.file}))
		}
		return err
	case o.kind == "PriorityClass":
		return b.addPriorityClass(o)
	case o.kind == "RuntimeClass":
		return b.addRuntimeClass(o)
	case !o.isOwn():
	case o.kind == "LimitRange" && yamltree.Get(o.Node, "spec") != nil:
		return b.addLimitRange(o)
	case o.kind == "ConfigMap":
		b.configMaps[o.name()] = append(b.configMaps[o.name()], o)
		b.allConfigMaps[o.name()] = append(b.allConfigMaps[o.name()], o)
	case specPaths[o.kind] == nil:
		for kind := range specPaths {
			if strings.EqualFold(kind, o.kind) {
				return yamltree.Errorf(yamltree.LineOf(o.Node, "kind"), "the API knows no kind %q; write %s",
					o.kind, kind)
			}
		}
	}
	b.candidates = append(b.candidates, o)
	return nil
}

func (b *objects) addPriorityClass(o object) error {
	value, err := strconv.ParseInt(textOf(o.Node, "value"), 10, 32)
	if err != nil {
		return yamltree.Errorf(yamltree.LineOf(o.Node, "value"), "the priority %q is not a whole number",
			textOf(o.Node, "value"))
	}
	b.priorities[o.name()] = value
	if textOf(o.Node, "globalDefault") == "true" {
		b.priorities[""] = value
	}
	return nil
}

func (b *objects) addRuntimeClass(o object) (err error) {
	var overhead struct {
		PodFixed corev1.ResourceList `json:"podFixed"`
	}
	if source := yamltree.Get(o.Node, "overhead"); source != nil {
		_, err = decode(source, &overhead)
	}
	b.overheads[o.name()] = overhead.PodFixed
	return err
}

func (b *objects) addLimitRange(o object) error {
	var spec corev1.LimitRangeSpec
	if _, err := decode(yamltree.Get(o.Node, "spec"), &spec); err != nil {
		return err
	}
	for i, item := range spec.Limits {
		source := yamltree.Nearest(o.Node, fmt.Sprintf("spec.limits[%d]", i))
		b.ranges[o.namespace()] = append(b.ranges[o.namespace()], LimitRange{item, source, o.file.Name})
	}
	return nil
}

func firstWords(n *yaml.Node) string {
	for n.Kind != yaml.ScalarNode && len(n.Content) > 0 {
		n = n.Content[0]
	}
	return fmt.Sprintf("%.40q", n.Value)
}
