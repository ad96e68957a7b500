package diff

import "math"

// fisher returns the two-sided p-value of Fisher's exact test that k1 of n1 and k2 of n2 have the same cause: the
// chance of a split of k1+k2 between the two sides that is no more likely than this one.
func fisher(k1, n1, k2, n2 int) float64 {
	total := k1 + k2
	chance := func(k int) float64 {
		return math.Exp(logChoose(n1, k) + logChoose(n2, total-k) - logChoose(n1+n2, total))
	}
	const rounding = 1 + 1e-7
	observed, p := chance(k1), 0.0
	for k := max(0, total-n2); k <= min(total, n1); k++ {
		if c := chance(k); c <= observed*rounding {
			p += c
		}
	}
	return min(p, 1)
}

func logChoose(n, k int) float64 {
	logFactorial := func(n int) float64 {
		log, _ := math.Lgamma(float64(n + 1))
		return log
	}
	return logFactorial(n) - logFactorial(k) - logFactorial(n-k)
}
