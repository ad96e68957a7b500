package image

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab"
	"github.com/cgrouplab/cgrouplab/harness/internal/cache"
	"github.com/cgrouplab/cgrouplab/harness/internal/proc"
	"github.com/cgrouplab/cgrouplab/harness/internal/toolchain"
)

const (
	modulePath = "github.com/cgrouplab/cgrouplab"
	agentDir   = "harness/internal/agent"
	binaryName = "program"
)

// A Program is one of the harness's own programs, by its directory in agentDir.
type Program string

// The programs.
const (
	Agent  Program = "pid1"   // the PID 1 of a watched container
	Helper Program = "helper" // writes a case's own cgroups
	Sender Program = "sender" // makes a case's requests
	Node   Program = "node"   // reads a Kubernetes node from inside
	Wire   Program = "wire"   // a guest's end of its serial port
)

// A Binary is a static Linux program in the cache.
type Binary struct {
	Path string
	// Key changes whenever the program may have.
	Key string
}

// Program builds one of the harness's own programs.
func (b *Builder) Program(ctx context.Context, p Program, arch string) (Binary, error) {
	return b.programs.Do(string(p)+arch, func() (Binary, error) {
		g, err := b.Tools.Own(ctx)
		if err != nil {
			return Binary{}, err
		}
		main := path.Join(agentDir, string(p))
		module, err := embedded(main, agentDir, agentDir+"/link", agentDir+"/load", agentDir+"/census", "internal/owncgroup")
		for _, name := range []string{"go.mod", "go.sum"} {
			data, readErr := cgrouplab.Source.ReadFile(name)
			module[name], err = data, errors.Join(err, readErr)
		}
		if err != nil {
			return Binary{}, err
		}
		return b.compile(ctx, g, arch, module, main)
	})
}

// workload builds a shipped workload in a module with the given go line.
func (b *Builder) workload(ctx context.Context, g toolchain.Go, name, goLine, arch string) (Binary, error) {
	main := path.Join("images", name)
	module, err := embedded(main, "images/internal/workload", "internal/owncgroup")
	if err != nil {
		return Binary{}, err
	}
	module["go.mod"] = fmt.Appendf(nil, "module %s\n\ngo %s\n", modulePath, goLine)
	return b.compile(ctx, g, arch, module, main)
}

// embedded returns the source of the packages in dirs, without their tests.
func embedded(dirs ...string) (map[string][]byte, error) {
	files := map[string][]byte{}
	for _, dir := range dirs {
		names, err := fs.Glob(cgrouplab.Source, dir+"/*.go")
		for _, name := range names {
			if err == nil && !strings.HasSuffix(name, "_test.go") {
				files[name], err = cgrouplab.Source.ReadFile(name)
			}
		}
		if err != nil {
			return files, err
		}
	}
	return files, nil
}

// compile builds the package main of a module, to the same bytes wherever and
// whenever it is done.
func (b *Builder) compile(ctx context.Context, g toolchain.Go, arch string, module map[string][]byte, main string) (Binary, error) {
	inputs := []string{g.Name, arch, main}
	for _, name := range slices.Sorted(maps.Keys(module)) {
		inputs = append(inputs, name, string(module[name]))
	}
	key := cache.Key(inputs...)
	dir, err := b.Cache.Ensure(ctx, cache.Programs, key, func(dir string) error {
		b.Cache.Say("building %s with Go %s", path.Base(main), g.Name)
		src := filepath.Join(dir, "src")
		defer os.RemoveAll(src)
		for name, data := range module {
			file := filepath.Join(src, name)
			if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o777), os.WriteFile(file, data, 0o666)); err != nil {
				return err
			}
		}
		cmd := g.Command(ctx, arch, "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w -buildid=", "-o", filepath.Join(dir, binaryName), "./"+main)
		cmd.Dir = src
		// An empty variable would let the user's "go env -w" through.
		cmd.Env = append(cmd.Env, "GOFLAGS=-mod=readonly", "GOWORK=off", "GOEXPERIMENT=,", "GOAMD64=v1", "GOARM64=v8.0", "GOFIPS140=off", "GO111MODULE=on")
		return build(ctx, cmd)
	})
	return Binary{filepath.Join(dir, binaryName), key}, err
}

// build runs the compiler, though never beside a case that measures CPU time.
func build(ctx context.Context, cmd *exec.Cmd) error {
	end, err := cache.Turn(ctx, false)
	if err != nil {
		return err
	}
	defer end()
	_, err = proc.Output(cmd)
	return err
}
