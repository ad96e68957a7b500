package manifest

import (
	"context"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/cli"
	"github.com/compose-spec/compose-go/v2/loader"
	compose "github.com/compose-spec/compose-go/v2/template"
	"github.com/compose-spec/compose-go/v2/types"
	"github.com/sirupsen/logrus"
)

// LoadCompose loads and merges Compose files as docker compose -f does, with the variables of the environment and of
// the .env file. The project has the services of every profile. It also returns the sorted names of the variables that
// were left empty, because they are not set and have no default.
func LoadCompose(ctx context.Context, files []string) (project *types.Project, unset []string, err error) {
	logrus.SetOutput(io.Discard) // the library would print its warnings
	missing := map[string]bool{}
	noteUnset := func(options *loader.Options) {
		if options.Interpolate == nil {
			return // the loader also applies its options when it only finds the files
		}
		options.Interpolate.Substitute = func(text string, lookUp compose.Mapping) (string, error) {
			for name, v := range compose.ExtractVariables(map[string]any{"": text}, nil) {
				hasDefault := v.DefaultValue+v.PresenceValue != "" ||
					strings.Contains(text, name+":-}") || strings.Contains(text, name+"-}")
				if _, set := lookUp(name); !set && !hasDefault {
					missing[name] = true
				}
			}
			return compose.Substitute(text, lookUp)
		}
	}
	options, err := cli.NewProjectOptions(files, cli.WithOsEnv, cli.WithEnvFiles(), cli.WithDotEnv,
		cli.WithProfiles([]string{"*"}), cli.WithLoadOptions(noteUnset))
	if err != nil {
		return nil, nil, err
	}
	project, err = options.LoadProject(ctx)
	return project, slices.Sorted(maps.Keys(missing)), err
}

// ComposeOverride returns the override file that docker compose would merge with a file if it were given no -f, or "".
func ComposeOverride(file string) string {
	if m := defaultName.FindStringSubmatch(file); m != nil {
		for _, path := range []string{m[1] + ".override.yaml", m[1] + ".override.yml"} {
			if isFile(path) {
				return path
			}
		}
	}
	return ""
}
