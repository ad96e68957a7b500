package metric

// StepMetrics are the results of any step.
var StepMetrics = []Metric{
	{Name: OK, Heading: "Accepted", Kind: Boolean},
	{Name: StepOutput, Heading: "Output", Kind: Text, Type: Noisy},
	{Name: ElapsedMS, Heading: "Took", Kind: Number, Unit: Milliseconds, Type: Noisy},
	{Name: AtMS, Heading: "Ended at", Kind: Number, Unit: Milliseconds, Type: Noisy},
}

// GetMetrics are the further results of a get step.
var GetMetrics = []Metric{{Name: HTTPStatus, Heading: "Status", Kind: Number}}

// QueryMetrics are the further results of a promql step.
var QueryMetrics = []Metric{{Name: QueryValue, Heading: "Value", Kind: Number, Type: Noisy}}

// LoadMetrics are the further results of a load step.
var LoadMetrics = []Metric{
	{Name: Requests, Heading: "Requests", Kind: Number},
	{Name: RequestErrors, Heading: "Errors", Kind: Number, Type: Noisy},
	{Name: P50MS, Heading: "p50", Kind: Number, Unit: Milliseconds, Type: Noisy, AlwaysCompared: true},
	{Name: P90MS, Heading: "p90", Kind: Number, Unit: Milliseconds, Type: Noisy, AlwaysCompared: true},
	{Name: P99MS, Heading: "p99", Kind: Number, Unit: Milliseconds, Type: Noisy, AlwaysCompared: true},
	{Name: MaxMS, Heading: "Slowest", Kind: Number, Unit: Milliseconds, Type: Noisy, AlwaysCompared: true},
	{Name: LateMS, Heading: "Sent late by", Kind: Number, Unit: Milliseconds, Type: Noisy},
}
