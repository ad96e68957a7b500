//go:build integration

package e2e

import (
	"io"
	"log"
	"net/http/httptest"
	"runtime"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
	"github.com/cgrouplab/cgrouplab/harness/internal/image"
)

func TestAnImageIsPulledForTheArchitectureOfItsHost(t *testing.T) {
	other := "arm64"
	if runtime.GOARCH == other {
		other = "amd64"
	}
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	index := mutate.IndexMediaType(empty.Index, types.DockerManifestList)
	for _, arch := range []string{runtime.GOARCH, other} {
		layer := testenv.Must(io.ReadAll(image.Archive(image.File{Path: "/" + arch})))(t)
		index = mutate.AppendManifests(index, mutate.IndexAddendum{
			Add:        testenv.FromTar(t, arch, "", []string{"/app"}, layer),
			Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: arch}},
		})
	}
	ref := server.Listener.Addr().String() + "/two-platforms:1"
	testenv.Must(0, remote.WriteIndex(testenv.Must(name.ParseReference(ref))(t), index))(t)

	docker := testenv.Engine(t, "docker")
	testenv.Must(docker.EnsurePulled(t.Context(), ref, other))(t)
	saved := testenv.Must(tarball.Image(func() (io.ReadCloser, error) {
		return docker.Save(t.Context(), ref, other)
	}, nil))(t)
	if got := testenv.Must(saved.ConfigFile())(t).Architecture; got != other {
		t.Errorf("the saved image is for %s, want %s", got, other)
	}
	cgrouplab(t, "try", ref, "--engine=docker").Want(t, 3, "docker pull --platform linux/"+runtime.GOARCH)
}
