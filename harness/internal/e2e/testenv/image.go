package testenv

import (
	"bytes"
	"io"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/cgrouplab/cgrouplab/harness/internal/host/engine"
)

// Must returns a value, or fails the test with its error.
func Must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// Programs returns the paths of installed programs and of their libraries.
func Programs(t testing.TB, names ...string) []string {
	t.Helper()
	var paths []string
	for _, name := range names {
		path := Must(exec.LookPath(name))(t)
		libraries, _ := exec.Command("ldd", path).Output() // a static program has none
		paths = append(append(paths, path), regexp.MustCompile(`/\S+`).FindAllString(string(libraries), -1)...)
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// pack returns an image of files of this machine, which runs cmd as nobody.
func pack(t testing.TB, arch string, cmd []string, paths ...string) v1.Image {
	t.Helper()
	tar := exec.Command("tar", "--create", "--dereference", "--hard-dereference", "--ignore-failed-read",
		"--directory=/")
	for _, path := range paths {
		tar.Args = append(tar.Args, strings.TrimPrefix(path, "/"))
	}
	return FromTar(t, arch, "65534", cmd, Must(tar.Output())(t))
}

// FromTar returns an image of one layer.
func FromTar(t testing.TB, arch, user string, cmd []string, layer []byte) v1.Image {
	t.Helper()
	base := Must(mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: arch, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{Cmd: cmd, User: user, Env: []string{"PATH=/usr/local/bin:/usr/bin:/bin"}},
	}))(t)
	return Must(mutate.AppendLayers(base, static.NewLayer(layer, types.DockerUncompressedLayer)))(t)
}

// ImageOf loads files of this machine as an image into both shared engines, and
// returns its tag.
func ImageOf(t testing.TB, tag string, cmd []string, paths ...string) string {
	t.Helper()
	return Load(t, tag, pack(t, runtime.GOARCH, cmd, paths...))
}

// Load loads an image into both shared engines, and returns its tag.
func Load(t testing.TB, tag string, img v1.Image) string {
	t.Helper()
	var archive bytes.Buffer
	if err := tarball.Write(Must(name.NewTag(tag))(t), img, &archive); err != nil {
		t.Fatal(err)
	}
	for _, e := range engine.Names {
		Must(Engine(t, e).Ensure(t.Context(), tag, func() (io.ReadCloser, error) {
			return io.NopCloser(bytes.NewReader(archive.Bytes())), nil
		}))(t)
	}
	return tag
}
