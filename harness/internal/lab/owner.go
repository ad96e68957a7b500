package lab

import (
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/check"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
)

// compileCondition compiles a condition, and notes whose value each of its names is.
func (c *Case) compileCondition(text string, v view) (*check.Expr, error) {
	compiled, err := check.Condition(text, c.scope(v))
	if err != nil {
		return nil, err
	}
	for _, read := range compiled.Reads {
		read.Owner = c.ownerOf(read)
	}
	return compiled, nil
}

func (c *Case) ownerOf(read *check.Read) check.Owner {
	var owner check.Owner
	ref := read.Ref
	if head := ref[0].Name; len(ref) > 1 && (head == "host" || head == "params" || head == Base) {
		return check.Owner{Fixed: true}
	} else if len(ref) > 1 && slices.ContainsFunc(c.Steps, func(s *Step) bool { return s.Name == head }) {
		owner.Fixed, ref = true, ref[1:]
	}
	_, ofStep := metric.Find(ref.String(), metric.StepMetrics, metric.GetMetrics, metric.LoadMetrics)
	switch head := ref[0].Name; {
	case c.Cluster != nil && head == "pod":
		_, ofPod := metric.Find(ref[1].Name, metric.PodMetrics)
		owner.Container = strings.Join(ref[0].Args, "/")
		owner.FromAPI = ofPod || ref[1].Name == "conditions" || ref[1].Name == "reasons"
	case c.container(head) != nil:
		owner.Container = head
	case len(c.Containers) == 1 && !ofStep && c.parent(head) == nil:
		owner.Container = c.Containers[0].name
	}
	return owner
}

// Expectations returns all of the case's checks and conditions.
func (c *Case) Expectations() []check.Expectation {
	all := slices.Clone(c.Expect)
	for _, step := range c.Steps {
		all = slices.Concat(all, step.Conditions(), step.Expect)
	}
	return all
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
		all := []*check.Expr{e.Check, e.When}
		if e.Bug != nil {
			all = append(all, e.Bug.When, e.Bug.Instead)
		}
		return slices.ContainsFunc(all, func(x *check.Expr) bool { return x != nil && x.ExpectsRefusal(container) })
	})
}
