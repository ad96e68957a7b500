package lab

import (
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/lab/check"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
)

// compileCondition compiles a condition, and has the case measure what it reads.
func (c *Case) compileCondition(text string, v scope) (*check.Expr, error) {
	compiled, err := check.Condition(text, c.lookupIn(v))
	if err != nil {
		return nil, err
	}
	c.require(compiled, v)
	return compiled, nil
}

// Expectations returns all of the case's checks and conditions.
func (c *Case) Expectations() []check.Expectation {
	all := slices.Clone(c.Expect)
	for _, step := range c.Steps {
		all = slices.Concat(all, step.Conditions(), step.Expect)
	}
	return all
}

// ChecksGrowthButNotSpeed reports whether the case has a check on growth, and none that depends on the host's speed.
func (c *Case) ChecksGrowthButNotSpeed() bool {
	checksGrowth := false
	for _, e := range c.Expectations() {
		for _, expr := range e.Exprs() {
			for _, read := range expr.Reads {
				if isTimingSensitive(read) || read.Unit == metric.Milliseconds {
					return false
				}
				checksGrowth = checksGrowth || read.TracksGrowth
			}
		}
	}
	return checksGrowth && len(c.CompareGroup) <= 1
}

func isTimingSensitive(read *check.Read) bool {
	return read.TimingSensitive || read.Name == "file" && timingSensitiveFile.MatchString(read.Ref.Last().Args[0])
}

// Conditions returns the step's wait or hold, and its always.
func (s *Step) Conditions() []check.Expectation {
	if s.Until == nil {
		return s.Always
	}
	return append(slices.Clone(s.Always), *s.Until)
}

// ExpectsRefusal reports whether any check or condition of the case allows for a container's being refused.
func (c *Case) ExpectsRefusal(container string) bool {
	return slices.ContainsFunc(c.Expectations(), func(e check.Expectation) bool {
		return slices.ContainsFunc(e.Exprs(), func(x *check.Expr) bool { return x.ExpectsRefusal(container) })
	})
}

// ChecksThrottlingOf reports whether any check or condition of the case reads how much a parent was throttled.
func (c *Case) ChecksThrottlingOf(parent string) bool {
	return slices.ContainsFunc(c.Expectations(), func(e check.Expectation) bool {
		return slices.ContainsFunc(e.Check.Reads, func(read *check.Read) bool {
			isThrottling := read.Name == metric.NrThrottled || read.Name == metric.ThrottledMS
			return isThrottling && len(read.Ref) > 1 && read.Ref[len(read.Ref)-2].Name == parent
		})
	})
}

// require goes over what a compiled expression reads. It notes whose value each name is, which files to sample, and
// whether the case has to run alone.
func (c *Case) require(expr *check.Expr, v scope) {
	for _, read := range expr.Reads {
		c.Needs.Alone = c.Needs.Alone || isTimingSensitive(read)
		if len(read.Ref) > 1 && read.Ref[0].Name == Base {
			v.base.requireRef(read.Ref[1:], read.Metric)
			read.Owner = check.Owner{Fixed: true}
		} else {
			read.Owner = c.requireRef(read.Ref, read.Metric)
		}
	}
}

// requireRef has the case measure one of its own metrics, and returns whose it is.
func (c *Case) requireRef(ref check.Ref, m metric.Metric) check.Owner {
	var owner check.Owner
	if head := ref[0].Name; len(ref) > 1 && (head == "host" || head == "params") {
		return check.Owner{Fixed: true}
	}
	if len(ref) > 1 && slices.ContainsFunc(c.Steps, func(s *Step) bool { return s.Name == ref[0].Name }) {
		owner.Fixed, ref = true, ref[1:]
	}
	_, ofStep := metric.Find(ref.String(),
		metric.StepMetrics, metric.StatusMetrics, metric.LoadMetrics, metric.QueryMetrics, metric.ReadyMetrics)
	if ofStep || c.isCapture(ref.String()) {
		return owner
	}
	switch head := ref[0].Name; {
	case c.Cluster != nil:
		c.Cluster.requireRef(ref, m)
		if head == "pod" {
			owner.Container = strings.Join(ref[0].Args, "/")
			owner.FromAPI = metric.IsFromAPI(ref[1].Name)
		}
	case c.parent(head) != nil:
		owner.Parent = c.parent(head).Limits.CgroupParent
		if m.Name == "file" {
			c.parent(head).files = append(c.parent(head).files, ref.Last().Args)
		}
	case c.container(head) != nil:
		owner.Container, owner.Parent = head, c.container(head).Limits.CgroupParent
		c.container(head).requireRef(ref, m)
	case len(c.Containers) == 1:
		owner.Container, owner.Parent = c.Containers[0].name, c.Containers[0].Limits.CgroupParent
		c.Containers[0].requireRef(ref, m)
	}
	return owner
}

func (c *Container) requireRef(ref check.Ref, m metric.Metric) {
	c.readsGoTrace, c.TrackGrowth = c.readsGoTrace || m.InGoTrace, c.TrackGrowth || m.TracksGrowth
	if m.Name == "file" {
		c.files = append(c.files, ref.Last().Args)
	}
}

func (k *Cluster) requireRef(ref check.Ref, m metric.Metric) {
	k.Defaults.requireRef(ref, m)
	if !slices.ContainsFunc(k.Reads, func(other check.Ref) bool { return other.String() == ref.String() }) {
		k.Reads = append(k.Reads, ref)
	}
}

// ReadsAfter reports whether a check or a column reads the value that a metric has at the end of a step.
func (c *Case) ReadsAfter(step *Step, name string) bool {
	reads := func(expr *check.Expr, wanted string) bool {
		return expr != nil && slices.ContainsFunc(expr.Reads, func(r *check.Read) bool {
			return r.Ref.String() == wanted
		})
	}
	anyReads := func(checks []check.Expectation, wanted string) bool {
		return slices.ContainsFunc(checks, func(e check.Expectation) bool {
			return reads(e.Check, wanted) || reads(e.When, wanted)
		})
	}
	qualified := step.Name + "." + name
	return anyReads(slices.Concat(step.Expect, step.Always), name) || anyReads(c.Expectations(), qualified) ||
		slices.ContainsFunc(c.Columns, func(column Column) bool { return reads(column.value, qualified) })
}
