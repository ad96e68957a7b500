package size

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/finding"
	"github.com/cgrouplab/cgrouplab/harness/internal/advice/tuning"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

func TestABisectionEndsJustAboveTheThreshold(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		needs := 1 + random.Int64N(2000)
		b := bisection{floor: 6, ceiling: 2048, unit: 1, ratio: 1.07, guess: 2000 * random.Float64()}
		runs := 0
		for limit, more := b.next(); more; limit, more = b.next() {
			runs++
			b.record(limit, limit >= needs)
		}
		if got := b.lowest(); got < needs || float64(got) > max(1.07*float64(needs), 6) || runs > 16 {
			t.Fatalf("for %d, got %d in %d runs", needs, got, runs)
		}
	}
}

func TestAGoodGuessTakesTwoRuns(t *testing.T) {
	for _, guess := range []float64{95, 99, 100, 105} {
		b := bisection{floor: 6, ceiling: 2048, unit: 1, ratio: 1.07, guess: guess}
		for limit, more := b.next(); more; limit, more = b.next() {
			b.record(limit, limit >= 100)
		}
		if b.runs != 2 {
			t.Errorf("from %v, it took %d runs", guess, b.runs)
		}
	}
}

func TestTheProofDoesNotTrustOneLuckyPass(t *testing.T) {
	p := &fakeProgram{needs: 100 * mib}
	p.edit = func(run fakeRun, _ *result.Record) {
		if run.number == 2 {
			p.needs = 150 * mib
		}
	}
	wantBetween(t, "the limit in MiB", p.mustSearch(t, job).Proposal.MemoryLimit/mib, 150, 180)
}

func TestTheHeapThatGoesWithALimit(t *testing.T) {
	for _, test := range []struct {
		rule        heapRule
		limit, want int64
	}{
		{heapRule{runtime: tuning.Go}, 116, 104},
		{heapRule{runtime: tuning.Node}, 100, 50},
		{heapRule{runtime: tuning.Node}, 50, 18},
		{heapRule{runtime: tuning.Node}, 1000, 836},
		{heapRule{runtime: tuning.JVM, jvmReserve: 48 * mib}, 128, 80},
		{heapRule{runtime: tuning.JVM, jvmReserve: 48 * mib}, 32, 4},
		{heapRule{runtime: tuning.JVM, ownFlag: "-Xmx1g"}, 128, 0},
		{heapRule{runtime: tuning.Python}, 128, 0},
	} {
		if got := test.rule.size(test.limit*mib) / mib; got != test.want {
			t.Errorf("%+v: got %d", test, got)
		}
	}
}

func TestARateOfCPUUse(t *testing.T) {
	var times, cpu []float64
	for i := range 120 {
		times, cpu = append(times, float64(i*100)), append(cpu, float64(i*25))
	}
	if long, short := p99(rates(times, cpu)), p99(rates(times[:4], cpu[:4])); long != 0.25 || short != 0.25 {
		t.Errorf("a quarter of a CPU gives %v and %v", long, short)
	}
}

func TestAProposedHeapPassesTheOtherCommands(t *testing.T) {
	for _, runtime := range []tuning.Runtime{tuning.Go, tuning.JVM, tuning.Node} {
		rule := heapRule{runtime: runtime, jvmReserve: 20 * mib}
		for limit := rule.lowestLimit(); limit < 64<<30; limit += limit/7/mib*mib + mib {
			l := tuning.Limits{Memory: limit}
			judged := tuning.Container{Env: tuning.Known(rule.env(rule.size(limit)))}.Judge(l)
			if found := append(judged.Findings, judged.Judge(l)...); judged.Parts == nil ||
				slices.ContainsFunc(found, finding.Finding.Fails) {
				t.Fatalf("%s under %d: %+v", runtime, limit, found)
			}
		}
	}
}

func TestNodesPercentageCannotBeatTheProposedHeap(t *testing.T) {
	env := map[string]string{"NODE_OPTIONS": "--max-old-space-size-percentage 90 --no-warnings"}
	if got := newHeapRule(tuning.Node, result.Container{}, env).env(128 * mib); got["NODE_OPTIONS"] !=
		"--no-warnings --max-old-space-size=128" {
		t.Errorf("got %q", got)
	}
}

func TestAGuardHoldsNoPartOfAVariableThatLostItsPercentage(t *testing.T) {
	const text = "{version: 1, name: a, variables: [EXTRA], cases: [{name: a, expect: none, " + server +
		", env: {NODE_OPTIONS: $(EXTRA)}}]}"
	l, err := lab.Parse("test", []byte(text), lab.Options{
		Variables: map[string]string{"EXTRA": "--max-old-space-size-percentage=90 --require=/private.js"},
	})
	if err != nil {
		t.Fatal(err)
	}
	s := (&fakeProgram{name: "node", needs: 40 * mib}).newSearch(t, server)
	s.Case = l.Cases[0]
	found, err := s.Run(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	guard, variables, err := GuardText(found.Guard, nil, s.Case, "")
	if err != nil || strings.Contains(guard, "private") || fmt.Sprint(variables) != "[EXTRA NODE_OPTIONS_REST]" ||
		!strings.Contains(guard, "$(NODE_OPTIONS_REST) --max-old-space-size=") {
		t.Errorf("the guard needs %v, and has\n%s%v", variables, guard, err)
	}
}
