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
	"slices"
	"time"

	"github.com/testcontainers/testcontainers-go"

	"github.com/cgrouplab/cgrouplab/harness/internal/host/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab/check"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/observe"
)

// sampleTimeout bounds the wait for a fresh reading.
const sampleTimeout = 10 * time.Second

// An error of Check matches one of these under errors.Is, or both if its checks went both ways. It matches neither if
// a check is written wrongly.
var (
	// ErrFailed says that a check does not hold.
	ErrFailed = errors.New("a check failed")
	// ErrNotMeasured says that a check could not be judged, because a value or the whole container could not be read.
	ErrNotMeasured = errors.New("a value was not measured")
)

// A kindError has the text of its cause, and also matches a kind.
type kindError struct {
	error
	kind error
}

func (e kindError) Unwrap() []error { return []error{e.error, e.kind} }

// Check returns an error unless every check holds for a container that was started
// WithLimits, be it running or ended. A value that was not measured is an error too.
//
// Checks read the container's life and its cgroup, as docs/observations.md lists them.
func Check(ctx context.Context, ctr testcontainers.Container, checks ...string) error {
	list, err := check.ParseList(checks, slices.Concat(metric.ContainerMetrics, metric.CgroupMetrics))
	if err == nil && len(list) == 0 {
		err = errors.New("there are no checks; give at least one")
	}
	if err != nil {
		return fmt.Errorf("labtest: %w", err)
	}
	values, err := readValues(ctx, ctr, observe.Config{Name: "app", HasAgent: true, Files: list.Files()})
	if err != nil {
		return kindError{fmt.Errorf("labtest: %w", err), ErrNotMeasured}
	}
	for _, judged := range list.Evaluate(values) {
		kind := ErrNotMeasured
		if judged.Verdict == result.Fail {
			kind = ErrFailed
		}
		if judged.Verdict != result.Pass {
			err = errors.Join(err, kindError{errors.New(check.Explain(judged)), kind})
		}
	}
	return err
}

// Values holds what was measured of a container, by the names that checks use. A value that was not measured is in
// neither map.
type Values struct {
	// Numbers has sizes in bytes. A limit that is not set is +Inf.
	Numbers map[string]float64
	// Texts has the other values, such as outcome, and "true" or "false" for one such as running.
	Texts map[string]string
}

// Measure returns the values of a container that was started WithLimits, be it running or ended. Its error matches
// ErrNotMeasured.
func Measure(ctx context.Context, ctr testcontainers.Container) (Values, error) {
	read, err := readValues(ctx, ctr, observe.Config{Name: "app", HasAgent: true})
	if err != nil {
		return Values{}, kindError{fmt.Errorf("labtest: %w", err), ErrNotMeasured}
	}
	values := Values{Numbers: map[string]float64{}, Texts: map[string]string{}}
	for name, v := range read {
		switch _, isDocumented := metric.Find(name, metric.ContainerMetrics, metric.CgroupMetrics); {
		case !isDocumented || v.IsZero():
		case v.Kind() == metric.Number:
			values.Numbers[name] = v.Float()
		default:
			values.Texts[name] = v.String()
		}
	}
	return values, nil
}

// readValues returns the container's last values, or else some from after the call.
func readValues(ctx context.Context, ctr testcontainers.Container, config observe.Config) (metric.Values, error) {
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
		r, err := observe.Replay(config, journal, observe.EngineState(state))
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
