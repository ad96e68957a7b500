package manifest

import (
	"context"
	"maps"
	"regexp"
	"slices"

	"github.com/compose-spec/compose-go/v2/types"
	"go.yaml.in/yaml/v4"
)

// A ComposeProject is a project as Compose would run it, with the origin of its values.
type ComposeProject struct {
	*types.Project
	// Unset holds the variables that were left empty, because they are not set and have no default.
	Unset []string

	files *project
}

// LoadCompose loads a Compose file as docker compose -f does, with the services of every profile.
func LoadCompose(ctx context.Context, file string) (*ComposeProject, error) {
	source, err := ReadSource(file)
	if err != nil {
		return nil, err
	}
	p := newProject(source)
	if err := p.parse(); err != nil {
		return nil, err
	}
	loaded, err := p.load(ctx, loadOptions{profiles: []string{"*"}})
	if err == nil {
		loaded, err = loaded.WithServicesEnvironmentResolved(false)
	}
	if err != nil {
		return nil, p.refusal(err)
	}
	return &ComposeProject{loaded, slices.Sorted(maps.Keys(p.unset)), p}, nil
}

// VariablesIn returns the variables that have been put into a key of a service, such as command, with their values.
func (c *ComposeProject) VariablesIn(service, key string) map[string]string {
	text, _ := yaml.Dump(copyToDump(c.files.linesOf(service).key(key).Node)) // it was parsed from YAML
	return c.variablesIn(string(text))
}

// VariablesInEnv is VariablesIn for one variable of a service's environment. If the Compose file does not give that
// variable's value, it is itself the variable from outside.
func (c *ComposeProject) VariablesInEnv(service, name string) map[string]string {
	written, _, isWritten := c.files.linesOf(service).variable(name)
	if !isWritten || written == "${"+name+"}" {
		return map[string]string{name: *c.Services[service].Environment[name]}
	}
	return c.variablesIn(written)
}

var composeReference = regexp.MustCompile(`\$\{?(\w+)`)

func (c *ComposeProject) variablesIn(text string) map[string]string {
	variables := map[string]string{}
	for _, m := range composeReference.FindAllStringSubmatch(text, -1) {
		if value, isUsed := c.files.used[m[1]]; isUsed {
			variables[m[1]] = value
		}
	}
	return variables
}
