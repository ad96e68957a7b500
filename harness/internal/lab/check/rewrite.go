package check

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"

	"github.com/expr-lang/expr/ast"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/suggest"
)

var (
	arithmetic = []string{"+", "-", "*", "/", "%", "**", "^"}
	ordering   = []string{"<", "<=", ">", ">="}
	equality   = []string{"==", "!=", "in"}
)

// versioned maps each version test to the observations of a name and a version.
var versioned = map[string]struct{ name, version string }{
	"go_at_least":      {"", metric.GoVersion},
	"kernel_at_least":  {"", "host.kernel"},
	"kube_at_least":    {"", "host.kube_version"},
	"engine_at_least":  {"host.engine", "host.engine_version"},
	"runtime_at_least": {"host.runtime", "host.runtime_version"},
}

var versionPattern = regexp.MustCompile(`^\d{1,6}(\.\d{1,6}){0,2}$`)

const weightOf = "weight_of"

// Reserved reports whether a name has a meaning of its own in expressions.
func Reserved(name string) bool {
	_, constant := constants[name]
	_, test := versioned[name]
	return constant || test || name == weightOf || slices.Contains(builtins, name) ||
		slices.Contains([]string{
			"true", "false", "nil", "in", "not", "and", "or", "let", "if", "else", "matches", "contains", "startsWith",
			"endsWith",
		}, name)
}

// A visitor is one pass over an expression, children first.
type visitor func(*ast.Node)

func (v visitor) Visit(node *ast.Node) { v(node) }

// A rewriter makes three passes over an expression: analyze, bind and guard.
type rewriter struct {
	scope   Scope
	inner   map[ast.Node]bool // a node that only begins a longer path
	numeric map[ast.Node]bool // a node that is used as a number
	getters map[ast.Node]*Read
	reads   []*Read
	// branches is as in Expr.
	branches bool
	err      error
}

func newRewriter(scope Scope) *rewriter {
	return &rewriter{
		scope: scope, inner: map[ast.Node]bool{}, numeric: map[ast.Node]bool{}, getters: map[ast.Node]*Read{},
	}
}

func (r *rewriter) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

// analyze learns how each node is used, and refuses what would escape typing.
func (r *rewriter) analyze(node *ast.Node) {
	switch n := (*node).(type) {
	case *ast.MemberNode:
		r.inner[n.Node] = !indexes(n)
	case *ast.CallNode:
		r.inner[n.Callee] = true
	case *ast.UnaryNode:
		r.branches = r.branches || n.Operator == "!" || n.Operator == "not"
	case *ast.BinaryNode:
		r.branches = r.branches || n.Operator == "||" || n.Operator == "or"
		if n.Operator == ".." || n.Operator == "??" {
			r.fail(fmt.Errorf("the operator %s is not supported", n.Operator))
		}
		calculates := slices.Contains(arithmetic, n.Operator) || slices.Contains(ordering, n.Operator)
		compares := slices.Contains(equality, n.Operator)
		r.numeric[n.Left] = calculates || compares && literalTexts(n.Right) == nil
		r.numeric[n.Right] = calculates || compares && literalTexts(n.Left) == nil
	case *ast.ConditionalNode:
		r.branches = true
		if (literalTexts(n.Exp1) == nil) != (literalTexts(n.Exp2) == nil) {
			r.fail(errors.New("the branches of ? : have to be both quoted text, or neither"))
		}
	case *ast.NilNode:
		r.fail(errors.New("no value is ever nil; one that was not measured makes the check an error"))
	case *ast.MapNode, *ast.VariableDeclaratorNode, *ast.SequenceNode, *ast.ChainNode, *ast.SliceNode,
		*ast.PredicateNode:
		r.fail(errors.New("only comparisons, arithmetic, lists and the documented functions are supported"))
	}
}

// bind replaces each name with a constant, a function or a getter.
func (r *rewriter) bind(node *ast.Node) {
	if r.inner[*node] {
		return
	}
	ref, isRef := refOf(*node)
	switch n := (*node).(type) {
	case *ast.IdentifierNode:
		if value, ok := constants[n.Value]; ok {
			ast.Patch(node, &ast.FloatNode{Value: value})
			return
		}
	case *ast.CallNode:
		if callee, ok := n.Callee.(*ast.IdentifierNode); ok && callee.Value == weightOf && len(n.Arguments) == 1 {
			ast.Patch(node, call("#weight", r.text("host.runtime"), r.text("host.runtime_version"),
				float(n.Arguments[0])))
			return
		}
		if isRef && len(ref) == 1 && versioned[ref[0].Name].version != "" {
			ast.Patch(node, r.versionTest(ref[0]))
			return
		}
	case *ast.MemberNode:
		if indexes(n) {
			return
		}
	default:
		return
	}
	if !isRef {
		r.fail(fmt.Errorf("%s is no observation or known function; arguments and members have to be quoted text",
			*node))
		return
	}
	ast.Patch(node, r.getter(ref, r.numeric[*node]))
}

func (r *rewriter) getter(ref Ref, numeric bool) ast.Node {
	o, err := r.scope(ref)
	if err != nil {
		r.fail(err)
	}
	key := &ast.StringNode{Value: ref.String()}
	node := call(getterNames[o.Kind], key)
	// A cgroup file is text, and may be compared with a number.
	if last := ref.Last(); numeric && last.Name == "file" && len(last.Args) > 0 {
		o.Kind = metric.Number
		node = call("#file", key, &ast.StringNode{Value: last.Args[0]})
	}
	read := &Read{Ref: ref, Metric: o}
	r.getters[node] = read
	r.reads = append(r.reads, read)
	return node
}

func (r *rewriter) text(name string) ast.Node { return r.getter(refNamed(name), false) }

// versionTest rewrites X_at_least("1.2") and X_at_least("name", "1.2").
func (r *rewriter) versionTest(p Part) ast.Node {
	of := versioned[p.Name]
	if len(p.Args) != 1 && (len(p.Args) != 2 || of.name == "") {
		r.fail(fmt.Errorf(`%s takes a version, as in %[1]s("1.25")`, p.Name))
		return &ast.BoolNode{}
	}
	want := p.Args[len(p.Args)-1]
	if !versionPattern.MatchString(want) {
		r.fail(fmt.Errorf("%q is not a version such as 1.25 or 1.25.8", want))
	}
	test := call("#atLeast", r.text(of.version), &ast.StringNode{Value: want})
	if len(p.Args) == 1 {
		return test
	}
	named := &ast.BinaryNode{Operator: "==", Left: r.text(of.name), Right: &ast.StringNode{Value: p.Args[0]}}
	return &ast.BinaryNode{Operator: "&&", Left: named, Right: test}
}

// guard runs once types are known. It rejects misleading comparisons, and makes undefined arithmetic an error.
func (r *rewriter) guard(node *ast.Node) {
	if item, ok := (*node).(*ast.MemberNode); ok && item.Node.Type().Kind() != reflect.Slice {
		r.fail(errors.New("only a list has items"))
	}
	n, ok := (*node).(*ast.BinaryNode)
	if !ok {
		return
	}
	onText := n.Left.Type().Kind() == reflect.String
	switch {
	case slices.Contains(ordering, n.Operator) && onText:
		r.fail(errors.New(
			`text has no useful order, and "1.9" comes after "1.25"; ` +
				`for versions use go_at_least, engine_at_least or runtime_at_least`))
	case slices.Contains(ordering, n.Operator):
		r.guardLimit(&n.Left, n.Right)
		r.guardLimit(&n.Right, n.Left)
	case slices.Contains(equality, n.Operator):
		r.checkChoices(n.Left, n.Right)
		r.checkChoices(n.Right, n.Left)
		if list, ok := n.Right.(*ast.ArrayNode); ok && n.Operator == "in" {
			if slices.ContainsFunc(list.Nodes, func(e ast.Node) bool {
				return (e.Type().Kind() == reflect.String) != onText
			}) {
				r.fail(errors.New("the list mixes up text and numbers, so it could never match"))
			}
		}
	case n.Operator == "%":
		ast.Patch(node, call("#defined", call("#modulo", float(n.Left), call("#divisor", float(n.Right)))))
	case slices.Contains(arithmetic, n.Operator) && !onText:
		for _, operand := range []ast.Node{n.Left, n.Right} {
			if read := r.getters[operand]; read != nil {
				read.calculated = true
			}
		}
		if n.Operator == "/" {
			n.Right = call("#divisor", float(n.Right))
		}
		ast.Patch(node, call("#defined", float(n)))
	}
}

// checkChoices notes the literals that an observation is compared with, and rejects one that it can never be.
func (r *rewriter) checkChoices(observed, literal ast.Node) {
	read := r.getters[observed]
	if read == nil {
		return
	}
	for _, item := range itemsOf(literal) {
		switch n := item.(type) {
		case *ast.IntegerNode:
			read.Compared = append(read.Compared, strconv.Itoa(n.Value))
		case *ast.StringNode:
			read.Compared = append(read.Compared, n.Value)
			if read.OneOf != nil {
				r.fail(suggest.OneOf(read.Name, n.Value, read.OneOf...))
			}
		}
	}
}

// indexes reports whether a node takes an item from a list, as evicted[0] does.
func indexes(n *ast.MemberNode) bool {
	_, whole := n.Property.(*ast.IntegerNode)
	return whole
}

// literalTexts returns the texts of a string literal or a list of them.
func literalTexts(node ast.Node) []string {
	texts, _ := stringsOf(itemsOf(node))
	return texts
}

func call(name string, args ...ast.Node) ast.Node {
	return &ast.CallNode{Callee: &ast.IdentifierNode{Value: name}, Arguments: args}
}

// float makes an integer fit a float64 parameter, and leaves text a type error.
func float(node ast.Node) ast.Node {
	return &ast.BinaryNode{Operator: "*", Left: node, Right: &ast.FloatNode{Value: 1}}
}

var getterNames = map[metric.Kind]string{
	metric.Number: "#number", metric.Text: "#text", metric.Boolean: "#flag", metric.List: "#list",
}

// itemsOf returns the items of a list, or else the node itself.
func itemsOf(node ast.Node) []ast.Node {
	if list, ok := node.(*ast.ArrayNode); ok {
		return list.Nodes
	}
	return []ast.Node{node}
}

// guardLimit has an evaluation notice that a measurement is compared with a limit that is unlimited.
func (r *rewriter) guardLimit(limit *ast.Node, other ast.Node) {
	read, measured := r.getters[*limit], r.getters[other]
	if read != nil && measured != nil && read.Kind == metric.Number && read.Type == metric.Exact &&
		measured.Type != metric.Exact {
		read.calculated = true
		*limit = call("#defined", *limit)
	}
}
