// Package check compiles the expressions of a lab and judges observations by
// them.
//
// Every name in an expression is rewritten into a call of a typed getter. So a
// misspelt name or a mixed-up type fails to compile, a value that was not
// measured stops the evaluation, and each result knows the values it read.
package check

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"slices"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/vm"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
)

// maxNodes bounds the size of one expression.
const maxNodes = 2000

// builtins are the functions of the expression language that labs may call.
// The rest read the clock, make large values or hide types.
var builtins = []string{"abs", "ceil", "floor", "round", "min", "max", "len", "trim", "lower", "hasPrefix", "hasSuffix"}

// An Expr is a compiled expression.
type Expr struct {
	Text string
	// Reads holds each observation that the expression names.
	Reads []*Read
	// IsSingleRead says that the expression is nothing but its one Read.
	IsSingleRead bool

	// branches says that the expression can be true without all of it being evaluated.
	branches bool
	program  *vm.Program
}

// A Read is an observation and the path by which an expression names it.
type Read struct {
	Ref Ref
	metric.Metric
	// Compared holds the literals that the expression compares it with, by ==, != or in.
	Compared []string
	// calculated says that it is an operand of arithmetic, or a limit that a measurement is compared with.
	calculated bool
	Owner
}

// Condition compiles an expression that is true or false.
func Condition(text string, scope Scope) (*Expr, error) {
	e, err := Compile(text, scope)
	if err == nil && e.program.Node().Type().Kind() != reflect.Bool {
		return nil, fmt.Errorf("%q is not true or false; compare it with something", text)
	}
	return e, err
}

// sizeWithSuffix matches a size that is written as in a manifest, such as 64Mi, after an operator.
var sizeWithSuffix = regexp.MustCompile(`[<>=*+-] *(\d+) ?([KMG])i?B?\b`)

// Compile compiles an expression that gives a number, a text or a flag.
func Compile(text string, scope Scope) (*Expr, error) {
	r := newRewriter(scope)
	options := []expr.Option{
		expr.Env(env{}), expr.MaxNodes(maxNodes), expr.Optimize(false), expr.DisableAllBuiltins(),
		expr.Patch(visitor(r.analyze)), expr.Patch(visitor(r.bind)), expr.Patch(visitor(r.guard)),
	}
	for _, name := range builtins {
		options = append(options, expr.EnableBuiltin(name))
	}
	program, err := expr.Compile(text, options...)
	if r.err != nil {
		err = r.err
	}
	if m := sizeWithSuffix.FindStringSubmatch(text); err != nil && m != nil {
		return nil, fmt.Errorf("in %.200q: %w; write a size as %s*%siB", text, cause(err), m[1], m[2])
	}
	if err != nil {
		return nil, fmt.Errorf("in %.200q: %w", text, cause(err))
	}
	return &Expr{
		Text: text, Reads: r.reads, IsSingleRead: r.getters[program.Node()] != nil, branches: r.branches,
		program: program,
	}, nil
}

// Eval returns the expression's value, and the observations that it read.
func (e *Expr) Eval(values metric.Values) (metric.Value, metric.Values, error) {
	ev := &evaluation{values: values, seen: metric.Values{}}
	v, err := e.run(ev)
	return v, ev.seen, err
}

// cause removes the source excerpt that the library adds to its errors.
func cause(err error) error {
	var located *file.Error
	switch {
	case !errors.As(err, &located):
		return err
	case located.Unwrap() != nil:
		return located.Unwrap()
	}
	return errors.New(located.Message)
}

// An Owner says whose value a Read is. Package lab fills it in, since it knows a case's containers and steps.
type Owner struct {
	// Container is the container that the value describes: NAME, or in a cluster POD or POD/CONTAINER.
	Container string
	// Parent is the parent cgroup that the case puts that container, or that parent, under.
	Parent string
	// FromAPI is set for what Kubernetes says of the container's pod. That goes on after the container's end.
	FromAPI bool
	// Fixed is set for a value that can no longer change: the host's, the matrix's, a baseline's or an
	// earlier step's.
	Fixed bool
}

// UnlimitedOperand returns the name of a limit that is not set, if the expression calculates with that on these values.
// It returns "" otherwise.
func (e *Expr) UnlimitedOperand(values metric.Values) string {
	ev := &evaluation{values: values, seen: metric.Values{}}
	if _, err := e.run(ev); err != nil || !ev.usedUnlimited {
		return ""
	}
	for _, read := range e.Reads {
		if name := read.Ref.String(); ev.seen[name] == metric.Unlimited {
			return name
		}
	}
	return "the limit"
}

// AlwaysCalculatesWith reports whether the expression cannot be true without calculating with one of its reads.
func (e *Expr) AlwaysCalculatesWith(read *Read) bool { return read.calculated && !e.branches }

func (e *Expr) run(ev *evaluation) (metric.Value, error) {
	out, err := expr.Run(e.program, ev.env())
	if err != nil {
		return metric.Value{}, cause(err)
	}
	switch v := out.(type) {
	case bool:
		return metric.Bool(v), nil
	case string:
		return metric.Str(v), nil
	case []string:
		return metric.Strs(v), nil
	case int:
		return metric.Num(v), nil
	case float64:
		if !math.IsNaN(v) && !math.IsInf(v, -1) {
			return metric.Num(v), nil
		}
	}
	return metric.Value{}, fmt.Errorf("%v is no number, text or flag", out)
}

// Conjuncts returns the parts of a condition that && joins. All of them must be true for it to be.
func (e *Expr) Conjuncts() []string {
	var split func(ast.Node) []string
	split = func(node ast.Node) []string {
		if n, ok := node.(*ast.BinaryNode); ok && isAnd(n) {
			return append(split(n.Left), split(n.Right)...)
		}
		return []string{node.String()}
	}
	return split(e.syntax())
}

// syntax returns the expression as it was written, before its names were rewritten.
func (e *Expr) syntax() ast.Node {
	tree, _ := parser.Parse(e.Text) // it has been compiled, so it parses
	return tree.Node
}

func isAnd(n *ast.BinaryNode) bool { return n.Operator == "&&" || n.Operator == "and" }

// MayBeNumber is false for an expression that is known to give a text, a list, or true or false.
func (e *Expr) MayBeNumber() bool {
	return !slices.Contains([]reflect.Kind{reflect.Bool, reflect.String, reflect.Slice}, e.program.Node().Type().Kind())
}
