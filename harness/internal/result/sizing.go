package result

// Resources are the requests and limits of one container. What is not set is zero.
type Resources struct {
	MilliCPU      int64 `json:"cpu_request_m"`
	CPULimit      int64 `json:"cpu_limit_m,omitempty"`
	MemoryRequest int64 `json:"memory_request"`
	MemoryLimit   int64 `json:"memory_limit"`
	// Env holds the variable that sets its heap.
	Env map[string]string `json:"env,omitempty"`
}

// A Sizing is what size has proven, and with what.
type Sizing struct {
	Resources Resources `json:"resources"`
	// Verified says that the resources were given, and not found by a search.
	Verified bool `json:"verified,omitempty"`
	// Load describes the measured load, and is "" for a job.
	Load string `json:"load,omitempty"`
	// Proofs is how many runs in a row passed.
	Proofs int     `json:"proofs"`
	Growth *Growth `json:"growth,omitempty"`
}

// Growth is the trend of a program's memory in the second half of a long load, in bytes a minute.
type Growth struct {
	// Rate is the best estimate, and Bound the fastest growth that the run could have missed.
	Rate  float64 `json:"per_minute"`
	Bound float64 `json:"bound_per_minute"`
	// OfLiveHeap says that those are of the heap after collections. TotalBound is then that of all anonymous memory.
	OfLiveHeap bool    `json:"of_live_heap,omitempty"`
	TotalBound float64 `json:"total_bound_per_minute,omitempty"`
	// Seconds is the length of the load.
	Seconds float64 `json:"load_s"`
}
