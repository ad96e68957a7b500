package check

import (
	"slices"
	"strconv"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/parser"
)

// An Outline is what the text of a check shows, before its names are looked up.
type Outline struct {
	// Names holds each part of each name that it reads.
	Names []string
	// Subject is set if the check only compares one name with a number, the Bound. IsUpperBound says in which way.
	Subject      string
	Bound        float64
	IsUpperBound bool
}

// OutlineOf returns the outline of a check, which is empty if that does not parse.
func OutlineOf(text string) Outline {
	var o Outline
	tree, err := parser.Parse(text)
	if err != nil {
		return o
	}
	ast.Walk(&tree.Node, visitor(func(node *ast.Node) {
		if ref, ok := refOf(*node); ok {
			o.Names = append(o.Names, ref.Last().Name)
		}
	}))
	comparison, ok := tree.Node.(*ast.BinaryNode)
	if !ok || !slices.Contains([]string{"<", "<=", ">", ">="}, comparison.Operator) {
		return o
	}
	ref, isName := refOf(comparison.Left)
	if bound, err := strconv.ParseFloat(comparison.Right.String(), 64); err == nil && isName && ref.Last().Args == nil {
		o.Subject, o.Bound, o.IsUpperBound = ref.String(), bound, comparison.Operator[0] == '<'
	}
	return o
}
