package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/patternmatcher"
	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v4"

	"github.com/cgrouplab/cgrouplab/harness/internal/manifest"
	"github.com/cgrouplab/cgrouplab/harness/internal/model"
	"github.com/cgrouplab/cgrouplab/harness/internal/suggest"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// inputFlags say how explain reads its inputs.
type inputFlags struct {
	manifest.Reader
	composeFiles, excluded []string
	kubernetes             string
	// optionsFile is "" if there is none.
	optionsFile string
}

const optionsFileName = ".cgrouplab.yaml"

// The flags that the options file can set, and those of them that name files.
var (
	fileOptions = []string{"baseline", "values"}
	allOptions  = append(strings.Fields(
		"cgroup driver exclude ignore kubernetes node-cpus node-memory profile runtime strict"), fileOptions...)
)

// readOptionsFile sets flags from the options file in the one directory that is named, or else in the working
// directory. A flag on the command line takes precedence, or adds to a list.
func (in *inputFlags) readOptionsFile(flags *pflag.FlagSet, args []string) error {
	candidates := []string{optionsFileName}
	if len(args) == 1 && isDirectory(args[0]) {
		candidates = []string{filepath.Join(args[0], optionsFileName), optionsFileName}
	}
	for _, path := range candidates {
		data, err := yamltree.ReadFile(path, 1<<20)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		in.optionsFile = path
		docs, err := yamltree.Parse(data)
		for _, doc := range docs {
			err = errors.Join(err, setOptions(flags, doc, filepath.Dir(path)))
		}
		return yamltree.In(path, err)
	}
	return nil
}

func setOptions(flags *pflag.FlagSet, doc *yaml.Node, dir string) error {
	if err := yamltree.RequireKind(doc, yaml.MappingNode); err != nil {
		return err
	}
	for key, value := range yamltree.Pairs(doc) {
		if !slices.Contains(allOptions, key.Value) {
			return yamltree.At(key.Line, suggest.Unknown("option", key.Value, allOptions))
		}
		var items yamltree.List
		if err := yamltree.Decode(value, &items); err != nil {
			return err
		}
		_, isList := flags.Lookup(key.Value).Value.(pflag.SliceValue)
		if !isList && len(items) != 1 {
			return yamltree.Errorf(key.Line, "%s has %d values; give one", key.Value, len(items))
		}
		for _, item := range items {
			if slices.Contains(fileOptions, key.Value) && !filepath.IsAbs(item) {
				item = filepath.Join(dir, item)
			}
			if !isList && flags.Changed(key.Value) {
				continue
			}
			if err := flags.Set(key.Value, item); err != nil {
				return yamltree.At(value.Line, err)
			}
		}
	}
	return nil
}

func isDirectory(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.IsDir() && name != "-"
}

// parse completes the Reader. A pattern is relative to the working directory, or to a directory that is named.
func (in *inputFlags) parse(directories []string) error {
	version, err := model.ParseVersion(strings.TrimPrefix(in.kubernetes, "v"))
	in.Kubernetes = model.Version{version[0], version[1]}
	if err != nil || !in.Kubernetes.AtLeast(model.OldestKubernetes) || !model.NewestKubernetes.AtLeast(in.Kubernetes) {
		return fmt.Errorf("--kubernetes is %q; give a version from %s to %s", in.kubernetes,
			model.OldestKubernetes.Minor(), model.NewestKubernetes.Minor())
	}
	for _, file := range in.Values {
		if _, err := manifest.ReadSource(file); err != nil {
			return fmt.Errorf("--values: %w", err)
		}
	}
	if in.excluded == nil {
		return nil
	}
	patterns := slices.Clone(in.excluded)
	for i, pattern := range patterns {
		// As in .gitignore, a plain name matches at any depth.
		if !strings.Contains(strings.TrimSuffix(pattern, "/"), "/") {
			patterns[i] = "**/" + pattern
		}
	}
	matcher, err := patternmatcher.New(patterns)
	if err != nil {
		return fmt.Errorf("--exclude has %q: %w", in.excluded, err)
	}
	in.IsExcluded = func(path string) bool {
		return slices.ContainsFunc(append([]string{"."}, directories...), func(dir string) bool {
			relative, err := filepath.Rel(dir, path)
			matches, _ := matcher.MatchesOrParentMatches(relative) // New has checked the patterns
			return err == nil && matches
		})
	}
	return nil
}

// openInput opens the files that are named, each directory, and the Compose project that -f gives. A file that cannot
// be read is among the input's files, with its error.
func (a *app) openInput(ctx context.Context, in *inputFlags, args []string) (*manifest.Input, error) {
	if len(args)+len(in.composeFiles) == 0 {
		return nil, errors.New("name a file or a directory to explain, or - for standard input")
	}
	var names, directories []string
	for _, name := range args {
		switch _, err := os.Stat(name); {
		case isDirectory(name):
			directories = append(directories, name)
		case err == nil && manifest.IsProjectFile(name):
			directories = append(directories, filepath.Dir(name))
		default:
			names = append(names, name)
		}
	}
	if err := in.parse(directories); err != nil {
		return nil, err
	}
	if in.IsExcluded != nil {
		names = slices.DeleteFunc(names, in.IsExcluded)
	}
	sources, unread := a.readSources(names)
	input := in.Open(ctx, sources, directories)
	project, unreadOfProject := a.readSources(in.composeFiles)
	input.Files = slices.Concat(input.Files, unread, unreadOfProject)
	if project != nil && unreadOfProject == nil {
		input.Files = append(input.Files, in.ReadProject(ctx, project...))
	}
	return input, nil
}

func (a *app) readSources(names []string) (sources []manifest.Source, unread []*manifest.File) {
	for _, name := range names {
		if label, data, err := a.readFileOrStdin(name, manifest.MaxSize); err != nil {
			unread = append(unread, &manifest.File{Name: name, Err: err})
		} else {
			sources = append(sources, manifest.Source{Name: label, Data: data})
		}
	}
	return sources, unread
}

// readFileOrStdin reads a file, or standard input for a dash. The label names it in messages.
func (a *app) readFileOrStdin(name string, limit int64) (label string, data []byte, err error) {
	if name == "-" {
		data, err = yamltree.ReadAll("stdin", a.stdin, limit)
		return "stdin", data, err
	}
	data, err = yamltree.ReadFile(name, limit)
	return name, data, err
}
