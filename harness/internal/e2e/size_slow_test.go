//go:build integration && slow

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/engine"
)

// TestSizeOnRealPrograms sizes other people's programs, runs each proposal ten times, and compares it with a sweep. It
// logs the figures of the table in docs/sizing.md.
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
			compareWithSweep(t, dir, found)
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
			URL: "http://app:8080/", Rate: 250 * testenv.Engine(t, engine.Docker).Info.Host.CPUs,
			Command: strings.Fields("caddy file-server --browse --root=/etc --listen=:8080"),
		}
		in(t, testenv.ServersDir(t), append([]string{"size"}, caddy.Args(t)...)...).
			Want(t, 3, "no proposal", "near the capacity")
	})
}

func compareWithSweep(t *testing.T, dir string, found sized) {
	const mebibyte, floor = 1 << 20, 6
	guard := in(t, dir, "run", "guard.yaml", "--case=proposal", "--repeat=1").Want(t, 0, "1 pass")
	guard.Records = guard.Records[len(guard.Records)-1:] // the others are those of the search
	guard.WantNoCautions(t)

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
	if ratio > 1.25 && smallest > floor {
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
	image, dir := testenv.ServersImage, testenv.ServersDir(t)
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

// A socket that is left open takes only the kernel's memory. So does the name of a removed file, until that is needed.
func TestSizeOnKernelMemory(t *testing.T) {
	dir := testenv.ServersDir(t)
	args := []string{
		"--url=http://app:8080/", "--duration=2s", "--warm-up=1s", "--prove=2", "--only=memory", testenv.ServersImage,
		"--file=descriptors.py:/a.py", "--", "python3", "/a.py",
	}
	t.Log(in(t, dir, append([]string{"size", "--env=LEAK=1"}, args...)...).Want(t, 3, "its kernel memory").Stderr)
	t.Logf("%+v", size(t, dir, args...).Proposal)
}
