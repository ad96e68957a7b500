package observe

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent"
	"github.com/cgrouplab/cgrouplab/harness/internal/await"
	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
)

// A fakeAgent writes frames to an Observer, as the agent in a container would.
type fakeAgent struct {
	*Observer
	stdout io.Writer
}

func startAgent(config Config) *fakeAgent {
	config.Name, config.HasAgent = "app", true
	a := &fakeAgent{Observer: New(config, NewTimeline())}
	a.start()
	return a
}

func (a *fakeAgent) start() {
	a.Started(nil, "")
	a.stdout, _ = a.Writers()
	a.send(agent.Info, agent.InfoVersion, "v2")
	a.send(agent.File, "memory.max", "4096\n")
}

func (a *fakeAgent) send(kind agent.Kind, name, data string) {
	frame := agent.Frame{Kind: kind, At: a.timeline.Now() - a.agentStart, Name: name, Data: []byte(data)}
	_, _ = a.stdout.Write(frame.Append(nil))
}

// sample sends files, as pairs of a name and a text, and then a sample in a phase.
func (a *fakeAgent) sample(phase string, files ...string) {
	for pair := range slices.Chunk(files, 2) {
		a.send(agent.File, pair[0], pair[1]+"\n")
	}
	a.send(agent.Sample, phase, "")
}

// sampleKills sends samples such as "alive:1", each a phase and the kernel's count of OOM kills.
func (a *fakeAgent) sampleKills(samples string) {
	for s := range strings.FieldsSeq(samples) {
		if phase, kills, counted := strings.Cut(s, ":"); counted {
			a.sample(phase, "memory.events", "oom_kill "+kills)
		} else {
			a.sample(phase)
		}
	}
}

func (a *fakeAgent) exit(status agent.Status, cause string, oomFlag bool) {
	a.send(agent.Exit, cause, string(status.Data()))
	a.Ended(EngineState{Ended: true, ExitCode: status.ExitCode(), OOMKilled: oomFlag}, nil)
}

// wantValues compares metrics with their literals, in which "" stands for unmeasured.
func wantValues(t *testing.T, got metric.Values, want map[string]string) {
	t.Helper()
	for name, text := range want {
		if got[name].String() != text {
			t.Errorf("%s is %s, want %q", name, got[name].Literal(), text)
		}
	}
}

func TestOutcomeRestsOnTheKernelAndNotOnTheEnginesFlag(t *testing.T) {
	const sigkill, code137 = agent.Status(9), agent.Status(137 << 8)
	for _, test := range []struct {
		name, samples string
		status        agent.Status
		cause, want   string
	}{
		{"killed by the kernel", "before:0 alive:0 after:1", sigkill, agent.CauseNone, "oom-killed"},
		{"slow to die", "before:0 alive:0 alive:1 dying:1 dying:1 after:1", sigkill, agent.CauseNone, "oom-killed"},
		{"its own 137", "before:0 after:0", code137, agent.CauseNone, "failed"},
		{"a shell passing on its child's 137", "before:0 after:1", code137, agent.CauseNone, "child-oom-killed"},
		{"a child killed, then SIGKILL", "before:0 alive:1 alive:1 after:1",
			sigkill, agent.CauseNone, "child-oom-killed"},
		{"a kill from before the workload", "before:1 after:1", sigkill, agent.CauseNone, "killed"},
		{"stopped by force", "before:0 after:0", sigkill, agent.CauseForced, "killed"},
		{"out of time", "before:0 after:0", sigkill, agent.CauseTimeout, "timed-out"},
		{"SIGKILL on a kernel that keeps no count", "before after", sigkill, agent.CauseNone, ""},
	} {
		for _, flag := range []bool{false, true} {
			a := startAgent(Config{})
			a.sampleKills(test.samples)
			a.exit(test.status, test.cause, flag)
			if got := a.Values()["outcome"].String(); got != test.want || a.Err() != nil {
				t.Errorf("%s, with the engine's flag %v: got %q, %v; want %q", test.name, flag, got, a.Err(), test.want)
			}
		}
	}
}

func TestOutcomeWithoutAnAgent(t *testing.T) {
	for _, test := range []struct {
		state EngineState
		mark  func(*Observer)
		want  string
	}{
		{EngineState{}, func(*Observer) {}, "completed"},
		{EngineState{}, (*Observer).MarkOOMUnknown, ""},
		{EngineState{ExitCode: 137, OOMKilled: true}, func(*Observer) {}, "oom-killed"},
		{EngineState{ExitCode: 137}, func(*Observer) {}, ""},
		{EngineState{ExitCode: 137}, (*Observer).MarkTimedOut, "timed-out"},
		{EngineState{ExitCode: 137}, (*Observer).MarkForced, "killed"},
	} {
		o := New(Config{}, NewTimeline())
		o.Started(nil, "1.26.0")
		stdout, stderr := o.Writers()
		fmt.Fprint(stdout, "out")
		fmt.Fprint(stderr, "err")
		test.mark(o)
		test.state.Ended = true
		o.Ended(test.state, nil)
		wantValues(t, o.Values(), map[string]string{
			"outcome": test.want, "stdout": "out", "stderr": "err", "go_version": "1.26.0",
		})
	}
}

func TestCountersStartWithTheWorkloadAndGaugesEndWithIt(t *testing.T) {
	a := startAgent(Config{Files: [][]string{{"cpu.stat", "usage_usec"}, {"memory.max"}, {"no.such"}}})
	a.send(agent.Info, agent.InfoOOMScoreAdj, "-500")
	a.sample("before", "cpu.stat", "usage_usec 20000", "memory.current", "100", "memory.stat", "inactive_file 10")
	a.sample("alive", "memory.current", "900")
	a.sample("alive", "memory.current", "700")
	a.Inspected(EngineState{Memory: 4096})
	wantValues(t, a.Values(), map[string]string{"outcome": "running", "engine_memory_max": "4096", "exit_code": ""})
	a.sample("after", "cpu.stat", "usage_usec 50000", "memory.current", "5")
	a.exit(0, agent.CauseNone, false)
	wantValues(t, a.Values(), map[string]string{
		"cpu_ms": "30", "memory_usage": "700", "working_set_peak": "890", "oom_score_adj": "-500", "running": "false",
		`file("cpu.stat", "usage_usec")`: "50000", `file("memory.max")`: "4096", `file("no.such")`: "",
	})
	r := a.Record()
	if r.Files["memory.max"] != "4096" || r.Files["memory.stat"] != "" || len(r.Samples["at_ms"]) != 3 {
		t.Errorf("the record is %+v", r)
	}
}

func TestUnwrittenPeakIsTheHighestSumInOneSample(t *testing.T) {
	a := startAgent(Config{})
	a.sample("before", "memory.stat", "file_dirty 0")
	a.sample("alive", "memory.stat", "file_dirty 1")
	wantValues(t, a.Values(), map[string]string{"dirty": "1", "unwritten_peak": ""})
	a.sample("alive", "memory.stat", "file_dirty 30\nfile_writeback 7")
	a.sample("alive", "memory.stat", "file_dirty 2\nfile_writeback 33")
	a.sample("alive", "memory.stat", "file_dirty 1\nfile_writeback 6")
	a.sample("after")
	a.exit(0, agent.CauseNone, false)
	wantValues(t, a.Values(), map[string]string{"dirty": "1", "writeback": "6", "unwritten_peak": "37"})
}

func TestCountersAndPeaksSurviveARestart(t *testing.T) {
	a := startAgent(Config{})
	for i, peak := range []string{"60", "4"} {
		if i > 0 {
			a.Restart()
			a.start()
		}
		a.sample("before", "cpu.stat", "usage_usec 0", "memory.events", "oom_kill 0")
		a.send(agent.Output, "stdout", "peak "+peak+"\n")
		a.sample("after", "cpu.stat", "usage_usec 7000", "memory.peak", peak)
		a.MarkIntended()
		a.exit(3<<8, agent.CauseNone, false)
	}
	wantValues(t, a.Values(), map[string]string{"memory_peak": "60", "cpu_ms": "14", "stdout": "peak 4\n"})
	s := a.Status()
	if len(s.Endings) != 2 || !s.Endings[0].Intended || !s.Final || a.Record().Output != "peak 60\npeak 4\n" {
		t.Errorf("got %+v, and the output %q", s, a.Record().Output)
	}
}

func TestWhatAKilledAgentDidNotReadIsUnmeasured(t *testing.T) {
	for updated, limit := range map[bool]string{false: "4096", true: ""} {
		a := startAgent(Config{})
		a.sampleKills("before:0 alive:0")
		if updated {
			a.MarkLimitsUpdated()
		}
		a.Ended(EngineState{Ended: true, ExitCode: 137}, nil)
		wantValues(t, a.Values(), map[string]string{"oom_kills": "", "outcome": "", "memory_max": limit})
	}
}

func TestAStalledAgentsCountersAreUnmeasuredUntilItAnswers(t *testing.T) {
	a := startAgent(Config{})
	a.sampleKills("before:0")
	request, sampled := a.SampleRequest()
	a.MarkStalled()
	wantValues(t, a.Values(), map[string]string{"oom_kills": ""})
	a.sample("alive")
	if await.Closed(sampled, 0) {
		t.Error("a sample that was already on its way was taken for the answer")
	}
	a.send(agent.Sample, "alive", string(request.Data))
	if !await.Closed(sampled, 0) || a.Values()["oom_kills"].IsZero() {
		t.Errorf("after the answer, got %v", a.Values())
	}
}

func TestWhatCannotBeTrusted(t *testing.T) {
	for want, mishap := range map[string]func(*fakeAgent){
		"the agent ended early": func(a *fakeAgent) { a.Ended(EngineState{Ended: true}, nil) },
		"exit code 0, and the engine 1": func(a *fakeAgent) {
			a.send(agent.Exit, agent.CauseNone, "0")
			a.Ended(EngineState{Ended: true, ExitCode: 1}, nil)
		},
		"not a frame":            func(a *fakeAgent) { fmt.Fprintln(a.stdout, "hello") },
		"in the container: no":   func(a *fakeAgent) { a.send(agent.Failure, "", "no") },
		`"lots" is not a number`: func(a *fakeAgent) { a.sample("alive", "memory.max", "lots") },
		"not name=number":        func(a *fakeAgent) { a.send(agent.Output, "stdout", "cgrouplab: heap=big\n") },
	} {
		a := startAgent(Config{})
		mishap(a)
		if err := a.Err(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestARefusedContainerHasNoOtherMetrics(t *testing.T) {
	a := startAgent(Config{})
	a.sampleKills("before:0")
	a.Refused("too small")
	wantValues(t, a.Values(), map[string]string{
		"outcome": "refused", "refusal": "too small", "oom_kills": "", "stdout": "",
	})
}

func TestStale(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := startAgent(Config{})
		a.send(agent.Output, "stdout", "cgrouplab: heap=1 num_cpu=2\n")
		a.sample("before")
		a.sample("alive")
		time.Sleep(2 * time.Second)
		wantStale := func(tolerance time.Duration, want ...string) {
			t.Helper()
			for _, name := range []string{"heap", "num_cpu", "memory_usage", "cpu_ms", "outcome"} {
				if got := a.Stale(name, time.Second, tolerance); got != slices.Contains(want, name) {
					t.Errorf("%s: stale is %t", name, got)
				}
			}
		}
		wantStale(time.Minute, "heap")
		wantStale(0, "heap", "memory_usage", "cpu_ms")
		a.sample("after")
		wantStale(0, "heap", "memory_usage")
	})
}

func TestAPolledContainerThatHasEndedHasNoCounters(t *testing.T) {
	o := NewPolled(Config{}, cgroup.V1, NewTimeline())
	files := cgroup.Files{"cpuacct.usage": "5000000", "memory.limit_in_bytes": "4096", "memory.max_usage_in_bytes": "9"}
	if err := errors.Join(o.AddSample(files), o.AddLog("cgrouplab: iterations=3\n", "")); err != nil {
		t.Fatal(err)
	}
	wantValues(t, o.Values(), map[string]string{"cpu_ms": "5", "memory_peak": "9", "running": ""})
	if !o.Stale("cpu_ms", time.Hour, 0) || o.Stale("memory_max", time.Hour, 0) {
		t.Error("a counter goes stale, and a limit does not")
	}
	o.MarkNotRunning()
	wantValues(t, o.Values(), map[string]string{"cpu_ms": "", "memory_peak": "", "memory_max": "4096"})
	o.Restart()
	if err := o.AddSample(files); err != nil {
		t.Fatal(err)
	}
	wantValues(t, o.Values(), map[string]string{"cpu_ms": "", "memory_peak": "", "iterations": "3"})
}

func TestExec(t *testing.T) {
	a := startAgent(Config{})
	a.send(agent.Output, "stdout", "cgrouplab: allocated=1\n")
	done := a.StartExec()
	a.send(agent.ExecOutput, "", "hello\ncgrouplab: allocated=2 queue=3")
	a.send(agent.ExecExit, "", string(agent.Status(127<<8).Data()))
	r := a.FinishExec()
	a.send(agent.ExecOutput, "", "late")
	wantValues(t, r.Values, map[string]string{"ok": "false", "output": "hello\n"})
	wantValues(t, a.Values(), map[string]string{"allocated": "1", "reported.allocated": "2", "reported.queue": "3"})
	if !await.Closed(done, 0) || r.Values["status"] != metric.Num(127) {
		t.Errorf("got %+v", r)
	}
}

func TestHistoryStaysEvenAndBounded(t *testing.T) {
	var h history
	for i := range 5000 {
		h.add(time.Duration(i)*time.Millisecond, metric.Values{"heap": metric.Num(i)})
	}
	heap := h.series()["heap"]
	if len(heap) != 313 || h.valueAt("heap", 40*time.Millisecond) != 32 {
		t.Fatalf("kept %d points", len(heap))
	}
	for i, v := range heap {
		if v != metric.Num(16*i) {
			t.Fatalf("point %d is of sample %v", i, v)
		}
	}
}

func TestReplay(t *testing.T) {
	var frames []byte
	for _, f := range []agent.Frame{
		{Kind: agent.Info, Name: agent.InfoVersion, Data: []byte("v2")},
		{Kind: agent.File, Name: "memory.events", Data: []byte("oom_kill 0\n")},
		{Kind: agent.Sample, Name: agent.PhaseAfter},
		{Kind: agent.Exit, Name: agent.CauseNone, Data: agent.Status(0).Data()},
	} {
		frames = f.Append(frames)
	}
	r, err := Replay(Config{HasAgent: true}, append(frames, "r 1"...), EngineState{Ended: true})
	if err != nil || r.Samples != 1 || r.Cgroup != cgroup.V2 || r.Values["outcome"].String() != "completed" {
		t.Errorf("got %+v, %v", r, err)
	}
	_, rotated, _ := bytes.Cut(frames, []byte("\n"))
	if r, err := Replay(Config{HasAgent: true}, rotated, EngineState{Ended: true}); err == nil {
		t.Errorf("without the first frame, got %v", r.Values)
	}
}

func TestASpikeBetweenTwoSamplesRaisesTheHighestWorkingSet(t *testing.T) {
	// Each sample is the usage, the inactive files and the kernel's peak, in MiB.
	for name, test := range map[string]struct {
		samples [][3]int
		highest int
	}{
		"a spike":                 {[][3]int{{5, 0, 5}, {5, 0, 44}, {6, 0, 44}}, 44},
		"a spike beside cache":    {[][3]int{{25, 20, 25}, {25, 20, 64}}, 44},
		"cache that grows":        {[][3]int{{5, 0, 5}, {35, 30, 35}, {64, 59, 64}}, 5},
		"cache that is dropped":   {[][3]int{{5, 0, 5}, {64, 59, 64}, {5, 0, 64}}, 5},
		"a peak before the start": {[][3]int{{5, 0, 44}, {5, 0, 44}}, 5},
	} {
		a := startAgent(Config{})
		for i, s := range test.samples {
			phase := agent.PhaseAlive
			if i == 0 {
				phase = agent.PhaseBefore
			}
			a.sample(phase, "memory.current", fmt.Sprint(s[0]<<20), "memory.stat",
				fmt.Sprint("inactive_file ", s[1]<<20),
				"memory.peak", fmt.Sprint(s[2]<<20))
		}
		if got := a.Values()[metric.Highest(metric.WorkingSetPeak)]; got != metric.Num(test.highest<<20) {
			t.Errorf("%s: got %s", name, got)
		}
	}
}
