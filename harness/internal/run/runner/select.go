package runner

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// maxRuns limits the total number of runs. Package lab limits the size of each lab, but not the sum over several.
const maxRuns = 1_000_000

// Select returns the cases of the labs that match a value of --case, together with their baselines.
func Select(labs []*lab.Lab, glob string) ([]*lab.Case, error) {
	matches := result.Matcher(glob)
	var cases []*lab.Case
	var names []string
	runs := 0
	for _, l := range labs {
		selected := map[*lab.Case]bool{}
		for _, c := range l.Cases {
			names = append(names, c.Name)
			if matches(l.Name, c.Name, c.ID()) {
				selectWithBaselines(selected, c)
			}
		}
		for _, c := range l.Cases {
			if selected[c] {
				cases = append(cases, c)
				runs += c.Repeat
			}
		}
	}
	switch {
	case cases == nil:
		return nil, fmt.Errorf("--case %q matches no case; the cases are %s",
			glob, strings.Join(slices.Compact(names), ", "))
	case runs > maxRuns:
		return nil, fmt.Errorf(
			"the cases and their repeats come to more than %d runs; choose fewer with --case or --repeat", maxRuns)
	}
	return cases, nil
}

// A Shard is one of several parts of a run. The zero Shard contains every case.
type Shard struct{ index, count int }

// ParseShard parses a value of --shard, such as "2/5" for the second of five parts.
func ParseShard(text string) (Shard, error) {
	index, count, _ := strings.Cut(text, "/")
	i, indexErr := strconv.Atoi(index)
	n, countErr := strconv.Atoi(count)
	if indexErr != nil || countErr != nil || i < 1 || i > n {
		return Shard{}, fmt.Errorf("--shard is %q; write I/N with I from 1 to N, such as 2/5", text)
	}
	return Shard{i - 1, n}, nil
}

// Of returns the shard's cases. They are assigned by name, before any host is looked at, so all machines agree whatever
// they have installed and in whatever order their labs were given. Cases that are compared stay together.
func (s Shard) Of(cases []*lab.Case) []*lab.Case {
	if s.count == 0 {
		return cases
	}
	ids := make([]string, len(cases))
	for i, c := range cases {
		ids[i] = c.CompareGroup[0].ID()
	}
	slices.Sort(ids)
	ids = slices.Compact(ids)
	return slices.DeleteFunc(slices.Clone(cases), func(c *lab.Case) bool {
		position, _ := slices.BinarySearch(ids, c.CompareGroup[0].ID())
		return position%s.count != s.index
	})
}

func selectWithBaselines(selected map[*lab.Case]bool, c *lab.Case) {
	if selected[c] {
		return
	}
	selected[c] = true
	for _, baseline := range c.Baselines {
		selectWithBaselines(selected, baseline)
	}
}
