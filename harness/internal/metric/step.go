package metric

// StepMetrics are the results of any step.
var StepMetrics = []Metric{
	{Name: "ok", Heading: "Accepted", Kind: Boolean},
	{Name: "output", Heading: "Output", Kind: Text, Type: Noisy},
	{Name: "elapsed_ms", Heading: "Took", Kind: Number, Unit: Milliseconds, Type: Noisy},
	{Name: "at_ms", Heading: "Ended at", Kind: Number, Unit: Milliseconds, Type: Noisy},
}

// GetMetrics are the further results of a get step.
var GetMetrics = []Metric{{Name: "status", Heading: "Status", Kind: Number}}

// LoadMetrics are the further results of a load step.
var LoadMetrics = []Metric{
	{Name: "requests", Heading: "Requests", Kind: Number},
	{Name: "errors", Heading: "Errors", Kind: Number, Type: Noisy},
	{Name: "p50_ms", Heading: "p50", Kind: Number, Unit: Milliseconds, Type: Noisy, AlwaysCompared: true},
	{Name: "p90_ms", Heading: "p90", Kind: Number, Unit: Milliseconds, Type: Noisy, AlwaysCompared: true},
	{Name: "p99_ms", Heading: "p99", Kind: Number, Unit: Milliseconds, Type: Noisy, AlwaysCompared: true},
	{Name: "max_ms", Heading: "Slowest", Kind: Number, Unit: Milliseconds, Type: Noisy, AlwaysCompared: true},
	{Name: "late_ms", Heading: "Sent late by", Kind: Number, Unit: Milliseconds, Type: Noisy},
}
