package watch

import (
	"bytes"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
)

// A cadvisorMetric is one of a kubelet's metrics that is a value of a cgroup; see metrics/prometheus.go in cAdvisor.
type cadvisorMetric struct {
	name   string
	factor float64
	// zero is what 0 stands for, if not for itself: no limit, or that cAdvisor could not read the value.
	zero *metric.Value
}

var unlimited, unmeasured = &metric.Unlimited, &metric.Value{}

var cadvisorMetrics = map[string]cadvisorMetric{
	"container_spec_memory_limit_bytes":          {metric.MemoryMax, 1, unlimited},
	"container_memory_usage_bytes":               {metric.MemoryUsage, 1, unmeasured},
	"container_memory_max_usage_bytes":           {metric.MemoryPeak, 1, unmeasured},
	"container_memory_working_set_bytes":         {metric.WorkingSet, 1, unmeasured},
	"container_memory_rss":                       {metric.MemoryAnon, 1, nil},
	"container_memory_cache":                     {metric.PageCache, 1, nil},
	"container_memory_total_active_file_bytes":   {"active_file", 1, nil},
	"container_memory_total_inactive_file_bytes": {metric.InactiveFile, 1, nil},
	"container_memory_kernel_usage":              {metric.MemoryKernel, 1, unmeasured},
	// cAdvisor counts these from the kernel's log, which it may not be able to read.
	"container_oom_events_total":                {metric.OOMKills, 1, unmeasured},
	"container_spec_cpu_quota":                  {metric.CPUQuotaUS, 1, nil},
	"container_spec_cpu_period":                 {metric.CPUPeriodUS, 1, unmeasured},
	"container_cpu_usage_seconds_total":         {metric.CPUMS, 1000, nil},
	"container_cpu_cfs_periods_total":           {metric.NrPeriods, 1, nil},
	"container_cpu_cfs_throttled_periods_total": {metric.NrThrottled, 1, nil},
	"container_cpu_cfs_throttled_seconds_total": {metric.ThrottledMS, 1000, nil},
	"container_threads":                         {metric.Pids, 1, unmeasured},
	"container_threads_max":                     {metric.PidsMax, 1, unmeasured},
	// cAdvisor gives 0 for these on cgroup v1, which has no such files.
	"container_pressure_cpu_waiting_seconds_total":    {"cpu_stall_ms", 1000, unmeasured},
	"container_pressure_memory_waiting_seconds_total": {"memory_stall_ms", 1000, unmeasured},
	"container_pressure_io_waiting_seconds_total":     {"io_stall_ms", 1000, unmeasured},
}

// A reading holds one cgroup's values, and when the kubelet read them.
type reading struct {
	at     time.Time
	values metric.Values
}

// A scrape holds what one kubelet reports of some pods, by the path of each cgroup.
type scrape struct {
	cgroups map[string]reading
	kernel  string
	cpus    int
}

// parseScrape reads the text of /metrics/cadvisor. It leaves out other pods, of which a node has many.
func parseScrape(text []byte, pods []string) (scrape, error) {
	var kept bytes.Buffer
	for line := range bytes.Lines(text) {
		_, rest, hasPod := bytes.Cut(line, []byte(`,pod="`))
		pod, _, _ := bytes.Cut(rest, []byte(`"`))
		if !bytes.HasPrefix(line, []byte("#")) && (!hasPod || slices.Contains(pods, string(pod))) {
			kept.Write(line)
		}
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(&kept)
	s := scrape{cgroups: map[string]reading{}}
	for name, family := range families {
		for _, m := range family.GetMetric() {
			s.add(name, m)
		}
	}
	for _, r := range s.cgroups {
		// cAdvisor leaves out the quota of a cgroup that has none.
		if !r.values[metric.CPUPeriodUS].IsZero() && r.values[metric.CPUQuotaUS].IsZero() {
			r.values[metric.CPUQuotaUS] = metric.Unlimited
		}
	}
	return s, err
}

func (s *scrape) add(name string, m *dto.Metric) {
	label := func(name string) string {
		for _, pair := range m.GetLabel() {
			if pair.GetName() == name {
				return pair.GetValue()
			}
		}
		return ""
	}
	number := m.GetUntyped().GetValue()
	switch name {
	case "cadvisor_version_info":
		s.kernel = label("kernelVersion")
	case "machine_cpu_cores":
		s.cpus = int(number)
	}
	row, isKnown := cadvisorMetrics[name]
	if !isKnown {
		return
	}
	r := s.cgroups[label("id")]
	if r.values == nil {
		r.values = metric.Values{}
	}
	// An old kubelet has a series of CPU time for each CPU.
	value := metric.Num(r.values[row.name].Float() + number*row.factor)
	if number == 0 && row.zero != nil {
		value = *row.zero
	}
	if !value.IsZero() {
		r.values[row.name] = value
	}
	if m.TimestampMs != nil {
		r.at = time.UnixMilli(m.GetTimestampMs())
	}
	s.cgroups[label("id")] = r
}

// container returns the readings of the container with an ID, and of its pod's cgroup.
func (s scrape) container(id string) (own, parent reading, found bool) {
	for cgroup, r := range s.cgroups {
		// CRI-O's monitor has a cgroup with the same ID.
		if name := path.Base(cgroup); id != "" && strings.Contains(name, id) && !strings.Contains(name, "conmon") {
			return r, s.cgroups[path.Dir(cgroup)], !r.at.IsZero() && !r.values[metric.MemoryUsage].IsZero()
		}
	}
	return reading{}, reading{}, false
}

// withMemoryParts adds the parts of the memory that a kubelet does not report, as far as the others give them. They
// are good enough to tell what can be reclaimed, but they were not measured, so no check and no record gets them.
func withMemoryParts(v metric.Values) metric.Values {
	cache, active := v[metric.PageCache], v["active_file"]
	if !v[metric.Shmem].IsZero() || cache.IsZero() || active.IsZero() {
		return v
	}
	all := maps.Clone(v)
	all[metric.Shmem] = metric.Num(max(cache.Float()-active.Float()-v[metric.InactiveFile].Float(), 0))
	if v[metric.MemoryKernel].IsZero() {
		rest := v[metric.MemoryUsage].Float() - v[metric.MemoryAnon].Float() - cache.Float()
		all[metric.MemoryKernel] = metric.Num(max(rest, 0))
	}
	return all
}
