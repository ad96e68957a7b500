package run

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent/load"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
)

// mostLate is how late all but one in a hundred requests have to be sent.
const mostLate = 25 * time.Millisecond

// A Sender is the harness's end of the program that makes requests.
type Sender struct {
	orders   *json.Encoder
	reports  *json.Decoder
	emulated bool
	// cpu is what it has used so far, which is no one else's work.
	cpu time.Duration
}

// NewSender waits until a sender that has been started is ready.
func NewSender(orders io.Writer, reports io.Reader, emulated bool) (*Sender, error) {
	s := &Sender{orders: json.NewEncoder(orders), reports: json.NewDecoder(reports), emulated: emulated}
	return s, s.reports.Decode(new(load.Report))
}

// A Server is what a step sends its requests to.
type Server struct {
	// Ended is closed when it has ended, and Fate then says how.
	Ended <-chan struct{}
	Fate  func() string
}

// Send carries out a get or a load. A server that ends under it is an outcome;
// one that never listens is an error, or "not ok" would pass without a request.
func (s *Sender) Send(ctx context.Context, step *lab.Step, server Server, clock *Clock) (Deed, error) {
	order := step.Request
	if step.Verb == lab.Get {
		order.Keep = maxChecked + 1 // to tell a body that is too long
	}
	// The sender gives up first, as it can tell why.
	deadline, _ := ctx.Deadline()
	left := time.Until(deadline)
	order.Patience = max(left-order.Duration-time.Second, left/10)
	report, err := s.exchange(ctx, order, server.Ended)
	ended := isClosed(server.Ended)
	switch late := s.allowance(); {
	case err != nil:
		return Deed{}, err
	case report.Closed && ended:
		return Deed{}, fmt.Errorf("%s ended before the port of %s opened: %s", step.Target, order.URL, server.Fate())
	case report.Closed:
		return Deed{}, fmt.Errorf("the port of %s %w in %v; %s", order.URL, load.ErrPortClosed, order.Patience.Round(time.Second), hint(step.Target, report.Listening))
	case step.Verb == lab.Load && report.LateMS > float64(late.Milliseconds()) && !ended:
		return Deed{}, fmt.Errorf("the sender fell behind: one request in a hundred left %.0f ms late, and %v is allowed; lower the rate, or use a quieter host", report.LateMS, late)
	}

	output, answered := report.Trouble, step.Verb == lab.Get && report.Status != 0
	switch {
	case answered:
		output = report.Body
	// A server may take a moment to be known as dead.
	case report.Errors > 0 && report.Status == 0 && server.Ended != nil && (ended || closesWithin(server.Ended, 4*s.allowance())):
		output = fmt.Sprintf("%s ended during the %s: %s", step.Target, step.Verb, server.Fate())
	case report.Errors > 0 && step.Verb == lab.Load:
		output = fmt.Sprintf("%d of %d requests failed, the first with: %s", report.Errors, report.Requests, report.Trouble)
	}
	deed := Did(report.Errors == 0, output)
	if answered {
		deed.Values["status"] = metric.Num(report.Status)
	}
	if len(report.Body) > maxChecked { // and the sender has kept no more of it
		deed.shown = fmt.Sprintf("[a body of more than %d bytes]", maxChecked)
	}
	if step.Verb == lab.Load {
		deed.addLoad(report, clock.Now()-report.Took)
	}
	return deed, nil
}

func (s *Sender) allowance() time.Duration {
	if s.emulated {
		return 20 * mostLate
	}
	return mostLate
}

// exchange sends an order, and cuts it short if the server ends.
func (s *Sender) exchange(ctx context.Context, order load.Order, ended <-chan struct{}) (load.Report, error) {
	if err := s.orders.Encode(order); err != nil {
		return load.Report{}, err
	}
	var report load.Report
	answered := make(chan error, 1)
	go func() { answered <- s.reports.Decode(&report) }()
	for {
		select {
		case err := <-answered:
			s.cpu = report.CPU
			return report, err
		case <-ended:
			ended, _ = nil, s.orders.Encode(load.Order{}) // if it has gone, its report fails
		case <-ctx.Done():
			return load.Report{}, ctx.Err()
		}
	}
}

func (d *Deed) addLoad(report load.Report, began time.Duration) {
	d.Values["requests"], d.Values["errors"], d.Values["late_ms"] = metric.Num(report.Requests), metric.Num(report.Errors), metric.Num(report.LateMS)
	for name, ms := range report.Percentiles {
		d.Values[name] = metric.Num(ms)
	}
	d.Samples = map[string][]metric.Value{}
	for _, slice := range report.Slices {
		for name, n := range map[string]float64{"at_ms": float64((began + slice.End).Milliseconds()), "p50_ms": slice.MedianMS, "max_ms": slice.MaxMS} {
			d.Samples[name] = append(d.Samples[name], metric.Num(n))
		}
	}
}

func hint(name string, listening []int) string {
	if listening == nil {
		return name + " listens on no port; check its arguments, or raise the timeout"
	}
	return fmt.Sprintf("%s listens on %v; name one of those, and have it accept connections to 127.0.0.1", name, listening)
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func closesWithin(c <-chan struct{}, limit time.Duration) bool {
	select {
	case <-c:
		return true
	case <-time.After(limit):
		return false
	}
}
