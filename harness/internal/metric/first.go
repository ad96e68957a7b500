package metric

import (
	"slices"
	"strings"
)

// FirstNames are the metrics of containers and steps that the first release had. Never add to them: they tell what
// older labs and records can have known.
var FirstNames = strings.Fields(`
	outcome running exit_code signal refusal warnings engine_oom_killed engine_memory_max duration_ms cgroupns
	cgroup_line mount_root oom_score_adj stdout stderr memory_max memory_high swap_max memory_reservation memory_peak
	memory_usage working_set working_set_peak memory_anon page_cache active_file inactive_file swap_usage oom_kills
	high_events cpu_quota_us cpu_period_us cpu_burst_us cpu_shares cpu_weight cpuset_cpus cpu_ms nr_periods
	nr_throttled nr_bursts throttled_ms pids_max pids pids_denied cpu_stall_ms memory_stall_ms memory_full_stall_ms
	io_stall_ms go_version gomaxprocs num_cpu gomemlimit allocated heap heap_peak gc_cycles gc_cpu_ms iterations
	ok output elapsed_ms at_ms status requests errors p50_ms p90_ms p99_ms max_ms late_ms`)

// IsNewer reports whether a metric of a container or its cgroup came after the first release.
func (m Metric) IsNewer() bool {
	_, ofContainer := Find(m.Name, ContainerMetrics, CgroupMetrics)
	return ofContainer && !slices.Contains(FirstNames, m.Name)
}
