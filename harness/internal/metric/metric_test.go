package metric

import (
	"encoding/json"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestValuesReadBackFromJSON(t *testing.T) {
	for want, v := range map[string]Value{
		`null`: {}, `0`: Num(0), `-1.5`: Num(-1.5), `"unlimited"`: Unlimited, `true`: Bool(true), `false`: Bool(false),
		`""`: Str(""), `"a\nb"`: Str("a\nb"), `[]`: Strs(nil), `["a","b"]`: Strs([]string{"a", "b"}),
	} {
		data, err := json.Marshal(v)
		var again Value
		if err := errors.Join(err, json.Unmarshal(data, &again)); string(data) != want || again != v || err != nil {
			t.Errorf("%s: wrote %s, and read %s, %v", want, data, again.Literal(), err)
		}
	}
	if err := json.Unmarshal([]byte(`{}`), new(Value)); err == nil {
		t.Error("an object was read as a value")
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		v := Num(random.NormFloat64() * math.Pow(10, float64(random.IntN(30)-10)))
		if again, ok := ParseNumber(v.String()); !ok || again != v {
			t.Fatalf("%v reads back as %v", v, again)
		}
	}
}

func TestValuesAsText(t *testing.T) {
	values := Values{
		"a": {},
		"b": Str("x"),
		"c": Millis(1500 * time.Microsecond),
		"d": Strs([]string{"p", "q"}),
		"e": Round(0.1 + 0.2),
	}
	if got := values.String(); got != `a = not measured, b = "x", c = 1.5, d = [p, q], e = 0.3` {
		t.Errorf("got %s", got)
	}
	for _, text := range []string{"NaN", "Inf", "max", ""} {
		if v, ok := ParseNumber(text); ok {
			t.Errorf("%q was read as %v", text, v)
		}
	}
}

func TestDescribe(t *testing.T) {
	for name, want := range map[string]string{
		"cpu_ms": "cpu_ms", "busy.web.cpu_ms": "cpu_ms", `late.pod("a-b", "c").memory_peak`: "memory_peak",
		"reported.cpu_ms": "", "web.reported.cpu_ms": "", "1 + web.cpu_ms": "", FileMetric([]string{"a.pids"}): "",
	} {
		if m, known := Describe(name); m.Name != want || known != (want != "") || m.Accumulates() != known {
			t.Errorf("%s: got %+v", name, m)
		}
	}
	if name := FileMetric([]string{"memory.stat", "anon"}); name != `file("memory.stat", "anon")` ||
		!IsFileMetric(name) {
		t.Errorf("got %s", name)
	}
}

func TestNoTwoMetricsOfAContainerShareAName(t *testing.T) {
	all := slices.Concat(ContainerMetrics, CgroupMetrics, WorkloadMetrics, StepMetrics, StatusMetrics, LoadMetrics,
		PodMetrics)
	for _, m := range all {
		if first, _ := Find(m.Name, all); first.Heading != m.Heading || m.Heading == "" || m.Kind == Absent {
			t.Errorf("%s is listed twice, or lacks a heading or a kind", m.Name)
		}
	}
}

func TestALiteralSaysWhenItsTextIsCut(t *testing.T) {
	text := strings.Repeat("é", 200)
	for input, want := range map[string]string{text: `"` + text + `"`, text + "x": `"` + text + `" and more`} {
		if got := Str(input).Literal(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
