package diff

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"gotest.tools/v3/golden"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

func compare(t *testing.T, a, b []*result.Record) (*Diff, string) {
	t.Helper()
	var sides [2]Side
	for i, records := range [][]*result.Record{a, b} {
		for _, r := range records {
			_ = sides[i].Write(r)
		}
	}
	var out strings.Builder
	d := Compare(&sides[0], &sides[1], 0.1)
	if err := d.Write(&out, render.Text, render.Style{}); err != nil {
		t.Fatal(err)
	}
	return d, out.String()
}

func timings(values ...float64) (records []*result.Record) {
	for _, v := range values {
		records = append(records, record("a", result.Pass, noisy(v)))
	}
	return records
}

func TestNoiseIsToldFromChange(t *testing.T) {
	before := timings(1000, 1040, 980, 1010, 1030, 970)
	for _, test := range []struct {
		after  []*result.Record
		answer Answer
		want   string
	}{
		{timings(990, 1050, 1020, 960, 1005, 1060), Unchanged, "no noisy value is worse by 10%"},
		{timings(1099, 1140, 1080, 1110, 1130, 1070), Unchanged, "no noisy value is worse"}, // by 9.9%
		// Six against six that do not overlap is 1 ordering of 924.
		{timings(1200, 1240, 1180, 1210, 1230, 1170), Changed, "+20.0% (p=0.001)"},
		{timings(800, 840, 780, 810, 830, 770), Unchanged, "Lower in B"},
		{timings(700, 2000, 800, 1900, 900, 1800), Unchanged, "Within its noise"},
		{timings(0, 0, 0, 0, 9000, 9000, 9000, 9000, 9000), Undecided, "--repeat 7"},
		{timings(9000), Undecided, "1 s (0.97 to 1.04) 9 s +800.0%"},
		{timings(900, 6000, 6001, 6002, 6003, 950), Undecided, "+500.0%"},
		{timings(1050), Unchanged, "no noisy value is worse"},
		{timings(100), Unchanged, "Lower in B"},
	} {
		d, text := compare(t, before, test.after)
		wantLines(t, text, test.want)
		if d.Answer() != test.answer {
			t.Errorf("the answer is %s in\n%s", d.Answer(), text)
		}
	}
}

func TestASmallChangeOfASmallValueIsNoAlarm(t *testing.T) {
	if d, text := compare(t, timings(5, 5, 5, 5, 5, 5), timings(12, 12, 12, 12, 12, 12)); d.Answer() != Unchanged {
		t.Error(text)
	}
}

func TestTheSlowestRequestHasToRiseByMoreThanAWaitForACPU(t *testing.T) {
	slowest := func(ms float64) []*result.Record {
		return repeats(6, 6, func(r *result.Record) {
			r.Observed = metric.Values{"busy.max_ms": metric.Num(ms + float64(r.Repeat)/10)}
		})
	}
	for ms, want := range map[float64]Answer{6.5: Unchanged, 20: Changed} {
		if d, text := compare(t, slowest(3.6), slowest(ms)); d.Answer() != want {
			t.Errorf("with %v ms:\n%s", ms, text)
		}
	}
}

func TestAColumnThatIsNoCostGatesInBothDirections(t *testing.T) {
	iterations := func(n int) []*result.Record {
		return repeats(6, 6, func(r *result.Record) {
			r.Columns = []result.Column{{Heading: "Work", Expr: "iterations", Value: metric.Num(n + r.Repeat)}}
		})
	}
	for n, want := range map[int]Answer{800: Changed, 950: Unchanged, 1200: Changed} {
		if d, text := compare(t, iterations(1000), iterations(n)); d.Answer() != want {
			t.Errorf("with %d:\n%s", n, text)
		}
	}
}

func TestRecordsOfAnEarlierReleaseLackNewerMetricsWithoutHavingChanged(t *testing.T) {
	for release, want := range map[string]Answer{"": Changed, "v2": Unchanged} {
		before, after := record("a", result.Pass), record("a", result.Pass)
		after.Observed, after.Source.Cgrouplab = metric.Values{"nofile": metric.Num(1024)}, release
		if d, text := compare(t, []*result.Record{before}, []*result.Record{after}); d.Answer() != want {
			t.Errorf("with the release %q:\n%s", release, text)
		}
	}
}

func TestCasesPairAcrossAnUpgrade(t *testing.T) {
	records := matrixRecords()
	before := []*result.Record{records[0], records[1], records[4]}
	after := []*result.Record{records[2], records[3], record("new", result.Pass)}
	for _, r := range after {
		r.Host.Kernel = "6.12"
	}
	after[1].Observed["memory_max"] = metric.Unlimited
	d, text := compare(t, before, after)
	wantLines(t, text, "host, v2, docker) verdict known-bug pass", "host, v2, docker) gomaxprocs 4 2",
		"private, v2, docker) memory_max 64 MiB unlimited",
		"lab/elsewhere (v2, docker) skip -", "lab/new (v2, docker) - pass", "host.kernel 6.1 6.12",
		"go_version 1.25.8 1.26.8")
	if d.totals.Paired != 2 || len(d.differences) != 7 {
		t.Errorf("got\n%s", text)
	}
	if same, text := compare(t, records, records); same.differences != nil || same.totals.Paired != 5 {
		t.Errorf("records differ from themselves:\n%s", text)
	}
}

func TestChangesThatDiffMustShow(t *testing.T) {
	killed := func(r *result.Record) { r.Observed["outcome"] = metric.Str("oom-killed") }
	failed := func(r *result.Record) { r.Verdict = result.Fail }
	bigger := func(r *result.Record) { r.Observed["working_set_peak"] = metric.Num(157<<20 + r.Repeat) }
	unmeasured := func(r *result.Record) { delete(r.Observed, "outcome") }
	rebuilt := func(r *result.Record) { r.Containers[0].ImageDigest = "sha256:2222" }
	otherwise := func(r *result.Record) { r.Observed["gc_cycles"] = metric.Num(3) }
	twoVersions := repeats(2, 2, func(r *result.Record) { r.Source.Hash = fmt.Sprint(r.Repeat) })
	twoVersions[1].Verdict = result.Fail
	spiked := func(r *result.Record) { r.Observed["working_set_peak"] = metric.Num(1000 << 20) }
	noMemory := func(r *result.Record) { delete(r.Observed, "working_set_peak") }
	latency := func(ms float64) []*result.Record {
		return repeats(6, 6, func(r *result.Record) { r.Observed["p99_ms"] = metric.Num(ms) })
	}
	skipped := func(r *result.Record) { r.Verdict = result.Skip }
	broken := func(r *result.Record) { r.Verdict = result.Error }
	stopped := func(r *result.Record) { r.Progress = &result.Progress{N: r.Repeat, Of: 8} }
	for _, test := range []struct {
		a, b   []*result.Record
		answer Answer
		want   string
	}{
		{repeats(1, 20, killed), repeats(19, 20, killed), Changed, "oom-killed (19), completed (1) p<0.001"},
		{repeats(1, 20, killed), repeats(3, 20, killed), Unchanged, "Within its noise"},
		{repeats(1, 20, failed), repeats(20, 20, failed), Changed, "19 pass, 1 fail 20 fail"},
		{repeats(0, 6, nil), repeats(2, 6, spiked), Undecided, "up to 1000 MiB far higher in some runs"},
		{repeats(0, 6, nil), repeats(6, 6, noMemory), Undecided, "measured on one side only"},
		{latency(0.1), latency(1), Changed, "+900.0%"},
		{repeats(0, 1, nil), twoVersions, Changed, "are in B only: 1"},
		{repeats(0, 5, nil), repeats(5, 5, bigger), Changed, "+57.0%"},
		{repeats(5, 5, bigger), repeats(0, 5, nil), Unchanged, "Lower in B"},
		{repeats(0, 1, nil), repeats(1, 1, bigger), Undecided, "working_set_peak 100 MiB 157 MiB +57.0%"},
		{repeats(0, 3, nil), repeats(3, 3, bigger), Undecided, "run both sides with --repeat 6"},
		{repeats(0, 1, nil), repeats(1, 1, unmeasured), Changed, "measured on one side only"},
		{repeats(0, 1, nil), repeats(1, 1, rebuilt), Unchanged, "lab app 1111 2222"},
		{repeats(1, 4, failed), repeats(4, 4, failed), Unchanged, "(from 3 pass, 1 fail to 4 fail)"},
		{repeats(0, 1, nil), twoVersions[:1], Unchanged, "was edited between A and B"},
		{repeats(0, 1, nil), repeats(1, 1, func(r *result.Record) { r.Cautions = []string{"x"} }), Unchanged,
			"B has a new caution"},
		{repeats(0, 1, nil), repeats(1, 1, otherwise), Unchanged, "Not compared: gc_cycles."},
		{repeats(2, 2, skipped), repeats(2, 2, skipped), Undecided, "nothing was compared"},
		{repeats(2, 2, broken), repeats(2, 2, broken), Undecided, "end in error on both sides"},
		{repeats(0, 8, nil), repeats(4, 4, stopped), Undecided, "B: The results are incomplete"},
	} {
		d, text := compare(t, test.a, test.b)
		wantLines(t, text, test.want)
		if d.Answer() != test.answer {
			t.Errorf("the answer is %s in\n%s", d.Answer(), text)
		}
	}
}

func TestFisher(t *testing.T) {
	// The first is Fisher's tea-tasting table, 34 of 70 splits. The second is 2 splits of 924.
	for counts, want := range map[[4]int]float64{{3, 4, 1, 4}: 34.0 / 70, {6, 6, 0, 6}: 2.0 / 924, {0, 5, 0, 9}: 1} {
		if got := fisher(counts[0], counts[1], counts[2], counts[3]); math.Abs(got-want) > 1e-9 {
			t.Errorf("%v: got %v, want %v", counts, got, want)
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		n1, n2 := 1+random.IntN(60), 1+random.IntN(60)
		k1, k2 := random.IntN(n1+1), random.IntN(n2+1)
		p := fisher(k1, n1, k2, n2)
		if p <= 0 || p > 1 || math.Abs(p-fisher(k2, n2, k1, n1))+math.Abs(p-fisher(n1-k1, n1, n2-k2, n2)) > 1e-9 {
			t.Fatalf("%d of %d against %d of %d: p is %v, or changes with the order", k1, n1, k2, n2, p)
		}
	}
}

func TestADiffsChartShowsWhatChanged(t *testing.T) {
	var before, after []*result.Record
	for i := range 6 {
		before = append(before, record("a", result.Pass, noisy(float64(100+i)), memory(10), outcome("completed")))
		after = append(after, record("a", result.Fail, noisy(float64(200+i)), memory(10), outcome("killed")))
	}
	draw := func(a, b []*result.Record) string {
		d, _ := compare(t, a, b)
		return svgTexts(t, string(d.chart().SVG()))
	}
	got := draw(before, after)
	wantLines(t, got, "pass fail", "completed killed", "102 ms before 202 ms after")
	wantNone(t, got, "Peak")
	wantLines(t, draw(before, before), "No verdict or exact value has changed", "10 MiB before 10 MiB after")
}

func TestADiffsChartSaysWhatWasNotComparedAndWhatStillFails(t *testing.T) {
	d, _ := compare(t, []*result.Record{record("a", result.Fail, memory(10))},
		[]*result.Record{record("a", result.Fail, memory(50))})
	wantLines(t, svgTexts(t, string(d.chart().SVG())), "It could not be decided",
		"fail on both sides: 1.", "+400.0% 10 MiB before 50 MiB after")
}

func TestDiffMatchesItsGoldenFiles(t *testing.T) {
	after := frozenRecords(t)[1:]
	for _, r := range after {
		r.Host.Kernel = "7.0"
		if r.Lab == "throttle" {
			r.Verdict, r.Observed["memory_max"] = result.Fail, metric.Num(1<<30)
		}
	}
	d, _ := compare(t, frozenRecords(t), after)
	for _, format := range []render.Format{render.Text, render.Markdown, render.JSON} {
		var out strings.Builder
		if err := d.Write(&out, format, render.Style{}); err != nil {
			t.Fatal(err)
		}
		golden.Assert(t, out.String(), "diff-"+string(format)+".golden")
	}
}

func TestABusyHostStillShowsMemory(t *testing.T) {
	busy := func(name string, value int) []*result.Record {
		return repeats(6, 6, func(r *result.Record) {
			r.Verdict, r.Busy, r.Observed[name] = result.Error, true, metric.Num(value+r.Repeat)
		})
	}
	for name, want := range map[string]Answer{"working_set_peak": Changed, "cpu_ms": Undecided} {
		if d, text := compare(t, busy(name, 100<<20), busy(name, 125<<20)); d.Answer() != want {
			t.Errorf("more %s gives %s\n%s", name, d.Answer(), text)
		}
		if d, text := compare(t, busy(name, 100<<20), busy(name, 100<<20)); d.Answer() != Undecided {
			t.Errorf("the same %s gives %s\n%s", name, d.Answer(), text)
		}
	}
}

func TestABusyHostStillShowsOOMKills(t *testing.T) {
	kills := func(n int) []*result.Record {
		return repeats(6, 6, func(r *result.Record) {
			r.Verdict, r.Busy, r.Observed["oom_kills"] = result.Error, true, metric.Num(n)
		})
	}
	if d, text := compare(t, kills(0), kills(1)); d.Answer() != Changed {
		t.Errorf("the answer is %s\n%s", d.Answer(), text)
	}
}

func TestALoadThatLostItsLatenciesIsMissingEvidence(t *testing.T) {
	load := func(samples map[string][]metric.Value) []*result.Record {
		return repeats(6, 6, func(r *result.Record) { r.Timeline = []result.Event{{Step: 1, Samples: samples}} })
	}
	measured := map[string][]metric.Value{"p50_ms": {metric.Num(2)}, "max_ms": {metric.Num(5)}}
	if d, text := compare(t, load(measured), load(nil)); d.Answer() != Undecided {
		t.Errorf("the answer is %s\n%s", d.Answer(), text)
	}
}

func TestABusyHostIsMissingEvidence(t *testing.T) {
	run := func(verdict result.Verdict, isBusy bool, ending string) *result.Record {
		r := record("a", verdict, outcome(ending))
		r.Busy = isBusy
		return r
	}
	pass, busy := run(result.Pass, false, "completed"), run(result.Error, true, "completed")
	broken, failed := run(result.Error, false, "completed"), run(result.Fail, false, "completed")
	for name, test := range map[string]struct {
		a, b []*result.Record
		want Answer
	}{
		"busy in B":                  {[]*result.Record{pass}, []*result.Record{busy}, Undecided},
		"busy in A":                  {[]*result.Record{busy}, []*result.Record{pass}, Undecided},
		"busy in one repeat":         {[]*result.Record{pass, pass}, []*result.Record{pass, busy}, Undecided},
		"another error":              {[]*result.Record{pass}, []*result.Record{broken}, Changed},
		"another error as well":      {[]*result.Record{pass, pass}, []*result.Record{busy, broken}, Changed},
		"a failure after a busy run": {[]*result.Record{busy}, []*result.Record{failed}, Changed},
		"an exact value as well": {
			[]*result.Record{pass}, []*result.Record{run(result.Error, true, "oom-killed")}, Changed,
		},
	} {
		if d, text := compare(t, test.a, test.b); d.Answer() != test.want {
			t.Errorf("%s: the answer is %s, want %s\n%s", name, d.Answer(), test.want, text)
		}
	}
}
