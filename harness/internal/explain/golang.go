package explain

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/model"
)

var goVersions = []model.Version{{1, 24}, {1, 25}, {1, 26}}

func (c *Container) cpuLimit() float64 {
	if c.Quota == metric.Unlimited || c.Quota.IsZero() {
		return 0
	}
	return c.Quota.Float() / c.Period.Float()
}

func (c *Container) place(cgroup string, cpus int) model.Place {
	namespace := cmp.Or(c.namespace, map[string]string{"v1": "host", "v2": "private"}[cgroup])
	return model.Place{Cgroup: cgroup, Namespace: namespace, CPUs: cpus, Limit: c.cpuLimit()}
}

func (c *Container) explainGo(node Node) {
	procs, given := c.env["GOMAXPROCS"]
	debug, hasDebug := c.env["GODEBUG"]
	program := model.GoProgram{IgnoresQuota: strings.Contains(","+debug.value+",", ",containermaxprocs=0,")}
	program.Fixed, _ = strconv.Atoi(procs.value) // the runtime too passes over what is no number
	cpus := cmp.Or(c.cpus, node.CPUs)

	c.GoMaxProcs = metric.Values{}
	known := program.Fixed > 0 || cpus > 0 && !c.Quota.IsZero() && given == procs.known && hasDebug == debug.known && (given || !c.envFrom)
	for _, program.Version = range goVersions {
		value := node.onEach(func(cgroup string) metric.Value {
			n, _ := program.GoMaxProcs(c.place(cgroup, cpus))
			return metric.Num(n)
		})
		if known && !value.IsZero() {
			c.GoMaxProcs[program.Version.Minor()] = value
		}
	}
	c.checkGoMemLimit()

	// Without a sign of Go or of v1, this would be said of every CPU limit there is.
	_, hasLimit := c.env["GOMEMLIMIT"]
	_, hasGC := c.env["GOGC"]
	likely := node.Cgroup == "v1" || node.Cgroup == "" && (hasLimit || hasGC || hasDebug)
	v1 := c.place("v1", cmp.Or(cpus, math.MaxInt32))
	switch fitting := v1.Fitting(); {
	case v1.Limit == 0:
	case program.Fixed > 2*fitting:
		c.warn("gomaxprocs-high", procs.line, "throttle", fmt.Sprintf("set it to %d", fitting),
			"GOMAXPROCS is %d under a limit of %v CPUs, so its threads spend the quota early in each period and then all wait", program.Fixed, v1.Limit)
	case likely && program.Fixed <= 0 && given == procs.known && (given || !c.envFrom) && v1.Namespace == "host" && v1.CPUs > fitting:
		c.warn("go-1.25-on-v1", c.cpuLine, "k8s-gomaxprocs", fmt.Sprintf("build with Go 1.26, or set GOMAXPROCS=%d", fitting),
			"on cgroup v1 a program built with Go 1.25 misses this CPU limit, and runs a thread for each of the node's CPUs (golang/go#76390)")
	}
}

// otherUnits matches a size in Kubernetes' or Docker's spelling.
var otherUnits = regexp.MustCompile(`^(?i)(\d+) ?([kmgt])i?b?$`)

func (c *Container) checkGoMemLimit() {
	v := c.env["GOMEMLIMIT"]
	switch bytes, ok := model.ParseGoMemLimit(v.value); {
	case !ok:
		fix := "write a whole number with B, KiB, MiB or GiB"
		if m := otherUnits.FindStringSubmatch(v.value); m != nil {
			fix = "write " + m[1] + strings.ToUpper(m[2]) + "iB"
		}
		c.warn("gomemlimit-unreadable", v.line, "k8s-mistakes", fix, "Go cannot read GOMEMLIMIT=%.40s, and a Go program crashes at start", v.value)
	case bytes < 1<<20:
		c.warn("gomemlimit-low", v.line, "gc-thrash", "give it a unit, or no divisor", "GOMEMLIMIT=%s is that many bytes, so Go collects without pause", v.value)
	case bytes != math.MaxInt64 && c.limit > 0 && bytes >= c.limit:
		c.warn("gomemlimit-high", v.line, "k8s-mistakes", fmt.Sprintf("set it to about 90%% of the limit, %dMiB", c.limit/10*9>>20),
			"GOMEMLIMIT=%s is not below the memory limit, so it leaves no room, and the kernel can kill the program before the collector holds it back", v.value)
	}
}
