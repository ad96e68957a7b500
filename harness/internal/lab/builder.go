package lab

import (
	"errors"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/cgrouplab/cgrouplab/harness/internal/limits"
	"github.com/cgrouplab/cgrouplab/harness/internal/redact"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// A Builder assembles a case, or a step, for a command. It is written out as YAML and parsed, so it is validated like a
// lab file. A copy can be changed without changing the original.
type Builder struct {
	node *yaml.Node
	// Dir is the directory that its paths are relative to.
	Dir string
	// variables holds the values of the variables that it may refer to, and secrets the other secrets that its program
	// is given.
	variables map[string]string
	secrets   []redact.Secret
}

// Builder returns what the case runs and does, without its name and its checks.
func (c *Case) Builder() Builder {
	b := Builder{node: c.template, Dir: c.Lab.dir, variables: c.Lab.variables, secrets: c.Lab.outside}
	for _, key := range []string{"name", "label", "matrix", "repeat", "expect"} {
		b.unset(key)
	}
	return b
}

// SetName names the case or the step.
func (b *Builder) SetName(name string) { b.set(name, "name") }

// SetProgram says what to run: a shipped workload, the path of a package, or else an image.
func (b *Builder) SetProgram(name string) { b.set(name, SourceKey(name)) }

// SetPackage says to run the package in a directory.
func (b *Builder) SetPackage(dir string) { b.set(dir, "package") }

// SetEntrypoint replaces the image's entry point, and drops its CMD.
func (b *Builder) SetEntrypoint(words []string) { b.setList(words, "entrypoint") }

// SetArgs sets the program's arguments.
func (b *Builder) SetArgs(args []string) { b.setList(args, "args") }

// SetTags sets a package's build tags.
func (b *Builder) SetTags(tags []string) { b.setList(tags, "tags") }

// SetEnv sets a variable.
func (b *Builder) SetEnv(name, value string) { b.set(value, "env", name) }

// SetFile has a file or a directory copied to a target in the container.
func (b *Builder) SetFile(target, source string) { b.set(source, "files", target) }

// SetGoTrace turns on the Go runtime's trace.
func (b *Builder) SetGoTrace() { b.set("true", "go-trace") }

// SetTrackGrowth has a trend fitted to a container's memory.
func (b *Builder) SetTrackGrowth() { b.set("true", "track-growth") }

// SetCold has a container start with none of its image in the page cache.
func (b *Builder) SetCold() { b.set("true", "cold") }

// SetAlone has the case run with no other.
func (b *Builder) SetAlone() { b.set("true", "needs", "alone") }

// SetTimeout sets the timeout of the case or the step.
func (b *Builder) SetTimeout(timeout time.Duration) { b.set(timeout.String(), "timeout") }

// SetFromFlag sets the key of a case that has the same name as a flag, such as init, to the flag's text.
func (b *Builder) SetFromFlag(name, text string) { b.set(text, name) }

// AddChecks adds to the expect list of the case or the step.
func (b *Builder) AddChecks(checks ...string) { b.setList(checks, "expect") }

// SetNoChecks has the case record without a verdict.
func (b *Builder) SetNoChecks() { b.set("none", "expect") }

// SetLimit sets a limit from the values of its flag.
func (b *Builder) SetLimit(name string, values ...string) {
	switch limit, _ := limits.Find(name); limit.Form {
	case limits.List:
		b.setList(values, "limits", name)
	case limits.Pairs:
		for _, pair := range values {
			key, value, _ := strings.Cut(pair, "=")
			b.set(value, "limits", name, key)
		}
	default:
		b.set(values[len(values)-1], "limits", name)
	}
}

// Steps returns the case's steps.
func (b Builder) Steps() []Builder {
	var steps []Builder
	for _, step := range yamltree.Items(yamltree.Get(b.node, "steps")) {
		steps = append(steps, Builder{node: step})
	}
	return steps
}

// SetSteps sets the case's steps.
func (b *Builder) SetSteps(steps ...Builder) { b.setItems(steps, "steps") }

// Overlay sets all the keys of another Builder.
func (b *Builder) Overlay(top Builder) {
	b.node, b.variables, b.secrets = mergeCase(b.node, top.node), top.variables, top.secrets
}

func (b *Builder) set(value string, path ...string) {
	scalar := &yaml.Node{Kind: yaml.ScalarNode, Value: value}
	if value == "" || value == "~" || strings.EqualFold(value, "null") {
		scalar.Style = yaml.DoubleQuotedStyle // or YAML would read it as null
	}
	b.setNode(scalar, path)
}

func (b *Builder) setList(values []string, path ...string) {
	list := &yaml.Node{Kind: yaml.SequenceNode}
	for _, value := range values {
		list.Content = append(list.Content, yamltree.Text(value, 0))
	}
	b.setNode(list, path)
}

func (b *Builder) setItems(items []Builder, path ...string) {
	list := &yaml.Node{Kind: yaml.SequenceNode}
	for _, item := range items {
		list.Content = append(list.Content, item.node)
	}
	b.setNode(list, path)
}

func (b *Builder) setNode(value *yaml.Node, path []string) {
	b.node = mergeCase(b.node, yamltree.Nest(path, value))
}

func (b *Builder) unset(path ...string) { b.node = yamltree.Without(b.node, path...) }

// fileOf returns the keys of a lab.
func fileOf(name string, cases ...Builder) Builder {
	var file Builder
	file.set(strconv.Itoa(formatVersion), "version")
	file.SetName(name)
	var names []string
	for _, c := range cases {
		names = append(names, c.UsedVariables()...)
	}
	if len(names) > 0 {
		file.setList(slices.Compact(slices.Sorted(slices.Values(names))), "variables")
	}
	file.setItems(cases, "cases")
	return file
}

// Build returns a lab that has one case. Its errors name no file, since there is none.
func Build(name string, options Options, c Builder) (*Lab, error) {
	text, err := yaml.Dump(fileOf(name, c).node, yaml.WithLineWidth(-1))
	if err != nil {
		return nil, err
	}
	options.Variables = c.variables
	lab, err := Parse(filepath.Join(c.Dir, name), text, options)
	if err == nil {
		lab.outside = slices.Concat(lab.outside, c.secrets)
	}
	if located, ok := errors.AsType[*yamltree.Error](err); ok {
		return nil, located.Err
	}
	return lab, err
}
