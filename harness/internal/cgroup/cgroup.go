// Package cgroup turns the text of cgroup v1 and v2 files into one set of
// values, named as checks name them.
//
// It reads no files. A value whose file is absent is absent, and no limit is
// positive infinity: neither is ever 0.
package cgroup

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/internal/owncgroup"
)

// Files maps the names of a cgroup's files to their text.
type Files map[string]string

// FileNames returns the files that Parse reads on a cgroup version.
func FileNames(version Version) []string {
	names := []string{localCPUStat}
	for _, m := range metric.CgroupMetrics {
		if file := version.source(m).File; file != "" {
			names = append(names, file)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Parse returns the metrics in a cgroup's files. Counters are totals.
func Parse(version Version, files Files) (metric.Values, error) {
	values := make(metric.Values, len(metric.CgroupMetrics))
	var errs []error
	for _, m := range metric.CgroupMetrics {
		source := version.source(m)
		if m.Name == metric.ThrottledMS && hasLocalThrottledTime(files, source.Key) {
			source.File = localCPUStat
		}
		if text, exists := files[source.File]; exists && source.Disks != 0 {
			v, err := combineDisks(source, text, files[owncgroup.StackedDisksFile])
			if err != nil {
				errs = append(errs, fmt.Errorf("%s: %w", source.File, err))
			} else if !v.IsZero() {
				values[m.Name] = v
			}
			continue
		}
		word, found := find(source, files[source.File])
		if !found {
			continue
		}
		if m.Kind == metric.Text {
			values[m.Name] = metric.Str(word)
			continue
		}
		n, err := Number(source.File, word)
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", source.File, err))
			continue
		}
		values[m.Name] = metric.Num(n / cmp.Or(source.Divisor, 1))
	}
	derive(version, values)
	if version == V2 && values[metric.MemoryKernel].IsZero() {
		addUpKernelMemory(files["memory.stat"], values)
	}
	return values, errors.Join(errs...)
}

// localCPUStat, which Linux has from 6.6, holds the time for which a cgroup was throttled by its own quota or by one
// above it. cpu.stat counts only its own. Runtimes and kubelets often give the parent the same quota, as crun does
// under systemd, and then cpu.stat lacks the time of every period in which the parent's quota ran out first.
const localCPUStat = "cpu.stat.local"

// hasLocalThrottledTime reports whether to take the throttled time from localCPUStat. A cgroup that has never had a
// quota keeps the 0 of cpu.stat, and its parent reports the time.
func hasLocalThrottledTime(files Files, key string) bool {
	periods, _ := Key(files["cpu.stat"], "nr_periods")
	_, found := Key(files[localCPUStat], key)
	return found && periods != "" && periods != "0"
}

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

// signedFiles are the files whose figure may be negative.
var signedFiles = []string{"cpu.weight.nice"}

func (v Version) source(m metric.Metric) metric.Source {
	switch v {
	case V1:
		return m.V1
	case V2:
		return m.V2
	}
	return metric.Source{}
}

// derive adds the metrics that no single file holds.
func derive(version Version, values metric.Values) {
	// v1 limits memory and swap together. The kernel keeps that total at or above the memory limit, but the two files
	// are not read at one instant.
	if total, ok := values[metric.SwapMax]; ok && version == V1 && total != metric.Unlimited {
		delete(values, metric.SwapMax)
		if memory, ok := values[metric.MemoryMax]; ok && memory.Float() <= total.Float() {
			values[metric.SwapMax] = metric.Num(total.Float() - memory.Float())
		}
	}
	// This is the working set as cAdvisor, and so the kubelet, defines it.
	usage, hasUsage := values[metric.MemoryUsage]
	if inactive, ok := values[metric.InactiveFile]; ok && hasUsage && inactive != metric.Unlimited {
		values[metric.WorkingSet] = metric.Num(max(0, usage.Float()-inactive.Float()))
	}
}

// addUpKernelMemory is for a kernel before Linux 5.18, whose memory.stat has only the parts.
func addUpKernelMemory(stat string, values metric.Values) {
	for _, key := range []string{"slab", "kernel_stack", "pagetables", "percpu"} {
		word, _ := Key(stat, key)
		if n, err := Number("memory.stat", word); err == nil {
			values[metric.MemoryKernel] = metric.Num(values[metric.MemoryKernel].Float() + n)
		}
	}
}

// find returns the word that a source points to in its file's text.
func find(source metric.Source, text string) (word string, found bool) {
	if source.Key != "" {
		text, _ = Key(text, source.Key)
	}
	fields := strings.Fields(text)
	if source.Field >= len(fields) {
		return "", false
	}
	return strings.CutPrefix(fields[source.Field], source.Prefix)
}
