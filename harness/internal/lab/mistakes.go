package lab

import (
	"fmt"
	"slices"

	"github.com/cgrouplab/cgrouplab/harness/internal/lab/check"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
)

// Mistake returns the reason why a pass of this case would show nothing, or nil. Such a case ends in error without
// being run, and the lab's other cases are not affected.
func (c *Case) Mistake() error {
	if len(c.mistakes) > 0 {
		return fmt.Errorf("line %d: %s", c.mistakes[0].Line, c.mistakes[0].Text)
	}
	for _, baseline := range c.Baselines {
		if err := baseline.Mistake(); err != nil {
			return fmt.Errorf("its baseline %s cannot run: %w", baseline.Name, err)
		}
	}
	return nil
}

func (c *Case) addMistake(line int, format string, args ...any) {
	c.mistakes = append(c.mistakes, Remark{line, fmt.Sprintf(format, args...)})
}

func (lab *Lab) findMistakes() {
	lab.findImpossibleConditions()
	for _, c := range lab.Cases {
		c.findUnsetLimits()
		c.findEarlyReads()
		c.findMaskedValues()
	}
}

// findImpossibleConditions finds every when that can never be true.
func (lab *Lab) findImpossibleConditions() {
	// Cases share checks through defaults, so a value of an axis in any case counts.
	axes := map[string][]string{}
	for _, c := range lab.Cases {
		for axis, value := range c.Params {
			axes[axis] = append(axes[axis], value)
		}
	}
	for axis, values := range axes {
		slices.Sort(values)
		axes[axis] = slices.Compact(values)
	}
	reasons := map[string]string{} // by expression, since a matrix repeats them
	for _, c := range lab.Cases {
		for _, e := range c.Expectations() {
			conditions := []*check.Expr{e.When}
			if e.Bug != nil {
				conditions = append(conditions, e.Bug.When)
			}
			for _, when := range conditions {
				if when == nil || e.Implied {
					continue
				}
				if _, known := reasons[when.Text]; !known {
					reasons[when.Text] = when.NeverTrue(axes)
				}
				if reason := reasons[when.Text]; reason != "" {
					c.addMistake(e.Line, "when: %s can never be true: %s; correct it, or remove the check",
						when.Text, reason)
				}
			}
		}
	}
}

// UnlimitedAdvice says why a check that calculates with a limit that is not set shows nothing, and what to do.
func UnlimitedAdvice(limit string) string {
	return fmt.Sprintf("%s is unlimited, so the result does not depend on the run; set that limit, or give the "+
		"check when: %[1]s != unlimited", limit)
}

// findUnsetLimits finds the checks that calculate with a memory or CPU limit that the case never sets. Other limits
// have defaults that depend on the host, so only a run can tell.
func (c *Case) findUnsetLimits() {
	for _, e := range c.Expectations() {
		for _, read := range e.Check.Reads {
			container := c.container(read.Container)
			if e.When == nil && container != nil && e.Check.AlwaysCalculatesWith(read) &&
				c.neverSets(container, read.Name) {
				c.addMistake(e.Line, "%s; %s", e.Check.Text, UnlimitedAdvice(read.Ref.String()))
			}
		}
	}
}

// neverSets reports whether a metric is a limit that stays unlimited for a container on any host.
func (c *Case) neverSets(container *Container, name string) bool {
	l := container.Limits
	isUpdated := slices.ContainsFunc(c.Steps, func(s *Step) bool { return s.Verb == Update })
	switch {
	case isUpdated || len(l.CgroupConf) > 0:
		return false
	case name == metric.MemoryMax:
		return l.Memory.Bytes <= 0
	case name == metric.CPUQuotaUS:
		return !l.Has("cpus") && !l.Has("cpu-quota")
	}
	return false
}

// findEarlyReads finds the checks that read a counter or a peak before any step has given its container time to do
// anything. A case without steps waits for its containers to end.
func (c *Case) findEarlyReads() {
	if len(c.Steps) == 0 {
		return
	}
	find := func(checks []check.Expectation, stepsDone []*Step) {
		for _, e := range checks {
			i := slices.IndexFunc(e.Check.Reads, func(read *check.Read) bool {
				steps := stepsDone
				if n := slices.IndexFunc(steps, func(s *Step) bool { return s.Name == read.Ref[0].Name }); n >= 0 {
					steps = steps[:n+1]
				}
				return read.Accumulates() && read.Ref[0].Name != Base && !waitsFor(steps, read.Container)
			})
			if i >= 0 {
				c.addMistake(e.Line, "%s; %s would be read just after the start, before anything could happen; "+
					"first add a step such as {hold: %s, for: 2s}",
					e.Check.Text, e.Check.Reads[i].Ref, c.ValueName(e.Check.Reads[i].Container, metric.Running))
			}
		}
	}
	for i, step := range c.Steps {
		find(step.Expect, c.Steps[:i+1])
	}
	find(c.Expect, c.Steps)
}

// waitsFor reports whether any of the steps lets time pass after a container's first start.
func waitsFor(steps []*Step, container string) bool {
	start := slices.IndexFunc(steps, func(s *Step) bool { return s.Verb == Start && s.Target == container })
	return slices.ContainsFunc(steps[start+1:], func(s *Step) bool {
		if s.Verb != Wait {
			return s.Verb != Start && s.Verb != Update
		}
		return slices.ContainsFunc(s.Until.Conjuncts, func(part *check.Expr) bool { return !holdsAtTheStart(part) })
	})
}

// holdsAtTheStart reports whether a wait for a condition ends as soon as the containers have started. That is so if it
// asks only that they are running, or what their limits are.
func holdsAtTheStart(condition *check.Expr) bool {
	started, limitsOnly := metric.Values{}, true
	for _, read := range condition.Reads {
		_, ofCgroup := metric.Find(read.Name, metric.CgroupMetrics)
		switch {
		case read.Name == metric.Running:
			started[read.Ref.String()], limitsOnly = metric.Bool(true), false
		case !read.Fixed && (!ofCgroup || read.Type != metric.Exact):
			return false
		}
	}
	holds, _, err := condition.Eval(started)
	return limitsOnly || err != nil || holds.True()
}
