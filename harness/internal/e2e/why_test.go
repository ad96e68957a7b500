//go:build integration

package e2e

import (
	"encoding/json"
	"maps"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/engine"
)

// These tests make each cause happen with an engine's own command line, and then ask why.

// A diagnosis is a line of why's JSON.
type diagnosis struct {
	Container, Pod, Cause, Summary string
	At                             *time.Time
	Possible                       []string
	Ends                           map[string]int
	Evidence                       []struct{ Source, Text string }
}

func answersOf(t *testing.T, run testenv.Run) map[string]diagnosis {
	t.Helper()
	answers, code := map[string]diagnosis{}, 0
	for line := range strings.Lines(run.Stdout) {
		var a diagnosis
		testenv.Must(0, json.Unmarshal([]byte(line), &a))(t)
		if answers[a.Container] = a; a.Cause == "unknown" {
			code = 3
		}
	}
	run.Want(t, code)
	return answers
}

// A truth is what was done to a container.
type truth struct {
	cause string
	// isAlive marks a container that outlived the kill of a child. Nothing has ended it, so that is a right answer if
	// no source shows the kill.
	isAlive bool
	// leavesNoTrace marks a cause that no evidence tells from another.
	leavesNoTrace bool
}

// score fails the test for each wrong answer, and for an unknown that leaves the truth out. With all the evidence, each
// answer has to be definite unless its cause leaves no trace.
func score(t *testing.T, evidence string, hasAll bool, truths map[string]truth, answers map[string]diagnosis) {
	t.Helper()
	var unknown []string
	for name, want := range truths {
		switch got := answers[name]; {
		case got.Cause == want.cause && len(got.Evidence) > 0:
		case got.Cause == "unknown" && slices.Contains(got.Possible, want.cause),
			got.Cause == "none" && want.isAlive && !hasAll:
			unknown = append(unknown, name)
		default:
			t.Errorf("%s: %s is %s, and why says %+v", evidence, name, want.cause, got)
		}
	}
	slices.Sort(unknown)
	t.Logf("%s: %d of %d are definite, and these are not: %s", evidence, len(truths)-len(unknown), len(truths), unknown)
	for _, name := range unknown {
		if hasAll && !truths[name].leavesNoTrace {
			t.Errorf("%s: %s is not definite: %+v", evidence, name, answers[name])
		}
	}
}

// An engineIncidents makes things happen to the containers of one engine.
type engineIncidents struct {
	plainEngine
	truths map[string]truth
	// parent is the flag for a parent cgroup with a limit of 32 MiB, and raiseParent lifts that limit.
	parent      string
	raiseParent func()
}

// add starts a container that will end by a cause.
func (e engineIncidents) add(name, cause, line string) {
	e.Helper()
	e.truths[name] = truth{cause: cause}
	e.start(name, line)
}

func (e engineIncidents) waitForLog(name, text string) {
	until(e.T, name+" prints "+text, func() bool { return strings.Contains(e.cli("logs", name), text) })
}

// run is add for a container that ends by itself, and waits for that.
func (e engineIncidents) run(name, cause, line string) {
	e.Helper()
	e.add(name, cause, line)
	e.cli("wait", name)
}

const (
	under32m = "--memory=32m --memory-swap=32m "
	hog      = "cgrouplab/memhog -every=1ms "
	idle     = "cgrouplab/memhog -max=1MiB -hold=9m "
)

func (e engineIncidents) stage() {
	e.add("child-then-crash", "exited", under32m+hog+"-child -hold=8s -exit=3")
	e.run("over-limit", "memory-limit", under32m+hog)
	e.run("child-then-exit", "child-oom", under32m+hog+"-child")
	e.run("own-137", "exited", under32m+hog+"-max=1MiB -exit=137")
	e.run("crash", "exited", under32m+hog+"-max=1MiB -exit=3")
	e.run("done", "exited", hog+"-max=1MiB")
	e.run("over-parent", "parent-limit", e.parent+" --memory=128m "+hog)

	e.run("old-oom-then-crash", "exited", e.parent+" "+hog+"-max=48MiB -exit=3")
	e.raiseParent()
	e.cli("start", "old-oom-then-crash")
	e.cli("wait", "old-oom-then-crash")

	e.add("child-then-kill", "killed", under32m+hog+"-child -hold=9m")
	e.add("child-only", "child-oom", under32m+hog+"-child -hold=9m")
	e.truths["child-only"] = truth{cause: "child-oom", isAlive: true}
	e.waitForLog("child-only", "lives on")
	e.waitForLog("child-then-kill", "lives on")
	e.cli("kill", "child-then-kill")

	for _, c := range []struct{ name, cause, args, action string }{
		{"killed", "killed", "", "kill"},
		{"stopped", "stopped", "", "stop --time=60"},
		{"stubborn", "stop-timeout", "-ignore-term", "stop --time=1"},
		{"restarted", "stopped", "", "restart --time=60"},
		{"healthy", "none", "", "inspect"},
	} {
		e.add(c.name, c.cause, under32m+idle+c.args)
		e.waitForLog(c.name, "allocated")
		e.cli(append(strings.Fields(c.action), c.name)...)
	}

	// An exit with 137 looks like a kill from outside the engine, and podman 4 may log nothing of a stop.
	e.truths["own-137"] = truth{cause: "exited", leavesNoTrace: true}
	if e.name == engine.Podman && strings.HasPrefix(e.cli("version", "--format={{.Server.Version}}"), "4.") {
		e.truths["stopped"] = truth{cause: "stopped", leavesNoTrace: true}
		e.truths["stubborn"] = truth{cause: "stop-timeout", leavesNoTrace: true}
	}

	e.truths["no-program"] = truth{cause: "start-failed"}
	e.cli("create", "--network=none", "--name=no-program", "--entrypoint=/missing", "cgrouplab/memhog")
	e.Cleanup(func() { e.cli("rm", "--force", "no-program") })
	start := exec.Command(e.name, "start", "no-program")
	if start.Env = append(testenv.Command(e).Env, e.variables...); start.Run() == nil {
		e.Fatal("a program that does not exist was started")
	}
	e.cli("wait", "child-then-crash", "child-then-kill", "killed")
}

// ask scores why with all the evidence, and with each part of it withheld. withKernel holds, for each form of the
// kernel's log, the flags that give it.
func (e engineIncidents) ask(withKernel map[string][]string) {
	names := slices.Sorted(maps.Keys(e.truths))
	inspected := testenv.File(e, "inspect.json", e.cli(append([]string{"inspect"}, names...)...))
	live := func(flags ...string) map[string]diagnosis {
		return answersOf(e.T, e.cgrouplab(slices.Concat([]string{"why", "--format=json"}, flags, names)...))
	}
	saved := func(flags ...string) map[string]diagnosis {
		return answersOf(e.T, cgrouplab(e.T, append([]string{"why", "--format=json", inspected}, flags...)...))
	}
	for form, flags := range withKernel {
		// Without times, a report cannot be told from that of an earlier start.
		score(e.T, "events and "+form, form != "dmesg", e.truths, live(flags...))
		if flags != nil {
			score(e.T, "only "+form, false, e.truths, saved(flags...))
		}
	}
	score(e.T, "only events", false, e.truths, live("--kernel-log", testenv.File(e, "empty.log", "")))
	score(e.T, "neither", false, e.truths, saved())
}

func newLocalIncidents(t *testing.T, name string) engineIncidents {
	parent, remove := makeParent(t, "memory=32m")
	t.Cleanup(func() { testenv.Must(0, remove())(t) })
	e := engineIncidents{plainEngine{T: t, name: name}, map[string]truth{}, parent, func() { raiseParent(t, parent) }}
	e.cgrouplab("images", "load", "memhog").Want(t, 0)
	return e
}

func (e engineIncidents) askLocally() {
	dmesg := func(args ...string) []string {
		return []string{"--kernel-log", testenv.File(e, "kernel.log", string(testenv.Must(exec.Command("dmesg",
			args...).Output())(e)))}
	}
	e.ask(map[string][]string{"the kernel's buffer": nil, "dmesg": dmesg()})
}

func TestWhy(t *testing.T) {
	eachEngine(t, func(t *testing.T, name string) {
		e := newLocalIncidents(t, name)
		e.stage()
		e.askLocally()

		run := e.cgrouplab("why", "over-limit").Want(t, 0, "process", "(memhog)", "allocated 10 MiB", "cgrouplab size")
		first, _, _ := strings.Cut(run.Stdout, "\n")
		if !strings.HasPrefix(first, "The kernel OOM-killed over-limit at 20") ||
			!strings.HasSuffix(first, " UTC, at its own memory limit of 32 MiB.") {
			t.Errorf("the first line is %q", first)
		}
		e.cgrouplab("why", "own-137").Want(t, 3, "These causes remain: killed: a signal that someone sent exited:")
		e.cgrouplab("why").Want(t, 3, "memory-limit: an OOM kill", "stubborn")
		e.cgrouplab("why", "no-such-container").Want(t, 2, `there is no container "no-such-container"`)

		cmd := testenv.Command(t, "why", "over-limit", "healthy", "--engine", name)
		requests := recordRequests(t, cmd, name)
		testenv.Finish(t, cmd)
		for _, request := range requests() {
			if !strings.HasPrefix(request, "GET ") && !strings.HasPrefix(request, "HEAD ") {
				t.Errorf("why sent %s", request)
			}
		}
	})
}

func TestWhyOnALoopAndOnARemovedContainer(t *testing.T) {
	eachEngine(t, func(t *testing.T, name string) {
		e := plainEngine{T: t, name: name}
		e.cgrouplab("images", "load", "memhog").Want(t, 0)
		e.start("loop", "--restart=on-failure:2 "+under32m+hog)
		until(t, "it has given up", func() bool {
			return e.cli("inspect", "--format={{.RestartCount}} {{.State.Status}}", "loop") == "2 exited"
		})
		e.cgrouplab("why", "loop").Want(t, 0, "It has ended 3 times: 3 memory-limit.")

		e.cli(strings.Fields("run --detach --network=none --name=gone " + under32m + hog)...)
		e.cli("wait", "gone")
		e.cli("rm", "gone")
		e.cgrouplab("why", "gone").Want(t, 0, "at its own memory limit of 32 MiB", "It has been removed")
	})
}

// The step that why prints has to end the trouble, and its log must not show a secret.
func TestWhyGivesACommandThatWorks(t *testing.T) {
	e := plainEngine{T: t, name: engine.Docker}
	shellImage(t)
	e.cli("run", "--detach", "--network=none", "--name=small", "--memory=32m", "--memory-swap=32m",
		"--env=STRIPE_SK=sk_made_up_51", "example/shell:1", "sh", "-c",
		`echo "charging with $STRIPE_SK"; kept=$(yes | head -c 17000000)`)
	t.Cleanup(func() { e.cli("rm", "--force", "small") })
	e.cli("wait", "small")
	run := e.cgrouplab("why", "small").Want(t, 0, "charging with $(STRIPE_SK)")
	if strings.Contains(run.Stdout, "sk_made_up_51") {
		t.Errorf("the secret is in:\n%s", run.Stdout)
	}
	fix := exec.Command("sh", "-ec", regexp.MustCompile(`docker update .*`).FindString(run.Stdout))
	fix.Env = testenv.Command(t).Env
	testenv.Must(fix.Output())(t)
	if code := e.cli("wait", "small"); code != "0" {
		t.Errorf("after %s it exits with %s", fix, code)
	}
	e.cgrouplab("why", "small").Want(t, 0, "small exited by itself", "1 memory-limit and 1 exited")
}
