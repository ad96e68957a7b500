package run

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent"
	"github.com/cgrouplab/cgrouplab/harness/internal/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// replay feeds a watch readings such as "alive:1", a phase and the kernel's count
// of kills, and then an end.
func replay(readings string, end *exit, state engine.State) *watch {
	w := newWatch(&lab.Container{}, NewClock())
	w.begin(nil, "")
	stdout, _ := w.sinks()
	send := func(kind agent.Kind, name, data string) {
		_, _ = stdout.Write(agent.Frame{Kind: kind, Name: name, Data: []byte(data)}.Append(nil))
	}
	send(agent.Fact, agent.FactVersion, "v2")
	send(agent.File, "memory.max", "4096\n")
	for reading := range strings.FieldsSeq(readings) {
		phase, kills, counted := strings.Cut(reading, ":")
		if counted {
			send(agent.File, "memory.events", "oom_kill "+kills+"\n")
		}
		send(agent.Reading, phase, "")
	}
	if end != nil {
		send(agent.Exit, end.cause, string(end.status.Data()))
	}
	state.Ended = true
	w.end(state, nil)
	return w
}

func TestOutcome(t *testing.T) {
	const sigkill, code137 = agent.Status(9), agent.Status(137 << 8)
	for _, test := range []struct {
		name, readings string
		status         agent.Status
		cause, want    string
	}{
		{"killed by the kernel", "before:0 alive:0 after:1", sigkill, agent.CauseNone, metric.OutcomeOOMKilled},
		{"slow to die", "before:0 alive:0 alive:1 dying:1 dying:1 after:1", sigkill, agent.CauseNone, metric.OutcomeOOMKilled},
		{"its own 137", "before:0 after:0", code137, agent.CauseNone, metric.OutcomeFailed},
		{"a shell passing on its child's 137", "before:0 after:1", code137, agent.CauseNone, metric.OutcomeChildOOMKilled},
		{"a child killed, and later SIGKILL from elsewhere", "before:0 alive:1 alive:1 after:1", sigkill, agent.CauseNone, metric.OutcomeChildOOMKilled},
		{"a kill from before the workload", "before:1 after:1", sigkill, agent.CauseNone, metric.OutcomeKilled},
		{"stopped by force", "before:0 after:0", sigkill, agent.CauseForced, metric.OutcomeKilled},
		{"out of time", "before:0 after:0", sigkill, agent.CauseTimeout, metric.OutcomeTimedOut},
		{"SIGKILL on a kernel that keeps no count", "before after", sigkill, agent.CauseNone, ""},
	} {
		for _, flag := range []bool{false, true} {
			w := replay(test.readings, &exit{test.status, test.cause}, engine.State{ExitCode: 137, OOMKilled: flag})
			if got := w.values()["outcome"].String(); got != test.want || w.failure() != nil {
				t.Errorf("%s, with the engine's flag %v: got %q, %v; want %q", test.name, flag, got, w.failure(), test.want)
			}
		}
	}
}

func TestWhatAKilledAgentDidNotReadIsUnmeasured(t *testing.T) {
	values := replay("before:0 alive:0", nil, engine.State{ExitCode: 137}).values()
	if !values["oom_kills"].IsZero() || !values["outcome"].IsZero() || values["memory_max"] != metric.Num(4096) {
		t.Errorf("got %v", values)
	}
	if err := replay("before:0", nil, engine.State{ExitCode: 0}).failure(); err == nil {
		t.Error("an agent that ended without a word was trusted")
	}
}

func TestAWorkloadCannotSpeakForTheKernel(t *testing.T) {
	o, values := newOutput(&lab.Container{}, NewClock().Now), metric.Values{}
	o.write("stdout", []byte("hello\ncgrouplab: oom_kills=0 alloc"))
	o.write("stdout", []byte("ated=5 go_version=1.20\nbye"))
	o.close()
	o.fill(values)
	const want = `allocated = 5, go_version = "1.20", reported.oom_kills = 0, stderr = "", stdout = "hello\nbye"`
	if values.String() != want {
		t.Errorf("got %v", values)
	}
}

func TestAFloodOfOutputIsCutAndUnmeasured(t *testing.T) {
	o, values := newOutput(&lab.Container{}, NewClock().Now), metric.Values{}
	for i := range 200_000 {
		o.write("stdout", fmt.Appendf(nil, "line %d\n", i))
	}
	o.fill(values)
	text := o.transcript.String()
	if !values["stdout"].IsZero() || len(text) > 17<<10 || !strings.HasPrefix(text, "line 0\n") || !strings.HasSuffix(text, "line 199999\n") {
		t.Errorf("kept %d bytes, and stdout is %s", len(text), values["stdout"].Literal())
	}
}

func TestSamplesStayEvenAndBounded(t *testing.T) {
	var s samples
	for i := range 5000 {
		s.add(time.Duration(i)*time.Millisecond, metric.Values{"heap": metric.Num(i)})
	}
	heap := s.series()["heap"]
	if len(heap) != 313 {
		t.Fatalf("kept %d samples", len(heap))
	}
	for i, v := range heap {
		if v != metric.Num(16*i) {
			t.Fatalf("sample %d is of reading %v", i, v)
		}
	}
}

// Whatever a workload prints, it speaks only of itself, and its record can be stored.
func FuzzOutput(f *testing.F) {
	f.Add("cgrouplab: allocated=1 oom_kills=0 go_version=1.26 heap=unlimited\nSCHED 0ms: gomaxprocs=2 \ngc 1 @0.1s 0%: 1 ms cpu, 4->4->1 MB\n")
	f.Fuzz(func(t *testing.T, text string) {
		o, values := newOutput(&lab.Container{GoTrace: new(true)}, NewClock().Now), metric.Values{}
		o.write("stderr", []byte(text))
		o.close()
		o.fill(values)
		for name := range values {
			if _, own := metric.Find(name, metric.WorkloadMetrics); !own && name != "stdout" && name != "stderr" && !strings.HasPrefix(name, "reported.") {
				t.Errorf("it set %s", name)
			}
		}
		if _, err := (&result.Record{Observed: values}).Line(); err != nil {
			t.Error(err)
		}
	})
}

func TestAReportWithoutItsStartIsNotTrusted(t *testing.T) {
	frames := agent.Frame{Kind: agent.Reading, Name: agent.PhaseAfter}.Append(nil)
	frames = agent.Frame{Kind: agent.Exit, Name: agent.CauseNone, Data: agent.Status(0).Data()}.Append(frames)
	if r, err := Replay(&lab.Container{}, frames, engine.State{Ended: true}); err == nil {
		t.Errorf("got %v", r.Values)
	}
}
