package runtimes

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/tuning"
	"github.com/cgrouplab/cgrouplab/harness/internal/agent"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// A fake is a process. Its arguments and variables are separated by "|".
type fake struct {
	pid, parent, pages int
	exe, args, env     string
	isGo               bool
}

// record returns the record of scans that are a second apart.
func record(scans ...[]fake) result.Container {
	var r Recorder
	for i, scan := range scans {
		send := func(name, data string) {
			r.Add(agent.Frame{Kind: agent.Process, At: time.Duration(i) * time.Second, Name: name, Data: []byte(data)})
		}
		for _, p := range scan {
			if p.args != "" {
				send(agent.ProcessExe, p.exe)
				if p.isGo {
					send(agent.ProcessIsGo, "")
				}
				send(agent.ProcessCmdline, strings.ReplaceAll(p.args+"|", "|", "\x00"))
				send(agent.ProcessEnviron, strings.ReplaceAll(p.env, "|", "\x00"))
			}
			send(agent.ProcessStat, fmt.Sprintf(
				"%d (a) b) S %d 1 1 0 -1 4194560 90 0 0 0 0 0 0 0 20 0 7 0 4711 2555904 %d 18446744073709551615 0\n",
				p.pid, p.parent, p.pages+1))
		}
		send(agent.ProcessScanEnd, "")
	}
	return result.Container{Programs: r.Programs()}
}

func TestRuntimeAndHeapFlagOfACommand(t *testing.T) {
	for _, test := range []struct {
		exe, args string
		runtime   tuning.Runtime
		flag      string
	}{
		{"/jdk/bin/java", "java|-Xmx1g|-cp|/app|-XX:MaxHeapSize=64m|Main|-Xmx2g", tuning.JVM, "-XX:MaxHeapSize=64m"},
		{"/jdk/bin/java", "java|-jar|app.jar|-Xmx2g", tuning.JVM, ""},
		{"/jdk/bin/java", "java|-jar|-Xmx2g|app.jar", tuning.JVM, "-Xmx2g"},
		{"/jdk/bin/java", "java|-XX:MaxRAMPercentage=75|Main", tuning.JVM, ""},
		{"/usr/bin/node", "node|-r|a.js|--max_old_space_size=99|b.js", tuning.Node, "--max_old_space_size=99"},
		{"/usr/bin/node", "node|b.js|--max-old-space-size=99", tuning.Node, ""},
		{"", "/usr/bin/node|--max-old-space-size=99|b.js", tuning.Node, "--max-old-space-size=99"},
		{"/usr/bin/python3.11", "gunicorn: master", tuning.Python, ""},
		{"/usr/bin/redis-server", "java|-Xmx1g", tuning.Redis, ""},
		{"/usr/bin/nginx", "java|-Xmx1g", "", ""},
	} {
		c := record([]fake{
			{pid: 8, exe: "/bin/dash", args: "sh|start", pages: 900}, {pid: 9, exe: test.exe, args: test.args},
		})
		if runtime, flag := Identify(c), OwnHeapFlag(c); runtime != test.runtime || flag != test.flag {
			t.Errorf("%s: got %q and %q", test.args, runtime, flag)
		}
	}
}

func TestARecordKeepsOnlySizingSettings(t *testing.T) {
	got := record([]fake{{
		pid: 8, exe: "/jdk/bin/java", args: "java|-Dpassword=hunter2|-Xmx64m|-XX:OnError=hunter2|Main|hunter2",
		env: "TOKEN=hunter2|JAVA_TOOL_OPTIONS=-Dkey=hunter2 -XX:-UseContainerSupport",
	}}, []fake{{pid: 8, pages: 1}}).Programs
	want := []result.Program{{
		Name: "java", Path: "/jdk/bin/java", Flags: []string{"-Xmx64m"}, Script: "Main",
		Env:       map[string]string{"JAVA_TOOL_OPTIONS": "-XX:-UseContainerSupport"},
		Processes: 1, Workers: 1, Threads: 7, Running: true, SeenMS: 1000, RSSPeak: 8192,
	}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestATitleDoesNotHideFlagsThatWereSeen(t *testing.T) {
	titled := fake{pid: 8, exe: "/bin/node", args: "api||||"}
	worker := fake{pid: 9, parent: 8, exe: "/bin/node", args: "worker|||"}
	c := record([]fake{{pid: 8, exe: "/bin/node", args: "node|--max-old-space-size=99|a.js"}}, []fake{titled, worker})
	if len(c.Programs) != 1 || c.Programs[0].Processes != 2 || OwnHeapFlag(c) != "--max-old-space-size=99" {
		t.Errorf("got %+v", c.Programs)
	}
	if late := record([]fake{titled}); Identify(late) != tuning.Node || !late.Programs[0].Retitled {
		t.Errorf("got %+v", late.Programs)
	}
}

func TestHelpersAreNotTheMainProgram(t *testing.T) {
	redis := fake{pid: 20, exe: "/bin/redis-server", args: "redis-server|a.conf", pages: 2000}
	for _, helper := range []fake{
		{pid: 9, exe: "/bin/java", args: "java|-version", pages: 9000},
		{pid: 9, exe: "/bin/gosu", args: "gosu|redis", pages: 9000, isGo: true},
	} {
		c := record([]fake{helper}, []fake{redis}, []fake{redis})
		if Identify(c) != tuning.Redis || c.Programs[0].Running {
			t.Errorf("got %q from %+v", Identify(c), c.Programs)
		}
	}
	npm := fake{pid: 8, exe: "/bin/node", args: "node|/lib/npm-cli.js|start", pages: 9000}
	if c := record([]fake{npm, {pid: 9, exe: "/api", args: "/api", isGo: true}}); Identify(c) != tuning.Go {
		t.Errorf("got %q from %+v", Identify(c), c.Programs)
	}
}

func TestGoIsKnownWithoutPrograms(t *testing.T) {
	traced := result.Container{Samples: map[string][]metric.Value{metric.Heap: {metric.Num(4 << 20)}}}
	built := result.Container{Request: result.Request{Package: "./api"}}
	if Identify(traced) != tuning.Go || Identify(built) != tuning.Go || Identify(result.Container{}) != "" {
		t.Errorf("got %q, %q and %q", Identify(traced), Identify(built), Identify(result.Container{}))
	}
}

func TestHeapExhausted(t *testing.T) {
	for output, want := range map[string]bool{
		`Exception in thread "main" java.lang.OutOfMemoryError: Java heap space`:            true,
		"java.lang.OutOfMemoryError: GC overhead limit exceeded":                            true,
		"Error occurred during initialization of VM\nToo small maximum heap":                true,
		"FATAL ERROR: Reached heap limit Allocation failed - JavaScript heap out of memory": true,
		"Traceback (most recent call last):\nMemoryError\n":                                 true,
		"java.lang.OutOfMemoryError: unable to create native thread":                        false,
		"Picked up JAVA_TOOL_OPTIONS: -XX:+ExitOnOutOfMemoryError":                          false,
	} {
		if HeapExhausted(output) != want {
			t.Errorf("%q: want %v", output, want)
		}
	}
}
