//go:build linux

package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	vegeta "github.com/tsenart/vegeta/v12/lib"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent/load"
)

func TestAPercentileNeedsTenRequestsAboveIt(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for count, want := range map[int]map[string]float64{
		19:   {"max_ms": 19},
		20:   {"max_ms": 20, "p50_ms": 10},
		999:  {"max_ms": 999, "p50_ms": 500, "p90_ms": 900},
		1000: {"max_ms": 1000, "p50_ms": 500, "p90_ms": 900, "p99_ms": 990},
	} {
		var latencies []float64
		for _, n := range random.Perm(count) {
			latencies = append(latencies, float64(n+1))
		}
		if diff := cmp.Diff(want, percentiles(latencies)); diff != "" {
			t.Errorf("of %d: %s", count, diff)
		}
	}
}

func TestRequestsAreTimedFromWhenTheyWereDue(t *testing.T) {
	tally := newTally(load.Request{
		Endpoints: []load.Endpoint{{Weight: 1}}, Rate: 4, Duration: time.Second, Timeout: 3 * time.Second,
	}, new(atomic.Int64))
	began := time.Now()
	tally.schedule.began = began
	tally.add(&vegeta.Result{
		Seq: 1, Code: 200, Timestamp: began.Add(300 * time.Millisecond), Latency: 7 * time.Millisecond,
	})
	tally.add(&vegeta.Result{Seq: 0, Code: 204, Timestamp: began, Latency: 2 * time.Millisecond})
	tally.add(&vegeta.Result{
		Seq: 2, Code: 302, Timestamp: began.Add(500 * time.Millisecond), Latency: time.Millisecond,
	})
	if diff := cmp.Diff([]float64{2, 57, 3000, 3000}, tally.latencies); diff != "" {
		t.Error(diff)
	}
	if r := tally.report(); r.Requests != 4 || r.Errors != 2 || r.LateMS != 50 || r.FirstError != "302 Found" {
		t.Errorf("got %+v", r)
	}
}

func TestALoadThatIsCutCountsWhatWasSentAndHasItsRareRequests(t *testing.T) {
	var cutTo atomic.Int64
	tally := newTally(load.Request{
		Endpoints: []load.Endpoint{{Weight: 9999}, {Weight: 1}}, Rate: 100, Duration: 3 * time.Minute,
		Stages: []time.Duration{20 * time.Second, time.Minute},
	}, &cutTo)
	cutTo.Store(int64(20 * time.Second))
	for sent := uint64(0); ; sent++ {
		if _, stop := tally.schedule.Pace(0, sent); stop {
			break
		}
		tally.add(&vegeta.Result{Seq: sent, Code: 200})
	}
	if r := tally.report(); r.Requests != 2000 || r.Errors != 0 || r.Endpoints[1].Requests != 20 {
		t.Errorf("got %d requests, %d errors and %+v", r.Requests, r.Errors, r.Endpoints)
	}
}

func TestRequestsAreMixedByWeight(t *testing.T) {
	for _, test := range []struct {
		weights, want []int
		count         int
	}{
		{[]int{3, 1}, []int{750, 250}, 1000},
		{[]int{999, 1}, []int{980, 20}, 1000},
		{[]int{999, 1}, []int{15, 5}, 20},
		{[]int{5, 1, 1}, []int{1, 1, 1}, 3},
	} {
		var endpoints []load.Endpoint
		for _, weight := range test.weights {
			endpoints = append(endpoints, load.Endpoint{Weight: weight})
		}
		order, got := mix(endpoints, test.count), make([]int, len(endpoints))
		for _, i := range order {
			got[i]++
		}
		hasBurst := strings.Contains(fmt.Sprint(order), "1 1 1")
		if !slices.Equal(got, test.want) || !slices.Equal(order, mix(endpoints, test.count)) || got[1] > 2 &&
			!hasBurst {
			t.Errorf("%v: got %v", test.weights, order)
		}
	}
}
