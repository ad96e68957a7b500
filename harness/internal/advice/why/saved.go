package why

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/lookup"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// MaxSaved is the size of the largest file of evidence.
const MaxSaved = 256 << 20

// Saved holds evidence from files. The zero Saved is ready to use.
type Saved struct {
	pods       []*corev1.Pod
	nodes      []*corev1.Node
	events     eventList
	containers []engine.Existing
}

// Add reads what kubectl get printed as YAML or JSON, or what docker inspect or podman inspect printed.
func (s *Saved) Add(name string, data []byte) error {
	count := func() int { return len(s.pods) + len(s.nodes) + len(s.events) + len(s.containers) }
	before := count()
	docs, err := yamltree.Parse(data)
	for _, doc := range docs {
		err = cmp.Or(err, s.add(doc, ""))
	}
	if err == nil && count() == before {
		err = yamltree.Errorf(1, "it has no pod, node, event or container; give the output of kubectl get "+
			"pods,nodes,events -o yaml, or of docker inspect")
	}
	return yamltree.In(name, err)
}

// add reads an object or a list. The API leaves out the kind of a list's items.
func (s *Saved) add(n *yaml.Node, kind string) error {
	if given := yamltree.Get(n, "kind"); given != nil {
		kind = given.Value
	}
	switch {
	case n.Kind == yaml.SequenceNode:
		for _, item := range n.Content {
			if err := s.add(item, kind); err != nil {
				return err
			}
		}
	case strings.HasSuffix(kind, "List") && yamltree.Get(n, "items") != nil:
		return s.add(yamltree.Get(n, "items"), strings.TrimSuffix(kind, "List"))
	case kind == "Pod":
		return decodeInto(n, &s.pods)
	case kind == "Node":
		return decodeInto(n, &s.nodes)
	case kind == "Event":
		return decodeInto(n, &s.events)
	case yamltree.Get(n, "State") != nil:
		data, err := yamltree.JSON(n)
		c, parseErr := engine.ParseExisting(data)
		s.containers = append(s.containers, c)
		return yamltree.At(n.Line, cmp.Or(err, parseErr))
	}
	return nil
}

func decodeInto[T any, List ~[]*T](n *yaml.Node, list *List) error {
	data, err := yamltree.JSON(n)
	if err != nil {
		return err
	}
	var object T
	err = json.Unmarshal(data, &object)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return yamltree.Errorf(yamltree.LineOf(n, wrong.Field), "%s cannot be a %s; save the evidence again",
			wrong.Field, wrong.Value)
	}
	*list = append(*list, &object)
	return yamltree.At(n.Line, err)
}

// Answers returns those for some containers, pods and owners or, without names, for all. Unless namespace is "", it
// leaves out the pods of any other. kernel may be nil.
func (s *Saved) Answers(names []string, namespace string, kernel *KernelLog) ([]Answer, error) {
	kernel = cmp.Or(kernel, &KernelLog{})
	var answers []Answer
	unmatched := slices.Clone(names)
	for _, existing := range s.containers {
		isIt := func(name string) bool { return name == existing.Name || strings.HasPrefix(existing.ID, name) }
		if len(names) == 0 || slices.ContainsFunc(names, isIt) {
			c := &container{Existing: existing, kernel: kernel, isSaved: true, logErr: errors.New("it was not saved")}
			if c.info.Host.Engine = engine.Docker; existing.IsPodmans {
				c.info.Host.Engine = engine.Podman
			}
			answers, unmatched = append(answers, c.answer()), slices.DeleteFunc(unmatched, isIt)
		}
	}
	if len(names) > 0 && len(unmatched) == 0 {
		return answers, nil
	}
	refs, err := lookup.ParseRefs(unmatched)
	if err != nil {
		return nil, err
	}
	c := s.cluster(kernel)
	inNamespace := func(refs ...lookup.Ref) []Answer {
		return slices.DeleteFunc(c.answers(refs), func(a Answer) bool {
			return namespace != "" && a.Namespace != namespace
		})
	}
	for i, ref := range refs {
		if len(inNamespace(ref)) == 0 {
			return nil, lookup.Unknown("the evidence has nothing on %s; leave the name out to see what it has",
				unmatched[i])
		}
	}
	if answers = append(answers, inNamespace(refs...)...); len(answers) == 0 {
		return nil, lookup.Unknown("the evidence has no pods there; save it with kubectl get pods,nodes,events -o yaml")
	}
	return answers, nil
}

func (s *Saved) cluster(kernel *KernelLog) *cluster {
	c := &cluster{pods: s.pods, nodes: map[string]*corev1.Node{}, kernel: kernel, isSaved: true}
	for _, node := range s.nodes {
		c.nodes[node.Name] = node
	}
	c.addEvents(s.events)
	c.hasNodeEvents = slices.ContainsFunc(s.events, func(e *event) bool {
		return e.Metadata.Namespace == metav1.NamespaceDefault || e.object().Kind == "Node"
	})
	return c
}
