package check

import (
	"strconv"
	"strings"

	"github.com/expr-lang/expr/ast"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
)

// A Ref is the path by which an expression names an observation, such as
// host.cgroup or web.file("cpu.max").
type Ref []Part

// A Part is one name in a Ref. Args is nil unless the name is called.
type Part struct {
	Name string
	Args []string
}

// A Scope says what a Ref names, or why it names nothing.
type Scope func(Ref) (metric.Metric, error)

// refNamed returns the Ref that a dotted name spells.
func refNamed(dotted string) Ref {
	var ref Ref
	for name := range strings.SplitSeq(dotted, ".") {
		ref = append(ref, Part{Name: name})
	}
	return ref
}

// String returns the key under which result.Values holds the observation.
func (r Ref) String() string {
	parts := make([]string, len(r))
	for i, p := range r {
		parts[i] = p.Name
		if p.Args != nil {
			args := make([]string, len(p.Args))
			for j, arg := range p.Args {
				args[j] = strconv.Quote(arg)
			}
			parts[i] += "(" + strings.Join(args, ", ") + ")"
		}
	}
	return strings.Join(parts, ".")
}

// Last returns the final part, which names the observation itself.
func (r Ref) Last() Part { return r[len(r)-1] }

// refOf returns the Ref that a node spells. Members and arguments have to be
// literal, so that every name can be checked before anything runs.
func refOf(node ast.Node) (Ref, bool) {
	switch n := node.(type) {
	case *ast.IdentifierNode:
		return Ref{{Name: n.Value}}, true
	case *ast.MemberNode:
		ref, ok := refOf(n.Node)
		member, literal := n.Property.(*ast.StringNode)
		if ok && literal && !n.Optional {
			return append(ref, Part{Name: member.Value}), true
		}
	case *ast.CallNode:
		ref, ok := refOf(n.Callee)
		args, literal := stringsOf(n.Arguments)
		if ok && literal && ref.Last().Args == nil {
			ref[len(ref)-1].Args = args
			return ref, true
		}
	}
	return nil, false
}

// stringsOf returns the texts of nodes that are all string literals.
func stringsOf(nodes []ast.Node) ([]string, bool) {
	texts := []string{}
	for _, node := range nodes {
		s, ok := node.(*ast.StringNode)
		if !ok {
			return nil, false
		}
		texts = append(texts, s.Value)
	}
	return texts, true
}
