//go:build go1.22

// Gcpress keeps some memory live while it churns garbage, and reports what the
// collector made of that.
package main

import (
	"flag"
	"fmt"
	"math"
	"runtime"
	"runtime/metrics"
	"time"

	"github.com/cgrouplab/cgrouplab/images/internal/workload"
)

const (
	blockSize   = 32 * workload.KiB
	reportEvery = 50 * time.Millisecond
)

var (
	liveSize = workload.SizeFlag("live", 35*workload.MiB, "keep this `size` reachable")
	garbage  = workload.SizeFlag("garbage", workload.GiB, "allocate and drop this `size` in all")
	ceiling  = workload.SizeFlag("max", 512*workload.MiB, "fail if the heap passes this `size`")
	duration = flag.Duration("for", 0, "churn this long, in place of -garbage")

	live [][]byte
	sink []byte // makes the garbage escape to the heap
)

func main() {
	workload.Start("gcpress keeps some memory live while it churns garbage.")
	workload.Require(*liveSize <= *ceiling, "-live is above the ceiling of %v; raise -max", *ceiling)
	for n := workload.Size(0); n < *liveSize; n += blockSize {
		live = append(live, block())
	}
	fmt.Printf("keeping %v live\n", *liveSize)

	var heap gauge
	start := time.Now()
	var blocks int64
	for reported := start; !done(start, blocks); blocks++ {
		sink = block()
		if blocks%8 != 0 {
			continue
		}
		// Report each new peak too: a kill gives no chance to do it later.
		if rose := heap.read(); rose || time.Since(reported) >= reportEvery {
			heap.report(blocks)
			reported = time.Now()
		}
	}
	heap.read()
	heap.report(blocks)
	fmt.Printf("churned %v: peak heap %v, %d GC cycles\n", workload.Size(blocks)*blockSize, heap.peak, heap.cycles())
	runtime.KeepAlive(live)
	runtime.KeepAlive(sink)
}

func done(start time.Time, blocks int64) bool {
	if *duration > 0 {
		return time.Since(start) >= *duration
	}
	return workload.Size(blocks)*blockSize >= *garbage
}

// block returns heap memory whose pages are all resident.
func block() []byte {
	b := make([]byte, blockSize)
	for i := 0; i < len(b); i += 4096 {
		b[i] = 1
	}
	return b
}

// A gauge follows the heap through runtime/metrics, which does not stop the world.
type gauge struct {
	now, peak workload.Size
}

var samples = []metrics.Sample{
	{Name: "/memory/classes/heap/objects:bytes"},
	{Name: "/gc/cycles/total:gc-cycles"},
	{Name: "/cpu/classes/gc/total:cpu-seconds"},
	{Name: "/gc/gomemlimit:bytes"},
}

// read takes a reading, and reports whether the peak rose to another MiB.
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
	workload.Report("heap=%d heap_peak=%d gomemlimit=%s gc_cycles=%d gc_cpu_ms=%.1f iterations=%d",
		g.now, g.peak, limit, g.cycles(), samples[2].Value.Float64()*1000, blocks)
}
