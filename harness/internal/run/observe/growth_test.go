package observe

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
)

// Under GOGC=100, Go's goal is never below 4 MiB, whether 2 MiB are live or nothing is.
func TestAHeapBelowGosSmallestGoalCouldHaveGrown(t *testing.T) {
	for goal, isHidden := range map[int]bool{4 << 20: true, 5 << 20: false} {
		h := newLiveHeap("")
		for at := time.Duration(0); at < time.Minute; at += time.Second {
			h.addLine(fmt.Appendf(nil, "pacer: 25%% CPU in 1 B -> %d B (∆goal 0, cons/mark 0)\n", goal), at)
		}
		if g, ok := h.growth(0, 0, time.Minute); !ok || g.Rate != 0 || (g.Bound > 2<<20) != isHidden {
			t.Errorf("with a goal of %d, got %+v", goal, g)
		}
		if g, _ := h.growth(0, 20*time.Second, time.Minute); (g.Bound > 3<<20) != isHidden {
			t.Errorf("with a goal of %d and a load of 40 s, got %+v", goal, g)
		}
		if g, _ := h.growth(0, 45*time.Second, time.Minute); (g.Bound >= 8<<20) != isHidden {
			t.Errorf("with a goal of %d and a load of 15 s, got %+v", goal, g)
		}
	}
}

func TestTheLiveHeapOfEachRuntime(t *testing.T) {
	for want, lines := range map[float64][]string{
		// A goal of 5,000,000 bytes under GOGC=25.
		4e6: {
			"pacer: sweep done at heap size 3MB; allocated 0MB during sweep; swept 471 pages at +1.1e-004 pages/byte\n",
			"pacer: 25% CPU (25 exp.) for 1+2+3 B work (9 B exp.) in 4700000 B -> 4900000 B (∆goal -100000, " +
				"cons/mark +2.1e-001)\n",
		},
		2048: {"   1:            12           2048  [B (java.base@17.0.11)\n", "Total            12           2048\n"},
		500:  {"cgrouplab live heap 7.0 100\n", "cgrouplab live heap 8.0 200\n", "cgrouplab live heap 7.0 300\n"},
	} {
		var now time.Duration
		o := newOutput(Config{TrackGrowth: true, GoGC: "25"}, func() time.Duration { return now })
		for _, line := range lines {
			if now += time.Second; !o.addHeapLine([]byte(line)) {
				t.Errorf("%q is taken for the program's own", line)
			}
		}
		if got := o.reported[metric.LiveHeap].Float(); got != want || o.addHeapLine([]byte("Total 3 orders\n")) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

// Each report has a step's conditions evaluated before more output is read.
func TestAHistogramIsOneReport(t *testing.T) {
	o := newOutput(Config{TrackGrowth: true}, func() time.Duration { return 0 })
	histogram := strings.Repeat("   1:   12   2048  [B (java.base@17.0.11)\n", 1000) + "Total   12   2048\n"
	o.write(metric.Stdout, []byte(histogram+histogram))
	if o.reportCount != 2 {
		t.Errorf("two histograms are %d reports", o.reportCount)
	}
}
