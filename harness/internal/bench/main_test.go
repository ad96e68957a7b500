//go:build integration

// Package bench measures cgrouplab beside baselines, each pair in one run. A
// benchmark fails if it misses its target.
package bench

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/perf/benchmath"

	"github.com/cgrouplab/cgrouplab/harness/internal/e2e/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m, testenv.ForTestcontainers) }

// harness returns a contender that runs cgrouplab, and raises peak to the most
// MiB that it had resident. The figure from wait4 would begin at our own size.
func harness(b *testing.B, peak *float64, args ...string) func() {
	return func() {
		cmd := testenv.Command(b, args...)
		finish := testenv.Start(b, cmd)
		for ; ; time.Sleep(10 * time.Millisecond) {
			status := testenv.Must(os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid)))(b)
			_, rest, alive := strings.Cut(string(status), "VmHWM:")
			if !alive {
				break
			}
			*peak = max(*peak, testenv.Must(strconv.ParseFloat(strings.Fields(rest)[0], 64))(b)/1024)
		}
		finish().Want(b, 0)
	}
}

// race runs the contenders in turn, once to warm up and then rounds times, and
// returns the times of each.
func race(rounds int, contenders ...func()) [][]time.Duration {
	times := make([][]time.Duration, len(contenders))
	for round := range rounds + 1 {
		for i, contender := range contenders {
			start := time.Now()
			contender()
			if round > 0 {
				times[i] = append(times[i], time.Since(start))
			}
		}
	}
	return times
}

func median[T ~int64 | ~float64](values []T) T {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}

// atMost reports a figure, and fails the benchmark if it is above its target.
func atMost(b *testing.B, unit string, figure, target float64) {
	b.Helper()
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(figure, unit)
	if figure > target {
		b.Errorf("%.3f %s misses the target of %v", figure, unit, target)
	}
}

// ratio reports the median of each round's ratio to a baseline, and fails the benchmark if all of its interval is above
// the target. The interval is that of the sign test: 95% from six rounds on, and the whole range for fewer.
func ratio(b *testing.B, baseline string, ours, theirs []time.Duration, target float64) {
	b.Helper()
	ratios := make([]float64, len(ours))
	for i := range ours {
		ratios[i] = float64(ours[i]) / float64(theirs[i%len(theirs)])
	}
	low, high := slices.Min(ratios), slices.Max(ratios)
	if s := benchmath.AssumeNothing.Summary(benchmath.NewSample(ratios, &benchmath.DefaultThresholds),
		0.95); s.Warnings == nil {
		low, high = s.Lo, s.Hi
	}
	b.Logf("%v against %v for %s: %.3fx (%.3f to %.3f)", median(ours).Round(time.Millisecond),
		median(theirs).Round(time.Millisecond), baseline, median(ratios), low, high)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(ratios), "x-"+baseline)
	if low > target {
		b.Errorf("%.3fx to %.3fx of %s misses the target of %v", low, high, baseline, target)
	}
}
