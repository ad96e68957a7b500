//go:build go1.22 && linux

// Health is an HTTP server with probes done right: liveness watches only its own
// work loop, and readiness watches a dependency too.
package main

import (
	"flag"
	"fmt"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/cgrouplab/cgrouplab/images/internal/workload"
)

const (
	tick = 100 * time.Millisecond
	// stuckAfter is how long the work loop may be silent and still count as alive.
	stuckAfter = 10 * tick
)

var (
	address    = flag.String("listen", ":8080", "listen at this `address`")
	slowStart  = flag.Duration("slow-start", 0, "fail every probe for this long at first")
	dependency = flag.String("dependency", "", "be ready only while this `URL` answers 200")

	started  = time.Now()
	lastTurn atomic.Int64 // of the work loop, since started

	switched atomic.Int64 // when a switch last took effect, since started

	outage, stalled, unreachable atomic.Bool
)

func main() {
	flag.BoolFunc("outage", "start with the dependency down", func(string) error { outage.Store(true); return nil })
	workload.Start(`health serves /livez, /readyz and /startupz; the switches /outage?on=true and
/stall?on=true; /work?threads=2&ms=10, which burns CPU; and /sleep?ms=10.`)
	go workLoop()
	if *dependency != "" {
		unreachable.Store(true)
		go watchDependency()
	}

	http.Handle("/startupz", probe("started", isStarted))
	http.Handle("/livez", probe("live", isLive))
	http.Handle("/readyz", probe("ready", func() bool { return isLive() && !outage.Load() && !unreachable.Load() }))
	http.Handle("/outage", toggle(&outage))
	http.Handle("/stall", toggle(&stalled))
	http.HandleFunc("/work", work)
	http.HandleFunc("/sleep", sleep)
	fmt.Println("listening at", *address)
	workload.Must(http.ListenAndServe(*address, nil))
}

func isStarted() bool { return time.Since(started) >= *slowStart }

func isLive() bool {
	return isStarted() && time.Since(started)-time.Duration(lastTurn.Load()) < stuckAfter
}

func workLoop() {
	for ; ; time.Sleep(tick) {
		if !stalled.Load() {
			lastTurn.Store(int64(time.Since(started)))
		}
	}
}

// watchDependency asks in the background, so that a slow dependency cannot make
// a probe time out.
func watchDependency() {
	client := http.Client{Timeout: 2 * time.Second}
	for ; ; time.Sleep(5 * tick) {
		reply, err := client.Get(*dependency)
		unreachable.Store(err != nil || reply.StatusCode != http.StatusOK)
		if err == nil {
			_ = reply.Body.Close() // only its status counts
		}
	}
}

// probe answers 200 or 503, and reports how often it has done each.
func probe(name string, healthy func() bool) http.HandlerFunc {
	var passed, failed atomic.Int64
	return func(w http.ResponseWriter, _ *http.Request) {
		if healthy() {
			passed.Add(1)
			fmt.Fprintln(w, name)
		} else {
			failed.Add(1)
			workload.Report("%s_failed_after_ms=%d", name,
				(time.Since(started) - time.Duration(switched.Load())).Milliseconds())
			http.Error(w, "not "+name, http.StatusServiceUnavailable)
		}
		workload.Report("%s_passed=%d %[1]s_failed=%[3]d", name, passed.Load(), failed.Load())
	}
}

// toggle sets a switch. A stall is answered only once liveness can see it, so
// that the reply marks the moment of the fault.
func toggle(state *atomic.Bool) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		on, err := strconv.ParseBool(r.FormValue("on"))
		if err != nil {
			http.Error(w, "give on=true or on=false", http.StatusBadRequest)
			return
		}
		state.Store(on)
		for state == &stalled && isStarted() && isLive() == stalled.Load() {
			time.Sleep(tick / 10)
		}
		switched.Store(int64(time.Since(started)))
		fmt.Println(r.URL.Path, "is now", on)
	}
}
