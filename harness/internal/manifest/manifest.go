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

	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// MaxSize bounds an input.
const MaxSize = 64 << 20

// A Position is a line of a file.
type Position struct {
	File string
	Line int
}

// Errorf returns an error at the position.
func (p Position) Errorf(format string, args ...any) error {
	return yamltree.In(p.File, yamltree.Errorf(p.Line, format, args...))
}

// A File is what one input holds: a file, or the files of a Compose project.
type File struct {
	Name      string
	Workloads []*Workload
	// Skipped counts, by kind, the Kubernetes objects that have neither a pod template nor resources.
	Skipped map[string]int
	// Notes say in what way the workloads may differ from what will be deployed.
	Notes []string
	// Err says why the file could not be read, or joins the errors of those of its workloads that could not.
	Err error
}

// A Workload is a pod or its template, a Compose service, a docker run line, or a custom resource that has resources.
type Workload struct {
	Name, Kind, Namespace string
	Position
	// Path leads to the pod's spec, in a kind that is not one of Kubernetes' own workloads.
	Path       string
	Containers []*Container
	// Pod is nil unless the workload is a pod or its template.
	Pod *Pod
}

// A Container is one container of a workload.
type Container struct {
	Name string
	// Role is "init", "sidecar" or "".
	Role string
	Position
	Image string
	// Command holds the words of the command and its arguments, as far as the input gives them.
	Command []Word
	// Env holds the variables that the input gives. EnvFrom says that it takes others from elsewhere.
	Env     map[string]Variable
	EnvFrom bool
	// Unread names the ConfigMaps, Secrets and env files that give it variables, and that could not be looked up.
	Unread []string

	// Exactly one of these is set.
	InPod  *PodContainer
	Engine *EngineLimits
	Custom *CustomResources
}

// A Word is a part of a command.
type Word struct {
	Text string
	Position
}

// A Variable is an environment variable.
type Variable struct {
	// Value is "" unless it is Known from the input. Text is the value as far as it is known.
	Value, Text string
	Known       bool
	// Local says that the value comes from this machine's environment, or from an env file.
	Local bool
	Position
}

func newVariable(text string, known bool, at Position) Variable {
	if !known {
		return Variable{Text: text, Position: at}
	}
	return Variable{Value: text, Text: text, Known: true, Position: at}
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
