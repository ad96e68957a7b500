//go:build linux

package main

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	vegeta "github.com/tsenart/vegeta/v12/lib"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent/load"
)

const maxSlices = 120

// A schedule is a vegeta.Pacer that remembers when each request is due, so that
// a server which holds requests up cannot hide that by delaying the next ones.
type schedule struct {
	rate, count int
	began       time.Time
	// cutTo is the time.Duration to which the load has been cut, or 0.
	cutTo *atomic.Int64
}

func (s *schedule) due(n uint64) time.Duration {
	return time.Duration(n) * time.Second / time.Duration(s.rate)
}

func (s *schedule) Pace(elapsed time.Duration, sent uint64) (time.Duration, bool) {
	if sent == 0 {
		s.began = time.Now().Add(-elapsed)
	}
	if cutTo := time.Duration(s.cutTo.Load()); cutTo > 0 && s.due(sent) >= cutTo {
		s.count = int(sent)
	}
	return s.due(sent) - elapsed, sent >= uint64(s.count)
}

func (s *schedule) Rate(time.Duration) float64 { return float64(s.rate) }

// A tally collects the results of one load.
type tally struct {
	schedule *schedule
	// latencies is in the order of the schedule. A request that failed, or was
	// never sent, counts as long as the timeout.
	latencies, delays []float64
	// endpoints holds the endpoint of each request, and good counts those that succeeded for each endpoint.
	endpoints, good []int
	summary         load.Result
}

func newTally(request load.Request, cutTo *atomic.Int64) *tally {
	var endpoints []int
	for _, length := range append(request.Stages, request.Duration) {
		more := int(length.Seconds()*float64(request.Rate)) - len(endpoints)
		endpoints = append(endpoints, mix(request.Endpoints, max(more, 1))...)
	}
	count := len(endpoints)
	return &tally{
		schedule:  &schedule{rate: max(request.Rate, 1), count: count, cutTo: cutTo},
		latencies: slices.Repeat([]float64{ms(request.Timeout)}, count),
		endpoints: endpoints, good: make([]int, len(request.Endpoints)),
	}
}

func (t *tally) add(r *vegeta.Result) {
	delay := r.Timestamp.Sub(t.schedule.began) - t.schedule.due(r.Seq)
	t.summary.Mixed = t.summary.Mixed || t.delays != nil && t.summary.Status != int(r.Code)
	t.delays = append(t.delays, ms(max(delay, 0)))
	t.summary.Status, t.summary.Body = int(r.Code), string(r.Body)
	switch {
	case r.Code/100 == 2:
		t.good[t.endpoints[r.Seq]]++
		t.latencies[r.Seq] = ms(max(delay, 0) + r.Latency)
	case t.summary.FirstError == "":
		t.summary.FirstError = cmp.Or(r.Error, fmt.Sprint(r.Code, " ", http.StatusText(int(r.Code))))
	}
}

func (t *tally) report() load.Result {
	r, count := t.summary, t.schedule.count
	t.latencies, t.endpoints = t.latencies[:count], t.endpoints[:count]
	r.Requests, r.Took = count, time.Since(t.schedule.began)
	byEndpoint := make([][]float64, len(t.good))
	for i, endpoint := range t.endpoints {
		byEndpoint[endpoint] = append(byEndpoint[endpoint], t.latencies[i])
	}
	for i, own := range byEndpoint {
		e := load.EndpointResult{Requests: len(own), Errors: len(own) - t.good[i], Percentiles: percentiles(own)}
		r.Endpoints, r.Errors = append(r.Endpoints, e), r.Errors+e.Errors
	}
	// An interval is at least one CPU period long, so that it can be compared with throttling.
	per, sent := max(count/maxSlices, t.schedule.rate/10)+1, 0
	for part := range slices.Chunk(t.latencies, per) {
		sorted := slices.Sorted(slices.Values(part))
		sent += len(part)
		r.Intervals = append(r.Intervals, load.Interval{
			End:      t.schedule.due(uint64(sent)),
			MedianMS: sorted[load.Rank(50, len(part))],
			MaxMS:    sorted[len(part)-1],
		})
	}
	r.Percentiles = percentiles(t.latencies)
	slices.Sort(t.delays)
	if t.delays != nil {
		r.LateMS = t.delays[load.Rank(99, len(t.delays))]
	}
	return r
}

func percentiles(latencies []float64) map[string]float64 {
	sorted := slices.Sorted(slices.Values(latencies))
	found := map[string]float64{"max_ms": sorted[len(sorted)-1]}
	for _, p := range []int{50, 90, 99} {
		if i := load.Rank(p, len(sorted)); len(sorted)-1-i >= load.LeastAbove {
			found[fmt.Sprintf("p%d_ms", p)] = sorted[i]
		}
	}
	return found
}

func ms(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }
