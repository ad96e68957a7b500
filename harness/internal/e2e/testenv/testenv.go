// Package testenv sets up the end-to-end tests and the benchmarks. It builds the cgrouplab binary, and starts real
// engines that stand for the user's own.
package testenv

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/cache"
	"github.com/cgrouplab/cgrouplab/harness/internal/host"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/image"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/session"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/toolchain"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// These are set while the tests run.
var (
	Root   string     // the checkout
	Binary string     // the cgrouplab built from it
	Pool   *host.Pool // holds the shared engines
)

// Main runs a package's tests in that environment, after any setup of its own.
func Main(m *testing.M, setup ...func() error) {
	code, err := run(m, setup)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func run(m *testing.M, setup []func() error) (code int, err error) {
	c, err := cache.Open(slog.Default())
	if err != nil {
		return 0, err
	}
	sess, err := session.Begin(c)
	if err != nil {
		return 0, err
	}
	Pool = &host.Pool{Cache: c, Session: sess, Builder: &image.Builder{Cache: c, Tools: &toolchain.Finder{Cache: c}}}
	// podman makes this parent for a client that names none.
	before, _ := filepath.Glob("/sys/fs/cgroup/*/libpod_parent")
	defer func() {
		err = errors.Join(err, Pool.Close(context.Background()))
		after, _ := filepath.Glob("/sys/fs/cgroup/*/libpod_parent")
		for _, dir := range after {
			if !slices.Contains(before, dir) {
				_, _ = os.Remove(filepath.Join(dir, "conmon")), os.Remove(dir) // not if someone else uses it by now
			}
		}
	}()

	gomod, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return 0, err
	}
	Root = filepath.Dir(string(gomod))
	Binary = filepath.Join(sess.Dir, "cgrouplab")
	// The tag is that of make build.
	if out, err := exec.Command("go", "build", "-tags=kustomize_disable_go_plugin_support", "-o", Binary,
		filepath.Join(Root, "cmd", "cgrouplab")).CombinedOutput(); err != nil {
		return 0, fmt.Errorf("%w\n%s", err, out)
	}
	for _, step := range setup {
		if err := step(); err != nil {
			return 0, err
		}
	}
	return m.Run(), nil
}

// ForTestcontainers is a setup that points testcontainers-go to the shared Docker.
func ForTestcontainers() error {
	docker, err := Pool.Local(context.Background(), engine.Docker)
	if err != nil {
		return err
	}
	// The reaper is an image from a registry.
	return errors.Join(os.Setenv("DOCKER_HOST", docker.Address), os.Setenv("TESTCONTAINERS_RYUK_DISABLED", "true"))
}

// Engine returns a running engine. That there is none is a failure, not a skip.
func Engine(t testing.TB, name string) *engine.Engine {
	t.Helper()
	e, err := Pool.Local(context.Background(), name)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

// Command returns a cgrouplab that runs in a new directory, on the shared engines.
func Command(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	cmd := CommandWithoutEngines(t, args...)
	cmd.Env = append(cmd.Env, "DOCKER_HOST="+Engine(t, engine.Docker).Address,
		"CONTAINER_HOST="+Engine(t, engine.Podman).Address)
	return cmd
}

// CommandWithoutEngines returns a cgrouplab that has to find or start its engines itself.
func CommandWithoutEngines(t testing.TB, args ...string) *exec.Cmd {
	cmd := exec.Command(Binary, args...)
	cmd.Dir, cmd.Env = t.TempDir(), os.Environ()
	return cmd
}

// A Run is a command that has ended.
type Run struct {
	Code           int
	Stdout, Stderr string
	Records        []*result.Record
}

// Finish runs a command to its end, and reads the records that it stored.
func Finish(t testing.TB, cmd *exec.Cmd) Run {
	t.Helper()
	return Start(t, cmd)()
}

// Start starts a command, and returns a function that waits for its end.
func Start(t testing.TB, cmd *exec.Cmd) func() Run {
	t.Helper()
	var stdout, stderr bytes.Buffer
	if cmd.Stdout == nil {
		cmd.Stdout = &stdout
	}
	cmd.Stderr = io.MultiWriter(&stderr, cmp.Or(cmd.Stderr, io.Discard))
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Process.Kill() })
	return func() Run {
		t.Helper()
		_ = cmd.Wait() // the exit code tells
		return Run{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String(), Records(t, cmd)}
	}
}

// Records returns the whole records that a command has stored so far.
func Records(t testing.TB, cmd *exec.Cmd) []*result.Record {
	t.Helper()
	var records []*result.Record
	files, _ := filepath.Glob(filepath.Join(cmd.Dir, "results", "runs", "*", result.FileName))
	for _, file := range files {
		data, _ := os.ReadFile(file)
		for line := range bytes.Lines(data[:bytes.LastIndexByte(data, '\n')+1]) {
			records = append(records, &result.Record{})
			if err := json.Unmarshal(line, records[len(records)-1]); err != nil {
				t.Fatalf("%s: %v", file, err)
			}
		}
	}
	return records
}

// Want fails the test unless the run ended with code and printed each text.
func (r Run) Want(t testing.TB, code int, texts ...string) Run {
	t.Helper()
	if r.Code != code {
		t.Fatalf("exit code %d, want %d\n%s\n%s", r.Code, code, r.Stderr, r.Stdout)
	}
	// Where a sentence is wrapped depends on the measurements before it.
	unwrapped := strings.Join(strings.Fields(r.Stdout+r.Stderr), " ")
	for _, text := range texts {
		if !strings.Contains(r.Stdout+r.Stderr, text) && !strings.Contains(unwrapped, text) {
			t.Fatalf("the output lacks %q\n%s\n%s", text, r.Stderr, r.Stdout)
		}
	}
	return r
}

// File writes a file for the test, and returns its path.
func File(t testing.TB, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

// Lab writes a lab file, of which text is all but the version and the name.
func Lab(t testing.TB, text string) string {
	t.Helper()
	return File(t, "test.yaml", "version: 1\nname: test\n"+text)
}

// WantNoCautions fails the test if --strict would have failed the run.
func (r Run) WantNoCautions(t testing.TB) Run {
	t.Helper()
	for _, record := range r.Records {
		for _, caution := range record.Cautions {
			t.Errorf("%s/%s: %s", record.Lab, record.Case, caution)
		}
	}
	return r
}

// UseRenderers puts conda-forge's helm and kustomize first on the PATH.
func UseRenderers(t testing.TB) {
	for name, version := range map[string]string{"kubernetes-helm": "4.2.0", "kustomize": "5.8.1"} {
		dir := Must(Pool.Builder.Tools.Conda(t.Context(), "", name, version))(t)
		t.Setenv("PATH", filepath.Join(dir, "bin")+":"+os.Getenv("PATH"))
	}
}

// RunIn runs cgrouplab to its end in a directory.
func RunIn(t testing.TB, dir string, args ...string) Run {
	t.Helper()
	cmd := Command(t, args...)
	cmd.Dir = dir
	return Finish(t, cmd)
}
