//go:build integration && slow

package e2e

import (
	"debug/buildinfo"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
)

func shell(t *testing.T, dir, script string) {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "CHECKOUT="+testenv.Root)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

// wantItWorks runs an installed binary, far from any checkout.
func wantItWorks(t *testing.T, binary string) {
	for want, args := range map[string][]string{
		"4 pass":              {"run", "oom", "--host=local"},
		"7 pass, 1 known-bug": {"run", "gomaxprocs", "--case=1-cpu", "--host=vm:v1", "--engine=docker"},
	} {
		cmd := testenv.CommandWithoutEngines(t, args...)
		cmd.Path = binary
		testenv.Finish(t, cmd).Want(t, 0, want)
	}
}

// wantNoBrokenLinks checks that an unpacked archive has every file that its manual links to.
func wantNoBrokenLinks(t *testing.T, dir string) {
	link := regexp.MustCompile(`\]\(([^):#]+)[#)]`)
	pages := testenv.Must(filepath.Glob(filepath.Join(dir, "*", "*.md")))(t)
	for _, page := range append(pages, filepath.Join(dir, "README.md")) {
		for _, m := range link.FindAllStringSubmatch(string(testenv.Must(os.ReadFile(page))(t)), -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(page), m[1])); err != nil {
				t.Errorf("%s links to %s, which the archive lacks; add it in scripts/dist", page, m[1])
			}
		}
	}
}

// The modules come from this machine's cache, and the commit from the checkout.
func TestGoInstall(t *testing.T) {
	dir := t.TempDir()
	shell(t, dir, `export GOPROXY=file://$(go env GOMODCACHE)/cache/download,$(go env GOPROXY)
		export GOMODCACHE=$PWD/modules GOBIN=$PWD GOFLAGS='-modcacherw -trimpath'
		export GOPRIVATE=github.com/cgrouplab GOSUMDB=off
		export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0="url.file://$CHECKOUT.insteadOf"
		export GIT_CONFIG_VALUE_0=https://github.com/cgrouplab/cgrouplab
		go install "github.com/cgrouplab/cgrouplab/cmd/cgrouplab@$(git -C "$CHECKOUT" rev-parse HEAD)"
		rm -r modules`)
	wantItWorks(t, filepath.Join(dir, "cgrouplab"))
}

func TestTheFirstCommandInAFreshClone(t *testing.T) {
	shell(t, t.TempDir(),
		`git clone --quiet "$CHECKOUT" .; make setup lab-oom | tr '\n' ' ' |
		grep 'over its memory limit .* oom-killed .* All 4 runs passed'`)
}

func TestTheReleaseArchives(t *testing.T) {
	dir := t.TempDir()
	shell(t, dir, `make -C "$CHECKOUT" dist DIST="$PWD"; sha256sum --check SHA256SUMS; for archive in *.tar.gz; do tar -xf "$archive"; done`)
	for _, platform := range []string{"linux-amd64", "linux-arm64", "darwin-amd64", "darwin-arm64"} {
		found, _ := filepath.Glob(filepath.Join(dir, "cgrouplab-*-"+platform, "cgrouplab"))
		if len(found) != 1 {
			t.Fatalf("for %s there is %q", platform, found)
		}
		system, arch, _ := strings.Cut(platform, "-")
		built := testenv.Must(buildinfo.ReadFile(found[0]))(t).String()
		if !strings.Contains(built, "GOOS="+system) || !strings.Contains(built, "GOARCH="+arch) {
			t.Errorf("the binary for %s says:\n%s", platform, built)
		}
		if system == runtime.GOOS && arch == runtime.GOARCH {
			wantItWorks(t, found[0])
		}
	}
}

func TestAReleaseNeedsNoGo(t *testing.T) {
	dir, cache := t.TempDir(), t.TempDir()
	shell(t, dir, `make -C "$CHECKOUT" dist DIST="$PWD" PLATFORMS="linux-$(go env GOARCH)"
		tar -xf *.tar.gz --strip-components=1`)
	wantNoBrokenLinks(t, dir)
	binary := filepath.Join(dir, "cgrouplab")
	run := func(args ...string) testenv.Run {
		cmd := testenv.Command(t, args...)
		cmd.Path, cmd.Env = binary, append(cmd.Env, "PATH=/nonexistent", "HOME="+cache, "CGROUPLAB_CACHE="+cache)
		return testenv.Finish(t, cmd)
	}
	job := testenv.ImageOf(t, "example/job:1", []string{"sh", "-c", "sleep 1"}, testenv.Programs(t, "sh", "sleep")...)
	run("doc", "update", filepath.Join(dir, "docs/example-post.md"), filepath.Join(dir, "results/README.md")).Want(t, 0)
	run("run", "oom", "live-update", "health", "--host=local", both).Want(t, 0)
	run("try", job, "--memory=64m").Want(t, 0, "completed")
	run("size", job).Want(t, 0, "--memory=")
	run("images", "build", "--arch=arm64").Want(t, 0, "cgrouplab/memhog")
	run("doctor").Want(t, 0, "the workloads are prebuilt")
	run("try", "catcg", "--go=1.24").Want(t, 3, "cannot get Go 1.24")
}
