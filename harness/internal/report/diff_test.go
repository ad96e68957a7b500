package report

import (
	"strings"
	"testing"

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
	if err := d.Write(&out, Text, Style{}); err != nil {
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
		if wantLines(t, text, test.want); d.Changed() != test.changed {
			t.Errorf("changed is %v in\n%s", d.Changed(), text)
		}
	}
}

func TestCasesPairAcrossAnUpgrade(t *testing.T) {
	records := matrixRecords()
	before, after := []*result.Record{records[0], records[1], records[4]}, []*result.Record{records[2], records[3], record("new", result.Pass)}
	for _, r := range after {
		r.Host.Kernel = "6.12"
	}
	after[1].Observed["memory_max"] = result.Unlimited
	d, text := compare(t, before, after)
	wantLines(t, text, "host, v2, docker) verdict known-bug pass", "host, v2, docker) gomaxprocs 4 2", "private, v2, docker) memory_max 64 MiB unlimited",
		"lab/elsewhere (v2, docker) skip -", "lab/new (v2, docker) - pass", "host.kernel 6.1 6.12", "go_version 1.25.8 1.26.8")
	if d.Paired != 2 || len(d.Differences) != 7 {
		t.Errorf("got\n%s", text)
	}
	if same, text := compare(t, records, records); same.Differences != nil || same.Paired != 5 {
		t.Errorf("records differ from themselves:\n%s", text)
	}
}
