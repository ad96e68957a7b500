package manifest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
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
	// affectsPods holds the kinds that have to be known before any pod is read.
	affectsPods = strings.Fields(`LimitRange ResourceQuota ConfigMap PriorityClass RuntimeClass
		HorizontalPodAutoscaler ScaledObject`)
	plainKind = regexp.MustCompile(`^\w+$`)
)

// objects holds objects that are applied together, and so affect each other's pods.
type objects struct {
	input *Input
	// pending holds those that may run pods.
	pending    []pending
	namespaces map[string]*Namespace
	// ruled holds a LimitRange or a quota of each namespace that has one.
	ruled     map[string]object
	overheads map[string]corev1.ResourceList // by RuntimeClass
	// priorities holds the value of each PriorityClass, and defaultClass names the one that is the default.
	priorities   map[string]int64
	defaultClass string
	configMaps   configMaps
	autoscalers  map[scaleTarget]autoscaler
	// hasControllers says that there is a workload besides plain pods.
	hasControllers bool
}

// A pending is a document whose workloads have not been read yet.
type pending struct {
	document
	file *File
	// locate is set for what a tool has rendered. It gives each node of an object the place where it was written, and
	// returns the rules that comments there turn off.
	locate func(*yaml.Node) []string
	// parsed holds its objects, if it had to be parsed to learn their kinds.
	parsed []object
}

type object struct {
	*yaml.Node
	kind    string
	file    *File
	ignores []string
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

func (o object) positionOf(n *yaml.Node) Position { return Position{o.file.Name, n.Line} }

func newObjects(in *Input) *objects {
	return &objects{
		input: in, namespaces: map[string]*Namespace{}, overheads: map[string]corev1.ResourceList{},
		ruled: map[string]object{}, configMaps: configMaps{}, autoscalers: map[scaleTarget]autoscaler{},
		priorities: map[string]int64{
			"":                        0,
			"system-cluster-critical": model.CriticalPriority,
			"system-node-critical":    model.CriticalPriority + 1000,
		},
	}
}

func (f *File) skip(kind string) {
	if f.Skipped == nil {
		f.Skipped = map[string]int{}
	}
	f.Skipped[kind]++
}

// addDocument takes in what affects other objects, and leaves the rest for readWorkloads.
func (b *objects) addDocument(p pending) (err error) {
	kind, _ := topLevel(p.text, "kind")
	b.noteKind(kind)
	switch {
	case kind == "CustomResourceDefinition": // these are large, and only describe pods
		p.file.skip(kind)
		return nil
	case !plainKind.MatchString(kind) || strings.HasSuffix(kind, "List") || slices.Contains(affectsPods, kind):
		all, err := p.objects()
		for _, o := range all {
			b.noteKind(o.kind)
			err = cmp.Or(err, b.addContext(o))
		}
		if err != nil {
			return p.unlessTemplate(err, all == nil)
		}
		if p.parsed = all; all == nil {
			return nil
		}
	}
	b.pending = append(b.pending, p)
	return nil
}

func (b *objects) noteKind(kind string) {
	b.hasControllers = b.hasControllers || kind != "Pod" && specPaths[kind] != nil
}

// unlessTemplate returns an error, unless it is due to a placeholder in a file that was found in a directory.
func (p pending) unlessTemplate(err error, isSyntax bool) error {
	if !p.file.isFound || !p.isTemplateAt(err, isSyntax) {
		return err
	}
	note(&p.file.Unchecked, "It is a template. To check it, pipe what it renders to into cgrouplab explain -.")
	return nil
}

// objects parses the document, and returns its objects with the items of its lists.
func (p pending) objects() (all []object, err error) {
	docs, err := p.parse(&p.file.parser)
	if err != nil {
		return nil, err
	}
	var add func(n *yaml.Node, kind string)
	add = func(n *yaml.Node, kind string) {
		kind = cmp.Or(textOf(n, "kind"), kind)
		itemKind, isList := strings.CutSuffix(kind, "List")
		switch {
		case isList && yamltree.Get(n, "items") != nil:
			for _, item := range yamltree.Items(yamltree.Get(n, "items")) {
				add(item, itemKind)
			}
		case kind != "":
			all = append(all, p.prepare(object{Node: n, kind: kind, file: p.file}))
		case !p.file.isFound:
			err = cmp.Or(err, yamltree.Errorf(n.Line, "%s begins no Kubernetes object, Compose file or docker run "+
				"line; an object has apiVersion and kind, and a script has to begin with docker run", firstWords(n)))
		}
	}
	for _, doc := range docs {
		add(doc, "")
	}
	if len(all) == 1 && err == nil {
		ignores, err := ignoresIn(p.document)
		all[0].ignores = append(all[0].ignores, ignores...)
		return all, err
	}
	return all, err
}

func (p pending) prepare(o object) object {
	if p.locate != nil {
		o.ignores = p.locate(o.Node)
	}
	if bytes.Contains(p.text, []byte("${")) && fillDefaults(o.Node) {
		note(&p.file.Notes, "A variable such as ${NAME:=default} is taken to have its default.")
	}
	return o
}

// readWorkloads passes on each workload, once all the objects that affect them are known.
func (b *objects) readWorkloads(visit func(*File, *Workload)) {
	errs := map[*File][]error{}
	for i, p := range b.pending {
		b.pending[i] = pending{}
		f := p.file
		fail := func(err error, isSyntax bool) {
			if err := p.unlessTemplate(err, isSyntax); err != nil {
				errs[f] = append(errs[f], yamltree.In(f.Name, err))
			}
		}
		if f.Err != nil || len(errs[f]) >= maxErrors {
			continue
		}
		if p.parsed == nil {
			var err error
			if p.parsed, err = p.objects(); err != nil {
				fail(err, true)
				continue
			}
		}
		for _, o := range p.parsed {
			workloads, err := b.workloadsOf(o)
			if err != nil {
				fail(err, false)
			}
			for _, w := range workloads {
				visit(f, w)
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

// maxErrors is the most errors that are reported for one file.
const maxErrors = 20

func (b *objects) workloadsOf(o object) (workloads []*Workload, err error) {
	switch {
	case o.isOwnWorkload() && o.file.isFound && o.file.Form == Manifest && o.isPatch():
		note(&o.file.Unchecked, "It looks like a patch, but no overlay that could be built names it.")
	case o.isOwnWorkload():
		w, err := b.workload(o, yamltree.Get(o.Node, specPaths[o.kind]...))
		if err != nil {
			return nil, err
		}
		workloads = append(workloads, w)
	case o.isOwn() && slices.Contains([]string{"LimitRange", "ResourceQuota"}, o.kind),
		o.kind == "PriorityClass", o.kind == "RuntimeClass", o.kind == "HorizontalPodAutoscaler",
		o.kind == "ScaledObject":
	default:
		for kind := range specPaths {
			if o.isOwn() && strings.EqualFold(kind, o.kind) {
				return nil, yamltree.Errorf(yamltree.LineOf(o.Node, "kind"), "the API knows no kind %q; write %s",
					o.kind, kind)
			}
		}
		if workloads = b.customWorkloads(o); workloads == nil {
			o.file.skip(o.kind)
		}
	}
	ignores, err := o.annotatedIgnores()
	for _, w := range workloads {
		w.Ignores = slices.Concat(o.ignores, ignores)
	}
	return workloads, err
}

// isPatch reports whether a workload lacks so much that it can only be meant to be merged into another.
func (o object) isPatch() bool {
	containers := yamltree.Items(yamltree.Get(o.Node, slices.Concat(specPaths[o.kind], []string{"containers"})...))
	hasImage := slices.ContainsFunc(containers, func(c *yaml.Node) bool { return yamltree.Get(c, "image") != nil })
	return o.kind != "Pod" && !hasImage && yamltree.Get(o.Node, "spec", "selector") == nil
}

func firstWords(n *yaml.Node) string {
	for n.Kind != yaml.ScalarNode && len(n.Content) > 0 {
		n = n.Content[0]
	}
	return fmt.Sprintf("%.40q", n.Value)
}
