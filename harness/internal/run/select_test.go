package run

import (
	"slices"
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
