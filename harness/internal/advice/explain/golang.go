package explain

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/model"
)

var goVersions = []model.Version{{1, 24}, {1, 25}, {1, 26}, {1, 27}}

func (c *Container) cpuLimit() float64 {
	if c.Quota == metric.Unlimited || c.Quota.IsZero() {
		return 0
	}
	return c.Quota.Float() / c.Period.Float()
}

// goEnv returns where a Go program in the container would run.
func (c *Container) goEnv(version cgroup.Version, cpus int) model.GoEnv {
	defaultNamespace := "private"
	if version == cgroup.V1 {
		defaultNamespace = "host"
	}
	return model.GoEnv{
		Cgroup: version, Namespace: cmp.Or(c.namespace, defaultNamespace), CPUs: cpus, Limit: c.cpuLimit(),
	}
}

func (c *Container) explainGo(node Node, inPod bool) {
	procs, given := c.env["GOMAXPROCS"]
	debug, hasDebug := c.env["GODEBUG"]
	program := model.GoProgram{IgnoresQuota: strings.Contains(","+debug.Value+",", ",containermaxprocs=0,")}
	program.Fixed, _ = strconv.Atoi(procs.Value) // the runtime too passes over what is no number
	cpus := cmp.Or(c.cpus, node.CPUs)

	c.GoMaxProcs = metric.Values{}
	known := program.Fixed > 0 || cpus > 0 && !c.Quota.IsZero() && given == procs.Known && hasDebug == debug.Known &&
		(given || !c.envFrom)
	for _, program.Version = range goVersions {
		value := node.onEitherVersion(func(version cgroup.Version) metric.Value {
			n, _ := program.GoMaxProcs(c.goEnv(version, cpus))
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
	likely := node.Cgroup == cgroup.V1 || node.Cgroup == "" && (hasLimit || hasGC || hasDebug)
	v1 := c.goEnv(cgroup.V1, cmp.Or(cpus, math.MaxInt32))
	switch expected := v1.ExpectedProcs(); {
	case v1.Limit == 0 || c.isNotGo:
	case program.Fixed > 2*expected:
		c.warnAt("gomaxprocs-high", procs.Position, "throttle", fmt.Sprintf("set it to %d", expected),
			"GOMAXPROCS is %d under a limit of %v CPUs, so its threads spend the quota early in each period and "+
				"then all wait", program.Fixed, v1.Limit)
	case likely && program.Fixed <= 0 && given == procs.Known && (given || !c.envFrom) && v1.Namespace == "host" &&
		v1.CPUs > expected:
		const message = "on cgroup v1 a program built with Go 1.25 misses this CPU limit, and runs a thread for each " +
			"of the machine's CPUs (golang/go#76390)"
		fix := fmt.Sprintf("build with Go 1.26, or set GOMAXPROCS=%d", expected)
		if inPod {
			c.warnAt("go-1.25-on-v1", c.cpuAt, "k8s-gomaxprocs", fix, message)
		} else {
			c.warnAt("go-1.25-on-v1", c.cpuAt, "gomaxprocs", fix, message)
		}
	}
}

// otherUnits matches a size in Kubernetes' or Docker's spelling.
var otherUnits = regexp.MustCompile(`^(?i)(\d+) ?([kmgt])i?b?$`)

func (c *Container) checkGoMemLimit() {
	v, isSet := c.env["GOMEMLIMIT"]
	if isSet && !v.Known {
		c.addUnchecked("GOMEMLIMIT", v.Position)
	}
	switch bytes, ok := model.ParseGoMemLimit(v.Value); {
	case !ok:
		fix := "write a whole number with B, KiB, MiB or GiB"
		if m := otherUnits.FindStringSubmatch(v.Value); m != nil {
			fix = "write " + m[1] + strings.ToUpper(m[2]) + "iB"
		}
		c.warnAt("gomemlimit-unreadable", v.Position, "k8s-mistakes", fix,
			"Go cannot read GOMEMLIMIT=%.40s, and a Go program crashes at start", v.Value)
	case bytes < 1<<20:
		c.warnAt("gomemlimit-low", v.Position, "gc-thrash", "give it a unit, or no divisor",
			"GOMEMLIMIT=%s is that many bytes, so Go collects without pause", v.Value)
	case bytes != math.MaxInt64 && c.memoryLimit > 0 && !model.HeapFits(bytes, c.memoryLimit):
		c.warnAt("gomemlimit-high", v.Position, "k8s-mistakes",
			fmt.Sprintf("set it to about 90%% of the limit, %dMiB", c.memoryLimit/10*9>>20),
			"GOMEMLIMIT=%s is %.0f%% of the memory limit, which leaves too little room, so the kernel can kill the "+
				"program before the collector holds it back", v.Value, 100*float64(bytes)/float64(c.memoryLimit))
	}
}
