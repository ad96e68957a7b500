package metric

// StepMetrics are the results of any step.
var StepMetrics = []Metric{
	{Name: OK, Heading: "Accepted", Kind: Boolean},
	{Name: StepOutput, Heading: "Output", Kind: Text, Type: Noisy},
	{Name: ElapsedMS, Heading: "Took", Kind: Number, Unit: Milliseconds, Type: Noisy},
	{Name: AtMS, Heading: "Ended at", Kind: Number, Unit: Milliseconds, Type: Noisy},
}

// StatusMetrics are the further results of a step that sends requests or runs a command.
var StatusMetrics = []Metric{{Name: Status, Heading: "Status", Kind: Number}}

// ReadyMetrics are the further results of a step that waits until a container is ready or healthy.
var ReadyMetrics = []Metric{{Name: ReadyMS, Heading: "Ready after", Kind: Number, Unit: Milliseconds, Type: Noisy}}

// QueryMetrics are the further results of a promql step.
var QueryMetrics = []Metric{{Name: QueryValue, Heading: "Value", Kind: Number, Type: Noisy}}

// LoadMetrics are the further results of a load step.
var LoadMetrics = []Metric{
	{Name: Requests, Heading: "Requests", Kind: Number},
	{Name: RequestErrors, Heading: "Errors", Kind: Number, Type: Noisy},
	{Name: P50MS, Heading: "p50", Kind: Number, Unit: Milliseconds, Type: Noisy, Cost: GatedCost},
	{Name: P90MS, Heading: "p90", Kind: Number, Unit: Milliseconds, Type: Noisy, Cost: GatedCost},
	{Name: P99MS, Heading: "p99", Kind: Number, Unit: Milliseconds, Type: Noisy, Cost: GatedCost},
	// One wait for a CPU is enough to delay the slowest request by a few milliseconds.
	{Name: MaxMS, Heading: "Slowest", Kind: Number, Unit: Milliseconds, Type: Noisy, Cost: GatedCost, MinChange: 10},
	{Name: LateMS, Heading: "Sent late by", Kind: Number, Unit: Milliseconds, Type: Noisy},
}
