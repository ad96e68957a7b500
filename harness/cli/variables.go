package cli

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/cgrouplab/cgrouplab/harness/internal/cache"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/manifest"
	"github.com/cgrouplab/cgrouplab/harness/internal/redact"
)

// envFlags are -e and --env-file.
type envFlags struct {
	pairs, files []string
}

func addEnvFlags(flags *pflag.FlagSet, usage string) *envFlags {
	f := &envFlags{}
	flags.StringArrayVarP(&f.pairs, "env", "e", nil, usage+": `NAME=VALUE`, or NAME to pass on your own")
	flags.StringArrayVar(&f.files, "env-file", nil, "read such variables from this `file`")
	return f
}

// read returns the variables that are written on the command line, and those that come from a file or the environment.
func (f *envFlags) read() (written, outside map[string]string, err error) {
	written, outside = map[string]string{}, map[string]string{}
	for _, file := range f.files {
		variables, err := manifest.ReadEnvFile(file)
		if err != nil {
			return nil, nil, err
		}
		maps.Copy(outside, variables)
	}
	for _, pair := range f.pairs {
		name, value, hasValue := strings.Cut(pair, "=")
		if hasValue {
			written[name] = value
			delete(outside, name)
			continue
		}
		value, isSet := os.LookupEnv(name)
		if !isSet {
			return nil, nil, fmt.Errorf("-e %s passes on a variable that is not set; export it, or write -e "+
				"%[1]s=VALUE", name)
		}
		outside[name] = value
	}
	return written, outside, nil
}

// setIn gives the variables to a case's container.
func (f *envFlags) setIn(b *lab.Builder) error {
	env, outside, err := f.read()
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(outside)) {
		env[name] = b.Variable(name, outside[name])
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		b.SetEnv(name, env[name])
	}
	return nil
}

// readLabs reads labs, and gives the variables to those that declare them. An env file may have others as well.
func (f *envFlags) readLabs(args []string, options lab.Options) ([]*lab.Lab, error) {
	written, outside, err := f.read()
	if err != nil {
		return nil, err
	}
	options.Variables = outside
	maps.Copy(options.Variables, written)
	labs, err := lab.Read(args, options)
	if err != nil {
		return nil, err
	}
	for _, pair := range f.pairs {
		name, _, _ := strings.Cut(pair, "=")
		if !slices.ContainsFunc(labs, func(l *lab.Lab) bool { return slices.Contains(l.Variables(), name) }) {
			return nil, fmt.Errorf("-e %s: no lab declares that variable; add variables: [%[1]s] to the lab, and use "+
				"it as $(%[1]s)", name)
		}
	}
	if f.files != nil && !slices.ContainsFunc(labs, func(l *lab.Lab) bool { return l.Variables() != nil }) {
		return nil, fmt.Errorf("--env-file %s: no lab declares a variable; list those that it needs under variables",
			f.files[0])
	}
	return labs, nil
}

// newMasker returns what takes a lab's secrets, and the user's own paths, out of all that is stored or shown of its
// runs.
func (a *app) newMasker(l *lab.Lab, c *cache.Cache) *redact.Masker {
	masker := redact.New(l.Secrets(), pathVariables(c.Dir)...)
	a.console.maskers = append(a.console.maskers, masker)
	return masker
}

// pathVariables returns each of the user's directories, followed by the variable that stands for it. It names only
// variables that are set, so that a command in a message can still be pasted into a shell.
func pathVariables(cacheDir string) (pairs []string) {
	if os.Getenv("CGROUPLAB_CACHE") != "" {
		pairs = append(pairs, cacheDir, "$CGROUPLAB_CACHE")
	}
	// All of XDG_CACHE_HOME could be a name such as /tmp, which is also part of a container's paths.
	if dir := os.Getenv("XDG_CACHE_HOME"); dir != "" {
		pairs = append(pairs, filepath.Join(dir, "cgrouplab"), "$XDG_CACHE_HOME/cgrouplab")
	}
	if dir := filepath.Clean(os.Getenv("HOME")); len(dir) > 1 {
		pairs = append(pairs, dir+"/", "$HOME/")
	}
	return pairs
}
