package imagecheck

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/finding"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

const mib = 1 << 20

func env(name, value string) map[string]string { return map[string]string{name: value} }

func judgeRuntime(p result.Program, chosen choice, limits Limits) []Row {
	return judgeRuntimes([]sized{sizeOf(p, chosen, limits)}, true, limits)
}

func TestCPUsOfARuntime(t *testing.T) {
	java, golang := result.Program{Name: "java"}, result.Program{Name: "api", Go: true}
	for _, test := range []struct {
		name                   string
		program                result.Program
		cpus, limitM, hostCPUs int
		want                   Verdict
	}{
		{"follows the limit", java, 1, 1000, 2, Kept},
		{"rounds it up", java, 2, 1500, 8, Kept},
		{"counts the host", java, 2, 1000, 2, Missed},
		{"limit as large as the host", java, 2, 2000, 2, Unknown},
		{"limit that rounds up to the host", java, 2, 1500, 2, Unknown},
		{"set above the limit and the host", java, 8, 2000, 2, Missed},
		{"printed nothing", java, 0, 1000, 8, Unknown},
		{"variables not readable", result.Program{Name: "java", Hidden: true}, 1, 1000, 8, Unknown},
		{"Go's least", golang, 2, 1000, 8, Kept},
		{"Go's least is the host", golang, 2, 1000, 2, Unknown},
		{"Go set to 1", golang, 1, 1000, 2, Kept},
		{"Go counts the host", golang, 8, 1000, 8, Missed},
		{"one Node process", result.Program{Name: "node", Processes: 1, Workers: 1}, 8, 1000, 8, Kept},
		{"a master and one worker", result.Program{Name: "python3", Processes: 2, Workers: 1}, 8, 1000, 8, Kept},
		{"a worker for each CPU", result.Program{Name: "python3", Processes: 9, Workers: 8}, 8, 1000, 8, Missed},
	} {
		limits := Limits{MilliCPUs: test.limitM, HostCPUs: test.hostCPUs}
		got := judgeRuntime(test.program, choice{cpus: test.cpus}, limits)
		if len(got) != 1 || got[0].Verdict != test.want || (got[0].Fix != "") != (test.want == Missed) {
			t.Errorf("%s: got %+v", test.name, got)
		}
	}
}

func TestHeapUnder256MiB(t *testing.T) {
	for _, test := range []struct {
		program result.Program
		chosen  choice
		want    Verdict
		fix     string
	}{
		{result.Program{Name: "java"}, choice{heap: 126 * mib, unlimitedHeap: 4096 * mib}, Kept, ""},
		{result.Program{Name: "java"}, choice{heap: 126 * mib, unlimitedHeap: 126 * mib}, Unknown, ""},
		{result.Program{Name: "java"}, choice{heap: 126 * mib}, Unknown, ""},
		{result.Program{Name: "java"}, choice{}, Unknown, ""},
		{
			result.Program{Name: "java", Flags: []string{"-Xmx255m"}},
			choice{heap: 255 * mib}, Missed, "replace -Xmx255m with -Xmx192m",
		},
		{result.Program{Name: "java", Flags: []string{"-Xmx128m"}}, choice{heap: 128 * mib}, Kept, ""},
		{
			result.Program{Name: "java", Flags: []string{"-Xmx256m"}, Env: env("JAVA_TOOL_OPTIONS", "-Xmx64m")},
			choice{heap: 256 * mib}, Missed, "replace -Xmx256m with -Xmx192m",
		},
		{
			result.Program{Name: "java", Env: env("JAVA_TOOL_OPTIONS", "-XX:-UseContainerSupport")},
			choice{heap: 4096 * mib}, Missed, "remove -XX:-UseContainerSupport",
		},
		{result.Program{Name: "node"}, choice{heap: 259 * mib}, Missed, "add --max-old-space-size=192 to NODE_OPTIONS"},
		{result.Program{Name: "java", Flags: []string{"-Xmx230m"}}, choice{heap: 230 * mib}, Missed,
			"replace -Xmx230m with -Xmx192m"},
		{
			result.Program{Name: "node", Processes: 5, Env: env("NODE_OPTIONS", "--max-old-space-size=160")},
			choice{heap: 163 * mib}, Missed, "replace --max-old-space-size=160 with --max-old-space-size=19",
		},
		{
			result.Program{Name: "memcached", Flags: []string{"-m=512"}}, choice{}, Missed,
			"replace -m 512 with -m 192",
		},
		{result.Program{Name: "postgres", Processes: 6, Flags: []string{"shared_buffers=64MB"}}, choice{}, Kept, ""},
		{result.Program{Name: "node", Retitled: true}, choice{missing: overwritten}, Unknown, ""},
		{result.Program{Name: "postgres"}, choice{}, Unknown, ""},
		{result.Program{Name: "redis-server", Retitled: true}, choice{}, Unknown, ""},
		{
			result.Program{Name: "node", WorkerThreads: 4, Flags: []string{"--max-old-space-size=128"}},
			choice{heap: 131 * mib}, Unknown, "",
		},
		{
			result.Program{Name: "node", WorkerThreads: 1, Flags: []string{"--max-old-space-size=64"}},
			choice{heap: 67 * mib}, Kept, "",
		},
		{result.Program{Go: true}, choice{}, Missed, "set GOMEMLIMIT=230MiB"},
		{result.Program{Go: true, Env: env("GOMEMLIMIT", "230MiB")}, choice{heap: 230 * mib}, Kept, ""},
		{result.Program{Name: "python3"}, choice{}, NotApplicable, ""},
	} {
		got := judgeRuntime(test.program, test.chosen, Limits{Memory: 256 * mib})
		if len(got) != 1 || got[0].Verdict != test.want || got[0].Fix != test.fix {
			t.Errorf("%+v with %+v: got %+v", test.program, test.chosen, got)
		}
	}
}

func TestTasksUnderOneCPUOfEight(t *testing.T) {
	threads := func(n int) Tasks { return Tasks{Processes: 1, Threads: n, Workers: 1} }
	workers := func(n int) Tasks { return Tasks{Processes: n + 1, Threads: n + 1, Workers: n} }
	for name, test := range map[string]struct {
		comparison
		want Verdict
	}{
		"a worker for each CPU":   {comparison{limited: workers(8), unlimited: workers(8)}, Missed},
		"one worker":              {comparison{limited: workers(1), unlimited: workers(1)}, Kept},
		"a pool by the limit":     {comparison{threads(3), threads(10), threads(3), threads(3)}, Kept},
		"a pool by the cpuset":    {comparison{threads(10), threads(10), threads(3), threads(10)}, Missed},
		"one pool of each":        {comparison{threads(11), threads(18), threads(4), threads(11)}, Missed},
		"always the same":         {comparison{threads(5), threads(5), threads(5), threads(5)}, Unknown},
		"fewer only by chance":    {comparison{threads(9), threads(10), threads(10), threads(10)}, Unknown},
		"ended without the limit": {comparison{limited: threads(1)}, Unknown},
	} {
		got := judgeTasks(Row{Limits: Limits{MilliCPUs: 1000, HostCPUs: 8}}, test.comparison)
		if got.Verdict != test.want {
			t.Errorf("%s: got %+v", name, got)
		}
	}
	one := comparison{limited: workers(1), unlimited: workers(1)}
	if got := judgeTasks(Row{Limits: Limits{MilliCPUs: 2000, HostCPUs: 2}}, one); got.Verdict != Unknown {
		t.Errorf("a limit as large as the host: got %+v", got)
	}
}

// checkFake checks a CPU limit of 1 on an image whose first run is given, and whose probes count 1 CPU. It returns
// the containers of the probes too.
func checkFake(outcome string, quota metric.Value, programs ...result.Program) ([]Row, []*lab.Container, error) {
	var probed []*lab.Container
	check := &Check{CPUs: "1", Duration: time.Second}
	check.Case.SetProgram("example/api:1")
	check.RunCase = func(_ context.Context, b lab.Builder) (*result.Record, error) {
		l, err := lab.Build("fake", lab.Options{}, b)
		if err != nil {
			return nil, err
		}
		switch c := l.Cases[0]; {
		case strings.HasPrefix(c.Name, "probe"):
			probed = append(probed, c.Containers[0])
			return &result.Record{Containers: []result.Container{{Output: "probe cpus=1 heap=1\n"}}}, nil
		case c.Name != "limited":
			return nil, errors.New("unexpected run " + c.Name)
		}
		return &result.Record{
			Host: result.Host{CPUs: 8}, Containers: []result.Container{{Programs: programs}},
			Observed: metric.Values{
				metric.Outcome: metric.Str(outcome), metric.CPUQuotaUS: quota, metric.CPUPeriodUS: metric.Num(100000),
			},
		}, nil
	}
	findings, err := check.Run(context.Background())
	return findings, probed, err
}

func TestTheProbeHasTheProgramsSettings(t *testing.T) {
	findings, probed, err := checkFake(metric.OutcomeTimedOut, metric.Num(100000),
		result.Program{Name: "python3", Path: "/bin/python3"}, // a start-up script ran it, and it has ended
		result.Program{Name: "node", Path: "/opt/node", Flags: []string{"--max-old-space-size=99"}, Running: true})
	if err != nil || len(probed) != 1 || Overall(findings) != Kept {
		t.Fatalf("got %+v after %d probes: %v", findings, len(probed), err)
	}
	options, isSet := probed[0].Env["NODE_OPTIONS"]
	command := probed[0].OwnCommand()
	if !slices.Equal(command[:3], []string{"/opt/node", "--max-old-space-size=99", "-e"}) || !isSet || options != "" {
		t.Errorf("the probe was %q with %q", command, probed[0].Env)
	}
}

func TestARunThatShowsNothingDoesNotPass(t *testing.T) {
	node := result.Program{Name: "node", Path: "/opt/node", Running: true}
	for name, test := range map[string]struct {
		outcome string
		program result.Program
	}{
		"it crashed":       {metric.OutcomeFailed, node},
		"it was killed":    {metric.OutcomeOOMKilled, node},
		"it is still a sh": {metric.OutcomeTimedOut, result.Program{Name: "sh", Running: true}},
		"a job has ended":  {metric.OutcomeCompleted, result.Program{Name: "make", Processes: 1, Threads: 1}},
	} {
		findings, _, err := checkFake(test.outcome, metric.Num(100000), test.program)
		if err != nil || Overall(findings) != Unknown {
			t.Errorf("%s: got %+v: %v", name, findings, err)
		}
	}
	if findings, _, err := checkFake(metric.OutcomeTimedOut, metric.Unlimited, node); err == nil {
		t.Errorf("the kernel held no limit: got %+v", findings)
	}
	if got := Overall([]Row{{Verdict: NotApplicable}}); got != Unknown {
		t.Errorf("nothing was checked: got %s", got)
	}
}

func TestProgramsThatRunTogetherShareTheLimit(t *testing.T) {
	limits := Limits{Memory: 256 * mib}
	program := sizeOf(result.Program{Name: "java", Flags: []string{"-Xmx150m"}}, choice{heap: 150 * mib}, limits)
	for together, want := range map[bool]Verdict{true: Missed, false: Kept} {
		rows := judgeRuntimes([]sized{program, program}, together, limits)
		if Overall(rows) != want {
			t.Errorf("got %+v", rows)
		}
		if Ignore(rows, finding.Ignored{finding.MemoryBudget}); Overall(rows) != Kept {
			t.Errorf("got %+v", rows)
		}
	}
}

func TestAScriptMayStartAnotherProgram(t *testing.T) {
	running := []result.Program{{Name: "sh"}, {Name: "java", Script: "/app/a.jar"}}
	for script, want := range map[string]bool{
		"#!/bin/sh\nset -e\nmkdir /x\njava -jar a.jar\nexit $?": true,
		"java -jar migrate.jar && $JAVA $OPTS -jar /app/a.jar":  true,
		"java -jar a.jar && exec java -Xmx4g -jar b.jar":        false,
		"java -jar a.jar migrate; java -Xmx4g -jar a.jar":       false,
		`java -jar a.jar; exec "$@"`:                            false,
		"":                                                      false,
	} {
		if isAtItsLastProgram(script, running) != want {
			t.Errorf("%q: want %v", script, want)
		}
	}
}

func TestTheTextNamesTheCommandAndTheSum(t *testing.T) {
	p := result.Program{Name: "java", Script: "api.jar", Flags: []string{"-Xmx200m"}}
	var out strings.Builder
	_ = Write(&out, render.Text, render.Style{}, judgeRuntime(p, choice{heap: 200 * mib}, Limits{Memory: 256 * mib}))
	for _, want := range []string{"java api.jar", "collector Serial", "200 MiB heap (-Xmx200m) + 32 MiB",
		"[direct-memory]"} {
		if !strings.Contains(strings.Join(strings.Fields(out.String()), " "), want) {
			t.Errorf("no %q in\n%s", want, &out)
		}
	}
}
