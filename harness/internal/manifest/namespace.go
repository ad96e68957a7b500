package manifest

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v4"
	corev1 "k8s.io/api/core/v1"

	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// This file reads the objects that affect pods.

// A Namespace holds the rules for the pods of one namespace, among the objects that are applied together.
type Namespace struct {
	Name        string
	LimitRanges []LimitRange
	Quotas      []Quota
	// Group is the same for the namespaces whose objects are applied together.
	Group Group

	// isComplete says that it has been given the rules that name no namespace.
	isComplete bool
}

// A Group stands for some objects that are applied together.
type Group struct{ objects *objects }

// A LimitRange is one item of a LimitRange, with what it was written as.
type LimitRange struct {
	corev1.LimitRangeItem
	Source *yaml.Node
	File   string
}

// A Quota is the spec of a ResourceQuota, with what it was written as.
type Quota struct {
	Name string
	corev1.ResourceQuotaSpec
	Source *yaml.Node
	File   string
}

func (b *objects) namespaceNamed(name string) *Namespace {
	if b.namespaces[name] == nil {
		b.namespaces[name] = &Namespace{Name: name, Group: Group{b}}
	}
	return b.namespaces[name]
}

// namespaceOf returns an object's namespace. An object that names none is taken to be in the same one as the others.
func (b *objects) namespaceOf(o object) (*Namespace, error) {
	unnamed := b.namespaceNamed("")
	if name := o.namespace(); name != "" {
		ns := b.namespaceNamed(name)
		if !ns.isComplete {
			ns.LimitRanges = slices.Concat(ns.LimitRanges, unnamed.LimitRanges)
			ns.Quotas, ns.isComplete = slices.Concat(ns.Quotas, unnamed.Quotas), true
		}
		return ns, nil
	}
	switch {
	case len(b.ruled) == 0:
		return unnamed, nil
	case len(b.ruled) == 1:
		return b.namespaceOf(b.ruled[slices.Collect(maps.Keys(b.ruled))[0]])
	case o.file.isFound:
		note(&o.file.Unchecked, "An object names no namespace, so it is not known which LimitRanges and quotas apply.")
		return unnamed, nil
	}
	return nil, yamltree.Errorf(o.Line,
		"this %s names no namespace, and there are LimitRanges or quotas for several; give it one", o.kind)
}

// noteUnusedRules finds the LimitRanges and quotas that have no pod beside them, while their namespace has some
// elsewhere. Those may be of another cluster, so the rules are not applied to them.
func (in *Input) noteUnusedRules() {
	hasPods := map[string]bool{}
	for _, group := range in.groups {
		for name, ns := range group.namespaces {
			hasPods[name] = hasPods[name] || ns.isComplete && len(ns.LimitRanges)+len(ns.Quotas) == 0
		}
	}
	for _, group := range in.groups {
		for _, name := range slices.Sorted(maps.Keys(group.ruled)) {
			if hasPods[name] && !group.namespaces[name].isComplete {
				note(&group.ruled[name].file.Unchecked, "Its LimitRange or quota is not applied to the pods of %s, "+
					"which are elsewhere. Name the files together, or list them in one kustomization.", name)
			}
		}
	}
}

// rulesOf returns the namespace to which a LimitRange or a quota belongs.
func (b *objects) rulesOf(o object) *Namespace {
	if o.namespace() != "" {
		b.ruled[o.namespace()] = o
	}
	return b.namespaceNamed(o.namespace())
}

// addContext takes in an object, if it is of a kind that affects pods.
func (b *objects) addContext(o object) error {
	switch hasSpec := yamltree.Get(o.Node, "spec") != nil; {
	case o.kind == "PriorityClass":
		return b.addPriorityClass(o)
	case o.kind == "RuntimeClass":
		return b.addRuntimeClass(o)
	case o.kind == "HorizontalPodAutoscaler" || o.kind == "ScaledObject":
		b.addAutoscaler(o)
	case !o.isOwn():
	case o.kind == "LimitRange" && hasSpec:
		return b.addLimitRange(o)
	case o.kind == "ResourceQuota" && hasSpec:
		return b.addQuota(o)
	case o.kind == "ConfigMap":
		b.configMaps[o.name()] = append(b.configMaps[o.name()], o)
		b.input.configMaps[o.name()] = append(b.input.configMaps[o.name()], o)
	}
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
		b.defaultClass = o.name()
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
	ns := b.rulesOf(o)
	for i, item := range spec.Limits {
		r := LimitRange{item, yamltree.Nearest(o.Node, fmt.Sprintf("spec.limits[%d]", i)), o.file.Name}
		if err := r.validate(); err != nil {
			return err
		}
		if item.Type == corev1.LimitTypePersistentVolumeClaim {
			note(&o.file.Notes, "A LimitRange's bounds on volume claims are not checked.")
		}
		ns.LimitRanges = append(ns.LimitRanges, r)
	}
	return nil
}

// validate returns an error for values that are out of order; see ValidateLimitRange in pkg/apis/core/validation.
func (r LimitRange) validate() error {
	if r.Type == corev1.LimitTypePod && len(r.Default)+len(r.DefaultRequest) > 0 {
		return yamltree.Errorf(r.Source.Line, "the API rejects defaults for the type Pod; give them for Container")
	}
	keys := []string{"min", "defaultRequest", "default", "max"}
	lists := []corev1.ResourceList{r.Min, r.DefaultRequest, r.Default, r.Max}
	for i, lower := range lists {
		for j := i + 1; j < len(lists); j++ {
			for _, name := range slices.Sorted(maps.Keys(lower)) {
				if high, has := lists[j][name]; has && Quantity(lower, name).Cmp(high) > 0 {
					return yamltree.Errorf(yamltree.LineOf(r.Source, keys[i]),
						"the API rejects this LimitRange, as its %s of %s for %s is above its %s of %s; lower it",
						keys[i], Quantity(lower, name), name, keys[j], &high)
				}
			}
		}
	}
	return nil
}

var countsPods = regexp.MustCompile(
	`^((count/)?pods|requests\.[^/]+/.+|(requests\.|limits\.)?(cpu|memory|ephemeral-storage|hugepages-.+))$`)

func (b *objects) addQuota(o object) error {
	q := Quota{Name: o.name(), Source: yamltree.Get(o.Node, "spec"), File: o.file.Name}
	for key, value := range yamltree.Pairs(yamltree.Get(q.Source, "hard")) {
		if !countsPods.MatchString(key.Value) {
			note(&o.file.Notes, "A quota's bounds on storage and on objects other than pods are not checked.")
		}
		if _, err := ParseQuantity(value.Value); err != nil {
			return yamltree.At(value.Line, err)
		}
	}
	_, err := decode(q.Source, &q.ResourceQuotaSpec)
	ns := b.rulesOf(o)
	ns.Quotas = append(ns.Quotas, q)
	return err
}
