//go:build integration

package e2e

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
)

// project makes a user's module with ./cmd/api and more files, and returns its directory.
func project(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/api")); err != nil {
		t.Fatal(err)
	}
	write := func(name, text string) {
		file := filepath.Join(dir, name)
		err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o777), os.WriteFile(file, []byte(text), 0o666))
		if err != nil {
			t.Fatal(err)
		}
	}
	write("go.mod", "module example.test/api\n\ngo 1.25\n")
	for name, text := range files {
		write(name, text)
	}
	return dir
}

var in = testenv.RunIn

const serviceLab = `version: 1
name: service
cases:
  - name: api
    package: ../cmd/api
    tags: [spicy]
    files: {/etc/api: conf}
    env: {API_TOKEN: hunter2hunter2, GOMAXPROCS: "3"}
    timeout: 3m
    steps:
      - {get: "http://app:8080/nowhere", expect: [status == 404, output contains "not found"]}
      - {load: {url: "http://app:8080/echo", method: PUT, header: {X-Word: a}, body: b, rate: 7, duration: 1s}, name: put}
      - {load: {url: "http://app:8080/echo", rate: 7, duration: 1s, timeout: 2s}, expect: [errors == 7, max_ms == 2000]}
      - {load: {url: "http://app:8080/flaky", rate: 7, duration: 1s}, expect: [errors == 1]}
      - {load: {url: "http://app:8080/leak", rate: 29, duration: 2s}, name: busy}
      - wait: heap_peak > 40*MiB
    expect: [put.requests == 7, busy.p50_ms > 0, gomaxprocs == 3, gc_cycles > 0, go_at_least("1.26"), 'stdout startsWith "spicy, hello"', stderr == ""]
`

func serviceProject(t *testing.T) string {
	return project(t, map[string]string{"labs/service.yaml": serviceLab, "labs/conf/config": "hello\n"})
}

func TestAPackageUnderLoad(t *testing.T) {
	run := in(t, serviceProject(t), "run", both, "--format=html", "labs/service.yaml").Want(t, 0, "2 pass",
		"Latency against throttling")
	for _, r := range run.Records {
		line, _ := r.Line()
		if strings.Contains(string(line), "hunter2") || !strings.Contains(string(line), "spicy, hello, ***") {
			t.Errorf("the secret is not masked: %s", line)
		}
	}
	wantNoTrace(t, run.Records[0].RunID)
}

func TestTheHealthLab(t *testing.T) {
	cgrouplab(t, "run", both, "--fail-on-skip", "health").Want(t, 0, "8 pass").WantNoCautions(t)
}

func TestAPackageIsBuiltInItsWorkspace(t *testing.T) {
	dir := project(t, map[string]string{
		"go.work":      "go 1.25\nuse (\n.\n./lib\n)\n",
		"lib/go.mod":   "module example.test/lib\n\ngo 1.25\n",
		"lib/lib.go":   "package lib\n\nconst Word = \"borrowed\"\n",
		"tool/main.go": "package main\n\nimport \"example.test/lib\"\n\nfunc main() { println(lib.Word) }\n",
	})
	run := in(t, dir, "try", "./tool", "-e", "DB=postgres://me:s3cr3t@db/x").Want(t, 0, "borrowed", "me:***@db")
	if line, _ := run.Records[0].Line(); strings.Contains(string(line), "s3cr3t") {
		t.Errorf("the secret is not masked: %s", line)
	}
	in(t, dir, "try", "./lib").Want(t, 2, "no main package")
}

func TestWhatGoesWrongWithAService(t *testing.T) {
	dir := project(t, map[string]string{"broken/main.go": "package main\n\nfunc main() { nothing() }\n"})
	if run := in(t, dir, "try", "./broken").Want(t, 2, "main.go:3:15: undefined: nothing"); run.Records != nil {
		t.Error("something ran")
	}
	for _, test := range []struct {
		keys, text string
		code       int
	}{
		{`timeout: 6s, steps: [{get: "http://app:9090/", expect: [not ok]}]`, "app listens on [8080]", 3},
		{`limits: {memory: 12m, memory-swap: 12m}, steps: [{get: "http://app:8080/", expect: [not ok]}]`,
			"oom-killed, exit code 137", 3},
		{`limits: {memory: 64m, memory-swap: 64m}, steps: [{load: {url: "http://app:8080/leak", rate: 47, duration: 30s}}], expect: [running]`, "app ended during the load: oom-killed", 1},
		{`steps: [{load: {url: "http://app:8080/search", rate: 100000, duration: 300ms, timeout: 1s}, expect: [errors >= 0]}]`, "the load generator fell behind", 3},
	} {
		file := testenv.Lab(t, "cases: [{name: a, package: "+dir+"/cmd/api, "+test.keys+"}]")
		cgrouplab(t, "run", both, file).Want(t, test.code, test.text)
	}
}
