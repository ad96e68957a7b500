//go:build integration

package e2e

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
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
func typed(t *testing.T, dir, script string) testenv.Run {
	t.Helper()
	cmd := exec.Command("sh", "-ec", `make() { command make --dry-run -C "$CHECKOUT" "$@"; }`+"\n"+script)
	cmd.Dir = dir
	cmd.Env = append(testenv.Command(t).Env, "CHECKOUT="+testenv.Root,
		"PATH="+filepath.Dir(testenv.Binary)+":"+os.Getenv("PATH"))
	return testenv.Finish(t, cmd)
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
	records := func(lab string) string {
		return string(testenv.Must(os.ReadFile(filepath.Join(testenv.Root, "results", lab+".jsonl")))(t))
	}
	dir := project(t, map[string]string{
		"my-lab.yaml": blocks(t, "docs/labs.md", "yaml")[0], "post.md": blocks(t, "docs/reports.md", "markdown")[0],
		"deploy.yaml":       blocks(t, "docs/explain.md", "yml")[0],
		"results/oom.jsonl": records("oom"), "results/exit-137.jsonl": records("exit-137"),
		"results/throttle.jsonl": records("throttle"),
	})
	for _, page := range []string{"README.md", "docs/commands.md", "docs/explain.md", "docs/reports.md"} {
		for _, script := range blocks(t, page, "sh") {
			typed(t, dir, script).Want(t, 0)
		}
	}
	for _, page := range []string{"README.md", "docs/explain.md"} {
		sessions := blocks(t, page, "console")
		explained := slices.IndexFunc(sessions, func(s string) bool {
			return strings.HasPrefix(s,
				"$ cgrouplab explain")
		})
		command, want, _ := strings.Cut(sessions[explained], "\n")
		got := typed(t, dir, strings.TrimPrefix(command, "$ ")).Want(t, 0).Stdout
		if strings.TrimSpace(got) != strings.TrimSpace(want) {
			t.Errorf("%s shows\n%s\nand the command prints\n%s", page, want, got)
		}
	}
}

func TestTheTutorial(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "checkout")
	if err := os.Mkdir(dir, 0o777); err != nil {
		t.Fatal(err)
	}
	var printed strings.Builder
	for _, script := range blocks(t, "docs/tutorial.md", "sh") {
		want := 0
		if strings.Contains(script, "# exits with 1") {
			want = 1
		}
		run := typed(t, dir, script).Want(t, want)
		printed.WriteString(run.Stdout + run.Stderr)
		if _, next, found := strings.Cut(script, "\ncd "); found {
			dir = filepath.Join(dir, strings.TrimSpace(next))
		}
	}
	// The first output is that of make, which only pretends here. A line that names the host may differ.
	for _, output := range blocks(t, "docs/tutorial.md", "text")[1:] {
		for line := range strings.Lines(output) {
			if !strings.Contains(line, "(v1, docker)") && !strings.Contains(printed.String(), line) {
				t.Errorf("no command printed %q", line)
			}
		}
	}
	read := func(name string) string { return string(testenv.Must(os.ReadFile(filepath.Join(dir, name)))(t)) }
	shown := strings.ReplaceAll(blocks(t, "docs/tutorial.md", "yml")[0], "40", "50")
	post := read("post.md")
	if !strings.Contains(post, "Measured with") || regexp.MustCompile(`\d failed|Verdict`).MatchString(post) ||
		!strings.Contains(post, "(charts/oom.svg)") ||
		!strings.Contains(read("charts/oom.svg"), "50 MiB") || !strings.Contains(read("my-lab.yaml"), shown) {
		t.Errorf("the post is\n%s\nand the lab\n%s", post, read("my-lab.yaml"))
	}
}

func TestTheManualsGoIsFromARunnableExample(t *testing.T) {
	runnable := testenv.Must(os.ReadFile(filepath.Join(testenv.Root, "harness", "labtest", "example_test.go")))(t)
	for line := range strings.Lines(blocks(t, "docs/*.md", "go")[0]) {
		if !bytes.Contains(runnable, []byte(line)) {
			t.Errorf("the example lacks %q", line)
		}
	}
}
