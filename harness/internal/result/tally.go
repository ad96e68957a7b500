package result

import (
	"fmt"
	"slices"
	"strings"
)

// Worst returns the verdict that outweighs the others.
func Worst(a, b Verdict) Verdict {
	if slices.Index(Verdicts, b) > slices.Index(Verdicts, a) {
		return b
	}
	return a
}

// A Tally counts verdicts.
type Tally map[Verdict]int

// Add counts a record, unless a summary will count in its place.
func (t Tally) Add(r *Record) {
	if !r.Provisional {
		t[r.Verdict]++
	}
}

// Ran returns how many of the counted runs were not skipped.
func (t Tally) Ran() int { return t[Pass] + t[KnownBug] + t[Observed] + t[Fail] + t[Error] }

func (t Tally) String() string {
	var parts []string
	for _, v := range []Verdict{Pass, KnownBug, Observed, Fail, Error, Skip} {
		if t[v] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", t[v], v))
		}
	}
	return strings.Join(parts, ", ")
}
