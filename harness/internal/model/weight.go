package model

import (
	"fmt"
	"math"
)

// The range of cpu.shares that the kernel accepts.
const (
	minShares = 2
	maxShares = 262144
)

// firstQuadratic is the release in which each runtime changed its formula.
var firstQuadratic = map[string]Version{"runc": {1, 3, 2}, "crun": {1, 23, 0}}

// Weight returns the cpu.weight that a container runtime writes for v1 shares.
func Weight(runtime string, version Version, shares int64) (int64, error) {
	first, known := firstQuadratic[runtime]
	if !known {
		return 0, fmt.Errorf("the weight formula of the runtime %q is not known", runtime)
	}
	if version.AtLeast(first) {
		return quadraticWeight(shares), nil
	}
	return linearWeight(shares), nil
}

// linearWeight maps shares 2..262144 onto weights 1..10000 in a straight line,
// which takes the default of 1024 to 39. Shares of 0 leave the default weight.
func linearWeight(shares int64) int64 {
	if shares == 0 {
		return 100
	}
	return 1 + (clampShares(shares)-minShares)*9999/(maxShares-minShares)
}

// quadraticWeight maps the same range along a curve that takes 1024 to 100.
func quadraticWeight(shares int64) int64 {
	switch {
	case shares == 0:
		return 100
	case shares <= minShares:
		return 1
	case shares >= maxShares:
		return 10000
	}
	l := math.Log2(float64(shares))
	return int64(math.Ceil(math.Pow(10, (l*l+125*l)/612-7.0/34)))
}

func clampShares(shares int64) int64 { return min(max(shares, minShares), maxShares) }
