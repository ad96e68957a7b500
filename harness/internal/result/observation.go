package result

import (
	"regexp"
	"strings"
)

// A Unit says how a number is shown to people.
type Unit string

// The units. A plain count has none.
const (
	Bytes        Unit = "bytes"
	Milliseconds Unit = "ms"
	Microseconds Unit = "us"
	Percent      Unit = "percent" // of a fraction: 0.5 is shown as 50%
	Ratio        Unit = "ratio"
)

// Units lists the units that a column may name.
var Units = []Unit{Bytes, Milliseconds, Microseconds, Percent, Ratio}

// The outcomes of a container.
const (
	Running        = "running"
	Completed      = "completed"
	Failed         = "failed"
	OOMKilled      = "oom-killed"
	ChildOOMKilled = "child-oom-killed"
	Killed         = "killed"
	TimedOut       = "timed-out"
	Refused        = "refused"
)

// A Nature says how an observation moves.
type Nature uint8

// The natures. All but Exact differ by chance from one run to the next.
const (
	Exact   Nature = iota // the same whenever the setup is
	Gauge                 // rises and falls; read while the workload is alive
	Counter               // only rises; shown as the rise over a run or a step
	Peak                  // the highest value so far, over all of a container's starts
	Noisy                 // any other value that varies by chance
)

// An Observation describes a name that checks can read.
type Observation struct {
	Name    string
	Heading string
	Kind    Kind
	Unit    Unit
	Nature  Nature
	// OneOf lists every value that a Text can take, if they are known.
	OneOf []string
}

// OfContainer lists what the engine and the agent tell of a container's life.
var OfContainer = []Observation{
	{Name: "outcome", Heading: "Outcome", Kind: Text,
		OneOf: []string{Running, Completed, Failed, OOMKilled, ChildOOMKilled, Killed, TimedOut, Refused}},
	{Name: "running", Heading: "Running", Kind: Flag},
	{Name: "exit_code", Heading: "Exit code", Kind: Number},
	{Name: "signal", Heading: "Signal", Kind: Number},
	{Name: "refusal", Heading: "Refusal", Kind: Text, Nature: Noisy},
	{Name: "warnings", Heading: "Warnings", Kind: Text},
	{Name: "engine_oom_killed", Heading: "Engine's OOM flag", Kind: Flag, Nature: Noisy},
	{Name: "engine_memory_max", Heading: "Limit by inspect", Kind: Number, Unit: Bytes},
	{Name: "duration_ms", Heading: "Ran for", Kind: Number, Unit: Milliseconds, Nature: Counter},
	{Name: "cgroupns", Heading: "Namespace", Kind: Text, OneOf: []string{"host", "private"}},
	{Name: "cgroup_line", Heading: "/proc/self/cgroup", Kind: Text, Nature: Noisy},
	{Name: "mount_root", Heading: "Mount root", Kind: Text, Nature: Noisy},
	{Name: "oom_score_adj", Heading: "oom_score_adj", Kind: Number},
	{Name: "stdout", Heading: "Output", Kind: Text, Nature: Noisy},
	{Name: "stderr", Heading: "Error output", Kind: Text, Nature: Noisy},
}

// OfCgroup lists what the kernel holds for a container or a parent.
var OfCgroup = []Observation{
	{Name: "memory_max", Heading: "Memory limit", Kind: Number, Unit: Bytes},
	{Name: "memory_high", Heading: "memory.high", Kind: Number, Unit: Bytes},
	{Name: "swap_max", Heading: "Swap limit", Kind: Number, Unit: Bytes},
	{Name: "memory_reservation", Heading: "Reservation", Kind: Number, Unit: Bytes},
	{Name: "memory_peak", Heading: "Peak memory", Kind: Number, Unit: Bytes, Nature: Peak},
	{Name: "memory_usage", Heading: "Memory", Kind: Number, Unit: Bytes, Nature: Gauge},
	{Name: "working_set", Heading: "Working set", Kind: Number, Unit: Bytes, Nature: Gauge},
	{Name: "working_set_peak", Heading: "Peak working set", Kind: Number, Unit: Bytes, Nature: Peak},
	{Name: "memory_anon", Heading: "Anonymous", Kind: Number, Unit: Bytes, Nature: Gauge},
	{Name: "page_cache", Heading: "Page cache", Kind: Number, Unit: Bytes, Nature: Gauge},
	{Name: "active_file", Heading: "Active file", Kind: Number, Unit: Bytes, Nature: Gauge},
	{Name: "inactive_file", Heading: "Inactive file", Kind: Number, Unit: Bytes, Nature: Gauge},
	{Name: "swap_usage", Heading: "Swap", Kind: Number, Unit: Bytes, Nature: Gauge},
	{Name: "oom_kills", Heading: "Kernel's OOM kills", Kind: Number, Nature: Counter},
	{Name: "high_events", Heading: "High events", Kind: Number, Nature: Counter},
	{Name: "cpu_quota_us", Heading: "CPU quota", Kind: Number, Unit: Microseconds},
	{Name: "cpu_period_us", Heading: "CPU period", Kind: Number, Unit: Microseconds},
	{Name: "cpu_burst_us", Heading: "CPU burst", Kind: Number, Unit: Microseconds},
	{Name: "cpu_shares", Heading: "Shares", Kind: Number},
	{Name: "cpu_weight", Heading: "Weight", Kind: Number},
	{Name: "cpuset_cpus", Heading: "Cpuset", Kind: Text},
	{Name: "cpu_ms", Heading: "CPU time", Kind: Number, Unit: Milliseconds, Nature: Counter},
	{Name: "nr_periods", Heading: "Periods", Kind: Number, Nature: Counter},
	{Name: "nr_throttled", Heading: "Throttled periods", Kind: Number, Nature: Counter},
	{Name: "nr_bursts", Heading: "Bursts", Kind: Number, Nature: Counter},
	{Name: "throttled_ms", Heading: "Throttled time", Kind: Number, Unit: Milliseconds, Nature: Counter},
	{Name: "pids_max", Heading: "Pids limit", Kind: Number},
	{Name: "pids", Heading: "Pids", Kind: Number, Nature: Gauge},
	{Name: "pids_denied", Heading: "Forks denied", Kind: Number, Nature: Counter},
	{Name: "cpu_stall_ms", Heading: "Stalled on CPU", Kind: Number, Unit: Milliseconds, Nature: Counter},
	{Name: "memory_stall_ms", Heading: "Stalled on memory", Kind: Number, Unit: Milliseconds, Nature: Counter},
	{Name: "memory_full_stall_ms", Heading: "All stalled on memory", Kind: Number, Unit: Milliseconds, Nature: Counter},
	{Name: "io_stall_ms", Heading: "Stalled on I/O", Kind: Number, Unit: Milliseconds, Nature: Counter},
}

// OfWorkload lists what a program may say of itself in a report line.
var OfWorkload = []Observation{
	{Name: "go_version", Heading: "Go", Kind: Text},
	{Name: "gomaxprocs", Heading: "GOMAXPROCS", Kind: Number},
	{Name: "num_cpu", Heading: "NumCPU", Kind: Number},
	{Name: "gomemlimit", Heading: "GOMEMLIMIT", Kind: Number, Unit: Bytes},
	{Name: "allocated", Heading: "Allocated", Kind: Number, Unit: Bytes, Nature: Noisy},
	{Name: "heap", Heading: "Heap", Kind: Number, Unit: Bytes, Nature: Noisy},
	{Name: "heap_peak", Heading: "Peak heap", Kind: Number, Unit: Bytes, Nature: Peak},
	{Name: "gc_cycles", Heading: "GC cycles", Kind: Number, Nature: Counter},
	{Name: "gc_cpu_ms", Heading: "GC time", Kind: Number, Unit: Milliseconds, Nature: Counter},
	{Name: "iterations", Heading: "Iterations", Kind: Number, Nature: Counter},
}

// OfStep lists what a step says of itself.
var OfStep = []Observation{
	{Name: "ok", Heading: "Accepted", Kind: Flag},
	{Name: "output", Heading: "Output", Kind: Text, Nature: Noisy},
	{Name: "elapsed_ms", Heading: "Took", Kind: Number, Unit: Milliseconds, Nature: Noisy},
	{Name: "at_ms", Heading: "Ended at", Kind: Number, Unit: Milliseconds, Nature: Noisy},
}

// OfGet lists what a get adds to OfStep.
var OfGet = []Observation{{Name: "status", Heading: "Status", Kind: Number}}

// OfLoad lists what a load adds to OfStep.
var OfLoad = []Observation{
	{Name: "requests", Heading: "Requests", Kind: Number},
	{Name: "errors", Heading: "Errors", Kind: Number, Nature: Noisy},
	{Name: "p50_ms", Heading: "p50", Kind: Number, Unit: Milliseconds, Nature: Noisy},
	{Name: "p90_ms", Heading: "p90", Kind: Number, Unit: Milliseconds, Nature: Noisy},
	{Name: "p99_ms", Heading: "p99", Kind: Number, Unit: Milliseconds, Nature: Noisy},
	{Name: "max_ms", Heading: "Slowest", Kind: Number, Unit: Milliseconds, Nature: Noisy},
	{Name: "late_ms", Heading: "Sent late by", Kind: Number, Unit: Milliseconds, Nature: Noisy},
}

// OfHost lists the facts of a host, which checks read as host.NAME.
var OfHost = []Observation{
	{Name: "spec", Heading: "Host", Kind: Text},
	{Name: "cgroup", Heading: "cgroup", Kind: Text, OneOf: []string{"v1", "v2"}},
	{Name: "cpus", Heading: "Host CPUs", Kind: Number},
	{Name: "arch", Heading: "Architecture", Kind: Text},
	{Name: "kernel", Heading: "Kernel", Kind: Text},
	{Name: "engine", Heading: "Engine", Kind: Text, OneOf: Engines},
	{Name: "engine_version", Heading: "Engine version", Kind: Text},
	{Name: "runtime", Heading: "Runtime", Kind: Text},
	{Name: "runtime_version", Heading: "Runtime version", Kind: Text},
	{Name: "driver", Heading: "Driver", Kind: Text, OneOf: []string{"cgroupfs", "systemd", "none"}},
	{Name: "rootless", Heading: "Rootless", Kind: Flag},
	{Name: "emulated", Heading: "Emulated", Kind: Flag},
	{Name: "kube_version", Heading: "Kubernetes", Kind: Text},
	{Name: "node", Heading: "Node", Kind: Text},
}

// Find returns the observation of that name in any of the lists.
func Find(name string, lists ...[]Observation) (Observation, bool) {
	for _, list := range lists {
		for _, o := range list {
			if o.Name == name {
				return o, true
			}
		}
	}
	return Observation{}, false
}

// subject matches the start of a name such as pod("web").cpu_ms.
var subject = regexp.MustCompile(`^(\w+\.)*(pod|node)\("[^"]*"(, "[^"]*")?\)\.`)

// Describe returns the observation that a stored name ends in, as "busy.web.cpu_ms" does.
func Describe(name string) (Observation, bool) {
	if strings.Contains(name, "(") {
		name = subject.ReplaceAllString(name, "")
	}
	if strings.Contains("."+name, ".reported.") || strings.ContainsAny(name, " +-*/(") {
		return Observation{}, false
	}
	return Find(name[strings.LastIndex(name, ".")+1:], OfContainer, OfCgroup, OfWorkload, OfStep, OfGet, OfLoad, OfPod, OfNode)
}

// Engines lists the values of host.engine.
var Engines = []string{"docker", "podman", "containerd", "cri-o"}
