package manifest

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// variableReference matches $(NAME), which a kubelet fills in, and $$, which stands for a dollar sign.
var variableReference = regexp.MustCompile(`\$\$|\$\([^)]*\)`)

// maxValueLength is the longest variable that Linux passes to a program. It bounds references to references.
const maxValueLength = 128 << 10

// readEnv follows makeEnvironmentVariables in pkg/kubelet/kubelet_pods.go: envFrom comes first, and a later variable
// replaces an earlier one.
func (b *objects) readEnv(c *Container, o object) {
	inPod := c.InPod
	for _, from := range inPod.Spec.EnvFrom {
		var configMap object
		if from.ConfigMapRef != nil {
			configMap = b.configMapFor(c, from.ConfigMapRef.Name, o)
		} else if from.SecretRef != nil {
			c.Unread = append(c.Unread, "Secret "+from.SecretRef.Name)
		}
		c.EnvFrom = c.EnvFrom || configMap.Node == nil
		for key, value := range yamltree.Pairs(yamltree.Get(configMap.Node, "data")) {
			c.Env[from.Prefix+key.Value] = newVariable(value.Value, !strings.Contains(value.Value, "${"),
				Position{configMap.file.Name, value.Line})
		}
	}
	for i, e := range inPod.Spec.Env {
		at := Position{c.File, yamltree.LineOf(inPod.Source, fmt.Sprintf("env[%d].value", i))}
		text, known := c.expand(e.Value)
		switch from := e.ValueFrom; {
		case from == nil:
		case from.ConfigMapKeyRef != nil:
			configMap := b.configMapFor(c, from.ConfigMapKeyRef.Name, o)
			value := yamltree.Get(configMap.Node, "data", from.ConfigMapKeyRef.Key)
			known = value != nil
			if known {
				text, at = value.Value, Position{configMap.file.Name, value.Line}
			}
		default:
			text, known = inPod.downwardAPI(from.ResourceFieldRef)
		}
		// What a tool such as envsubst has yet to fill in is not known.
		c.Env[e.Name] = newVariable(text, known && !strings.Contains(text, "${"), at)
	}
}

func (c *Container) readCommand() {
	for i, words := range [][]string{c.InPod.Spec.Command, c.InPod.Spec.Args} {
		for j, word := range words {
			text, _ := c.expand(word)
			line := yamltree.LineOf(c.InPod.Source, fmt.Sprintf("%s[%d]", []string{"command", "args"}[i], j))
			c.Command = append(c.Command, Word{text, Position{c.File, line}})
		}
	}
}

// configMaps holds the ConfigMaps of each name, in any namespace.
type configMaps map[string][]object

// find returns those of a name that may be in an object's namespace.
func (all configMaps) find(name string, o object) []object {
	var found []object
	for _, m := range all[name] {
		if m.namespace() == o.namespace() || m.namespace() == "" || o.namespace() == "" {
			found = append(found, m)
		}
	}
	return found
}

// configMapFor returns the ConfigMap that a container of an object refers to. Unless there is just one, its Node is
// nil, and the container has it as Unread.
func (b *objects) configMapFor(c *Container, name string, o object) object {
	found := b.configMaps.find(name, o)
	if found == nil {
		found = b.input.configMaps.find(name, o)
	}
	switch len(found) {
	case 1:
		return found[0]
	case 0:
		c.Unread = append(c.Unread, "ConfigMap "+name+" (not in the input)")
	default:
		c.Unread = append(c.Unread, fmt.Sprintf("ConfigMap %s (%d have that name)", name, len(found)))
	}
	return object{}
}

// expand fills in the references to variables that are known so far, and reports whether that was all of them.
func (c *Container) expand(text string) (string, bool) {
	known, length := true, len(text)
	expanded := variableReference.ReplaceAllStringFunc(text, func(match string) string {
		if match == "$$" {
			return "$"
		}
		v := c.Env[match[len("$("):len(match)-1]]
		length += len(v.Value)
		if !v.Known || length > maxValueLength {
			known = false
			return match
		}
		return v.Value
	})
	return expanded, known
}

// downwardAPI returns a variable that is taken from the container's own resources. A limit that is not set would be
// the node's allocatable amount, which is not known.
func (c *PodContainer) downwardAPI(ref *corev1.ResourceFieldSelector) (value string, known bool) {
	if ref == nil || ref.ContainerName != "" && ref.ContainerName != c.Spec.Name {
		return "", false
	}
	list, name, _ := strings.Cut(ref.Resource, ".")
	q := Quantity(c.Spec.Resources.Requests, corev1.ResourceName(name))
	if list == "limits" {
		q = c.resourceLimit(corev1.ResourceName(name))
	}
	if list != "requests" && q.IsZero() {
		return "", false
	}
	divisor := float64(cmp.Or(ref.Divisor.MilliValue(), 1000))
	return fmt.Sprintf("%.0f", math.Ceil(float64(q.MilliValue())/divisor)), true
}
