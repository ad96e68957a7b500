package check

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/model"
	"github.com/cgrouplab/cgrouplab/harness/internal/suggest"
)

// architectures are the values of GOARCH on Linux, which is how engines and kubelets name a host's architecture.
var architectures = []string{
	"386", "amd64", "arm", "arm64", "loong64", "mips", "mips64", "mips64le", "mipsle", "ppc64", "ppc64le",
	"riscv64", "s390x",
}

// commonRuntimes is not a complete list, since an engine's configuration can give a runtime any name.
var commonRuntimes = []string{"runc", "crun", "runsc", "youki", "kata", "krun"}

// newestVersions bounds the versions that can be meant, at about ten years of releases. Go has two minor
// releases in a year, Kubernetes has three, and Linux has a major one every three or four years.
var newestVersions = map[string]model.Version{
	"go_at_least": {1, 46}, "kube_at_least": {1, 66}, "kernel_at_least": {11}, "runtime_at_least": {10},
}

var fullGoVersion = regexp.MustCompile(`^1\.\d+(\.\d+|(rc|beta)\d+)$`)

// NeverTrue says why a condition can be true on no host, or returns "". Axes holds the values of each matrix axis.
func (e *Expr) NeverTrue(axes map[string][]string) string {
	return whyImpossible(e.syntax(), true, axes)
}

// whyImpossible says why a node can never have the wanted value, or returns "" if it might.
func whyImpossible(node ast.Node, want bool, axes map[string][]string) string {
	switch n := node.(type) {
	case *ast.BoolNode:
		if n.Value != want {
			return fmt.Sprint("it has the constant ", n.Value)
		}
	case *ast.UnaryNode:
		if n.Operator == "!" || n.Operator == "not" {
			return whyImpossible(n.Node, !want, axes)
		}
	case *ast.CallNode:
		if ref, ok := refOf(n); ok && want {
			return impossibleVersionTest(ref[0])
		}
	case *ast.BinaryNode:
		if isAnd(n) || n.Operator == "||" || n.Operator == "or" {
			left, right := whyImpossible(n.Left, want, axes), whyImpossible(n.Right, want, axes)
			if needsBoth := isAnd(n) == want; needsBoth || left != "" && right != "" {
				return cmp.Or(left, right)
			}
		}
		if slices.Contains(equality, n.Operator) && want == (n.Operator != "!=") {
			return cmp.Or(impossibleMatch(n.Left, n.Right, axes), impossibleMatch(n.Right, n.Left, axes))
		}
	}
	return ""
}

// impossibleMatch says why an observation can equal none of the texts in a literal.
func impossibleMatch(observed, literal ast.Node, axes map[string][]string) string {
	ref, ok := refOf(observed)
	if !ok {
		return ""
	}
	reason := ""
	for _, text := range literalTexts(literal) {
		reason = impossibleValue(ref, text, axes)
		if reason == "" {
			break
		}
	}
	return reason
}

func impossibleValue(ref Ref, text string, axes map[string][]string) string {
	name := ref.String()
	axis, isAxis := strings.CutPrefix(name, "params.")
	switch {
	case name == "host.arch" && !slices.Contains(architectures, text):
		return fmt.Sprintf("host.arch is never %q; it has Go's spelling, such as amd64 or arm64", text)
	case name == "host.engine" && !slices.Contains(metric.Engines, text):
		return suggest.Unknown("engine", text, metric.Engines).Error()
	case name == "host.runtime" && !slices.Contains(commonRuntimes, text) && misspellsRuntime(text):
		return suggest.Unknown("runtime", text, commonRuntimes).Error()
	case ref.Last().Name == metric.GoVersion && !fullGoVersion.MatchString(text):
		return fmt.Sprintf("go_version is never %q; it is a full version such as 1.25.8, so use go_at_least", text)
	case ref.Last().Name == metric.GoVersion || name == "params.go": // --go can give that axis any version
		return impossibleVersion("go_at_least", text)
	case isAxis && !slices.Contains(axes[axis], text):
		return fmt.Sprintf("%s is never %q; the matrix has %s", name, text, strings.Join(axes[axis], ", "))
	}
	return ""
}

// misspellsRuntime reports whether a text is a common runtime's name in another case, or with a version.
func misspellsRuntime(text string) bool {
	name, _, _ := strings.Cut(strings.ToLower(text), "@")
	return slices.Contains(commonRuntimes, strings.TrimSpace(name))
}

func impossibleVersionTest(call Part) string {
	test, isTest := versioned[call.Name]
	if !isTest {
		return ""
	}
	reason := impossibleVersion(call.Name, call.Args[len(call.Args)-1])
	if len(call.Args) == 2 {
		return cmp.Or(impossibleValue(refNamed(test.name), call.Args[0], nil), reason)
	}
	return reason
}

func impossibleVersion(test, text string) string {
	newest, bounded := newestVersions[test]
	if v, err := model.ParseVersion(text); err == nil && bounded && v.Compare(newest) > 0 {
		return fmt.Sprintf("there is no version %s; check its spelling", text)
	}
	return ""
}
