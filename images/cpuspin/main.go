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
	burst    = flag.Duration("burst", 0, "spin only for this long in each second")
	window   = flag.Duration("trace", 0, "report when each thread ran, for this long in the middle of the run")

	iterations atomic.Int64
	sink       atomic.Uint64 // keeps the compiler from dropping the loop
)

func main() {
	workload.Start("cpuspin keeps threads busy for a while and counts the work they did.")
	workload.Require(*threads >= 0 && *threads <= maxThreads, "-threads must be from 0 to %d", maxThreads)
	workload.Require(*window >= 0 && *window <= *duration/2, "-trace must be at most half of -for")
	workload.Require(*burst >= 0 && *burst < time.Second, "-burst must be below 1s")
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
	from := end.Add(-(*duration + *window) / 2)
	for i := 0; i < *threads && *duration > 0; i++ {
		go spin(end, &trace{thread: i + 1, from: from, to: from.Add(*window)})
	}
	for running := true; running; running = time.Now().Before(end) {
		time.Sleep(min(reportEvery, time.Until(end)))
		workload.Report("iterations=%d gomaxprocs=%d", iterations.Load(), runtime.GOMAXPROCS(0))
	}
	if *duration > 0 {
		fmt.Printf("%d million iterations in %v, threads: %d\n", iterations.Load()/1e6, *duration, *threads)
	}
}

func spin(end time.Time, t *trace) {
	x := uint64(1)
	for now := time.Now(); now.Before(end); now = time.Now() {
		if intoSecond := time.Duration(now.Nanosecond()); *burst > 0 && intoSecond >= *burst {
			time.Sleep(time.Second - intoSecond)
			continue
		}
		t.add(now)
		for range batch {
			x = x*6364136223846793005 + 1
		}
		sink.Store(x)
		iterations.Add(batch)
	}
}
