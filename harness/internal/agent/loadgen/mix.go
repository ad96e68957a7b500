//go:build linux

package main

import (
	"math/rand/v2"
	"slices"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent/load"
)

const (
	// minSends is how often even the rarest endpoint is sent. It is the fewest that give a median.
	minSends = 2 * load.LeastAbove
	// burst is how many requests to one endpoint follow each other at least once. Within an hour, real traffic brings
	// even rare requests together like that, and a short load would not.
	burst = 3
)

// mix returns the endpoint of each of a load's requests. Their order is random, and the same in each run.
func mix(endpoints []load.Endpoint, count int) []int {
	var groups [][]int
	for i, sends := range shares(endpoints, count) {
		first := min(sends, burst)
		groups = append(groups, slices.Repeat([]int{i}, first))
		groups = append(groups, slices.Repeat([][]int{{i}}, sends-first)...)
	}
	random := rand.New(rand.NewPCG(1, 2))
	random.Shuffle(len(groups), func(i, j int) { groups[i], groups[j] = groups[j], groups[i] })
	return slices.Concat(groups...)
}

// shares divides the requests by weight. A rare endpoint gets minSends, unless that would leave the common ones less
// than half of a short load.
func shares(endpoints []load.Endpoint, count int) []int {
	sends := slices.Repeat([]int{min(minSends, max(count/len(endpoints)/2, 1))}, len(endpoints))
	// Each further request goes to the endpoint that is furthest behind its weight.
	for given := sends[0] * len(sends); given < count; given++ {
		next := 0
		for i, e := range endpoints {
			if (2*sends[i]+1)*endpoints[next].Weight < (2*sends[next]+1)*e.Weight {
				next = i
			}
		}
		sends[next]++
	}
	return sends
}
