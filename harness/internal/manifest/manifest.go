// Package manifest reads Kubernetes manifests, Compose files and docker run lines into containers and their limits. It
// applies the defaults that the API server or Compose would, and keeps the line of each value. It predicts nothing.
package manifest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"regexp"

	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// MaxSize bounds an input.
const MaxSize = 64 << 20

// A Workload is a pod or its template, a Compose service, or a docker run line.
type Workload struct {
	Name, Kind, Namespace string
	Line                  int
	Containers            []*Container
	// Pod is nil unless the workload is for Kubernetes.
	Pod *Pod
}

// A Container is one container of a workload.
type Container struct {
	Name string
	// Role is "init", "sidecar" or "".
	Role string
	Line int
	// Env holds the variables that the input gives. EnvFrom says that it takes others from elsewhere.
	Env     map[string]Variable
	EnvFrom bool
	// InPod is set for a container of a pod, and Engine for any other.
	InPod  *PodContainer
	Engine *EngineLimits
}

// A Variable is an environment variable. Its value is "" unless it is known from the input alone.
type Variable struct {
	Value string
	Known bool
	Line  int
}

// Read returns the workloads in the text of a file.
func Read(file string, data []byte) ([]*Workload, error) {
	workloads, err := read(file, data)
	return workloads, yamltree.In(file, err)
}

// ReadKubernetes is Read for Kubernetes manifests alone.
func ReadKubernetes(file string, data []byte) ([]*Workload, error) {
	docs, err := parse(data)
	if err != nil {
		return nil, yamltree.In(file, err)
	}
	workloads, err := readManifests(docs)
	return workloads, yamltree.In(file, err)
}

func read(file string, data []byte) ([]*Workload, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	if isRunLine(data) {
		return readRunLines(string(data))
	}
	docs, err := parse(data)
	switch {
	case err != nil:
		return nil, err
	case len(docs) == 0:
		return nil, yamltree.Errorf(1, "it is empty; give Kubernetes manifests, a Compose file or a docker run line")
	case len(docs) == 1 && yamltree.Get(docs[0], "services") != nil && yamltree.Get(docs[0], "kind") == nil:
		return readCompose(file, docs[0])
	}
	workloads, err := readManifests(docs)
	if err == nil && workloads == nil {
		return nil, yamltree.Errorf(docs[0].Line, "nothing in it runs a container: it begins with a %s; give a file "+
			"with a Pod, or a workload such as a Deployment", textOf(docs[0], "kind"))
	}
	return workloads, err
}

// What JSON allows and YAML does not: an object straight after another, as from
// jq, and a character as two escapes.
var (
	nextObject = regexp.MustCompile(`(?m)(\}\r?\n)\{`)
	surrogate  = regexp.MustCompile(`\\u[dD][89a-fA-F]`)
)

func parse(data []byte) ([]*yaml.Node, error) {
	if bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")) &&
		json.NewDecoder(bytes.NewReader(data)).Decode(new(json.RawMessage)) == nil {
		data = surrogate.ReplaceAllLiteral(nextObject.ReplaceAll(data, []byte("$1--- {")), []byte(`\u25`))
	}
	docs, err := yamltree.Parse(data)
	return docs, cmp.Or(unrendered(data, err), err)
}

// unrendered returns a clearer error if the text fails to parse because it is an unrendered template.
func unrendered(data []byte, err error) error {
	placed, ok := errors.AsType[*yamltree.Error](err)
	if !ok {
		return nil
	}
	number := 0
	for line := range bytes.Lines(data) {
		number++
		before, _, found := bytes.Cut(line, []byte("{{"))
		if found && number <= placed.Line && !bytes.ContainsAny(before, `"'#`) &&
			(number >= placed.Line-2 || len(bytes.TrimSpace(before)) == 0) {
			return yamltree.Errorf(number, "%.80q is a template; render it first, as with helm template",
				bytes.TrimSpace(line))
		}
	}
	return nil
}

func textOf(n *yaml.Node, path ...string) string {
	if found := yamltree.Get(n, path...); found != nil && !yamltree.IsNull(found) {
		return found.Value
	}
	return ""
}
