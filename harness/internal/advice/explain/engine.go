package explain

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/docker/go-units"
	"k8s.io/utils/cpuset"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/finding"
	"github.com/cgrouplab/cgrouplab/harness/internal/advice/tuning"
	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/limits"
	"github.com/cgrouplab/cgrouplab/harness/internal/manifest"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/model"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
)

// flagsWithFields are the flags whose effect a Container has a field for.
var flagsWithFields = strings.Fields("memory memory-swap cpus cpu-quota cpu-period cpu-shares oom-score-adj")

// engineLimits are the flags of a container, with those that decide its cgroup as numbers. What is not set is zero.
type engineLimits struct {
	*manifest.EngineLimits
	Memory, Swap, Reservation, Quota, Period, Shares int64
	CPUs                                             float64
	Cpuset                                           string
}

// predictFromFlags follows moby's daemon/daemon_unix.go and podman's pkg/specgenutil.
func (c *Container) predictFromFlags(flags *manifest.EngineLimits, node Node) {
	whole := func(flag string) int64 { return int64(flags.Number(flag)) }
	l := engineLimits{
		flags, whole("memory"), whole("memory-swap"), whole("memory-reservation"), whole("cpu-quota"),
		whole("cpu-period"), whole("cpu-shares"), flags.Number("cpus"), flags.Text("cpuset-cpus"),
	}
	c.memoryLimit, c.MemoryMax = l.Memory, roundToPages(l.Memory)
	for name, values := range l.Flags {
		if !slices.Contains(flagsWithFields, name) {
			c.addOtherLimit(name, values...)
		}
	}
	if c.givenSwap = max(l.Swap-l.Memory, 0); l.Swap < 0 {
		c.givenSwap = 1 << 60
	}
	c.namespace, c.cpuAt = l.Text("cgroupns"), l.At(cpuLimitFlag(l))
	c.SwapMax = node.onEitherVersion(func(version cgroup.Version) metric.Value {
		// v1 holds the total, and v2 the difference.
		switch total := cmp.Or(l.Swap, 2*l.Memory); {
		case l.Memory <= 0 || total < 0:
			return metric.Unlimited
		case total < l.Memory:
			return metric.Value{}
		case version == cgroup.V1:
			return metric.Num(roundToPages(total).Float() - roundToPages(l.Memory).Float())
		default:
			return metric.Num((total - l.Memory) / model.PageSize * model.PageSize)
		}
	})

	c.Quota, c.Period = metric.Unlimited, metric.Num(cmp.Or(l.Period, model.Period))
	switch {
	case l.CPUs > 0 && l.Podman:
		c.Quota = metric.Num(int64(l.CPUs * model.Period)) // cut, not rounded: 0.29 gives 28999
	case l.CPUs > 0:
		c.Quota = metric.Num(int64(math.Round(l.CPUs*1e9)) / (1e9 / model.Period))
	case l.Quota > 0:
		c.Quota = metric.Num(l.Quota)
	}
	c.Shares = metric.Num(cmp.Or(l.Shares, 1024))
	if l.Shares == 0 {
		c.Weight = metric.Num(100)
	}
	if set, err := cpuset.Parse(l.Cpuset); err == nil {
		c.cpus = set.Size()
	}
	// Under podman, and under an old crun, a container inherits the score of whatever started it.
	score := whole("oom-score-adj")
	inherits := l.Podman && l.Text("oom-score-adj") == "" ||
		score == 0 && model.IgnoresZeroOOMScore(node.Runtime, node.RuntimeVersion)
	if !inherits {
		c.OOMScoreAdj = metric.Num(score)
	}
	c.warnOfRefusals(l, node)
	c.checkSharedMemory(l)
	for _, word := range l.Misplaced {
		c.warnAt(finding.FlagAfterImage, word.Position, "move it before the image",
			"%.40s comes after the image, so it goes to the program and sets no limit", word.Text)
	}
}

var tmpfsSize = regexp.MustCompile(`[:,]size=([^,]+)`)

// checkSharedMemory warns of a /dev/shm or a tmpfs that can hold as much as the memory limit, which its files count
// against.
func (c *Container) checkSharedMemory(l engineLimits) {
	if l.Memory <= 0 {
		return
	}
	quarter := max(l.Memory>>22, 1) // in MiB
	for _, text := range l.Flags["shm-size"] {
		if size, err := units.RAMInBytes(text); err == nil && size < l.Memory {
			c.Budget.Parts = append(c.Budget.Parts, tuning.Files("in /dev/shm", size, placeOf(l.At("shm-size"))))
		} else if err == nil {
			c.warnAt(finding.ShmOutgrows, l.At("shm-size"),
				fmt.Sprintf("make it %dm, or raise the memory limit", quarter),
				"/dev/shm can hold %s, which counts against the memory limit of %s, so filling it ends in an OOM kill",
				render.Size(size), render.Size(l.Memory))
		}
	}
	for _, mount := range l.Flags["tmpfs"] {
		target, options, _ := strings.Cut(mount, ":")
		// Without a size, or with 0, a tmpfs can hold at least half of the host's memory.
		var size int64
		var err error
		if m := tmpfsSize.FindStringSubmatch(mount); m != nil && !strings.HasSuffix(m[1], "%") {
			size, err = units.RAMInBytes(m[1])
		}
		switch {
		case err != nil || slices.Contains(strings.Split(options, ","), "ro"):
		case size > 0 && size < l.Memory:
			c.Budget.Parts = append(c.Budget.Parts, tuning.Files("in "+target, size, placeOf(l.At("tmpfs"))))
		default:
			c.warnAt(finding.TmpfsOutgrows, l.At("tmpfs"), fmt.Sprintf("give it size=%dm", quarter),
				"the tmpfs at %.80s has no size below the memory limit of %s, which its files count against, so "+
					"filling it ends in an OOM kill", target, render.Size(l.Memory))
		}
	}
}

func (c *Container) warnOfRefusals(l engineLimits, node Node) {
	refused := func(flag, fix, why string) {
		c.warnAt(finding.EngineRefuses, l.At(flag), fix, "%s, which the engine refuses", why)
	}
	if l.Memory > 0 && l.Memory < 6<<20 && !l.Podman {
		refused("memory", "give at least 6m, with its unit",
			"the memory limit is "+strconv.FormatInt(l.Memory, 10)+" bytes, and below 6 MiB")
	}
	if l.Swap > 0 && (l.Swap < l.Memory || l.Memory == 0) {
		refused("memory-swap", "make it at least the memory limit; the same turns swap off",
			"the limit on memory and swap together is below that on memory")
	}
	if l.CPUs > 0 && (l.Quota > 0 || l.Period > 0) {
		refused("cpus", "keep one of them", "cpus is given beside a quota or period")
		c.Quota = metric.Value{}
	}
	if l.Reservation > l.Memory && l.Memory > 0 && !l.Podman {
		refused("memory-reservation", "lower it", "the reservation is above the memory limit")
	}
	if l.Reservation > 0 && l.Reservation < 6<<20 && !l.Podman {
		refused("memory-reservation", "give at least 6m", "the reservation is below 6 MiB")
	}
	if l.Period > 0 && l.Period < 1000 {
		refused("cpu-period", "give at least 1000", "the CPU period is below 1 ms")
	}
	quota := c.Quota.Float()
	if !c.Quota.IsZero() && (quota < 1000 || l.CPUs > float64(node.CPUs) && node.CPUs > 0 && !l.Podman) {
		refused(cpuLimitFlag(l), "keep it within those",
			"the CPU limit is below 1 ms in a period, or above the node's CPUs")
		c.Quota = metric.Value{}
	}
	for _, flag := range slices.Sorted(maps.Keys(c.OtherLimits)) {
		for _, value := range c.OtherLimits[flag] {
			if isRefused(flag, value) {
				refused(flag, "see "+flag+" in docker run --help", fmt.Sprintf("%s is %.40q", flag, value))
			}
		}
	}
	if l.Shares == 1 {
		refused("cpu-shares", "give at least 2", "the kernel takes no fewer than 2 shares")
		c.Shares = metric.Value{}
	}
	switch set, err := cpuset.Parse(l.Cpuset); {
	case err != nil:
		refused("cpuset-cpus", "write each range from low to high", "the cpuset is "+l.Cpuset)
	case node.CPUs > 0 && !set.IsEmpty() && slices.Max(set.List()) >= node.CPUs:
		refused("cpuset-cpus", fmt.Sprint("name CPUs from 0 to ", node.CPUs-1),
			fmt.Sprintf("the cpuset names CPU %d on a node with %d CPUs", slices.Max(set.List()), node.CPUs))
		c.cpus = min(c.cpus, node.CPUs)
	}
}

// isRefused reports whether Docker rejects a value of one of a Container's OtherLimits. Unlike a lab, it needs a device
// before a rate, and it takes 0 for no limit.
func isRefused(flag, value string) bool {
	all := limits.All()
	limit := all[slices.IndexFunc(all, func(row limits.Limit) bool { return row.Name == flag })]
	device, rate, hasDevice := strings.Cut(value, ":")
	switch {
	case strings.Contains(value, "$"):
		return false
	case limit.Range != nil:
		_, ok := limit.Range.Parse(value)
		return !ok
	case strings.HasPrefix(flag, "device-"):
		return !hasDevice || !strings.HasPrefix(device, "/dev/") || rate != "0" && limit.Validate(rate) != nil
	}
	return value != "0" && limit.Validate(value) != nil
}

// cpuLimitFlag returns the flag that gives a container its CPU limit.
func cpuLimitFlag(l engineLimits) string {
	if l.CPUs > 0 {
		return "cpus"
	}
	return "cpu-quota"
}
