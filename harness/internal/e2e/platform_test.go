//go:build integration

package e2e

import (
	"io"
	"log"
	"net/http/httptest"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/image"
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
	wantExport := func() {
		t.Helper()
		saved := testenv.Must(tarball.Image(func() (io.ReadCloser, error) {
			return testenv.Pool.ExportImage(t.Context(), ref, other)
		}, nil))(t)
		if got := testenv.Must(saved.ConfigFile())(t).Architecture; got != other {
			t.Errorf("the image for the VM is for %s, want %s", got, other)
		}
	}
	wantExport()
	if img, err := docker.Image(t.Context(), ref); err == nil {
		t.Errorf("the pull for a VM has given the engine's tag to an image for %s", img.Arch)
	}

	byDigest := strings.TrimSuffix(ref, ":1") + "@" + testenv.Must(index.Digest())(t).String()
	for _, name := range []string{ref, byDigest} {
		if img := testenv.Must(docker.EnsurePulled(t.Context(), name, runtime.GOARCH))(t); img.Arch != runtime.GOARCH {
			t.Errorf("%s is for %s", name, img.Arch)
		}
	}
}

func TestAnEphemeralDockerdLeavesTheHostsNetworkAlone(t *testing.T) {
	// The bridge is in a network namespace of the test's own, which stands for the host's.
	const script = `ip link add docker0 type bridge && "$0" run oom --case under-limit --engine docker && ip -br link`
	cmd := testenv.CommandWithoutEngines(t)
	cmd.Path = testenv.Must(exec.LookPath("unshare"))(t)
	cmd.Args = []string{"unshare", "--net", "sh", "-c", script, testenv.Binary}
	testenv.Finish(t, cmd).Want(t, 0, "docker0")
}

func TestTheContainerThatBuildsAVMHasTheHostsNetwork(t *testing.T) {
	docker := testenv.Engine(t, "docker")
	tag := testenv.Load(t, "example/readlink:1", imageAsRoot(t, "readlink", "nsenter"))
	container := testenv.Must(docker.Create(t.Context(), engine.Spec{
		Image: tag, Command: []string{"readlink", "/proc/self/ns/net"}, Builder: true,
		Labels: testenv.Pool.Session.Labels(time.Now().Add(time.Minute)),
	}))(t)
	defer container.Remove(t.Context())
	stream := testenv.Must(container.Start(t.Context()))(t)
	defer stream.Close()
	var out strings.Builder
	testenv.Must(0, stream.Copy(&out, &out))(t)
	if want := testenv.Must(os.Readlink("/proc/self/ns/net"))(t); strings.TrimSpace(out.String()) != want {
		t.Errorf("it is in %s, want %s", out.String(), want)
	}
}
