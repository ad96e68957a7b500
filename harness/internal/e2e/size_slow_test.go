//go:build integration && slow

package e2e

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/engine"
)

// TestSizeOnRealPrograms sizes other people's programs, runs each proposal ten times, and compares it with a sweep. It
// logs the figures of the table in docs/sizing.md.
func TestSizeOnRealPrograms(t *testing.T) {
	image := debianImage(t, "example/debian:bookworm",
		"caddy", "nodejs", "openjdk-17-jdk-headless", "postgresql", "python3", "redis-server")
	requests := func(rate int, url string) []string {
		return []string{fmt.Sprint("--rate=", rate), "--warm-up=1s", "--duration=3s", "--url=" + url}
	}
	postgres := []string{
		"--load-command=pgbench -h localhost -U postgres -c 4 -t 2000 postgres", image,
		"--file=postgres.sh:/postgres.sh", "--",
		"setpriv", "--reuid=postgres", "--regid=postgres", "--clear-groups", "sh", "/postgres.sh",
	}
	for _, program := range []struct {
		name, runtime string
		args          []string
	}{
		{"job", "python", []string{image, "--file=job.py:/job.py", "--", "python3", "/job.py"}},
		{"jvm", "jvm", append(requests(211, "http://app:8080/"),
			image, "--file=Server.class:/app/Server.class", "--", "java", "-cp", "/app", "Server")},
		{"jvm-512m", "jvm", append(requests(401, "http://app:8080/"), "--memory=512m", "--goal=p99_ms < 50",
			image, "--file=Server.class:/app/Server.class", "--", "java", "-cp", "/app", "Server")},
		{"redis", "", []string{
			"--load-command=redis-benchmark -q -t set,get -n 100000 -r 50000 -d 256",
			image, "--", "redis-server", "--save", "",
		}},
		{"postgresql", "", append(postgres, "-c", "shared_buffers=32MB")},
		{"caddy", "go", append(requests(499, "http://app:8080/"),
			image, "--", "caddy", "file-server", "--browse", "--root=/etc/apt", "--listen=:8080")},
		{"node", "node", append(requests(401, "http://api:3000/"),
			"compose.yaml", "--service=api", "--goal=p99_ms < 25")},
	} {
		t.Run(program.name, func(t *testing.T) {
			dir := sizedPrograms(t, image)
			found := size(t, dir, append([]string{"--save=guard.yaml"}, program.args...)...)
			if found.Runtime != program.runtime {
				t.Errorf("the runtime is %q", found.Runtime)
			}
			// With -artifacts, go test keeps the records, from which docs/size-example.jsonl comes.
			records := testenv.Must(os.ReadFile(filepath.Join(dir, found.Records)))(t)
			if err := os.WriteFile(filepath.Join(t.ArtifactDir(), "runs.jsonl"), records, 0o666); err != nil {
				t.Fatal(err)
			}
			checkProposal(t, dir, found)
		})
	}
	// This load does not fill PostgreSQL's default buffers of 128 MiB, so a limit that passes it would fail later.
	t.Run("unfilled", func(t *testing.T) {
		in(t, sizedPrograms(t, image), append([]string{"size"}, postgres...)...).
			Want(t, 3, "no proposal", "shared memory was still growing")
	})
	t.Run("saturated", func(t *testing.T) {
		rate := 250 * testenv.Engine(t, engine.Docker).Info.Host.CPUs
		cgrouplab(t, slices.Concat([]string{"size"}, requests(rate, "http://app:8080/"),
			[]string{image, "--", "caddy", "file-server", "--browse", "--root=/etc", "--listen=:8080"})...).
			Want(t, 3, "no proposal", "near the capacity")
	})
	t.Run("go-httpbin", func(t *testing.T) {
		dir := project(t, nil)
		get := exec.Command("go", "get", "github.com/mccutchen/go-httpbin/v2@v2.18.3")
		get.Dir = dir
		testenv.Must(get.Output())(t)
		cache := string(bytes.TrimSpace(testenv.Must(exec.Command("go", "env", "GOMODCACHE").Output())(t)))
		main := filepath.Join(cache, "github.com/mccutchen/go-httpbin/v2@v2.18.3/cmd/go-httpbin")
		checkProposal(t, dir, size(t, dir, append(requests(499, "http://app:8080/get"), "--save=guard.yaml", main)...))
	})
}

// sizedPrograms returns a directory with the programs of testdata/sized, and the Java class compiled.
func sizedPrograms(t *testing.T, image string) string {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/sized")); err != nil {
		t.Fatal(err)
	}
	javac := exec.Command("docker", "--host="+testenv.Engine(t, engine.Docker).Address,
		"run", "--rm", "--network=none", "--memory=1g", "--volume="+dir+":/app", image, "javac", "/app/Server.java",
		"/app/Keep.java")
	if out, err := javac.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return dir
}

func checkProposal(t *testing.T, dir string, found sized) {
	const mebibyte, floor = 1 << 20, 6
	in(t, dir, "run", "guard.yaml", "--case=proposal", "--repeat=10").Want(t, 0, "10 pass").WantNoCautions(t)

	t.Logf("%+v", found.Proposal)
	proposal := int(found.Proposal.Limit / mebibyte)
	smallest := proposal
	for smallest > floor {
		limit := max(min(smallest*93/100, smallest-1), floor)
		if !passesFiveTimes(t, dir, scaled(found, limit)) {
			break
		}
		smallest = limit
	}
	ratio := float64(proposal) / float64(smallest)
	t.Logf("proposal %d MiB, heap %.0f MiB, CPU limit %dm, failed at %.0f MiB, %d runs; sweep %d MiB, ratio %.2f",
		proposal, found.Proposal.Heap/mebibyte, found.Goal.MilliCPU, found.Margin.Failed/mebibyte, found.Runs,
		smallest, ratio)
	if ratio > 1.5 && smallest > floor {
		t.Errorf("the proposal is %d MiB, and %d MiB passes five times of five", proposal, smallest)
	}
}

// scaled returns the saved lab with another memory limit in MiB, and with its heap setting in the same proportion.
func scaled(found sized, limit int) string {
	proposal, heap := int(found.Proposal.Limit)>>20, int(found.Proposal.Heap)>>20
	text := regexp.MustCompile(fmt.Sprintf(`(memory: |memory-swap: |memory_max == )%d(m|\*MiB)`, proposal)).
		ReplaceAllString(found.Lab, fmt.Sprintf("${1}%d${2}", limit))
	return regexp.MustCompile(`(GOMEMLIMIT: |-Xms|-Xmx|--max-old-space-size=)\d+`).
		ReplaceAllString(text, fmt.Sprintf("${1}%d", heap*limit/proposal))
}

// passesFiveTimes does not count a run that a busy host spoilt, since that would flatter the proposal.
func passesFiveTimes(t *testing.T, dir, lab string) bool {
	if err := os.WriteFile(filepath.Join(dir, "sweep.yaml"), []byte(lab), 0o666); err != nil {
		t.Fatal(err)
	}
	for passes, runs := 0, 0; passes < 5; runs++ {
		run := in(t, dir, "run", "sweep.yaml", "--case=proposal", "--repeat=1")
		last := run.Records[len(run.Records)-1]
		spoilt := strings.Contains(last.Reason, "quiet") && last.Observed["oom_kills"].Float() == 0
		switch {
		case run.Code == 0:
			passes++
		case run.Code == 2 || runs > 20:
			t.Fatalf("the sweep cannot run:\n%s%s", run.Stdout, run.Stderr)
		case !spoilt:
			t.Logf("%s: %.200s", last.Containers[len(last.Containers)-1].Request.Limits, last.Reason)
			return false
		}
	}
	return true
}

// TestSizeOnGrowth has each runtime leak 5 MiB a minute, fill a cache of 40 MB in half a minute, and keep nothing.
func TestSizeOnGrowth(t *testing.T) {
	image := debianImage(t, "example/debian:bookworm", "nodejs", "openjdk-17-jdk-headless", "python3")
	dir := sizedPrograms(t, image)
	for runtime, program := range map[string][]string{
		"python": {image, "--file=keep.py:/keep.py", "--", "python3", "/keep.py"},
		"node":   {image, "--file=keep.js:/keep.js", "--", "node", "/keep.js"},
		"jvm":    {image, "--file=Keep.class:/app/Keep.class", "--", "java", "-cp", "/app", "Keep"},
		"go":     {filepath.Join(project(t, nil), "cmd", "keep")},
	} {
		keeping := func(bytes, most int) []string {
			return append([]string{
				fmt.Sprint("--env=BYTES=", bytes), fmt.Sprint("--env=MOST=", most), "--url=http://app:8080/",
				"--duration=2s", "--warm-up=1s", "--prove=2", "--only=memory",
			}, program...)
		}
		t.Run(runtime, func(t *testing.T) {
			in(t, dir, append([]string{"size"}, keeping(900, 1e9)...)...).Want(t, 3, "no proposal", "still growing")
			steady, cache := size(t, dir, keeping(0, 0)...), size(t, dir, keeping(16_000, 2500)...)
			if more := cache.Proposal.Limit - steady.Proposal.Limit; more < 30e6 || more > 100e6 {
				t.Errorf("a cache of 40 MB adds %.0f to the limit", more)
			}
		})
	}
}
