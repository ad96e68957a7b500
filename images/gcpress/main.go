//go:build go1.22

// Gcpress keeps some memory live while it churns garbage, and reports what the
// collector made of that.
package main

import (
	"flag"
	"fmt"
	"runtime"
	"time"

	"github.com/cgrouplab/cgrouplab/images/internal/workload"
)

const (
	blockSize   = 32 * workload.KiB
	reportEvery = 50 * time.Millisecond
)

var (
	liveSize   = workload.SizeFlag("live", 35*workload.MiB, "keep this `size` reachable")
	garbage    = workload.SizeFlag("garbage", workload.GiB, "allocate and drop this `size` in all")
	ceiling    = workload.SizeFlag("max", 512*workload.MiB, "fail if the heap passes this `size`")
	rate       = workload.SizeFlag("rate", 0, "allocate at most this `size` a second (default: at full speed)")
	leak       = workload.SizeFlag("leak", 0, "leak this `size` a second, in small linked objects")
	leakMax    = workload.SizeFlag("leak-max", 64*workload.MiB, "stop leaking at this `size`")
	leakBlocks = flag.Bool("leak-blocks", false, "leak large blocks without pointers, which cost the collector little")
	duration   = flag.Duration("for", 0, "churn this long, in place of -garbage")

	live [][]byte
	sink []byte // makes the garbage escape to the heap
)

func main() {
	workload.Start("gcpress keeps some memory live while it churns garbage.")
	workload.Require(*liveSize <= *ceiling, "-live is above the ceiling of %v; raise -max", *ceiling)
	var heap gauge
	for n := workload.Size(0); n < *liveSize; n += blockSize {
		live = append(live, block())
		heap.follow(0)
	}
	fmt.Printf("keeping %v live\n", *liveSize)

	var blocks int64
	for start := time.Now(); !done(start, blocks); blocks++ {
		sink = block()
		heap.follow(blocks)
		if *leak > 0 {
			leakUpTo(min(workload.Size(time.Since(start).Seconds()*float64(*leak)), *leakMax))
		}
	}
	heap.read()
	heap.report(blocks)
	fmt.Printf("churned %v: peak heap %v, %d GC cycles\n", workload.Size(blocks)*blockSize, heap.peak, heap.cycles())
	runtime.KeepAlive(live)
	runtime.KeepAlive(sink)
}

// A link is leaked memory. Unlike a block, it gives the collector pointers to follow.
type link struct {
	next *link
	_    [56]byte
}

var (
	chain  *link
	leaked workload.Size
)

func leakUpTo(size workload.Size) {
	for ; *leakBlocks && leaked < size; leaked += blockSize {
		live = append(live, block())
	}
	for ; leaked < size; leaked += 64 {
		chain = &link{next: chain}
	}
}

func done(start time.Time, blocks int64) bool {
	if *duration > 0 {
		return time.Since(start) >= *duration
	}
	return workload.Size(blocks)*blockSize >= *garbage
}

var (
	began     = time.Now()
	allocated workload.Size
)

// block returns heap memory whose pages are all resident, no sooner than -rate allows.
func block() []byte {
	allocated += blockSize
	if *rate > 0 && allocated%workload.MiB == 0 {
		time.Sleep(time.Until(began.Add(time.Duration(float64(allocated) / float64(*rate) * float64(time.Second)))))
	}
	b := make([]byte, blockSize)
	for i := 0; i < len(b); i += 4096 {
		b[i] = 1
	}
	return b
}
