package cgroup

import "github.com/cgrouplab/cgrouplab/harness/internal/metric"

// MemoryParts says where a cgroup's memory is, in bytes. The parts add up to memory_usage.
type MemoryParts struct {
	// Shared is shared memory and files in a tmpfs. Cache is the rest of the page cache.
	Anonymous, Shared, Kernel, Cache float64
	// Other is what memory.stat does not account for, such as socket buffers and charges that the kernel has batched.
	Other float64
}

// PartsOf splits the memory usage in one sample, and reports whether the sample has the metrics for that.
func PartsOf(values metric.Values) (MemoryParts, bool) {
	for _, name := range []string{metric.MemoryUsage, metric.MemoryAnon, metric.PageCache, metric.Shmem} {
		if values[name].IsZero() || values[name] == metric.Unlimited {
			return MemoryParts{}, false
		}
	}
	// The kernel updates memory.stat lazily, so its figures can add up to more than the usage. The excess comes off the
	// last parts.
	left := values[metric.MemoryUsage].Float()
	take := func(bytes float64) float64 {
		bytes = min(max(bytes, 0), left)
		left -= bytes
		return bytes
	}
	var p MemoryParts
	p.Anonymous = take(values[metric.MemoryAnon].Float())
	p.Shared = take(values[metric.Shmem].Float())
	p.Kernel = take(values[metric.MemoryKernel].Float())
	p.Cache = take(values[metric.PageCache].Float() - values[metric.Shmem].Float())
	p.Other = left
	return p, true
}
