// Package manifest reads Kubernetes manifests, Compose files and docker run lines into containers and their limits. It
// applies the defaults that the API server or Compose would, and keeps the line of each value. It predicts nothing.
package manifest

import (
	"fmt"
	"slices"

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

// A Form is a kind of input.
type Form string

// The forms, as a sentence names them.
const (
	Manifest Form = "manifest"
	Compose  Form = "Compose project"
	RunLines Form = "script"
	Overlay  Form = "overlay"
	Chart    Form = "chart"
	Values   Form = "values file"
)

// A File is what one input holds: a file, the files of a Compose project, an overlay or a chart.
type File struct {
	Name string
	// Form is "" for one that only has a note or an error.
	Form      Form
	Workloads []*Workload
	// RenderedFrom is the directory of an overlay or a chart, or a file of values that a chart has beside its defaults.
	RenderedFrom string
	// Unchecked says which parts of it could not be checked, and why, in sentences.
	Unchecked []string
	// Skipped counts, by kind, the Kubernetes objects that have neither a pod template nor resources.
	Skipped map[string]int
	// Notes say in what way the workloads may differ from what will be deployed.
	Notes []string
	// Err says why the file could not be read, or joins the errors of those of its workloads that could not.
	Err error

	parser yamltree.Parser
	// isFound says that it was found in a directory. A template is then no error, as it is if the user names one.
	isFound bool
}

// AddUnchecked says why a part of the file could not be checked.
func (f *File) AddUnchecked(sentence string) { note(&f.Unchecked, "%s", sentence) }

// note adds a sentence to a list, unless that has it already.
func note(list *[]string, format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(*list, text) {
		*list = append(*list, text)
	}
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
	// Ignores holds the rules that its annotation or its comments turn off.
	Ignores []string
	// OnlyIfFaulty marks the values of a chart that has been rendered, which add nothing unless they have a mistake.
	OnlyIfFaulty bool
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

func textOf(n *yaml.Node, path ...string) string {
	if found := yamltree.Get(n, path...); found != nil && !yamltree.IsNull(found) {
		return found.Value
	}
	return ""
}
