// Package image builds the workloads and the harness's own programs from
// embedded source, and packs them as images. It needs no registry and no
// Dockerfile, and the same source and toolchain always give the same digest.
package image

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/renameio/v2"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent"
	"github.com/cgrouplab/cgrouplab/harness/internal/cache"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/toolchain"
	"github.com/cgrouplab/cgrouplab/harness/internal/model"
)

// Label marks the images that this package makes.
const Label = "cgrouplab.image"

const (
	repository  = "cgrouplab/"
	archiveName = "image.tar"
	digestName  = "digest"
	// layout is the version of the image layout. Raise it when pack changes.
	layout = "1"
)

var oldestWorkloadGo = model.Version{1, 22}

// A Builder builds programs and images, each once.
type Builder struct {
	Cache *cache.Cache
	Tools *toolchain.Finder

	programs cache.Memo[string, Binary]
	images   cache.Memo[Workload, *Image]
	packages cache.Memo[Package, *Image]
}

// A Workload names one build of a shipped workload.
type Workload struct {
	Name  string
	Go    string // "" for the go on the PATH
	GoMod string // "" to follow Go
	Arch  string
}

// An Image is an archive in the cache, of the kind that docker load reads.
type Image struct {
	Archive string
	// Tag names the image by its content, and Alias is its readable name.
	Tag, Alias string
	// Digest is that of the image's configuration. It is the image's ID everywhere but in Docker's containerd store.
	Digest     string
	Entrypoint string
	// GoVersion is what the binary of a Package says that it was built with.
	GoVersion string
}

// Workload returns the image of a shipped workload.
func (b *Builder) Workload(ctx context.Context, w Workload) (*Image, error) {
	return b.images.Do(w, func() (*Image, error) {
		g, err := b.workloadToolchain(ctx, w)
		if err != nil {
			return nil, err
		}
		if line, _ := model.ParseVersion(w.GoMod); !g.Version.AtLeast(line) {
			return nil, fmt.Errorf("go-mod is %s, which Go %s cannot build; lower it, or choose a newer go",
				w.GoMod, g.Name)
		}
		if !g.Version.AtLeast(oldestWorkloadGo) {
			return nil, fmt.Errorf("the shipped workloads need Go 1.22 or newer, and this is %s", g.Name)
		}
		program, err := b.workload(ctx, g, w.Name, cmp.Or(w.GoMod, g.Version.Minor()), w.Arch)
		if err != nil {
			return nil, err
		}
		img, err := b.pack(ctx, w.Name, w.Arch, program)
		if err != nil {
			return nil, err
		}
		if w.Go != "" || w.GoMod != "" {
			img.Alias += ":go" + g.Name
		}
		if w.GoMod != "" {
			img.Alias += "-mod" + w.GoMod
		}
		return img, nil
	})
}

// AgentImage returns the image of one of the harness's own programs.
func (b *Builder) AgentImage(ctx context.Context, p Program, arch string) (*Image, error) {
	return b.images.Do(Workload{Name: string(p), Arch: arch}, func() (*Image, error) {
		program, err := b.Program(ctx, p, arch)
		if err != nil {
			return nil, err
		}
		return b.pack(ctx, string(p), arch, program)
	})
}

// pack makes an image of two layers: the agent, and a program as entry point.
func (b *Builder) pack(ctx context.Context, title, arch string, program Binary) (*Image, error) {
	pid1, err := b.Program(ctx, Agent, arch)
	if err != nil {
		return nil, err
	}
	key := cache.Key(layout, title, program.Key, pid1.Key)
	img := &Image{Tag: repository + title + ":" + key, Alias: repository + title, Entrypoint: "/" + title}
	dir, err := b.Cache.Ensure(ctx, cache.Images, key, func(dir string) error {
		packed, err := assemble(&v1.ConfigFile{
			OS: "linux", Architecture: arch, RootFS: v1.RootFS{Type: "layers"},
			Config: v1.Config{
				Entrypoint: []string{img.Entrypoint},
				Env:        []string{"PATH=/"},
				Labels:     map[string]string{Label: title},
			},
		}, []File{{Path: agent.Path, Source: pid1.Path}}, []File{
			{Path: "/tmp"}, {Path: img.Entrypoint, Source: program.Path},
		})
		if err != nil {
			return err
		}
		digest, err := packed.ConfigName()
		if err != nil {
			return err
		}
		if err := Save(export(img.Tag, packed, nil), filepath.Join(dir, archiveName)); err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(dir, digestName), []byte(digest.String()), 0o666)
	})
	if err != nil {
		return nil, err
	}
	digest, err := os.ReadFile(filepath.Join(dir, digestName))
	img.Archive, img.Digest = filepath.Join(dir, archiveName), string(digest)
	return img, err
}

func assemble(config *v1.ConfigFile, layers ...[]File) (v1.Image, error) {
	img, err := mutate.ConfigFile(empty.Image, config)
	for _, files := range layers {
		if err != nil {
			break
		}
		img, err = mutate.AppendLayers(img, &layer{files})
	}
	return img, err
}

// export returns an image as an archive under a tag.
func export(tag string, img v1.Image, err error) io.ReadCloser {
	r, w := io.Pipe()
	go func() {
		ref, tagErr := name.NewTag(tag)
		if err = errors.Join(err, tagErr); err == nil {
			err = tarball.Write(ref, img, w)
		}
		w.CloseWithError(err)
	}()
	return r
}

// Export returns the image as an archive under its alias, for docker load.
func (img *Image) Export() io.ReadCloser {
	stored, err := tarball.ImageFromPath(img.Archive, nil)
	return export(img.Alias, stored, err)
}

// Save writes an archive to a file, whole or not at all.
func Save(archive io.ReadCloser, file string) error {
	defer archive.Close()
	pending, err := renameio.NewPendingFile(file, renameio.WithPermissions(0o666),
		renameio.WithTempDir(filepath.Dir(file)))
	if err != nil {
		return err
	}
	defer pending.Cleanup()
	if _, err := io.Copy(pending, archive); err != nil {
		return err
	}
	return pending.CloseAtomicallyReplace()
}

// IsOwn reports whether a tag is one that this package gives.
func IsOwn(tag string) bool {
	return path.Base(path.Dir(tag))+"/" == repository
}
