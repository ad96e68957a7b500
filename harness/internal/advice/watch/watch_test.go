package watch

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/finding"
	"github.com/cgrouplab/cgrouplab/harness/internal/advice/why"
	"github.com/cgrouplab/cgrouplab/harness/internal/agent/cgroupread"
	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/host/engine"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/observe"
	"github.com/cgrouplab/cgrouplab/internal/owncgroup"
)

func TestFindings(t *testing.T) {
	const (
		cpu    = "duration_ms=10000 cpu_period_us=100000 nr_periods=100 "
		memory = "memory_max=100 memory_usage=95 shmem=0 "

		halfACPU = cpu + "cpu_quota_us=50000 cpu_ms=5000 nr_throttled=100 "
	)
	for text, want := range map[string]string{
		cpu + "cpu_quota_us=100000 cpu_ms=2000 nr_throttled=1 throttled_ms=5":      "",
		cpu + "cpu_quota_us=50000 cpu_ms=5000 nr_throttled=100 throttled_ms=5000":  "throttled",
		cpu + "cpu_quota_us=50000 cpu_ms=1000 nr_throttled=10 throttled_ms=500":    "throttled-at-low-use",
		cpu + "cpu_quota_us=100000 cpu_ms=10000 nr_throttled=90 throttled_ms=100":  "throttled",
		cpu + "cpu_quota_us=100000 cpu_ms=9000 nr_throttled=90 throttled_ms=27000": "throttled more-threads-than-quota",

		halfACPU + "throttled_ms=10100 cpu_stall_ms=4300": "throttled",
		halfACPU + "throttled_ms=15000 cpu_stall_ms=100":  "throttled more-threads-than-quota",
		halfACPU + "throttled_ms=15000 cpu_stall_ms=7000": "throttled more-threads-than-quota",

		cpu + "cpu_quota_us=10000 cpu_ms=950 nr_throttled=95 throttled_ms=18050 cpu_stall_ms=9025": "throttled " +
			"more-threads-than-quota",

		cpu + "cpu_quota_us=200000 cpu_ms=5000 | " + cpu + "cpu_quota_us=50000 nr_throttled=90": "parent-quota",

		cpu + "cpu_quota_us=50000 cpu_ms=5000 nr_throttled=9 throttled_ms=5000 | " + cpu +
			"cpu_quota_us=50000 nr_throttled=91": "throttled",

		"duration_ms=1000 memory_high=50 memory_usage=50 high_events=9 memory_stall_ms=900": "above-memory-high",
		"duration_ms=1000 memory_high=50 memory_usage=50 high_events=9 memory_stall_ms=9":   "",
		"duration_ms=1000 memory_stall_ms=900":                                              "memory-pressure",

		memory + "memory_anon=5 page_cache=90 duration_ms=1000 refaults=900000": "thrashing",
		memory + "memory_anon=5 page_cache=90 active_file=0 inactive_file=1":    "memory-near-limit",

		"memory_usage=48 | " + memory + "memory_anon=95 page_cache=0": "parent-near-limit",
		"memory_usage=48 | " + memory + "memory_anon=5 page_cache=90": "",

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
		"shm_size=100 shmem=99 shm_used=99":                   "shm-full",
		"shm_size=100 shmem=95 shm_used=2":                    "",
		"shm_size=100 shmem=95":                               "not-checked",
		"duration_ms=2000 io_read_ops=19 io_read_iops_max=10": "disk-limit",
		"duration_ms=2000 io_read_ops=9 io_read_iops_max=10":  "",
		"pids_max=100 pids=50":                                "",
		"pids_max=100 pids=95":                                "pids-near-limit",
		"pids_max=100 pids=5 since_start.pids_denied=1":       "pids-near-limit",
		"pids_max=unlimited pids=95 parent.pids_max=100":      "pids-near-limit",
	} {
		// The values of a parent follow a bar.
		var all []metric.Values
		for part := range strings.SplitSeq(text, "|") {
			all = append(all, metric.Values{})
			for pair := range strings.FieldsSeq(part) {
				name, number, _ := strings.Cut(pair, "=")
				all[len(all)-1][name], _ = metric.ParseNumber(number)
			}
		}
		var rules []string
		for _, f := range (window{Values: all[0], parents: all[1:]}).findings() {
			rules = append(rules, string(f.Rule))
			if f.Fails() && (f.Evidence == "" || f.Fix == "") {
				t.Errorf("%s: %+v", text, f)
			}
		}
		if got := strings.Join(rules, " "); got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func newSession() *session { return &session{timeline: observe.NewTimeline()} }

// watched returns a running container of which there are two samples.
func watched(t *testing.T) *Target {
	target := newTarget(engine.Existing{Name: "web", Running: true},
		result.Host{Engine: engine.Docker, Cgroup: cgroup.V2})
	for _, throttled := range []string{"40", "45"} {
		err := target.addFiles(newSession(), cgroupread.Sample{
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
	return target.conclude(checks, nil, time.Now()).Verdict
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

// addFiles adds a sample with details, given its files as pairs of a name and a text.
func addFiles(t *testing.T, target *Target, pairs ...string) {
	sample := cgroupread.Sample{
		Files: map[string]string{owncgroup.StackedDisksFile: "253:0 8:0\n"}, Limits: map[string]string{},
	}
	for pair := range slices.Chunk(pairs, 2) {
		sample.Files[pair[0]] = pair[1]
	}
	if err := target.addFiles(newSession(), sample); err != nil {
		t.Fatal(err)
	}
}

func textOf(target *Target, format render.Format) string {
	var out strings.Builder
	_ = Write(&out, format, render.Style{}, []Watched{target.conclude(nil, nil, time.Now())})
	return strings.Join(strings.Fields(out.String()), " ")
}

func TestAWindowThatCouldShowNothingDoesNotPass(t *testing.T) {
	paused, wasPaused, short, looping := watched(t), watched(t), watched(t), watched(t)
	paused.Paused, looping.Restarts = true, 4
	addFiles(t, wasPaused, "cgroup.events", "populated 1\nfrozen 1\n")
	addFiles(t, short, "cpu.max", "50000 1000000")
	for text, target := range map[string]*Target{
		"oom_kills == 0": paused, "nr_throttled < 9": wasPaused, "nr_throttled < 8": short,
		"since_start.oom_kills == 0": looping,
	} {
		if got := verdict(t, target, text); got != result.Error {
			t.Errorf("%s gave %s", text, got)
		}
	}
	if got := verdict(t, looping, "oom_kills == 0", "since_start.nr_throttled > 9"); got != result.Pass {
		t.Errorf("checks that a restart cannot help gave %s", got)
	}
	if got := verdict(t, paused, "running"); got != result.Fail {
		t.Errorf("running gave %s for a paused container", got)
	}
}

func TestWhatHappenedIsNamed(t *testing.T) {
	end := func(second int64, cause why.Cause, summary string) why.Verdict {
		return why.Verdict{Cause: cause, At: new(time.Unix(second, 0)), Summary: summary}
	}
	oom, again, killed := end(1, why.MemoryLimit, "OOM."), end(2, why.MemoryLimit, "OOM."),
		end(3, why.Killed, "By kill.")
	ended := func(ends ...why.Verdict) func(*Target) {
		return func(t *Target) {
			t.Running, t.Ended, t.ExitCode, t.OOMKilled = false, true, 137, true
			t.addAnswer(why.Answer{Verdict: ends[len(ends)-1], History: ends})
		}
	}
	for want, change := range map[string]func(*Target){
		"an OOM kill caused 2":             func(t *Target) { t.Restarts, t.ends = 2, []why.Verdict{oom, again} },
		"because the kernel OOM-killed it": ended(oom),
		"By kill":                          ended(oom, killed),
		"frozen in 1 of 3 samples":         func(target *Target) { addFiles(t, target, "cgroup.events", "frozen 1") },
		"went from 10000 to 200000": func(target *Target) {
			addFiles(t, target, "cpu.max", "10000 100000")
			addFiles(t, target, "cpu.max", "200000 100000")
		},
	} {
		target := watched(t)
		change(target)
		for _, format := range finding.Formats {
			if got := textOf(target, format); !strings.Contains(got, want) {
				t.Errorf("no %q in %s", want, got)
			}
		}
	}
}

func TestDisksAreComparedOneByOne(t *testing.T) {
	target := watched(t)
	target.samples = samples{}
	const limits = "253:0 rbps=max wbps=100 riops=max wiops=max\n"
	addFiles(t, target, "io.max", limits, "io.stat", "")
	addFiles(t, target, "io.max", limits, "io.stat", "253:0 wbytes=10\n8:0 wbytes=10\n8:16 wbytes=5000\n")
	v := target.values()
	v[metric.DurationMS] = metric.Num(1000)
	if v["io_write_bytes"].Float() != 5010 || v["io_write_bps_max"].Float() != 100 ||
		nearDiskLimit(window{Values: v}) != nil {
		t.Errorf("got %v", v)
	}
	if v[metric.DurationMS] = metric.Num(100); nearDiskLimit(window{Values: v}) == nil {
		t.Errorf("got no finding for %v", v)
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
