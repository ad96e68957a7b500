package metric

// Median returns the median of sorted numbers, of which there is at least one.
func Median(sorted []float64) float64 { return sorted[(len(sorted)-1)/2]/2 + sorted[len(sorted)/2]/2 }
