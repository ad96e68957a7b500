package image

import (
	"context"
	"crypto/sha256"
	"debug/buildinfo"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/cache"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/session"
	"github.com/cgrouplab/cgrouplab/harness/internal/proc"
)

// A Package names one build of a main package of the user's.
type Package struct {
	Dir  string
	Tags string // separated by commas
	Go   string // "" for the go on the PATH
	Arch string
}

// A CompileError holds what the go command says of a package that it cannot build.
type CompileError string

func (e CompileError) Error() string { return string(e) }

var notInNames = regexp.MustCompile(`[^a-z0-9]+`)

// Package returns the image of a package. The go command runs in its directory, so
// its module, workspace and GOFLAGS count as they do for the user.
func (b *Builder) Package(ctx context.Context, p Package) (*Image, error) {
	return b.packages.Do(p, func() (*Image, error) {
		program, err := b.compilePackage(ctx, p)
		if err != nil {
			return nil, err
		}
		info, err := buildinfo.ReadFile(program.Path)
		if err != nil {
			return nil, CompileError(filepath.Base(p.Dir) + " is no main package; name the directory with func main")
		}
		// The prefix keeps it from the name of a shipped workload, and from /tmp.
		title := strings.Trim(notInNames.ReplaceAllString("app-"+strings.ToLower(filepath.Base(p.Dir)), "-"), "-")
		img, err := b.pack(ctx, title, p.Arch, program)
		if err == nil {
			img.GoVersion, _, _ = strings.Cut(strings.TrimPrefix(info.GoVersion, "go"), " ")
		}
		return img, err
	})
}

// compilePackage always asks the go command, which alone knows what has changed.
func (b *Builder) compilePackage(ctx context.Context, p Package) (Binary, error) {
	g, err := b.Tools.Go(ctx, p.Go)
	if err != nil {
		return Binary{}, err
	}
	sess, err := session.Begin(b.Cache)
	if err != nil {
		return Binary{}, err
	}
	defer sess.Remove()

	b.Cache.Log.Info(fmt.Sprintf("building %s with Go %s", filepath.Base(p.Dir), g.Name))
	built := filepath.Join(sess.Dir, binaryName)
	// With -buildvcs, git would run under the configuration of an untrusted directory.
	cmd := g.Command(ctx, p.Arch, "build", "-trimpath", "-buildvcs=false", "-o", built)
	// A stray object file would have the C linker read it as a script.
	cmd.Env = append(cmd.Env, "GO_EXTLINK_ENABLED=0")
	cmd.Dir = p.Dir
	if p.Tags != "" {
		cmd.Args = append(cmd.Args, "-tags="+p.Tags)
	}
	err = build(ctx, cmd)
	if failed, ok := errors.AsType[*proc.Error](err); ok {
		err = CompileError(fmt.Sprintf("%s does not compile with Go %s and without cgo:\n%s",
			filepath.Base(p.Dir), g.Name, failed.Stderr))
	}
	if err != nil {
		return Binary{}, err
	}

	key, err := contentKey(built)
	if err != nil {
		return Binary{}, err
	}
	dir, err := b.Cache.Ensure(ctx, cache.Programs, key, func(dir string) error {
		return os.Rename(built, filepath.Join(dir, binaryName))
	})
	return Binary{filepath.Join(dir, binaryName), key}, err
}

func contentKey(file string) (string, error) {
	f, err := os.Open(file)
	if err != nil {
		return "", err
	}
	defer f.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, f)
	return cache.Key(string(sum.Sum(nil))), err
}
