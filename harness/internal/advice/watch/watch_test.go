package watch

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent/cgroupread"
	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/observe"
)

func TestFindings(t *testing.T) {
	const (
		cpu    = "duration_ms=10000 cpu_period_us=100000 nr_periods=100 "
		memory = "memory_max=100 memory_usage=95 shmem=0 "
	)
	for text, want := range map[string]string{
		cpu + "cpu_quota_us=100000 cpu_ms=2000 nr_throttled=1 throttled_ms=5":      "",
		cpu + "cpu_quota_us=50000 cpu_ms=5000 nr_throttled=100 throttled_ms=5000":  "throttled",
		cpu + "cpu_quota_us=50000 cpu_ms=1000 nr_throttled=10 throttled_ms=500":    "throttled-at-low-use",
		cpu + "cpu_quota_us=100000 cpu_ms=10000 nr_throttled=90 throttled_ms=100":  "throttled",
		cpu + "cpu_quota_us=100000 cpu_ms=9000 nr_throttled=90 throttled_ms=27000": "throttled more-threads-than-quota",

		cpu + "cpu_quota_us=200000 cpu_ms=5000 parent.cpu_quota_us=5000 parent.cpu_period_us=10000": "parent-quota",

		"memory_max=100 memory_usage=80 memory_anon=80 page_cache=0 shmem=0":        "",
		"memory_max=unlimited memory_usage=80 memory_anon=80 page_cache=0 shmem=0":  "",
		memory + "memory_anon=93 page_cache=2":                                      "memory-near-limit",
		memory + "memory_anon=5 page_cache=90":                                      "memory-reclaimable",
		memory + "memory_anon=5 page_cache=90 shmem=90":                             "memory-near-limit",
		memory + "memory_anon=5 page_cache=0 memory_kernel=90":                      "memory-kernel",
		memory + "memory_anon=5 page_cache=0 memory_kernel=90 slab_reclaimable=80":  "memory-reclaimable",
		memory + "memory_anon=5 page_cache=0 memory_kernel=90 slab_reclaimable=1":   "memory-near-limit",
		memory + "memory_anon=95 page_cache=0 memory_max=500 parent.memory_max=100": "memory-near-limit",

		"since_start.oom_kills=1 oom_kills=0":                 "child-oom-killed",
		"under_oom=1":                                         "stopped-at-memory-limit",
		"shm_size=100 shmem=99":                               "shm-full",
		"shm_size=100 shmem=300":                              "",
		"duration_ms=2000 io_read_ops=19 io_read_iops_max=10": "disk-limit",
		"duration_ms=2000 io_read_ops=9 io_read_iops_max=10":  "",
		"restarts=2":           "restarts",
		"pids_max=100 pids=50": "",
		"pids_max=100 pids=95": "pids-near-limit",
		"pids_max=100 pids=5 since_start.pids_denied=1":  "pids-near-limit",
		"pids_max=unlimited pids=95 parent.pids_max=100": "pids-near-limit",
	} {
		values := metric.Values{}
		for pair := range strings.FieldsSeq(text) {
			name, number, _ := strings.Cut(pair, "=")
			values[name], _ = metric.ParseNumber(number)
		}
		var rules []string
		for _, f := range findings(values) {
			rules = append(rules, f.Rule)
			if !slices.Contains(lab.Shipped(), f.Lab) || f.Evidence == "" {
				t.Errorf("%s: %+v", text, f)
			}
		}
		if got := strings.Join(rules, " "); got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

// watched returns a running container of which there are two samples.
func watched(t *testing.T) *Target {
	target := &Target{
		Existing: engine.Existing{Name: "web", Running: true},
		engine:   &engine.Engine{Info: engine.Info{Host: result.Host{Engine: engine.Docker, Cgroup: cgroup.V2}}},
		observer: observe.NewWindow(observe.Config{}, cgroup.V2, observe.NewTimeline()),
	}
	for _, throttled := range []string{"40", "45"} {
		err := target.add(cgroupread.Sample{
			Files:  map[string]string{"cpu.stat": "nr_throttled " + throttled, "memory.events": "oom_kill 0"},
			Limits: map[string]string{"nofile": "1024"},
			Parents: []map[string]string{
				{"memory.max": "max", "cpu.max": "20000 10000"}, {"memory.max": "4096", "cpu.max": "50000 100000"}, {},
			},
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return target
}

func verdict(t *testing.T, target *Target, texts ...string) result.Verdict {
	t.Helper()
	checks, err := ParseChecks(texts)
	if err != nil {
		t.Fatal(err)
	}
	return target.record(checks, time.Now()).Verdict
}

func TestCountersAreForTheWindow(t *testing.T) {
	target := watched(t)
	if got := verdict(t, target, "nr_throttled == 5", "since_start.nr_throttled == 45", "nofile == 1024",
		"parent.memory_max == 4096", "parent.cpu_quota_us == 50000", `host.cgroup == "v2"`); got != result.Pass {
		t.Errorf("got %s with %v", got, target.values())
	}
	if failing, none := verdict(t, target, "nr_throttled == 0"), verdict(t, target); failing != result.Fail ||
		none != result.Observed {
		t.Errorf("got %s and %s", failing, none)
	}
}

func TestNoCheckPassesOnACgroupThatIsGone(t *testing.T) {
	for name, change := range map[string]func(*Target){
		"ended":      func(t *Target) { t.Running, t.Ended, t.ExitCode = false, true, 137 },
		"restarted":  func(t *Target) { t.restarted = true },
		"removed":    func(t *Target) { t.Running, t.removed = false, true },
		"unreadable": func(t *Target) { t.unreadable = "no" },
	} {
		target := watched(t)
		change(target)
		for _, text := range []string{"oom_kills == 0", "since_start.oom_kills == 0"} {
			if got := verdict(t, target, text); got != result.Error {
				t.Errorf("%s: %s gave %s", name, text, got)
			}
		}
	}
}

func TestAWindowThatCouldShowNothingGetsACaution(t *testing.T) {
	checks, _ := ParseChecks([]string{"oom_kills == 0"})
	paused, short := watched(t), watched(t)
	paused.Paused = true
	_ = short.add(cgroupread.Sample{Files: map[string]string{"cpu.max": "50000 1000000"}})
	for want, target := range map[string]*Target{"paused": paused, "two CPU periods": short} {
		if r := target.record(checks, time.Now()); len(r.Cautions) != 1 || !strings.Contains(r.Cautions[0], want) {
			t.Errorf("want %q in %q", want, r.Cautions)
		}
	}
	if got := verdict(t, paused, "running"); got != result.Fail {
		t.Errorf("running gave %s for a paused container", got)
	}
}

func TestBadChecks(t *testing.T) {
	for text, want := range map[string]string{
		"nr_throtled == 0": "nr_throttled", "cpu_ms": "not true or false", "1 < 2": "tests nothing",
		"since_start.memory_max > 0": "unknown", `stdout == ""`: "unknown",
	} {
		if _, err := ParseChecks([]string{text}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}
