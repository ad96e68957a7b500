//go:build integration

package e2e

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
)

// blocks returns the fenced blocks of a language in the pages that a pattern matches.
func blocks(t *testing.T, pattern, language string) (found []string) {
	for _, page := range testenv.Must(filepath.Glob(filepath.Join(testenv.Root, pattern)))(t) {
		for _, m := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllSubmatch(
			testenv.Must(os.ReadFile(page))(t), -1) {
			found = append(found, string(m[1]))
		}
	}
	if found == nil {
		t.Fatalf("%s has no %s", pattern, language)
	}
	return found
}

// typed runs a block as a reader would in a directory. Make only says what it would
// do, as its targets are these very tests, or labs that others run.
func typed(t *testing.T, dir, script string) {
	t.Helper()
	cmd := exec.Command("sh", "-ec", `make() { command make --dry-run -C "$CHECKOUT" "$@"; }`+"\n"+script)
	cmd.Dir = dir
	cmd.Env = append(testenv.Command(t).Env, "CHECKOUT="+testenv.Root,
		"PATH="+filepath.Dir(testenv.Binary)+":"+os.Getenv("PATH"))
	testenv.Finish(t, cmd).Want(t, 0)
}

func TestTheManualsLabs(t *testing.T) {
	for _, text := range blocks(t, "docs/*.md", "yaml") {
		if file := testenv.File(t, "example.yaml", text); strings.Contains(text, "cluster:") { // a slow test runs it
			cgrouplab(t, "lint", file).Want(t, 0)
		} else {
			cgrouplab(t, "run", "--host=local", "--fail-on-skip", file).Want(t, 0, " pass")
		}
	}
}

func TestTheManualsCommands(t *testing.T) {
	records := string(testenv.Must(os.ReadFile(filepath.Join(testenv.Root, "results", "oom.jsonl")))(t))
	dir := project(t, map[string]string{
		"my-lab.yaml": blocks(t, "docs/labs.md", "yaml")[0], "post.md": blocks(t, "docs/reports.md", "markdown")[0],
		"deploy.yaml": "{apiVersion: v1, kind: Pod, spec: {containers: [{name: api, resources: {limits: " +
			"{memory: 1Gi}}}]}}",
		"results/oom.jsonl": records, "shard-1/runs.jsonl": records, "shard-2/runs.jsonl": records,
	})
	for _, page := range []string{"README.md", "docs/explain.md", "docs/reports.md"} {
		for _, script := range blocks(t, page, "sh") {
			if !strings.HasPrefix(script, "cgrouplab run gomaxprocs") { // a test in VMs runs it
				typed(t, dir, script)
			}
		}
	}
	in(t, dir, "doc", "update", "post.md").Want(t, 0, "updated 1 block")
}

func TestTheManualsGoIsFromARunnableExample(t *testing.T) {
	runnable := testenv.Must(os.ReadFile(filepath.Join(testenv.Root, "harness", "labtest", "example_test.go")))(t)
	for line := range strings.Lines(blocks(t, "docs/*.md", "go")[0]) {
		if !bytes.Contains(runnable, []byte(line)) {
			t.Errorf("the example lacks %q", line)
		}
	}
}
