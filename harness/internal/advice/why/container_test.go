package why

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/moby/moby/api/types/events"

	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// newContainer returns one with a memory limit, after events such as "0:start 5:kill:9 5.1:die:137".
func newContainer(engineName, history string) *container {
	name, version, _ := strings.Cut(engineName, "@")
	c := &container{
		Existing: engine.Existing{ID: id, Name: "web", State: engine.State{Memory: 64 << 20}}, kernel: &KernelLog{},
		info: engine.Info{Host: result.Host{Engine: name, EngineVersion: version, Cgroup: cgroup.V1}},
	}
	for word := range strings.FieldsSeq("-1:create " + history) {
		parts := append(strings.Split(word, ":"), "0")
		at, _ := strconv.ParseFloat(parts[0], 64)
		number, _ := strconv.Atoi(parts[2])
		e := engine.Event{At: second(at), Action: events.Action(parts[1])}
		switch e.Action {
		case events.ActionStart:
			c.StartedAt, c.Running, c.Ended, c.ExitCode, c.OOMKilled = e.At, true, false, 0, false
		case events.ActionDie:
			c.FinishedAt, c.Running, c.Ended, c.ExitCode, e.ExitCode = e.At, false, true, number, number
		case events.ActionOOM:
			c.OOMKilled = true
		case events.ActionKill:
			e.Signal = number
		}
		c.events = append(c.events, e)
	}
	return c
}

// describe returns a cause, with those that remain.
func describe(v Verdict) string {
	return strings.TrimSuffix(fmt.Sprint(v.Cause, " ", v.Possible), " []")
}

func TestTheCausesOnAnEngine(t *testing.T) {
	own := "/docker/" + id
	const oom, quiet = "0:start 59.9:oom 60:die:137", "0:start 60:die:137"
	logs := func(at float64, text string) func(*container) {
		return func(c *container) { c.lines = []logLine{{second(at), text}} }
	}
	const heap = `Exception in thread "main" java.lang.OutOfMemoryError: Java heap space`
	onV2 := func(c *container) { c.info.Host.Cgroup = cgroup.V2 }
	expired := func(c *container) { c.events = nil }
	covering := journal(-100, "booted") + journal(100, "later")
	for _, test := range []struct {
		name, engine, history, kernel string
		change                        func(*container)
		want                          string
	}{
		{"an OOM event on v1", "docker", oom, "", nil, "memory-limit"},
		{"on v2, it may be the machine's", "docker", oom, "", onV2, "unknown [memory-limit node-oom]"},
		{"the kernel says whose", "docker", oom, journal(59.9, report(own, "", 100)...), onV2, "node-oom"},
		{"even without times", "docker", oom, stamped("[5.5]", report(own, "/docker", 101)), nil, "parent-limit"},
		{"a shell passes on its child's 137", "docker", oom, journal(59.9, report(own, own, 101)...), nil,
			"memory-limit"},
		{"a lost OOM event", "docker", quiet, journal(59.9, report(own, own, 100)...), nil, "memory-limit"},
		{"a journal that lags", "docker", quiet, journal(63, report(own, own, 100)...), nil, "memory-limit"},
		{
			"and a later crash", "podman@5", "0:start 9:die:137 20:start 21:die:3",
			journal(-100, "booted") + journal(12, report(own, own, 100)...) + journal(100, "later"),
			func(c *container) { c.OOMKilled, c.stoppedByUser = true, new(false) }, "exited",
		},
		{"137 alone", "docker", quiet, "", nil, "unknown [memory-limit node-oom killed exited]"},
		{"137 and no kill", "docker", quiet, covering, nil, "unknown [killed exited]"},
		{"the flag alone", "docker", oom, "", expired, "unknown [memory-limit stop-timeout stopped killed exited]"},
		{"a child, then docker kill", "docker", "0:start 59:oom 60:kill:9 60:die:137", "", nil, "killed"},
		{
			"the same without events", "docker", oom, journal(59, report(own, own, 101)...), expired,
			"unknown [memory-limit stop-timeout stopped killed]",
		},
		{
			"an earlier start's kill", "podman@5", "0:start 9:die:137 9.1:restart 10:start 60:die:137",
			stamped("[5.5]", report(own, own, 100)), nil, "unknown [memory-limit stop-timeout node-oom killed exited]",
		},
		{"an OOM kill during a stop", "docker", "0:start 55:kill:15 59.9:oom 60:die:137 60:stop", "", nil,
			"memory-limit"},
		{"a stop", "docker", "0:start 59:kill:15 60:die:1 60:stop", "", nil, "stopped"},
		{"a stop that timed out", "docker", "0:start 50:kill:15 60:kill:9 60:die:137 60:stop", "", nil, "stop-timeout"},
		{"a stop between two restarts", "docker", "0:start 60:die:1 61:stop", "", nil, "exited"},
		{"an exit straight after SIGHUP", "docker", "0:start 59.9:kill:1 60:die:2", "", nil, "unknown [killed exited]"},
		{"a reload, and later a crash", "docker", "0:start 59:kill:1 60:die:1", "", nil, "exited"},
		{"SIGTERM from outside", "docker", "0:start 60:die:143", "", nil, "unknown [killed exited]"},
		{"an old child, then a crash", "docker", "0:start 9:oom 60:die:1", "", nil, "exited"},
		{"a child, and at once an exit", "docker", "0:start 59:oom 60:die:1", "", nil, "child-oom"},
		{"a child, and it runs on", "docker", "0:start 59:oom", "", nil, "child-oom"},
		{"a full heap", "docker", "0:start 60:die:1", "", logs(59, heap), "heap-exhausted"},
		{"a heap that was full long before", "docker", "0:start 60:die:1", "", logs(9, heap), "exited"},
		{
			"no thread", "docker", "0:start 60:die:1", "",
			logs(59, "java.lang.OutOfMemoryError: unable to create native thread"), "exited",
		},
		{
			"a JVM without its log", "docker", "0:start 60:die:1", "",
			func(c *container) { c.Path, c.logErr = "java", errors.New("none") }, "unknown [heap-exhausted exited]",
		},
		{"another architecture", "docker", "0:start 1:die:255", "", logs(0.5, "exec /app: exec format error"),
			"start-failed"},
		{"podman 4 sees no child", "podman@4.3", "0:start 60:die:1 60:cleanup", "", nil, "unknown [child-oom exited]"},
		{"a lost stop", "podman@4.3", "0:start 60:die:0 60:cleanup 60:cleanup", covering, nil,
			"unknown [stopped exited]"},
		{"podman 5 marks it", "podman@5", "0:start 60:die:0", "", func(c *container) { c.stoppedByUser = new(true) },
			"stopped"},
		{"running", "docker", "0:start", "", nil, "none"},
		{
			"running again, without events", "docker", "0:start 9:die:1 10:start", "", expired,
			"unknown [memory-limit node-oom stop-timeout stopped killed exited]",
		},
	} {
		c := newContainer(test.engine, test.history)
		if test.kernel != "" {
			c.kernel = parseKernel(t, test.kernel)
		}
		if test.change != nil {
			test.change(c)
		}
		a := c.answer()
		if got := describe(a.Verdict); !sameWords(got, test.want) || len(a.Evidence) == 0 {
			t.Errorf("%s: got %s, want %s: %+v", test.name, got, test.want, a)
		}
		if a.Cause == Unknown && len(a.Unread) == 0 {
			t.Errorf("%s: it does not say what is missing", test.name)
		}
	}
}

func sameWords(a, b string) bool {
	words := func(text string) []string {
		return slices.Sorted(strings.FieldsSeq(strings.NewReplacer("[", "", "]", "").Replace(text)))
	}
	return slices.Equal(words(a), words(b))
}

func TestALoopIsCountedByCause(t *testing.T) {
	c := newContainer("docker", "0:start 9:oom 9:die:137 10:start 19:die:1 20:start 29:oom 29:die:137 30:start")
	c.Restarts = 5
	if a := c.answer(); a.describeEnds() != "It has ended 5 times: 2 memory-limit, 1 exited and 2 unknown." {
		t.Errorf("got %+v", a)
	}
}
