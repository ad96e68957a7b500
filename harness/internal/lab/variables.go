package lab

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/cgrouplab/cgrouplab/harness/internal/redact"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// unsetPlaceholder stands for a variable that has no value, in a lab that is only checked. It is valid as a port, a tag
// and a user.
const unsetPlaceholder = "1"

var variableNamePattern = regexp.MustCompile(`^[\w.-]+$`)

// Variables returns the names of the variables that the lab declares.
func (lab *Lab) Variables() []string { return slices.Sorted(maps.Keys(lab.variables)) }

// readVariables gives each variable that the lab declares its value from the command line.
func (lab *Lab) readVariables(f *labSpec, options Options) error {
	lab.variables = map[string]string{}
	var unset, pairs []string
	for _, name := range f.Variables {
		value, isSet := options.Variables[name]
		switch {
		case !variableNamePattern.MatchString(name):
			return yamltree.Errorf(f.Line("variables"), "a variable has only a name, such as API_TOKEN; give its "+
				"value to run with -e or --env-file")
		case findText(f.Node(), redact.Reference(name)) == nil:
			return yamltree.Errorf(f.Line("variables"), "the variable %s is never used; write $(%[1]s) where its "+
				"value belongs, as in env: {%[1]s: $(%[1]s)}", name)
		case !isSet:
			unset, value = append(unset, name), unsetPlaceholder
		}
		lab.variables[name], pairs = value, append(pairs, redact.Reference(name), value)
	}
	lab.filler = strings.NewReplacer(pairs...)
	if unset != nil && !options.AllowUnset {
		return yamltree.Errorf(f.Line("variables"), "the lab needs a value for %s; give each with -e NAME=VALUE, "+
			"with -e NAME to pass on your own, or in --env-file FILE", strings.Join(unset, ", "))
	}
	return nil
}

// fillVariables returns the keys of a case with the values of the lab's variables.
func (lab *Lab) fillVariables(template *yaml.Node) (*yaml.Node, error) {
	if len(lab.variables) == 0 {
		return template, nil
	}
	others := mapValues(template, func(_, _ string) string { return "" })
	for _, name := range lab.Variables() {
		if n := findText(yamltree.Without(others, "matrix"), redact.Reference(name)); n != nil {
			return nil, yamltree.Errorf(n.Line, "$(%s) cannot be used in a name, a check, a limit or a path; use it "+
				"in env, a command or a request", name)
		}
	}
	return mapValues(template, func(_, value string) string { return lab.filler.Replace(value) }), nil
}

// findText returns the first scalar below a node that contains a text, or nil.
func findText(n *yaml.Node, text string) *yaml.Node {
	if strings.Contains(n.Value, text) {
		return n
	}
	for _, child := range n.Content {
		if found := findText(child, text); found != nil {
			return found
		}
	}
	return nil
}

// keysWithoutData are the keys of a case, a container or a step under which nothing is passed to a program.
var keysWithoutData = strings.Fields(`name label expect wait hold always matrix needs capture limits limits-from
	parents update files package workload cluster start stop healthy target promql`)

// mapValues returns a case's keys with each value that is passed to a program changed. change also gets the name of the
// value's variable, header or flag, or "".
func mapValues(n *yaml.Node, change func(name, value string) string) *yaml.Node {
	return mapValuesUnder("", "", n, change)
}

// mapValuesUnder is mapValues for the node under a key.
func mapValuesUnder(key, name string, n *yaml.Node, change func(name, value string) string) *yaml.Node {
	if n.Kind == yaml.ScalarNode {
		if text := change(name, n.Value); text != n.Value {
			return yamltree.Text(text, n.Line)
		}
		return n
	}
	out := *n
	out.Content = slices.Clone(n.Content)
	for i, child := range n.Content {
		switch {
		case n.Kind == yaml.SequenceNode:
			out.Content[i] = mapValuesUnder("", flagBefore(n.Content, i), child, change)
		case i%2 == 0:
		case key == "env" || key == "header":
			out.Content[i] = mapValuesUnder("", n.Content[i-1].Value, child, change)
		case key == "containers" || key == "exec" || key == "manifests": // the user chooses these keys
			out.Content[i] = mapValuesUnder("", "", child, change)
		case n.Content[i-1].Value == "value" && yamltree.Get(n, "name") != nil: // a variable in a manifest
			out.Content[i] = mapValuesUnder("", yamltree.Get(n, "name").Value, child, change)
		case !slices.Contains(keysWithoutData, n.Content[i-1].Value):
			out.Content[i] = mapValuesUnder(n.Content[i-1].Value, "", child, change)
		}
	}
	return &out
}

// flagBefore returns the flag of which a word of a command may be the value, or "". What follows a flag such as
// --tls-key is a path, which is no secret.
func flagBefore(words []*yaml.Node, i int) string {
	if i == 0 || strings.IndexAny(words[i].Value, "-/") == 0 {
		return ""
	}
	if flag := words[i-1].Value; strings.HasPrefix(flag, "-") && !strings.ContainsAny(flag, "= ") {
		return flag
	}
	return ""
}

// Variable declares a variable whose value comes from outside the lab, and returns the text to put in the value's
// place. A plain number or size needs no variable, and is returned as it is.
func (b *Builder) Variable(name, value string) string {
	if redact.IsPlain(value) {
		return value
	}
	return b.declare(name, value)
}

var notInVariableName = regexp.MustCompile(`[^\w.-]+`)

// declare is Variable for any value. If the name already has another value, it adds a number to the name.
func (b *Builder) declare(name, value string) string {
	name = notInVariableName.ReplaceAllString(name, "_")
	unique := name
	for n := 2; b.variables[unique] != "" && b.variables[unique] != value; n++ {
		unique = fmt.Sprintf("%s_%d", name, n)
	}
	variables := map[string]string{unique: value}
	maps.Copy(variables, b.variables)
	b.variables = variables
	return redact.Reference(unique)
}

// DerivedValue returns what the case should hold for a text that was made by changing an original. If the original has
// the value of a variable in it, that is a reference to a new variable, so that no part of the value is saved.
func (b *Builder) DerivedValue(name, original, derived string) string {
	for _, value := range b.variables {
		if value != "" && derived != "" && strings.Contains(original, value) {
			return b.declare(name, derived)
		}
	}
	return derived
}

// UsedVariables returns the names of the variables that the case refers to.
func (b Builder) UsedVariables() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(b.variables)), func(name string) bool {
		return findText(b.node, redact.Reference(name)) == nil
	})
}
