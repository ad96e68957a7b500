package manifest

import (
	"bytes"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// ignoreKey is the annotation that turns rules off for a workload. A comment has the same key and value.
const ignoreKey = "cgrouplab/ignore"

var (
	ignoreComment = regexp.MustCompile(`#\s*cgrouplab[/: ]ignore\b:?(.*)`)
	ignoreValue   = regexp.MustCompile(`^\s*([a-z0-9-]+(?:\s*,\s*[a-z0-9-]+)*)\s*(?:\s|:|;)[\s:;(-]*\pL`)
)

// parseIgnore reads "RULE, RULE REASON".
func parseIgnore(value string, line int) ([]string, error) {
	m := ignoreValue.FindStringSubmatch(value)
	if m == nil {
		return nil, yamltree.Errorf(line, "%s is %.80q; write the rule and then a reason, as in "+
			"heap-too-large because it never fills its heap", ignoreKey, strings.TrimSpace(value))
	}
	return strings.Split(strings.Join(strings.Fields(m[1]), ""), ","), nil
}

// ignoresByLine returns the rules that the comments of a document turn off.
func ignoresByLine(d document) (map[int][]string, error) {
	if !bytes.Contains(d.text, []byte("cgrouplab")) {
		return nil, nil
	}
	found, number := map[int][]string{}, d.line-1
	for line := range bytes.Lines(d.text) {
		number++
		if m := ignoreComment.FindSubmatch(line); m != nil {
			rules, err := parseIgnore(string(m[1]), number)
			if err != nil {
				return nil, err
			}
			found[number] = rules
		}
	}
	return found, nil
}

func ignoresIn(d document) ([]string, error) {
	byLine, err := ignoresByLine(d)
	return slices.Concat(slices.Collect(maps.Values(byLine))...), err
}

func (o object) annotatedIgnores() ([]string, error) {
	n := yamltree.Get(o.Node, "metadata", "annotations", ignoreKey)
	if n == nil {
		return nil, nil
	}
	return parseIgnore(n.Value, n.Line)
}

// addCommentedIgnores gives each service of a Compose file the comments from the line above its name to the next.
func addCommentedIgnores(source Source, services []*Workload) error {
	byLine, err := ignoresByLine(document{source.Data, 1})
	for line, rules := range byLine {
		var owner *Workload
		for _, w := range services {
			if w.File == source.Name && w.Line <= line+1 && (owner == nil || w.Line > owner.Line) {
				owner = w
			}
		}
		if owner != nil {
			owner.Ignores = append(owner.Ignores, rules...)
		}
	}
	return yamltree.In(source.Name, err)
}

// IgnoresAt returns the rules that a comment on a line, or on the line above it, turns off. That is how a comment works
// in a file that is no workload of its own, such as a chart's values.
func (in *Input) IgnoresAt(at Position) []string {
	byLine, isRead := in.comments[at.File]
	if !isRead && isFile(at.File) {
		source, _ := ReadSource(at.File)                    // it has been read before
		byLine, _ = ignoresByLine(document{source.Data, 1}) // without a reason, a comment turns nothing off
		in.comments[at.File] = byLine
	}
	return slices.Concat(byLine[at.Line], byLine[at.Line-1])
}
