package loadgen

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent/load"
)

// portPollInterval is the time between two looks at the open ports.
const portPollInterval = 25 * time.Millisecond

// Listening returns the TCP ports that are open in the load generator's network namespace.
func (c *Client) Listening(ctx context.Context) ([]int, error) {
	r, err := c.roundTrip(ctx, load.Request{ListPorts: true}, Target{})
	return r.Listening, err
}

// WaitForPort waits until a port is open or, if port is 0, until any is that is not among those to ignore. As in Send,
// it is an error if the target ends first, and the error wraps load.ErrPortClosed if the time runs out.
func (c *Client) WaitForPort(ctx context.Context, target Target, port int, ignore []int) error {
	// Give up before the step does, so as to say why.
	deadline, _ := ctx.Deadline()
	left := time.Until(deadline)
	timeout := max(left-time.Second, left/2)
	what := fmt.Sprintf("port %d of %s", port, target.Name)
	if port == 0 {
		what = "a port of " + target.Name
	}
	for start := time.Now(); ; time.Sleep(portPollInterval) {
		listening, err := c.Listening(ctx)
		var own []int
		for _, open := range listening {
			if !slices.Contains(ignore, open) {
				own = append(own, open)
			}
		}
		switch {
		case target.endsWithin(0):
			return fmt.Errorf("%s ended before the load could start: %s", target.Name, target.ExitSummary())
		case err != nil:
			return err
		case slices.Contains(listening, port) || port == 0 && own != nil:
			return nil
		case time.Since(start) > timeout:
			return fmt.Errorf("%s %w in %v; %s",
				what, load.ErrPortClosed, timeout.Round(time.Second), portHint(target.Name, own))
		}
	}
}
