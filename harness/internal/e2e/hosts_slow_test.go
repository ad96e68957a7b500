//go:build integration && slow

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

const forky = "vm:v2,release=forky"

func TestEveryContainerLabOnCurrentEngines(t *testing.T) {
	for _, l := range testenv.Must(lab.Read(lab.Shipped(), lab.Options{}))(t) {
		// dirty-pages is about Linux 6.1.
		if !l.NeedsNoClusterOrPull() || l.Name == "dirty-pages" {
			continue
		}
		t.Run(l.Name, func(t *testing.T) {
			for _, r := range cgrouplab(t, "run", l.Name, "--host", forky, both).Want(t, 0).Records {
				expected := strings.Contains(r.Reason, "native timing") || r.Params["needs.cgroup"] == "v1"
				if r.Verdict == result.Skip && !expected {
					t.Errorf("%s: %s", r.Case, r.Reason)
				}
			}
		})
	}
}

func TestCoreLabsAsCurrentDistributionsSetThemUp(t *testing.T) {
	for options, want := range map[string][]string{
		"driver=systemd,store=containerd": {"--engine=docker", "24 pass in"},
		"driver=systemd,runtime=crun":     {"--engine=podman", "24 pass in"},
		"runtime=crun,rootless":           {"--engine=podman", "23 pass, 1 skip"},
	} {
		t.Run(options, func(t *testing.T) {
			cgrouplab(t, append([]string{"run", "--host", forky + "," + options, want[0]}, coreLabs...)...).
				Want(t, 0, want[1])
		})
	}
}

func TestAMatrixOverKernels(t *testing.T) {
	run := cgrouplab(t, "run", both, "--host=vm:v2", "--fail-on-skip", testenv.Lab(t, `
matrix: {needs.kernel: [6.1, 6.12, 7]}
cases:
  - {name: oom, workload: memhog, args: [-max=128MiB], limits: {memory: 64m}, expect: [outcome == "oom-killed"]}
`)).Want(t, 0, "6 pass")
	for _, r := range run.Records {
		h, kernel := r.Host, r.Params["needs.kernel"]
		if !strings.HasPrefix(h.Kernel, kernel+".") {
			t.Errorf("%s ran on %s", kernel, h.Kernel)
		}
		// The default of the mglru option is that of Debian's kernel.
		config := cgrouplab(t, "vm", "shell", h.Spec, "--", "cat", "/boot/config-"+h.Kernel).Want(t, 0).Stdout
		if strings.Contains(config, "CONFIG_LRU_GEN_ENABLED=y") != *h.MGLRU {
			t.Errorf("%s has mglru %t, unlike its configuration", h.Spec, *h.MGLRU)
		}
	}
}

func TestLabsOnArm64(t *testing.T) {
	const v1, v2 = "--host=vm:v1,arch=arm64", "--host=vm:v2,arch=arm64"
	for _, test := range []struct {
		name string
		args []string
		want string
	}{
		{"limits", []string{"run", "oom", "limits", v2, both}, "36 pass in"},
		{"gomaxprocs", []string{"run", "gomaxprocs", v1, v2}, "62 pass, 2 known-bug in"},
	} {
		t.Run(test.name, func(t *testing.T) {
			for _, r := range cgrouplab(t, test.args...).Want(t, 0, test.want).Records {
				if r.Host.Arch != "arm64" {
					t.Errorf("%s/%s ran on %s", r.Lab, r.Case, r.Host.Arch)
				}
			}
		})
	}
}

// The commands run inside the VM, where Docker with the containerd image store is the user's own engine.
func TestTheContainerdImageStoreAsTheLocalEngine(t *testing.T) {
	dir := t.TempDir()
	shell(t, dir, `make -C "$CHECKOUT" dist DIST="$PWD" PLATFORMS=linux-amd64; mv *.tar.gz release.tar.gz`)
	cmd := testenv.Command(t, "vm", "shell", forky+",driver=systemd,store=containerd", "--", "sh", "-exc",
		`cd /root; tar -xz --strip-components=1
		docker info | grep io.containerd.snapshotter
		id=$(./cgrouplab images load memhog --engine docker | grep -o 'sha256:[0-9a-f]*')
		docker run --rm --network=none "$id" -max=1MiB
		./cgrouplab try --memory 64m cgrouplab/memhog -- -max=128MiB | grep oom-killed
		./cgrouplab clean --cache
		test -z "$(docker images --quiet)"`)
	cmd.Stdin = testenv.Must(os.Open(filepath.Join(dir, "release.tar.gz")))(t)
	testenv.Finish(t, cmd).Want(t, 0)
}
