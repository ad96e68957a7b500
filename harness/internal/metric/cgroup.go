package metric

// CgroupMetrics are what the kernel holds for a container or a parent cgroup. The files are described in the kernel's
// Documentation/admin-guide/cgroup-v1/, cgroup-v2.rst and scheduler/sched-bwc.rst. A metric without a source is
// derived from others.
var CgroupMetrics = []Metric{
	{
		Name: MemoryMax, Heading: "Memory limit", Kind: Number, Unit: Bytes, Sampled: true,
		V1: file("memory.limit_in_bytes"), V2: file("memory.max"),
	},
	{
		Name: "memory_high", Heading: "memory.high", Kind: Number, Unit: Bytes,
		V2: file("memory.high"),
	},
	{
		Name: SwapMax, Heading: "Swap limit", Kind: Number, Unit: Bytes,
		V1: file("memory.memsw.limit_in_bytes"), V2: file("memory.swap.max"),
	},
	{
		Name: "memory_reservation", Heading: "Reservation", Kind: Number, Unit: Bytes,
		V1: file("memory.soft_limit_in_bytes"), V2: file("memory.low"),
	},
	{
		Name: MemoryPeak, Heading: "Peak memory", Kind: Number, Unit: Bytes, Type: Peak, Cost: GatedCost,
		V1: file("memory.max_usage_in_bytes"), V2: file("memory.peak"),
	},
	{
		Name: MemoryUsage, Heading: "Memory", Kind: Number, Unit: Bytes, Type: Gauge, Sampled: true, Cost: TableCost,
		V1: file("memory.usage_in_bytes"), V2: file("memory.current"),
	},
	{
		Name: WorkingSet, Heading: "Working set", Kind: Number, Unit: Bytes, Type: Gauge,
		Sampled: true, Cost: TableCost,
	},
	{
		Name: WorkingSetPeak, Heading: "Peak working set", Kind: Number, Unit: Bytes, Type: Peak,
		Cost: GatedCost,
	},
	{
		Name: MemoryAnon, Heading: "Anonymous", Kind: Number, Unit: Bytes, Type: Gauge, Sampled: true, Cost: TableCost,
		V1: key("memory.stat", "total_rss"), V2: key("memory.stat", "anon"),
	},
	{
		Name: PageCache, Heading: "Page cache", Kind: Number, Unit: Bytes, Type: Gauge, Sampled: true,
		V1: key("memory.stat", "total_cache"), V2: key("memory.stat", "file"),
	},
	{
		Name: "active_file", Heading: "Active file", Kind: Number, Unit: Bytes, Type: Gauge,
		V1: key("memory.stat", "total_active_file"), V2: key("memory.stat", "active_file"),
	},
	{
		Name: InactiveFile, Heading: "Inactive file", Kind: Number, Unit: Bytes, Type: Gauge,
		V1: key("memory.stat", "total_inactive_file"), V2: key("memory.stat", "inactive_file"),
	},
	{
		Name: Shmem, Heading: "Shared memory", Kind: Number, Unit: Bytes, Type: Gauge, Sampled: true,
		V1: key("memory.stat", "total_shmem"), V2: key("memory.stat", "shmem"),
	},
	{
		Name: MemoryKernel, Heading: "Kernel memory", Kind: Number, Unit: Bytes, Type: Gauge, Sampled: true,
		V1: file("memory.kmem.usage_in_bytes"), V2: key("memory.stat", "kernel"),
	},
	{
		Name: SlabReclaimable, Heading: "Reclaimable kernel memory", Kind: Number, Unit: Bytes, Type: Gauge,
		V2: key("memory.stat", "slab_reclaimable"),
	},
	{
		Name: Dirty, Heading: "Dirty", Kind: Number, Unit: Bytes, Type: Gauge, Sampled: true,
		V1: key("memory.stat", "total_dirty"), V2: key("memory.stat", "file_dirty"),
	},
	{
		Name: Writeback, Heading: "Under writeback", Kind: Number, Unit: Bytes, Type: Gauge,
		V1: key("memory.stat", "total_writeback"), V2: key("memory.stat", "file_writeback"),
	},
	{
		Name: UnwrittenPeak, Heading: "Peak unwritten data", Kind: Number, Unit: Bytes, Type: Peak,
	},
	{
		Name: MajorFaults, Heading: "Major faults", Kind: Number, Type: Counter,
		V1: key("memory.stat", "total_pgmajfault"), V2: key("memory.stat", "pgmajfault"),
	},
	{
		Name: "refaults", Heading: "Refaults", Kind: Number, Type: Counter,
		V1: key("memory.stat", "total_workingset_refault_file"), V2: key("memory.stat", "workingset_refault_file"),
	},
	{
		Name: SwapUsage, Heading: "Swap", Kind: Number, Unit: Bytes, Type: Gauge,
		V1: key("memory.stat", "total_swap"), V2: file("memory.swap.current"),
	},
	{
		Name: OOMKills, Heading: "Kernel's OOM kills", Kind: Number, Type: Counter, Cost: GatedCost,
		V1: key("memory.oom_control", "oom_kill"), V2: key("memory.events", "oom_kill"),
	},
	{
		Name: UnderOOM, Heading: "Stopped at the memory limit", Kind: Number, Type: Gauge,
		V1: key("memory.oom_control", "under_oom"),
	},
	{
		Name: "high_events", Heading: "High events", Kind: Number, Type: Counter, Cost: GatedCost, MinChange: 10,
		V2: key("memory.events", "high"),
	},
	{
		Name: CPUQuotaUS, Heading: "CPU quota", Kind: Number, Unit: Microseconds,
		V1: file("cpu.cfs_quota_us"), V2: file("cpu.max"),
	},
	{
		Name: CPUPeriodUS, Heading: "CPU period", Kind: Number, Unit: Microseconds,
		V1: file("cpu.cfs_period_us"), V2: Source{File: "cpu.max", Field: 1},
	},
	{
		Name: "cpu_burst_us", Heading: "CPU burst", Kind: Number, Unit: Microseconds,
		V1: file("cpu.cfs_burst_us"), V2: file("cpu.max.burst"),
	},
	{
		Name: "cpu_shares", Heading: "Shares", Kind: Number,
		V1: file("cpu.shares"),
	},
	{
		Name: "cpu_weight", Heading: "Weight", Kind: Number,
		V2: file("cpu.weight"),
	},
	{
		Name: "cpuset_cpus", Heading: "Cpuset", Kind: Text,
		V1: file("cpuset.effective_cpus"), V2: file("cpuset.cpus.effective"),
	},
	{
		Name: CPUMS, Heading: "CPU time", Kind: Number, Unit: Milliseconds, Type: Counter,
		Sampled: true, TimingSensitive: true, Cost: GatedCost, MinChange: 20,
		V1: file("cpuacct.usage").in(nanoseconds), V2: key("cpu.stat", "usage_usec").in(microseconds),
	},
	{
		Name: NrPeriods, Heading: "Periods", Kind: Number, Type: Counter,
		V1: key("cpu.stat", "nr_periods"), V2: key("cpu.stat", "nr_periods"),
	},
	{
		Name: NrThrottled, Heading: "Throttled periods", Kind: Number, Type: Counter,
		TimingSensitive: true, Cost: GatedCost, MinChange: 10,
		V1: key("cpu.stat", "nr_throttled"), V2: key("cpu.stat", "nr_throttled"),
	},
	{
		Name: "nr_bursts", Heading: "Bursts", Kind: Number, Type: Counter, TimingSensitive: true,
		V1: key("cpu.stat", "nr_bursts"), V2: key("cpu.stat", "nr_bursts"),
	},
	{
		Name: ThrottledMS, Heading: "Throttled time", Kind: Number, Unit: Milliseconds, Type: Counter,
		Sampled: true, TimingSensitive: true, Cost: GatedCost, MinChange: 20,
		V1: key("cpu.stat", "throttled_time").in(nanoseconds), V2: key("cpu.stat", "throttled_usec").in(microseconds),
	},
	{
		Name: PidsMax, Heading: "Pids limit", Kind: Number,
		V1: file("pids.max"), V2: file("pids.max"),
	},
	{
		Name: Pids, Heading: "Pids", Kind: Number, Type: Gauge,
		V1: file("pids.current"), V2: file("pids.current"),
	},
	{
		Name: PidsDenied, Heading: "Forks denied", Kind: Number, Type: Counter, Cost: GatedCost,
		V1: key("pids.events", "max"), V2: key("pids.events", "max"),
	},
	{
		Name: "io_read_bps_max", Heading: "Read limit per second", Kind: Number, Unit: Bytes,
		V1: blkioLimit("blkio.throttle.read_bps_device"), V2: ioLimit("rbps="),
	},
	{
		Name: "io_write_bps_max", Heading: "Write limit per second", Kind: Number, Unit: Bytes,
		V1: blkioLimit("blkio.throttle.write_bps_device"), V2: ioLimit("wbps="),
	},
	{
		Name: "io_read_iops_max", Heading: "Read IOPS limit", Kind: Number,
		V1: blkioLimit("blkio.throttle.read_iops_device"), V2: ioLimit("riops="),
	},
	{
		Name: "io_write_iops_max", Heading: "Write IOPS limit", Kind: Number,
		V1: blkioLimit("blkio.throttle.write_iops_device"), V2: ioLimit("wiops="),
	},
	{
		Name: "io_read_bytes", Heading: "Read from disk", Kind: Number, Unit: Bytes, Type: Counter,
		V1: blkioTotal("blkio.throttle.io_service_bytes_recursive", "Read"), V2: ioTotal("rbytes="),
	},
	{
		Name: "io_write_bytes", Heading: "Written to disk", Kind: Number, Unit: Bytes, Type: Counter,
		V1: blkioTotal("blkio.throttle.io_service_bytes_recursive", "Write"), V2: ioTotal("wbytes="),
	},
	{
		Name: "io_read_ops", Heading: "Disk reads", Kind: Number, Type: Counter,
		V1: blkioTotal("blkio.throttle.io_serviced_recursive", "Read"), V2: ioTotal("rios="),
	},
	{
		Name: "io_write_ops", Heading: "Disk writes", Kind: Number, Type: Counter,
		V1: blkioTotal("blkio.throttle.io_serviced_recursive", "Write"), V2: ioTotal("wios="),
	},
	{
		Name: "cpu_stall_ms", Heading: "Stalled on CPU", Kind: Number, Unit: Milliseconds, Type: Counter,
		TimingSensitive: true,
		V2:              pressure("cpu.pressure", "some"),
	},
	{
		Name: "memory_stall_ms", Heading: "Stalled on memory", Kind: Number, Unit: Milliseconds, Type: Counter,
		V2: pressure("memory.pressure", "some"),
	},
	{
		Name: "memory_full_stall_ms", Heading: "All stalled on memory", Kind: Number, Unit: Milliseconds, Type: Counter,
		V2: pressure("memory.pressure", "full"),
	},
	{
		Name: "io_stall_ms", Heading: "Stalled on I/O", Kind: Number, Unit: Milliseconds, Type: Counter,
		V2: pressure("io.pressure", "some"),
	},
}
