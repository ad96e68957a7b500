//go:build integration && slow

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
)

// TestSizeOnRealPrograms sizes other people's programs, and runs each proposal ten times without cgrouplab.
func TestSizeOnRealPrograms(t *testing.T) {
	for _, program := range testenv.SizedPrograms {
		t.Run(program.Name, func(t *testing.T) {
			dir := testenv.ServersDir(t)
			found := size(t, dir, append([]string{"--save=guard.yaml"}, program.Args(t)...)...)
			if found.Runtime != program.Runtime {
				t.Errorf("the runtime is %q", found.Runtime)
			}
			// With -artifacts, go test keeps the records, from which docs/size-example.jsonl comes.
			records := testenv.Must(os.ReadFile(filepath.Join(dir, found.Records)))(t)
			if err := os.WriteFile(filepath.Join(t.ArtifactDir(), "runs.jsonl"), records, 0o666); err != nil {
				t.Fatal(err)
			}
			guard := in(t, dir, "run", "guard.yaml", "--case=proposal", "--repeat=1").Want(t, 0, "1 pass")
			guard.Records = guard.Records[len(guard.Records)-1:] // the others are those of the search
			guard.WantNoCautions(t)
			rerunPlainly(t, dir, program, found.Flags)
		})
	}
	// The load that was asked for does not fill PostgreSQL's default buffers of 128 MiB, and five times that load does.
	t.Run("unfilled", func(t *testing.T) {
		dir := testenv.ServersDir(t)
		found := size(t, dir, testenv.PostgreSQL.Args(t)...)
		t.Logf("%+v", found.Proposal)
		rerunPlainly(t, dir, testenv.PostgreSQL, found.Flags)
	})
	t.Run("saturated", func(t *testing.T) {
		caddy := testenv.Program{
			URL: "http://app:8080/", Command: strings.Fields("caddy file-server --browse --root=/etc --listen=:8080"),
		}
		dir := testenv.ServersDir(t)
		caddy.Rate = int(0.9 * capacityOf(t, dir, caddy))
		t.Logf("%d requests a second", caddy.Rate)
		in(t, dir, append([]string{"size"}, caddy.Args(t)...)...).Want(t, 3, "no proposal", "near the capacity")
	})
}

// capacityOf returns the requests a second that would take all of the host's CPUs, from what each one costs a server.
func capacityOf(t *testing.T, dir string, server testenv.Program) float64 {
	t.Helper()
	lab := fmt.Sprintf(`version: 1
name: cost
cases:
  - name: server
    image: %s
    args: [%s]
    limits: {memory: 1g}
    needs: {alone: true}
    steps:
      - ready: %[3]s
      - {load: {url: "%[3]s", rate: 200, duration: 5s}, name: busy}
    expect: [busy.errors == 0, busy.cpu_ms > 0]
`, testenv.ServersImage, `"`+strings.Join(server.Command, `", "`)+`"`, server.URL)
	if err := os.WriteFile(filepath.Join(dir, "cost.yaml"), []byte(lab), 0o666); err != nil {
		t.Fatal(err)
	}
	r := in(t, dir, "run", "./cost.yaml").Want(t, 0, "1 pass").Records[0]
	msPerRequest := r.Observed["busy.cpu_ms"].Float() / r.Observed["busy.requests"].Float()
	return 1000 * float64(r.Host.CPUs) / msPerRequest
}

// TestSizeOnLeaks has each runtime leak 5 MiB a minute.
func TestSizeOnLeaks(t *testing.T) {
	dir := testenv.ServersDir(t)
	for runtime, program := range keepingPrograms(t) {
		t.Run(runtime, func(t *testing.T) {
			in(t, dir, append([]string{"size"}, keeping(program, 900, 1e9)...)...).
				Want(t, 3, "no proposal", "still growing")
		})
	}
}

// TestSizeOnGrowth has each runtime keep nothing, and fill a cache of 40 MB in half a minute.
func TestSizeOnGrowth(t *testing.T) {
	dir := testenv.ServersDir(t)
	for runtime, program := range keepingPrograms(t) {
		t.Run(runtime, func(t *testing.T) {
			steady, cache := size(t, dir, keeping(program, 0, 0)...), size(t, dir, keeping(program, 16_000, 2500)...)
			if more := cache.Proposal.Limit - steady.Proposal.Limit; more < 30e6 || more > 100e6 {
				t.Errorf("a cache of 40 MB adds %.0f to the limit", more)
			}
		})
	}
}

// keepingPrograms returns, for each runtime, the arguments that name a server which keeps memory from its requests.
func keepingPrograms(t *testing.T) map[string][]string {
	t.Helper()
	image := testenv.ServersImage
	return map[string][]string{
		"python": {image, "--file=keep.py:/keep.py", "--", "python3", "/keep.py"},
		"node":   {image, "--file=keep.js:/keep.js", "--", "node", "/keep.js"},
		"jvm":    {image, "--file=Keep.class:/app/Keep.class", "--", "java", "-cp", "/app", "Keep"},
		"go":     {filepath.Join(project(t, nil), "cmd", "keep")},
	}
}

// keeping returns the arguments that size such a server while it keeps so many bytes of each request, and of at most
// so many requests.
func keeping(program []string, bytes, most int) []string {
	return append([]string{
		fmt.Sprint("--env=BYTES=", bytes), fmt.Sprint("--env=MOST=", most), "--url=http://app:8080/",
		"--duration=2s", "--warm-up=1s", "--prove=2", "--only=memory",
	}, program...)
}

// A socket that is left open takes only the kernel's memory. So does the name of a removed file, until that is needed.
func TestSizeOnKernelMemory(t *testing.T) {
	dir := testenv.ServersDir(t)
	args := []string{
		"--url=http://app:8080/", "--duration=2s", "--warm-up=1s", "--prove=2", "--only=memory", testenv.ServersImage,
		"--file=descriptors.py:/a.py", "--", "python3", "/a.py",
	}
	for _, leak := range []string{"--env=LEAK=1", "--env=LEAK=100"} { // about 20 MiB a minute, and about 220 KiB
		t.Log(in(t, dir, append([]string{"size", leak}, args...)...).Want(t, 3, "which take kernel memory").Stderr)
	}
	t.Logf("%+v", size(t, dir, append([]string{"--save=guard.lab.yaml"}, args...)...).Proposal)

	guard, err := os.ReadFile(filepath.Join(dir, "guard.lab.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	t.Logf("%s", guard)
	if !strings.Contains(string(guard), "kernel_growth <") || !strings.Contains(string(guard), "descriptor_growth <") {
		t.Error("the guard lacks a check of kernel memory or of descriptors")
	}
	in(t, dir, "run", "./guard.lab.yaml", "--case=growth", "--repeat=3").Want(t, 0, "3 pass")

	program, err := os.ReadFile(filepath.Join(dir, "descriptors.py"))
	if err != nil {
		t.Fatal(err)
	}
	for _, every := range []string{"4", "50"} { // about 5 MiB a minute, and about 450 KiB
		leaking := "import os\nos.environ['LEAK'] = '" + every + "'\n" + string(program)
		if err := os.WriteFile(filepath.Join(dir, "descriptors.py"), []byte(leaking), 0o666); err != nil {
			t.Fatal(err)
		}
		t.Log(in(t, dir, "run", "./guard.lab.yaml", "--case=growth").Want(t, 1, "descriptor_growth <").Stdout)
	}
}
