package size

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestTheFatalLimitLiesJustBelowThePointOfDeath(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		needs := (10 + 2000*random.Float64()) * mib
		limit, runs := int64(needs*(1.05+random.Float64())), 0
		m, err := findMargin(limit, func() int { return 7 - runs }, func(limit int64) (bool, error) {
			runs++
			return float64(limit) >= needs, nil
		})
		if err != nil || runs > 7 || float64(m.Fatal) >= needs || 1.25*float64(m.Fatal) < needs ||
			float64(m.Survived) < needs {
			t.Fatalf("needs %.0f under %d: %+v in %d runs, %v", needs, limit, m, runs, err)
		}
	}
}

func TestNoLimitIsCalledFatalUnlessItKilled(t *testing.T) {
	m, _ := findMargin(20*mib, func() int { return 7 }, func(int64) (bool, error) { return true, nil })
	if *m != (Margin{Survived: 6 * mib}) {
		t.Errorf("got %+v", m)
	}
}

func TestProposal(t *testing.T) {
	got := propose(Usage{WorkingSetP99: 90 * mib, WorkingSetPeak: 100.5 * mib, MilliCPUP99: 200}, 0.15, true)
	want := (Proposal{MilliCPU: 230, MemoryRequest: 104 * mib, MemoryLimit: 116 * mib, GoMemLimit: 104 * mib})
	if got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestALeakIsToldFromASawtooth(t *testing.T) {
	var times, leak, sawtooth, cpu []float64
	for i := range 120 {
		times, cpu = append(times, float64(i*100)), append(cpu, float64(i*25))
		sawtooth, leak = append(sawtooth, float64(20+i%17)*mib), append(leak, (20+float64(i)/10)*mib)
	}
	if got := growth(times, sawtooth); got != 0 {
		t.Errorf("a sawtooth grows by %v", got)
	}
	if got := growth(times, leak); math.Abs(got-mib) > 1 {
		t.Errorf("a leak of 1 MiB a second grows by %v", got)
	}
	if long, short := p99(rates(times, cpu)), p99(rates(times[:4], cpu[:4])); long != 0.25 || short != 0.25 {
		t.Errorf("a quarter of a CPU gives %v and %v", long, short)
	}
}
