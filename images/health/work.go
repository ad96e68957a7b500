//go:build go1.22 && linux

package main

import (
	"fmt"
	"net/http"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"
)

// The ceilings of one request.
const (
	maxThreads = 64
	maxMS      = 10_000
	maxEvery   = 1_000_000
)

// work burns ms of CPU time on each of several threads at once. With every=N only each Nth request
// does, and the others are answered at once.
func work(w http.ResponseWriter, r *http.Request) {
	threads, threadsOK := number(w, r, "threads", 1, maxThreads)
	ms, msOK := number(w, r, "ms", 10, maxMS)
	every, everyOK := number(w, r, "every", 1, maxEvery)
	if !threadsOK || !msOK || !everyOK || workRequests.Add(1)%max(int64(every), 1) != 0 {
		return
	}
	var burning sync.WaitGroup
	for range int(threads) {
		burning.Add(1)
		go func() {
			defer burning.Done()
			burn(time.Duration(ms * float64(time.Millisecond)))
		}()
	}
	burning.Wait()
}

// burn goes by the thread's own clock, which stands still while it is throttled.
// So the work is the same under any limit, and on a CPU of any speed.
func burn(amount time.Duration) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	for end := threadTime() + amount; threadTime() < end; {
		continue
	}
}

func threadTime() time.Duration {
	const clock = 3 // CLOCK_THREAD_CPUTIME_ID
	var now syscall.Timespec
	// Fails only for a bad clock.
	_, _, _ = syscall.RawSyscall(syscall.SYS_CLOCK_GETTIME, clock, uintptr(unsafe.Pointer(&now)), 0)
	return time.Duration(now.Nano())
}

// sleep answers after a known delay. Go's own timers may be a millisecond late.
func sleep(w http.ResponseWriter, r *http.Request) {
	if ms, ok := number(w, r, "ms", 10, maxMS); ok {
		left := syscall.NsecToTimespec(int64(ms * float64(time.Millisecond)))
		for syscall.Nanosleep(&left, &left) == syscall.EINTR {
			continue
		}
	}
}

func number(w http.ResponseWriter, r *http.Request, name string, fallback, most float64) (float64, bool) {
	if r.FormValue(name) == "" {
		return fallback, true
	}
	n, err := strconv.ParseFloat(r.FormValue(name), 64)
	if err == nil && n >= 0 && n <= most {
		return n, true
	}
	http.Error(w, fmt.Sprintf("%s must be from 0 to %v", name, most), http.StatusBadRequest)
	return 0, false
}

// workRequests counts the requests to /work.
var workRequests atomic.Int64
