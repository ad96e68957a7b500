// Package load is the protocol between the harness and the load generator, which makes a case's HTTP requests. Each
// side writes JSON, one value to a line.
package load

import (
	"errors"
	"time"
)

// LeastAbove is how many requests have to lie above a percentile for it to be reported.
const LeastAbove = 10

// A Request asks for HTTP requests to a port on the load generator's loopback. The zero Request cancels the
// previous one, and gets no Result of its own.
type Request struct {
	// ListPorts asks only for the Listening field of a Result, and sends nothing.
	ListPorts bool

	Endpoints []Endpoint
	// UntilReady repeats one request until its status is below 400. For a tcp URL, an open port is enough.
	UntilReady bool
	// Rate is the requests in a second. At 0 there is just one.
	Rate     int
	Duration time.Duration
	// Stages are the lengths, below Duration, to which the load may be cut. Each has its share of every endpoint.
	Stages []time.Duration
	// CutTo, in a Request of its own, ends the load that is running once it has that length. Its Result then covers
	// only the requests that were sent.
	CutTo time.Duration
	// StopOnError ends a load at its first failed request.
	StopOnError bool
	// MaxBody is how many bytes of a reply's body to report.
	MaxBody int64
	// Timeout bounds one request, and PortTimeout the wait for the port to open.
	Timeout, PortTimeout time.Duration
}

// An Endpoint is one kind of request. Its Weight says how often it is sent, against the others.
type Endpoint struct {
	URL, Method, Body string
	Header            map[string]string
	Weight            int
}

// An EndpointResult says how the requests to one Endpoint went.
type EndpointResult struct {
	Requests, Errors int
	Percentiles      map[string]float64
}

// A Result answers a Request.
type Result struct {
	// Closed says that the port never opened, and Listening lists those that did.
	Closed    bool
	Listening []int

	// Mixed says that the requests did not all get the same Status.
	Mixed bool
	// HostCPUBefore and HostCPUAfter are the first line of /proc/stat, from before and after the requests.
	HostCPUBefore, HostCPUAfter string

	// These fields describe the last request.
	Status int
	Body   string

	Requests, Errors int
	// FirstError is what went wrong with the first request that failed.
	FirstError string
	// Percentiles holds latencies in milliseconds, by their names in checks.
	Percentiles map[string]float64
	// Endpoints is in the order of the Request's.
	Endpoints []EndpointResult
	// LateMS is the 99th percentile of how late requests were sent.
	LateMS float64
	// Intervals divide the load into equal lengths of time. Took is the length of the whole load.
	Intervals []Interval
	Took      time.Duration
	// CPU is the time that the load generator itself has used since it started.
	CPU time.Duration
}

// An Interval holds the latencies of the requests that were due in a length of time.
type Interval struct {
	End             time.Duration
	MedianMS, MaxMS float64
}

// ErrPortClosed is the cause of a step's error when its server ran, but never listened on the step's port.
var ErrPortClosed = errors.New("did not open")

// ErrFellBehind is the cause of a run's error when the load generator sent its requests too late.
var ErrFellBehind = errors.New("the load generator fell behind")

// Rank returns the index of a percentile among n sorted values, by nearest rank.
func Rank(percent, n int) int { return (percent*n+99)/100 - 1 }
