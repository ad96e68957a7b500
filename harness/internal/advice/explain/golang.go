package explain

import (
	"cmp"
	"math"
	"slices"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/finding"
	"github.com/cgrouplab/cgrouplab/harness/internal/advice/tuning"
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

func (c *Container) explainGo(node Node) {
	procs, given := c.env["GOMAXPROCS"]
	debug, hasDebug := c.env["GODEBUG"]
	program := tuning.GoProgram(model.Version{}, "", c.env)
	cpus := cmp.Or(c.cpus, node.CPUs)

	c.isGo = c.isGo || given && !c.isNotGo
	known := program.Fixed > 0 || cpus > 0 && !c.Quota.IsZero() && given == procs.Known && hasDebug == debug.Known &&
		(given || !c.envFrom)
	for _, program.Version = range goVersions {
		value := node.onEitherVersion(func(version cgroup.Version) metric.Value {
			n, _ := program.GoMaxProcs(c.goEnv(version, cpus))
			return metric.Num(n)
		})
		if known && !value.IsZero() {
			if c.GoMaxProcs == nil {
				c.GoMaxProcs = metric.Values{}
			}
			c.GoMaxProcs[program.Version.Minor()] = value
		}
	}

	switch {
	case c.isNotGo || c.cpuLimit() == 0:
	case given != procs.Known:
		c.add(finding.NotChecked.New("GOMAXPROCS is not checked, because its value cannot be read here").At(procs.At).
			WithFix("run cgrouplab check-go"))
	case given || !c.envFrom:
		c.checkGoMaxProcs(program, node)
	}
}

// checkGoMaxProcs judges the newest Go and, if that finds its limit, Go 1.25 on cgroup v1.
func (c *Container) checkGoMaxProcs(program model.GoProgram, node Node) {
	cpus := cmp.Or(c.cpus, node.CPUs, math.MaxInt32)
	// Without a sign of Go or of v1, the bug of Go 1.25 would be named for every CPU limit there is.
	isTuned := slices.ContainsFunc([]string{"GOMEMLIMIT", "GOGC", "GODEBUG"}, func(name string) bool {
		_, isSet := c.env[name]
		return isSet
	})
	versions := []model.Version{goVersions[len(goVersions)-1]}
	if node.Cgroup == cgroup.V1 || node.Cgroup == "" && isTuned {
		versions = append(versions, model.Version{1, 25})
	}
	places := map[string]finding.Place{model.ByVariable: c.env["GOMAXPROCS"].At, model.BySetting: c.env["GODEBUG"].At}
	for _, program.Version = range versions {
		procs, cause := program.GoMaxProcs(c.goEnv(cgroup.V1, cpus))
		if f, misses := tuning.JudgeGoMaxProcs(procs, cause, c.limits(node)); misses {
			if cause == model.ByBug {
				f.Text = "if it was built with Go 1.25, " + f.Text
			}
			c.add(f.At(cmp.Or(places[cause], placeOf(c.cpuAt))))
			return
		}
	}
}
