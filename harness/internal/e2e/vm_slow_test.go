//go:build integration && slow

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
)

func TestCoreLabsAndGomaxprocsOnV1AndV2(t *testing.T) {
	cgrouplab(t, append([]string{"run", "--host=vm:v1", "--host=vm:v2", both, "gomaxprocs"}, coreLabs...)...).Want(t,
		0, "158 pass, 2 known-bug in")
}

func TestLabsInVMsFailWithoutTheirLimits(t *testing.T) { wantFailureWithoutLimits(t, true) }

func TestOOMUnderSystemd(t *testing.T) {
	run := cgrouplab(t, "run", "oom", "--host=vm:v2,driver=systemd", both, "--fail-on-skip").Want(t, 0, "8 pass")
	for _, r := range run.Records {
		h := r.Host
		if h.Driver != "systemd" || h.Cgroup != "v2" || h.Packages["systemd"] == "" ||
			h.Emulated != (h.Accelerator == "tcg") {
			t.Errorf("the host is %+v", h)
		}
	}
}

func TestCoreLabsUnderSystemd(t *testing.T) {
	cgrouplab(t, append([]string{"run", "--host=vm:v2,driver=systemd", both}, coreLabs...)...).Want(t, 0, "48 pass in")
}

func TestCoreLabsRootless(t *testing.T) {
	cgrouplab(t, append([]string{"run", "--host=vm:v2,rootless"}, coreLabs...)...).
		Want(t, 0, "23 pass, 1 skip", "the cpuset controller is not delegated", "rootless podman")
}

func TestBothWeightFormulasOnRealRuntimes(t *testing.T) {
	for _, test := range []struct{ host, runtime, weight string }{
		{"vm:v2", "runc 1.1.", "20"},
		{"vm:v2,runtime=runc@1.4.1", "runc 1.4.1", "59"},
		{"vm:v2,release=trixie,runtime=crun", "crun 1.21", "20"},
	} {
		t.Run(test.host, func(t *testing.T) {
			for _, r := range cgrouplab(t, "run", "limits", "--case=512m*", "--host", test.host, both).Want(t, 0,
				"2 pass").Records {
				h := r.Host
				if r.Observed["cpu_weight"].String() != test.weight ||
					!strings.HasPrefix(h.Runtime+" "+h.RuntimeVersion, test.runtime) {
					t.Errorf("%+v gave the weight %s", h, r.Observed["cpu_weight"])
				}
			}
		})
	}
}

// One test follows a new cache through its life, as each preparation takes minutes.
func TestPreparationRecovers(t *testing.T) {
	dir := t.TempDir()
	inCache := func(args ...string) *exec.Cmd {
		cmd := testenv.Command(t, args...)
		cmd.Env = append(cmd.Env, "CGROUPLAB_CACHE="+dir)
		return cmd
	}
	t.Cleanup(func() { testenv.Finish(t, inCache("clean", "--cache")).Want(t, 0, "Freed") })

	killed := inCache("vm", "prepare", "vm:v2")
	wait := testenv.Start(t, killed)
	until(t, "the root is being built", func() bool {
		begun, _ := filepath.Glob(filepath.Join(dir, "runs", "*", "recipe", "root", "etc"))
		return begun != nil
	})
	_ = killed.Process.Kill()
	wait()
	until(t, "the build script has ended", func() bool {
		return mentioning(dir, "/proc/[0-9]*/cmdline", "/proc/self/mountinfo") == nil
	})

	// Two runs at once pick it up, as on a machine that is not Debian.
	builder := "CGROUPLAB_BUILDER_IMAGE=" + testenv.DebianImage(t, "example/debian:bookworm")
	first, second := inCache("vm", "shell", "--", "true"), inCache("vm", "shell", "--", "true")
	first.Env, second.Env = append(first.Env, builder), append(second.Env, builder)
	waitFirst, waitSecond := testenv.Start(t, first), testenv.Start(t, second)
	said := waitFirst().Want(t, 0).Stderr + waitSecond().Want(t, 0).Stderr
	if strings.Count(said, "installing mmdebstrap") != 1 || strings.Count(said, "booting") != 1 ||
		!strings.Contains(said, "GB of disk") {
		t.Errorf("the two runs said:\n%s", said)
	}

	states, _ := filepath.Glob(filepath.Join(dir, "guest-states", "*", "memory"))
	if err := os.Truncate(states[0], 1<<20); err != nil {
		t.Fatal(err)
	}
	testenv.Finish(t, inCache("vm", "shell", "--", "true")).Want(t, 0, "is damaged (memory has changed)")
}
