package image

import (
	"archive/zip"
	"context"
	_ "embed"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/cgrouplab/cgrouplab/harness/internal/host/toolchain"
	"github.com/cgrouplab/cgrouplab/harness/internal/model"
)

// prebuiltZip is empty in a checkout. A release replaces it with what WritePrebuilt writes: each program under the key
// of its source and toolchain, with the version of Go as the archive's comment.
//
//go:embed prebuilt.zip
var prebuiltZip string

var prebuilt = sync.OnceValue(func() *zip.Reader {
	archive, err := zip.NewReader(strings.NewReader(prebuiltZip), int64(len(prebuiltZip)))
	if err != nil {
		return new(zip.Reader)
	}
	return archive
})

// prebuiltArchs are the architectures for which a release carries programs.
var prebuiltArchs = []string{"amd64", "arm64"}

// PrebuiltGo returns the version of Go that built the programs in this binary, or "" if it carries none.
func PrebuiltGo() string { return prebuilt().Comment }

// prebuiltToolchain returns a toolchain that stands for the prebuilt programs of an architecture, if there are any.
// It has no files, so it cannot build anything else.
func prebuiltToolchain(arch string) (toolchain.Go, bool) {
	version, err := model.ParseVersion(PrebuiltGo())
	return toolchain.Go{Name: PrebuiltGo(), Version: version}, err == nil && slices.Contains(prebuiltArchs, arch)
}

// agentToolchain returns the toolchain for the harness's own programs.
func (b *Builder) agentToolchain(ctx context.Context, arch string) (toolchain.Go, error) {
	if g, ok := prebuiltToolchain(arch); ok {
		return g, nil
	}
	return b.Tools.AgentGo(ctx)
}

// workloadToolchain returns the toolchain for a shipped workload. Its version can change a result, so an installed
// toolchain always comes before the prebuilt programs.
func (b *Builder) workloadToolchain(ctx context.Context, w Workload) (toolchain.Go, error) {
	own, ok := prebuiltToolchain(w.Arch)
	if !ok || w.GoMod != "" {
		return b.Tools.Go(ctx, w.Go)
	}
	if w.Go == "" {
		if g, err := b.Tools.Go(ctx, ""); err == nil && g.Version.AtLeast(oldestWorkloadGo) {
			return g, nil
		}
		return own, nil
	}
	isWanted := func(g toolchain.Go) bool { return g.Is(w.Go) }
	if isWanted(own) && !slices.ContainsFunc(b.Tools.Installed(ctx), isWanted) {
		return own, nil
	}
	return b.Tools.Go(ctx, w.Go)
}

// extractPrebuilt writes the prebuilt program with a key to a file, and reports whether there is one.
func extractPrebuilt(key, file string) (found bool, err error) {
	program, err := prebuilt().Open(key)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return true, err
	}
	defer program.Close()
	out, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE, 0o777)
	if err != nil {
		return true, err
	}
	_, err = io.Copy(out, program)
	return true, errors.Join(err, out.Close())
}

// WritePrebuilt builds the harness's own programs and some workloads with the go on the PATH, and writes the archive
// that a release embeds.
func (b *Builder) WritePrebuilt(ctx context.Context, out io.Writer, workloads []string) error {
	g, err := b.Tools.AgentGo(ctx)
	if err != nil {
		return err
	}
	archive := zip.NewWriter(out)
	add := func(program Binary, err error) error {
		if err != nil {
			return err
		}
		data, err := os.ReadFile(program.Path)
		if err != nil {
			return err
		}
		entry, err := archive.Create(program.Key)
		if err == nil {
			_, err = entry.Write(data)
		}
		return err
	}
	for _, arch := range prebuiltArchs {
		for _, p := range []Program{Agent, CgroupHelper, CgroupReader, Loadgen, Node, GuestAgent} {
			err = errors.Join(err, add(b.Program(ctx, p, arch)))
		}
		for _, name := range workloads {
			err = errors.Join(err, add(b.workload(ctx, g, name, g.Version.Minor(), arch)))
		}
	}
	return errors.Join(err, archive.SetComment(g.Name), archive.Close())
}
