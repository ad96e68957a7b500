//go:build integration

package e2e

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent/mux"
	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/session"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/vm"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// A sabotageTarget is the case of a shipped lab to sabotage, and where it can run.
type sabotageTarget struct {
	glob string
	// vm is "" for this machine, and engine is "" for Docker.
	vm, engine string
	// lasting replaces the workload's arguments, if it would otherwise end before it could be killed.
	lasting string
	// mistyped replaces the arguments of a program that is not a shipped workload.
	mistyped string
}

var sabotageTargets = map[string]sabotageTarget{
	"cpu-shares":    {glob: "neither-asks"},
	"exec-oom":      {glob: "greedy-exec"},
	"exit-137":      {glob: "stopped-by-force"},
	"gc-thrash":     {glob: "no-leak"},
	"gomemlimit":    {glob: "limit-and-gomemlimit"},
	"health":        {glob: "loop-stalled"},
	"latency":       {glob: "no-limit"},
	"limits":        {glob: "swap-off", lasting: "{workload: cpuspin, args: [-for=20s]}"},
	"live-update":   {glob: "still-above-use"},
	"nodes":         {glob: "1-cpu", lasting: "{args: [-for=20s]}"},
	"oom":           {glob: "over-limit"},
	"page-cache":    {glob: "write-to-disk"},
	"pids":          {glob: "limit-32", lasting: "{args: [-max=2100, -hold=20s]}"},
	"throttle":      {glob: "no-quota"},
	"shm":           {glob: "large-enough"},
	"disk-limit":    {glob: "direct"},
	"nofile":        {glob: "low", lasting: "{args: [-per-fd=8KiB, -hold=20s]}"},
	"kernel-memory": {glob: "1000-lookups"},
	"zombies":       {glob: "with-init"},

	"gomaxprocs":      {glob: "*/0.5-cpus *docker*v2", vm: "vm:v2", lasting: "{args: [-for=20s]}"},
	"live-gomaxprocs": {glob: "GOMAXPROCS=2", vm: "vm:v2"},
	"memory-high":     {glob: "high", vm: "vm:v2"},
	"parent-quota":    {glob: "on-the-container", vm: "vm:v2"},
	"rootless": {
		glob:    "systemd",
		vm:      "vm:v2,runtime=crun,rootless",
		engine:  engine.Podman,
		lasting: "{args: [-max=100MiB, -every=2s]}",
	},
	"swap": {
		glob:    "memory-alone",
		vm:      "vm:v2,swap=1g",
		engine:  engine.Podman,
		lasting: "{args: [-max=256MiB, -every=1s]}",
	},
	"systemd-quota": {glob: "systemd", vm: "vm:v2,driver=systemd"},
	"dirty-pages":   {}, // only a VM that cgrouplab itself has started can meet slow_disk

	"runtimes": {}, // TestRuntimes has its images, and sabotages it
}

func TestSabotagedLabsDoNotPass(t *testing.T) {
	for _, name := range lab.Shipped() {
		target, listed := sabotageTargets[name]
		if !listed && !strings.HasPrefix(name, "k8s-") {
			t.Errorf("add %s to sabotageTargets", name)
		}
		if target.glob != "" && target.vm == "" {
			t.Run(name, func(t *testing.T) { target.sabotage(t, shipped(t, name)) })
		}
	}
}

// sabotage breaks a lab in three ways that none of its checks was written for.
func (target sabotageTarget) sabotage(t *testing.T, text string) {
	e, variable := target.open(t)
	command := func(edit func(c *yaml.Node)) *exec.Cmd {
		file := testenv.File(t, "lab.yaml", editCases(t, text, edit))
		cmd := testenv.Command(t, "run", file, "--strict", "--host=local", "--engine", e.Name(),
			"--repeat=1", "--case", target.glob)
		cmd.Env = append(cmd.Env, variable)
		return cmd
	}
	want := func(what string, run testenv.Run, text string) {
		t.Helper()
		if run.Code != 1 && run.Code != 3 || !regexp.MustCompile(text).MatchString(run.Stdout) {
			t.Errorf("%s: exit code %d, and want %q in\n%s\n%s", what, run.Code, text, run.Stderr, run.Stdout)
		}
	}

	mistyped := command(func(c *yaml.Node) { overlay(t, c, "{args: "+cmp.Or(target.mistyped, "[--no-such-flag]")+"}") })
	want("a mistyped flag", testenv.Finish(t, mistyped), "rejected its arguments|bad option|outcome = \"failed\"")

	neighbour := command(func(c *yaml.Node) {
		if !strings.Contains(text, "containers:") {
			qualifyNames(c)
			overlay(t, c, "{containers: {app: {}}}")
		}
		overlay(t, c, "{containers: {neighbour: {limits: {cpus: 1, cpu-quota: 50000}}}}")
	})
	want("a refused neighbour", testenv.Finish(t, neighbour), "neighbour was refused")

	// A short case can end before the kill arrives. Such a try shows nothing, so it is made again.
	for range 5 {
		ctx, stop := context.WithCancel(t.Context())
		killed := make(chan bool)
		go func() { killed <- killFirstWorkload(ctx, e) }()
		run := testenv.Finish(t, command(func(c *yaml.Node) { overlay(t, c, target.lasting) }))
		stop()
		if <-killed && (run.Code != 0 || sawExit137(run.Records)) {
			want("a kill from outside", run, "fail|error|caution")
			return
		}
	}
	t.Error("the container could not be killed in time")
}

func sawExit137(records []*result.Record) bool {
	return slices.ContainsFunc(records, func(r *result.Record) bool {
		return strings.Contains(r.Observed.String(), "exit_code = 137")
	})
}

// open returns the target's engine, and a variable that points cgrouplab to it. The test owns the VM, since it
// could not otherwise reach the engine there.
func (target sabotageTarget) open(t *testing.T) (*engine.Engine, string) {
	name, variable := engine.Docker, "DOCKER_HOST="
	if target.engine == engine.Podman {
		name, variable = engine.Podman, "CONTAINER_HOST="
	}
	if target.vm == "" {
		e := testenv.Engine(t, name)
		return e, variable + e.Address
	}
	guest := startVM(t, target.vm)
	return testenv.Must(guest.Engine(t.Context(), name))(t), exposeEngine(t, guest, name)
}

// startVM starts a VM for the length of a test.
func startVM(t *testing.T, host string) *vm.VM {
	guest := testenv.Must(testenv.Pool.VMs().Start(t.Context(), testenv.Must(vm.ParseSpec(host))(t).WithDefaults()))(t)
	t.Cleanup(guest.Close)
	return guest
}

// exposeEngine puts a VM's engine on a private socket, and returns a variable that points a client to it.
func exposeEngine(t *testing.T, guest *vm.VM, name string) string {
	socket := filepath.Join(testenv.Pool.Session.SocketDir, fmt.Sprint("exposed", testenv.Pool.Session.NextID()))
	listener := testenv.Must(net.Listen("unix", socket))(t)
	t.Cleanup(func() { _ = listener.Close() })
	go mux.Forward(listener, func() (net.Conn, error) { return guest.DialEngine(name) })
	if name == engine.Podman {
		return "CONTAINER_HOST=unix://" + socket
	}
	return "DOCKER_HOST=unix://" + socket
}

// killFirstWorkload waits for a workload's container to run, and kills it as docker kill would.
func killFirstWorkload(ctx context.Context, e *engine.Engine) bool {
	for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		containers, _ := e.ListByLabel(ctx, "cgrouplab.owner="+session.Owner(testenv.Pool.Cache))
		for _, c := range containers {
			state, err := c.Inspect(ctx)
			if err != nil || state.Pid == 0 ||
				c.Labels[session.HelperLabel]+c.Labels[session.LoadgenLabel]+c.Labels[session.ReaderLabel] != "" {
				continue
			}
			time.Sleep(150 * time.Millisecond) // lets it start; an earlier kill must be noticed too
			return c.Signal(context.WithoutCancel(ctx), "KILL") == nil
		}
	}
	return false
}

// editCases returns a lab without its table, and with an edit made to its defaults and to each case.
func editCases(t *testing.T, text string, edit func(c *yaml.Node)) string {
	// The copy gives each use of an alias a node of its own.
	whole := deepCopy(testenv.Must(yamltree.Parse([]byte(text)))(t)[0])
	for _, key := range []string{"table", "tables", "chart"} {
		whole = yamltree.Without(whole, key)
	}
	for _, c := range yamltree.Items(yamltree.Get(whole, "cases")) {
		edit(c)
	}
	if defaults := yamltree.Get(whole, "defaults"); defaults != nil {
		edit(defaults)
	}
	return string(testenv.Must(yaml.Dump(whole))(t))
}

func deepCopy(n *yaml.Node) *yaml.Node {
	out := *n
	out.Anchor, out.Content = "", nil
	for _, child := range n.Content {
		out.Content = append(out.Content, deepCopy(child))
	}
	return &out
}

// overlay sets keys, given as YAML, in a map.
func overlay(t *testing.T, into *yaml.Node, keys string) {
	var set func(into, from *yaml.Node)
	set = func(into, from *yaml.Node) {
		for key, value := range yamltree.Pairs(from) {
			switch old := yamltree.Get(into, key.Value); {
			case old == nil:
				into.Content = append(into.Content, key, value)
			case old.Kind == yaml.MappingNode:
				set(old, value)
			default:
				*old = *value
			}
		}
	}
	for _, doc := range testenv.Must(yamltree.Parse([]byte(keys)))(t) {
		set(into, doc)
	}
}

var namesAndStrings = regexp.MustCompile(`"[^"]*"|[a-zA-Z_][\w.]*`)

// qualifyNames rewrites a case's expressions for a second container, so that busy.cpu_ms becomes busy.app.cpu_ms.
func qualifyNames(n *yaml.Node) {
	var rewrite func(n *yaml.Node)
	rewrite = func(n *yaml.Node) {
		for _, item := range yamltree.Items(n) {
			rewrite(item)
		}
		n.Value = namesAndStrings.ReplaceAllStringFunc(n.Value, func(name string) string {
			path := strings.Split(name, ".")
			at := slices.Index(path, "reported")
			_, ok := metric.Find(path[len(path)-1], metric.ContainerMetrics, metric.CgroupMetrics,
				metric.WorkloadMetrics)
			if ok && at < 0 {
				at = len(path) - 1
			}
			// These are the parents in the shipped labs.
			if at < 0 || at > 0 && slices.Contains([]string{"team", "outside"}, path[at-1]) {
				return name
			}
			return strings.Join(slices.Insert(path, at, lab.DefaultContainer), ".")
		})
	}
	for key, value := range yamltree.Pairs(n) {
		if slices.Contains([]string{"expect", "check", "when", "instead", "wait", "hold", "always"}, key.Value) {
			rewrite(value)
		}
	}
	for _, child := range n.Content {
		qualifyNames(child)
	}
}
