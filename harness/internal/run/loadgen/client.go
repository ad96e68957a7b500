// Package loadgen is the client of the load generator, the program that makes a case's HTTP requests from inside the
// server's network namespace.
package loadgen

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent/load"
	"github.com/cgrouplab/cgrouplab/harness/internal/await"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/observe"
)

// maxLateness is how late 99% of a load's requests may be sent, on a host that is not emulated.
const maxLateness = 25 * time.Millisecond

// A Client is a connection to one load generator.
type Client struct {
	// mu serializes the writing of requests.
	mu       sync.Mutex
	requests *json.Encoder
	results  *json.Decoder
	// maxLateness is longer under emulation.
	maxLateness time.Duration
	cpuTime     time.Duration
}

// NewClient waits until a load generator that has been started is ready.
func NewClient(stdin io.Writer, stdout io.Reader, emulated bool) (*Client, error) {
	c := &Client{requests: json.NewEncoder(stdin), results: json.NewDecoder(stdout), maxLateness: maxLateness}
	if emulated {
		c.maxLateness *= 20
	}
	return c, c.results.Decode(new(load.Result))
}

// CPUTime returns what the load generator itself has used so far.
func (c *Client) CPUTime() time.Duration { return c.cpuTime }

// A Target is the server that requests go to.
type Target struct {
	Name string
	// Done is closed when the server has ended, and ExitSummary then says how. Both are nil if that cannot be known.
	Done        <-chan struct{}
	ExitSummary func() string
}

// endsWithin reports whether the target has ended, or does so within a time.
func (t Target) endsWithin(timeout time.Duration) bool {
	return t.Done != nil && await.Closed(t.Done, timeout)
}

// Send carries out a get step or, if the request has a rate, a load step. A server that ends meanwhile is a result. One
// that never listens is an error, since otherwise "not ok" would pass without a single request. An error that wraps
// load.ErrFellBehind comes with a result.
func (c *Client) Send(
	ctx context.Context, request load.Request, target Target, timeline *observe.Timeline,
) (observe.StepResult, error) {
	isLoad := request.Rate > 0
	if !isLoad {
		request.MaxBody = observe.MaxOutput + 1 // to recognise a body that is too long
	}
	// The load generator must give up before the step does, because it can say why.
	deadline, _ := ctx.Deadline()
	left := time.Until(deadline)
	request.PortTimeout = max(left-request.Duration-time.Second, left/10)

	r, err := c.roundTrip(ctx, request, target)
	ended, address := target.endsWithin(0), request.Endpoints[0].URL
	switch {
	case err != nil:
	case r.Closed && ended:
		err = fmt.Errorf("%s ended before the port of %s opened: %s", target.Name, address, target.ExitSummary())
	case r.Closed:
		err = fmt.Errorf("the port of %s %w in %v; %s",
			address, load.ErrPortClosed, request.PortTimeout.Round(time.Second), portHint(target.Name, r.Listening))
	}
	if err != nil {
		return observe.StepResult{}, err
	}
	if request.UntilReady {
		isReady := r.Errors == 0 || r.Status/100 == 3
		return observe.NewStepResult(isReady, r.FirstError), nil
	}
	if !isLoad {
		return c.getResult(r, target), nil
	}
	if r.LateMS > float64(c.maxLateness.Milliseconds()) && !ended {
		err = fmt.Errorf("%w: one request in a hundred left %.0f ms late, and %v is allowed; "+
			"lower the rate, or use a quieter host", load.ErrFellBehind, r.LateMS, c.maxLateness)
	}
	step := c.loadResult(r, target, timeline.Now()-r.Took)
	if len(r.Endpoints) > 1 {
		step.Endpoints = endpointsOf(request, r)
	}
	return step, err
}

func endpointsOf(request load.Request, r load.Result) (all []result.Endpoint) {
	for i, own := range r.Endpoints {
		values := metric.Values{metric.Requests: metric.Num(own.Requests), metric.RequestErrors: metric.Num(own.Errors)}
		for name, ms := range own.Percentiles {
			values[name] = metric.Num(ms)
		}
		e := request.Endpoints[i]
		all = append(all, result.Endpoint{Request: cmp.Or(e.Method, "GET") + " " + e.URL, Observed: values})
	}
	return all
}

// Cut ends the load that Send is waiting for, once that has a length.
func (c *Client) Cut(length time.Duration) {
	_ = c.write(load.Request{CutTo: length}) // if the load generator has gone, Send fails
}

func (c *Client) write(request load.Request) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.requests.Encode(request)
}

// roundTrip sends a request and waits for its result. It cuts the request short if the target ends.
func (c *Client) roundTrip(ctx context.Context, request load.Request, target Target) (load.Result, error) {
	if err := c.write(request); err != nil {
		return load.Result{}, err
	}
	var r load.Result
	decoded := make(chan error, 1)
	go func() { decoded <- c.results.Decode(&r) }()
	targetDone := target.Done
	for {
		select {
		case err := <-decoded:
			c.cpuTime = r.CPU
			return r, err
		case <-targetDone:
			targetDone = nil
			_ = c.write(load.Request{}) // if the load generator has gone, decoding fails too
		case <-ctx.Done():
			return load.Result{}, ctx.Err()
		}
	}
}

// targetDied reports whether requests failed because the target has ended, which may take a moment to be known.
func (c *Client) targetDied(r load.Result, target Target) bool {
	return r.Errors > 0 && r.Status == 0 && target.endsWithin(4*c.maxLateness)
}

func (c *Client) getResult(r load.Result, target Target) observe.StepResult {
	if c.targetDied(r, target) {
		return observe.NewStepResult(false, target.Name+" ended during the get: "+target.ExitSummary())
	}
	if r.Status == 0 {
		return observe.NewStepResult(r.Errors == 0, r.FirstError)
	}
	step := observe.NewStepResult(r.Errors == 0, r.Body)
	step.Values[metric.Status] = metric.Num(r.Status)
	if len(r.Body) > observe.MaxOutput {
		step.Excerpt = fmt.Sprintf("[a body of more than %d bytes]", observe.MaxOutput)
	}
	return step
}

func (c *Client) loadResult(r load.Result, target Target, start time.Duration) observe.StepResult {
	output := ""
	if c.targetDied(r, target) {
		output = target.Name + " ended during the load: " + target.ExitSummary()
	} else if r.Errors > 0 {
		output = fmt.Sprintf("%d of %d requests failed, the first with: %s", r.Errors, r.Requests, r.FirstError)
	}
	step := observe.NewStepResult(r.Errors == 0, output)
	if r.Status != 0 && !r.Mixed {
		step.Values[metric.Status] = metric.Num(r.Status)
	}
	step.HostCPU = observe.HostCPUWindow{Start: start, Length: r.Took, Before: r.HostCPUBefore, After: r.HostCPUAfter}
	step.Values[metric.Requests] = metric.Num(r.Requests)
	step.Values[metric.RequestErrors] = metric.Num(r.Errors)
	step.Values[metric.LateMS] = metric.Num(r.LateMS)
	for name, ms := range r.Percentiles {
		step.Values[name] = metric.Num(ms)
	}
	samples := map[string][]metric.Value{}
	for _, interval := range r.Intervals {
		samples[metric.AtMS] = append(samples[metric.AtMS], metric.Num((start + interval.End).Milliseconds()))
		samples[metric.P50MS] = append(samples[metric.P50MS], metric.Num(interval.MedianMS))
		samples[metric.MaxMS] = append(samples[metric.MaxMS], metric.Num(interval.MaxMS))
	}
	step.Samples = samples
	return step
}

func portHint(name string, listening []int) string {
	if listening == nil {
		return name + " listens on no port; check its arguments, or raise the timeout"
	}
	return fmt.Sprintf("%s listens on %v; name one of those, and have it accept connections to 127.0.0.1",
		name, listening)
}
