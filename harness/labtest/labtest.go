// Package labtest puts limits on a testcontainers-go container, and checks what
// the kernel did with the expressions of a cgrouplab lab:
//
//	ctr, err := testcontainers.Run(ctx, "example/api", labtest.WithLimits("--memory=64m", "--memory-swap=64m"))
//	...
//	err = labtest.Check(ctx, ctr, "running", "working_set_peak < 48*MiB")
//
// Importing it raises the go line of your module to cgrouplab's, 1.26. From 1.25
// that line changes how your own program sets GOMAXPROCS, so to keep an older one,
// put these tests in a module of their own.
package labtest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/testcontainers/testcontainers-go"

	"github.com/cgrouplab/cgrouplab/harness/internal/host/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab/check"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/backend"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/observe"
)

// sampleTimeout bounds the wait for a fresh reading.
const sampleTimeout = 10 * time.Second

// Check returns an error unless every check holds for a container that was started
// WithLimits, be it running or ended. A value that was not measured is an error too.
//
// Checks read the container's life and its cgroup, as docs/observations.md lists them.
func Check(ctx context.Context, ctr testcontainers.Container, checks ...string) error {
	var d lab.Builder
	d.SetChecks(checks...)
	c, err := compile(d)
	if err != nil {
		return err
	}
	values, err := readValues(ctx, ctr, c.Containers[0])
	if err != nil {
		return fmt.Errorf("labtest: %w", err)
	}
	for _, e := range c.Expect {
		if judged := e.Evaluate(values); judged.Verdict != result.Pass {
			err = errors.Join(err, errors.New(check.Explain(judged)))
		}
	}
	return err
}

func compile(d lab.Builder) (*lab.Case, error) {
	d.SetName("test")
	d.SetProgram("test")
	l, err := lab.Build("labtest", lab.Options{}, d)
	if err != nil {
		return nil, fmt.Errorf("labtest: %w", err)
	}
	return l.Cases[0], nil
}

// readValues returns the container's last values, or else some from after the call.
func readValues(ctx context.Context, ctr testcontainers.Container, spec *lab.Container) (metric.Values, error) {
	first := -1
	for start := time.Now(); time.Since(start) < sampleTimeout; time.Sleep(50 * time.Millisecond) {
		described, err := ctr.Inspect(ctx)
		if err != nil {
			return nil, err
		}
		state, err := engine.StateOf(*described)
		if err != nil {
			return nil, err
		}
		file, err := ctr.CopyFileFromContainer(ctx, observe.FrameLogPath)
		if err != nil {
			return nil, fmt.Errorf("was the container started WithLimits? %w", err)
		}
		journal, err := io.ReadAll(file)
		if err := errors.Join(err, file.Close()); err != nil {
			return nil, err
		}
		r, err := observe.Replay(backend.ObserverConfig(spec), journal, observe.EngineState(state))
		if first < 0 {
			first = r.Samples
		}
		// The next reading may have been under way, so it takes two.
		if err != nil || state.Ended || r.Samples > first+1 && r.Values[metric.Running].True() {
			// The output is not in the journal, and an empty text would be taken for it.
			delete(r.Values, metric.Stdout)
			delete(r.Values, metric.Stderr)
			return r.Values, err
		}
	}
	return nil, fmt.Errorf("the container gave no reading in %v; is it started, and not paused?", sampleTimeout)
}
