package runner

import (
	"slices"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
)

func TestShardsHoldEveryCaseExactlyOnce(t *testing.T) {
	labs, err := lab.Read(lab.Shipped(), lab.Options{})
	if err != nil {
		t.Fatal(err)
	}
	cases, _ := Select(labs, "")
	slices.Reverse(labs)
	reversed, _ := Select(labs, "")
	for _, count := range []int{1, 2, 3, 7, len(cases) + 5} {
		times := map[*lab.Case]int{}
		for index := range count {
			// Every other machine was given the labs in another order.
			for _, c := range (Shard{index, count}).Of([][]*lab.Case{cases, reversed}[index%2]) {
				times[c]++
			}
		}
		if i := slices.IndexFunc(cases, func(c *lab.Case) bool { return times[c] != 1 }); i >= 0 {
			t.Errorf("of %d shards, %d have %s", count, times[cases[i]], cases[i].ID())
		}
	}
}

func TestSelectBringsBaselinesAlong(t *testing.T) {
	cases := parseCases(t, "name: a, expect: none", "name: b, expect: [{check: base.running, against: a}]",
		"name: c, expect: none")
	labs := []*lab.Lab{cases[0].Lab}
	if got, err := Select(labs, "test/b"); !slices.Equal(got, cases[:2]) || err != nil {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := Select(labs, "d*"); err == nil || !strings.Contains(err.Error(), "the cases are a, b, c") {
		t.Errorf("got %v", err)
	}
}

func TestParseShard(t *testing.T) {
	for text, want := range map[string]Shard{"1/1": {0, 1}, "2/5": {1, 5}, "0/5": {}, "6/5": {}, "2": {}} {
		if got, err := ParseShard(text); got != want || (err != nil) != (want == Shard{}) {
			t.Errorf("%s: got %v, %v", text, got, err)
		}
	}
}
