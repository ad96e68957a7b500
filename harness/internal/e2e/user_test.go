//go:build integration

package e2e

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/image"
)

func TestAUserWithOnlyTheDockerSocket(t *testing.T) {
	const nobody = 65534
	home := openDir(t)
	binary := filepath.Join(home, "cgrouplab")
	testenv.Must(0, os.WriteFile(binary, testenv.Must(os.ReadFile(testenv.Binary))(t), 0o755))(t)
	testenv.Must(0, os.Chown(home, nobody, nobody))(t)
	root, cached, _ := strings.Cut(
		strings.TrimSpace(string(testenv.Must(exec.Command("go", "env", "GOROOT", "GOMODCACHE").Output())(t))), "\n")
	// Building the cgroup helper once fills this machine's module cache, which then serves as the proxy.
	testenv.Must(testenv.Pool.Builder.Program(t.Context(), image.CgroupHelper, runtime.GOARCH))(t)
	modules := httptest.NewServer(http.FileServer(http.Dir(filepath.Join(cached, "cache", "download"))))
	defer modules.Close()

	as := func(args ...string) testenv.Run {
		cmd := exec.Command(binary, args...)
		cmd.Dir = home
		cmd.Env = []string{"HOME=" + home, "PATH=" + filepath.Join(root, "bin"), "GOPROXY=" + modules.URL}
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		testenv.Must(0, os.Chown(newRelay(t, cmd, "docker", moment{}, nil).listener.Addr().String(), nobody, nobody))(t)
		return testenv.Finish(t, cmd)
	}
	// live-update has a parent, which takes the host's cgroups.
	run := as("run", "oom", "throttle", "live-update", "--fail-on-skip").Want(t, 0, "9 pass")
	wantNoTrace(t, run.Records[0].RunID)
	as("clean").Want(t, 0)

	denied := exec.Command(binary, "run", "oom")
	denied.Dir, denied.Env = home, []string{"HOME=" + home, "DOCKER_HOST=" + testenv.Engine(t, "docker").Address}
	denied.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	said := testenv.Finish(t, denied).Want(t, 3, "no permission to open").Stderr
	if strings.Contains(said, "start it") {
		t.Errorf("an engine that is running is said not to be: %s", said)
	}

	as("run", "rootless", "--host=local", "--engine=docker").Want(t, 3, "2 skip", "use --engine podman")
	as("run", "rootless").Want(t, 3, "2 error", "VMs need QEMU")
	as("run", "oom", "--engine=podman").Want(t, 3, "podman is not installed")
	as("doctor", "--format=json").Want(t, 0, `"docker","ok":true`, `"podman","ok":false`, `"guests","ok":false`)
}
