//go:build go1.22

// Cpuspin keeps threads busy for a while and counts the work they did.
package main

import (
	"flag"
	"fmt"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/cgrouplab/cgrouplab/images/internal/workload"
)

const (
	maxThreads  = 256
	batch       = 500_000 // iterations between two updates of the shared count
	reportEvery = 250 * time.Millisecond
)

var (
	threads  = flag.Int("threads", 0, "spin this many threads, at most 256 (default GOMAXPROCS)")
	duration = flag.Duration("for", 2*time.Second, "spin this long")

	iterations atomic.Int64
	sink       atomic.Uint64 // keeps the compiler from dropping the loop
)

func main() {
	workload.Start("cpuspin keeps threads busy for a while and counts the work they did.")
	workload.Require(*threads >= 0 && *threads <= maxThreads, "-threads must be from 0 to %d", maxThreads)
	procs := runtime.GOMAXPROCS(0)
	fmt.Printf("Go %s, %d CPUs, GOMAXPROCS %d\n", workload.GoVersion(), runtime.NumCPU(), procs)
	if *threads == 0 {
		*threads = min(procs, maxThreads)
	}
	if *threads > procs {
		runtime.GOMAXPROCS(*threads) // or the goroutines would share fewer threads
		fmt.Printf("GOMAXPROCS raised to %d\n", *threads)
	}

	end := time.Now().Add(*duration)
	for i := 0; i < *threads && *duration > 0; i++ {
		go spin(end)
	}
	for running := true; running; running = time.Now().Before(end) {
		time.Sleep(min(reportEvery, time.Until(end)))
		workload.Report("iterations=%d gomaxprocs=%d", iterations.Load(), runtime.GOMAXPROCS(0))
	}
	if *duration > 0 {
		fmt.Printf("%d million iterations in %v, threads: %d\n", iterations.Load()/1e6, *duration, *threads)
	}
}

func spin(end time.Time) {
	for x := uint64(1); time.Now().Before(end); {
		for range batch {
			x = x*6364136223846793005 + 1
		}
		sink.Store(x)
		iterations.Add(batch)
	}
}
