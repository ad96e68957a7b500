package explain

import (
	"cmp"
	"math"
	"strconv"

	"k8s.io/utils/cpuset"

	"github.com/cgrouplab/cgrouplab/harness/internal/model"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// engineLimits are the flags of docker run, or a Compose service's keys for them.
type engineLimits struct {
	podman                bool
	memory, swap          int64
	cpus                  float64
	quota, period, shares int64
	cpuset, namespace     string
	score                 *int64
	// line returns where a flag is written.
	line func(flag string) int
}

// explain follows moby's daemon/daemon_unix.go and podman's pkg/specgenutil.
func (l engineLimits) explain(c *Container, node Node) {
	c.limit, c.MemoryMax, c.namespace, c.cpuLine = l.memory, pages(l.memory), l.namespace, l.line(map[bool]string{true: "cpus", false: "cpu-quota"}[l.cpus > 0])
	c.SwapMax = node.onEach(func(cgroup string) result.Value {
		// v1 holds the total, and v2 the difference.
		switch total := cmp.Or(l.swap, 2*l.memory); {
		case l.memory <= 0 || total < 0:
			return result.Unlimited
		case total < l.memory:
			return result.Value{}
		case cgroup == "v1":
			return result.Num(pages(total).Float() - pages(l.memory).Float())
		default:
			return result.Num((total - l.memory) / model.Page * model.Page)
		}
	})

	c.Quota, c.Period = result.Unlimited, result.Num(cmp.Or(l.period, model.Period))
	switch {
	case l.cpus > 0 && l.podman:
		c.Quota = result.Num(int64(l.cpus * model.Period)) // cut, not rounded: 0.29 gives 28999
	case l.cpus > 0:
		c.Quota = result.Num(int64(math.Round(l.cpus*1e9)) / (1e9 / model.Period))
	case l.quota > 0:
		c.Quota = result.Num(l.quota)
	}
	if c.Shares = result.Num(cmp.Or(l.shares, 1024)); l.shares == 0 {
		c.Weight = result.Num(100)
	}
	if set, err := cpuset.Parse(l.cpuset); err == nil {
		c.cpus = set.Size()
	}
	// podman's containers inherit the score of whatever started them.
	if l.score != nil || !l.podman {
		c.Score = result.Num(*cmp.Or(l.score, new(int64)))
	}
	l.check(c)
}

func (l engineLimits) check(c *Container) {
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
		c.Quota = result.Value{}
	}
}
