package lab

import (
	"fmt"
	"maps"
	"math"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent"
	"github.com/cgrouplab/cgrouplab/harness/internal/suggest"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// Limits are docker run's flags under their own names. Whether their values go
// together is for the engine to say: its refusal is an observation.
type Limits struct {
	origin
	Memory            Size   `json:"memory,omitzero" jsonschema:"memory limit, such as 64m"`
	MemorySwap        Size   `json:"memory-swap,omitzero" jsonschema:"memory and swap together; the same as memory turns swap off, and -1 is no limit"`
	MemoryReservation Size   `json:"memory-reservation,omitzero" jsonschema:"soft memory limit"`
	CPUs              CPUs   `json:"cpus,omitzero" jsonschema:"CPU quota as a number of CPUs, such as 0.5"`
	CPUPeriod         int64  `json:"cpu-period,omitzero" jsonschema:"CPU period in microseconds"`
	CPUQuota          int64  `json:"cpu-quota,omitzero" jsonschema:"CPU time in each period, in microseconds"`
	CPUShares         int64  `json:"cpu-shares,omitzero" jsonschema:"relative CPU weight; the default is 1024"`
	CpusetCPUs        string `json:"cpuset-cpus,omitzero" jsonschema:"CPUs to run on, such as 0-1"`
	PidsLimit         *int64 `json:"pids-limit,omitzero" jsonschema:"most processes and threads; -1 is no limit"`
	Cgroupns          string `json:"cgroupns,omitzero" jsonschema:"cgroup namespace: host or private"`
	OOMKillDisable    bool   `json:"oom-kill-disable,omitzero" jsonschema:"pause at the memory limit in place of killing (cgroup v1)"`
	Tmpfs             List   `json:"tmpfs,omitzero" jsonschema:"tmpfs mounts, each PATH or PATH:OPTIONS"`

	CgroupParent string            `json:"cgroup-parent,omitzero" jsonschema:"one of the case's parents, to lie under"`
	StopTimeout  *Seconds          `json:"stop-timeout,omitzero" jsonschema:"seconds from SIGTERM to SIGKILL in a stop step; 10 by default"`
	CgroupConf   map[string]string `json:"cgroup-conf,omitzero" jsonschema:"cgroup files to write before the program starts, such as memory.high"`
}

// Flags returns the limits as arguments of docker run.
func (l Limits) Flags() []string {
	var flags []string
	add := func(name, value string) {
		if value != "" {
			flags = append(flags, "--"+name+"="+value)
		}
	}
	number := func(name string, n int64) {
		if n != 0 {
			add(name, fmt.Sprint(n))
		}
	}
	add("memory", l.Memory.Text)
	add("memory-swap", l.MemorySwap.Text)
	add("memory-reservation", l.MemoryReservation.Text)
	add("cpus", string(l.CPUs))
	number("cpu-period", l.CPUPeriod)
	number("cpu-quota", l.CPUQuota)
	number("cpu-shares", l.CPUShares)
	add("cpuset-cpus", l.CpusetCPUs)
	if l.PidsLimit != nil {
		add("pids-limit", fmt.Sprint(*l.PidsLimit))
	}
	add("cgroupns", l.Cgroupns)
	if l.OOMKillDisable {
		flags = append(flags, "--oom-kill-disable")
	}
	for _, mount := range l.Tmpfs {
		add("tmpfs", mount)
	}
	add("cgroup-parent", l.CgroupParent)
	if l.StopTimeout != nil {
		add("stop-timeout", fmt.Sprint(math.Ceil(l.StopTimeout.Seconds())))
	}
	for _, name := range slices.Sorted(maps.Keys(l.CgroupConf)) {
		add("cgroup-conf", name+"="+l.CgroupConf[name])
	}
	return flags
}

// OfEngine returns the limits that an engine applies, without the harness's own.
func (l Limits) OfEngine() Limits {
	l.CgroupParent, l.StopTimeout, l.CgroupConf = "", nil, nil
	return l
}

// Updatable are the limits that docker update takes.
var Updatable = []string{"memory", "memory-swap", "memory-reservation", "cpus", "cpu-period", "cpu-quota", "cpu-shares", "cpuset-cpus", "pids-limit"}

// adjustable are the limits that are only values in a cgroup's files.
var adjustable = append([]string{"cgroup-conf"}, Updatable...)

func (l Limits) only(what string, keys []string) error {
	for key := range yamltree.Pairs(l.node) {
		if !slices.Contains(keys, key.Value) {
			return yamltree.Errorf(key.Line, "%s cannot set %s; it takes %s", what, key.Value, strings.Join(keys, ", "))
		}
	}
	return nil
}

// controllers returns the cgroup controllers that enforce the limits.
func (l Limits) controllers() []string {
	var controllers []string
	for _, c := range []struct {
		name string
		used bool
	}{
		{"memory", l.Memory.Text != "" || l.MemorySwap.Text != "" || l.MemoryReservation.Text != ""},
		{"cpu", l.CPUs != "" || l.CPUPeriod != 0 || l.CPUQuota != 0 || l.CPUShares != 0},
		{"cpuset", l.CpusetCPUs != ""},
		{"pids", l.PidsLimit != nil},
	} {
		if c.used {
			controllers = append(controllers, c.name)
		}
	}
	return controllers
}

var (
	cpusetPattern = regexp.MustCompile(`^\d{1,4}(-\d{1,4})?(,\d{1,4}(-\d{1,4})?)*$`)
	confValue     = regexp.MustCompile(`^[\w. -]{1,64}$`)
	// Other options could turn the mount into a bind of the host's files.
	tmpfsOption = regexp.MustCompile(`^(rw|ro|exec|noexec|nosuid|nodev|(size|mode|uid|gid|nr_inodes)=\d+[kKmMgG%]?)$`)
)

// leastPids leaves a Go workload room for its threads beside the agent's.
const leastPids = agent.Pids + 9

func (l Limits) validate(watched bool) error {
	for key, n := range map[string]int64{
		"memory": l.Memory.Bytes, "memory-reservation": l.MemoryReservation.Bytes,
		"cpu-shares": l.CPUShares, "cpu-period": l.CPUPeriod,
	} {
		if n < 0 {
			return yamltree.Errorf(l.line(key), "%s is %d; leave it out for no limit", key, n)
		}
	}
	if l.CpusetCPUs != "" && !cpusetPattern.MatchString(l.CpusetCPUs) {
		return yamltree.Errorf(l.line("cpuset-cpus"), "%q is not a list of CPUs; write one such as 0 or 0-1,3", l.CpusetCPUs)
	}
	if watched && l.PidsLimit != nil && *l.PidsLimit > 0 && *l.PidsLimit < leastPids {
		return yamltree.Errorf(l.line("pids-limit"), "pids-limit %d is too small: the agent that watches the container takes up to %d, "+
			"and a workload needs some too; give at least %d, or set init: false", *l.PidsLimit, agent.Pids, leastPids)
	}
	if l.Cgroupns != "" {
		if err := suggest.OneOf("cgroupns", l.Cgroupns, "host", "private"); err != nil {
			return yamltree.At(l.line("cgroupns"), err)
		}
	}
	for key := range yamltree.Pairs(yamltree.Get(l.node, "cgroup-conf")) {
		if err := suggest.OneOf("cgroup file", key.Value, agent.Writable...); err != nil {
			return yamltree.At(key.Line, err)
		}
		if value, given := l.CgroupConf[key.Value]; given && !confValue.MatchString(value) {
			return yamltree.Errorf(key.Line, "%q is not a value for %s; write what the kernel reads, such as 32M or max", value, key.Value)
		}
	}
	for _, mount := range l.Tmpfs {
		if err := validateTmpfs(mount); err != nil {
			return yamltree.At(l.line("tmpfs"), err)
		}
	}
	return nil
}

func validateTmpfs(mount string) error {
	dir, options, hasOptions := strings.Cut(mount, ":")
	if err := validateTarget(dir); err != nil {
		return fmt.Errorf("tmpfs: %w", err)
	}
	for option := range strings.SplitSeq(options, ",") {
		if hasOptions && !tmpfsOption.MatchString(option) {
			return fmt.Errorf("the tmpfs option %q is not supported; write one such as size=64m or mode=1777", option)
		}
	}
	return nil
}

// validateTarget refuses a path in a container that could hide the cgroup's
// files or the agent, and so put words in the kernel's mouth.
func validateTarget(target string) error {
	top, _, _ := strings.Cut(strings.TrimPrefix(path.Clean(target), "/"), "/")
	if !path.IsAbs(target) || top == "" || top == "proc" || top == "sys" || "/"+top == agent.Dir {
		return fmt.Errorf("%q has to be an absolute path outside /proc, /sys and %s", target, agent.Dir)
	}
	return nil
}
