package trend

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"
)

const mib = 1 << 20

// sampled returns 20 s of a series, from a function of the minute.
func sampled(bytesAt func(minute float64) float64) (points []Point) {
	for at := time.Duration(0); at < 20*time.Second; at += 100 * time.Millisecond {
		points = append(points, Point{at, bytesAt(at.Minutes())})
	}
	return points
}

func TestTheBoundCoversTheTrueRate(t *testing.T) {
	random, missed := rand.New(rand.NewPCG(1, 2)), 0
	for range 1000 {
		rate, noise := random.Float64()*10*mib, random.Float64()*mib
		g, ok := Fit(sampled(func(m float64) float64 { return 50*mib + rate*m + noise*random.NormFloat64() }), 0)
		if !ok || g.Bound < rate {
			missed++
		}
	}
	if missed > 40 {
		t.Errorf("the bound was below the rate %d times in 1000, and 25 are expected", missed)
	}
}

func TestWhatIsNoGrowth(t *testing.T) {
	for name, bytesAt := range map[string]func(float64) float64{
		"level":               func(float64) float64 { return 50 * mib },
		"short spikes":        func(m float64) float64 { return 50*mib + 60*mib*math.Floor(math.Mod(m*60, 1)+0.2) },
		"a cache that filled": func(m float64) float64 { return 600 * mib * min(m, 0.1) },
	} {
		// One page in the 8.7 s between the first block and the last.
		g, ok := Fit(sampled(bytesAt), 10*time.Second)
		if !ok || math.Abs(g.Rate) > 1 || math.Abs(g.Bound-4096*60/8.7) > 1 {
			t.Errorf("%s: got %+v", name, g)
		}
	}
}

func TestMemoryThatFallsRulesOutNoLeak(t *testing.T) {
	backlog, leak := -30.0*mib, 5.0*mib
	g, _ := Fit(sampled(func(m float64) float64 { return 50*mib + (backlog+leak)*m }), 0)
	if g.Bound < leak || g.Least() > g.Rate || g.Rate > -24*mib {
		t.Errorf("got %+v", g)
	}
}

func TestTooFewPointsShowNothing(t *testing.T) {
	if g, ok := Fit([]Point{{0, 1}, {time.Second, 1}, {2 * time.Second, 1}}, 0); ok {
		t.Errorf("got %+v", g)
	}
}
