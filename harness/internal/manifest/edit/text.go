package edit

import (
	"cmp"
	"errors"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// A text is that of a YAML file. Its methods return it with one change, which the caller checks by parsing it.
type text string

// offsetOf returns where a node begins. Its column counts characters.
func (t text) offsetOf(n *yaml.Node) int {
	offset := 0
	for range n.Line - 1 {
		offset += strings.IndexByte(string(t[offset:]), '\n') + 1
	}
	characters := []rune(string(t[offset:t.endOfLine(offset)]))
	return offset + len(string(characters[:min(n.Column-1, len(characters))]))
}

// endOfLine returns the offset of the next line ending.
func (t text) endOfLine(offset int) int {
	if length := strings.IndexAny(string(t[offset:]), "\r\n"); length >= 0 {
		return offset + length
	}
	return len(t)
}

func (t text) splice(from, to int, middle string) string {
	if strings.Contains(string(t), "\r\n") {
		middle = strings.ReplaceAll(middle, "\n", "\r\n")
	}
	return string(t[:from]) + middle + string(t[to:])
}

// put replaces the node old, whose key may be nil, or adds the content of a collection to it.
func (t text) put(key, old, value *yaml.Node, inFlow bool) (string, error) {
	at, isEmpty := t.offsetOf(old), yamltree.IsNull(old) && old.Value == ""
	switch {
	case isEmpty && key != nil && !inFlow && value.Kind != yaml.ScalarNode:
		end := t.endOfLine(t.offsetOf(key))
		return t.splice(end, end, block(value, key.Column+1)), nil
	case isEmpty:
		return t.splice(at, at, " "+flow(value)), nil
	case old.Kind == yaml.ScalarNode && (value.Kind == yaml.ScalarNode || yamltree.IsNull(old)):
		return t.replaceScalar(at, old, value, inFlow)
	case old.Kind != value.Kind:
		return "", errors.New("the value there is of another kind than expected")
	case old.Style&yaml.FlowStyle != 0:
		return t.addToFlow(at, old, value), nil
	}
	// The dash of a list's first item, or the first key of a mapping, gives the indentation.
	first := t.offsetOf(old.Content[0])
	if old.Kind == yaml.SequenceNode {
		first = strings.LastIndexByte(string(t[:first]), '-')
	}
	indent := first - strings.LastIndexByte(string(t[:first]), '\n') - 1
	end := t.endOfBlock(first, indent, old.Kind == yaml.SequenceNode)
	return t.splice(end, end, block(value, indent)), nil
}

var quoted = map[yaml.Style]*regexp.Regexp{
	yaml.DoubleQuotedStyle: regexp.MustCompile(`^"(\\.|[^"\\])*"`),
	yaml.SingleQuotedStyle: regexp.MustCompile(`^'(''|[^'])*'`),
}

func (t text) replaceScalar(at int, old, value *yaml.Node, inFlow bool) (string, error) {
	written, replacement := old.Value, flow(value)
	if pattern := quoted[old.Style]; pattern != nil {
		written, replacement = pattern.FindString(string(t[at:])), strconv.Quote(value.Value)
	}
	if old.Style == yaml.SingleQuotedStyle {
		replacement = "'" + strings.ReplaceAll(value.Value, "'", "''") + "'"
	} else if old.Style == 0 && value.Kind == yaml.ScalarNode && !inFlow {
		replacement = scalar(value, plainInBlock)
	}
	if !strings.HasPrefix(string(t[at:]), written) || written == "" {
		return "", errors.New("the value there has a tag, an anchor or several lines")
	}
	return t.splice(at, at+len(written), replacement), nil
}

// addToFlow adds at the start of a mapping, and at the end of a list, whose order matters.
func (t text) addToFlow(at int, old, value *yaml.Node) string {
	whole := flow(value)
	content, open := whole[1:len(whole)-1], at+strings.IndexAny(string(t[at:]), "{[")+1
	switch {
	case len(old.Content) == 0:
		return t.splice(open, open, content)
	case old.Kind == yaml.MappingNode:
		first := t.offsetOf(old.Content[0])
		return t.splice(first, first, content+", ")
	}
	// The list ends at the first closing bracket up to which it can be parsed.
	end := open
	for ; end < len(t); end++ {
		if t[end] != ']' {
			continue
		}
		if _, err := parse(string(t[open-1 : end+1])); err == nil {
			break
		}
	}
	before := strings.TrimRight(string(t[:end]), " \t\r\n")
	if strings.HasSuffix(before, ",") {
		return t.splice(len(before), len(before), " "+content)
	}
	return t.splice(len(before), len(before), ", "+content)
}

// endOfBlock returns the end of the last line of a block that begins at an offset. Comments after it are not its own.
func (t text) endOfBlock(first, indent int, isList bool) int {
	end := t.endOfLine(first)
	offset := end
	for line := range strings.Lines(string(t[end:])) {
		content := strings.TrimLeft(line, " ")
		depth := len(line) - len(content)
		content = strings.TrimSpace(content)
		isItem := content == "-" || strings.HasPrefix(content, "- ")
		switch {
		case content == "" || strings.HasPrefix(content, "#") && depth <= indent:
		case depth < indent, depth == indent && isList && !isItem, strings.HasPrefix(line, "---"):
			return end
		default:
			end = t.endOfLine(offset)
		}
		offset += len(line)
	}
	return end
}

// These match texts that need no quotes. A text that YAML might read as a number or a switch does need them.
var (
	plainInFlow  = regexp.MustCompile(`^([A-Za-z][\w.=/-]{5,}|\d[\d.]*(m|Mi|MiB))$`)
	plainInBlock = regexp.MustCompile(`^(-*[A-Za-z][\w.=/+-]{5,}|\d[\d.]*(m|Mi|MiB))( -[\w.=/+-]+|:\+\w+)*$`)
)

func scalar(n *yaml.Node, plain *regexp.Regexp) string {
	if n.Tag != "!!str" || plain.MatchString(n.Value) {
		return n.Value
	}
	return strconv.Quote(n.Value)
}

func flow(n *yaml.Node) string {
	var parts []string
	for i, child := range n.Content {
		if n.Kind == yaml.SequenceNode {
			parts = append(parts, flow(child))
		} else if i%2 == 1 {
			parts = append(parts, n.Content[i-1].Value+": "+flow(child))
		}
	}
	switch n.Kind {
	case yaml.SequenceNode:
		return "[" + strings.Join(parts, ", ") + "]"
	case yaml.MappingNode:
		return "{" + strings.Join(parts, ", ") + "}"
	}
	return scalar(n, plainInFlow)
}

// block returns the lines of a collection, each after a line ending.
func block(n *yaml.Node, indent int) string {
	var lines strings.Builder
	start := "\n" + strings.Repeat(" ", indent)
	for i, child := range n.Content {
		switch isScalar := child.Kind == yaml.ScalarNode; {
		case n.Kind == yaml.SequenceNode:
			lines.WriteString(start + "- " + cmp.Or(strings.TrimLeft(block(child, indent+2), "\n "), flow(child)))
		case i%2 == 0:
			lines.WriteString(start + child.Value + ":")
		case isScalar:
			lines.WriteString(" " + flow(child))
		default:
			lines.WriteString(block(child, indent+2))
		}
	}
	return lines.String()
}
