package explain

import (
	"cmp"
	"math"
	"regexp"
	"strconv"

	"github.com/docker/go-units"
	"k8s.io/utils/cpuset"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/model"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// engineLimits are the flags of docker run, or a Compose service's keys for them.
type engineLimits struct {
	podman                    bool
	memory, swap, reservation int64
	cpus                      float64
	quota, period, shares     int64
	cpuset, namespace         string
	score                     *int64
	// line returns where a flag is written.
	line func(flag string) int
}

// explain follows moby's daemon/daemon_unix.go and podman's pkg/specgenutil.
func (l engineLimits) explain(c *Container, node Node) {
	c.limit, c.MemoryMax, c.namespace, c.cpuLine = l.memory, pages(l.memory), l.namespace, l.line(map[bool]string{true: "cpus", false: "cpu-quota"}[l.cpus > 0])
	c.SwapMax = node.onEach(func(cgroup string) metric.Value {
		// v1 holds the total, and v2 the difference.
		switch total := cmp.Or(l.swap, 2*l.memory); {
		case l.memory <= 0 || total < 0:
			return metric.Unlimited
		case total < l.memory:
			return metric.Value{}
		case cgroup == "v1":
			return metric.Num(pages(total).Float() - pages(l.memory).Float())
		default:
			return metric.Num((total - l.memory) / model.Page * model.Page)
		}
	})

	c.Quota, c.Period = metric.Unlimited, metric.Num(cmp.Or(l.period, model.Period))
	switch {
	case l.cpus > 0 && l.podman:
		c.Quota = metric.Num(int64(l.cpus * model.Period)) // cut, not rounded: 0.29 gives 28999
	case l.cpus > 0:
		c.Quota = metric.Num(int64(math.Round(l.cpus*1e9)) / (1e9 / model.Period))
	case l.quota > 0:
		c.Quota = metric.Num(l.quota)
	}
	if c.Shares = metric.Num(cmp.Or(l.shares, 1024)); l.shares == 0 {
		c.Weight = metric.Num(100)
	}
	if set, err := cpuset.Parse(l.cpuset); err == nil {
		c.cpus = set.Size()
	}
	// podman's containers inherit the score of whatever started them.
	if l.score != nil || !l.podman {
		c.Score = metric.Num(*cmp.Or(l.score, new(int64)))
	}
	l.check(c, node)
}

func (l engineLimits) check(c *Container, node Node) {
	refused := func(flag, fix, why string) {
		c.warn("engine-refuses", l.line(flag), "limits", fix, "%s, which the engine refuses", why)
	}
	if l.memory > 0 && l.memory < 6<<20 && !l.podman {
		refused("memory", "give it a unit, as in 512m", "the memory limit is "+strconv.FormatInt(l.memory, 10)+" bytes, and below 6 MiB")
	}
	if l.swap > 0 && (l.swap < l.memory || l.memory == 0) {
		refused("memory-swap", "make it at least the memory limit; the same turns swap off", "the limit on memory and swap together is below that on memory")
	}
	if l.cpus > 0 && (l.quota > 0 || l.period > 0) {
		refused("cpus", "keep one of them", "cpus is given beside a quota or period")
		c.Quota = metric.Value{}
	}
	if l.reservation > l.memory && l.memory > 0 && !l.podman {
		refused("memory-reservation", "lower it", "the reservation is above the memory limit")
	}
	if quota := c.Quota.Float(); !c.Quota.IsZero() && (quota < 1000 || l.cpus > float64(node.CPUs) && node.CPUs > 0 && !l.podman) {
		refused(map[bool]string{true: "cpus", false: "cpu-quota"}[l.cpus > 0], "keep it within those", "the CPU limit is below 1 ms in a period, or above the node's CPUs")
		c.Quota = metric.Value{}
	}
	if l.shares == 1 {
		refused("cpu-shares", "give at least 2", "the kernel takes no fewer than 2 shares")
		c.Shares = metric.Value{}
	}
	if node.CPUs > 0 && c.cpus > node.CPUs {
		refused("cpuset-cpus", "name CPUs that the node has", "the cpuset has more CPUs than the node")
		c.cpus = node.CPUs
	}
}

// parse reads the numbers among the flags, from their texts.
func (l *engineLimits) parse(textOf func(flag string) string) (err error) {
	const size, whole = "a size such as 512m or 2g", "a whole number"
	read := func(flag, want string, parse func(string) error) {
		if text := textOf(flag); text != "" && err == nil && parse(text) != nil {
			err = yamltree.Errorf(l.line(flag), "%s is %.80q; write %s, with any variable filled in", flag, text, want)
		}
	}
	within := func(n *int64, least, most int64, parse func(string) (int64, error)) func(string) error {
		return func(text string) (err error) {
			if *n, err = parse(text); text == "-1" {
				*n, err = -1, nil
			}
			if err == nil && (*n < least || *n > most) {
				return strconv.ErrRange
			}
			return err
		}
	}
	integer := func(text string) (int64, error) { return strconv.ParseInt(text, 10, 64) }
	read("memory", size, within(&l.memory, 0, 1<<50, units.RAMInBytes))
	read("memory-swap", size, within(&l.swap, -1, 1<<50, units.RAMInBytes))
	read("memory-reservation", size, within(&l.reservation, 0, 1<<50, units.RAMInBytes))
	read("cpu-quota", whole+" of microseconds", within(&l.quota, -1, 1<<44, integer))
	read("cpu-period", whole+" of microseconds, up to 1000000", within(&l.period, 0, 1e6, integer))
	read("cpu-shares", whole+" up to 262144", within(&l.shares, 0, 262144, integer))
	read("oom-score-adj", whole+" from -1000 to 1000", func(text string) error {
		l.score = new(int64)
		return within(l.score, -1000, 1000, integer)(text)
	})
	read("cpus", "a number of CPUs such as 0.5", func(text string) (err error) {
		if l.cpus, err = strconv.ParseFloat(text, 64); err == nil && (math.IsNaN(l.cpus) || l.cpus < 0 || l.cpus > 1e5) {
			return strconv.ErrRange
		}
		return err
	})
	read("cpuset-cpus", "a list of CPUs such as 0-1,3", func(text string) error {
		if !cpuList.MatchString(text) {
			return strconv.ErrSyntax
		}
		return nil
	})
	return err
}

var cpuList = regexp.MustCompile(`^\d{1,4}(-\d{1,4})?(,\d{1,4}(-\d{1,4})?){0,199}$`)
