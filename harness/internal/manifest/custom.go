package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
	corev1 "k8s.io/api/core/v1"

	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// CustomResources are requests and limits in a custom resource or in a chart's values, outside any complete pod
// template. An operator or the chart decides what becomes of them.
type CustomResources struct {
	corev1.ResourceRequirements
	// Source is nil for a container of a partial template that has none.
	Source *yaml.Node
	// Err says why they could not be read. It is also set for what has the shape of a pod template, and is not valid.
	Err *yamltree.Error
	// IsTemplate says that the cause is a placeholder, which some tool has yet to fill in.
	IsTemplate bool
}

// describesOthers matches the API groups whose objects hold patterns and schemas of pods, and run none.
var describesOthers = regexp.MustCompile(
	`(^|\.)(kyverno\.io|gatekeeper\.sh|(apiextensions|admissionregistration)\.k8s\.io|kustomize\.config\.k8s\.io)/`)

// A part is a pod's spec, or a container's resources and settings, somewhere in an object.
type part struct {
	path string
	// podSpec is set for a complete template. Otherwise, resources or settings is, or both.
	podSpec, resources *yaml.Node
	// settings holds the maps whose other keys may say what the program runs with.
	settings []*yaml.Node
}

// customWorkloads finds the pod templates in an object of any kind by their shape. The requests and limits outside
// those make one more workload. An operator's rules are not known, so what cannot be read is no error of the file.
func (b *objects) customWorkloads(o object) []*Workload {
	if describesOthers.MatchString(textOf(o.Node, "apiVersion")) {
		return nil
	}
	if patchesResources(yamltree.Get(o.Node, "spec"), false) {
		note(&o.file.Unchecked, "It sets resources in patches or parameters that its own controller applies.")
	}
	var workloads []*Workload
	rest := o.newWorkload()
	for _, p := range findParts(o.Node, nil, "", o.kind == valuesKind) {
		var err error
		if p.podSpec != nil {
			var w *Workload
			if w, err = b.workload(o, p.podSpec); err == nil {
				w.Path = p.path
				workloads = append(workloads, w)
				continue
			}
		}
		rest.Containers = append(rest.Containers, p.container(o, err))
	}
	if rest.Containers != nil {
		workloads = append(workloads, rest)
	}
	return workloads
}

var (
	patchKey        = regexp.MustCompile(`^(patches\w*|parameters|postRenderers)$`)
	resourcesInText = regexp.MustCompile(`(?s)/resources\b|\bresources\b.*\b(limits|requests)\b`)
)

// patchesResources finds resources in a text under such a key, as in Flux's Kustomization and Argo CD's Application.
func patchesResources(n *yaml.Node, isInPatch bool) bool {
	for key, value := range yamltree.Pairs(n) {
		if key.Value != "values" && patchesResources(value, isInPatch || patchKey.MatchString(key.Value)) {
			return true
		}
	}
	return n != nil && isInPatch && resourcesInText.MatchString(n.Value) ||
		slices.ContainsFunc(yamltree.Items(n), func(item *yaml.Node) bool { return patchesResources(item, isInPatch) })
}

// container returns a part that is no complete template, or one that could not be read because of an error.
func (p part) container(o object, err error) *Container {
	source := cmp.Or(p.podSpec, p.resources)
	at := cmp.Or(source, p.settings[0])
	custom := &CustomResources{Source: source}
	c := &Container{Name: p.path, Position: o.positionOf(at), Custom: custom, Env: map[string]Variable{}}
	if err == nil {
		custom.ResourceRequirements, err = decodeRequirements(p.resources)
	}
	if custom.Err, _ = errors.AsType[*yamltree.Error](yamltree.At(at.Line, err)); custom.Err != nil {
		custom.IsTemplate = hasPlaceholderAt(at, custom.Err.Line)
		return c
	}
	for _, settings := range p.settings {
		c.readSettings(settings)
	}
	return c
}

func hasPlaceholderAt(n *yaml.Node, line int) bool {
	return n.Line == line && placeholders.MatchString(": "+n.Value) ||
		slices.ContainsFunc(n.Content, func(child *yaml.Node) bool { return hasPlaceholderAt(child, line) })
}

// decodeRequirements reads CPU and memory. An operator may have other names beside them.
func decodeRequirements(n *yaml.Node) (corev1.ResourceRequirements, error) {
	r := corev1.ResourceRequirements{Requests: corev1.ResourceList{}, Limits: corev1.ResourceList{}}
	if key := misspeltList(n); key != nil {
		return r, yamltree.Errorf(key.Line, "%.40q is neither requests nor limits", key.Value)
	}
	for i, list := range []corev1.ResourceList{r.Requests, r.Limits} {
		for key, value := range yamltree.Pairs(yamltree.Get(n, []string{"requests", "limits"}[i])) {
			if !isCPUOrMemory(key) || yamltree.IsNull(value) {
				continue
			}
			q, err := ParseQuantity(strings.TrimSpace(value.Value))
			if err != nil {
				return r, yamltree.At(value.Line, err)
			}
			list[corev1.ResourceName(strings.ToLower(key.Value))] = q
		}
	}
	return r, nil
}

var likeAList = regexp.MustCompile(`(?i)^(lim|req)[a-z]{1,6}$`)

// misspeltList returns a key such as limit that has CPU or memory under it, or nil.
func misspeltList(n *yaml.Node) *yaml.Node {
	for key, value := range yamltree.Pairs(n) {
		if key.Value != "limits" && key.Value != "requests" && likeAList.MatchString(key.Value) &&
			cmp.Or(yamltree.Get(value, "cpu"), yamltree.Get(value, "memory")) != nil {
			return key
		}
	}
	return nil
}

func isCPUOrMemory(key *yaml.Node) bool {
	return strings.EqualFold(key.Value, "cpu") || strings.EqualFold(key.Value, "memory")
}

// The keys under which a template is only a part of a pod, which an operator or a chart will complete.
var partialKey = regexp.MustCompile(`^(podTemplate|values(\.yaml|Object)?|helmValues|patch|overrides?)$`)

// findParts looks in a node, whose parent is a map or nil. With isPartial, it takes no template to be complete.
func findParts(n, parent *yaml.Node, path string, isPartial bool) []part {
	switch {
	case path == "status" || path == "metadata":
		return nil
	case path != "" && isPodSpec(n, path) && !isPartial && !lacksAnImage(n):
		return []part{{path: path, podSpec: n, settings: []*yaml.Node{n}}}
	case path != "" && isPodSpec(n, path):
		return partialContainers(n, path)
	case path != "" && hasRequirements(n), strings.HasSuffix(path, "resources") && misspeltList(n) != nil:
		// Beside a key such as sidecarResources stand the settings of another container.
		if parent == nil || path != "resources" && !strings.HasSuffix(path, ".resources") {
			parent = n
		}
		return []part{{path: path, resources: n, settings: []*yaml.Node{parent}}}
	}
	var parts []part
	for key, value := range yamltree.Pairs(n) {
		if key.Value == "values" || key.Value == defaultValues {
			value = cmp.Or(parseEmbedded(value), value) // as Argo CD takes them, and a HelmRelease from a ConfigMap
		}
		parts = append(parts, findParts(value, n, strings.TrimPrefix(path+"."+key.Value, "."),
			isPartial || partialKey.MatchString(key.Value))...)
	}
	for i, item := range yamltree.Items(n) {
		parts = append(parts, findParts(item, nil, fmt.Sprintf("%s[%d]", path, i), isPartial)...)
	}
	return joinMainContainer(n, path, parts)
}

func lacksAnImage(spec *yaml.Node) bool {
	return slices.ContainsFunc(yamltree.Items(yamltree.Get(spec, "containers")), func(c *yaml.Node) bool {
		return yamltree.Get(c, "image") == nil
	})
}

func partialContainers(spec *yaml.Node, path string) []part {
	var parts []part
	for _, list := range []string{"containers", "initContainers"} {
		for i, c := range yamltree.Items(yamltree.Get(spec, list)) {
			parts = append(parts, part{
				path: fmt.Sprintf("%s.%s[%d]", path, list, i), resources: yamltree.Get(c, "resources"),
				settings: []*yaml.Node{c},
			})
		}
	}
	return parts
}

// joinMainContainer makes one part of a map's resources and the first container of its podTemplate, if that has no
// image. It is then the operator's own container, which gets those resources.
func joinMainContainer(n *yaml.Node, path string, parts []part) []part {
	resources := slices.IndexFunc(parts, func(p part) bool {
		return p.resources != nil && p.resources == yamltree.Get(n, "resources")
	})
	main := slices.IndexFunc(parts, func(p part) bool { return p.path == path+".podTemplate.spec.containers[0]" })
	if resources < 0 || main < 0 || yamltree.Get(parts[main].settings[0], "image") != nil ||
		parts[main].resources != nil {
		return parts
	}
	parts[resources].settings = append(parts[resources].settings, parts[main].settings...)
	return slices.Delete(parts, main, main+1)
}

// parseEmbedded returns the YAML in a string, with the lines that it has in the outer file, or nil.
func parseEmbedded(n *yaml.Node) *yaml.Node {
	if n.Kind != yaml.ScalarNode {
		return nil
	}
	isBlock := n.Style == yaml.LiteralStyle && n.Line > 0
	docs, _ := document{[]byte(n.Value), max(n.Line+1, 1)}.parse(new(yamltree.Parser))
	if len(docs) != 1 || docs[0].Kind == yaml.ScalarNode {
		return nil
	}
	if !isBlock {
		setLines(docs[0], n.Line)
	}
	return docs[0]
}

func setLines(n *yaml.Node, line int) {
	n.Line = line
	for _, child := range n.Content {
		setLines(child, line)
	}
}

// isPodSpec reports whether a map has a list of containers that is a pod's own. In the spec of a resource such as
// Prometheus, that list only adds sidecars, and the resources beside it are those of the operator's container.
func isPodSpec(n *yaml.Node, path string) bool {
	containers := yamltree.Items(yamltree.Get(n, "containers"))
	has := func(key string) bool {
		return slices.ContainsFunc(containers, func(c *yaml.Node) bool { return yamltree.Get(c, key) != nil })
	}
	if strings.HasSuffix(path, ".spec") {
		return has("image") || has("name")
	}
	return has("image") && yamltree.Get(n, "resources") == nil
}

func hasRequirements(n *yaml.Node) bool {
	for _, list := range []string{"requests", "limits"} {
		for key := range yamltree.Pairs(yamltree.Get(n, list)) {
			if isCPUOrMemory(key) {
				return true
			}
		}
	}
	return false
}
