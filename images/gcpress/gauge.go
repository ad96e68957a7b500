//go:build go1.22

package main

import (
	"fmt"
	"math"
	"runtime/metrics"
	"time"

	"github.com/cgrouplab/cgrouplab/images/internal/workload"
)

// A gauge follows the heap through runtime/metrics, which does not stop the world.
type gauge struct {
	now, peak workload.Size
	calls     int
	reported  time.Time
}

var samples = []metrics.Sample{
	{Name: "/memory/classes/heap/objects:bytes"},
	{Name: "/gc/cycles/total:gc-cycles"},
	{Name: "/cpu/classes/gc/total:cpu-seconds"},
	{Name: "/gc/gomemlimit:bytes"},
}

// follow reads the heap now and then, and reports it at intervals. It reports
// each new peak too: a kill gives no chance to do that later.
func (g *gauge) follow(blocks int64) {
	g.calls++
	if g.calls%8 == 0 && (g.read() || time.Since(g.reported) >= reportEvery) {
		g.report(blocks)
		g.reported = time.Now()
	}
}

// read takes a sample, and reports whether the peak rose to another MiB.
func (g *gauge) read() bool {
	metrics.Read(samples)
	g.now = workload.Size(samples[0].Value.Uint64())
	if g.now > *ceiling {
		workload.Must(fmt.Errorf("the heap passed the ceiling of %v", *ceiling))
	}
	rose := g.now/workload.MiB > g.peak/workload.MiB
	g.peak = max(g.peak, g.now)
	return rose
}

func (g *gauge) cycles() uint64 { return samples[1].Value.Uint64() }

func (g *gauge) report(blocks int64) {
	limit := "unlimited"
	if n := samples[3].Value.Uint64(); n != math.MaxInt64 {
		limit = fmt.Sprint(n)
	}
	workload.Report("heap=%d heap_peak=%d gomemlimit=%s gc_cycles=%d gc_cpu_ms=%.1f iterations=%d leaked=%d",
		g.now, g.peak, limit, g.cycles(), samples[2].Value.Float64()*1000, blocks, leaked)
}
