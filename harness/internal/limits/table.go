package limits

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/suggest"
)

// A Form is the shape of a limit's value.
type Form uint8

// The forms of a limit.
const (
	Single Form = iota // one value
	Switch             // true or false
	List               // the flag may be repeated
	Pairs              // the flag may be repeated, each time with KEY=VALUE
)

// A Limit describes one flag of docker run.
type Limit struct {
	// Name is the flag's name and the key in a lab. Short is the flag's one-letter name, if it has one.
	Name, Short string
	// Usage is the help text for flags and editors. A word in back quotes names the flag's value.
	Usage string
	Form  Form
	// Controller is the cgroup controller that enforces the limit, if one does.
	Controller string
	// Updatable says that docker update takes it.
	Updatable bool
	// ByHarness says that cgrouplab applies it, and that the engine is not told.
	ByHarness bool
	// LabOnly says that it refers to other parts of a lab, so no command has a flag for it.
	LabOnly bool
	// ComposeKeys are the keys of a Compose service that set it, in order of precedence.
	ComposeKeys []string

	// Range is set for a limit whose value is a number.
	Range *Range

	// values returns the flag's values, or none if the limit is not set.
	values   func(Limits) []string
	validate func(name, value string) error
}

// Table has a row for each field of Limits, in the order in which command lines show them.
var Table = []Limit{
	{
		Name: "memory", Short: "m", Usage: "memory limit, such as 64m", Controller: "memory", Updatable: true,
		ComposeKeys: []string{"deploy.resources.limits.memory", "mem_limit"}, Range: sizeRange,
		values: func(l Limits) []string { return ifSet(l.Memory.Text) }, validate: notNegative,
	},
	{
		Name: "memory-swap", Usage: "memory and swap together; the same as memory turns swap off, and -1 is no limit",
		Controller: "memory", Updatable: true, ComposeKeys: []string{"memswap_limit"},
		Range:  &Range{Bytes, -1, sizeRange.Most, sizeRange.Example},
		values: func(l Limits) []string { return ifSet(l.MemorySwap.Text) },
	},
	{
		Name: "memory-reservation", Usage: "soft memory limit", Controller: "memory", Updatable: true,
		ComposeKeys: []string{"deploy.resources.reservations.memory", "mem_reservation"}, Range: sizeRange,
		values: func(l Limits) []string { return ifSet(l.MemoryReservation.Text) }, validate: notNegative,
	},
	{
		Name: "cpus", Usage: "CPU quota as a number of CPUs, such as 0.5", Controller: "cpu", Updatable: true,
		ComposeKeys: []string{"deploy.resources.limits.cpus", "cpus"},
		Range:       &Range{Fraction, 0, 1e5, "a number of CPUs such as 0.5"},
		values:      func(l Limits) []string { return ifSet(l.CPUs) },
	},
	{
		Name: "cpu-period", Usage: "CPU period in microseconds", Controller: "cpu", Updatable: true,
		ComposeKeys: []string{"cpu_period"},
		Range:       &Range{Whole, 0, 1e6, "a whole number of microseconds, up to 1000000"},
		values:      func(l Limits) []string { return ifSet(l.CPUPeriod) }, validate: notNegative,
	},
	{
		Name: "cpu-quota", Usage: "CPU time in each period, in microseconds", Controller: "cpu", Updatable: true,
		ComposeKeys: []string{"cpu_quota"}, Range: &Range{Whole, -1, 1 << 44, "a whole number of microseconds"},
		values: func(l Limits) []string { return ifSet(l.CPUQuota) },
	},
	{
		Name: "cpu-shares", Short: "c", Usage: "relative CPU weight; the default is 1024", Controller: "cpu",
		Updatable: true, ComposeKeys: []string{"cpu_shares"},
		Range:  &Range{Whole, 0, 262144, "a whole number up to 262144"},
		values: func(l Limits) []string { return ifSet(l.CPUShares) }, validate: notNegative,
	},
	{
		Name: "cpuset-cpus", Usage: "CPUs to run on, such as 0-1", Controller: "cpuset", Updatable: true,
		ComposeKeys: []string{"cpuset"},
		values:      func(l Limits) []string { return ifSet(l.CpusetCPUs) }, validate: validCPUList,
	},
	{
		Name: "pids-limit", Usage: "most processes and threads; -1 is no limit", Controller: "pids", Updatable: true,
		ComposeKeys: []string{"deploy.resources.limits.pids", "pids_limit"},
		Range:       &Range{Whole, -1 << 31, 1 << 53, "a whole number"},
		values:      func(l Limits) []string { return ifNotNil(l.PidsLimit) },
	},
	{
		Name: "shm-size", Usage: "size of /dev/shm, such as 256m", ComposeKeys: []string{"shm_size"}, Range: sizeRange,
		values: func(l Limits) []string { return ifSet(l.ShmSize.Text) }, validate: notNegative,
	},
	{
		Name: "ulimit", Usage: "a limit of each process, such as nofile=1024: `NAME=SOFT[:HARD]`", Form: List,
		ComposeKeys: []string{"ulimits"},
		values:      func(l Limits) []string { return l.Ulimit }, validate: validUlimit,
	},
	{
		Name: "device-read-bps", Usage: "bytes read from a disk each second, such as 10mb: `[DEVICE:]RATE`", Form: List,
		ComposeKeys: []string{"blkio_config.device_read_bps"},
		values:      func(l Limits) []string { return l.DeviceReadBps }, validate: validDeviceRate,
	},
	{
		Name: "device-write-bps", Usage: "bytes written to a disk each second: `[DEVICE:]RATE`", Form: List,
		ComposeKeys: []string{"blkio_config.device_write_bps"},
		values:      func(l Limits) []string { return l.DeviceWriteBps }, validate: validDeviceRate,
	},
	{
		Name: "device-read-iops", Usage: "reads from a disk each second: `[DEVICE:]RATE`", Form: List,
		ComposeKeys: []string{"blkio_config.device_read_iops"},
		values:      func(l Limits) []string { return l.DeviceReadIOps }, validate: validDeviceRate,
	},
	{
		Name: "device-write-iops", Usage: "writes to a disk each second: `[DEVICE:]RATE`", Form: List,
		ComposeKeys: []string{"blkio_config.device_write_iops"},
		values:      func(l Limits) []string { return l.DeviceWriteIOps }, validate: validDeviceRate,
	},
	{
		Name: "blkio-weight", Usage: "relative I/O weight, from 10 to 1000",
		ComposeKeys: []string{"blkio_config.weight"},
		values:      func(l Limits) []string { return ifSet(l.BlkioWeight) }, validate: validBlkioWeight,
	},
	{
		Name: "cgroupns", Usage: "cgroup namespace: host or private", ComposeKeys: []string{"cgroup"},
		values:   func(l Limits) []string { return ifSet(l.Cgroupns) },
		validate: func(name, value string) error { return suggest.OneOf(name, value, "host", "private") },
	},
	{
		Name: "oom-kill-disable", Usage: "pause at the memory limit instead of killing (cgroup v1)", Form: Switch,
		ComposeKeys: []string{"oom_kill_disable"},
		values:      func(l Limits) []string { return ifSet(l.OOMKillDisable) },
	},
	{
		Name: "tmpfs", Usage: "mount a tmpfs at `PATH[:OPTIONS]`", Form: List,
		ComposeKeys: []string{"tmpfs", "volumes"},
		values:      func(l Limits) []string { return l.Tmpfs },
	},
	{
		Name: "cgroup-parent", Usage: "the parent cgroup, which is one of the case's parents", ByHarness: true,
		LabOnly: true, ComposeKeys: []string{"cgroup_parent"},
		values: func(l Limits) []string { return ifSet(l.CgroupParent) },
	},
	{
		Name: "stop-timeout", Usage: "seconds from the stop signal to SIGKILL in a stop step; 10 by default",
		ByHarness: true, LabOnly: true,
		values: func(l Limits) []string { return ifNotNil(l.StopTimeout) },
	},
	{
		Name: "cgroup-conf", Usage: "write a cgroup file, such as memory.high, before the program starts: `FILE=VALUE`",
		Form: Pairs, ByHarness: true,
		values: func(l Limits) []string { return sortedPairs(l.CgroupConf) },
	},
}

// NotInLabs has a row for each further limit that docker run and Compose take.
var NotInLabs = []Limit{
	{
		Name: "oom-score-adj", ComposeKeys: []string{"oom_score_adj"},
		Range: &Range{Whole, -1000, 1000, "a whole number from -1000 to 1000"},
	},
	{
		Name: "memory-swappiness", ComposeKeys: []string{"mem_swappiness"},
		Range: &Range{Whole, -1, 100, "a whole number up to 100"},
	},
	{Name: "cpuset-mems"},
	{Name: "cpu-rt-period", ComposeKeys: []string{"cpu_rt_period"}},
	{Name: "cpu-rt-runtime", ComposeKeys: []string{"cpu_rt_runtime"}},
	{Name: "blkio-weight-device", Form: List, ComposeKeys: []string{"blkio_config.weight_device"}},
	{Name: "storage-opt", Form: Pairs, ComposeKeys: []string{"storage_opt"}},
}

// All returns the rows of Table and of NotInLabs.
func All() []Limit { return slices.Concat(Table, NotInLabs) }

// Validate returns an error if one value of the limit's flag is malformed.
func (l Limit) Validate(value string) error {
	if l.validate == nil {
		return nil
	}
	return l.validate(l.Name, value)
}

// Find returns the row of the limit with that name.
func Find(name string) (Limit, bool) {
	i := slices.IndexFunc(Table, func(limit Limit) bool { return limit.Name == name })
	if i < 0 {
		return Limit{}, false
	}
	return Table[i], true
}

// Updatable returns the names of the limits that docker update takes.
func Updatable() []string {
	var names []string
	for _, limit := range Table {
		if limit.Updatable {
			names = append(names, limit.Name)
		}
	}
	return names
}

func ifSet[T comparable](value T) []string {
	var zero T
	if value == zero {
		return nil
	}
	return []string{fmt.Sprint(value)}
}

func ifNotNil[T int64 | Seconds](value *T) []string {
	if value == nil {
		return nil
	}
	return []string{fmt.Sprint(*value)}
}

func sortedPairs(pairs map[string]string) []string {
	var texts []string
	for _, key := range slices.Sorted(maps.Keys(pairs)) {
		texts = append(texts, key+"="+pairs[key])
	}
	return texts
}

func notNegative(name, value string) error {
	if strings.HasPrefix(value, "-") {
		return fmt.Errorf("%s is %s; leave it out for no limit", name, value)
	}
	return nil
}

var cpuListPattern = regexp.MustCompile(`^\d{1,4}(-\d{1,4})?(,\d{1,4}(-\d{1,4})?)*$`)

// maxCPURanges limits a cpuset. As a count in the pattern, it would add 6 ms to the start of every command.
const maxCPURanges = 200

func validCPUList(_, value string) error {
	if strings.Count(value, ",") >= maxCPURanges || !cpuListPattern.MatchString(value) {
		return fmt.Errorf("%q is not a list of CPUs; write one such as 0 or 0-1,3", value)
	}
	return nil
}

// IsSizeAxis reports whether a matrix axis, such as limits.shm-size, varies a limit that is a number of bytes.
func IsSizeAxis(axis string) bool {
	_, name, _ := strings.Cut(axis, "limits.")
	limit, _ := Find(name)
	if file, isFile := strings.CutPrefix(name, "cgroup-conf."); isFile {
		return strings.HasPrefix(file, "memory.")
	}
	return limit.Range != nil && limit.Range.Notation == Bytes || slices.Contains(byteRates, name)
}

var byteRates = []string{"device-read-bps", "device-write-bps"}
