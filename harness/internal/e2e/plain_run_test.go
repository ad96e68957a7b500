//go:build integration

package e2e

import (
	"archive/tar"
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
)

// buildProbe returns the path of testdata/probe's binary.
func buildProbe(t *testing.T) string {
	binary := filepath.Join(t.TempDir(), "probe")
	build := exec.Command("go", "build", "-o", binary, "./testdata/probe")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	testenv.Must(build.Output())(t)
	return binary
}

// probeImage returns a function that loads an image of testdata/probe, with no temporary directory, into both engines.
func probeImage(t *testing.T) func(name string, config v1.Config) string {
	binary := buildProbe(t)
	var layer bytes.Buffer
	archive := tar.NewWriter(&layer)
	for _, file := range [][2]string{
		{"opt/app/probe", string(testenv.Must(os.ReadFile(binary))(t))},
		{"etc/passwd", "root:x:0:0::/root:/\nweb:x:101:102::/home/web:/\n"},
		{"etc/group", "root:x:0:\nweb:x:102:\nlogs:x:200:web\n"},
	} {
		testenv.Must(0, archive.WriteHeader(&tar.Header{Name: file[0], Mode: 0o755, Size: int64(len(file[1]))}))(t)
		testenv.Must(archive.Write([]byte(file[1])))(t)
	}
	testenv.Must(0, archive.Close())(t)
	base := testenv.FromTar(t, runtime.GOARCH, "", nil, layer.Bytes())
	return func(name string, config v1.Config) string {
		return testenv.Load(t, "example/probe:"+name, testenv.Must(mutate.Config(base, config))(t))
	}
}

// plainRun runs an image with the engine's own command, stops it if it serves, and returns its output and exit code.
func plainRun(t *testing.T, engineName string, serves bool, words ...string) (stdout string, code int) {
	e := testenv.Engine(t, engineName)
	cli := func(args ...string) *exec.Cmd {
		flag := "--host="
		if engineName == engine.Podman {
			flag = "--url="
		}
		cmd := exec.Command(engineName, append([]string{flag + e.Address}, args...)...)
		cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir()}
		return cmd
	}
	name := fmt.Sprint("plain-", testenv.Pool.Session.ID, "-", testenv.Pool.Session.NextID())
	args := []string{"run", "--name", name, "--network=none"}
	if e.Parent != "" {
		args = append(args, "--cgroup-parent", e.Parent)
	}
	defer cli("rm", "--force", "--volumes", name).Run()
	run, output := cli(append(args, words...)...), filepath.Join(t.TempDir(), "stdout")
	file := testenv.Must(os.Create(output))(t)
	defer file.Close()
	run.Stdout = file
	testenv.Must(0, run.Start())(t)
	printed := func() string { return string(testenv.Must(os.ReadFile(output))(t)) }
	if serves {
		until(t, "it is ready", func() bool { return strings.Contains(printed(), "ready") })
		testenv.Must(cli("stop", name).Output())(t)
	}
	_ = run.Wait() // its exit code is the result
	return printed(), run.ProcessState.ExitCode()
}

func TestAnImageBehavesAsUnderAPlainRun(t *testing.T) {
	const probe = "/opt/app/probe"
	serve := []string{probe, "serve"}
	tests := map[string]struct {
		config v1.Config
		args   []string
	}{
		"command":    {config: v1.Config{Cmd: []string{probe, "a b", ""}}},
		"entrypoint": {config: v1.Config{Entrypoint: []string{probe, "fail"}}},
		"both":       {config: v1.Config{Entrypoint: []string{probe, "-x"}, Cmd: []string{"--", "$HOME"}}},
		"replaced-command": {
			config: v1.Config{Entrypoint: []string{probe}, Cmd: []string{"old"}}, args: []string{"fail"},
		},
		"on-the-path": {
			config: v1.Config{Cmd: []string{"probe"}, Env: []string{"PATH=/none:/opt/app", "A=b c", "EMPTY="}},
		},
		"relative-to-workdir": {config: v1.Config{Cmd: []string{"./probe"}, WorkingDir: "/opt/app"}},
		"new-workdir":         {config: v1.Config{Cmd: []string{probe}, WorkingDir: "/not/there"}},
		"named-user":          {config: v1.Config{Cmd: []string{probe}, User: "web"}},
		"unknown-user":        {config: v1.Config{Cmd: []string{probe}, User: "4000:4001"}},
		"volume":              {config: v1.Config{Cmd: []string{probe}, Volumes: map[string]struct{}{"/data": {}}}},
		"dies-of-a-signal":    {config: v1.Config{Cmd: []string{probe, "die"}}},
		"default-signal":      {config: v1.Config{Cmd: serve}},
		"sigquit":             {config: v1.Config{Cmd: serve, StopSignal: "SIGQUIT", User: "web"}},
		"signal-by-number":    {config: v1.Config{Cmd: serve, StopSignal: "28"}},
		"real-time-signal":    {config: v1.Config{Cmd: serve, StopSignal: "SIGRTMIN+3"}},
	}
	load := probeImage(t)
	for name, test := range tests {
		image := load(name, test.config)
		serves := slices.Contains(test.config.Cmd, "serve")
		eachEngine(t, func(t *testing.T, engineName string) {
			keys := fmt.Sprintf("image: %q, args: [%s]", image, strings.Join(test.args, ", "))
			if serves {
				keys += `, steps: [{wait: stdout contains "ready"}, {stop: app}]`
			}
			file := testenv.Lab(t,
				fmt.Sprintf("matrix: {init: [true, false]}\ncases: [{name: a, expect: none, %s}]", keys))
			for _, r := range cgrouplab(t, "run", "--engine", engineName, file).Want(t, 0).Records {
				// The kernel spares PID 1 from signals that it has no handler for, so the agent is
				// compared with --init.
				var flags []string
				if r.Params["init"] == "true" {
					flags = initFlags(t, engineName)
				}
				stdout, code := plainRun(t, engineName, serves, slices.Concat(flags, []string{image}, test.args)...)
				got := strings.Replace(r.Containers[0].Output, "on standard error\n", "", 1)
				if got != stdout || r.Observed["exit_code"] != metric.Num(code) || got == r.Containers[0].Output {
					t.Errorf("%s with init: %s ended with %s after\n%s\nand a plain run with %d after\n%s",
						name, r.Params["init"], r.Observed["exit_code"], r.Containers[0].Output, code, stdout)
				}
			}
		})
	}
}

func TestAHealthcheckRunsOnlyIfTheLabAsks(t *testing.T) {
	image := probeImage(t)("healthcheck", v1.Config{
		Cmd: []string{"/opt/app/probe", "serve"},
		Healthcheck: &v1.HealthConfig{
			Test: []string{"CMD", "/opt/app/probe", "health"}, Interval: 200 * time.Millisecond,
		},
	})
	run := cgrouplab(t, "run", both, "--strict", testenv.Lab(t, "defaults: {image: "+image+`}
cases:
  - {name: default, steps: [{hold: memory_peak < 30*MiB, for: 2s}]}
  - {name: asked, healthcheck: true, steps: [{wait: memory_peak > 40*MiB}]}
`)).Want(t, 0, "4 pass", "was not run")
	for _, r := range run.Records {
		c := r.Containers[0]
		off := r.Case == "default"
		if strings.Contains(c.Command, "--no-healthcheck") != off || (c.Warnings != nil) != off {
			t.Errorf("%s has the command %s and the warnings %q", r.Case, c.Command, c.Warnings)
		}
	}
}

// initFlags lends Docker's init to podman, whose own is in an optional package.
func initFlags(t *testing.T, engineName string) []string {
	if engineName != engine.Podman {
		return []string{"--init"}
	}
	// Debian puts it on the PATH, and Docker's own packages under libexec.
	for _, name := range []string{"docker-init", "/usr/libexec/docker/docker-init"} {
		if path, err := exec.LookPath(name); err == nil {
			return []string{"--init", "--init-path", path}
		}
	}
	t.Fatal("docker-init is neither on the PATH nor in /usr/libexec/docker")
	return nil
}
