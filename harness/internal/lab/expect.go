package lab

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/check"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// compile compiles the case's expressions, once every case of the lab is built.
func (c *Case) compile() (err error) {
	for n, step := range c.keys.Steps {
		if err := c.compileStep(n, step); err != nil {
			return err
		}
	}
	if c.Expect, err = c.compileAll(c.keys.Expect.list, view{steps: c.Steps}); err != nil {
		return err
	}
	// That an action is accepted is no claim about limits.
	claims := func(s stepKeys) bool { return s.has(Wait) || s.has(Hold) || len(s.Expect)+len(s.Always) > 0 }
	if c.Unjudged = c.keys.Expect.none; !c.Unjudged && len(c.Expect) == 0 && !slices.ContainsFunc(c.keys.Steps, claims) {
		return yamltree.Errorf(c.keys.line(), "the case %q has no checks; add some under expect, or write expect: none to record without judging", c.Name)
	}
	return nil
}

func (c *Case) compileAll(list []expectation, v view) ([]check.Expectation, error) {
	compiled := make([]check.Expectation, len(list))
	for i, e := range list {
		var err error
		if v.base = nil; e.Against != "" {
			c.againstLine = e.line("against")
			if v.base, err = c.base(e.Against); err != nil {
				return nil, yamltree.At(c.againstLine, err)
			}
		}
		if compiled[i], err = e.compile(c.scope(v)); err != nil {
			return nil, err
		}
		c.Refusable = c.Refusable || strings.Contains(e.Check.text+e.When.text, "refus")
		if e.AtLeast != nil {
			if *e.AtLeast < 1 || *e.AtLeast > c.writtenRepeat {
				return nil, yamltree.Errorf(e.line("at_least"), "at_least is %d; give a number from 1 to the case's repeat, %d", *e.AtLeast, c.writtenRepeat)
			}
			// The same share of --repeat, rounded up.
			compiled[i].AtLeast = (*e.AtLeast*c.Repeat + c.writtenRepeat - 1) / c.writtenRepeat
			c.Summarised = true
		}
	}
	return compiled, nil
}

func (e expectation) compile(scope check.Scope) (check.Expectation, error) {
	var first error
	condition := func(x expression) *check.Expr {
		if x.line == 0 {
			return nil
		}
		compiled, err := check.Condition(x.text, scope)
		first = cmp.Or(first, yamltree.At(x.line, err))
		return compiled
	}
	out := check.Expectation{Line: e.Check.line, Check: condition(e.Check), When: condition(e.When), Against: e.Against}
	if bug := e.KnownBug; bug != nil {
		if bug.Issue == "" || bug.Instead.line == 0 {
			return out, yamltree.Errorf(bug.line(), "a known_bug needs issue, and instead to say what happens in place of the check")
		}
		out.Bug = &check.KnownBug{Issue: bug.Issue, When: condition(bug.When), Instead: condition(bug.Instead)}
	}
	switch {
	case first != nil:
		return out, first
	case out.Check == nil:
		return out, yamltree.Errorf(e.line(), "the entry has no check; add check: EXPRESSION")
	}
	if out.Bug != nil {
		first = yamltree.At(e.KnownBug.Instead.line, mustObserve(out.Bug.Instead))
	}
	return out, cmp.Or(yamltree.At(out.Line, mustObserve(out.Check)), first)
}

// mustObserve refuses an expression whose result the run could not change.
func mustObserve(x *check.Expr) error {
	if !slices.ContainsFunc(x.Reads, func(r check.Read) bool { return r.Ref[0].Name != "params" }) {
		return fmt.Errorf("%q reads no observation, so it tests nothing; name one, such as outcome", x.Text)
	}
	return nil
}
