//go:build integration && slow

package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
)

// A step in the first long load leads to one of six minutes. A JVM's own compiler would take steps in that one too.
func TestSizeOutsideAJVMsHeap(t *testing.T) {
	dir := testenv.ServersDir(t)
	direct := func(everyRequests int, flags ...string) []string {
		return slices.Concat([]string{
			fmt.Sprint("--env=EVERY=", everyRequests), testenv.ServersImage, "--file=Direct.class:/app/Direct.class",
			"--", "java",
		}, flags, []string{"-cp", "/app", "Direct"})
	}
	// Like many load tools, this one exits with 0 whatever becomes of its requests.
	const script = `let n = 0; setInterval(() => ++n > 300 ? process.exit(0) : ` +
		`fetch('http://localhost:8080/').catch(() => {}), 10)`
	underACommand := []string{
		"--env=MOST=1", "--prove=2", "--goal=elapsed_ms < 9000", `--load-command=node -e "` + script + `"`,
	}
	sizeOneStep := func(t *testing.T, args ...string) {
		found := size(t, dir, args...)
		if found.Growth.Seconds < 360 || found.Growth.TotalBound > 1<<19 {
			t.Errorf("the last trend is %+v", found.Growth)
		}
		if t.Logf("%+v", found.Proposal); found.Proposal.Heap < 12<<20 && !slices.Contains(args, "-Xmx128m") {
			t.Error("the heap is too small for the JVM to allow the buffer")
		}
	}
	t.Run("one step", func(t *testing.T) {
		sizeOneStep(t, keeping(direct(13_000), 12<<20, 1)...)
	})
	t.Run("a step every minute", func(t *testing.T) {
		args := append([]string{"size"}, keeping(direct(5800), 3<<19, 1e9)...)
		t.Log(in(t, dir, args...).Want(t, 3, "outside the heap was still growing after 360 s").Stderr)
	})
	t.Run("heap flag", func(t *testing.T) {
		sizeOneStep(t, keeping(direct(13_000, "-Xmx128m"), 12<<20, 1)...)
	})
	t.Run("load command", func(t *testing.T) {
		// A command's rate depends on the host, so the clock puts the step in the second half of the first long load.
		sizeOneStep(t, slices.Concat(underACommand,
			[]string{"--env=BYTES=12582912", "--env=AFTER=135", "--only=memory"}, direct(1))...)
	})
	t.Run("verify", func(t *testing.T) {
		verify := func(flags ...string) []string {
			return slices.Concat([]string{
				"size", "--verify", "--memory=400m", "--env=BYTES=104857600", "--env=JDK_JAVA_OPTIONS=-Xmx64m",
			}, underACommand, direct(2000, flags...))
		}
		refused := in(t, dir, verify()...).Want(t, 3, "its direct buffers may take only as much as its heap")
		t.Log(refused.Stderr)
		advised := regexp.MustCompile(`MaxDirectMemorySize to (\d+m)`).FindStringSubmatch(refused.Stderr)
		if advised == nil {
			t.Fatal("it advises no size")
		}
		t.Log(in(t, dir, verify("-XX:MaxDirectMemorySize="+advised[1])...).Want(t, 0).Stderr)
	})
	// The command's -Xms keeps most of a larger heap from being resident, and another user hides the variables.
	t.Run("initial heap and another user", func(t *testing.T) {
		args := slices.Concat([]string{
			"size", "--verify", "--memory=400m", "--env=BYTES=104857600", "--env=JAVA_TOOL_OPTIONS=-Xmx64m",
		}, underACommand, direct(2000, "-Xms64m"))
		args = slices.Insert(args, slices.Index(args, "java"), "setpriv", "--reuid=65534")
		t.Log(in(t, dir, args...).Want(t, 3, "its direct buffers may take only as much as its heap").Stderr)
	})
	t.Run("enough heap", func(t *testing.T) {
		args := slices.Concat([]string{"size", "--verify", "--memory=450m", "--env=BYTES=104857600"}, underACommand,
			direct(2000, "-Xmx200m"))
		t.Log(in(t, dir, args...).Want(t, 0).Stderr)
	})
}

// Tomcat frees its caches after two minutes, and goes on compiling for much longer.
func TestSizeOnTomcat(t *testing.T) {
	const image, url = "example/tomcat:bookworm", "http://127.0.0.1:8080/"
	dir := testenv.ServersDir(t)
	testenv.DebianImage(t, image, "tomcat10")
	command := strings.Fields("env CATALINA_BASE=/var/lib/tomcat10 CATALINA_TMPDIR=/tmp " +
		"/usr/share/tomcat10/bin/catalina.sh run")
	found := size(t, dir, append([]string{"--url=http://app:8080/", "--prove=2", "--only=memory", image, "--"},
		command...)...)
	t.Logf("%+v", found.Proposal)

	// It was sized for 97 requests a second. Twenty times that, for three minutes, are the requests of an hour.
	docker := plainEngine{T: t, name: "docker"}
	docker.start("client", "--memory=1g --volume="+dir+":/app "+testenv.ServersImage+" sleep 600")
	id := docker.cli(slices.Concat([]string{"run", "--detach", "--network=container:client"}, found.Flags,
		[]string{image}, command)...)
	defer docker.cli("rm", "--force", id)
	script := "until node /app/load.js " + url + " 1 1; do sleep 1; done\n" +
		"node /app/load.js " + url + " 97 20\nnode /app/load.js " + url + " 1940 180"
	if !docker.attempt("exec", "client", "timeout", "300", "bash", "-ec", "exec &>/tmp/load.log\n"+script) {
		t.Errorf("the load failed:\n%s", docker.cli("exec", "client", "tail", "/tmp/load.log"))
	}
	if state := docker.cli("inspect", "--format={{.State.Status}} {{.State.OOMKilled}}", id); state != "running false" {
		t.Fatalf("it is %s\n%s", state, docker.cli("logs", "--tail=5", id))
	}
	t.Log(docker.cli("exec", id, "grep", "RssAnon", "/proc/1/status"))
}
