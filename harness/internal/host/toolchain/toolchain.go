// Package toolchain finds or fetches the versions of Go, and of other tools,
// that a run asks for. It never hands out one version for another.
package toolchain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/cache"
	"github.com/cgrouplab/cgrouplab/harness/internal/model"
	"github.com/cgrouplab/cgrouplab/harness/internal/proc"
)

// patches holds the release that a minor version stands for if none is installed.
var patches = map[string]string{
	"1.22": "1.22.12", "1.23": "1.23.12", "1.24": "1.24.13", "1.25": "1.25.10", "1.26": "1.26.8", "1.27": "1.27.3",
}

// agentGoVersion is the go line of cgrouplab's module.
var agentGoVersion = model.Version{1, 26}

// A Go is an installed toolchain.
type Go struct {
	Root    string
	Name    string // its exact version, such as "1.25.8"
	Version model.Version
}

// Is reports whether the toolchain has an exact version, or is a patch release of a minor one.
func (g Go) Is(version string) bool { return g.Name == version || g.Version.Minor() == version }

// Command returns a go command that this toolchain runs itself, whatever the
// environment or a go.mod says, to build static programs for Linux.
func (g Go) Command(ctx context.Context, arch string, args ...string) *exec.Cmd {
	cmd := proc.Command(ctx, filepath.Join(g.Root, "bin", "go"), args...)
	cmd.Env = append(os.Environ(), "GOROOT="+g.Root, "GOTOOLCHAIN=local", "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+arch)
	return cmd
}

// A Finder finds tools, and keeps those that it fetches in a cache.
type Finder struct {
	Cache *cache.Cache

	found cache.Memo[string, Go]
	kubes cache.Memo[string, Kube]
	env   cache.Memo[struct{}, goEnv]
}

// goEnv is what the go command on the PATH says of itself.
type goEnv struct{ root, modCache, toolchain string }

// Go returns an exact version, the newest installed patch of a minor version, or the go on the PATH if want is empty.
func (f *Finder) Go(ctx context.Context, want string) (Go, error) {
	return f.found.Do(want, func() (Go, error) {
		env, err := f.goEnv(ctx)
		if want == "" {
			if err != nil {
				return Go{}, fmt.Errorf("this has to be built with Go, so install Go or put it on the PATH: %w", err)
			}
			return read(env.root)
		}
		if g, ok := newest(f.roots(env), want); ok {
			return g, nil
		}
		return f.fetch(ctx, env, want)
	})
}

// AgentGo returns a toolchain that can build the harness's own programs.
func (f *Finder) AgentGo(ctx context.Context) (Go, error) {
	if g, err := f.Go(ctx, ""); err == nil && g.Version.AtLeast(agentGoVersion) {
		return g, nil
	}
	return f.Go(ctx, agentGoVersion.Minor())
}

// Installed returns the toolchains that need no download.
func (f *Finder) Installed(ctx context.Context) []Go {
	env, _ := f.goEnv(ctx) // there may be others, without one on the PATH
	var found []Go
	for _, root := range f.roots(env) {
		if g, err := read(root); err == nil {
			found = append(found, g)
		}
	}
	return found
}

func (f *Finder) goEnv(ctx context.Context) (goEnv, error) {
	return f.env.Do(struct{}{}, func() (goEnv, error) {
		cmd := proc.Command(ctx, "go", "env", "GOROOT", "GOMODCACHE", "GOTOOLCHAIN")
		cmd.Dir = "/" // outside any module, which could switch the toolchain
		out, err := proc.Output(cmd)
		lines := append(strings.Split(out, "\n"), "", "")
		return goEnv{lines[0], lines[1], lines[2]}, err
	})
}

// roots returns the directories that may hold a toolchain, in order of choice.
func (f *Finder) roots(env goEnv) []string {
	roots := append([]string{env.root}, filepath.SplitList(os.Getenv("CGROUPLAB_GOROOTS"))...)
	glob := func(elem ...string) []string {
		matches, _ := filepath.Glob(filepath.Join(elem...)) // a path that is no pattern matches nothing
		return matches
	}
	if home, err := os.UserHomeDir(); err == nil {
		roots = append(roots, glob(home, "sdk", "go*")...)
	}
	for _, dir := range glob(f.Cache.Path(cache.Tools, goPackage+"-*")) {
		if f.Cache.Has(cache.Tools, filepath.Base(dir)) {
			roots = append(roots, filepath.Join(dir, "go"))
		}
	}
	return append(roots, glob(env.modCache, "golang.org", "toolchain@*."+runtime.GOOS+"-"+runtime.GOARCH)...)
}

func newest(roots []string, want string) (best Go, found bool) {
	for _, root := range roots {
		g, err := read(root)
		if err == nil && g.Is(want) && (!found || g.Version.Compare(best.Version) > 0) {
			best, found = g, true
		}
	}
	return best, found
}

// read returns the toolchain in a directory.
func read(root string) (Go, error) {
	data, err := os.ReadFile(filepath.Join(root, "VERSION"))
	if _, statErr := os.Stat(filepath.Join(root, "bin", "go")); err != nil || statErr != nil || root == "" {
		return Go{}, fmt.Errorf("%q holds no released Go toolchain", root)
	}
	name, _, _ := strings.Cut(strings.TrimPrefix(string(data), "go"), "\n")
	name, _, _ = strings.Cut(name, " ")
	version, err := model.ParseVersion(name)
	return Go{Root: root, Name: name, Version: version}, err
}

// goPackage is conda-forge's Go that needs no C compiler.
const goPackage = "go-nocgo"

func (f *Finder) fetch(ctx context.Context, env goEnv, want string) (Go, error) {
	exact := cmp.Or(patches[want], want)
	if strings.Count(exact, ".") == 1 {
		return Go{}, fmt.Errorf("no Go %s is installed, and cgrouplab knows no release of it; name an exact one, "+
			"such as %[1]s.0", want)
	}
	dir, condaErr := f.Conda(ctx, "", goPackage, exact)
	root, switchErr := filepath.Join(dir, "go"), error(nil)
	if condaErr != nil {
		root, switchErr = f.switchTo(ctx, env, exact)
	}
	if switchErr != nil {
		return Go{}, fmt.Errorf("cannot get Go %s: install it under ~/sdk (go install golang.org/dl/go%[2]s@latest "+
			"&& go%[2]s download), "+
			"or add its GOROOT to CGROUPLAB_GOROOTS\n  conda-forge: %w\n  GOTOOLCHAIN: %w", want, exact,
			condaErr, switchErr)
	}
	g, err := read(root)
	if err == nil && g.Name != exact {
		return Go{}, fmt.Errorf("asked for Go %s and was given %s", exact, g.Name)
	}
	return g, err
}

// switchTo has the go command download a toolchain, and returns its root.
func (f *Finder) switchTo(ctx context.Context, env goEnv, exact string) (string, error) {
	if env.toolchain == "local" || strings.HasSuffix(env.toolchain, "path") {
		return "", errors.New("it is " + env.toolchain + ", which forbids downloads")
	}
	f.Cache.Log.Info(fmt.Sprintf("fetching Go %s through the go command", exact))
	cmd := proc.Command(ctx, "go", "env", "GOROOT")
	cmd.Dir, cmd.Env = "/", append(os.Environ(), "GOTOOLCHAIN=go"+exact)
	return proc.Output(cmd)
}
