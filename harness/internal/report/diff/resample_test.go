package diff

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

const draws = 100

// measuredCases returns real records of the throttle lab: twelve cases, each with five runs. The first six ran
// natively.
func measuredCases(t *testing.T) [][]*result.Record {
	t.Helper()
	var cases [][]*result.Record
	err := new(result.Reader).Read([]string{"testdata/twelve-cases.jsonl"}, func(r *result.Record) error {
		i := slices.IndexFunc(cases, func(runs []*result.Record) bool {
			return runs[0].Case == r.Case && maps.Equal(runs[0].Params, r.Params) && runs[0].Host.Key() == r.Host.Key()
		})
		if i < 0 {
			i, cases = len(cases), append(cases, nil)
		}
		cases[i] = append(cases[i], r)
		return nil
	})
	if err != nil || len(cases) != 12 {
		t.Fatalf("got %d cases, %v", len(cases), err)
	}
	return cases
}

// resample draws runs of each case, with replacement, and multiplies some values of one case by a factor.
func resample(
	random *rand.Rand, cases [][]*result.Record, repeats, changed int, factor float64, names ...string,
) *Side {
	var side Side
	for i, runs := range cases {
		for range repeats {
			r := *runs[random.IntN(len(runs))]
			if i == changed {
				r.Observed, r.Columns = maps.Clone(r.Observed), slices.Clone(r.Columns)
				for _, name := range names {
					r.Observed[name] = metric.Num(r.Observed[name].Float() * factor)
				}
				for j, c := range r.Columns {
					r.Columns[j].Value = r.Observed[c.Expr]
				}
			}
			_ = side.Write(&r) // it never fails
		}
	}
	return &side
}

func TestDiffOnResampledRecords(t *testing.T) {
	cases, random := measuredCases(t), rand.New(rand.NewPCG(1, 2))
	memory := []string{metric.MemoryPeak, metric.WorkingSetPeak}
	quiet, caught := 0, 0
	for draw := range draws {
		before := resample(random, cases, 6, -1, 1)
		if Compare(before, resample(random, cases, 6, -1, 1), 0.1).Answer() == Unchanged {
			quiet++
		}
		// The memory of the emulated cases varies by more than a quarter by itself.
		if Compare(before, resample(random, cases, 6, draw%6, 1.25, memory...), 0.1).Answer() == Changed {
			caught++
		}
	}
	t.Logf("of %d draws, %d are unchanged without a change, and %d changed with 25%% more memory", draws, quiet, caught)
	if quiet < 95 || caught < 95 {
		t.Fail()
	}
}

func TestATenfoldRiseIsNeverUnchanged(t *testing.T) {
	cases, random := measuredCases(t), rand.New(rand.NewPCG(3, 4))
	for draw := range draws {
		repeats, name := 1+draw%10, []string{metric.MemoryPeak, metric.WorkingSetPeak, metric.CPUMS}[draw%3]
		before := resample(random, cases, repeats, -1, 1)
		after := resample(random, cases, repeats, random.IntN(len(cases)), 10, name)
		if Compare(before, after, 0.1).Answer() == Unchanged {
			t.Errorf("ten times %s goes unnoticed with %d repeats", name, repeats)
		}
	}
}
