package manifest

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/cli"
	"github.com/compose-spec/compose-go/v2/consts"
	"github.com/compose-spec/compose-go/v2/dotenv"
	"github.com/compose-spec/compose-go/v2/loader"
	compose "github.com/compose-spec/compose-go/v2/template"
	"github.com/compose-spec/compose-go/v2/types"
	"github.com/sirupsen/logrus"
	"go.yaml.in/yaml/v4"

	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// placeholder stands for a variable that is not set, where Compose cannot do without it. It is valid as a port, a path,
// a tag and a number.
const placeholder = "1"

// A project is Compose files that are merged in order, with the variables that Compose would have.
type project struct {
	sources   []Source
	variables types.Mapping
	// trees holds each file that has been parsed, by its path. That includes those that the sources refer to.
	trees map[string][]*yaml.Node
	// unset holds the variables that a load found to have neither a value nor a default.
	unset map[string]bool
	// used holds the value of each variable that a load has put into the project.
	used map[string]string
}

// loadOptions relax what Compose requires.
type loadOptions struct {
	profiles []string
	// fillUnset gives the placeholder for each variable that is not set.
	fillUnset bool
	// isFragment allows a file that is valid only when it is merged with another.
	isFragment bool
}

func newProject(sources ...Source) *project {
	return &project{
		sources: sources, trees: map[string][]*yaml.Node{}, unset: map[string]bool{}, used: map[string]string{},
	}
}

// relativePath returns a path that the loader has made absolute, in the way that the project's own files were named.
func (p *project) relativePath(path string) string {
	dir, _ := filepath.Abs(p.dir())
	if within, err := filepath.Rel(dir, path); err == nil {
		return filepath.Join(p.dir(), within)
	}
	return path
}

func (p *project) dir() string { return filepath.Dir(p.sources[0].Name) }

// parse reads the sources and the .env file. Unlike the loader, it bounds their size and gives the line of a mistake.
func (p *project) parse() (err error) {
	for _, source := range p.sources {
		docs, err := parse(source.Data)
		if err == nil && (len(docs) == 0 || yamltree.Get(docs[0], "kind") != nil) {
			err = yamltree.Errorf(1, "it is no Compose file; give any other file without -f")
		}
		if err != nil {
			return yamltree.In(source.Name, err)
		}
		p.trees[filepath.Clean(source.Name)] = docs
	}
	if err := p.parseReferences(); err != nil {
		return err
	}
	p.variables, err = composeVariables(p.dir())
	return err
}

// composeVariables returns those of the environment, and then those of a directory's .env file.
func composeVariables(dir string) (types.Mapping, error) {
	logrus.SetOutput(io.Discard) // the library would print its warnings
	variables := types.NewMapping(os.Environ())
	if path := filepath.Join(dir, ".env"); isFile(path) {
		saved, err := dotenv.GetEnvFromFile(variables, []string{path})
		if err != nil {
			return variables, envFileError(path)
		}
		return variables.Merge(saved), nil
	}
	return variables, nil
}

// load runs Compose's own loader. It leaves the services' env files unread.
func (p *project) load(ctx context.Context, options loadOptions) (*types.Project, error) {
	dir, err := filepath.Abs(p.dir())
	if err != nil {
		return nil, err
	}
	details := types.ConfigDetails{WorkingDir: dir, Environment: p.variables.Clone()}
	for _, source := range p.sources {
		for _, doc := range p.trees[filepath.Clean(source.Name)] {
			text, err := yaml.Dump(copyToDump(doc))
			if err != nil {
				return nil, err
			}
			details.ConfigFiles = append(details.ConfigFiles, types.ConfigFile{Filename: source.Name, Content: text})
		}
	}
	return loader.LoadWithContext(ctx, details, func(o *loader.Options) {
		name := cmp.Or(p.variables[consts.ComposeProjectName], filepath.Base(dir))
		o.SetProjectName(cmp.Or(loader.NormalizeProjectName(name), "default"), false)
		o.Profiles, o.SkipConsistencyCheck = options.profiles, options.isFragment
		o.SkipResolveEnvironment, o.SkipResolveLabels = true, true
		o.Interpolate.Substitute = func(text string, lookUp compose.Mapping) (string, error) {
			unset := unsetIn(text, lookUp)
			for _, name := range unset {
				p.unset[name] = true
			}
			return compose.Substitute(text, func(name string) (string, bool) {
				if options.fillUnset && slices.Contains(unset, name) {
					return placeholder, true
				}
				value, isSet := lookUp(name)
				if isSet {
					p.used[name] = value
				}
				return value, isSet
			})
		}
	})
}

// copyToDump returns a copy of a tree, because dumping takes the tags off its nodes. It spells each null out, since an
// empty one between braces would be dumped as an empty string.
func copyToDump(n *yaml.Node) *yaml.Node {
	copied := *n
	if n.Kind == yaml.ScalarNode && n.Tag == "!!null" {
		copied.Value = "null"
	}
	copied.Content = nil
	for _, child := range n.Content {
		copied.Content = append(copied.Content, copyToDump(child))
	}
	return &copied
}

// unsetIn returns the variables that a text depends on, and that have neither a value nor a default.
func unsetIn(text string, lookUp compose.Mapping) []string {
	if !strings.Contains(text, "$") {
		return nil
	}
	var names []string
	for name, v := range compose.ExtractVariables(map[string]any{"": text}, nil) {
		hasDefault := v.DefaultValue+v.PresenceValue != "" ||
			strings.Contains(text, name+":-}") || strings.Contains(text, name+"-}")
		if _, isSet := lookUp(name); !isSet && !hasDefault {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// defaultComposeFiles returns the files that docker compose reads in a directory if it is given no -f.
func defaultComposeFiles(dir string) []string {
	variables, _ := composeVariables(dir) // a mistake there is reported when the files are read
	list := variables[consts.ComposeFilePath]
	// The environment's own COMPOSE_FILE is about the working directory, and not about each one below it.
	if list == os.Getenv(consts.ComposeFilePath) && !isWorkingDirectory(dir) {
		list = ""
	}
	var files []string
	if list != "" {
		separator := cmp.Or(variables[consts.ComposePathSeparator], string(os.PathListSeparator))
		for name := range strings.SplitSeq(list, separator) {
			files = append(files, resolve(dir, name))
		}
		return files
	}
	for _, names := range [][]string{cli.DefaultFileNames, cli.DefaultOverrideFileNames} {
		i := slices.IndexFunc(names, func(name string) bool { return isFile(filepath.Join(dir, name)) })
		if i < 0 {
			break
		}
		files = append(files, filepath.Join(dir, names[i]))
	}
	return files
}

func isWorkingDirectory(dir string) bool {
	a, errA := os.Stat(dir)
	b, errB := os.Stat(".")
	return errA == nil && errB == nil && os.SameFile(a, b)
}

func resolve(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// NotMerged says which files docker compose would merge with this one if it were given no -f, or returns "".
func NotMerged(file string) string {
	all := defaultComposeFiles(filepath.Dir(file))
	i := slices.Index(all, filepath.Clean(file))
	if i < 0 || len(all) == 1 {
		return ""
	}
	return fmt.Sprintf("Without -f, Compose would also read %s, which is not merged here.",
		strings.Join(slices.Delete(all, i, i+1), " and "))
}
