package check

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// An Expectation is one entry of a lab's expect list.
type Expectation struct {
	Line  int
	Check *Expr
	When  *Expr // nil if the check always applies
	Bug   *KnownBug
	// AtLeast is the number of repeats in which it has to hold, or 0 for all.
	AtLeast int
	// Baseline names the case whose run it reads as base, if there is one.
	Baseline string
	// Conjuncts are the parts of a wait's condition that && joins.
	Conjuncts []*Expr
	// These are as in result.Check.
	Condition, Implied bool
}

// A KnownBug is a reported way in which a check fails.
type KnownBug struct {
	Issue   string
	When    *Expr // nil if the bug is always expected
	Instead *Expr
}

// Exprs returns the check, and the expressions of its when and its known bug.
func (e Expectation) Exprs() []*Expr {
	all := []*Expr{e.Check, e.When}
	if e.Bug != nil {
		all = append(all, e.Bug.When, e.Bug.Instead)
	}
	return slices.DeleteFunc(all, func(x *Expr) bool { return x == nil })
}

// evaluate checks the values as they were measured.
func (e Expectation) evaluate(values metric.Values) result.Check {
	c := result.Check{
		Check:     e.Check.Text,
		Line:      e.Line,
		AtLeast:   e.AtLeast,
		Condition: e.Condition,
		Implied:   e.Implied,
		Seen:      metric.Values{},
	}
	var err error
	// holds is false from the first error on. What a condition reads is worth
	// showing only if it is that error.
	holds := func(x *Expr, show bool) bool {
		if x == nil || err != nil {
			return err == nil
		}
		v, seen, evalErr := x.Eval(values)
		if err = evalErr; show || err != nil {
			maps.Copy(c.Seen, seen)
		}
		return v.True()
	}

	c.Verdict = result.Fail
	if !holds(e.When, false) {
		c.Verdict = result.Skip
	} else if right := holds(e.Check, true); e.Bug == nil || !holds(e.Bug.When, false) {
		if right {
			c.Verdict = result.Pass
		}
	} else {
		c.Issue = e.Bug.Issue
		c.Verdict, c.Reason = e.Bug.evaluate(right, holds(e.Bug.Instead, true))
	}
	switch {
	case err != nil:
		c.Verdict, c.Reason = result.Error, err.Error()
	case c.Verdict == result.Skip:
		c.Reason = "applies only when " + e.When.Text
	}
	return c
}

func (b *KnownBug) evaluate(right, wrong bool) (result.Verdict, string) {
	switch {
	case right && wrong:
		return result.Error, fmt.Sprintf("this run fits both the check and the shape of %s, so it cannot tell them "+
			"apart; add needs that make them differ", b.Issue)
	case right:
		return result.Fail, b.Issue + " no longer reproduces"
	case wrong:
		return result.KnownBug, ""
	}
	return result.Fail, fmt.Sprintf("nor is this the shape of %s, %s", b.Issue, b.Instead.Text)
}

// Worst returns the verdict of a run with these checks, and the reason for it.
func Worst(checks []result.Check) (result.Verdict, string) {
	verdict, reason := result.Skip, "none of its checks applies here; add one whose when is true on this host"
	for _, c := range checks {
		if result.Worst(verdict, c.Verdict) != verdict {
			verdict, reason = c.Verdict, describe(c)
		}
	}
	return verdict, reason
}

// RunVerdict returns the verdict of a whole run. To pass, it has to have tested its
// claim: that is its expect lists or, only if it has none, its conditions. That
// its actions were accepted, or that it got past a wait, shows nothing.
func RunVerdict(checks []result.Check) (result.Verdict, string) {
	if verdict, reason := Worst(checks); verdict != result.Pass {
		return verdict, reason
	}
	claims := slices.DeleteFunc(slices.Clone(checks), func(c result.Check) bool { return c.Implied })
	if slices.ContainsFunc(claims, func(c result.Check) bool { return !c.Condition }) {
		claims = slices.DeleteFunc(claims, func(c result.Check) bool { return c.Condition })
	}
	return Worst(claims)
}

// describe says in one line why a check did not simply pass.
func describe(c result.Check) string {
	switch c.Verdict {
	case result.Pass:
		return ""
	case result.KnownBug:
		return c.Issue
	}
	return fmt.Sprintf("line %d: %s", c.Line, Explain(c))
}

// Explain returns a check's expression, with the reason for its verdict and the values that failed it.
func Explain(c result.Check) string {
	parts := []string{c.Check}
	if c.Reason != "" {
		parts = append(parts, c.Reason)
	}
	if c.Verdict == result.Fail && len(c.Seen) > 0 {
		parts = append(parts, "saw "+c.Seen.String())
	}
	return strings.Join(parts, "; ")
}

// DecidingExprs returns those of the expectation's expressions that decide its verdict on these values. A when that is
// false is not among them, since it only says that something is not being tested.
func (e Expectation) DecidingExprs(values metric.Values) []*Expr {
	var evaluated []*Expr
	applies := func(when *Expr) bool {
		if when == nil {
			return true
		}
		v, _, _ := when.Eval(values)
		if v.True() {
			evaluated = append(evaluated, when)
		}
		return v.True()
	}
	if !applies(e.When) {
		return nil
	}
	evaluated = append(evaluated, e.Check)
	if e.Bug != nil && applies(e.Bug.When) {
		evaluated = append(evaluated, e.Bug.Instead)
	}
	return evaluated
}
