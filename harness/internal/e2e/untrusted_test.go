//go:build integration

package e2e

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
)

// Each of these labs asks for more than a lab may have, and all it aims at lies in
// the test's own directory.
func TestAnUntrustedLabIsRefused(t *testing.T) {
	dir := project(t, map[string]string{"outside": "mine", "lab/.key": "mine"})
	testenv.Must(0, os.Symlink("../outside", filepath.Join(dir, "lab", "link")))(t)
	const run, cluster = "workload: catcg, ", "cluster: {}, "
	for keys, want := range map[string]string{
		// To mount or read a path of the host.
		run + "volumes: ['DIR:/host']":                  `unknown key "volumes"`,
		run + "limits: {volume: 'DIR:/host'}":           `unknown key "volume"`,
		run + "limits: {tmpfs: '/host:bind,src=DIR'}":   `"bind" is not supported`,
		run + "files: {/a: DIR/outside}":                "not beside the lab",
		run + "files: {/a: link}":                       "cannot be copied",
		run + "files: {/a: .key}":                       "may hold keys",
		run + "files: {'/a:U': lab.yaml}":               "without a colon",
		cluster + "manifests: {a: ../outside}":          "not beside the lab",
		cluster + "steps: [{kubectl: create -f DIR/a}]": "no flag that reads a file",
		// To gain a privilege.
		run + "limits: {privileged: true}":       `unknown key "privileged"`,
		run + "limits: {cap-add: [SYS_ADMIN]}":   `unknown key "cap-add"`,
		run + "limits: {pid: host}":              `unknown key "pid"`,
		run + "limits: {network: host}":          `unknown key "network"`,
		run + "limits: {tmpfs: '/a:suid,dev'}":   `"suid" is not supported`,
		"image: '--privileged'":                  "not the name of an image",
		"workload: ../harness/internal/agent/x ": "unknown workload",
		// To run a command on the host.
		run + "steps: [{run: touch DIR/mark}]":                 `unknown key "run"`,
		run + "steps: [{exec: {host: [touch, DIR/mark]}}]":     `unknown container "host"`,
		run + "go: '1.25; touch DIR/mark'":                     "not a version of Go",
		run + `go-mod: "1.25\ntoolchain x"`:                    "not a version of Go",
		run + "needs: {runtime: 'runc@1.4$(touch DIR/mark)'}":  "is not known",
		"package: ../cmd/api, tags: ['a -toolexec=DIR/mark']":  "not a build tag",
		"cluster: {version: ../../mark}":                       "not a version of Kubernetes",
		cluster + "steps: [{kubectl: plugin list}]":            "unknown kubectl verb",
		"cluster: {flags: {kubelet: {sync-period: 1s --v=9}}}": "cannot be set",
		// To write outside its own cgroups and the output directory.
		run + "limits: {cgroup-parent: /mark}":                           "one of the case's parents",
		run + "parents: {../mark: {}}":                                   "could not read the name",
		run + "limits: {cgroup-conf: {../pids.max: 99}}":                 "unknown cgroup file",
		run + "limits: {cgroup-conf: {release_agent: mark}}":             "unknown cgroup file",
		run + "limits: {cgroup-conf: {pids.max: ../99}}":                 "is not a value",
		"cluster: {flags: {kube-apiserver: {audit-log-path: DIR/mark}}}": "cannot be set",
	} {
		text := "version: 1\nname: a\ncases: [{name: a, expect: none, " + strings.ReplaceAll(keys, "DIR", dir) + "}]\n"
		testenv.Must(0, os.WriteFile(filepath.Join(dir, "lab", "lab.yaml"), []byte(text), 0o666))(t)
		cmd := testenv.Command(t, "run", filepath.Join(dir, "lab", "lab.yaml"))
		cmd.Env = append(cmd.Env, "HOME="+filepath.Join(dir, "lab"))
		testenv.Finish(t, cmd).Want(t, 2, "lab.yaml:3: ", want)
	}
	cgrouplab(t, "run", testenv.Lab(t, strings.Repeat("#", 1<<20))).Want(t, 2, "larger than 1 MiB")
	cgrouplab(t, "run", testenv.File(t, "a.yaml", "version: 1\nname: ../mark\ncases: [{name: a}]")).Want(t, 2,
		"the lab's name")
}

// A container's root may try what it likes on its own files, and finds the rest shut.
func TestAnUntrustedProgramIsConfined(t *testing.T) {
	dir := project(t, map[string]string{"given": "mine"})
	image := testenv.Load(t, "example/root:1", shellAsRoot(t))
	testenv.Must(0, os.WriteFile(filepath.Join(dir, "lab.yaml"), []byte(`version: 1
name: a
defaults: {image: `+image+`, files: {/given: given}, limits: {pids-limit: 50}, parents: {p: {}}}
matrix: {limits.cgroupns: [host, private], limits.cgroup-parent: [null, p]}
cases:
  - name: ../../mark
    env: {WORDS: "$(echo expanded)"}
    args: [sh, -c, 'echo theirs >/given; echo "$WORDS"; cat /proc/self/status /proc/self/mountinfo; echo /sys/class/net/*; test -e `+dir+` || echo unseen']
    expect:
      - stdout startsWith "$(echo expanded)" && stdout endsWith "\n/sys/class/net/lo\nunseen\n"
      - 'stdout contains "NoNewPrivs:\t1" && stdout contains "Seccomp:\t2"'
      # CAP_SYS_ADMIN is bit 21, and no cgroup mount can be written.
      - stdout matches "CapBnd:\\t[0-9a-f]{10}[014589cd]"
      - stdout matches " ro,.* - cgroup" && not (stdout matches " rw,.* - cgroup")
`), 0o666))(t)
	in(t, dir, "run", both, "lab.yaml").Want(t, 0, "8 pass")
	written, _ := filepath.Glob(filepath.Join(dir, "results", "*", "*", "*"))
	given := testenv.Must(os.ReadFile(filepath.Join(dir, "given")))(t)
	if string(given) != "mine" || len(written) != 1 {
		t.Errorf("the file holds %q, and the run wrote %q", given, written)
	}
}

func shellAsRoot(t *testing.T) v1.Image { return imageAsRoot(t, "sh", "cat") }

func imageAsRoot(t *testing.T, programs ...string) v1.Image {
	layer := testenv.Must(exec.Command("tar",
		append([]string{"-chf", "-", "--hard-dereference"}, testenv.Programs(t, programs...)...)...).Output())(t)
	return testenv.FromTar(t, runtime.GOARCH, "0", []string{"sh"}, layer)
}

func TestAnUntrustedImageIsRefusedByPodman(t *testing.T) {
	curious := testenv.Must(mutate.Config(shellAsRoot(t), v1.Config{Cmd: []string{"sh"}, Env: []string{"EXAMPLE"}}))(t)
	cgrouplab(t, "try", "--engine=podman", testenv.Load(t, "example/curious:1", curious)).Want(t,
		3, `the host's variable "EXAMPLE"`)

	// Only an OCI archive holds annotations.
	const tag = "localhost/example/annotated:1"
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	base = testenv.Must(mutate.ConfigFile(base, &v1.ConfigFile{
		OS: "linux", Architecture: runtime.GOARCH, RootFS: v1.RootFS{Type: "layers"},
	}))(t)
	base = testenv.Must(mutate.Append(base, mutate.Addendum{
		Layer: testenv.Must(curious.Layers())(t)[0], MediaType: types.OCIUncompressedLayer,
	}))(t)
	annotated, _ := mutate.Annotations(base, map[string]string{"org.systemd.property.Description": "'a'"}).(v1.Image)
	dir := testenv.Must(layout.Write(t.TempDir(), empty.Index))(t)
	testenv.Must(0, dir.AppendImage(annotated,
		layout.WithAnnotations(map[string]string{"org.opencontainers.image.ref.name": tag})))(t)
	testenv.Must(testenv.Engine(t, "podman").Ensure(t.Context(), tag, func() (io.ReadCloser, error) {
		archive, err := exec.Command("tar", "-cC", string(dir), ".").Output()
		return io.NopCloser(bytes.NewReader(archive)), err
	}))(t)
	cgrouplab(t, "try", "--engine=podman", tag).Want(t, 3, "would act on the host")
}
