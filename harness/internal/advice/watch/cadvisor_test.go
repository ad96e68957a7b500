package watch

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/host/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// addScrape gives a target a kubelet's metrics from one second, as words such as memory_rss=9.
func addScrape(t *testing.T, target *Target, second int, metrics string) {
	text := "# TYPE container_memory_rss gauge\n" +
		`container_memory_rss{container="app",id="/kubepods/pod2/cd34",pod="other"} 1 1` + "\n"
	for word := range strings.FieldsSeq(metrics) {
		name, value, _ := strings.Cut(word, "=")
		text += fmt.Sprintf("container_%s{container=\"app\",id=\"/kubepods/pod1/ab12\",pod=\"web\"} %s %d\n", name,
			value,
			1e12+1000*int64(second))
	}
	s, err := parseScrape([]byte(text), []string{"web"})
	own, pod, found := s.container("ab12")
	if err != nil || !found || len(s.cgroups) != 1 {
		t.Fatalf("got %+v, %v", s, err)
	}
	target.addMetrics(newSession(), own, pod)
}

func newPodTarget() *Target {
	target := newTarget(engine.Existing{Name: "web/app", Running: true}, result.Host{})
	target.inPod = true
	return target
}

func TestAKubeletsMetrics(t *testing.T) {
	const constant = "spec_memory_limit_bytes=0 spec_cpu_period=100000 memory_usage_bytes=5e+06 " +
		"memory_max_usage_bytes=0 " +
		"oom_events_total=0 "
	target := newPodTarget()
	addScrape(t, target, 0, constant+"cpu_usage_seconds_total=7")
	addScrape(t, target, 0, constant+"cpu_usage_seconds_total=7")
	addScrape(t, target, 14, constant+"cpu_usage_seconds_total=10.5")
	if got := verdict(t, target, "cpu_ms == 3500", "duration_ms == 14000", "memory_max == unlimited",
		"cpu_quota_us == unlimited"); got != result.Pass || target.count != 2 {
		t.Errorf("got %s with %v", got, target.values())
	}
	for _, check := range []string{"oom_kills == 0", "nr_throttled == 0", "memory_peak < 1*GiB", "shmem == 0"} {
		if got := verdict(t, target, check); got != result.Error {
			t.Errorf("%s gave %s", check, got)
		}
	}
}

func TestHowTheLimitsFit(t *testing.T) {
	const limits = "spec_memory_limit_bytes=104857600 spec_cpu_period=100000 spec_cpu_quota=100000 " +
		"memory_total_inactive_file_bytes=0 "
	memory := func(peak, anonymous, cache int) string {
		return fmt.Sprintf("memory_max_usage_bytes=%d memory_usage_bytes=%d memory_rss=%d memory_cache=%d "+
			"memory_total_active_file_bytes=%[4]d ", peak<<20, (anonymous+cache)<<20, anonymous<<20, cache<<20)
	}
	for _, test := range []struct {
		memory              string
		cpuSeconds          float64
		throttled, restarts int
		wantMemory, wantCPU judgement
	}{
		{memory(95, 95, 0), 9, 50, 0, tooTight, tooTight},
		{memory(95, 10, 85), 5, 0, 0, "", ""},
		{memory(10, 10, 0), 1, 0, 0, tooWide, tooWide},
		{memory(80, 10, 0), 1, 1, 0, "", ""}, // it needed more at its start
		{memory(0, 10, 0), 5, 0, 0, "", ""},  // its peak is not known
		{memory(10, 10, 0), 1, 0, 1, "", ""},
	} {
		target := newPodTarget()
		target.Restarts = test.restarts
		const cpu = "cpu_usage_seconds_total=%v cpu_cfs_periods_total=%d cpu_cfs_throttled_periods_total=%d"
		addScrape(t, target, 0, limits+test.memory+fmt.Sprintf(cpu, 0, 0, 0))
		addScrape(t, target, 10, limits+test.memory+fmt.Sprintf(cpu, test.cpuSeconds, 100, test.throttled))
		if got := target.conclude(nil, nil, time.Now()).fit; got.memory != test.wantMemory || got.cpu != test.wantCPU {
			t.Errorf("%+v: got %q and %q", test, got.memory, got.cpu)
		}
		if text := textOf(target, render.Text); !strings.Contains(text, "no proof") ||
			strings.Contains(text, "--memory") {
			t.Errorf("got %s", text)
		}
	}
}

func TestGrowth(t *testing.T) {
	for mebibytes, want := range map[[3]int]bool{{10, 20, 30}: true, {10, 30, 30}: false, {10, 10, 11}: false} {
		w := window{Values: metric.Values{metric.MemoryMax: metric.Num(100 << 20)}, series: series{}}
		for i, n := range mebibytes {
			w.series[metric.AtMS] = append(w.series[metric.AtMS], metric.Num(5000*i))
			w.series[metric.MemoryAnon] = append(w.series[metric.MemoryAnon], metric.Num(n<<20))
		}
		if got := growing(w); (got != nil) != want || want && !strings.HasSuffix(got[0].Text, "in about 35s") {
			t.Errorf("%v: got %+v", mebibytes, got)
		}
	}
}
