package report

import (
	"strings"
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

func TestOverviewSplitsTheHighestSample(t *testing.T) {
	mib := func(sizes ...int) (values []metric.Value) {
		for _, n := range sizes {
			values = append(values, metric.Num(n<<20))
		}
		return values
	}
	samples := map[string][]metric.Value{
		"at_ms": mib(0, 0, 0), "memory_usage": mib(2, 80, 4), "memory_anon": mib(1, 1, 1), "page_cache": mib(0, 12, 0),
		"shmem": mib(0, 10, 0), "memory_kernel": mib(1, 66, 3),
	}
	r := &result.Record{
		Containers: []result.Container{{Samples: samples}},
		Observed: metric.Values{
			"running": metric.Bool(false), "outcome": metric.Str("oom-killed"), "exit_code": metric.Num(137),
			"duration_ms": metric.Num(2000), "memory_peak": mib(96)[0], "memory_max": mib(128)[0],
			"memory_usage": mib(4)[0], "cpu_ms": metric.Num(500), "cpu_quota_us": metric.Num(50000),
			"cpu_period_us": metric.Num(100000), "nr_periods": metric.Num(20), "nr_throttled": metric.Num(3),
			"throttled_ms": metric.Num(90), "io_write_bytes": mib(6)[0], "io_write_bps_max": mib(4)[0],
			"io_stall_ms": metric.Num(1000),
		},
	}
	//nolint:lll // each line is one sentence
	const want = `The kernel OOM-killed it after 2 s, with exit code 137.
Its memory peaked at 96 MiB, which is 75% of its limit of 128 MiB.
The highest sample, 80 MiB, was 1 MiB anonymous, 10 MiB shared and tmpfs, 66 MiB kernel, 2 MiB file cache and 1 MiB other.
It used 0.25 CPUs on average, which is 50% of its limit of 0.5. It was throttled in 3 of 20 periods, for 90 ms over all CPUs.
It wrote 3 MiB a second to disk, of its limit of 4 MiB.
It waited for I/O 50% of the time.`
	if got := strings.Join(Overview(r), "\n"); got != want {
		t.Errorf("got\n%s", got)
	}
	var stacked float64
	for _, band := range (containerSample{samples: samples}).memoryBands() {
		stacked += band.Points[1].Y
	}
	if stacked != 80<<20 {
		t.Errorf("the chart stacks %v bytes", stacked)
	}
}
