package observe

import (
	"testing"
	"time"
)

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
		h := newLiveHeap("25")
		for i, line := range lines {
			if !h.addLine([]byte(line), time.Duration(i)*time.Second) {
				t.Errorf("%q is taken for the program's own", line)
			}
		}
		if got := h.points[len(h.points)-1].Bytes; got != want || h.addLine([]byte("Total 3 orders\n"), 0) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}
