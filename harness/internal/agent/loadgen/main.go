//go:build linux

// Loadgen makes a case's HTTP requests. It runs in its target's network namespace but outside its cgroup, so it shares
// none of the limits under test.
//
// It connects only to its own loopback, whatever host a URL or a redirect names.
package main

import (
	"context"
	"encoding/json"
	"os"
	"runtime"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent/load"
)

// ballast makes collections rare, as their pauses would count as the server's
// latency. Unlike a high GOGC, it adds no more than this to a large heap.
const ballast = 32 << 20

func main() {
	defer runtime.KeepAlive(make([]byte, ballast))
	type job struct {
		load.Request
		ctx   context.Context
		cutTo *atomic.Int64
	}
	jobs := make(chan job, 1)
	go func() {
		defer close(jobs)
		cancel, cutTo := func() {}, new(atomic.Int64)
		for in := json.NewDecoder(os.Stdin); ; {
			var j job
			err := in.Decode(&j.Request)
			if err == nil && j.CutTo > 0 {
				cutTo.Store(int64(j.CutTo))
				continue
			}
			cancel()
			if err != nil {
				return
			}
			if j.Endpoints != nil || j.ListPorts {
				j.ctx, cancel = context.WithCancel(context.Background())
				cutTo = new(atomic.Int64)
				j.cutTo = cutTo
				jobs <- j
			}
		}
	}()
	out := json.NewEncoder(os.Stdout)
	// The first result says that the load generator is ready.
	for result, more := (load.Result{}), true; more && out.Encode(result) == nil; {
		var j job
		j, more = <-jobs
		if more {
			result = handle(j.ctx, j.Request, j.cutTo)
			result.CPU = ownCPU()
		}
	}
}

func ownCPU() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only for a bad argument
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
