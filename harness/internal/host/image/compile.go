package image

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"

	"github.com/cgrouplab/cgrouplab"
	"github.com/cgrouplab/cgrouplab/harness/internal/cache"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/session"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/toolchain"
	"github.com/cgrouplab/cgrouplab/harness/internal/proc"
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
	Agent        Program = "pid1"         // runs as PID 1 of a container, and reads its cgroup
	CgroupHelper Program = "cgrouphelper" // writes a case's own cgroups
	CgroupReader Program = "cgroupreader" // reads containers' cgroups from outside
	Loadgen      Program = "loadgen"      // makes a case's HTTP requests
	Node         Program = "node"         // reads a Kubernetes node from inside
	GuestAgent   Program = "guestagent"   // serves a VM's end of its serial port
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
		g, err := b.agentToolchain(ctx, arch)
		if err != nil {
			return Binary{}, err
		}
		main := path.Join(agentDir, string(p))
		module, err := embedded(main)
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
	module, err := embedded(main)
	if err != nil {
		return Binary{}, err
	}
	module["go.mod"] = fmt.Appendf(nil, "module %s\n\ngo %s\n", modulePath, goLine)
	return b.compile(ctx, g, arch, module, main)
}

// compile builds the package main of a module, to the same bytes wherever and
// whenever it is done.
func (b *Builder) compile(
	ctx context.Context, g toolchain.Go, arch string, module map[string][]byte, main string,
) (Binary, error) {
	inputs := []string{g.Name, arch, main}
	for _, name := range slices.Sorted(maps.Keys(module)) {
		inputs = append(inputs, name, string(module[name]))
	}
	key := cache.Key(inputs...)
	dir, err := b.Cache.Ensure(ctx, cache.Programs, key, func(dir string) error {
		if found, err := extractPrebuilt(key, filepath.Join(dir, binaryName)); found {
			return err
		}
		b.Cache.Log.Info(fmt.Sprintf("building %s with Go %s", path.Base(main), g.Name))
		src := filepath.Join(dir, "src")
		defer os.RemoveAll(src)
		for name, data := range module {
			file := filepath.Join(src, name)
			if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o777), os.WriteFile(file, data, 0o666)); err != nil {
				return err
			}
		}
		cmd := g.Command(ctx, arch, "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w -buildid=", "-o",
			filepath.Join(dir, binaryName), "./"+main)
		cmd.Dir = src
		// An empty variable would let the user's "go env -w" through.
		cmd.Env = append(cmd.Env, "GOFLAGS=-mod=readonly", "GOWORK=off", "GOEXPERIMENT=,", "GOAMD64=v1", "GOARM64=v8.0",
			"GOFIPS140=off", "GO111MODULE=on")
		return build(ctx, cmd)
	})
	return Binary{filepath.Join(dir, binaryName), key}, err
}

// build runs the compiler, but never while a case that measures CPU time is running.
func build(ctx context.Context, cmd *exec.Cmd) error {
	end, err := session.LockCPU(ctx, false)
	if err != nil {
		return err
	}
	defer end()
	_, err = proc.Output(cmd)
	return err
}
