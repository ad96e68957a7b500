// Package cgroup turns the text of cgroup v1 and v2 files into one set of
// values, named as checks name them.
//
// It reads no files. A value whose file is absent is absent, and no limit is
// positive infinity: neither is ever 0.
package cgroup

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Files maps the names of a cgroup's files to their text.
type Files map[string]string

// A source says where a value stands in a file.
type source struct {
	value string
	file  string
	pick  func(text string) (string, bool)
	per   float64 // units of the file in one unit of the value
}

// The files are described in the kernel's Documentation/admin-guide/cgroup-v1/,
// cgroup-v2.rst and scheduler/sched-bwc.rst.
var sources = map[string][]source{
	"v1": {
		{"memory_max", "memory.limit_in_bytes", field(0), 1},
		{"swap_max", "memory.memsw.limit_in_bytes", field(0), 1},
		{"memory_reservation", "memory.soft_limit_in_bytes", field(0), 1},
		{"memory_usage", "memory.usage_in_bytes", field(0), 1},
		{"memory_peak", "memory.max_usage_in_bytes", field(0), 1},
		{"memory_anon", "memory.stat", keyed("total_rss"), 1},
		{"page_cache", "memory.stat", keyed("total_cache"), 1},
		{"active_file", "memory.stat", keyed("total_active_file"), 1},
		{"inactive_file", "memory.stat", keyed("total_inactive_file"), 1},
		{"swap_usage", "memory.stat", keyed("total_swap"), 1},
		{"oom_kills", "memory.oom_control", keyed("oom_kill"), 1},
		{"cpu_quota_us", "cpu.cfs_quota_us", field(0), 1},
		{"cpu_period_us", "cpu.cfs_period_us", field(0), 1},
		{"cpu_burst_us", "cpu.cfs_burst_us", field(0), 1},
		{"cpu_shares", "cpu.shares", field(0), 1},
		{"cpu_ms", "cpuacct.usage", field(0), 1e6},
		{"nr_periods", "cpu.stat", keyed("nr_periods"), 1},
		{"nr_throttled", "cpu.stat", keyed("nr_throttled"), 1},
		{"nr_bursts", "cpu.stat", keyed("nr_bursts"), 1},
		{"throttled_ms", "cpu.stat", keyed("throttled_time"), 1e6},
		{"pids_max", "pids.max", field(0), 1},
		{"pids", "pids.current", field(0), 1},
		{"pids_denied", "pids.events", keyed("max"), 1},
	},
	"v2": {
		{"memory_max", "memory.max", field(0), 1},
		{"memory_high", "memory.high", field(0), 1},
		{"swap_max", "memory.swap.max", field(0), 1},
		{"memory_reservation", "memory.low", field(0), 1},
		{"memory_usage", "memory.current", field(0), 1},
		{"memory_peak", "memory.peak", field(0), 1},
		{"memory_anon", "memory.stat", keyed("anon"), 1},
		{"page_cache", "memory.stat", keyed("file"), 1},
		{"active_file", "memory.stat", keyed("active_file"), 1},
		{"inactive_file", "memory.stat", keyed("inactive_file"), 1},
		{"swap_usage", "memory.swap.current", field(0), 1},
		{"oom_kills", "memory.events", keyed("oom_kill"), 1},
		{"high_events", "memory.events", keyed("high"), 1},
		{"cpu_quota_us", "cpu.max", field(0), 1},
		{"cpu_period_us", "cpu.max", field(1), 1},
		{"cpu_burst_us", "cpu.max.burst", field(0), 1},
		{"cpu_weight", "cpu.weight", field(0), 1},
		{"cpu_ms", "cpu.stat", keyed("usage_usec"), 1e3},
		{"nr_periods", "cpu.stat", keyed("nr_periods"), 1},
		{"nr_throttled", "cpu.stat", keyed("nr_throttled"), 1},
		{"nr_bursts", "cpu.stat", keyed("nr_bursts"), 1},
		{"throttled_ms", "cpu.stat", keyed("throttled_usec"), 1e3},
		{"pids_max", "pids.max", field(0), 1},
		{"pids", "pids.current", field(0), 1},
		{"pids_denied", "pids.events", keyed("max"), 1},
		{"cpu_stall_ms", "cpu.pressure", stalled("some"), 1e3},
		{"memory_stall_ms", "memory.pressure", stalled("some"), 1e3},
		{"memory_full_stall_ms", "memory.pressure", stalled("full"), 1e3},
		{"io_stall_ms", "io.pressure", stalled("some"), 1e3},
	},
}

// cpusetFile holds the CPUs that a cgroup may really use.
var cpusetFile = map[string]string{"v1": "cpuset.effective_cpus", "v2": "cpuset.cpus.effective"}

// FileNames returns the files that Parse and Cpuset read on a cgroup version.
func FileNames(version string) []string {
	names := []string{cpusetFile[version]}
	for _, s := range sources[version] {
		names = append(names, s.file)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Parse returns the numbers in a cgroup's files. Counters are totals.
func Parse(version string, files Files) (map[string]float64, error) {
	values := make(map[string]float64, len(sources[version]))
	var errs []error
	for _, s := range sources[version] {
		word, ok := s.pick(files[s.file])
		if !ok {
			continue
		}
		n, err := Number(s.file, word)
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", s.file, err))
			continue
		}
		values[s.value] = n / s.per
	}

	// v1 limits memory and swap together.
	if both, ok := values["swap_max"]; ok && version == "v1" && !math.IsInf(both, 1) {
		values["swap_max"] = both - values["memory_max"]
	}
	// The working set is what cAdvisor, and so the kubelet, calls by that name.
	usage, hasUsage := values["memory_usage"]
	if inactive, ok := values["inactive_file"]; ok && hasUsage {
		values["working_set"] = max(0, usage-inactive)
	}
	return values, errors.Join(errs...)
}

// Cpuset returns the list of CPUs that a cgroup may use, such as "0-1".
func Cpuset(version string, files Files) (string, bool) { return field(0)(files[cpusetFile[version]]) }

// Number parses one figure of a cgroup file. The kernel has three spellings of no limit: "max", the largest
// whole number of pages below 2^63, and -1 in the v1 files that hold a CPU budget. Elsewhere, as in
// cpu.weight.nice, -1 is a number.
func Number(file, word string) (float64, error) {
	if word == "max" || word == "-1" && (file == "cpu.cfs_quota_us" || file == "cpu.rt_runtime_us") {
		return math.Inf(1), nil
	}
	digits, negative := strings.CutPrefix(word, "-")
	n, err := strconv.ParseUint(digits, 10, 64)
	const largestPage = 256 << 10
	switch {
	case err != nil || negative && (n == 0 || !slices.Contains(signedFiles, file)):
		return 0, fmt.Errorf("%q is not a number", word)
	case negative:
		return -float64(n), nil
	case n >= 1<<63-largestPage:
		return math.Inf(1), nil
	}
	return float64(n), nil
}

// Key returns the word that follows key in a file of "key value" lines.
func Key(text, key string) (string, bool) {
	for line := range strings.Lines(text) {
		if rest, ok := strings.CutPrefix(line, key); ok && strings.HasPrefix(rest, " ") {
			return strings.TrimSpace(rest), true
		}
	}
	return "", false
}

func keyed(key string) func(string) (string, bool) {
	return func(text string) (string, bool) { return Key(text, key) }
}

func field(i int) func(string) (string, bool) {
	return func(text string) (string, bool) {
		if fields := strings.Fields(text); i < len(fields) {
			return fields[i], true
		}
		return "", false
	}
}

// stalled picks the total from a line of a pressure file.
func stalled(kind string) func(string) (string, bool) {
	return func(text string) (string, bool) {
		line, _ := Key(text, kind)
		_, total, ok := strings.Cut(line, "total=")
		return total, ok
	}
}

// signedFiles are the files whose figure may be negative.
var signedFiles = []string{"cpu.weight.nice"}
