package lab

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/lab/check"
	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// compile compiles the case's expressions, once every case of the lab is built.
func (c *Case) compile() (err error) {
	for n, step := range c.spec.Steps {
		if err := c.compileStep(n, step); err != nil {
			return err
		}
	}
	if c.Expect, err = c.compileAll(c.spec.Expect.list, scope{steps: c.Steps}); err != nil {
		return err
	}
	// That an action is accepted is no claim about limits.
	claims := func(s stepSpec) bool { return s.Has(Wait) || s.Has(Hold) || len(s.Expect)+len(s.Always) > 0 }
	c.NoChecks = c.spec.Expect.none
	if !c.NoChecks && len(c.Expect) == 0 && !slices.ContainsFunc(c.spec.Steps, claims) {
		return yamltree.Errorf(c.spec.Line(), "the case %q has no checks; add some under expect, or write expect: "+
			"none to record without judging", c.Name)
	}
	return nil
}

func (c *Case) compileAll(list []expectationSpec, v scope) ([]check.Expectation, error) {
	compiled := make([]check.Expectation, len(list))
	for i, e := range list {
		var err error
		v.base = nil
		if e.Against != "" {
			c.baselineLine = e.Line("against")
			if v.base, err = c.baseline(e.Against); err != nil {
				return nil, yamltree.At(c.baselineLine, err)
			}
		}
		if compiled[i], err = e.compile(c, v); err != nil {
			return nil, err
		}

		if e.AtLeast != nil {
			if *e.AtLeast < 1 || *e.AtLeast > c.declaredRepeat {
				return nil, yamltree.Errorf(e.Line("at_least"),
					"at_least is %d; give a number from 1 to the case's repeat, %d", *e.AtLeast, c.declaredRepeat)
			}
			// The same share of --repeat, rounded up.
			compiled[i].AtLeast = (*e.AtLeast*c.Repeat + c.declaredRepeat - 1) / c.declaredRepeat
			c.HasQuorum = true
		}
	}
	return compiled, nil
}

func (e expectationSpec) compile(c *Case, v scope) (check.Expectation, error) {
	var first error
	condition := func(x expression) *check.Expr {
		if x.line == 0 {
			return nil
		}
		compiled, err := c.compileCondition(x.text, v)
		first = cmp.Or(first, yamltree.At(x.line, err))
		return compiled
	}
	out := check.Expectation{
		Line: e.Check.line, Check: condition(e.Check), When: condition(e.When), Baseline: e.Against,
	}
	if bug := e.KnownBug; bug != nil {
		if bug.Issue == "" || bug.Instead.line == 0 {
			return out, yamltree.Errorf(bug.Line(),
				"a known_bug needs issue, and instead to say what happens in place of the check")
		}
		out.Bug = &check.KnownBug{Issue: bug.Issue, When: condition(bug.When), Instead: condition(bug.Instead)}
	}
	switch {
	case first != nil:
		return out, first
	case out.Check == nil:
		return out, yamltree.Errorf(e.Line(), "the entry has no check; add check: EXPRESSION")
	}
	if out.Bug != nil {
		first = yamltree.At(e.KnownBug.Instead.line, requireMetric(out.Bug.Instead))
	}
	return out, cmp.Or(yamltree.At(out.Line, requireMetric(out.Check)), first)
}

// requireMetric rejects an expression whose result does not depend on the run.
func requireMetric(x *check.Expr) error {
	if !slices.ContainsFunc(x.Reads, func(r *check.Read) bool { return r.Ref[0].Name != "params" }) {
		return fmt.Errorf("%q reads no observation, so it tests nothing; name one, such as outcome", x.Text)
	}
	return nil
}

// compileStep compiles the expressions of the nth step, which can read the steps
// before it.
func (c *Case) compileStep(n int, s stepSpec) (err error) {
	step := c.Steps[n]
	condition := func(x expression) check.Expectation {
		compiled, compileErr := c.compileAll([]expectationSpec{{Check: x}}, scope{steps: c.Steps[:n]})
		if err = cmp.Or(err, compileErr); compileErr != nil {
			return check.Expectation{}
		}
		compiled[0].Condition = true
		return compiled[0]
	}
	switch step.Verb {
	case Wait:
		step.Until = new(condition(s.Wait))
	case Hold:
		step.Always = append(step.Always, condition(s.Hold))
	}
	for _, x := range s.Always {
		step.Always = append(step.Always, condition(x))
	}
	if err != nil {
		return err
	}

	if step.Until != nil {
		for _, text := range step.Until.Check.Conjuncts() {
			part, err := c.compileCondition(text, scope{steps: c.Steps[:n]})
			if err != nil {
				return yamltree.At(step.Line, err)
			}
			step.Until.Conjuncts = append(step.Until.Conjuncts, part)
		}
	}
	own := scope{steps: c.Steps[:n], own: step}
	if step.Expect, err = c.compileAll(s.Expect, own); err != nil || step.Verb == Wait || step.Verb == Hold {
		return err
	}
	// An action has to succeed, unless an applicable check reads its result.
	results := []string{metric.OK, metric.Status, metric.RequestErrors}
	if step.Command != nil {
		results = []string{metric.OK, metric.Status} // a capture named errors says nothing of how the command ended
	}
	var exceptions []string
	var against string
	for _, e := range step.Expect {
		if slices.ContainsFunc(e.Check.Reads, func(r *check.Read) bool {
			return slices.Contains(results, r.Ref.String())
		}) {
			if e.When == nil {
				return nil
			}
			exceptions, against = append(exceptions, "("+e.When.Text+")"), cmp.Or(e.Baseline, against)
		}
	}
	implied := expectationSpec{Check: expression{metric.OK, step.Line}, Against: against}
	if exceptions != nil {
		implied.When = expression{"not (" + strings.Join(exceptions, " || ") + ")", step.Line}
	}
	ok, err := c.compileAll([]expectationSpec{implied}, own)
	if err == nil {
		step.Expect = append(ok, step.Expect...)
		step.Expect[0].Implied = true
	}
	return err
}
