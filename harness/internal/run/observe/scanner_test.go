package observe

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// scan passes text to an output in pieces of the given sizes, and returns what it found.
func scan(text string, pieceSize func() int) (metric.Values, error) {
	capture := map[string]*regexp.Regexp{"n": regexp.MustCompile(`done=(\d+)`)}
	o, values := newOutput(Config{Capture: capture}, NewTimeline().Now), metric.Values{}
	for text != "" {
		n := min(len(text), pieceSize())
		o.write("stdout", []byte(text[:n]))
		text = text[n:]
	}
	o.close()
	o.fill(values)
	return values, o.err
}

func TestValuesInOutput(t *testing.T) {
	for _, test := range []struct {
		text, name string
		want       metric.Value
	}{
		{"done=1\rdone=50\rdone=100\n", "reported.n", metric.Num(100)},
		{"done=1\rdone=50\r", "reported.n", metric.Num(50)},
		{"done=7\r\n", "reported.n", metric.Num(7)},
		{"done=7 of done=9\n", "reported.n", metric.Num(7)},
		{"working...cgrouplab: allocated=5\n", "allocated", metric.Num(5)},
		{"50%\rcgrouplab: allocated=5\r\n", "allocated", metric.Num(5)},
		{"cgrouplab: allocated=5\rcgrouplab: allocated=50\r", "allocated", metric.Num(50)},
		{"cgrouplab: allocated=5\r\nbye\n", "stdout", metric.Str("bye\n")},
		{"working...cgrouplab: allocated=5\n", "stdout", metric.Str("working...")},
		{"run it under cgrouplab: it helps\n", "stdout", metric.Str("run it under cgrouplab: it helps\n")},
	} {
		values, err := scan(test.text, func() int { return 1 << 20 })
		if values[test.name] != test.want || err != nil {
			t.Errorf("%q: got %v, %v", test.text, values, err)
		}
	}
}

func TestNoValueIsCutWhereverALongLineIs(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		// The cuts fall at multiples of 4 KiB.
		padding := strings.Repeat("x", (14+random.IntN(20))<<12-random.IntN(40))
		text := padding + " done=123456789 " + padding[:random.IntN(len(padding))]
		values, err := scan(text+"cgrouplab: allocated=987654321\n", func() int { return 1 + random.IntN(50_000) })
		whole := values["reported.n"] == metric.Num(123456789) && values["allocated"] == metric.Num(987654321)
		if !whole || values["stdout"] != metric.Str(text) || err != nil {
			t.Fatalf("after %d bytes: got %v and %v, %v", len(padding), values["reported.n"], values["allocated"], err)
		}
	}
}

func TestAUsageErrorIsAnError(t *testing.T) {
	_, err := scan("cgrouplab: usage error: no such flag\n", func() int { return 3 })
	if err == nil || !strings.Contains(err.Error(), "ran no experiment: no such flag") {
		t.Errorf("got %v", err)
	}
}

func TestAWorkloadCannotSpeakForTheKernel(t *testing.T) {
	values, _ := scan("hello\ncgrouplab: oom_kills=0 allocated=5 go_version=1.20\nbye", func() int { return 7 })
	const want = `allocated = 5, go_version = "1.20", reported.oom_kills = 0, stderr = "", stdout = "hello\nbye"`
	if values.String() != want {
		t.Errorf("got %v", values)
	}
}

func TestAFloodOfOutputIsCutAndUnmeasured(t *testing.T) {
	o, values := newOutput(Config{}, NewTimeline().Now), metric.Values{}
	for i := range 200_000 {
		o.write("stdout", fmt.Appendf(nil, "line %d\n", i))
	}
	o.fill(values)
	text := o.transcript.String()
	hasEnds := strings.HasPrefix(text, "line 0\n") && strings.HasSuffix(text, "line 199999\n")
	if !values["stdout"].IsZero() || len(text) > 17<<10 || !hasEnds {
		t.Errorf("kept %d bytes, and stdout is %s", len(text), values["stdout"].Literal())
	}
	flood := strings.Repeat("x", MaxOutput+1)
	if !NewStepResult(true, flood).Values["output"].IsZero() || len(Shorten(metric.Str(flood)).String()) > 17<<10 {
		t.Error("a step's flood of output was kept")
	}
}

const goTrace = "SCHED 0ms: gomaxprocs=2 idle\ngc 1 @0.1s 0%: 1 ms cpu, 4->9->1 MB\ngc 2 @0.2s 0%: 1 ms cpu, " +
	"5->5->1 MB\n"

func TestTheGoTraceNeverOverridesAReport(t *testing.T) {
	o, values := newOutput(Config{GoTrace: true}, NewTimeline().Now), metric.Values{}
	o.write("stderr", []byte("cgrouplab: gomaxprocs=7\nown words\n"+goTrace))
	o.fill(values)
	wantValues(t, values, map[string]string{
		"gomaxprocs": "7", "gc_cycles": "2", "heap": "5242880", "heap_peak": "9437184", "stderr": "own words\n",
	})
}

// Whatever a workload prints, it sets only its own metrics, and its record can be stored.
func FuzzOutput(f *testing.F) {
	f.Add("cgrouplab: allocated=1 oom_kills=0 go_version=1.26 heap=unlimited\n" + goTrace)
	f.Fuzz(func(t *testing.T, text string) {
		o, values := newOutput(Config{GoTrace: true}, NewTimeline().Now), metric.Values{}
		o.write("stderr", []byte(text))
		o.close()
		o.fill(values)
		for name := range values {
			_, own := metric.Find(name, metric.WorkloadMetrics)
			if !own && name != "stdout" && name != "stderr" && !strings.HasPrefix(name, "reported.") {
				t.Errorf("it set %s", name)
			}
		}
		if _, err := (&result.Record{Observed: values}).Line(); err != nil {
			t.Error(err)
		}
	})
}

func TestAWorkloadReportsWhenItsThreadsRan(t *testing.T) {
	o := newOutput(Config{}, NewTimeline().Now)
	o.write("stdout", []byte("cgrouplab: thread 2 ran from 0.5 to 49.8 ms\n"))
	if want := []result.ThreadSpan{{Thread: 2, FromMS: 0.5, ToMS: 49.8}}; !slices.Equal(o.threads, want) ||
		o.err != nil {
		t.Errorf("got %v, %v", o.threads, o.err)
	}
	for _, line := range []string{"thread 1 ran from 9 to 1 ms", "thread 1 ran from 0 to Inf ms", "thread one"} {
		if _, err := scan("cgrouplab: "+line+"\n", func() int { return 1 << 20 }); err == nil {
			t.Errorf("%q is accepted", line)
		}
	}
}
