package testenv

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/cache"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/engine"
)

// DebianImage loads an image of Debian's own packages, which needs no registry. It takes minutes to build, so its files
// are kept in the user's cache.
func DebianImage(t testing.TB, tag string, packages ...string) string {
	t.Helper()
	include := "--include=" + strings.Join(append(packages, "apt"), ",")
	dir := Must(Pool.Cache.Ensure(t.Context(), cache.Images, cache.Key("bookworm", include), func(dir string) error {
		cmd := exec.Command("unshare", "--mount", "mmdebstrap", "--variant=apt", "--dpkgopt=force-unsafe-io", include,
			"bookworm", filepath.Join(dir, "root.tar"))
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%w\n%s", err, out)
		}
		return nil
	}))(t)
	return Load(t, tag, FromTar(t, "amd64", "", nil, Must(os.ReadFile(filepath.Join(dir, "root.tar")))(t)))
}

// ServersImage is the tag of the image that ServersDir loads.
const ServersImage = "example/servers:bookworm"

// ServersDir loads an image with Debian's runtimes and servers. It returns a new directory with the programs of
// testdata/sized, whose Java classes are compiled.
func ServersDir(t testing.TB) string {
	docker := func(args ...string) []byte {
		out, err := exec.Command("docker", append([]string{"--host=" + Engine(t, engine.Docker).Address},
			args...)...).CombinedOutput()
		if err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return out
	}
	if len(docker("images", "--quiet", ServersImage)) == 0 {
		DebianImage(t, ServersImage, "caddy", "nodejs", "openjdk-17-jdk-headless", "postgresql", "python3",
			"redis-server")
	}
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(filepath.Join(Root, "harness/internal/e2e/testdata/sized"))); err != nil {
		t.Fatal(err)
	}
	docker("run", "--rm", "--network=none", "--memory=1g", "--volume="+dir+":/app", ServersImage,
		"javac", "/app/Server.java", "/app/Keep.java", "/app/Direct.java")
	return dir
}

// The length of the load that a Program gets.
const (
	WarmUp   = time.Second
	Duration = 3 * time.Second
)

// A Program is one that the manual gives a size for.
type Program struct {
	Name, Runtime string
	// Command runs in ServersImage, with File of ServersDir in /app.
	Command []string
	File    string
	// Module is set for a Go program that is built from source. Its main package is cmd/Name.
	Module string
	// Service is set for a service of compose.yaml, which needs Redis.
	Service string
	// The load is Rate requests a second for URL, or LoadCommand, or none.
	URL         string
	Rate        int
	LoadCommand string
	// Flags are further flags of size.
	Flags []string
}

// PostgreSQL has its default settings.
var PostgreSQL = Program{
	Name: "postgresql", File: "postgres.sh", LoadCommand: "pgbench -h localhost -U postgres -c 4 -t 2000 postgres",
	Command: strings.Fields("setpriv --reuid=postgres --regid=postgres --clear-groups sh /app/postgres.sh"),
}

// SizedPrograms are the rows of the table in docs/sizing.md.
var SizedPrograms = []Program{
	{Name: "job", Runtime: "python", File: "job.py", Command: []string{"python3", "/app/job.py"}},
	{
		Name: "jvm", Runtime: "jvm", File: "Server.class", Command: []string{"java", "-cp", "/app", "Server"},
		URL: "http://localhost:8080/", Rate: 211,
	},
	{
		Name: "jvm-512m", Runtime: "jvm", File: "Server.class", Command: []string{"java", "-cp", "/app", "Server"},
		URL: "http://localhost:8080/", Rate: 401, Flags: []string{"--memory=512m", "--goal=p99_ms < 50"},
	},
	{
		Name: "redis", Runtime: "redis", Command: []string{"redis-server", "--save", ""},
		LoadCommand: "redis-benchmark -q -t set,get -n 100000 -r 50000 -d 256",
	},
	{
		Name: PostgreSQL.Name, Runtime: "postgres", File: PostgreSQL.File, LoadCommand: PostgreSQL.LoadCommand,
		Command: slices.Concat(PostgreSQL.Command, []string{"-c", "shared_buffers=32MB"}),
	},
	{
		Name: "caddy", Runtime: "go", URL: "http://localhost:8080/", Rate: 499,
		Command: strings.Fields("caddy file-server --browse --root=/etc/apt --listen=:8080"),
	},
	{
		Name: "node", Runtime: "node", Service: "api", File: "api.js", Command: []string{"node", "/app/api.js"},
		URL: "http://localhost:3000/", Rate: 401, Flags: []string{"--goal=p99_ms < 25"},
	},
	{
		Name: "go-httpbin", Runtime: "go", Module: "github.com/mccutchen/go-httpbin/v2@v2.18.3",
		URL: "http://localhost:8080/get", Rate: 499,
	},
}

// Package downloads the program's module, and returns the directory of its main package.
func (p Program) Package(t testing.TB) string {
	Must(exec.Command("go", "mod", "download", p.Module).Output())(t)
	modules := bytes.TrimSpace(Must(exec.Command("go", "env", "GOMODCACHE").Output())(t))
	return filepath.Join(string(modules), p.Module, "cmd", p.Name)
}

// Args returns the arguments with which size sizes the program, in a ServersDir.
func (p Program) Args(t testing.TB) []string {
	args := slices.Clone(p.Flags)
	if p.URL != "" {
		args = append(args, "--url="+p.URL, fmt.Sprint("--rate=", p.Rate), "--warm-up="+WarmUp.String(),
			"--duration="+Duration.String())
	}
	if p.LoadCommand != "" {
		args = append(args, "--load-command="+p.LoadCommand)
	}
	switch {
	case p.Module != "":
		return append(args, p.Package(t))
	case p.Service != "":
		return append(args, "compose.yaml", "--service="+p.Service)
	case p.File != "":
		args = append(args, "--file="+p.File+":/app/"+p.File)
	}
	return slices.Concat(args, []string{ServersImage, "--"}, p.Command)
}
