package report

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

func compare(t *testing.T, a, b []*result.Record) (*Diff, string) {
	t.Helper()
	var sides [2]Side
	for i, records := range [][]*result.Record{a, b} {
		for _, r := range records {
			_ = sides[i].Add(r)
		}
	}
	var out strings.Builder
	d := Compare(&sides[0], &sides[1])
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
	before := timings(100, 104, 98, 101, 103, 97)
	for _, test := range []struct {
		after   []*result.Record
		changed bool
		want    string
	}{
		{timings(99, 105, 102, 96, 100.5, 106), false, "within their noise: 1"},
		// Six against six that do not overlap is 2 orderings of 924.
		{timings(110, 114, 108, 111, 113, 107), true, "+9.95% (p=0.002 n=6)"},
		{timings(900), false, "too few repeats"},
	} {
		d, text := compare(t, before, test.after)
		wantLines(t, text, test.want)
		if d.Changed() != test.changed {
			t.Errorf("changed is %v in\n%s", d.Changed(), text)
		}
	}
}

func TestRecordsOfAnEarlierReleaseLackNewerMetricsWithoutHavingChanged(t *testing.T) {
	for name, changed := range map[string]bool{"nofile": false, "web.io_read_bps_max": false, "pids_max": true} {
		before, after := record("a", result.Pass), record("a", result.Pass)
		before.Observed, after.Observed = metric.Values{}, metric.Values{name: metric.Num(1024)}
		if d, text := compare(t, []*result.Record{before}, []*result.Record{after}); d.Changed() != changed {
			t.Errorf("with %s:\n%s", name, text)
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
	if d.Paired != 2 || len(d.Differences) != 7 {
		t.Errorf("got\n%s", text)
	}
	if same, text := compare(t, records, records); same.Differences != nil || same.Paired != 5 {
		t.Errorf("records differ from themselves:\n%s", text)
	}
}

// repeats returns n records of one case, the first k of which are changed by edit.
func repeats(k, n int, edit func(*result.Record)) []*result.Record {
	var records []*result.Record
	for i := range n {
		r := record("a", result.Pass)
		r.Repeat, r.Containers = i+1, []result.Container{{Name: "app", ImageDigest: "sha256:1111"}}
		r.Observed = metric.Values{"outcome": metric.Str("completed"), "working_set_peak": metric.Num(100<<20 + i)}
		if i < k {
			edit(r)
		}
		records = append(records, r)
	}
	return records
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
	for _, test := range []struct {
		a, b               []*result.Record
		changed, resources bool
		want               string
	}{
		{repeats(1, 20, killed), repeats(19, 20, killed), true, false, "oom-killed (19), completed (1) p<0.001"},
		{repeats(1, 20, killed), repeats(3, 20, killed), false, false, "within their noise: 2"}, // and the peak
		{repeats(1, 20, failed), repeats(20, 20, failed), true, false, "19 pass, 1 fail 20 fail"},
		{repeats(0, 1, nil), twoVersions, true, false, "are in B only: 1"},
		{repeats(0, 5, nil), repeats(5, 5, bigger), false, true, "+57.00%"},
		{repeats(0, 2, nil), repeats(2, 2, bigger), false, false, "too few repeats to compare: 1 (working_set_peak)"},
		{repeats(0, 1, nil), repeats(1, 1, unmeasured), true, false, "measured on one side only"},
		{repeats(0, 1, nil), repeats(1, 1, rebuilt), false, false, "lab app 1111 2222"},
		{repeats(1, 4, failed), repeats(4, 4, failed), false, false, "(from 3 pass, 1 fail to 4 fail)"},
		{repeats(0, 1, nil), twoVersions[:1], false, false, "was edited between A and B"},
		{repeats(0, 1, nil), repeats(1, 1, func(r *result.Record) { r.Cautions = []string{"x"} }), false, false,
			"B has a new caution"},
		{repeats(0, 1, nil), repeats(1, 1, otherwise), false, false, "Not compared: gc_cycles."},
	} {
		d, text := compare(t, test.a, test.b)
		wantLines(t, text, test.want)
		if d.Changed() != test.changed || d.ResourcesChanged() != test.resources {
			t.Errorf("changed is %t, and for resources %t, in\n%s", d.Changed(), d.ResourcesChanged(), text)
		}
	}
}

func TestRunsOfTwoImagesAreNotRepeats(t *testing.T) {
	records := repeats(2, 5, func(r *result.Record) { r.Containers[0].ImageDigest = "sha256:2222" })
	wantLines(t, renderReport(t, render.Text, records), "a 1111 pass, 3 of 3", "a 2222 pass, 2 of 2")
}

func TestEveryFormatShowsACaution(t *testing.T) {
	records := repeats(1, 30, func(r *result.Record) { r.Cautions = []string{"app ended early"} })
	for i, r := range records[1:] {
		r.Verdict, r.Reason = result.Fail, fmt.Sprint("reason ", i)
	}
	for _, format := range Formats {
		wantLines(t, renderReport(t, format, records), "app ended early")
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
