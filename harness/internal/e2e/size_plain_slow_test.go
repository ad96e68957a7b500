//go:build integration && slow

package e2e

import (
	"cmp"
	"fmt"
	"net/url"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
)

// rerunPlainly runs a program ten times under docker run with the flags that size printed, and with no part of
// cgrouplab. Its load is five times as long as the one that it was sized for.
func rerunPlainly(t *testing.T, dir string, p testenv.Program, flags []string) {
	docker := plainEngine{T: t, name: "docker"}
	if p.Module != "" {
		build := exec.Command("go", "build", "-o", filepath.Join(dir, p.Name))
		build.Dir = p.Package(t)
		testenv.Must(build.Output())(t)
		p.File, p.Command = p.Name, []string{"/app/" + p.Name}
	}
	run := []string{"run", "--detach", "--network=container:client", "--env=REDIS_HOST=localhost"}
	if p.File != "" {
		run = append(run, fmt.Sprintf("--volume=%s/%s:/app/%[2]s:ro", dir, p.File))
	}
	docker.start("client", "--memory=1g --volume="+dir+":/app "+testenv.ServersImage+" sleep 1800")
	if p.Service != "" {
		docker.cli("exec", "client", "redis-server", "--daemonize", "yes", "--save", "")
	}
	for i := range 10 {
		id := docker.cli(slices.Concat(run, flags, []string{testenv.ServersImage}, p.Command)...)
		want := "running 0 false"
		if load := plainLoad(t, p); load == "" {
			docker.cli("wait", id)
			want = "exited 0 false"
		} else if !docker.attempt("exec", "client", "timeout", "300", "bash", "-ec", "exec &>/tmp/load.log\n"+load) {
			t.Errorf("the load of rerun %d failed:\n%s", i+1, docker.cli("exec", "client", "tail", "/tmp/load.log"))
		}
		state := docker.cli("inspect", "--format={{.State.Status}} {{.State.ExitCode}} {{.State.OOMKilled}}", id)
		if state != want {
			t.Errorf("rerun %d is %s\n%s", i+1, state, docker.cli("logs", "--tail=5", id))
		}
		docker.cli("rm", "--force", id)
	}
}

// plainLoad returns a script that waits for the program's port, and then sends it five times its load.
func plainLoad(t *testing.T, p testenv.Program) string {
	ports := map[string]string{"redis": "6379", "postgresql": "5432"}
	port := cmp.Or(testenv.Must(url.Parse(p.URL))(t).Port(), ports[p.Name])
	wait := "until (: </dev/tcp/127.0.0.1/" + port + ") 2>/dev/null; do sleep 0.1; done\n"
	switch {
	case p.LoadCommand != "":
		return wait + strings.Repeat(p.LoadCommand+"\n", 5)
	case p.URL != "":
		return wait + fmt.Sprint("node /app/load.js ", strings.Replace(p.URL, "localhost", "127.0.0.1", 1), " ", p.Rate,
			" ", 5*(testenv.WarmUp+testenv.Duration).Seconds())
	}
	return ""
}
