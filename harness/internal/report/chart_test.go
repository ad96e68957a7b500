package report

import (
	"fmt"
	"image/color"
	"image/png"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/chart"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

func chartTexts(t *testing.T, records ...*result.Record) string {
	t.Helper()
	return svgTexts(t, renderReport(t, render.SVG, records))
}

func TestALabWithoutAChartGetsOneFromItsTable(t *testing.T) {
	code := func(n int) result.Column { return exact("exit_code", metric.Num(n)) }
	bars := []*result.Record{
		record("a", result.Pass, code(0), memory(10)), record("a", result.Pass, code(0), memory(30)),
		record("b", result.Pass, code(137), memory(60)),
	}
	wantLines(t, chartTexts(t, bars...), "Peak 0 16 MiB 32 MiB 48 MiB a 10 MiB "+
		"(10 to 30) b 60 MiB", "a whisker reaches")
	wantLines(t, chartTexts(t, record("a", result.Pass, code(0)), record("b", result.Pass, code(137))),
		"exit_code 0 a 137 b", "Shaded values differ")

	var line []*result.Record
	for i, size := range []string{"64m", "128m", "256m"} {
		r := record("a", result.Pass, noisy(float64(300-100*i)))
		r.Params, r.Source.Order = map[string]string{"limits.memory": size}, i
		line = append(line, r)
	}
	line[0].Verdict = result.Fail
	wantLines(t, chartTexts(t, line...), "memory 0 64 MiB 128 MiB 192 MiB 256 MiB", "300 ms", "fail", "Time")
}

func TestAChartSaysSoIfARunThatItDoesNotDrawFailed(t *testing.T) {
	records := []*result.Record{record("a", result.Pass, memory(1)), record("b", result.Fail, memory(2))}
	for _, r := range records {
		r.Source.Chart = &result.Chart{Type: result.BarChart, Values: []string{"Peak"}, Cases: []string{"a"}}
	}
	wantLines(t, chartTexts(t, records...), "lab Of 2 runs, 1 passed and 1 failed.")
}

func TestALargeChartKeepsItsFailures(t *testing.T) {
	var records []*result.Record
	for i := range 200 {
		records = append(records, record(fmt.Sprint("case-", i), result.Pass, memory(float64(i))))
		records[i].Source.Order = i
	}
	records[150].Verdict = result.Error
	wantLines(t, chartTexts(t, records...), "case-28 28 MiB case-150 error 150 MiB", "The chart shows 30 of 200 rows")
}

func TestEveryShippedLabGetsItsChart(t *testing.T) {
	for _, l := range shippedResults(t) {
		spec := defaultChart(l.SortedRows())
		if l.Source.Chart != nil {
			spec = *l.Source.Chart
		}
		if newHeadline(l.SortedRows(), spec).chart.Parts == nil {
			t.Errorf("the records of %s do not hold what its chart needs", l.Name)
		}
	}
}

func TestThreadsAreStoppedBetweenTheirSpans(t *testing.T) {
	spans := []result.ThreadSpan{{FromMS: 0.2, ToMS: 50}, {FromMS: 100, ToMS: 150}, {FromMS: 200, ToMS: 200}}
	want := []chart.Span{
		{From: 0.2, To: 50, Text: "running", Color: chart.Blue},
		{From: 50, To: 100, Text: "stopped", Color: chart.Orange},
		{From: 100, To: 150, Text: "running", Color: chart.Blue},
		{From: 150, To: 200, Text: "stopped", Color: chart.Orange},
	}
	if got := threadLanes(spans, timeAxis()).Lanes[0].Spans; !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestTheTimelineAndTheChartAreOfOneRepeat(t *testing.T) {
	var records []*result.Record
	for i, pod := range []string{"zulu", "alpha"} {
		r := record("a", result.Pass)
		r.Repeat, r.Settings = i+1, []result.Setting{{Name: "timer"}}
		r.Timeline = []result.Event{{Text: pod + " started", Subject: pod, State: "Ready"}}
		times := []metric.Value{metric.Num(0), metric.Num(1000)}
		r.Containers = []result.Container{
			{Name: "node-1", Node: true, Samples: map[string][]metric.Value{"at_ms": times, "memory_available": times}},
		}
		records = append(records, r)
	}
	page := renderReport(t, render.HTML, records)
	wantLines(t, page, "zulu started", ">zulu: Ready</text>")
	wantNone(t, page, "alpha")
}

func TestNoValueOrNameBreaksAChart(t *testing.T) {
	random := rand.New(rand.NewPCG(16, 2))
	values := []metric.Value{
		{}, metric.Unlimited, metric.Num(0), metric.Num(-997), metric.Num(1e-300), metric.Num(math.MaxFloat64),
		metric.Num(-math.MaxFloat64), metric.Num(0.5), metric.Str("text"), metric.Bool(true), metric.Strs(nil),
	}
	names := []string{"", "a", "<script>&", "\x00\x1b\uffff", "日本語", strings.Repeat("long ", 500),
		strings.Repeat("x", 999)}
	value, name := func() metric.Value { return values[random.IntN(len(values))] },
		func() string { return names[random.IntN(len(names))] }
	for i := range 100 {
		heading := name()
		spec := &result.Chart{
			Type: result.ChartTypes[i%len(result.ChartTypes)], Values: []string{heading, "heap"}, Limit: heading,
			Labels: []string{heading}, Axis: "n",
		}
		var records []*result.Record
		for j := range 1 + random.IntN(4) {
			r := record(name(), result.Verdicts[random.IntN(len(result.Verdicts))],
				result.Column{Heading: heading, Expr: "x", Unit: metric.Units[i%len(metric.Units)], Value: value()})
			r.Params, r.Source.Chart, r.Source.Title = map[string]string{"n": fmt.Sprint(j)}, spec, heading
			r.Containers = []result.Container{{
				Name: name(), Threads: []result.ThreadSpan{{Thread: j, ToMS: min(value().Float(), math.MaxFloat64)}},
				Samples: map[string][]metric.Value{"at_ms": {value(), value()}, "heap": {value(), value(), value()}},
			}}
			records = append(records, r)
		}
		svg := renderReport(t, render.SVG, records)
		svgTexts(t, svg)
		if bad := regexp.MustCompile(`="[^"]*(NaN|Inf)[^"]*"`).FindString(svg); bad != "" {
			t.Errorf("the chart has the position %s", bad)
		}
	}
}

func TestAPNGIsAnImageOfTheChart(t *testing.T) {
	records := []*result.Record{record("a", result.Pass, memory(10))}
	file := renderReport(t, render.PNG, records)
	picture, err := png.Decode(strings.NewReader(file))
	if err != nil || file != renderReport(t, render.PNG, records) {
		t.Fatalf("the image is not valid, or not the same each time: %v", err)
	}
	blue := 0
	for y := range picture.Bounds().Dy() {
		if color.RGBAModel.Convert(picture.At(picture.Bounds().Dx()/2, y)) == (color.RGBA{0x00, 0x72, 0xB2, 0xFF}) {
			blue++
		}
	}
	if blue < 30 {
		t.Errorf("the bar is %d pixels high in the middle of the image", blue)
	}
}

// along returns a run of one case for each value of the axis limits.memory.
func along(spec *result.Chart, columns map[string][]result.Column) (records []*result.Record) {
	times := []metric.Value{metric.Num(0), metric.Num(100)}
	for size, columns := range columns {
		r := record("a", result.Pass, columns...)
		r.Params, r.Source.Chart = map[string]string{"limits.memory": size}, spec
		r.Containers = []result.Container{{Samples: map[string][]metric.Value{"at_ms": times, "memory_usage": times}}}
		records = append(records, r)
	}
	return records
}

func TestAChartNeverFoldsRowsThatDifferInWhatItDoesNotDraw(t *testing.T) {
	bars := &result.Chart{Type: result.BarChart, Values: []string{"Peak"}}
	columns := map[string][]result.Column{"32m": {memory(9), outcome("killed")}, "64m": {memory(9), outcome("ok")}}
	wantLines(t, chartTexts(t, along(bars, columns)...), "memory 32m 9 MiB memory 64m 9 MiB")
	wantLines(t, chartTexts(t, along(&result.Chart{Type: result.TimeChart},
		map[string][]result.Column{"32m": nil, "64m": nil})...), "memory 32m", "memory 64m")

	docker, podman := on("docker", "v2", "a", columns["32m"]...), on("podman", "v2", "a", columns["64m"]...)
	docker.Source.Chart = bars
	wantLines(t, chartTexts(t, docker, podman), "Docker 9 MiB podman 9 MiB")
}

func TestAChartSaysWhatItCouldNotDraw(t *testing.T) {
	columns := map[string][]result.Column{
		"32m": {exact("max", metric.Num(1))}, "64m": {exact("max", metric.Num(2))},
		"96m": {exact("max", metric.Unlimited)},
	}
	wantLines(t, chartTexts(t, along(nil, columns)...), "Not drawn: memory 96m (unlimited).")
	wantLines(t, chartTexts(t, along(&result.Chart{Type: result.ThreadChart}, columns)...),
		"no values for a chart of type threads")
}
